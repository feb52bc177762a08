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

/// The sum of the values of so many `lanes` in a row, which is a power of two. The whole warp calls this together.
#[device]
pub fn over_lanes<S: Scalar>(mut value: S, lanes: usize) -> S {
    #[unroll]
    for bit in 0..lanes.ilog2() {
        value = add(value, warp::shuffle_xor(value, 1 << bit));
    }
    value
}
