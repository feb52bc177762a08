//! The cost of allocating, growing and moving memory.

use crate::{Result, race, report, timed};
use cudarc::driver::{CudaStream, result, sys};
use std::cell::RefCell;
use std::sync::Arc;
use terrane::memory::Allocator;
use terrane::prelude::*;

const MIB: usize = 1 << 20;

pub fn allocate(device: &Device, stream: &Arc<CudaStream>) -> Result<()> {
    const BATCH: usize = 1000;
    let raw = stream.cu_stream();
    // The peer's pool keeps its memory too.
    // SAFETY: the attribute is a `u64`.
    unsafe {
        let pool = result::device::get_default_mem_pool(stream.context().cu_device())?;
        let (threshold, mut all) = (sys::CUmemPool_attribute::CU_MEMPOOL_ATTR_RELEASE_THRESHOLD, u64::MAX);
        sys::cuMemPoolSetAttribute(pool, threshold, (&raw mut all).cast()).result()?;
    }
    for (name, bytes) in [("allocate + free, 1 MiB", MIB), ("allocate + free, 1 GiB", 1 << 30)] {
        let ours = |_| Buffer::<u8>::with_capacity(device, bytes).map(drop);
        // SAFETY: each block is freed once, on its stream.
        let peer = |_| unsafe { result::free_async(result::malloc_async(raw, bytes)?, raw) };
        let times = race(
            51,
            || timed(|| Ok((0..BATCH).try_for_each(ours)?)),
            || timed(|| Ok((0..BATCH).try_for_each(peer)?)),
        )?;
        report(name, "cuMemAllocAsync + free", times.map(|time| time / BATCH as f64), 1.0 / 1.5);
    }
    Ok(())
}

/// Times making room for 64 MiB more in a buffer of 4 GiB, until the device is idle.
/// Also gives the most memory that the growth took from the device.
fn grow_once(device: &Device, allocator: &(impl Allocator + Clone), stamp: &[u8]) -> Result<(f64, usize)> {
    let mut buffer = Buffer::<u8>::zeros_in(4 << 30, allocator)?;
    buffer.slice_mut((4 << 30) - stamp.len()..).copy_from_slice(stamp)?;
    device.synchronize()?;
    let free = device.memory()?.free;
    let time = timed(|| Ok(buffer.reserve(64 * MIB).and_then(|()| device.synchronize())?))?;
    assert_eq!(buffer.slice(buffer.len() - stamp.len()..).to_vec()?, stamp);
    Ok((time, free.saturating_sub(device.memory()?.free)))
}

pub fn grow(device: &Device) -> Result<()> {
    let (growing, pooled) = (GrowingAllocator::new(device)?, DeviceAllocator::new(device)?);
    let stamp = random(4096);
    let mut taken = 0;
    // The peer's pool is warm, so its time is that of the copy alone.
    let times = race(
        9,
        || {
            grow_once(device, &growing, &stamp)
                .inspect(|grown| taken = taken.max(grown.1))
                .map(|grown| grown.0)
        },
        || grow_once(device, &pooled, &stamp).map(|grown| grown.0),
    )?;
    report("grow 4 GiB by 64 MiB in place", "by copying", times, 3.0);
    println!("    growing in place took {} MiB more of the device", taken / MIB);
    Ok(pooled.trim()?)
}

fn random(bytes: usize) -> Vec<u8> {
    let mut values = vec![0; bytes];
    fastrand::fill(&mut values);
    values
}

/// Each side is timed until the bytes have arrived, between memory that exists already.
pub fn transfer(device: &Device) -> Result<()> {
    let all = random(256 * MIB);
    for n in [2, 8, 12, 14, 16, 18, 20, 21, 22, 23, 24, 26, 28] {
        let values = &all[..1 << n];
        let (rounds, goal) = (((1 << 27) >> n).clamp(7, 201), if n == 28 { 2.0 } else { 0.9 });
        // Both sides download to the same pages, as where those lie can matter more than the code.
        let (mut buffer, back) = (device.zeros(values.len())?, RefCell::new(random(1 << n)));
        // SAFETY: the block is as long as each slice, and is freed after its last use.
        unsafe {
            let block = result::malloc_sync(values.len())?;
            // `cuMemcpyHtoD` may return while its last part is still on the way.
            let arrived = || result::stream::synchronize(std::ptr::null_mut());
            let up = race(
                rounds,
                || timed(|| Ok(buffer.copy_from_slice(values)?)),
                || timed(|| Ok(result::memcpy_htod_sync(block, values).and_then(|()| arrived())?)),
            )?;
            let ours = || Ok(buffer.copy_to_slice(&mut back.borrow_mut())?);
            let peer = || Ok(result::memcpy_dtoh_sync(&mut back.borrow_mut(), block)?);
            let down = race(rounds, || timed(ours), || timed(peer))?;
            for download in [&ours as &dyn Fn() -> Result<()>, &peer] {
                back.borrow_mut().fill(0);
                download()?;
                assert!(*back.borrow() == values, "other bytes came back");
            }
            report(&format!("upload 2^{n} bytes"), "cuMemcpyHtoD", up, goal);
            report(&format!("download 2^{n} bytes"), "cuMemcpyDtoH", down, goal);
            if n == 28 {
                let fresh = || result::memcpy_dtoh_sync(&mut vec![0u8; values.len()], block);
                let times = race(3, || timed(|| Ok(buffer.to_vec().map(drop)?)), || timed(|| Ok(fresh()?)))?;
                report("to_vec of 2^28 bytes", "the same, to a new Vec", times, goal);
            }
            result::free_sync(block)?;
        }
    }
    Ok(())
}
