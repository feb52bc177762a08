//! Layouts, edges and pipelines, and the order of a kernel's stores.

use super::assert_refused;
use crate::harness::Test;
use terrane::Result;
use terrane::prelude::*;
use terrane::tile::{Layout, Pipeline, Tile, Tiles, TilesMut};

pub fn tests() -> Vec<Test> {
    tests![copies_between_layouts, a_pipeline_in_a_loop, a_barrier_orders_stores, bad_layouts_are_refused]
}

/// Copies each matrix from `shift` on, as far as `limit`.
#[kernel]
fn copy(x: Tiles<'_, u16, 32, 128>, mut y: TilesMut<'_, u16, 32, 128>, shift: [usize; 2], limit: [usize; 2]) {
    let batch = [block_idx().z, block_idx().y];
    let left = 128 * block_idx().x;
    let fetch =
        |step: usize| x.at(batch, [shift[0].saturating_add(32 * step), shift[1] + left]).within(limit);
    Pipeline::new(3, y.rows().div_ceil(32), fetch)
        .for_each(|step, x| y.at(batch, [32 * step, left]).store(&x.load()));
}

fn copies_between_layouts(device: &Device) -> Result<()> {
    let any = [usize::MAX; 2];
    // Rows, columns, the row's stride, the batch's strides, the view's start, the shift and the limit.
    let cases = [
        (150, 136, 144, [22_000, 44_000], 0, [0, 0], any),
        (150, 136, 432, [0, 144], 8, [5, 8], any),
        (150, 136, 136, [0, 0], 0, [0, 3], any),
        (150, 136, 136, [0, 0], 0, [0, 0], [70, 131]),
        (41, 131, 136, [0, 16], 0, [0, 0], any),
        (41, 131, 133, [7, 1], 1, [1, 1], [40, 200]),
        (3, 8, 0, [0, 8], 0, [0, 0], any),
        (1, 8, 5, [0, 8], 0, [usize::MAX - 3, 0], any),
    ];
    let x = Vec::from_iter((0..140_000u32).map(|index| (index % 65_521 + 1) as u16));
    let uploaded = device.upload(&x)?;
    for (rows, cols, stride, strides, start, shift, limit) in cases {
        let from = Layout::new(rows, cols).row_stride(stride).batches([2, 3]).batch_strides(strides);
        let padded = cols.next_multiple_of(8) + 8;
        let to = Layout::new(rows, cols).row_stride(padded).batches([2, 3]);
        let mut y = device.upload(&vec![u16::MAX; 6 * rows * padded])?;
        let grid = Grid::new((cols.div_ceil(128), 3, 2), 64);
        copy::launch(device, grid, from.of(&uploaded.slice(start..))?, to.of_mut(&mut y)?, shift, limit)?;
        for (index, found) in y.to_vec()?.into_iter().enumerate() {
            let (batch, col) = (index / padded / rows, index % padded + shift[1]);
            let row = shift[0].saturating_add(index / padded % rows);
            let expected = if index % padded >= cols {
                u16::MAX
            } else if row < rows.min(limit[0]) && col < cols.min(limit[1]) {
                x[start + batch / 3 * strides[0] + batch % 3 * strides[1] + row * stride + col]
            } else {
                0
            };
            assert_eq!(found, expected, "element {index} of {from}");
        }
    }
    Ok(())
}

/// Each round's pipeline is left after `round` of its 5 steps.
#[kernel]
fn prefixes(x: Tiles<'_, u32, 16, 32>, mut y: TilesMut<'_, u32, 16, 32>) {
    for round in 0..y.rows() / 16 {
        let mut sums = Tile::splat(0);
        let fetch =
            |step| (x.at([0, 0], [16 * step, 0]), (x.at([0, 0], [16 * round, 0]), x.at([0, 0], [80, 0])));
        let mut pipeline = Pipeline::new(2, 5, fetch);
        for _ in 0..round {
            sums = pipeline
                .next(|(a, (b, c))| sums.zip(&a.load(), |sum, a| sum + a + b.get(0, 0) + c.get(0, 1)));
        }
        y.at([0, 0], [16 * round, 0]).store(&sums);
    }
}

fn a_pipeline_in_a_loop(device: &Device) -> Result<()> {
    let (x, mut y) = (device.upload(&Vec::from_iter(0..96 * 32))?, device.zeros(96 * 32)?);
    let layout = Layout::new(96, 32);
    prefixes::launch(device, Grid::new(1, 32), layout.of(&x)?, layout.of_mut(&mut y)?)?;
    let sum =
        |round: u32, own: u32| (0..round).map(|step| 512 * step + own + 512 * round + 2561).sum::<u32>();
    assert_eq!(y.to_vec()?, Vec::from_iter((0..96 * 32).map(|index| sum(index / 512, index % 512))));
    Ok(())
}

/// Each round reads rows that other warps stored in the last.
#[kernel]
fn climb(mut y: TilesMut<'_, u32, 64, 32>, rounds: usize) {
    for round in 0..rounds {
        let tile = y.at([0, 0], [24 * round, 0]).load();
        sync_threads();
        y.at([0, 0], [24 * round + 8, 0]).store(&tile.map(|value| value + 1));
        if round % 2 == 0 { sync_threads() } else { _ = terrane::tile::uniform(round) }
    }
}

fn a_barrier_orders_stores(device: &Device) -> Result<()> {
    let mut y = device.zeros(500 * 32)?;
    climb::launch(device, Grid::new(1, 128), Layout::new(500, 32).of_mut(&mut y)?, 18)?;
    let mut rows = [0; 500];
    for top in (0..18).map(|round| 24 * round) {
        rows.copy_within(top..top + 64, top + 8);
        rows[top + 8..][..64].iter_mut().for_each(|value| *value += 1);
    }
    assert_eq!(y.to_vec()?, rows.map(|value| [value; 32]).as_flattened());
    Ok(())
}

fn bad_layouts_are_refused(device: &Device) -> Result<()> {
    let mut x = device.zeros::<f32>(100)?;
    assert_refused(
        Layout::new(10, 10).row_stride(11).of::<_, 16, 16>(&x),
        &["10 rows of 10, 11 apart", "100 elements"],
    );
    assert_refused(Layout::new(3, 1).row_stride(1 << 63).of::<_, 16, 16>(&x), &["do not fit"]);
    assert_refused(Layout::new(2, 2).batches([usize::MAX, 2]).of::<_, 16, 16>(&x), &["do not fit"]);
    assert_refused(Layout::new(2, 8).row_stride(4).of_mut::<_, 16, 16>(&mut x), &["overlap"]);
    let broadcast = Layout::new(2, 8).batches([1, 2]).batch_strides([0, 0]);
    assert_refused(broadcast.of_mut::<_, 16, 16>(&mut x), &["overlap"]);
    Layout::new(0, 1000).of_mut::<_, 16, 16>(&mut x).map(drop)
}
