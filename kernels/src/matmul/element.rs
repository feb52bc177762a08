//! The types that matrices can hold.

use half::{bf16, f16};
use terrane::prelude::*;
use terrane::{F8E4M3, F8E5M2, Result};

use super::mma::Mma;
use super::problem::Problem;
use super::{gradient, tensor};

/// The floats that [`matmul`](crate::matmul) multiplies: `f32`, `f64`, and the half crate's `f16` and `bf16`.
pub trait MatmulElement: Scalar + Sealed {
    /// The type in which products are summed, and which an epilogue takes and gives: `f32` for the halves, and
    /// otherwise the type itself.
    type Accumulator: Float;
}

/// What [`Matmul`](crate::Matmul) multiplies: each [`MatmulElement`], `i8`, [`F8E4M3`] and [`F8E5M2`].
#[diagnostic::on_unimplemented(note = "`Matmul` multiplies f32, f64, f16, bf16, i8, F8E4M3 and F8E5M2")]
pub trait MatmulInput: DeviceCopy + Sealed {
    /// The type in which products are summed, and which an epilogue takes and gives: `i32` for `i8`, `f64` for
    /// `f64`, and otherwise `f32`.
    type Accumulator: Scalar;
}

impl MatmulElement for f32 {
    type Accumulator = f32;
}

impl MatmulElement for f64 {
    type Accumulator = f64;
}

impl MatmulElement for f16 {
    type Accumulator = f32;
}

impl MatmulElement for bf16 {
    type Accumulator = f32;
}

impl<T: MatmulElement> MatmulInput for T {
    type Accumulator = <T as MatmulElement>::Accumulator;
}

impl MatmulInput for i8 {
    type Accumulator = i32;
}

impl MatmulInput for F8E4M3 {
    type Accumulator = f32;
}

impl MatmulInput for F8E5M2 {
    type Accumulator = f32;
}

/// All that the portable kernels ask of a factor's elements.
#[device]
pub trait Widen: DeviceCopy {
    const __ZERO: Self;

    /// The same value in the accumulator's type.
    fn __widen<S: Scalar>(self) -> S;
}

macro_rules! widen_by_cast {
    ($($scalar:ty)*) => {$(
        #[device]
        impl Widen for $scalar {
            const __ZERO: Self = <$scalar as Scalar>::ZERO;

            fn __widen<S: Scalar>(self) -> S {
                self.cast()
            }
        }
    )*};
}
widen_by_cast!(f32 f64 f16 bf16 i8);

macro_rules! widen_through_f32 {
    ($($float:ty)*) => {$(
        #[device]
        impl Widen for $float {
            const __ZERO: Self = <$float>::ZERO;

            fn __widen<S: Scalar>(self) -> S {
                self.to_f32().cast()
            }
        }
    )*};
}
widen_through_f32!(F8E4M3 F8E5M2);

pub trait Sealed: Mma {
    /// Queues the product on tensor cores and gives true, or gives false if they cannot take it.
    /// The slices hold their matrices, and neither a side nor the count of batches is zero.
    fn __try_tensor_cores<C: Scalar>(
        _on: &Stream,
        _problem: &Problem<Self, C>,
        _factors: [&DeviceSlice<Self>; 2],
        _c: &mut DeviceSlice<C>,
    ) -> Result<bool>
    where
        Self: MatmulInput,
    {
        Ok(false)
    }

    /// What queues the product as steps of a tape, if the type has gradients.
    fn __recorder<C: Scalar>() -> Option<Recorder<Self, C>>
    where
        Self: MatmulInput,
    {
        None
    }
}

type Recorder<T, C> = fn(&Stream, &Problem<T, C>, [&DeviceSlice<T>; 2], &mut DeviceSlice<C>) -> Result<()>;

impl Sealed for f64 {
    fn __recorder<C: Scalar>() -> Option<Recorder<Self, C>> {
        Some(gradient::record)
    }
}

impl Sealed for f32 {
    fn __recorder<C: Scalar>() -> Option<Recorder<Self, C>> {
        Some(gradient::record)
    }

    fn __try_tensor_cores<C: Scalar>(
        on: &Stream,
        problem: &Problem<Self, C>,
        factors: [&DeviceSlice<Self>; 2],
        c: &mut DeviceSlice<C>,
    ) -> Result<bool> {
        Ok(problem.is_tf32 && tensor::try_multiply(on, problem, factors, c)?)
    }
}

macro_rules! on_tensor_cores {
    ($try_multiply:path: $($input:ty)*) => {$(
        impl Sealed for $input {
            fn __try_tensor_cores<C: Scalar>(
                on: &Stream,
                problem: &Problem<Self, C>,
                factors: [&DeviceSlice<Self>; 2],
                c: &mut DeviceSlice<C>,
            ) -> Result<bool> {
                $try_multiply(on, problem, factors, c)
            }
        }
    )*};
}
on_tensor_cores!(tensor::try_multiply_halves: f16 bf16);
on_tensor_cores!(tensor::try_multiply: i8 F8E4M3 F8E5M2);
