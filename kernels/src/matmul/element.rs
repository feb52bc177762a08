//! The types that matrices can hold.

use half::{bf16, f16};
use terrane::Result;
use terrane::prelude::*;

use super::problem::Problem;
use super::tensor;

/// What [`matmul`](crate::matmul) multiplies: `f32`, `f64`, and the half crate's `f16` and `bf16`.
pub trait MatmulElement: Scalar + Sealed {
    /// The type in which products are summed, and which an epilogue takes and gives: `f32` for the halves, and
    /// otherwise the type itself.
    type Accumulator: Float;
}

pub trait Sealed: Sized {
    /// Queues the product on tensor cores and gives true, or gives false if they cannot take it.
    /// The slices have the lengths of their shapes, and none is empty.
    fn __try_tensor_cores(
        _on: &Stream,
        _problem: &Problem<Self>,
        _a: &DeviceSlice<Self>,
        _b: &DeviceSlice<Self>,
        _c: &mut DeviceSlice<Self>,
    ) -> Result<bool>
    where
        Self: MatmulElement,
    {
        Ok(false)
    }
}

macro_rules! floats {
    ($($float:ty)*) => {$(
        impl MatmulElement for $float {
            type Accumulator = Self;
        }

        impl Sealed for $float {}
    )*};
}
floats!(f32 f64);

macro_rules! halves {
    ($($half:ty)*) => {$(
        impl MatmulElement for $half {
            type Accumulator = f32;
        }

        impl Sealed for $half {
            fn __try_tensor_cores(
                on: &Stream,
                problem: &Problem<Self>,
                a: &DeviceSlice<Self>,
                b: &DeviceSlice<Self>,
                c: &mut DeviceSlice<Self>,
            ) -> Result<bool> {
                tensor::try_multiply(on, problem, a, b, c)
            }
        }
    )*};
}
halves!(f16 bf16);
