//! The kernel library, against plain Rust.

mod block;
mod histogram;
mod map;
mod random;
mod reduce;
mod softmax;
mod support;
mod transpose;

use crate::harness::Test;

pub fn tests() -> Vec<Test> {
    let mut tests = Vec::new();
    tests.extend(block::tests());
    tests.extend(histogram::tests());
    tests.extend(map::tests());
    tests.extend(random::tests());
    tests.extend(reduce::tests());
    tests.extend(softmax::tests());
    tests.extend(transpose::tests());
    tests
}
