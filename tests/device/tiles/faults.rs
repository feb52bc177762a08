//! Mistakes are errors at their line, and leave the device usable, with loads and products in flight too.

use super::assert_refused;
use crate::harness::Test;
use half::bf16;
use terrane::Result;
use terrane::prelude::*;
use terrane::tile::{Layout, Pipeline, Tile, Tiles, TilesMut};

pub fn tests() -> Vec<Test> {
    tests![a_thread_may_end_anywhere, threads_must_agree, sizes_are_checked, pipelines_are_checked]
}

/// One thread of each block faults or returns, at one of several places of one step.
#[kernel]
fn stumble(
    x: Tiles<'_, bf16, 128, 64>,
    mut y: TilesMut<'_, f32, 128, 128>,
    who: usize,
    place: usize,
    when: usize,
) {
    let fail =
        |here: usize, step: usize| assert!((thread_idx().x, here, step) != (who, place, when), "stumbled");
    let mut sums = Tile::splat(0.0);
    let mut pipeline = Pipeline::new(3, 5, |step| {
        fail(0, step);
        x.at([0, 0], [0, 64 * step])
    });
    for step in 0..5 {
        if (place, step) == (3, when) && thread_idx().x >= who {
            return;
        }
        pipeline.next(|x| {
            fail(1, step);
            sums.add_product_while(x, x.t(), || fail(2, step));
        });
        y.at([0, 0], [128 * block_idx().x, 0]).store(&sums);
    }
}

fn a_thread_may_end_anywhere(device: &Device) -> Result<()> {
    let blocks = if device.is_gpu() { 1000 } else { 1 };
    let x = device.upload(&[bf16::ONE; 128 * 320])?;
    let mut y = device.zeros(blocks * 128 * 128)?;
    let run = |y: &mut Buffer<f32>, who, place, when| {
        let (x, y) = (Layout::new(128, 320).of(&x)?, Layout::new(128 * blocks, 128).of_mut(y)?);
        stumble::launch(device, Grid::new(blocks, 256), x, y, who, place, when)?;
        device.synchronize()
    };
    let steps = if device.is_gpu() { 0..5 } else { 0..1 };
    for when in steps {
        for (who, place) in [(0, 0), (200, 0), (0, 1), (31, 1), (0, 2), (130, 2)] {
            let error = run(&mut y, who, place, when).expect_err("a thread faults");
            let fault = error.fault().expect("it is a fault");
            assert_eq!((fault.thread[0], &*fault.message), (who, "stumbled"));
        }
        for who in [1, 128] {
            assert_refused(run(&mut y, who, 3, when), &["all the threads of their block", "faults.rs"]);
        }
        // The whole block may return.
        run(&mut y, 0, 3, when)?;
    }
    y.clear_fault();
    run(&mut y, 0, 4, 0)?;
    assert!(y.to_vec()?.into_iter().all(|sum| sum == 320.0));
    Ok(())
}

#[kernel]
fn disagree(
    #[comptime] how: u32,
    x: Tiles<'_, f32, 16, 32>,
    mut y: TilesMut<'_, f32, 16, 16>,
    rows: &mut [usize],
) {
    let tile = Tile::splat(1.0);
    let windows = (x.at([0, 0], [0, 0]), x.at([0, 0], [16, 0]));
    let is_first = thread_idx().x < 16;
    let own = if is_first { windows.0 } else { windows.1 };
    match how {
        0 if is_first => y.at([0, 0], [0, 0]).store(&tile),
        1 => y.at([0, 0], [thread_idx().x, 0]).store(&tile),
        2 => (0..rows[0]).for_each(|_| _ = tile.row_sums()),
        3 if is_first => _ = windows.0.load(),
        4 => _ = own.load(),
        5 => Pipeline::new(1, 1, |_| own).next(|_| ()),
        6 => Pipeline::new(1, 1, |_| windows).next(|(a, b)| {
            let own = if is_first { a } else { b };
            _ = Tile::<f32, 16, 16>::product(a, own.t());
        }),
        _ => {}
    }
}

fn threads_must_agree(device: &Device) -> Result<()> {
    let (mut y, mut rows) = (device.zeros(256)?, device.zeros(1)?);
    let x = device.zeros(1)?;
    for how in 0..7 {
        let cause = if [0, 2, 3].contains(&how) { "only some threads" } else { "an index or a count" };
        let (x, y) = (Layout::new(1, 1).of(&x)?, Layout::new(16, 16).of_mut(&mut y)?);
        let outcome = disagree::launch(device, Grid::new(1, 32), how, x, y, &mut rows);
        assert_refused(outcome, &["faults.rs", cause, "tile::uniform"]);
    }
    Ok(())
}

#[kernel]
fn hoard<const R: usize, const C: usize>(x: Tiles<'_, f64, R, C>) {
    Pipeline::new(2, 1, |_| x.at([0, block_idx().x], [0, 0])).next(|x| _ = x.load());
}

#[kernel]
fn never_step(x: Tiles<'_, f64, 16, 8>) {
    _ = Pipeline::new(2, 1, |_| x.at([0, 0], [0, 0]));
}

fn sizes_are_checked(device: &Device) -> Result<()> {
    let x = device.zeros(1)?;
    let layout = Layout::new(1, 1);
    let run =
        |grid| hoard::launch::<16, 16>(device, grid, layout.of(&x)?).and_then(|()| device.synchronize());
    run(Grid::new(1, 32))?;
    assert_refused(run(Grid::new(1, 64)), &["tiles of 16 rows need blocks of twice as many threads, not 64"]);
    assert_refused(run(Grid::new(1, (32, 2))), &["one dimension"]);
    assert_refused(run(Grid::new(2, 32)), &["there are 1 inner batches but the index is 1"]);
    assert_refused(hoard::launch::<16, 24>(device, 32, layout.of(&x)?), &["cannot be 16 by 24"]);
    assert_refused(never_step::launch(device, 32, layout.of(&x)?), &["cannot be 16 by 8"]);
    assert_refused(hoard::compile::<128, 128>(Target::sm(86)), &["131072 bytes", "sm_86", "smaller tiles"]);
    // There is room for just one of the two stages.
    assert_eq!(hoard::compile::<128, 128>(Target::sm(80))?.tile_bytes(), 128 << 10);
    Ok(())
}

#[kernel]
fn misuse(x: Tiles<'_, f32, 16, 32>, steps: usize, rounds: usize) {
    let fetch = |_| x.at([0, 0], [0, 0]);
    let mut kept = Pipeline::new(1, 0, fetch);
    for round in 0..rounds {
        let pipeline = Pipeline::new(2, steps, fetch);
        if round == 0 {
            kept = pipeline;
        }
    }
    kept.next(|_| ());
}

fn pipelines_are_checked(device: &Device) -> Result<()> {
    let x = device.zeros(4)?;
    let run = |steps, rounds| {
        misuse::launch(device, Grid::new(1, 32), Layout::new(1, 4).of(&x)?, steps, rounds)?;
        device.synchronize()
    };
    run(3, 1)?;
    assert_refused(run(0, 1), &["a pipeline of 0 steps has no more"]);
    assert_refused(run(3, 2), &["has replaced it"]);
    Ok(())
}
