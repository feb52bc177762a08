//! Races on shared memory.

use super::planted::{Case, list};
use terrane::prelude::*;

pub fn cases() -> Vec<Case> {
    list! {
        "data race within a block, on shared memory":
        reverse_without_barrier(1, 64),
        reduction_without_barrier(1, 64),
        tile_overwritten_too_early(1, 64),
        scan_in_place(1, 64),
        plain_histogram(1, 64),
        histogram_read_too_early(1, 64),
        counter_cleared_too_late(1, 64),
        lockstep_warp_reduction(1, 32),
        warp_sync_across_warps(1, 64),
        sync_of_half_a_warp(1, 32),
        transpose_without_barrier(1, (8, 8)),
        every_thread_broadcasts(1, 64),
        byte_of_a_word(1, 64),
        helper_used_twice(1, 64),
    }
}

#[kernel]
fn reverse_without_barrier(data: &mut [u32], out: &mut [u32], #[comptime] mended: bool) {
    let (stage, t) = (shared::<[u32; 64]>(), thread_idx().x);
    stage[t] = data[t]; // planted
    if mended {
        sync_threads();
    }
    out[t] = stage[63 - t]; // planted
}

#[kernel]
fn reduction_without_barrier(data: &mut [u32], out: &mut [u32], #[comptime] mended: bool) {
    let (sums, t) = (shared::<[u32; 64]>(), thread_idx().x);
    sums[t] = data[t];
    sync_threads();
    for step in 0..6 {
        if t < 32 >> step {
            let other = sums[t + (32 >> step)]; // planted
            sums[t] += other; // planted
        }
        if mended {
            sync_threads();
        }
    }
    if t == 0 {
        out[0] = sums[0];
    }
}

#[kernel]
fn tile_overwritten_too_early(data: &mut [u32], out: &mut [u32], #[comptime] mended: bool) {
    let (tile, t) = (shared::<[u32; 64]>(), thread_idx().x);
    for round in 0..4 {
        tile[t] = data[64 * round + t]; // planted
        sync_threads();
        out[t] += tile[(t + 33) % 64]; // planted
        if mended {
            sync_threads();
        }
    }
}

#[kernel]
fn scan_in_place(data: &mut [u32], out: &mut [u32], #[comptime] mended: bool) {
    let (sums, t) = (shared::<[u32; 64]>(), thread_idx().x);
    sums[t] = data[t];
    for step in 0..6 {
        sync_threads();
        let below = if t >= 1 << step { sums[t - (1 << step)] } else { 0 }; // planted
        if mended {
            sync_threads();
        }
        sums[t] += below; // planted
    }
    out[t] = sums[t];
}

#[kernel]
fn plain_histogram(data: &mut [u32], out: &mut [u32], #[comptime] mended: bool) {
    let (bins, t) = (shared::<[u32; 64]>(), thread_idx().x);
    bins[t] = 0;
    sync_threads();
    let bin = data[t] as usize % 8;
    if mended {
        atomic::add(&mut bins[bin], 1);
    } else {
        bins[bin] += 1; // planted
    }
    sync_threads();
    out[t] = bins[t];
}

#[kernel]
fn histogram_read_too_early(data: &mut [u32], out: &mut [u32], #[comptime] mended: bool) {
    let (bins, t) = (shared::<[u32; 64]>(), thread_idx().x);
    bins[t] = 0;
    sync_threads();
    atomic::add(&mut bins[data[t] as usize % 8], 1); // planted
    if mended {
        sync_threads();
    }
    out[t] = bins[t]; // planted
}

#[kernel]
fn counter_cleared_too_late(data: &mut [u32], out: &mut [u32], #[comptime] mended: bool) {
    let (total, t) = (shared::<u32>(), thread_idx().x);
    if t == 0 {
        *total = 0; // planted
    }
    if mended {
        sync_threads();
    }
    atomic::add(total, data[t]); // planted
    sync_threads();
    out[t] = *total;
}

#[kernel]
fn lockstep_warp_reduction(data: &mut [u32], out: &mut [u32], #[comptime] mended: bool) {
    let (sums, t) = (shared::<[u32; 32]>(), thread_idx().x);
    sums[t] = data[t];
    warp::sync();
    #[unroll]
    for step in 0..5 {
        if t < 16 >> step {
            sums[t] += sums[t + (16 >> step)]; // planted
        }
        if mended {
            warp::sync();
        }
    }
    out[t] = sums[t];
}

#[kernel]
fn warp_sync_across_warps(data: &mut [u32], out: &mut [u32], #[comptime] mended: bool) {
    let (stage, t) = (shared::<[u32; 64]>(), thread_idx().x);
    stage[t] = data[t]; // planted
    warp::sync();
    out[t] = stage[t ^ if mended { 16 } else { 32 }]; // planted
}

#[kernel]
fn sync_of_half_a_warp(data: &mut [u32], out: &mut [u32], #[comptime] mended: bool) {
    let (stage, t) = (shared::<[u32; 32]>(), thread_idx().x);
    stage[t] = data[t]; // planted
    warp::group(16).sync();
    out[t] = stage[t ^ if mended { 8 } else { 16 }]; // planted
}

#[kernel]
fn transpose_without_barrier(data: &mut [u32], out: &mut [u32], #[comptime] mended: bool) {
    let (tile, x, y) = (shared::<[[u32; 9]; 8]>(), thread_idx().x, thread_idx().y);
    tile[y][x] = data[8 * y + x]; // planted
    if mended {
        sync_threads();
    }
    out[8 * y + x] = tile[x][y]; // planted
}

#[kernel]
fn every_thread_broadcasts(data: &mut [u32], out: &mut [u32], #[comptime] mended: bool) {
    let (chosen, t) = (shared::<u32>(), thread_idx().x);
    if !mended || t == 5 {
        *chosen = data[t]; // planted
    }
    sync_threads();
    out[t] = *chosen;
}

#[kernel]
fn byte_of_a_word(data: &mut [u32], out: &mut [u32], #[comptime] mended: bool) {
    let (bytes, t) = (shared::<[u8; 65]>(), thread_idx().x);
    bytes[if mended || t < 63 { t } else { 1 }] = data[t] as u8; // planted
    sync_threads();
    out[t] = bytes[t / 2] as u32;
}

#[kernel]
fn helper_used_twice(data: &mut [u32], out: &mut [u32], #[comptime] mended: bool) {
    let (stage, t) = (shared::<[u32; 64]>(), thread_idx().x);
    let mut rotate = |value: u32| {
        stage[t] = value; // planted
        sync_threads();
        stage[(t + 1) % 64] // planted
    };
    let once = rotate(data[t]);
    if mended {
        sync_threads();
    }
    out[t] = rotate(once);
}
