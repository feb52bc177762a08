//! Kernels whose local memory the stand-in for the driver has no room for. `driver` runs them.

use crate::driver::{calls, fail_once};
use terrane::prelude::*;
use terrane::{ErrorKind, Result};

const INVALID_VALUE: u32 = 1;

/// The stand-in knows the name and the two slices.
#[kernel]
fn mix<const WORDS: usize>(x: &[u32], y: &mut [u32]) {
    let mut counts = [0u32; WORDS];
    counts[x[0] as usize] = 1;
    y[0] = counts[y[0] as usize];
}

fn launch<const WORDS: usize>(device: &Device) -> Result<()> {
    mix::launch::<WORDS>(device, 1, &device.upload(&[1])?, &mut device.zeros(1)?)
}

#[track_caller]
fn assert_blames_local_memory(outcome: Result<()>, bytes_per_thread: usize, obstacle: &str) {
    let error = outcome.unwrap_err();
    let total = bytes_per_thread * 8192;
    let need = format!(
        "kernel `mix` needs {bytes_per_thread} bytes of local memory for each thread, or {total} bytes for the 8192 threads"
    );
    let text = error.to_string();
    assert!(
        error.kind() == ErrorKind::OutOfMemory && text.contains(&need) && text.contains(obstacle),
        "{error:?}"
    );
}

/// The GPU has 64 MiB.
pub fn more_than_is_free_is_named() -> Result<()> {
    let device = Device::open()?;
    launch::<1024>(&device)?;
    assert_eq!(calls(c"cuFuncGetAttribute"), 0, "a launch that succeeds asks nothing");
    assert_blames_local_memory(launch::<4096>(&device), 16384, "are free");
    launch::<1024>(&device).and_then(|()| device.synchronize())
}

/// The assembler spills 2 KiB.
pub fn more_than_a_thread_can_have_is_named() -> Result<()> {
    let device = Device::open()?;
    assert_blames_local_memory(
        launch::<{ 510 * 256 }>(&device),
        512 << 10,
        "a thread can have at most 523264",
    );
    Ok(())
}

pub fn other_failures_are_not_blamed_on_it() -> Result<()> {
    let device = Device::open()?;
    fail_once(c"cuLaunchKernel", INVALID_VALUE);
    let error = launch::<1024>(&device).unwrap_err();
    assert!(error.kind() == ErrorKind::Driver && !error.to_string().contains("local memory"), "{error:?}");
    Ok(())
}
