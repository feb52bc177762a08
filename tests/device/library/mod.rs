//! The kernel library, against plain Rust.

use crate::harness::Test;

pub fn tests() -> Vec<Test> {
    let mut tests = Vec::new();
    tests
}
