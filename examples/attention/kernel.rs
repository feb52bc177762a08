//! Causal attention on tiles, for heads of 64.

use half::bf16;
use terrane::fast::exp2;
use terrane::prelude::*;
use terrane::tile::{PerRow, Pipeline, Tile, Tiles, TilesMut};

/// The queries of a block, and the keys of a step.
pub const SIDE: usize = 128;
pub const HEAD: usize = 64;
/// Makes a score an exponent of two.
const SCALE: f32 = 0.125 * std::f32::consts::LOG2_E;

/// A block for each tile of queries, along x, in each head of each sequence.
pub fn grid([batches, heads]: [usize; 2], length: usize) -> Grid {
    Grid::new((length.div_ceil(SIDE), heads, batches), 2 * SIDE)
}

#[kernel(min_blocks = 2)]
pub fn attention(
    q: Tiles<'_, bf16, SIDE, HEAD>,
    k: Tiles<'_, bf16, SIDE, HEAD>,
    v: Tiles<'_, bf16, SIDE, HEAD>,
    mut out: TilesMut<'_, bf16, SIDE, HEAD>,
) {
    let head = [block_idx().z, block_idx().y];
    // The longest rows start first.
    let diagonal = grid_dim().x - 1 - block_idx().x;
    let mut queries = Pipeline::new(1, 1, |_| q.at(head, [SIDE * diagonal, 0]));
    let steps =
        Pipeline::new(2, diagonal + 1, |step| (k.at(head, [SIDE * step, 0]), v.at(head, [SIDE * step, 0])));

    let mut most = PerRow::splat(f32::NEG_INFINITY);
    let mut total = PerRow::splat(0.0);
    let mut sums = Tile::splat(0.0);
    queries.next(|q| {
        steps.for_each(|step, (k, v)| {
            let mut scores = Tile::product(q, k.t());
            if step == diagonal {
                scores = scores.mask(f32::NEG_INFINITY, |row, column| column <= row);
            }
            let new_most = most.zip(&scores.row_maxima(), |old, new| old.max(new * SCALE));
            let shrink = most.zip(&new_most, |old, new| exp2(old - new));
            let weights = scores.zip_rows(&new_most, |score, most| exp2(score.mul_add(SCALE, -most)));
            most = new_most;
            total = total.zip(&shrink, |a, b| a * b).zip(&weights.row_sums(), |a, b| a + b);
            sums = sums.zip_rows(&shrink, |sum, shrink| sum * shrink);
            sums.add_product(&weights.cast::<bf16>(), v);
        })
    });
    let results = sums.zip_rows(&total.map(|total| total.recip()), |sum, inverse| sum * inverse);
    out.at(head, [SIDE * diagonal, 0]).store(&results.cast());
}
