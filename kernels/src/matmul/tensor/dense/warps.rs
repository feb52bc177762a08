//! The product by `mma`, for sm_80 and later. It takes any shape and alignment.
//!
//! Each of a block's four warps sums 64 by 64 elements. A step is 64 terms, whose tiles are copied two steps early.

use terrane::prelude::*;
use terrane::tensor::{Fragment, Half, Sums, Tile};
use terrane::{DynamicShared, Result};

use super::Product;
use super::operand::{Layout, Operand, THREADS};
use super::tiles::{self, BAND, PART, PIECE, SIDE};
use crate::matmul::long::{TENSOR_STRETCH, carry_strips, is_long_for_tensor_cores};
use crate::matmul::shape::Shape;

const BLOCK_SIDE: usize = 2 * SIDE;
/// They take 96 KiB, which every GPU from sm_80 on can give a block.
const STAGES: u32 = 3;
/// The steps in a stretch.
const STRETCH: u32 = (TENSOR_STRETCH / SIDE) as u32;

/// Two tiles of each operand, in each stage.
type Stages<T> = [[[Tile<T>; 2]; 2]; STAGES as usize];

#[derive(Clone, Copy, DeviceType)]
struct Sizes {
    m: usize,
    n: usize,
    k: usize,
    strides: (usize, usize),
}

pub fn multiply<T: Half>(on: &Stream, product: &Product<'_, T>, c: &mut DeviceSlice<T>) -> Result<()> {
    let Shape { m, n, k, transpose_a, transpose_b, .. } = product.shape;
    let [a, b] = product.factors;
    let blocks = m.div_ceil(BLOCK_SIDE) * n.div_ceil(BLOCK_SIDE);
    let grid = Grid::new(blocks, THREADS).shared_bytes(size_of::<Stages<T>>());
    let layouts = [(a, transpose_a), (b, !transpose_b)].map(|(factor, is_transposed)| Layout {
        is_transposed,
        is_whole: factor.strides.row.is_multiple_of(PIECE),
    });
    let sizes = Sizes { m, n, k, strides: (a.strides.row, b.strides.row) };
    let options = (layouts[0], layouts[1], is_long_for_tensor_cores::<f32, T>(k));
    // SAFETY: `Matmul::run` has checked the lengths, and no side is zero or above `MOST_SIDE`.
    unsafe {
        multiply_by_warps::launch(on, grid, options, sizes, a.elements, b.elements, c, &product.epilogue)
    }
}

/// # Safety
/// The factors have their sizes, strides and layouts, and each side is from 1 to 2^30.
#[kernel]
unsafe fn multiply_by_warps<T: Half>(
    #[comptime] options: (Layout, Layout, bool),
    sizes: Sizes,
    a: &[T],
    b: &[T],
    c: &mut [T],
    epilogue: impl Fn(f32, usize, usize) -> f32,
) {
    let Sizes { m, n, k, strides } = sizes;
    let (a_layout, b_layout, is_long) = options;
    let a = Operand::new(a, a_layout, m, k, strides.0);
    let b = Operand::new(b, b_layout, n, k, strides.1);
    let stages = DynamicShared::take().value::<Stages<T>>();
    let blocks = [m.div_ceil(BLOCK_SIDE) as u32, n.div_ceil(BLOCK_SIDE) as u32];
    let [down, across] = tiles::block_at(block_idx().x as u32, blocks, BAND);
    let (top, left) = (down * BLOCK_SIDE, across * BLOCK_SIDE);

    // The last terms may be too few. They go first, so that the loop never tests for the end of `k`.
    let later_steps = ((k - 1) / SIDE) as u32;
    let start_later = |stages: &mut Stages<T>, step: u32, tile: usize| {
        let (stage, term) = (&mut stages[(step.wrapping_add(1) % STAGES) as usize], step as usize * SIDE);
        if step < later_steps {
            // SAFETY: these terms come before the last step's.
            unsafe {
                match tile {
                    0 | 1 => a.start_whole(&mut stage[0][tile], top + tile * SIDE, term),
                    _ => b.start_whole(&mut stage[1][tile % 2], left + tile % 2 * SIDE, term),
                }
            }
        }
    };
    #[unroll(1)]
    for half in 0..2 {
        a.start_any(&mut stages[0][0][half], top + half * SIDE, later_steps as usize * SIDE);
        b.start_any(&mut stages[0][1][half], left + half * SIDE, later_steps as usize * SIDE);
    }
    wide::commit_copies();
    #[unroll]
    for tile in 0..4 {
        start_later(stages, 0, tile);
    }

    let (lower, right) = (warp::index() / 2, warp::index() % 2);
    let (mut sums, mut loaded) = ([[Sums::ZERO; 4]; 4], [[Fragment::from_f32([0.0; 8]); 4]; 2]);
    let mut add_step = |sums: &mut [[Sums; 4]; 4], step: u32| {
        wide::commit_copies();
        wide::wait_for_copies::<1>();
        sync_threads();
        // Fragments are loaded a quarter early, even across the barrier, and the copies are spread among them.
        #[unroll]
        for quarter in 0..4 {
            let stage = &stages[(step % STAGES) as usize];
            let next = [a.fragments(&stage[0][lower], quarter), b.fragments(&stage[1][right], quarter)];
            start_later(stages, step.wrapping_add(1), quarter);
            add_product(sums, &loaded);
            loaded = next;
        }
    };
    let steps = later_steps.saturating_add(1);
    if is_long {
        let mut totals = sums;
        #[unroll(1)]
        for start in (0..steps).step_by(STRETCH as usize) {
            #[unroll(1)]
            for step in start..steps.min(start.saturating_add(STRETCH)) {
                add_step(&mut sums, step);
            }
            carry_strips(&mut totals, &mut sums);
        }
        sums = totals;
    } else {
        #[unroll(1)]
        for step in 0..steps {
            add_step(&mut sums, step);
        }
    }
    add_product(&mut sums, &loaded);

    // The tiles are about to be used again, for the results.
    sync_threads();
    let corner = [top + lower * SIDE, left + right * SIDE];
    let results = tiles::finish::<T, 4>(&sums, corner, [PART, 0], [m, n], &epilogue);
    let tile = &mut stages[0][lower][right];
    #[unroll]
    for part in 0..16 {
        results[part / 4][part % 4].store(tile, [part / 4, part % 4]);
    }
    warp::sync();
    tiles::store(c, [m, n], corner, tile);
}

#[device]
fn add_product<T: Half>(sums: &mut [[Sums; 4]; 4], [left, right]: &[[Fragment<T>; 4]; 2]) {
    #[unroll]
    for part in 0..16 {
        sums[part / 4][part % 4].add_product(left[part / 4], right[part % 4]);
    }
}

#[test]
fn long_and_short_sums_compile() -> Result<()> {
    let epilogue = crate::matmul::finish::unchanged();
    let layout = Layout { is_transposed: false, is_whole: true };
    let products = |is_long: bool| {
        let options = (layout, layout, is_long);
        let code = multiply_by_warps::compile::<half::f16>(terrane::Target::sm(80), options, &epilogue);
        code.map(|code| code.ptx().matches("mma.sync").count())
    };
    assert_eq!(products(true)?, products(false)?);
    Ok(())
}
