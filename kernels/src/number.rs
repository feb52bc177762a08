//! What kind of number a `Scalar` is.

use terrane::prelude::*;

#[device]
pub(crate) fn is_float<T: Scalar>() -> bool {
    0.5f32.cast::<T>() != T::ZERO
}

pub(crate) fn is_half<T: Scalar>() -> bool {
    is_float::<T>() && size_of::<T>() == 2
}

#[device]
#[allow(clippy::eq_op, reason = "a `Scalar` has no `is_nan`")]
pub(crate) fn is_nan<T: Scalar>(value: T) -> bool {
    value != value
}

#[device]
pub(crate) fn nan_or<T: Scalar>(integer: T) -> T {
    if is_float::<T>() { f32::NAN.cast() } else { integer }
}
