//! Any shape. A block packs panels of both factors into its cache, and multiplies them a patch at a time. LLVM
//! keeps a patch in vector registers.

use terrane::prelude::*;

use super::super::element::Widen;
use super::super::long::{STRETCH, carry};
use super::super::shape::Shape;
use super::super::sum::{add, is_integer, multiply_add};

/// A block's tile of `c`, and the steps along `k` that a panel holds.
const TILE_ROWS: usize = 96;
const TILE_COLUMNS: usize = 128;
const DEPTH: usize = 64;

/// Six rows of 64 bytes fill twelve of AVX2's sixteen registers.
const PATCH_ROWS: usize = 6;
const PATCH_BYTES: usize = 64;
const MOST_PATCH_COLUMNS: usize = PATCH_BYTES / size_of::<f32>();

/// The distance between a panel's steps. It is no power of two, so they spread over the cache's sets.
const PITCH: usize = TILE_COLUMNS + MOST_PATCH_COLUMNS;

/// The rows of `a` or the columns of `b` that a block needs.
#[derive(DeviceType)]
struct Lines<'a, T> {
    matrix: &'a [T],
    /// The distance between the matrix's rows in memory.
    pitch: usize,
    /// Whether each line is such a row.
    is_along_k: bool,
    first: usize,
    count: usize,
}

#[device]
impl<T: Widen> Lines<'_, T> {
    /// Copies `steps` steps from `start` on. The panel's other lines stay zero.
    fn pack<S: Scalar>(&self, start: usize, steps: usize, panel: &mut [S]) {
        if self.is_along_k {
            for line in 0..self.count {
                let from = &self.matrix[(self.first + line) * self.pitch + start..][..steps];
                for (step, element) in from.iter().enumerate() {
                    panel[step * PITCH + line] = element.__widen();
                }
            }
        } else {
            for step in 0..steps {
                let to = &mut panel[step * PITCH..][..self.count];
                let from = &self.matrix[(start + step) * self.pitch + self.first..][..self.count];
                to.iter_mut().zip(from).for_each(|(to, from)| *to = from.__widen());
            }
        }
    }
}

#[device]
fn patch_columns<S: Scalar>() -> usize {
    PATCH_BYTES / std::mem::size_of::<S>()
}

/// Adds to the patch at the start of `sums` the products of the lines at the start of the panels.
#[device]
fn add_patch<S: Scalar>(a: &[S], b: &[S], steps: usize, sums: &mut [S]) {
    let mut patch = [[S::ZERO; MOST_PATCH_COLUMNS]; PATCH_ROWS];
    let sums = &mut sums[..(PATCH_ROWS - 1) * TILE_COLUMNS + patch_columns::<S>()];
    for step in 0..steps {
        let (a, b) = (&a[step * PITCH..][..PATCH_ROWS], &b[step * PITCH..][..patch_columns::<S>()]);
        each_of_patch::<S>(|i, j| patch[i][j] = multiply_add(a[i], b[j], patch[i][j]));
    }
    each_of_patch::<S>(|i, j| sums[i * TILE_COLUMNS + j] = add(sums[i * TILE_COLUMNS + j], patch[i][j]));
}

#[device]
fn each_of_patch<S: Scalar>(mut visit: impl FnMut(usize, usize)) {
    #[unroll]
    for i in 0..PATCH_ROWS {
        #[unroll]
        for j in 0..patch_columns::<S>() {
            visit(i, j);
        }
    }
}

#[kernel]
pub fn matmul_on_cpu<T: Widen, S: Scalar, C: Scalar>(
    #[comptime] is_accumulating: bool,
    finish: impl Fn(S, C, usize, usize) -> C,
    shape: Shape,
    first_batch: usize,
    a: &[T],
    b: &[T],
    c: &mut [C],
) {
    let Shape { m, n, k, transpose_a, transpose_b, .. } = shape;
    let batch = first_batch + block_idx().z;
    let across = n.div_ceil(TILE_COLUMNS);
    let (top, left) = (block_idx().x / across * TILE_ROWS, block_idx().x % across * TILE_COLUMNS);
    let (rows, columns) = (TILE_ROWS.min(m - top), TILE_COLUMNS.min(n - left));
    let a = &a[batch * shape.a.batch..];
    let b = &b[batch * shape.b.batch..];
    let a = Lines { matrix: a, pitch: shape.a.row, is_along_k: !transpose_a, first: top, count: rows };
    let b = Lines { matrix: b, pitch: shape.b.row, is_along_k: transpose_b, first: left, count: columns };

    let mut a_panel = [S::ZERO; DEPTH * PITCH];
    let mut b_panel = [S::ZERO; DEPTH * PITCH];
    let mut sums = [S::ZERO; TILE_ROWS * TILE_COLUMNS];
    let mut totals = [S::ZERO; TILE_ROWS * TILE_COLUMNS];
    for start in (0..k).step_by(DEPTH) {
        let steps = DEPTH.min(k - start);
        a.pack(start, steps, &mut a_panel);
        b.pack(start, steps, &mut b_panel);
        for column in (0..columns).step_by(patch_columns::<S>()) {
            for row in (0..rows).step_by(PATCH_ROWS) {
                add_patch(
                    &a_panel[row..],
                    &b_panel[column..],
                    steps,
                    &mut sums[row * TILE_COLUMNS + column..],
                );
            }
        }
        if !is_integer::<S>() && (start + DEPTH).is_multiple_of(STRETCH) {
            for at in 0..rows * TILE_COLUMNS {
                carry(&mut totals[at], &mut sums[at]);
            }
        }
    }
    for row in 0..rows {
        let totals = &totals[row * TILE_COLUMNS..][..columns];
        let sums = &sums[row * TILE_COLUMNS..][..columns];
        let c = &mut c[batch * shape.c.batch + (top + row) * shape.c.row + left..][..columns];
        for column in 0..columns {
            let old = if is_accumulating { c[column] } else { C::ZERO };
            c[column] = finish(totals[column] + sums[column], old, batch * m + top + row, left + column);
        }
    }
}

pub fn tiles(shape: Shape) -> usize {
    shape.m.div_ceil(TILE_ROWS) * shape.n.div_ceil(TILE_COLUMNS)
}
