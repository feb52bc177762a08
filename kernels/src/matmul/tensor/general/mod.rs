//! Any product on tensor cores: with batches, strides, accumulation, and each type of factor and of result.

mod instances;
mod kernel;

use terrane::prelude::*;
use terrane::{Result, Tuner};

use super::{HEIGHT, NARROWEST, TensorInput};
use crate::matmul::copies::{Matrices, Scratch};
use crate::matmul::long::is_long_for_tensor_cores;
use crate::matmul::problem::Problem;
use crate::matmul::shape::Shape;
pub use instances::{Instance, with_any_layout, with_terms_across};
use instances::{Launch, layout};
use kernel::Options;

/// What the copy engine and `cp.async` need of each row's address.
const ALIGN: usize = 16;
/// With a shorter side, a copy of a factor costs more than tensor cores gain.
const LEAST_COPIED_SIDE: usize = 32;

/// A step has this many bytes of each line of a factor.
const STEP_BYTES: usize = 128;
/// The stages take this much, beside the outbox. On a GPU with less, the launch gives fewer.
const RING_BYTES: usize = 192 << 10;
/// The least that the outbox and the barriers take.
const OUTBOX_BYTES: usize = 18 << 10;

/// The cycles in which a block takes a step, for each width.
const STEP_CYCLES: [usize; 4] = [420, 590, 810, 1030];
/// The cycles in which it finishes and stores the narrowest part.
const STORE_CYCLES: usize = 400;

/// Queues the product and gives true, or gives false if its operands cannot be made to suit.
pub fn try_multiply<T: TensorInput, C: Scalar>(
    on: &Stream,
    problem: &Problem<T, C>,
    factors: [&DeviceSlice<T>; 2],
    c: &mut DeviceSlice<C>,
) -> Result<bool> {
    let mut shape @ Shape { m, n, k, batches, .. } = problem.shape;
    if layout(shape, [m, n], shape.c).may_overlap() {
        return Ok(false);
    }
    // Tensor cores transpose only halves. Other factors must have their terms across.
    let must_turn = [shape.transpose_a, !shape.transpose_b].map(|is_down| is_down && size_of::<T>() != 2);
    let factors = Matrices::factors(shape, factors);
    let mut copies: [Option<Scratch<T>>; 2] = [None, None];
    for (side, factor) in factors.iter().enumerate() {
        if factor.is_aligned(ALIGN) && !must_turn[side] {
            continue;
        }
        if m.min(n).min(k) >= LEAST_COPIED_SIDE {
            copies[side] =
                if must_turn[side] { factor.transposed(on)? } else { factor.padded(on, factor.size[0])? };
        }
        if copies[side].is_none() {
            return Ok(false);
        }
    }
    let [a, b] = [0, 1].map(|side| factors[side].or_copy(&copies[side]));
    shape.a = a.strides;
    shape.b = b.strides;
    shape.transpose_a ^= must_turn[0];
    shape.transpose_b ^= must_turn[1];

    let is_long = is_long_for_tensor_cores::<T::Accumulator, C>(k);
    let mut queue = |on: &Stream, &width: &usize| {
        let options = Options {
            stages: RING_BYTES / stage_bytes(width),
            is_long,
            is_plain: problem.is_plain,
            is_accumulating: problem.is_accumulating,
        };
        let [a, b] = [a, b].map(|factor| T::as_factors(factor.elements));
        T::instance(shape, width)(&Launch { shape, options, a, b, finish: &problem.finish }, on, c)
    };
    let device = on.device();
    let widths = widths(&device, is_long);
    let width = if problem.is_tuned {
        let types = [std::any::type_name::<T>(), std::any::type_name::<C>()];
        let sides = [batches.ilog2() as usize, m.div_ceil(HEIGHT), n.div_ceil(NARROWEST), k.ilog2() as usize];
        let options =
            [shape.transpose_a, shape.transpose_b, problem.is_plain, problem.is_accumulating, is_long];
        let tuner = Tuner::new("terrane-kernels matmul on tiles 1").class((types, sides, options));
        *tuner.choose(on, &widths, &mut queue)?
    } else {
        let cycles = |&width: &usize| cycles::<T>(shape, width, device.properties().multiprocessors);
        widths.into_iter().min_by_key(cycles).unwrap_or(NARROWEST)
    };
    queue(on, &width).map(|()| true)
}

fn stage_bytes(width: usize) -> usize {
    (HEIGHT + width) * STEP_BYTES
}

/// The widths for which the device has two stages, the widest first. A long sum needs registers for its totals.
fn widths(device: &Device, is_long: bool) -> Vec<usize> {
    let widest = if is_long { 2 } else { 4 };
    let room = device.properties().shared_bytes_per_block;
    let fits = |&width: &usize| width == NARROWEST || 2 * stage_bytes(width) + OUTBOX_BYTES <= room;
    (1..=widest).rev().map(|count| count * NARROWEST).filter(fits).collect()
}

/// A rough model. The widest parts are the most efficient, but may leave multiprocessors idle in the last round.
fn cycles<T>(Shape { m, n, k, batches, .. }: Shape, width: usize, multiprocessors: usize) -> usize {
    let rounds = (batches * m.div_ceil(HEIGHT) * n.div_ceil(width)).div_ceil(multiprocessors);
    let steps = k.div_ceil(STEP_BYTES / size_of::<T>());
    let count = width / NARROWEST;
    rounds.saturating_mul(steps * STEP_CYCLES[count - 1] + count * STORE_CYCLES)
}
