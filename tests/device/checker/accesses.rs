//! Reads of what was never written, and `unsafe` accesses that go wrong.

use super::planted::{Case, list};
use terrane::prelude::*;

pub fn cases() -> Vec<Case> {
    list! {
        "never written: shared memory":
        sum_never_cleared(1, 64),
        tile_partly_filled(1, 64);
        "never written: global memory":
        fresh_memory_accumulated(1, 64);
        "out of bounds: global memory":
        unchecked_read_past_the_end(1, 64),
        unchecked_write_before_the_start(1, 64);
        "out of bounds: shared memory":
        unchecked_halo(1, 64);
        "out of bounds: byte 32 of a value of 32 bytes":
        unchecked_local(1, 32);
        "misaligned access":
        misaligned_pair(1, 32),
    }
}

#[kernel]
fn sum_never_cleared(data: &mut [u32], out: &mut [u32], #[comptime] mended: bool) {
    let (total, t) = (shared::<u32>(), thread_idx().x);
    if mended && t == 0 {
        *total = 0;
    }
    sync_threads();
    atomic::add(total, data[t]); // planted
    sync_threads();
    out[t] = *total;
}

#[kernel]
fn tile_partly_filled(data: &mut [u32], out: &mut [u32], #[comptime] mended: bool) {
    let (tile, t) = (shared::<[u32; 64]>(), thread_idx().x);
    if t < 50 {
        tile[t] = data[t];
    } else if mended {
        tile[t] = 0;
    }
    sync_threads();
    out[t] = tile[63 - t]; // planted
}

/// Its `data` comes straight from an allocator.
#[kernel]
fn fresh_memory_accumulated(data: &mut [u32], out: &mut [u32], #[comptime] mended: bool) {
    let t = thread_idx().x;
    if mended {
        data[t] = 0;
    }
    data[t] = data[t].wrapping_add(7); // planted
    out[t] = data[t];
}

#[kernel]
fn unchecked_read_past_the_end(data: &mut [u32], out: &mut [u32], #[comptime] mended: bool) {
    let t = thread_idx().x;
    let i = data.len() - t - usize::from(mended);
    // SAFETY: the index is below the length, once mended.
    out[t] = unsafe { *data.get_unchecked(i) }; // planted
}

#[kernel]
fn unchecked_write_before_the_start(data: &mut [u32], out: &mut [u32], #[comptime] mended: bool) {
    let t = thread_idx().x;
    if !mended || t > 0 {
        // SAFETY: thread 0 does not get here, once mended.
        unsafe { *out.as_mut_ptr().offset(t as isize - 1) = data[t] }; // planted
    }
}

/// The stray read lands where the next allocation could lie.
#[kernel]
fn unchecked_halo(data: &mut [u32], out: &mut [u32], #[comptime] mended: bool) {
    let (tile, next, t) = (shared::<[u32; 64]>(), shared::<[u32; 64]>(), thread_idx().x);
    (tile[t], next[t]) = (data[t], 1);
    sync_threads();
    let right = if mended { (t + 1).min(63) } else { t + 1 };
    // SAFETY: the index is below 64, once mended.
    out[t] = next[63 - t] + unsafe { *tile.get_unchecked(right) }; // planted
}

#[kernel]
fn unchecked_local(data: &mut [u32], out: &mut [u32], #[comptime] mended: bool) {
    let t = thread_idx().x;
    let mut counts = [0u32; 8];
    let bin = data[t] as usize % if mended { 8 } else { 9 };
    // SAFETY: the index is below 8, once mended.
    unsafe { *counts.get_unchecked_mut(bin) = 1 }; // planted
    out[t] = counts[t % 8];
}

#[kernel]
fn misaligned_pair(data: &mut [u32], out: &mut [u32], #[comptime] mended: bool) {
    let t = thread_idx().x;
    // SAFETY: the pair is in bounds, and starts at an even index once mended.
    let pair = unsafe { *data.as_ptr().add(if mended { 2 * t } else { t }).cast::<u64>() }; // planted
    out[t] = (pair >> 32) as u32 + pair as u32;
}
