//! The sums that a thread keeps in registers, and the two ways to add to them.

use terrane::prelude::*;
use terrane::target_sm;

use super::super::sum::multiply_add;
use super::factor::{Column, Share};
use super::tiling::{Axis, MOST_LINES, Tiling};

pub type Sums<S> = [[S; MOST_LINES]; MOST_LINES];

/// A thread's place among the rows and the columns of its block's threads, and what it loads for them.
#[derive(DeviceType)]
pub struct Patch {
    tiling: Tiling,
    pub y: usize,
    pub x: usize,
    pub of_a: Share,
    pub of_b: Share,
}

#[device]
fn own_lines<S: Scalar>(axis: Axis, place: usize, steps: usize, step: usize) -> Share {
    Share { threads: axis.threads, place, width: axis.width::<S>(), count: axis.each, steps, step }
}

#[device]
impl Patch {
    pub fn new<S: Scalar>(tiling: Tiling) -> Self {
        let (Tiling { rows, columns, .. }, thread) = (tiling, thread_idx().x);
        if tiling.has_mma {
            // A warp is eight threads down and four across. Those four load four steps, and the eight load the
            // columns of which the four sum two each.
            let (warp, down, across) = (thread / 32, thread / 4 % 8, thread % 4);
            let (y, left) = (warp / (columns.threads / 4) * 8 + down, warp % (columns.threads / 4) * 4);
            let (threads, place, count) = (2 * columns.threads, 2 * left + down, columns.each / 2);
            let of_b = Share { threads, place, width: 1, count, steps: 4, step: across };
            Patch { tiling, y, x: left + across, of_a: own_lines::<S>(rows, y, 4, across), of_b }
        } else {
            // Four lanes in a row form a square. Each load from shared memory is then common to two of them,
            // which lets a warp's 16-byte loads through in fewer passes.
            let (y, x) = (thread / 2 / columns.threads * 2 + thread % 2, thread / 2 % columns.threads);
            let (of_a, of_b) = (own_lines::<S>(rows, y, 1, 0), own_lines::<S>(columns, x, 1, 0));
            Patch { tiling, y, x, of_a, of_b }
        }
    }

    /// The whole warp calls this together.
    pub fn add_product<S: Scalar>(&self, a: &Column<S>, b: &Column<S>, sums: &mut Sums<S>) {
        if target_sm() >= 90 && self.tiling.has_mma {
            self.add_by_warp(a, b, sums);
        } else {
            self.add_by_thread(a, b, sums);
        }
    }

    /// Goes down one column and up the next, so that each product shares a factor with the one before. The GPU
    /// then reuses that operand, and reads fewer registers of one bank at once.
    fn add_by_thread<S: Scalar>(&self, a: &Column<S>, b: &Column<S>, sums: &mut Sums<S>) {
        let rows = self.tiling.rows.each;
        #[unroll]
        for j in 0..self.tiling.columns.each {
            #[unroll]
            for turn in 0..rows {
                let i = if j % 2 == 0 { turn } else { rows - 1 - turn };
                sums[i][j] = multiply_add(a[i], b[j], sums[i][j]);
            }
        }
    }

    /// Each instruction adds to a square of four sums in every lane.
    fn add_by_warp<S: Scalar>(&self, a: &Column<S>, b: &Column<S>, sums: &mut Sums<S>) {
        #[unroll]
        for i in (0..self.tiling.rows.each).step_by(2) {
            #[unroll]
            for j in (0..self.tiling.columns.each).step_by(2) {
                let (left, right): ([f64; 2], [f64; 1]) = ([a[i].cast(), a[i + 1].cast()], [b[j / 2].cast()]);
                let mut square: [f64; 4] = [
                    sums[i][j].cast(),
                    sums[i][j + 1].cast(),
                    sums[i + 1][j].cast(),
                    sums[i + 1][j + 1].cast(),
                ];
                // SAFETY: blocks are whole warps, and no lane can fault or leave before its epilogue.
                unsafe {
                    ptx!(
                        "mma.sync.aligned.m16n8k4.row.col.f64.f64.f64.f64 {d}, {a}, {b}, {d};",
                        d = inout(square), a = in(left), b = in(right), options(nomem, sm_90),
                    );
                }
                (sums[i][j], sums[i][j + 1]) = (square[0].cast(), square[1].cast());
                (sums[i + 1][j], sums[i + 1][j + 1]) = (square[2].cast(), square[3].cast());
            }
        }
    }
}
