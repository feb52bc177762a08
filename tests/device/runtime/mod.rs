//! Devices, memory, streams and launches.

mod devices;
mod explanations;
mod extension;
mod interop;
mod launches;
mod many_streams;
mod memory;
mod overlap;
mod poison;
mod poison_model;
mod prints;
mod profiles;
mod tuning;

use crate::harness::Test;

pub fn tests() -> Vec<Test> {
    let topics = [
        devices::tests,
        explanations::tests,
        extension::tests,
        interop::tests,
        launches::tests,
        many_streams::tests,
        overlap::tests,
        poison::tests,
        poison_model::tests,
        prints::tests,
        profiles::tests,
        tuning::tests,
    ];
    topics.iter().flat_map(|tests| tests()).chain(memory::tests()).collect()
}
