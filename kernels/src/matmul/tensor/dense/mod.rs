//! One product of halves with no gaps, whose results have the factors' type.

mod operand;
mod plan;
mod results;
mod tiles;
mod warpgroups;
mod warps;

use terrane::prelude::*;
use terrane::tensor::Half;
use terrane::{Result, Tuner};

use super::{HEIGHT, TensorInput};
use crate::matmul::CACHE_LINE_BYTES;
use crate::matmul::copies::{Matrices, Scratch};
use crate::matmul::finish::{Epilogue, unchanged};
use crate::matmul::problem::Problem;
use crate::matmul::shape::Shape;
use plan::Plan;
use tiles::SIDE;

/// With sides this long, aligned copies of the matrices cost less than they gain.
const LEAST_PADDED_SIDE: usize = 192;
/// What tensor maps need of each row's address.
const ALIGN: usize = 16;

/// What both kernels take.
struct Product<'a, T> {
    shape: Shape,
    factors: [Matrices<'a, T>; 2],
    epilogue: Epilogue<f32>,
}

/// `C` is `T`.
pub fn multiply<T: TensorInput<Accumulator = f32> + Half, C: Scalar>(
    on: &Stream,
    problem: &Problem<T, C>,
    factors: [&DeviceSlice<T>; 2],
    c: &mut DeviceSlice<T>,
) -> Result<()> {
    let shape @ Shape { m, n, k, .. } = problem.shape;
    let may_pad = m.min(n).min(k) >= LEAST_PADDED_SIDE;
    let [a, b] = Matrices::factors(shape, factors);
    let pad = |factor: Matrices<'_, T>| {
        if may_pad && !factor.is_aligned(ALIGN) { factor.padded(on, factor.size[0]) } else { Ok(None) }
    };
    let copies = [pad(a)?, pad(b)?];
    let factors = [a.or_copy(&copies[0]), b.or_copy(&copies[1])];
    let finish = &problem.finish;
    let epilogue = if problem.is_plain {
        unchanged()
    } else {
        expr!(|sum: f32, row: usize, column: usize| #finish(sum, C::ZERO, row, column).cast::<f32>())
    };
    let product = Product { shape, factors, epilogue };

    let has_warpgroups = on.device().properties().capability == Some((9, 0));
    if has_warpgroups && factors.iter().all(|factor| factor.is_aligned(ALIGN)) {
        let results = Matrices { elements: &*c, strides: shape.c, batches: 1, size: [m, n] };
        if results.is_aligned(ALIGN) {
            return by_warpgroups(on, problem, &product, c, n);
        }
        // SAFETY: the product writes each element that is copied.
        if may_pad && let Some(mut copy) = unsafe { Scratch::new(on, 1, [m, n])? } {
            by_warpgroups(on, problem, &product, &mut copy.elements, copy.strides.row)?;
            let results =
                Matrices { elements: &copy.elements, strides: copy.strides, batches: 1, size: [m, n] };
            return results.copy_to(on, c, [m, n]);
        }
    }
    warps::multiply(on, &product, c)
}

fn by_warpgroups<T: TensorInput + Half, C>(
    on: &Stream,
    problem: &Problem<T, C>,
    product: &Product<'_, T>,
    c: &mut DeviceSlice<T>,
    stride: usize,
) -> Result<()> {
    let shape @ Shape { m, n, k, transpose_a, transpose_b, .. } = problem.shape;
    let mut queue = |on: &Stream, &plan: &Plan| warpgroups::multiply(on, product, plan, c, stride);
    let has_whole_lines = product.factors.map(|factor| factor.is_aligned(CACHE_LINE_BYTES));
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
