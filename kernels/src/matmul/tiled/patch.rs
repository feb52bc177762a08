//! The sums that a thread keeps in registers.

use terrane::prelude::*;

use super::super::sum::multiply_add;
use super::factor::Column;
use super::tiling::{MOST_LINES, Tiling};

pub type Sums<S> = [[S; MOST_LINES]; MOST_LINES];

/// A thread's place among the rows and the columns of its block's threads.
///
/// Four lanes in a row form a square. Each load from shared memory is then common to two of them, which lets a
/// warp's 16-byte loads through in fewer passes.
#[device]
pub fn place(tiling: Tiling, thread: usize) -> [usize; 2] {
    [thread / 2 / tiling.columns.threads * 2 + thread % 2, thread / 2 % tiling.columns.threads]
}

/// Goes down one column and up the next, so that each product shares a factor with the one before. The GPU then
/// reuses that operand, and reads fewer registers of one bank at once.
#[device]
pub fn add_product<S: Scalar>(tiling: Tiling, a: &Column<S>, b: &Column<S>, sums: &mut Sums<S>) {
    let rows = tiling.rows.each;
    #[unroll]
    for j in 0..tiling.columns.each {
        #[unroll]
        for turn in 0..rows {
            let i = if j % 2 == 0 { turn } else { rows - 1 - turn };
            sums[i][j] = multiply_add(a[i], b[j], sums[i][j]);
        }
    }
}
