//! The kernel library, against plain Rust.

mod attention;
mod block;
mod checked;
mod fft;
mod gradients;
mod histogram;
mod long_sums;
mod map;
mod matmul;
mod matmul_case;
mod matmul_options;
mod matmul_skinny;
mod norm;
mod random;
mod reduce;
mod scan;
mod select;
mod softmax;
mod sort;
pub mod support;
mod tensor_cores;
mod top_k;
mod transpose;

use crate::harness::Test;

pub fn tests() -> Vec<Test> {
    let mut tests = Vec::new();
    tests.extend(attention::tests());
    tests.extend(block::tests());
    tests.extend(checked::tests());
    tests.extend(fft::tests());
    tests.extend(gradients::tests());
    tests.extend(histogram::tests());
    tests.extend(long_sums::tests());
    tests.extend(map::tests());
    tests.extend(matmul::tests());
    tests.extend(matmul_options::tests());
    tests.extend(matmul_skinny::tests());
    tests.extend(norm::tests());
    tests.extend(random::tests());
    tests.extend(reduce::tests());
    tests.extend(scan::tests());
    tests.extend(select::tests());
    tests.extend(softmax::tests());
    tests.extend(sort::tests());
    tests.extend(tensor_cores::tests());
    tests.extend(top_k::tests());
    tests.extend(transpose::tests());
    tests
}
