//! Tests whose only kernel is [`support::mix`], so that the host suite can also run them on its stand-in
//! for the driver.

pub mod adoption;
mod allocators;
mod buffers;
mod graphs;
mod model;
mod streams;
pub mod support;
mod transfers;

use crate::harness::Test;

pub fn tests() -> Vec<Test> {
    let topics = [
        adoption::tests,
        allocators::tests,
        buffers::tests,
        graphs::tests,
        model::tests,
        streams::tests,
        transfers::tests,
    ];
    topics.iter().flat_map(|tests| tests()).collect()
}
