//! What the kernels share in which each block takes a tile, and waits for the tiles before it.

use terrane::prelude::*;

/// A tile has some rows for each warp, and a row has a place for each lane.
#[derive(Clone, Copy, Debug, DeviceType)]
pub(crate) struct Shape {
    pub warps: usize,
    pub rows: usize,
}

#[device]
impl Shape {
    pub fn threads(self) -> usize {
        self.warps * warp::SIZE
    }

    pub fn places(self) -> usize {
        self.threads() * self.rows
    }
}

/// The block's tile. Tiles go out in order, so a block only ever waits for blocks that have started.
#[device]
pub(crate) fn take_tile<C: atomic::AtomicInteger>(tickets: &mut C) -> usize {
    let tile = shared::<u32>();
    if thread_idx().x == 0 {
        *tile = atomic::add(tickets, C::ONE).cast();
    }
    sync_threads();
    *tile as usize
}

/// Given a block's own tile, starts to bring a later one into L2, on GPUs that do so in one instruction.
///
/// Reads then go on while blocks wait for each other, and the tiles that they wait for load sooner.
/// `bytes_ahead` must be enough to hide a read's latency, and little enough to stay in L2.
#[device]
pub(crate) fn prefetch<T: DeviceCopy>(slice: &[T], start: usize, len: usize, bytes_ahead: usize) {
    if size_of::<T>() == 0 || thread_idx().x != 0 {
        return;
    }
    let Some(later) = slice.get(start + bytes_ahead / size_of::<T>().max(1)..) else { return };
    let first = later.as_ptr().cast::<u8>();
    let skipped = first.addr().wrapping_neg() % 16;
    let bytes = (later.len().min(len) * size_of::<T>()).saturating_sub(skipped) / 16 * 16;
    if bytes > 0 {
        // SAFETY: the range lies in the slice, and starts and ends on multiples of 16.
        unsafe {
            ptx!(
                "cp.async.bulk.prefetch.L2.global [{}], {};",
                global(first.add(skipped)), in(bytes as u32), options(nomem, sm_90), else {},
            );
        }
    }
}
