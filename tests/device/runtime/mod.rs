//! Devices, memory, streams and launches.

mod devices;
mod extension;
mod interop;
mod launches;
mod memory;
mod overlap;
mod poison;

use crate::harness::Test;

pub fn tests() -> Vec<Test> {
    let topics =
        [devices::tests, extension::tests, interop::tests, launches::tests, overlap::tests, poison::tests];
    topics.iter().flat_map(|tests| tests()).chain(memory::tests()).collect()
}
