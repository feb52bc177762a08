//! Finds where each digit's keys start in every pass, from one reading of the keys.

use super::Count;
use super::key::{RADIX, SortKey};
use crate::block;
use terrane::Result;
use terrane::prelude::*;

/// The keys that a thread loads before it counts them, so that loads overlap.
const BATCH: usize = 16;

/// So that a block's counts fit 32 bits.
const MOST_KEYS_PER_BLOCK: usize = 1 << 31;

/// Adds the number of keys with a lower digit to `starts`, which has a row of digits for each pass.
pub(super) fn find_starts<K: SortKey, C: Count>(
    stream: &Stream,
    keys: &DeviceSlice<K>,
    starts: &mut DeviceSlice<C>,
) -> Result<()> {
    let device = stream.device();
    let (properties, table_bytes) = (device.properties(), size_of::<K>() * RADIX * size_of::<u32>());
    // With a copy of each counter for each lane, a warp's updates never meet in a bank.
    let fitting = (properties.shared_bytes_per_block - 1024) / table_bytes;
    let (threads, copies) =
        if device.is_gpu() { (1024, warp::SIZE.min(1 << fitting.ilog2())) } else { (RADIX, 2) };
    let blocks = keys.len().div_ceil(threads * BATCH).min(properties.multiprocessors);
    let blocks = blocks.max(keys.len().div_ceil(MOST_KEYS_PER_BLOCK));
    let grid = Grid::new(blocks, threads).shared_bytes(copies * table_bytes);
    count_digits::launch(stream, grid, copies, keys, starts)
}

#[kernel]
fn count_digits<K: SortKey, C: Count>(#[comptime] copies: usize, keys: &[K], starts: &mut [C]) {
    let (thread, threads, passes) = (thread_idx().x, block_dim().x, size_of::<K>());
    let counts = &mut dynamic_shared::<u32>()[..passes * RADIX * copies];
    for index in (thread..counts.len()).step_by(threads) {
        counts[index] = 0;
    }
    sync_threads();

    let mut count = |key: K| {
        #[unroll]
        for pass in 0..passes {
            let counter = pass * RADIX + key.__digit(pass as u32);
            // SAFETY: a digit is below the radix.
            atomic::add(unsafe { counts.get_unchecked_mut(counter * copies + thread % copies) }, 1);
        }
    };
    for chunk in keys.chunks_exact(threads * BATCH).skip(block_idx().x).step_by(grid_dim().x) {
        let batch: [K; BATCH] = std::array::from_fn(|row| chunk[row * threads + thread]);
        #[unroll]
        for key in batch {
            count(key);
        }
    }
    let rest = keys.chunks_exact(threads * BATCH).remainder();
    for &key in rest.iter().skip(global_idx().x).step_by(global_dim().x) {
        count(key);
    }
    sync_threads();

    // A sum of scans is the scan of the sums, so no later kernel need scan.
    for first in (0..passes * RADIX).step_by(threads) {
        let counter = first + thread;
        let is_counter = counter < passes * RADIX;
        let copy = |index: usize| counts[counter * copies + (index + thread) % copies];
        let total = if is_counter { (0..copies).map(copy).sum() } else { 0u32 };
        let before = block::exclusive_scan(total, 0, |a, b| a.wrapping_add(b));
        // Each earlier pass among these threads has counted all the block's keys.
        let pass_starts = shared::<[u32; 1024 / RADIX]>();
        if thread % RADIX == 0 {
            pass_starts[thread / RADIX] = before;
        }
        sync_threads();
        if is_counter {
            atomic::add(&mut starts[counter], before.wrapping_sub(pass_starts[thread / RADIX]).cast());
        }
    }
}
