//! Kernels whose threads cooperate in subtle but sound ways. They give right results, and get no report.

use crate::harness::Test;
use terrane::Result;
use terrane::atomic::{Ordering, Scope};
use terrane::prelude::*;

pub fn tests() -> Vec<Test> {
    tests![
        look_back_scans_over_many_blocks,
        spin_locks_guard_their_data,
        a_block_can_wait_for_a_later_one,
        warps_pass_messages_in_a_block,
        grid_barriers_order_rounds,
        early_returns_are_no_divergence,
        padding_and_bytes_are_no_findings,
        long_loops_are_no_deadlock,
    ]
}

/// Runs on the device under test, and then on the checker.
fn on_both(device: &Device, test: impl Fn(&Device) -> Result<()>) -> Result<()> {
    test(device).and_then(|()| test(&Device::checker()?))
}

/// A block publishes its own sum as 1, and then the sum of all up to it as 2.
#[kernel]
fn scan(x: &mut [u32], ticket: &mut [u32], states: &mut [u32], sums: &mut [[u32; 2]]) {
    let (lane, acquire) = (warp::lane(), atomic::with(Ordering::Acquire, Scope::Device));
    let release = atomic::with(Ordering::Release, Scope::Device);
    let block = warp::shuffle(if lane == 0 { atomic::add(&mut ticket[0], 1) } else { 0 }, 0) as usize;
    let own = warp::inclusive_sum(x[32 * block + lane]);
    let mut before = 0;
    if lane == 31 {
        sums[block][0] = own;
        release.store(&mut states[block], 1);
        let mut earlier = block;
        while earlier > 0 {
            let state = acquire.load(&states[earlier - 1]) as usize;
            if state > 0 {
                before += sums[earlier - 1][state - 1];
                earlier = if state == 2 { 0 } else { earlier - 1 };
            }
        }
        sums[block][1] = before + own;
        release.store(&mut states[block], 2);
    }
    x[32 * block + lane] = own + warp::shuffle(before, 31);
}

fn look_back_scans_over_many_blocks(device: &Device) -> Result<()> {
    const BLOCKS: usize = 3000;
    on_both(device, |device| {
        let (mut x, mut ticket) = (device.upload(&vec![1; 32 * BLOCKS])?, device.zeros(1)?);
        let (mut states, mut sums) = (device.zeros(BLOCKS)?, device.zeros(BLOCKS)?);
        scan::launch(device, Grid::new(BLOCKS, 32), &mut x, &mut ticket, &mut states, &mut sums)?;
        assert!(x.to_vec()?.into_iter().eq(1..=32 * BLOCKS as u32));
        Ok(())
    })
}

/// The holder of the lock waits for an atomic of its own, so that others on the CPU get to spin.
#[kernel]
fn count_under_lock(words: &mut [u32]) {
    while atomic::compare_exchange(&mut words[0], 0, 1).is_err() {}
    atomic::fence(Ordering::Acquire, Scope::Device);
    let count = words[1];
    while atomic::add(&mut words[2], 1) & 1 == 0 {}
    words[1] = count + 1;
    atomic::fence(Ordering::Release, Scope::Device);
    atomic::store(&mut words[0], 0);
}

fn spin_locks_guard_their_data(device: &Device) -> Result<()> {
    on_both(device, |device| {
        let mut words = device.zeros(3)?;
        count_under_lock::launch(device, Grid::new(6, 40), &mut words)?;
        assert_eq!(words.to_vec()?, [0, 240, 480]);
        Ok(())
    })
}

#[kernel]
fn count_down(values: &mut [u32], ready: &mut [u32]) {
    let block = block_idx().x;
    if thread_idx().x == 0 && block + 1 < grid_dim().x {
        while atomic::with(Ordering::Acquire, Scope::Device).load(&ready[block + 1]) == 0 {}
    }
    sync_threads();
    if thread_idx().x == 33 {
        values[block] = values[block + 1] + 1;
    }
    sync_threads();
    if thread_idx().x == 1 {
        atomic::with(Ordering::Release, Scope::Device).store(&mut ready[block], 1);
    }
}

fn a_block_can_wait_for_a_later_one(device: &Device) -> Result<()> {
    on_both(device, |device| {
        let (mut values, mut ready) = (device.zeros(13)?, device.zeros(12)?);
        count_down::launch(device, Grid::new(12, 64), &mut values, &mut ready)?;
        assert!(values.to_vec()?.into_iter().eq((0..=12).rev()));
        Ok(())
    })
}

/// Warp 1 fills a stage for warp 0, and one lane of each speaks for the others.
#[kernel]
fn hand_over(out: &mut [u32]) {
    let (stage, ready, lane) = (shared::<[u32; 32]>(), shared::<u32>(), warp::lane());
    if thread_idx().x == 0 {
        *ready = 0;
    }
    sync_threads();
    if warp::index() == 1 {
        stage[lane] = 3 * lane as u32;
        warp::sync();
        if lane == 9 {
            atomic::with(Ordering::Release, Scope::Block).store(ready, 1);
        }
    } else {
        while lane % 16 == 5 && atomic::with(Ordering::Acquire, Scope::Block).load(ready) == 0 {}
        warp::group(16).sync();
        out[lane] = stage[31 - lane];
    }
}

fn warps_pass_messages_in_a_block(device: &Device) -> Result<()> {
    on_both(device, |device| {
        let mut out = device.zeros(32)?;
        hand_over::launch(device, Grid::new(1, 64), &mut out)?;
        assert!(out.to_vec()?.into_iter().eq((0..32).rev().map(|lane| 3 * lane)));
        Ok(())
    })
}

#[kernel]
fn rotate(x: &mut [u32], rounds: usize) {
    let i = global_idx().x;
    for _ in 0..rounds {
        let next = x[(i + 7) % x.len()];
        sync_grid();
        x[i] = next;
        sync_grid();
    }
}

fn grid_barriers_order_rounds(device: &Device) -> Result<()> {
    on_both(device, |device| {
        let mut x = device.upload(&Vec::from_iter(0..400))?;
        rotate::launch(device, Grid::new(10, 40), &mut x, 9)?;
        assert!(x.to_vec()?.into_iter().eq((63..400).chain(0..63)));
        Ok(())
    })
}

/// Threads leave one by one, each after writing what the next reads.
#[kernel]
fn relay(out: &mut [u32]) {
    let (baton, t) = (shared::<u32>(), thread_idx().x);
    if t >= 40 {
        out[t] = 0;
        return;
    }
    for round in 0..40 {
        sync_threads();
        if t == round {
            *baton = if t == 0 { 1 } else { *baton + 1 };
            out[t] = *baton;
            return;
        }
    }
}

fn early_returns_are_no_divergence(device: &Device) -> Result<()> {
    on_both(device, |device| {
        let mut out = device.upload(&[9; 42])?;
        relay::launch(device, Grid::new(1, 42), &mut out)?;
        assert!(out.to_vec()?.into_iter().eq((1..=40).chain([0, 0])));
        Ok(())
    })
}

#[derive(Clone, Copy, DeviceType)]
struct Padded {
    flag: u8,
    words: [u64; 40],
}

#[kernel]
fn copy_padded(table: &[u8; 4], bytes: &mut [u8]) {
    let (common, t) = (shared::<Padded>(), thread_idx().x);
    if t == 0 {
        common.flag = 5;
    }
    common.words[t] = t as u64;
    sync_threads();
    let (copy, own) = (*common, [1u8, 2, 3, 4]);
    let source = [table, &own, &[7, 7, 7, 7]][t % 3];
    bytes[t] = copy.flag + copy.words[39 - t] as u8 + source[t % 4];
}

fn padding_and_bytes_are_no_findings(device: &Device) -> Result<()> {
    let expected = |t: usize| 44 - t as u8 + [[10, 20, 30, 40], [1, 2, 3, 4], [7; 4]][t % 3][t % 4];
    on_both(device, |device| {
        let mut bytes = device.zeros(40)?;
        copy_padded::launch(device, Grid::new(1, 40), &[10, 20, 30, 40], &mut bytes)?;
        assert!(bytes.to_vec()?.into_iter().eq((0..40).map(expected)));
        Ok(())
    })
}

/// One thread computes for a long time without touching memory, while the other spins, counting.
#[kernel]
fn slow_answer(words: &mut [u32], rounds: u32) {
    if thread_idx().x == 0 {
        let mut tries = 0u32;
        while atomic::load(&words[0]) == 0 {
            tries = tries.wrapping_add(1);
        }
        words[1] = tries;
    } else if thread_idx().x == 32 {
        let mut state = 1u32;
        for _ in 0..rounds {
            state = state.wrapping_mul(69_069);
        }
        atomic::store(&mut words[0], state);
    }
}

fn long_loops_are_no_deadlock(device: &Device) -> Result<()> {
    on_both(device, |device| {
        let mut words = device.zeros(2)?;
        slow_answer::launch(device, Grid::new(1, 64), &mut words, 20_000_000)?;
        assert_eq!(words.to_vec()?[0], 69_069u32.wrapping_pow(20_000_000));
        Ok(())
    })
}
