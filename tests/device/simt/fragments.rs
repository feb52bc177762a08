//! What tensor cores offer on every device: tiles, fragments and copies in the background.

use super::{assert_faults, assert_refused, scattered};
use crate::harness::Test;
use half::{bf16, f16};
use terrane::prelude::*;
use terrane::tensor::{self, Fragment, Half, Sums, Tile};
use terrane::{Result, target_sm};

pub fn tests() -> Vec<Test> {
    tests![
        copies_arrive_at_any_alignment,
        a_copy_out_of_range_faults,
        fragments_multiply,
        fragments_work_outside_shared_memory,
        a_fragment_out_of_range_faults,
        a_product_needs_its_whole_warp,
        #[gpu]
        lanes_on_other_branches_are_missed,
        a_tile_is_indexed_within_its_bounds,
        a_contained_fault_is_reported,
        a_contained_check_proves_nothing_outside,
        waiting_within_contain_is_refused,
    ]
}

/// Stages two runs of `N` for each thread, in two groups, and gives them back in reverse.
#[kernel]
fn stages<const N: usize>(x: &[u16], skip: usize, y: &mut [u16]) {
    let (staged, t) = (shared_slice::<u16>(64 * N), thread_idx().x);
    for run in [t, t + 32] {
        wide::start_copy::<u16, N>(staged, N * run, x, skip + N * run);
        wide::commit_copies();
    }
    wide::wait_for_copies::<1>();
    sync_threads();
    wide::store::<u16, N>(y, N * (32 + t), wide::load(staged, N * (31 - t)));
    wide::wait_for_copies::<0>();
    sync_threads();
    wide::store::<u16, N>(y, N * t, wide::load(staged, N * (63 - t)));
}

fn copies_arrive_at_any_alignment(device: &Device) -> Result<()> {
    fn check<const N: usize>(device: &Device) -> Result<()> {
        let numbers: Vec<u16> = scattered(64 * N + 8).into_iter().map(|n| n as u16).collect();
        let (x, mut y) = (device.upload(&numbers)?, device.zeros(64 * N)?);
        for skip in [0, 1, 2, 4, 8] {
            stages::launch::<N>(device, Grid::new(1, 32), &x, skip, &mut y)?;
            let expected: Vec<_> = numbers[skip..][..64 * N].rchunks(N).flatten().copied().collect();
            assert_eq!(y.to_vec()?, expected, "runs of {N} from {skip}");
        }
        Ok(())
    }
    [check::<2>, check::<3>, check::<4>, check::<8>].iter().try_for_each(|check| check(device))?;
    assert!(stages::compile::<8>(Target::sm(80))?.ptx().contains("cp.async.cg"));
    assert!(!stages::compile::<8>(Target::sm(75))?.ptx().contains("cp.async"));
    Ok(())
}

fn a_copy_out_of_range_faults(device: &Device) -> Result<()> {
    let (x, mut y) = (device.zeros(512)?, device.zeros(512)?);
    let launch = stages::launch::<8>(device, Grid::new(1, 32), &x, 8, &mut y);
    assert_faults(device, launch, &["range end index 520", "length 512"]);
    Ok(())
}

/// Multiplies two parts of a tile, and puts the rounded product in a third.
#[device]
fn multiply_parts<T: Half>(from: &Tile<T>, to: &mut Tile<T>, across: usize, exact: &mut [f32]) {
    let mut sums = Sums([1.0; 8]);
    sums.add_product(Fragment::load(from, [1, across]), Fragment::load_transposed(from, [3, 0]));
    for (index, sum) in sums.0.into_iter().enumerate() {
        let [row, col] = Sums::place(index);
        exact[16 * row + col] = sum;
    }
    Fragment::from_f32(sums.0).store(to, [2, 1]);
}

#[kernel]
fn multiplies<T: Half>(x: &[T], across: usize, exact: &mut [f32], rounded: &mut [T]) {
    let (from, to, t) = (shared::<Tile<T>>(), shared::<Tile<T>>(), thread_idx().x);
    for i in (t..4096).step_by(block_dim().x) {
        from[[i / 64, i % 64]] = x[i];
    }
    sync_threads();
    multiply_parts(from, to, across, exact);
    sync_threads();
    for i in (t..256).step_by(32) {
        rounded[i] = to[[32 + i / 16, 16 + i % 16]];
    }
}

/// Small whole numbers, whose products sum exactly in any order.
pub fn whole_numbers<T: Scalar>(len: usize) -> Vec<T> {
    scattered(len).into_iter().map(|n| ((n >> 27) as f32 - 16.0).cast()).collect()
}

fn product<T: Scalar>(x: &[T]) -> Vec<f32> {
    let at = |row: usize, col: usize| x[64 * row + col].cast::<f32>();
    (0..256)
        .map(|i| 1.0 + (0..16).map(|k| at(16 + i / 16, 32 + k) * at(48 + k, i % 16)).sum::<f32>())
        .collect()
}

fn fragments_multiply(device: &Device) -> Result<()> {
    fn check<T: Half>(device: &Device) -> Result<()> {
        let numbers = whole_numbers::<T>(4096);
        let (mut exact, mut rounded) = (device.zeros(256)?, device.zeros::<T>(256)?);
        multiplies::launch(device, Grid::new(1, 32), &device.upload(&numbers)?, 2, &mut exact, &mut rounded)?;
        assert_eq!(exact.to_vec()?, product(&numbers));
        assert_eq!(rounded.to_vec()?, product(&numbers).into_iter().map(Scalar::cast).collect::<Vec<T>>());
        Ok(())
    }
    check::<f16>(device)?;
    check::<bf16>(device)?;
    for (sm, expected) in [(75, [true, false, false]), (80, [true, true, false]), (90, [true; 3])] {
        let code = multiplies::compile::<bf16>(Target::sm(sm))?;
        assert_eq!(["ldmatrix", "mma.sync", "stmatrix"].map(|name| code.ptx().contains(name)), expected);
    }
    Ok(())
}

#[kernel]
fn multiplies_locally(x: &[f16], tiles: &mut [Tile<f16>], exact: &mut [f32]) {
    let [from, to] = tiles else { return };
    for i in (thread_idx().x..4096).step_by(32) {
        from[[i / 64, i % 64]] = x[i];
    }
    sync_threads();
    multiply_parts(from, to, 2, exact);
}

fn fragments_work_outside_shared_memory(device: &Device) -> Result<()> {
    let (numbers, mut exact) = (whole_numbers(4096), device.zeros(256)?);
    let (x, mut tiles) = (device.upload(&numbers)?, device.zeros(2)?);
    multiplies_locally::launch(device, Grid::new(1, 32), &x, &mut tiles, &mut exact)?;
    assert_eq!(exact.to_vec()?, product(&numbers));
    Ok(())
}

fn a_fragment_out_of_range_faults(device: &Device) -> Result<()> {
    let (x, mut exact, mut rounded) = (device.zeros::<f16>(4096)?, device.zeros(256)?, device.zeros(256)?);
    let launch = multiplies::launch(device, Grid::new(1, 32), &x, 4, &mut exact, &mut rounded);
    assert_faults(device, launch, &["4 fragments across", "index 4", "fragments.rs"]);
    Ok(())
}

fn a_product_needs_its_whole_warp(device: &Device) -> Result<()> {
    let (x, mut exact, mut rounded) = (device.zeros::<f16>(4096)?, device.zeros(256)?, device.zeros(256)?);
    let launch = multiplies::launch(device, Grid::new(1, 20), &x, 0, &mut exact, &mut rounded);
    assert_faults(device, launch, &["all 32 lanes", "fragments.rs"]);
    // One lane's own fault is the one that is reported.
    let launch = multiplies::launch(device, Grid::new(1, 32), &x.slice(..4095), 0, &mut exact, &mut rounded);
    assert_faults(device, launch, &["the len is 4095", "thread (31, 0, 0)"]);
    Ok(())
}

/// The lanes below `split` store a fragment, and the others load one.
#[kernel]
fn parts_ways(split: usize, y: &mut [f32]) {
    let (tile, t) = (shared::<Tile<f16>>(), thread_idx().x);
    Fragment::from_f32([1.0; 8]).store(tile, [0, 0]);
    sync_threads();
    if t < split {
        Fragment::from_f32([2.0; 8]).store(tile, [1, 1]);
    } else {
        y[t] = Fragment::load(tile, [0, 0]).to_f32()[0];
    }
}

fn lanes_on_other_branches_are_missed(device: &Device) -> Result<()> {
    let mut y = device.zeros(64)?;
    parts_ways::launch(device, Grid::new(1, 64), 32, &mut y)?;
    assert_eq!(y.to_vec()?, [[0.0; 32], [1.0; 32]].concat());
    if device.properties().capability >= Some((9, 0)) {
        assert_faults(device, parts_ways::launch(device, Grid::new(1, 64), 16, &mut y), &["all 32 lanes"]);
    }
    Ok(())
}

#[kernel]
fn marks(place: [usize; 2]) {
    shared::<Tile<f32>>()[place] = 1.0;
}

fn a_tile_is_indexed_within_its_bounds(device: &Device) -> Result<()> {
    marks::launch(device, Grid::new(1, 1), [63, 31])?;
    device.synchronize()?;
    for (place, message) in [([64, 0], "row 64"), ([0, 32], "piece 8"), ([0, usize::MAX], "8 pieces")] {
        assert_faults(device, marks::launch(device, Grid::new(1, 1), place), &[message]);
    }
    Ok(())
}

#[kernel]
fn looks_up(x: &[u32], y: &mut [u32]) {
    let t = thread_idx().x;
    let found = tensor::contain(|| {
        assert!(t != 40, "not thread {t}");
        x[t]
    });
    y[t] = found.unwrap_or(u32::MAX);
    y[64 + t] = u32::from(target_sm() != 0);
}

fn a_contained_fault_is_reported(device: &Device) -> Result<()> {
    let numbers = scattered(64);
    let (x, mut y) = (device.upload(&numbers)?, device.zeros(128)?);
    looks_up::launch(device, Grid::new(1, 32), &x, &mut y)?;
    assert_eq!(y.to_vec()?[..32], numbers[..32]);
    for (len, threads, faulty, message) in [(31, 32, 31, "the len is 31"), (64, 64, 40, "not thread 40")] {
        assert_faults(
            device,
            looks_up::launch(device, Grid::new(1, threads), &x.slice(..len), &mut y),
            &[message],
        );
        assert_refused(y.to_vec(), &[message]);
        y.clear_fault();
        if device.is_gpu() {
            let found = y.to_vec()?;
            assert_eq!(
                [found[faulty - 1], found[faulty], found[64 + faulty]],
                [numbers[faulty - 1], u32::MAX, 1]
            );
        }
    }
    Ok(())
}

#[kernel]
fn writes_after_a_look(indices: &[usize], x: &mut [u32]) {
    let i = indices[0];
    x[i] = tensor::contain(|| x[i]).unwrap_or(0) + 1;
}

fn a_contained_check_proves_nothing_outside(device: &Device) -> Result<()> {
    let (indices, mut x) = (device.upload(&[4])?, device.zeros(8)?);
    let launch = writes_after_a_look::launch(device, Grid::new(1, 1), &indices, &mut x.slice_mut(..4));
    assert_faults(device, launch, &["the len is 4"]);
    x.clear_fault();
    assert_eq!(x.to_vec()?, [0; 8]);
    Ok(())
}

#[kernel]
fn waits_while_contained(x: &mut [u32]) {
    x[0] = tensor::contain(|| warp::sum(x[1])).unwrap_or(0);
}

fn waiting_within_contain_is_refused(_: &Device) -> Result<()> {
    assert_refused(waits_while_contained::compile(Target::sm(90)), &["within `contain`", "fragments.rs"]);
    Ok(())
}
