//! Chooses a tensor-core kernel for a product of halves.

mod kernel;
pub mod launch;
pub mod new;
mod operand;
mod padding;
mod plan;
mod results;
mod tiles;
mod warpgroups;
mod warps;

use std::any::Any;
use std::ptr::{from_mut, from_ref};

use half::{bf16, f16};
use terrane::prelude::*;
use terrane::tensor::Half;
use terrane::{Result, Tuner};

use super::finish::{Epilogue, unchanged};
use super::problem::Problem;
use super::shape::Shape;
use super::{MatmulElement, MatmulInput};
use padding::{Padded, Rows};
use plan::{HEIGHT, Plan};
use tiles::SIDE;

/// The kernels count rows, columns and tiles in 32 bits, with room for tiles that hang over an edge.
const MOST_SIDE: usize = 1 << 30;
/// With sides this long, aligned copies of the matrices cost less than they gain.
const LEAST_PADDED_SIDE: usize = 192;
/// From this many terms on, a product of few tiles is faster on the portable kernels, which share out the terms.
const DEEP: usize = 4096;

/// Queues the product and gives true, or gives false to leave it to the portable kernels.
pub fn try_multiply<T: MatmulInput, C: Scalar>(
    on: &Stream,
    problem: &Problem<T, C>,
    a: &DeviceSlice<T>,
    b: &DeviceSlice<T>,
    c: &mut DeviceSlice<C>,
) -> Result<bool> {
    let shape @ Shape { m, n, k, .. } = problem.shape;
    let dense = [if shape.transpose_a { m } else { k }, if shape.transpose_b { k } else { n }, n];
    let is_dense = [shape.a.row, shape.b.row, shape.c.row] == dense
        && [a.len(), b.len(), c.len()] == [m * k, k * n, m * n];
    if shape.batches > 1 || !is_dense || problem.is_accumulating || problem.is_tf32 {
        return Ok(false);
    }
    Ok(try_as::<f16>(on, problem, a, b, c)? || try_as::<bf16>(on, problem, a, b, c)?)
}

/// Declines unless all three matrices hold `T`s.
fn try_as<T: MatmulElement<Accumulator = f32> + Half>(
    on: &Stream,
    problem: &dyn Any,
    a: &DeviceSlice<impl DeviceCopy>,
    b: &DeviceSlice<impl DeviceCopy>,
    c: &mut DeviceSlice<impl DeviceCopy>,
) -> Result<bool> {
    let Some(problem) = problem.downcast_ref::<Problem<T>>() else { return Ok(false) };
    let (a, b, c) = (
        from_ref(a) as *const DeviceSlice<T>,
        from_ref(b) as *const DeviceSlice<T>,
        from_mut(c) as *mut DeviceSlice<T>,
    );
    // SAFETY: the slices have the types of the problem.
    unsafe { try_halves(on, problem, &*a, &*b, &mut *c) }
}

impl<T: MatmulElement<Accumulator = f32>> Problem<T> {
    fn epilogue(&self) -> Epilogue<f32> {
        if self.is_plain {
            return unchanged();
        }
        let finish = &self.finish;
        expr!(|sum: f32, row: usize, column: usize| #finish(sum, T::ZERO, row, column).cast::<f32>())
    }
}

fn try_halves<T: MatmulElement<Accumulator = f32> + Half>(
    on: &Stream,
    problem: &Problem<T>,
    a: &DeviceSlice<T>,
    b: &DeviceSlice<T>,
    c: &mut DeviceSlice<T>,
) -> Result<bool> {
    let (Shape { m, n, k, transpose_a, transpose_b, .. }, device) = (problem.shape, on.device());
    let (capability, multiprocessors) = (device.properties().capability, device.properties().multiprocessors);
    let is_deep = k >= DEEP && 16 * m.div_ceil(HEIGHT) * n.div_ceil(SIDE) <= multiprocessors;
    if capability < Some((8, 0)) || m.max(n).max(k) > MOST_SIDE || is_deep {
        return Ok(false);
    }
    let may_pad = m.min(n).min(k) >= LEAST_PADDED_SIDE;
    let room =
        |matrix: &DeviceSlice<T>, size| if may_pad { Padded::for_matrix(on, matrix, size) } else { Ok(None) };
    let sizes = [tiles::corner(transpose_a, m, k), tiles::corner(!transpose_b, n, k)];
    let (mut a_room, mut b_room) = (room(a, sizes[0])?, room(b, sizes[1])?);
    let a = Rows::of(on, a, sizes[0][1], a_room.as_mut())?;
    let b = Rows::of(on, b, sizes[1][1], b_room.as_mut())?;
    if capability == Some((9, 0)) && a.is_aligned() && b.is_aligned() {
        if padding::is_aligned(c, n) {
            return by_warpgroups(on, problem, [a, b], c, n).map(|()| true);
        } else if let Some(mut copy) = room(c, [m, n])? {
            by_warpgroups(on, problem, [a, b], &mut copy.elements, copy.stride)?;
            return copy.copy_to(on, c).map(|()| true);
        }
    }
    warps::multiply(on, problem, [a, b], c).map(|()| true)
}

fn by_warpgroups<T: MatmulElement<Accumulator = f32> + Half>(
    on: &Stream,
    problem: &Problem<T>,
    factors: [Rows<'_, T>; 2],
    c: &mut DeviceSlice<T>,
    stride: usize,
) -> Result<()> {
    let shape @ Shape { m, n, k, transpose_a, transpose_b, .. } = problem.shape;
    let mut queue = |on: &Stream, &plan: &Plan| warpgroups::multiply(on, problem, plan, factors, c, stride);
    let has_whole_lines = factors.map(Rows::has_whole_lines);
    let plan = if problem.is_tuned {
        let class = (std::any::type_name::<T>(), [m.div_ceil(HEIGHT), n.div_ceil(SIDE), k.ilog2() as usize]);
        let tuner = Tuner::new("terrane-kernels matmul by warpgroups 1");
        let tuner = tuner.class((class, has_whole_lines, transpose_a, transpose_b, !problem.is_plain));
        *tuner.choose(on, &Vec::from_iter(Plan::all(shape)), &mut queue)?
    } else {
        Plan::best(shape, has_whole_lines, on.device().properties().multiprocessors)
    };
    queue(on, &plan)
}
