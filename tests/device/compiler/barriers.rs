//! Barriers in every kind of control flow, and faults beside them.

use crate::harness::Test;
use terrane::Result;
use terrane::prelude::*;

const THREADS: usize = 96;

pub fn tests() -> Vec<Test> {
    tests![
        a_helper_sees_what_was_stored_before_its_barrier,
        a_reduction_can_be_called_twice_and_in_a_loop,
        threads_may_return_before_a_barrier,
        locals_and_arrays_survive_barriers,
        a_helper_may_return_early_after_its_barrier,
        a_count_may_come_from_shared_memory,
        a_loop_that_waits_for_a_faulted_thread_ends,
        a_fault_in_a_loop_with_barriers_is_exact,
    ]
}

#[device]
fn wait() {
    sync_threads();
}

#[device]
fn first_after_waiting(values: &[u32]) -> u32 {
    wait();
    values[0]
}

#[kernel]
fn count_twice(out: &mut [u32]) {
    let (cell, t) = (shared::<[u32; 1]>(), thread_idx().x);
    if t == 0 {
        cell[0] = 1;
    }
    let before = first_after_waiting(cell);
    wait();
    if t == 0 {
        cell[0] += 1;
    }
    out[t] = 10 * before + first_after_waiting(cell);
}

fn a_helper_sees_what_was_stored_before_its_barrier(device: &Device) -> Result<()> {
    let mut out = device.zeros(THREADS)?;
    count_twice::launch(device, Grid::new(1, THREADS), &mut out)?;
    assert_eq!(out.to_vec()?, [12; THREADS]);
    Ok(())
}

#[device]
fn block_sum(value: usize) -> usize {
    let (partial, t) = (shared::<[usize; 64]>(), thread_idx().y * block_dim().x + thread_idx().x);
    partial[t] = value;
    sync_threads();
    let mut stride = block_dim().x * block_dim().y / 2;
    while stride > 0 {
        if t < stride {
            partial[t] += partial[t + stride];
        }
        sync_threads();
        stride /= 2;
    }
    let sum = partial[0];
    sync_threads();
    sum
}

#[kernel]
fn sums(out: &mut [usize], rounds: usize) {
    let mut total = block_sum(1) + block_sum(thread_idx().x);
    for round in 0..rounds {
        if round == 1 {
            continue;
        }
        total += block_sum(round + block_idx().x);
    }
    out[global_idx().x * 8 + thread_idx().y] = total;
}

fn a_reduction_can_be_called_twice_and_in_a_loop(device: &Device) -> Result<()> {
    let mut out = device.zeros(3 * 64)?;
    sums::launch(device, Grid::new(3, (8, 8)), &mut out, 4)?;
    let expected: Vec<_> = (0..3 * 64).map(|i| 64 + 8 * 28 + 64 * (5 + 3 * (i / 64))).collect();
    assert_eq!(out.to_vec()?, expected);
    Ok(())
}

#[kernel]
fn rotate_survivors(out: &mut [usize], rounds: usize) {
    let (ring, t) = (shared::<[usize; THREADS]>(), thread_idx().x);
    let mut value = t;
    for round in 0..rounds {
        let live = THREADS - 25 * round;
        if t >= live {
            return;
        }
        ring[t] = value;
        sync_threads();
        value = ring[(t + 1) % live];
        out[t] = value;
        sync_threads();
    }
}

fn threads_may_return_before_a_barrier(device: &Device) -> Result<()> {
    let (mut out, mut expected) = (device.zeros(THREADS)?, Vec::from_iter(0..THREADS));
    rotate_survivors::launch(device, Grid::new(1, THREADS), &mut out, 4)?;
    (0..4).for_each(|round| expected[..THREADS - 25 * round].rotate_left(1));
    assert_eq!(out.to_vec()?, expected);
    Ok(())
}

#[kernel]
fn remember(keys: &[usize], out: &mut [usize]) {
    let t = thread_idx().x;
    let (mut seen, key) = ([0; 4], keys[t]);
    let mut last = 0;
    for round in 1..6 {
        let counter = &mut seen[(key + round) % 4];
        sync_threads();
        *counter += round;
        if round <= key % 7 {
            last = round;
        }
    }
    out[t] = 100 * seen[key % 3] + last;
}

fn locals_and_arrays_survive_barriers(device: &Device) -> Result<()> {
    let (keys, mut out) = (Vec::from_iter((0..THREADS).map(|t| t * 37 % 101)), device.zeros(THREADS)?);
    remember::launch(device, Grid::new(1, THREADS), &device.upload(&keys)?, &mut out)?;
    let expected = |key: &usize| {
        100 * (1..6).filter(|round| (key + round) % 4 == key % 3).sum::<usize>() + (key % 7).min(5)
    };
    assert_eq!(out.to_vec()?, Vec::from_iter(keys.iter().map(expected)));
    Ok(())
}

#[device]
fn odd_neighbour(value: usize) -> usize {
    let (row, t) = (shared::<[usize; THREADS]>(), thread_idx().x);
    row[t] = value;
    sync_threads();
    for other in t + 1..THREADS {
        if row[other] % 2 == 1 {
            return row[other];
        }
    }
    0
}

#[kernel]
fn odd_neighbours(out: &mut [usize]) {
    out[thread_idx().x] = odd_neighbour(odd_neighbour(thread_idx().x));
}

fn a_helper_may_return_early_after_its_barrier(device: &Device) -> Result<()> {
    let mut out = device.zeros(THREADS)?;
    odd_neighbours::launch(device, Grid::new(1, THREADS), &mut out)?;
    let expected = (0..THREADS).map(|t| if t + 2 < THREADS { (t + 2) | 1 } else { 0 });
    assert_eq!(out.to_vec()?, Vec::from_iter(expected));
    Ok(())
}

/// Thread 0 counts down through `next`, and all threads add up what it finds until that is zero.
#[kernel]
fn follow(next: &[usize], out: &mut [usize]) {
    let (current, t) = (shared::<[usize; 1]>(), thread_idx().x);
    let (mut at, mut total) = (0, t);
    loop {
        if t == 0 {
            current[0] = next[at];
        }
        sync_threads();
        at = current[0];
        if at == 0 {
            break;
        }
        total += at;
        sync_threads();
    }
    out[t] = total;
}

fn a_count_may_come_from_shared_memory(device: &Device) -> Result<()> {
    let mut out = device.zeros(THREADS)?;
    follow::launch(device, Grid::new(1, THREADS), &device.upload(&[3, 0, 1, 2])?, &mut out)?;
    assert_eq!(out.to_vec()?, Vec::from_iter(6..6 + THREADS));
    Ok(())
}

fn a_loop_that_waits_for_a_faulted_thread_ends(device: &Device) -> Result<()> {
    follow::launch(device, Grid::new(1, THREADS), &device.upload(&[1, 9])?, &mut device.zeros(THREADS)?)?;
    let error = device.synchronize().unwrap_err();
    assert_eq!(error.fault().unwrap().message, "index out of bounds: the len is 2 but the index is 9");
    Ok(())
}

#[kernel]
fn tiles(x: &[u32], sizes: &[usize], out: &mut [u32]) {
    let (tile, t) = (shared::<[u32; THREADS]>(), thread_idx().x);
    for step in 0..sizes[0] {
        tile[t] = x[step * THREADS + t];
        sync_threads();
        out[t] += tile[THREADS - 1 - t];
        sync_threads();
    }
}

fn a_fault_in_a_loop_with_barriers_is_exact(device: &Device) -> Result<()> {
    let (x, three) = (device.upload(&[1; 3 * THREADS])?, device.upload(&[3])?);
    let mut out = device.zeros(THREADS)?;
    tiles::launch(device, Grid::new(1, THREADS), &x, &three, &mut out)?;
    assert_eq!(out.to_vec()?, [3; THREADS]);

    tiles::launch(device, Grid::new(1, THREADS), &x.slice(..3 * THREADS - 1), &three, &mut out)?;
    assert_eq!(device.synchronize().unwrap_err().fault().unwrap().thread, [THREADS - 1, 0, 0]);
    out.clear_fault();
    assert_eq!(out.to_vec()?[THREADS - 1], 5, "the thread ran two rounds before it faulted");
    Ok(())
}
