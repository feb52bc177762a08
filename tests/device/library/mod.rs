//! The kernel library, against plain Rust.

mod block;
mod random;
mod support;

use crate::harness::Test;

pub fn tests() -> Vec<Test> {
    let mut tests = Vec::new();
    tests.extend(block::tests());
    tests.extend(random::tests());
    tests
}
