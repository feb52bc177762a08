//! Arithmetic on sums, which are `f32`, `f64` or `i32`. The integers wrap, as they do on tensor cores.

use terrane::prelude::*;

#[device]
pub fn is_integer<S: Scalar>() -> bool {
    0.5f32.cast::<S>() == S::ZERO
}

#[device]
pub fn add<S: Scalar>(a: S, b: S) -> S {
    if is_integer::<S>() { a.cast::<i32>().wrapping_add(b.cast()).cast() } else { a + b }
}

/// `a * b + sum`, rounded once.
#[device]
pub fn multiply_add<S: Scalar>(a: S, b: S, sum: S) -> S {
    if std::mem::size_of::<S>() == std::mem::size_of::<f64>() {
        a.cast::<f64>().mul_add(b.cast(), sum.cast()).cast()
    } else if is_integer::<S>() {
        a.cast::<i32>().wrapping_mul(b.cast()).wrapping_add(sum.cast()).cast()
    } else {
        a.cast::<f32>().mul_add(b.cast(), sum.cast()).cast()
    }
}

/// Each lane gets the sum of the whole warp's values.
#[device]
pub fn over_warp<S: Scalar>(value: S) -> S {
    warp::reduce(value, |a, b| add(a, b))
}
