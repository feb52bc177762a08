//! Merged threads give what the kernel gives as it was written.
//!
//! Each case compares with the host, and runs in a child process for each of several forced factors.

use super::{fault, line_marked};
use crate::harness::{Test, run_scenario};
use terrane::prelude::*;
use terrane::{Explanation, Result};

pub fn tests() -> Vec<Test> {
    tests![
        #[unchecked]
        neighbouring_threads_merge,
        #[unchecked]
        blocks_merge_along_each_axis,
        #[unchecked]
        both_merge_at_once_with_constants,
        #[unchecked]
        what_prevents_merging_is_named,
        #[gpu]
        a_large_launch_is_merged_unasked,
        #[scenario]
        runs_merged_kernels,
        #[scenario]
        names_obstacles,
    ]
}

/// What the scenario prints: the bits of results that only another run of it can be compared with.
fn run_with(modes: &str) -> String {
    let child = run_scenario("runs_merged_kernels", &[("TERRANE_TEST", modes)]);
    assert_eq!(child.code, Some(0), "{modes}: {child:?}");
    child.stdout
}

fn agree_with_unmerged(all_modes: &[&str]) -> Result<()> {
    let unmerged = run_with("");
    assert!(!unmerged.is_empty());
    for modes in all_modes {
        assert_eq!(run_with(modes), unmerged, "{modes}");
    }
    Ok(())
}

fn neighbouring_threads_merge(_: &Device) -> Result<()> {
    agree_with_unmerged(&["merge-4x1x1x1", "audit,merge-8x1x1x1"])
}

fn blocks_merge_along_each_axis(_: &Device) -> Result<()> {
    agree_with_unmerged(&["merge-1x2x2x2"])
}

fn both_merge_at_once_with_constants(_: &Device) -> Result<()> {
    agree_with_unmerged(&["audit,constants,merge-2x2x2x1"])
}

fn runs_merged_kernels() -> Result<()> {
    let cases = [
        sizes_and_alignments,
        indices_and_dimensions,
        warps_as_tiles,
        clamped_stencil,
        rows_and_columns,
        tiled_product,
        early_returns,
        part_of_a_warp_returns,
        dynamic_memory,
        faults,
        relaxed_floats,
    ];
    let device = Device::open()?;
    cases.iter().try_for_each(|case| case(&device))
}

fn copies(explanation: &Explanation) -> usize {
    explanation.merged_threads * explanation.merged_blocks.iter().product::<usize>()
}

/// Launches a kernel, which must be merged if that is forced.
macro_rules! merged {
    ($kernel:ident($($argument:expr),*)) => {{
        let explanation = $kernel::explain($($argument),*)?;
        let is_forced = std::env::var("TERRANE_TEST").is_ok_and(|modes| modes.contains("merge"));
        assert!(!is_forced || copies(&explanation) > 1, "{explanation}");
        $kernel::launch($($argument),*)?
    }};
}

fn numbers(count: usize) -> Vec<u32> {
    let mut rng = fastrand::Rng::with_seed(count as u64);
    (0..count).map(|_| rng.u32(..1000)).collect()
}

#[kernel]
fn update_twice(x: &[u32], y: &mut [u32], low_bytes: &mut [u8], total: &mut [u32]) {
    let i = global_idx().x;
    if i < x.len() {
        y[i] += x[i];
        low_bytes[i] = y[i] as u8;
        y[i] += low_bytes[i] as u32;
        atomic::add(&mut total[0], 1);
    }
}

fn sizes_and_alignments(device: &Device) -> Result<()> {
    let host = numbers(2100);
    let x = device.upload(&host)?;
    for (start, len, block) in [(0, 2048, 32), (0, 1999, 32), (1, 1999, 33)] {
        let (mut y, mut bytes, mut total) = (device.upload(&host)?, device.zeros(len)?, device.zeros(1)?);
        let x = x.slice(start..start + len);
        merged!(update_twice(device, Grid::cover(len, block), &x, &mut y, &mut bytes, &mut total));
        let mut expected = host.clone();
        for (i, y) in expected[..len].iter_mut().enumerate() {
            *y += host[start + i];
            *y += *y % 256;
        }
        assert_eq!(y.to_vec()?, expected);
        assert_eq!(total.to_vec()?, [len as u32]);
    }
    Ok(())
}

#[kernel]
fn note_place(places: &mut [[usize; 12]]) {
    let (at, size) = (global_idx(), global_dim());
    let (block, thread, grid) = (block_idx(), thread_idx(), grid_dim());
    places[(at.z * size.y + at.y) * size.x + at.x] = [
        block.x, block.y, block.z, thread.x, thread.y, thread.z, grid.x, grid.y, grid.z, size.x, size.y,
        size.z,
    ];
}

fn indices_and_dimensions(device: &Device) -> Result<()> {
    let mut places = device.zeros(45 * 6 * 9)?;
    merged!(note_place(device, Grid::new((9, 3, 3), (5, 2, 3)), &mut places));
    for (i, place) in places.to_vec()?.into_iter().enumerate() {
        let (x, y, z) = (i % 45, i / 45 % 6, i / 270);
        assert_eq!(place, [x / 5, y / 2, z / 3, x % 5, y % 2, z % 3, 9, 3, 3, 45, 6, 9]);
    }
    Ok(())
}

#[kernel]
fn count_halvings(x: &[u32], out: &mut [u32]) {
    let i = global_idx().y * global_dim().x + global_idx().x;
    let (mut rest, mut count) = (x[i], 0);
    while rest != 1 {
        assert!(rest != 0);
        (rest, count) = (rest / 2, count + 1);
    }
    out[i] = count;
}

fn warps_as_tiles(device: &Device) -> Result<()> {
    let mut host: Vec<_> = numbers(96 * 16).into_iter().map(|x| x + 1).collect();
    host[13 * 96 + 24 + 19] = 0;
    let mut out = device.zeros(host.len())?;
    merged!(count_halvings(device, Grid::new((4, 2), (24, 8)), &device.upload(&host)?, &mut out));
    let fault = fault(device);
    assert_eq!((fault.block, fault.thread), ([1, 1, 0], [19, 5, 0]));
    out.clear_fault();
    assert_eq!(out.to_vec()?, host.iter().map(|x| x.checked_ilog2().unwrap_or(0)).collect::<Vec<_>>());
    Ok(())
}

#[device]
fn blurred(image: &[u32], x: i32, y: i32, width: i32, height: i32, radius: i32) -> u32 {
    let mut sum = image[(y * width + (x + 1).min(width - 1)) as usize];
    for dy in -radius..=radius {
        for dx in -radius..=radius {
            let (u, v) = (x + dx, y + dy);
            if u >= 0 && u < width && v >= 0 && v < height {
                sum = sum.wrapping_mul(3).wrapping_add(image[(v * width + u) as usize]);
            }
        }
    }
    sum
}

#[kernel]
fn blur(image: &[u32], out: &mut [u32], width: i32, height: i32, radius: i32) {
    let (x, y) = (global_idx().x as i32, global_idx().y as i32);
    if x < width && y < height {
        out[(y * width + x) as usize] = blurred(image, x, y, width, height, radius);
    }
}

fn clamped_stencil(device: &Device) -> Result<()> {
    for (width, height) in [(256, 24), (301, 19)] {
        let host = numbers((width * height) as usize);
        let (image, mut out) = (device.upload(&host)?, device.zeros(host.len())?);
        let grid = Grid::cover((width as usize, height as usize), (32, 2));
        merged!(blur(device, grid, &image, &mut out, width, height, 1));
        let expected = (0..width * height).map(|i| blurred(&host, i % width, i / width, width, height, 1));
        assert_eq!(out.to_vec()?, expected.collect::<Vec<_>>());
    }
    Ok(())
}

#[device]
fn from_row(table: &[u32], i: usize, cols: usize) -> u32 {
    let (row, col) = (i / cols, i % cols);
    let mut counts = [0u32; 4];
    counts[table[row] as usize % 4] = table[row * cols + col.saturating_sub(1)];
    counts[col % 4] + table[col] + (i / 6 + i % 8) as u32
}

#[kernel]
fn split_index(table: &[u32], out: &mut [u32], cols: usize) {
    let i = global_idx().x;
    if i < out.len() {
        out[i] = from_row(table, i, cols);
    }
}

fn rows_and_columns(device: &Device) -> Result<()> {
    let host = numbers(2400);
    let (table, mut out) = (device.upload(&host)?, device.zeros(host.len())?);
    for cols in [400, 6] {
        merged!(split_index(device, Grid::cover(host.len(), 32), &table, &mut out, cols));
        assert_eq!(out.to_vec()?, (0..host.len()).map(|i| from_row(&host, i, cols)).collect::<Vec<_>>());
    }
    Ok(())
}

const TILE: usize = 4;

#[kernel]
fn square_by_tiles(a: &[u32], c: &mut [u32], n: usize) {
    let (left, right) = (shared::<[[u32; TILE]; TILE]>(), shared::<[[u32; TILE]; TILE]>());
    let (tx, ty) = (thread_idx().x, thread_idx().y);
    let (row, col) = (global_idx().y, global_idx().x);
    let mut sum = 0;
    for start in (0..n).step_by(TILE) {
        left[ty][tx] = if row < n && start + tx < n { a[row * n + start + tx] } else { 0 };
        right[ty][tx] = if start + ty < n && col < n { a[(start + ty) * n + col] } else { 0 };
        sync_threads();
        for k in 0..TILE {
            sum = left[ty][k].wrapping_mul(right[k][tx]).wrapping_add(sum);
        }
        sync_threads();
    }
    if row < n && col < n {
        c[row * n + col] = sum;
    }
}

#[kernel]
fn add_square(a: &[u32], c: &mut [u32], n: usize) {
    let (row, col) = (global_idx().y, global_idx().x);
    if row < n && col < n {
        for k in 0..n {
            c[row * n + col] = a[row * n + k].wrapping_mul(a[k * n + col]).wrapping_add(c[row * n + col]);
        }
    }
}

fn tiled_product(device: &Device) -> Result<()> {
    for n in [32, 37] {
        let host = numbers(n * n);
        let (a, mut c) = (device.upload(&host)?, device.zeros(n * n)?);
        let grid = Grid::cover((n, n), (TILE, TILE));
        merged!(square_by_tiles(device, grid, &a, &mut c, n));
        merged!(add_square(device, grid, &a, &mut c, n));
        let twice = |i: usize| (0..n).map(|k| 2 * host[i / n * n + k] * host[k * n + i % n]).sum();
        assert_eq!(c.to_vec()?, (0..n * n).map(twice).collect::<Vec<u32>>());
    }
    Ok(())
}

#[kernel]
fn sum_of_the_living(x: &[u32], sums: &mut [u32]) {
    let (parts, i) = (shared::<[f32; 2]>(), global_idx().x);
    if thread_idx().x < 2 {
        parts[thread_idx().x] = 0.0;
    }
    sync_threads();
    if i >= x.len() {
        return;
    }
    let part = warp::sum(x[i] as f32);
    if warp::lane() == 0 {
        parts[warp::index()] = part;
    }
    sync_threads();
    if thread_idx().x == 0 {
        sums[block_idx().x] = (parts[0] + parts[1]) as u32;
    }
}

fn early_returns(device: &Device) -> Result<()> {
    // The last block that has work is a partial one, and others follow it.
    let host = numbers(64 * 17 + 7);
    let mut sums = device.zeros(20)?;
    merged!(sum_of_the_living(device, Grid::new(20, 64), &device.upload(&host)?, &mut sums));
    let expected = host.chunks(64).map(|block| block.iter().sum()).chain([0, 0]);
    assert_eq!(sums.to_vec()?, expected.collect::<Vec<u32>>());
    Ok(())
}

#[kernel]
fn weigh_by_first(x: &[u32], out: &mut [u32]) {
    let (first, i) = (shared::<u32>(), global_idx().x);
    if i >= out.len() {
        return;
    }
    let mut sum = 0u32;
    for k in 0..4 {
        let value = x[i + k];
        if thread_idx().x == 0 {
            *first = value;
        }
        sync_threads();
        sum = value.wrapping_mul(*first).wrapping_add(sum);
        sync_threads();
    }
    out[i] = sum;
}

/// The lanes of one warp meet at different barriers: those that have returned, and those with values still to use.
fn part_of_a_warp_returns(device: &Device) -> Result<()> {
    let host = numbers(64 * 20);
    let (x, mut out) = (device.upload(&host)?, device.zeros(64 * 18 + 45)?);
    merged!(weigh_by_first(device, Grid::new(19, 64), &x, &mut out));
    let sum = |i: usize| (0..4).map(|k| host[i + k] * host[i / 64 * 64 + k]).sum();
    assert_eq!(out.to_vec()?, (0..out.len()).map(sum).collect::<Vec<u32>>());
    Ok(())
}

#[kernel]
fn reverse_blocks(x: &mut [u32]) {
    let (tile, t) = (dynamic_shared::<u32>(), thread_idx().x);
    tile[t] = x[global_idx().x];
    sync_threads();
    x[global_idx().x] = tile[block_dim().x - 1 - t] + tile.len() as u32;
}

fn dynamic_memory(device: &Device) -> Result<()> {
    let host = numbers(32 * 19);
    for len in [32, 40] {
        let mut x = device.upload(&host)?;
        merged!(reverse_blocks(device, Grid::new(19, 32).shared_bytes(4 * len), &mut x));
        let expected = host.chunks(32).flat_map(|block| block.iter().rev().map(|x| x + len as u32));
        assert_eq!(x.to_vec()?, expected.collect::<Vec<_>>());
    }
    Ok(())
}

#[kernel]
fn gather_twice(table: &[u32], places: &[[u32; 2]], out: &mut [u32]) {
    let i = global_idx().y * global_dim().x + global_idx().x;
    let first = table[places[i][0] as usize]; // before a store
    out[i] = first;
    let second = table[places[i][1] as usize]; // after a store
    assert!(second != 0, "thread {i} found nothing"); // a panic
    out[i] = first + second;
}

/// The failing thread stops where it should, and is named, and the others that share its thread of the GPU go on.
fn faults(device: &Device) -> Result<()> {
    let table = device.upload(&[0, 10, 200])?;
    let failing = 2 * 512 + 5 * 32 + 9;
    for (own_places, comment, stored, message) in [
        ([7, 2], "before a store", 0, "index out of bounds: the len is 3 but the index is 7"),
        ([1, 8], "after a store", 10, "index out of bounds: the len is 3 but the index is 8"),
        ([1, 0], "a panic", 10, "thread 1193 found nothing"),
    ] {
        let mut places = vec![[1, 2]; 2048];
        places[failing] = own_places;
        let (places, mut out) = (device.upload(&places)?, device.zeros(2048)?);
        merged!(gather_twice(device, Grid::new((16, 4), 32), &table, &places, &mut out));
        let fault = fault(device);
        assert_eq!((fault.block, fault.thread), ([5, 2, 0], [9, 0, 0]));
        assert_eq!(
            (fault.line, &*fault.message),
            (line_marked(include_str!("merging.rs"), comment), message)
        );
        out.clear_fault();
        let expected = (0..2048).map(|i| if i == failing { stored } else { 210 });
        assert_eq!(out.to_vec()?, expected.collect::<Vec<_>>());
    }
    Ok(())
}

#[kernel(fast_math)]
fn relaxed_sums(x: &[f32], out: &mut [f32], rounds: usize) {
    let i = global_idx().x;
    let mut sum = x[0] * x[1];
    for round in 0..rounds {
        sum = sum * x[round] + x[i] * x[round + 1] - (x[i] / rounds as f32).exp();
    }
    out[i] = sum / (x[2] * x[3] + 1.0);
}

fn relaxed_floats(device: &Device) -> Result<()> {
    let host: Vec<_> = numbers(512).into_iter().map(|x| x as f32 / 999.0).collect();
    let (x, mut out) = (device.upload(&host)?, device.zeros(512)?);
    merged!(relaxed_sums(device, Grid::new(16, 32), &x, &mut out, 7));
    println!("{:?}", out.to_vec()?.into_iter().map(f32::to_bits).collect::<Vec<_>>());
    Ok(())
}

#[kernel]
fn talkative() {
    println!("{}", block_idx().x); // prints
}

#[kernel]
fn waits_for_earlier_blocks(turn: &mut [usize]) {
    while atomic::load(&turn[0]) < block_idx().x {}
    atomic::add(&mut turn[0], 1);
}

fn what_prevents_merging_is_named(_: &Device) -> Result<()> {
    let child = run_scenario("names_obstacles", &[("TERRANE_TEST", "merge-2x1x1x1")]);
    assert_eq!(child.code, Some(0), "{child:?}");
    Ok(())
}

fn names_obstacles() -> Result<()> {
    let device = Device::open()?;
    let prints = talkative::explain(&device, Grid::new(8, 1))?.obstacle.expect("it is not merged");
    assert_eq!(prints.text, "it prints");
    let line = line_marked(include_str!("merging.rs"), "prints");
    assert!(prints.position.is_some_and(|at| at.contains(&format!("merging.rs:{line}:"))));
    let waits = waits_for_earlier_blocks::explain(&device, Grid::new(8, 1), &mut device.zeros(1)?)?;
    assert_eq!(waits.obstacle.expect("it is not merged").text, "a loop may wait for other threads");
    Ok(())
}

#[kernel]
fn add_one(x: &mut [u32]) {
    let i = global_idx().x;
    if i < x.len() {
        x[i] += 1;
    }
}

fn a_large_launch_is_merged_unasked(device: &Device) -> Result<()> {
    let len = (1 << 24) + 5;
    let (grid, mut x) = (Grid::cover(len, 256), device.zeros(len)?);
    assert!(copies(&add_one::explain(device, grid, &mut x)?) >= 4);
    add_one::launch(device, grid, &mut x)?;
    assert!(x.to_vec()?.into_iter().all(|x| x == 1));

    let (x, mut sums) = (device.upload(&vec![1.0; 1 << 24])?, device.zeros(1 << 16)?);
    let grid = Grid::new(sums.len(), 256);
    assert!(copies(&sum_by_warps::explain(device, grid, &x, &mut sums)?) >= 4);
    sum_by_warps::launch(device, grid, &x, &mut sums)?;
    assert!(sums.to_vec()?.into_iter().all(|sum| sum == 256.0));
    Ok(())
}

/// Only its first warp runs the second sum, but that is so in every block.
#[kernel]
fn sum_by_warps(x: &[f32], sums: &mut [f32]) {
    let parts = shared::<[f32; 8]>();
    let part = warp::sum(x[global_idx().x]);
    if warp::lane() == 0 {
        parts[warp::index()] = part;
    }
    sync_threads();
    if warp::index() == 0 {
        let sum = warp::sum(if warp::lane() < 8 { parts[warp::lane()] } else { 0.0 });
        if warp::lane() == 0 {
            sums[block_idx().x] = sum;
        }
    }
}
