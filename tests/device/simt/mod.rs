//! What the threads of a launch do together, and what experts ask of a GPU.

mod assembly;
mod atomics;
mod blocks;
mod bounds;
mod float8;
mod fragments;
mod halves;
mod hopper;
mod lines;
mod live_lanes;
mod variables;
mod views;
mod warps;
mod wide;

use crate::harness::Test;
use terrane::{Device, Result};

pub fn tests() -> Vec<Test> {
    let topics = [
        assembly::tests,
        atomics::tests,
        blocks::tests,
        bounds::tests,
        float8::tests,
        fragments::tests,
        halves::tests,
        hopper::tests,
        lines::tests,
        live_lanes::tests,
        variables::tests,
        views::tests,
        warps::tests,
        wide::tests,
    ];
    topics.into_iter().flat_map(|tests| tests()).collect()
}

/// Asserts that `outcome` is an error whose text holds each of `parts`.
#[track_caller]
fn assert_refused<T>(outcome: Result<T>, parts: &[&str]) {
    let text = outcome.err().expect("it should have failed").to_string();
    assert!(parts.iter().all(|part| text.contains(part)), "{text}");
}

/// Asserts that a launch is accepted, and faults with each of `parts`.
#[track_caller]
fn assert_faults(device: &Device, launch: Result<()>, parts: &[&str]) {
    launch.expect("the launch should be accepted");
    assert_refused(device.synchronize(), parts);
}

/// The same scattered numbers on each run.
fn scattered(len: usize) -> Vec<u32> {
    (1..=len as u32).map(|i| i.wrapping_mul(0x9E37_79B9).rotate_left(13).wrapping_mul(0x85EB_CA6B)).collect()
}
