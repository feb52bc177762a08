//! Kernels that are written a block at a time.

mod bundles;
mod elements;
mod faults;
mod memory;
mod products;
mod turns;

use crate::harness::Test;
use terrane::Result;

pub fn tests() -> Vec<Test> {
    [bundles::tests, elements::tests, faults::tests, memory::tests, products::tests, turns::tests]
        .into_iter()
        .flat_map(|tests| tests())
        .collect()
}

/// Small whole numbers, which every factor holds exactly, and whose sums are exact in any order.
fn whole_numbers(len: usize, seed: u64) -> Vec<f32> {
    let mut random = fastrand::Rng::with_seed(seed);
    (0..len).map(|_| random.i8(-4..=4).into()).collect()
}

#[track_caller]
fn assert_refused<T>(outcome: Result<T>, parts: &[&str]) {
    let text = outcome.err().expect("it should have failed").to_string();
    assert!(parts.iter().all(|part| text.contains(part)), "{text}");
}
