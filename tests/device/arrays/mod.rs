//! Deferred arrays, against ndarray.

use crate::harness::Test;

pub fn tests() -> Vec<Test> {
    let mut tests = Vec::new();
    tests
}
