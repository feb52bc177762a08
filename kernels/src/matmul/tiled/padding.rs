//! Copies of factors whose rows no wide load fits, with rows that one does.

use terrane::prelude::*;
use terrane::{ErrorKind, Result};

use super::super::element::Widen;
use super::super::shape::{Shape, Strides};
use super::factor::Layout;
use super::run;

/// With sides this long, aligned copies of `f32` factors cost less than they gain.
const LEAST_SIDE: usize = 1536;
/// Each row of a copy starts a cache line, which holds this many elements.
const LINE: usize = 32;
/// The elements of a row that a warp copies.
const SPAN: usize = 8 * warp::SIZE;

/// A product whose factors take the widest loads.
pub struct Padded<T> {
    pub shape: Shape,
    /// Of `a` and `b`, unless that one serves as it is.
    pub copies: [Option<Buffer<T>>; 2],
}

impl<T: Widen> Padded<T> {
    /// `None` if the factors are aligned already, the product is too small, or memory is too short.
    pub fn if_worthwhile(
        on: &Stream,
        shape: Shape,
        layouts: [Layout; 2],
        factors: [&DeviceSlice<T>; 2],
    ) -> Result<Option<Self>> {
        let Shape { m, n, k, batches, .. } = shape;
        let is_large = size_of::<T>() == size_of::<f32>() && batches > 0 && m.min(n).min(k) >= LEAST_SIDE;
        if !is_large || layouts.iter().all(|layout| layout.width == run::WIDEST) {
            return Ok(None);
        }
        // Where one factor's rows gain terms, so must the other, and they are zeros in both.
        let is_any_along_k = layouts.iter().any(|layout| layout.is_along_k);
        let steps = if is_any_along_k { k.next_multiple_of(run::WIDEST) } else { k };
        let mut strides = [shape.a, shape.b];
        let mut copies = [None, None];
        for (side, lines) in [m, n].into_iter().enumerate() {
            if layouts[side].width == run::WIDEST && steps == k {
                continue;
            }
            let (size, rows) =
                if layouts[side].is_along_k { ([lines, k], lines) } else { ([k, lines], steps) };
            let padded_size = [rows, size[1].next_multiple_of(LINE)];
            let matrices = if strides[side].batch == 0 { 1 } else { batches };
            let matrix_len = padded_size[0] * padded_size[1];
            // SAFETY: the kernel writes each element.
            let mut copy = match unsafe { Buffer::uninit(on, matrices.saturating_mul(matrix_len)) } {
                Err(error) if error.kind() == ErrorKind::OutOfMemory => return Ok(None),
                copy => copy?,
            };
            let threads = matrices * rows * padded_size[1].div_ceil(SPAN) * warp::SIZE;
            pad::launch(on, threads, factors[side], strides[side], size, &mut copy, padded_size)?;
            strides[side] =
                Strides { row: padded_size[1], batch: if matrices == 1 { 0 } else { matrix_len } };
            copies[side] = Some(copy);
        }
        Ok(Some(Self { shape: Shape { k: steps, a: strides[0], b: strides[1], ..shape }, copies }))
    }
}

/// Copies matrices into larger ones, with zeros below and beside them.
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
