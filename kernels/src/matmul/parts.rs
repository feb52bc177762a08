//! Where blocks have each summed a part of `k`, this adds the parts in order, and finishes the sums.

use terrane::Result;
use terrane::prelude::*;

use super::MatmulInput;
use super::problem::Problem;
use super::shape::{Shape, Strides};
use super::sum;

/// Has `sum_parts` fill scratch memory, with all the batches of one part after those of the other, and adds them.
///
/// # Safety
/// `sum_parts` writes each element.
pub unsafe fn add<T: MatmulInput, C: Scalar>(
    on: &Stream,
    problem: &Problem<T, C>,
    parts: usize,
    c: &mut DeviceSlice<C>,
    sum_parts: impl FnOnce(Strides, &mut DeviceSlice<T::Accumulator>) -> Result<()>,
) -> Result<()> {
    let Problem { shape, ref finish, is_accumulating, .. } = *problem;
    let elements = shape.batches * shape.m * shape.n;
    // SAFETY: the caller's promise.
    let mut sums = unsafe { Buffer::uninit(on, parts * elements) }?;
    sum_parts(Strides { row: shape.n, batch: shape.m * shape.n }, &mut sums)?;
    let lanes = if parts >= warp::SIZE { warp::SIZE } else { 1 };
    add_parts::launch(
        on,
        elements * lanes,
        lanes,
        is_accumulating,
        finish,
        shape,
        (parts, elements),
        &sums,
        c,
    )
}

/// An element is the work of so many `lanes`: a thread, or a warp if the parts are many.
#[kernel]
fn add_parts<S: Scalar, C: Scalar>(
    #[comptime] lanes: usize,
    #[comptime] is_accumulating: bool,
    finish: impl Fn(S, C, usize, usize) -> C,
    shape: Shape,
    (parts, elements): (usize, usize),
    sums: &[S],
    c: &mut [C],
) {
    let (i, lane) = (global_idx().x / lanes, global_idx().x % lanes);
    if i < elements {
        let own =
            (lane..parts).step_by(lanes).fold(S::ZERO, |own, part| sum::add(own, sums[part * elements + i]));
        let total = sum::over_lanes(own, lanes);
        if lane == 0 {
            let (row, column) = (i / shape.n, i % shape.n);
            let at = row / shape.m * shape.c.batch + row % shape.m * shape.c.row + column;
            let old = if is_accumulating { c[at] } else { C::ZERO };
            c[at] = finish(total, old, row, column);
        }
    }
}
