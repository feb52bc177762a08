//! Copies of factors whose rows no wide load fits, with rows that one does.

use terrane::prelude::*;
use terrane::{ErrorKind, Result};

use super::super::element::Widen;
use super::super::shape::Strides;
use super::run;

/// The elements of a row that a warp copies.
const SPAN: usize = 8 * warp::SIZE;
/// Each row of a copy starts a cache line.
const LINE_BYTES: usize = 128;

/// Copies so many matrices, rows and columns into matrices of `rows` rows, with zeros below and beside them. It is
/// `None` if memory is too short.
pub fn copy<T: Widen>(
    on: &Stream,
    from: &DeviceSlice<T>,
    strides: Strides,
    extent: [usize; 3],
    rows: usize,
) -> Result<Option<(Buffer<T>, Strides)>> {
    let matrices = if strides.batch == 0 { 1 } else { extent[0] };
    let stride = extent[2].next_multiple_of(run::WIDEST.max(LINE_BYTES / size_of::<T>()));
    // SAFETY: the kernel writes each element.
    let mut to = match unsafe { Buffer::uninit(on, matrices * rows * stride) } {
        Err(error) if error.kind() == ErrorKind::OutOfMemory => return Ok(None),
        to => to?,
    };
    let threads = matrices * rows * stride.div_ceil(SPAN) * warp::SIZE;
    pad::launch(on, threads, from, strides, [extent[1], extent[2]], &mut to, [rows, stride])?;
    Ok(Some((to, Strides { row: stride, batch: if matrices == 1 { 0 } else { rows * stride } })))
}

#[kernel]
fn pad<T: Widen>(
    from: &[T],
    strides: Strides,
    [rows, columns]: [usize; 2],
    to: &mut [T],
    [to_rows, to_columns]: [usize; 2],
) {
    let (span, spans) = (global_idx().x / warp::SIZE, to_columns.div_ceil(SPAN));
    let (to_row, first) = (span / spans, span % spans * SPAN + warp::lane());
    let (matrix, row) = (to_row / to_rows, to_row % to_rows);
    if to_row * to_columns < to.len() {
        let start = matrix * strides.batch + row * strides.row;
        let elements: [T; SPAN / warp::SIZE] = std::array::from_fn(|i| {
            let column = first + i * warp::SIZE;
            if row < rows && column < columns { from[start + column] } else { T::__ZERO }
        });
        #[unroll]
        for i in 0..elements.len() {
            let column = first + i * warp::SIZE;
            if column < to_columns {
                to[to_row * to_columns + column] = elements[i];
            }
        }
    }
}
