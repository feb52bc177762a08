//! Threads that wait in the wrong place, for the wrong lanes, or for ever.

use super::planted::{Case, list};
use terrane::atomic::{Ordering, Scope};
use terrane::prelude::*;

pub fn cases() -> Vec<Case> {
    list! {
        "barrier that only some live threads reach":
        barrier_in_a_branch(1, 64),
        barrier_in_each_arm(1, 64),
        barrier_in_an_uneven_loop(1, 64),
        barrier_skipped_by_continue(1, 64);
        "shuffle from an inactive lane":
        shuffle_from_a_returned_lane(1, 32),
        shuffle_in_a_partial_warp(1, 48),
        shuffle_outside_the_mask(1, 32);
        "deadlock":
        flag_never_set(2, 32),
        lock_never_released(1, 32),
        barrier_against_warp_sync(1, 32),
        masks_that_disagree(1, 32),
        spin_before_the_barrier(1, 64),
    }
}

#[kernel]
fn barrier_in_a_branch(data: &mut [u32], out: &mut [u32], #[comptime] mended: bool) {
    let t = thread_idx().x;
    if mended || t < 16 {
        sync_threads(); // planted
    }
    out[t] = data[t]; // planted
}

#[kernel]
fn barrier_in_each_arm(data: &mut [u32], out: &mut [u32], #[comptime] mended: bool) {
    let t = thread_idx().x;
    if (if mended { block_idx().x } else { t }) % 2 == 0 {
        out[t] = data[t];
        sync_threads(); // planted
    } else {
        sync_threads(); // planted
        out[t] = 1;
    }
}

#[kernel]
fn barrier_in_an_uneven_loop(data: &mut [u32], out: &mut [u32], #[comptime] mended: bool) {
    let (t, mut sum) = (thread_idx().x, 0);
    for i in (t..if mended { 128 } else { 100 }).step_by(64) {
        sum += data[i];
        sync_threads(); // planted
    }
    out[t] = sum; // planted
}

#[kernel]
fn barrier_skipped_by_continue(data: &mut [u32], out: &mut [u32], #[comptime] mended: bool) {
    let t = thread_idx().x;
    for round in 0..2 {
        sync_threads(); // planted
        if !mended && round == 0 && t.is_multiple_of(3) {
            continue;
        }
        out[t] += data[t];
        sync_threads(); // planted
    }
}

#[kernel]
fn shuffle_from_a_returned_lane(data: &mut [u32], out: &mut [u32], #[comptime] mended: bool) {
    let t = thread_idx().x;
    if !mended && t >= 20 {
        return;
    }
    let value = if t < 20 { data[t] } else { 0 };
    out[t] = value ^ warp::shuffle_down(value, 16); // planted
}

#[kernel]
fn shuffle_in_a_partial_warp(data: &mut [u32], out: &mut [u32], #[comptime] mended: bool) {
    let t = thread_idx().x;
    let last = if mended { (block_dim().x - 1 - 32 * warp::index()).min(31) } else { 31 };
    out[t] = warp::shuffle(data[t], last); // planted
}

#[kernel]
fn shuffle_outside_the_mask(data: &mut [u32], out: &mut [u32], #[comptime] mended: bool) {
    let t = thread_idx().x;
    let half = warp::lanes(0xffff << (t & 16));
    out[t] = half.shuffle_xor(data[t], if mended { 8 } else { 16 }); // planted
}

#[kernel]
fn flag_never_set(data: &mut [u32], out: &mut [u32], #[comptime] mended: bool) {
    if global_idx().x == if mended { 63 } else { 64 } {
        atomic::store(&mut out[0], data[1]);
    }
    while atomic::load(&out[0]) == 0 {} // planted
}

#[kernel]
fn lock_never_released(data: &mut [u32], out: &mut [u32], #[comptime] mended: bool) {
    while atomic::with(Ordering::Acquire, Scope::Device).swap(&mut out[0], 1) != 0 {} // planted
    let value = data[thread_idx().x];
    if !mended && value == 7 {
        return;
    }
    out[1] += value;
    atomic::with(Ordering::Release, Scope::Device).store(&mut out[0], 0);
}

#[kernel]
fn barrier_against_warp_sync(data: &mut [u32], out: &mut [u32], #[comptime] mended: bool) {
    let t = thread_idx().x;
    if mended || t < 16 {
        warp::sync(); // planted
    }
    sync_threads(); // planted
    out[t] = data[t];
}

#[kernel]
fn masks_that_disagree(data: &mut [u32], out: &mut [u32], #[comptime] mended: bool) {
    let t = thread_idx().x;
    let mask = if mended || t > 0 { u32::MAX } else { 0xff };
    out[t] = warp::lanes(mask).ballot(data[t] > 3); // planted
}

#[kernel]
fn spin_before_the_barrier(data: &mut [u32], out: &mut [u32], #[comptime] mended: bool) {
    let t = thread_idx().x;
    if t == 0 && !mended {
        while atomic::load(&out[0]) == 0 {} // planted
    }
    sync_threads(); // planted
    if t == 63 {
        atomic::store(&mut out[0], data[1]);
    }
}
