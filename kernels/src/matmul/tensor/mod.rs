//! Products on tensor cores.
//!
//! [`general`] takes every type and option, and is written with tiles. [`dense`] takes one product of halves with no
//! gaps. Its two kernels are written for one kind of GPU each, which makes them faster.

mod dense;
mod general;

use std::any::TypeId;

use half::{bf16, f16};
use terrane::prelude::*;
use terrane::tensor::Half;
use terrane::tile::{Factor, Tf32};
use terrane::{F8E4M3, F8E5M2, Result};

use super::MatmulInput;
use super::problem::Problem;
use super::shape::Shape;
use general::{Instance, with_any_layout, with_terms_across};

/// The kernels count rows, columns and tiles in 32 bits, with room for tiles that hang over an edge.
const MOST_COUNT: usize = 1 << 30;
/// From this many terms on, a product of few tiles is faster on the portable kernels, which share out the terms.
const DEEP: usize = 4096;

/// The rows of a block's part of `c`.
const HEIGHT: usize = 128;
/// The columns of such a part are a multiple of this.
const NARROWEST: usize = 64;

/// A type that tensor cores multiply.
pub trait TensorInput: MatmulInput {
    /// What tiles call it.
    type Factor: Factor<Sum = Self::Accumulator>;

    const LEAST_CAPABILITY: (u32, u32);

    fn as_factors(elements: &DeviceSlice<Self>) -> &DeviceSlice<Self::Factor>;

    /// The kernel for these layouts, and parts of `c` of this width.
    fn instance<C: Scalar>(shape: Shape, width: usize) -> Instance<Self::Factor, C>;
}

macro_rules! tensor_inputs {
    ($($input:ty: $factor:ty, $as_factors:expr, $least:expr, $instance:expr;)*) => {$(
        impl TensorInput for $input {
            type Factor = $factor;

            const LEAST_CAPABILITY: (u32, u32) = $least;

            fn as_factors(elements: &DeviceSlice<Self>) -> &DeviceSlice<$factor> {
                $as_factors(elements)
            }

            fn instance<C: Scalar>(shape: Shape, width: usize) -> Instance<$factor, C> {
                $instance(shape, width)
            }
        }
    )*};
}
tensor_inputs! {
    f16: f16, std::convert::identity, (8, 0), with_any_layout;
    bf16: bf16, std::convert::identity, (8, 0), with_any_layout;
    f32: Tf32, Tf32::slice, (8, 0), with_terms_across::<_, _, 32>;
    i8: i8, std::convert::identity, (8, 0), with_terms_across::<_, _, 128>;
    F8E4M3: F8E4M3, std::convert::identity, (8, 9), with_terms_across::<_, _, 128>;
    F8E5M2: F8E5M2, std::convert::identity, (8, 9), with_terms_across::<_, _, 128>;
}

/// Queues the product and gives true, or gives false to leave it to the portable kernels. No side is zero.
pub fn try_multiply<T: TensorInput, C: Scalar>(
    on: &Stream,
    problem: &Problem<T, C>,
    factors: [&DeviceSlice<T>; 2],
    c: &mut DeviceSlice<C>,
) -> Result<bool> {
    Ok(suits::<T>(&on.device(), problem.shape) && general::try_multiply(on, problem, factors, c)?)
}

/// The same for halves.
pub fn try_multiply_halves<T: TensorInput<Accumulator = f32> + Half, C: Scalar>(
    on: &Stream,
    problem: &Problem<T, C>,
    factors: [&DeviceSlice<T>; 2],
    c: &mut DeviceSlice<C>,
) -> Result<bool> {
    let device = on.device();
    let lengths = [factors[0].len(), factors[1].len(), c.len()];
    if device.is_gpu()
        && suits::<T>(&device, problem.shape)
        && problem.shape.is_one_dense_product(lengths)
        && !problem.is_accumulating
        && let Some(c) = same_type(c)
    {
        return dense::multiply(on, problem, factors, c).map(|()| true);
    }
    try_multiply(on, problem, factors, c)
}

/// The checker does as sm_90 does.
fn suits<T: TensorInput>(device: &Device, Shape { m, n, k, batches, .. }: Shape) -> bool {
    let properties = device.properties();
    let parts = batches * m.div_ceil(HEIGHT) * n.div_ceil(NARROWEST);
    let is_deep = k >= DEEP && 16 * parts <= properties.multiprocessors;
    properties.capability.is_none_or(|capability| capability >= T::LEAST_CAPABILITY)
        && m.max(n).max(k).max(parts) <= MOST_COUNT
        && !is_deep
}

fn same_type<C: DeviceCopy, T: DeviceCopy>(slice: &mut DeviceSlice<C>) -> Option<&mut DeviceSlice<T>> {
    // SAFETY: the two types are one.
    (TypeId::of::<C>() == TypeId::of::<T>())
        .then(|| unsafe { &mut *(std::ptr::from_mut(slice) as *mut DeviceSlice<T>) })
}
