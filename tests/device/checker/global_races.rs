//! Races on global memory, and synchronisation that is too weak.

use super::planted::{Case, list};
use terrane::atomic::{Ordering, Scope};
use terrane::prelude::*;

pub fn cases() -> Vec<Case> {
    list! {
        "data race within a block, on global memory":
        stencil_in_place(1, 64),
        plain_sum(1, 64),
        unused_read(1, 64);
        "data race between blocks, on global memory":
        index_without_block(2, 32),
        barrier_across_blocks(2, 32),
        relaxed_flag(2, 1),
        fence_of_block_scope(2, 1),
        atomic_of_block_scope(2, 32),
        written_after_release(2, 1),
        lock_without_order(4, 1),
        last_block_without_fence(4, 32),
        relaxed_look_back(4, 1),
    }
}

#[kernel]
fn stencil_in_place(data: &mut [u32], out: &mut [u32], #[comptime] mended: bool) {
    let i = global_idx().x;
    let sum = data[i] + data[i + 1]; // planted
    let to = if mended { out } else { data };
    to[i] = sum; // planted
}

#[kernel]
fn plain_sum(data: &mut [u32], out: &mut [u32], #[comptime] mended: bool) {
    let value = data[global_idx().x];
    if mended {
        atomic::add(&mut out[0], value);
    } else {
        out[0] += value; // planted
    }
}

/// The optimiser would drop the read.
#[kernel]
fn unused_read(data: &mut [u32], out: &mut [u32], #[comptime] mended: bool) {
    let t = thread_idx().x;
    out[t] = data[t]; // planted
    if mended {
        sync_threads();
    }
    let _unused = out[63 - t]; // planted
}

#[kernel]
fn index_without_block(data: &mut [u32], out: &mut [u32], #[comptime] mended: bool) {
    let i = if mended { global_idx().x } else { thread_idx().x };
    out[i] = data[global_idx().x]; // planted
}

#[kernel]
fn barrier_across_blocks(data: &mut [u32], out: &mut [u32], #[comptime] mended: bool) {
    let i = global_idx().x;
    data[i] *= 2; // planted
    if mended {
        terrane::sync_grid();
    } else {
        sync_threads();
    }
    out[i] = data[63 - i]; // planted
}

#[kernel]
fn relaxed_flag(data: &mut [u32], out: &mut [u32], #[comptime] mended: bool) {
    if block_idx().x == 0 {
        data[0] = 42; // planted
        atomic::with(Ordering::Release, Scope::Device).store(&mut out[0], 1);
    } else {
        let ordering = if mended { Ordering::Acquire } else { Ordering::Relaxed };
        while atomic::with(ordering, Scope::Device).load(&out[0]) == 0 {}
        out[1] = data[0]; // planted
    }
}

#[kernel]
fn fence_of_block_scope(data: &mut [u32], out: &mut [u32], #[comptime] mended: bool) {
    if block_idx().x == 0 {
        data[0] = 42; // planted
        atomic::fence(Ordering::Release, if mended { Scope::Device } else { Scope::Block });
        atomic::store(&mut out[0], 1);
    } else {
        while atomic::load(&out[0]) == 0 {}
        atomic::fence(Ordering::Acquire, Scope::Device);
        out[1] = data[0]; // planted
    }
}

#[kernel]
fn atomic_of_block_scope(data: &mut [u32], out: &mut [u32], #[comptime] mended: bool) {
    let relaxed = atomic::with(Ordering::Relaxed, if mended { Scope::Device } else { Scope::Block });
    relaxed.add(&mut out[0], data[global_idx().x]); // planted
}

#[kernel]
fn written_after_release(data: &mut [u32], out: &mut [u32], #[comptime] mended: bool) {
    if block_idx().x == 0 {
        if mended {
            data[0] = 42;
        }
        atomic::with(Ordering::Release, Scope::Device).store(&mut out[0], 1);
        if !mended {
            data[0] = 42; // planted
        }
    } else {
        while atomic::with(Ordering::Acquire, Scope::Device).load(&out[0]) == 0 {}
        out[1] = data[0]; // planted
    }
}

#[kernel]
fn lock_without_order(data: &mut [u32], out: &mut [u32], #[comptime] mended: bool) {
    while atomic::with(Ordering::Acquire, Scope::Device).swap(&mut out[0], 1) != 0 {}
    out[1] += data[global_idx().x]; // planted
    let ordering = if mended { Ordering::Release } else { Ordering::Relaxed };
    atomic::with(ordering, Scope::Device).store(&mut out[0], 0);
}

#[kernel]
fn last_block_without_fence(data: &mut [u32], out: &mut [u32], #[comptime] mended: bool) {
    let t = thread_idx().x;
    data[global_idx().x] += 1; // planted
    sync_threads();
    let ordering = if mended { Ordering::AcqRel } else { Ordering::Relaxed };
    let is_last = t == 0 && atomic::with(ordering, Scope::Device).add(&mut out[32], 1) == 3;
    if terrane::sync_threads_any(is_last) {
        for block in 0..4 {
            out[t] += data[32 * block + t]; // planted
        }
    }
}

#[kernel]
fn relaxed_look_back(data: &mut [u32], out: &mut [u32], #[comptime] mended: bool) {
    let (block, mut before) = (block_idx().x, 0);
    if block > 0 {
        while atomic::with(Ordering::Acquire, Scope::Device).load(&out[8 + block - 1]) == 0 {}
        before = out[block - 1]; // planted
    }
    out[block] = before + data[block]; // planted
    let ordering = if mended { Ordering::Release } else { Ordering::Relaxed };
    atomic::with(ordering, Scope::Device).store(&mut out[8 + block], 1);
}
