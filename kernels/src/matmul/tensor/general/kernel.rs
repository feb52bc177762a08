//! The product on tiles.
//!
//! A block takes tile after tile of `c`. One pipeline runs through the steps of them all, so that the next tile's factors
//! are loaded while the last is finished and stored.

use terrane::prelude::*;
use terrane::tile::{Factor, Pipeline, Tile, Tiles, TilesMut};

use super::HEIGHT;
use crate::matmul::long::{TENSOR_STRETCH, carry};
use crate::matmul::shape::corner;

/// Blocks that run together lie in a band of this many tiles down, so that they share their factors in the cache.
const BAND: u32 = 16;

/// What shapes the kernel's code, beside its types.
#[derive(Clone, Copy, DeviceType)]
pub struct Options {
    pub stages: usize,
    /// Whether the sums go by stretches.
    pub is_long: bool,
    /// As in [`Problem`](super::Problem).
    pub is_plain: bool,
    pub is_accumulating: bool,
}

#[derive(Clone, Copy, DeviceType)]
pub struct Work {
    /// The tiles of all batches.
    pub tiles: u32,
    /// Those down and across each matrix.
    pub down: u32,
    pub across: u32,
    /// The steps of each.
    pub steps: u32,
}

/// Where a tile of `c` lies.
#[derive(Clone, Copy, DeviceType)]
struct Place {
    batch: u32,
    top: u32,
    left: u32,
}

#[device]
impl Work {
    fn place<const N: usize>(self, index: u32) -> Place {
        let in_matrix = (self.down * self.across).max(1);
        let in_band = (BAND * self.across).max(1);
        let first = index % in_matrix / in_band * BAND;
        let within = index % in_matrix % in_band;
        let height = (self.down - first).clamp(1, BAND);
        Place {
            batch: index / in_matrix,
            top: (first + within % height) * HEIGHT as u32,
            left: within / height * N as u32,
        }
    }
}

/// Tiles of `c` are `N` wide, and a step has `K` terms. A factor's tile has those sides too, turned if it is transposed.
#[kernel]
pub fn multiply_tiles<
    T: Factor,
    C: Scalar,
    const N: usize,
    const K: usize,
    const TRANSPOSE_A: bool,
    const A_ROWS: usize,
    const A_COLS: usize,
    const TRANSPOSE_B: bool,
    const B_ROWS: usize,
    const B_COLS: usize,
>(
    #[comptime] options: Options,
    work: Work,
    a: Tiles<'_, T, A_ROWS, A_COLS>,
    b: Tiles<'_, T, B_ROWS, B_COLS>,
    mut c: TilesMut<'_, C, HEIGHT, N>,
    finish: impl Fn(T::Sum, C, usize, usize) -> C,
) {
    let first = block_idx().x as u32;
    let blocks = grid_dim().x as u32;
    let turns = (work.tiles - first).div_ceil(blocks);

    let mut ahead = first;
    let mut place = work.place::<N>(ahead);
    let mut step = 0;
    let mut factors = Pipeline::new(options.stages, turns as usize * work.steps as usize, |_| {
        if step == work.steps {
            ahead += blocks;
            place = work.place::<N>(ahead);
            step = 0;
        }
        let batch = [0, place.batch as usize];
        let term = step as usize * K;
        step += 1;
        let a = a.at(batch, corner(TRANSPOSE_A, place.top as usize, term));
        let b = b.at(batch, corner(!TRANSPOSE_B, place.left as usize, term));
        (a, b)
    });

    #[unroll(1)]
    for turn in 0..turns {
        let mut sums = Tile::<T::Sum, HEIGHT, N>::splat(<T::Sum>::ZERO);
        let mut totals = sums;
        #[unroll(1)]
        for step in 0..work.steps {
            factors.next(|(a, b)| {
                sums.add_product(a.view::<HEIGHT, K, TRANSPOSE_A>(), b.view::<K, N, TRANSPOSE_B>())
            });
            if options.is_long && (step + 1).is_multiple_of((TENSOR_STRETCH / K) as u32) {
                carry_tile(&mut totals, &mut sums);
            }
        }
        if options.is_long {
            sums = totals.zip(&sums, |total, sum| total + sum);
        }

        let place = work.place::<N>(first + turn * blocks);
        let sides = [c.rows(), c.cols()];
        let mut window = c.at([0, place.batch as usize], [place.top as usize, place.left as usize]);
        let old = if options.is_accumulating { window.load() } else { Tile::splat(C::ZERO) };
        window.store(&if options.is_plain {
            sums.cast()
        } else {
            finished(place, sides, &sums, &old, &finish)
        });
    }
}

/// [`carry`] for each element.
#[device]
fn carry_tile<S: Scalar, const N: usize>(totals: &mut Tile<S, HEIGHT, N>, sums: &mut Tile<S, HEIGHT, N>) {
    let carried = |mut total: S, mut sum: S| {
        carry(&mut total, &mut sum);
        (total, sum)
    };
    let new_totals = totals.zip(sums, |total, sum| carried(total, sum).0);
    *sums = totals.zip(sums, |total, sum| carried(total, sum).1);
    *totals = new_totals;
}

/// Calls `finish` for each element that lies within a matrix of `m` by `n`.
#[device]
fn finished<S: Scalar, C: Scalar, const N: usize>(
    place: Place,
    [m, n]: [usize; 2],
    sums: &Tile<S, HEIGHT, N>,
    old: &Tile<C, HEIGHT, N>,
    finish: &impl Fn(S, C, usize, usize) -> C,
) -> Tile<C, HEIGHT, N> {
    let top = place.top as usize;
    let left = place.left as usize;
    let first_row = place.batch as usize * m;
    // Without a test for each element, the epilogue's loads and arithmetic overlap.
    if top + HEIGHT <= m && left + N <= n {
        sums.zip_indexed(old, |sum, old, row, column| {
            finish(sum, old, first_row + (top + row), left + column)
        })
    } else {
        sums.zip_indexed(old, |sum, old, row, column| {
            let is_inside = top + row < m && left + column < n;
            if is_inside { finish(sum, old, first_row + (top + row), left + column) } else { old }
        })
    }
}
