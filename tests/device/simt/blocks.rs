//! Barriers, votes, dynamic shared memory and cooperative launches.

use super::{assert_faults, assert_refused};
use crate::harness::Test;
use terrane::prelude::*;
use terrane::{DynamicShared, Result};

pub fn tests() -> Vec<Test> {
    tests![
        a_barrier_in_a_helper_orders_memory,
        a_block_reduction_can_be_called_again,
        a_fault_ends_a_loop_of_barriers,
        an_index_from_unwritten_memory_is_checked,
        votes_count_live_threads,
        dynamic_memory_goes_past_48_kib,
        dynamic_memory_splits,
        two_views_of_dynamic_memory_are_refused,
        a_grid_barrier_orders_every_block,
        a_grid_barrier_outlasts_returns_and_faults,
        too_many_cooperative_blocks_are_refused,
    ]
}

#[device]
fn wait() {
    sync_threads();
}

#[kernel]
fn takes_turns(out: &mut [u32]) {
    let (s, t) = (shared::<[u32; 1]>(), thread_idx().x);
    if t == 0 {
        s[0] = 1;
    }
    wait();
    if t == 0 {
        s[0] += 1;
    }
    wait();
    out[t] = s[0];
}

fn a_barrier_in_a_helper_orders_memory(device: &Device) -> Result<()> {
    let mut out = device.zeros(128)?;
    takes_turns::launch(device, Grid::new(1, 128), &mut out)?;
    assert_eq!(out.to_vec()?, [2; 128]);
    Ok(())
}

#[device]
fn block_sum(value: usize) -> usize {
    let (parts, part) = (shared::<[usize; 32]>(), warp::sum(value));
    sync_threads();
    if warp::lane() == 0 {
        parts[warp::index()] = part;
    }
    sync_threads();
    warp::sum(if warp::lane() < block_dim().x / 32 { parts[warp::lane()] } else { 0 })
}

#[kernel]
fn sums_again(rounds: usize, out: &mut [[usize; 3]]) {
    let t = thread_idx().x;
    out[t] = [block_sum(t), block_sum(1), 0];
    for round in 0..rounds {
        out[t][2] += block_sum(round);
    }
}

fn a_block_reduction_can_be_called_again(device: &Device) -> Result<()> {
    let mut out = device.zeros(96)?;
    sums_again::launch(device, Grid::new(1, 96), 5, &mut out)?;
    assert_eq!(out.to_vec()?, [[4560, 96, 960]; 96]);
    Ok(())
}

#[kernel]
fn awaits_thread_zero(done: &mut [bool], x: &[u32]) {
    loop {
        if thread_idx().x == 0 {
            done[0] = x[x.len()] == 0;
        }
        sync_threads();
        if done[0] {
            break;
        }
    }
}

fn a_fault_ends_a_loop_of_barriers(device: &Device) -> Result<()> {
    let launch =
        awaits_thread_zero::launch(device, Grid::new(1, 96), &mut device.zeros(1)?, &device.zeros(1)?);
    assert_faults(device, launch, &["index out of bounds"]);
    Ok(())
}

#[kernel]
fn follows_garbage(x: &[u32], out: &mut [u32]) {
    out[thread_idx().x] = x[shared::<[usize; 32]>()[thread_idx().x]];
}

fn an_index_from_unwritten_memory_is_checked(device: &Device) -> Result<()> {
    let mut out = device.zeros(32)?;
    follows_garbage::launch(device, 32, &device.upload(&[7; 4])?, &mut out)?;
    match device.synchronize() {
        Ok(()) => assert_eq!(out.to_vec()?, [7; 32]),
        Err(error) => assert!(error.to_string().contains("blocks.rs"), "{error}"),
    }
    Ok(())
}

#[kernel]
fn polls(live: usize, out: &mut [(usize, bool, bool)]) {
    let t = thread_idx().x;
    if t < live {
        out[t] =
            (sync_threads_count(t.is_multiple_of(3)), sync_threads_any(t == 90), sync_threads_all(t < 70));
    }
}

fn votes_count_live_threads(device: &Device) -> Result<()> {
    for (live, expected) in [(100, (34, true, false)), (70, (24, false, true))] {
        let mut out = device.zeros(live)?;
        polls::launch(device, Grid::new(1, 100), live, &mut out)?;
        assert_eq!(out.to_vec()?, vec![expected; live]);
    }
    Ok(())
}

#[kernel]
fn reverses(x: &mut [u64]) {
    let stage = dynamic_shared::<u64>();
    for i in (thread_idx().x..stage.len()).step_by(block_dim().x) {
        stage[i] = x[i];
    }
    sync_threads();
    for i in (thread_idx().x..x.len()).step_by(block_dim().x) {
        x[i] = stage[stage.len() - 1 - i];
    }
}

fn dynamic_memory_goes_past_48_kib(device: &Device) -> Result<()> {
    let most = device.properties().shared_bytes_per_block;
    assert!(most > 48 << 10);
    let (grid, numbers) = (Grid::new(1, 256), 0..most as u64 / 8);
    let mut x = device.upload(&numbers.clone().collect::<Vec<_>>())?;
    reverses::launch(device, grid.shared_bytes(most), &mut x)?;
    assert_eq!(x.to_vec()?, numbers.rev().collect::<Vec<_>>());
    assert_refused(reverses::launch(device, grid.shared_bytes(most + 1), &mut x), &["dynamic shared memory"]);
    assert_faults(device, reverses::launch(device, grid, &mut x), &["blocks.rs"]);
    Ok(())
}

#[derive(Clone, Copy, DeviceType)]
#[repr(align(256))]
struct Aligned(usize);

#[kernel]
fn splits(len: usize, out: &mut [[usize; 6]]) {
    let (own, mut memory) = (shared::<u8>(), DynamicShared::take());
    let (bytes, middle) = (memory.slice::<u8>(len), memory.value::<Aligned>());
    assert!(memory.slice::<()>(1000).len() == 1000);
    let rest = memory.rest::<u32>();
    (*own, bytes[len - 1], middle.0, rest[0]) = (1, 2, 3, 4);
    sync_threads();
    let misalignment = middle as *mut Aligned as usize % 256;
    out[0] = [*own as usize, bytes[len - 1] as usize, middle.0, rest[0] as usize, rest.len(), misalignment];
}

fn dynamic_memory_splits(device: &Device) -> Result<()> {
    let (grid, mut out) = (Grid::new(1, 1).shared_bytes(555), device.zeros(1)?);
    splits::launch(device, grid, 3, &mut out)?;
    assert_eq!(out.to_vec()?, [[1, 2, 3, 4, 10, 0]]);
    assert_faults(
        device,
        splits::launch(device, grid, 556, &mut out),
        &["room for 555 more elements, not 556"],
    );
    assert_faults(device, splits::launch(device, grid, 554, &mut out), &["room for 0 more elements, not 1"]);
    Ok(())
}

#[kernel]
fn aliases() {
    let (a, b) = (dynamic_shared::<u32>(), dynamic_shared::<f32>());
    (a[0], b[0]) = (1, 1.0);
}

fn two_views_of_dynamic_memory_are_refused(device: &Device) -> Result<()> {
    assert_refused(
        aliases::launch(device, Grid::new(1, 1).shared_bytes(4)),
        &["already taken at", "blocks.rs"],
    );
    Ok(())
}

/// Each round, every live thread takes the value of the next. Threads outside `live` return at once.
#[kernel]
fn rotates(x: &mut [usize], from: usize, rounds: usize) {
    if global_idx().x < from {
        return;
    }
    let i = global_idx().x - from;
    assert!(rounds < 100 || i % 100 != 7, "thread {i} gives up");
    for _ in 0..rounds {
        let next = x[(i + 1) % x.len()];
        sync_grid();
        x[i] = next;
        sync_grid();
    }
}

fn check_rotation(device: &Device, blocks: usize, from: usize) -> Result<()> {
    let len = blocks * 64 - from;
    let mut x = device.upload(&(0..len).collect::<Vec<_>>())?;
    rotates::launch(device, Grid::new(blocks, 64), &mut x, from, 70)?;
    assert_eq!(x.to_vec()?, (0..len).map(|i| (i + 70) % len).collect::<Vec<_>>());
    Ok(())
}

fn a_grid_barrier_orders_every_block(device: &Device) -> Result<()> {
    check_rotation(device, 1, 0)?;
    check_rotation(device, rotates::resources(device, Grid::new(1, 64))?.resident_blocks, 0)
}

fn a_grid_barrier_outlasts_returns_and_faults(device: &Device) -> Result<()> {
    check_rotation(device, 6, 150)?;
    let launch = rotates::launch(device, Grid::new(6, 64), &mut device.zeros(100)?, 0, 3);
    assert_faults(device, launch, &["index out of bounds"]);
    check_rotation(device, 6, 1)?;
    assert_faults(
        device,
        rotates::launch(device, Grid::new(6, 64), &mut device.zeros(384)?, 0, 100),
        &["gives up"],
    );
    check_rotation(device, 6, 0)
}

fn too_many_cooperative_blocks_are_refused(device: &Device) -> Result<()> {
    let (grid, x) = (Grid::new(1 << 20, 64), &mut device.zeros(1)?);
    assert_refused(rotates::launch(device, grid, x, 0, 0), &["1048576 blocks", "must run at once"]);
    assert_refused(takes_turns::launch(device, grid.cooperative(), &mut device.zeros(64)?), &["at once"]);
    Ok(())
}
