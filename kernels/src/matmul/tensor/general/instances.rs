//! Picks the instance of the kernel for a product's layouts and width.

use terrane::Result;
use terrane::prelude::*;
use terrane::tile::{Factor, Layout};

use super::HEIGHT;
use super::kernel::{Options, Work, multiply_tiles};
use crate::matmul::problem::Finish;
use crate::matmul::shape::{Shape, Strides, corner};

/// A product whose factors are as tensor cores take them.
pub struct Launch<'a, T: Factor, C> {
    pub shape: Shape,
    pub options: Options,
    pub a: &'a DeviceSlice<T>,
    pub b: &'a DeviceSlice<T>,
    pub finish: &'a Finish<T::Sum, C>,
}

/// Queues one instance of the kernel.
pub type Instance<T, C> = fn(&Launch<'_, T, C>, &Stream, &mut DeviceSlice<C>) -> Result<()>;

pub fn layout(shape: Shape, [rows, cols]: [usize; 2], strides: Strides) -> Layout {
    Layout::new(rows, cols)
        .row_stride(strides.row)
        .batches([1, shape.batches])
        .batch_strides([0, strides.batch])
}

/// For a step of `K` terms, which lie along the rows of both factors.
pub fn with_terms_across<T: Factor, C: Scalar, const K: usize>(_: Shape, width: usize) -> Instance<T, C> {
    match width {
        64 => queue::<T, C, 64, K, false, HEIGHT, K, true, 64, K>,
        128 => queue::<T, C, 128, K, false, HEIGHT, K, true, 128, K>,
        192 => queue::<T, C, 192, K, false, HEIGHT, K, true, 192, K>,
        _ => queue::<T, C, 256, K, false, HEIGHT, K, true, 256, K>,
    }
}

/// For halves, which tensor cores read either way round.
pub fn with_any_layout<T: Factor, C: Scalar>(shape: Shape, width: usize) -> Instance<T, C> {
    fn of_width<T: Factor, C: Scalar, const N: usize>(shape: Shape) -> Instance<T, C> {
        match (shape.transpose_a, shape.transpose_b) {
            (false, false) => queue::<T, C, N, 64, false, HEIGHT, 64, false, 64, N>,
            (false, true) => queue::<T, C, N, 64, false, HEIGHT, 64, true, N, 64>,
            (true, false) => queue::<T, C, N, 64, true, 64, HEIGHT, false, 64, N>,
            (true, true) => queue::<T, C, N, 64, true, 64, HEIGHT, true, N, 64>,
        }
    }
    match width {
        64 => of_width::<T, C, 64>(shape),
        128 => of_width::<T, C, 128>(shape),
        192 => of_width::<T, C, 192>(shape),
        _ => of_width::<T, C, 256>(shape),
    }
}

fn queue<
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
    launch: &Launch<'_, T, C>,
    on: &Stream,
    c: &mut DeviceSlice<C>,
) -> Result<()> {
    let shape @ Shape { m, n, k, batches, .. } = launch.shape;
    let down = m.div_ceil(HEIGHT);
    let across = n.div_ceil(N);
    let tiles = batches * down * across;
    let work =
        Work { tiles: tiles as u32, down: down as u32, across: across as u32, steps: k.div_ceil(K) as u32 };
    multiply_tiles::launch::<T, C, N, K, TRANSPOSE_A, A_ROWS, A_COLS, TRANSPOSE_B, B_ROWS, B_COLS>(
        on,
        Grid::new(tiles.min(on.device().properties().multiprocessors), 2 * HEIGHT),
        launch.options,
        work,
        layout(shape, corner(TRANSPOSE_A, m, k), shape.a).of(launch.a)?,
        layout(shape, corner(!TRANSPOSE_B, n, k), shape.b).of(launch.b)?,
        layout(shape, [m, n], shape.c).of_mut(c)?,
        launch.finish,
    )
}
