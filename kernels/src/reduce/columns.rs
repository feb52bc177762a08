//! The reduction of columns.

use terrane::Result;
use terrane::extend::profile_caller;
use terrane::prelude::*;

use super::gradient::column_sums;
use crate::check::{has_shape, one_for_each};
use crate::rule::{is_recorded, is_sum};

/// The rows that a thread reduces in one launch. More would leave a narrow matrix's cache lines half used.
const RUN: usize = 64;

/// Reduces each column of the row-major matrix `x`, from the top down, to one element of `results`.
///
/// It is otherwise as [`reduce()`](crate::reduce()).
#[profile_caller]
pub fn reduce_columns<T: DeviceCopy>(
    on: &impl AsRef<Stream>,
    (rows, cols): (usize, usize),
    x: &DeviceSlice<T>,
    results: &mut DeviceSlice<T>,
    identity: T,
    combine: &Expr<fn(T, T) -> T>,
) -> Result<()> {
    has_shape("reduce_columns", ("x", x.len()), &[rows, cols])?;
    one_for_each("reduce_columns", ("results", results.len()), cols, "columns")?;
    if is_recorded!(on, T) && is_sum(identity, combine) {
        return column_sums((rows, cols), identity, combine.clone()).record(on.as_ref(), x, results);
    }
    if rows <= RUN || cols == 0 {
        return reduce_runs::launch(on, cols, combine, identity, rows, cols, x, results);
    }
    let runs = rows.div_ceil(RUN);
    // SAFETY: the launch writes all of it.
    let mut totals = unsafe { Buffer::uninit(on, runs * cols) }?;
    reduce_runs::launch(on, runs * cols, combine, identity, rows, cols, x, &mut totals)?;
    reduce_columns(on, (runs, cols), &totals, results, identity, combine)
}

#[kernel]
fn reduce_runs<T: DeviceCopy>(
    combine: impl Fn(T, T) -> T,
    identity: T,
    rows: usize,
    cols: usize,
    x: &[T],
    totals: &mut [T],
) {
    let i = global_idx().x;
    if i >= totals.len() {
        return;
    }
    let (first, col) = (i / cols * RUN, i % cols);
    let mut total = identity;
    #[unroll(8)]
    for row in first..rows.min(first + RUN) {
        total = combine(total, x[row * cols + col]);
    }
    totals[i] = total;
}
