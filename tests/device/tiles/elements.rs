//! Maps, masks, broadcasts and reductions, and how they mix with each thread's own code.

use super::whole_numbers;
use crate::harness::Test;
use half::f16;
use terrane::Result;
use terrane::prelude::*;
use terrane::tile::{self, Layout, PerColumn, PerRow, Tile, Tiles, TilesMut};

pub fn tests() -> Vec<Test> {
    tests![rows_and_columns, a_shared_copy_is_an_operand, a_count_from_an_atomic]
}

const ROWS: usize = 32;
const COLS: usize = 48;

#[kernel]
fn statistics(
    x: Tiles<'_, f32, ROWS, COLS>,
    f: impl Fn(f32) -> f32,
    rows: &mut [f32],
    cols: &mut [f32],
    y: &mut [i32],
) {
    let x = x.at([0, 0], [0, 0]).load().map(f).mask(-9.0, |row, col| row != col);
    x.row_sums()
        .zip(&x.row_maxima(), |sum, most| sum + 1000.0 * most)
        .for_each(|value, row| rows[row] += value);
    x.column_sums()
        .zip(&x.column_maxima(), |sum, most| sum + 1000.0 * most)
        .for_each(|value, col| cols[col] += value);
    let shifted = x.zip_rows(&PerRow::from_fn(|row| row as f32).map(|row| 10.0 * row), |x, row| x + row);
    let scaled = shifted.zip_columns(&PerColumn::from_fn(|col| col as u8), |x, col| x * col as f32);
    let total = scaled.cast::<i32>().zip(&Tile::from_fn(|row, col| (row ^ col) as i32), |x, other| x - other);
    total.for_each(|value, row, col| y[row * COLS + col] += value);
}

fn rows_and_columns(device: &Device) -> Result<()> {
    let x = whole_numbers(ROWS * COLS, 1);
    let (mut rows, mut cols, mut y) = (device.zeros(ROWS)?, device.zeros(COLS)?, device.zeros(ROWS * COLS)?);
    let (uploaded, double) = (device.upload(&x)?, expr!(|x: f32| 2.0 * x));
    let tiles = Layout::new(ROWS, COLS).of(&uploaded)?;
    statistics::launch(device, Grid::new(1, 2 * ROWS), tiles, &double, &mut rows, &mut cols, &mut y)?;

    let at = |row: usize, col: usize| if row == col { -9.0 } else { 2.0 * x[row * COLS + col] };
    let summary =
        |line: Vec<f32>| line.iter().sum::<f32>() + 1000.0 * line.into_iter().fold(f32::MIN, f32::max);
    let of_rows = (0..ROWS).map(|row| summary((0..COLS).map(|col| at(row, col)).collect()));
    let of_cols = (0..COLS).map(|col| summary((0..ROWS).map(|row| at(row, col)).collect()));
    let element = |row, col| ((at(row, col) + 10.0 * row as f32) * col as f32) as i32 - (row ^ col) as i32;
    assert_eq!(rows.to_vec()?, Vec::from_iter(of_rows));
    assert_eq!(cols.to_vec()?, Vec::from_iter(of_cols));
    assert_eq!(
        y.to_vec()?,
        Vec::from_iter((0..ROWS * COLS).map(|index| element(index / COLS, index % COLS)))
    );
    Ok(())
}

/// Twice makes `x` its own Gram matrix, scaled down, while the threads add up its diagonal.
#[kernel]
fn gram(mut x: TilesMut<'_, f16, 64, 64>, traces: &mut [f32]) {
    let mut tile = x.at([0, 0], [0, 0]).load();
    for round in 0..2 {
        let mut sums = Tile::splat(0.0);
        let trace = tile.share(|shared| {
            sums.add_product_while(shared.t(), shared, || {
                (0..64).map(|i| shared.get(i, i).to_f32()).sum::<f32>()
            })
        });
        if thread_idx().x == 77 {
            traces[round] = trace;
        }
        tile = sums.map(|sum: f32| (sum / 16.0).floor()).cast();
    }
    x.at([0, 0], [0, 0]).store(&tile);
}

fn a_shared_copy_is_an_operand(device: &Device) -> Result<()> {
    let mut x = whole_numbers(64 * 64, 2);
    let mut found = device.upload(&Vec::from_iter(x.iter().copied().map(f16::from_f32)))?;
    let mut traces = device.zeros(2)?;
    gram::launch(device, Grid::new(1, 128), Layout::new(64, 64).of_mut(&mut found)?, &mut traces)?;
    for trace in traces.to_vec()? {
        assert_eq!(trace, x.iter().step_by(65).sum::<f32>());
        let sum = |i: usize| (0..64).map(|row| x[64 * row + i / 64] * x[64 * row + i % 64]).sum::<f32>();
        x = (0..64 * 64).map(|i| (sum(i) / 16.0).floor()).collect();
    }
    assert_eq!(Vec::from_iter(found.to_vec()?.into_iter().map(f16::to_f32)), x);
    Ok(())
}

/// Blocks take tiles from a queue, and use shared memory of their own beside the tiles'.
#[kernel]
fn take_turns(next: &mut [usize], mut y: TilesMut<'_, u32, 16, 16>) {
    let (fixed, dynamic) = (shared::<[u32; 32]>(), dynamic_shared::<u32>());
    (fixed[thread_idx().x], dynamic[thread_idx().x]) = (1000, dynamic.len() as u32);
    sync_threads();
    loop {
        let taken = tile::uniform(if thread_idx().x == 0 { atomic::add(&mut next[0], 1) } else { 0 });
        if 16 * taken >= y.rows() {
            break;
        }
        y.at([0, 0], [16 * taken, 0])
            .store(&Tile::from_fn(|row, col| fixed[row] * taken as u32 + dynamic[col]));
    }
}

fn a_count_from_an_atomic(device: &Device) -> Result<()> {
    let mut y = device.zeros(100 * 16)?;
    let grid = Grid::new(3, 32).shared_bytes(160);
    take_turns::launch(device, grid, &mut device.zeros(1)?, Layout::new(100, 16).of_mut(&mut y)?)?;
    assert_eq!(y.to_vec()?, Vec::from_iter((0..1600).map(|index| index / 256 * 1000 + 40)));
    Ok(())
}
