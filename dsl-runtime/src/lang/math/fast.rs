//! The GPU's approximations for `f32`, each of one to three instructions.
//!
//! The GPU may take subnormal arguments and results as zero. The CPU and the host compute these at least as
//! accurately, so the bits differ between devices. The errors given are the GPU's.

use std::f32::consts::{LN_2, LOG2_E, LOG10_2};

use terrane_macros::{intrinsic, library};

macro_rules! instructions {
    ($($(#[$doc:meta])* $primitive:ident: fn $name:ident($($param:ident),*) $on_host:block)*) => {$(
        #[intrinsic(Primitive(Primitive::$primitive))]
        $(#[$doc])*
        pub fn $name($($param: f32),*) -> f32 $on_host
    )*};
}

instructions! {
    /// `2^x`, to a relative error of 3e-7.
    FastExp2: fn exp2(x) { x.exp2() }
    /// The binary logarithm. The error is 4e-7: absolute for results below 1, and relative above.
    FastLog2: fn log2(x) { x.log2() }
    /// The sine, to an absolute error of 1e-6 within ±π. The error grows with `x`.
    FastSin: fn sin(x) { x.sin() }
    /// The cosine, as accurate as [`sin()`].
    FastCos: fn cos(x) { x.cos() }
    /// The hyperbolic tangent, to an error of 5e-4.
    FastTanh: fn tanh(x) { x.tanh() }
    /// `√x`, to a relative error of 3e-7.
    FastSqrt: fn sqrt(x) { x.sqrt() }
    /// `1 / √x`, to a relative error of 3e-7.
    FastRsqrt: fn rsqrt(x) { x.sqrt().recip() }
    /// `1 / x`, to a relative error of 3e-7.
    FastRecip: fn recip(x) { x.recip() }
    /// `x / y`, to a relative error of 3e-7. Zero if `|y|` is above 2^126.
    FastDiv: fn div(x, y) { x / y }
}

/// `e^x`, to a relative error of 1e-6 within ±10. The error grows with `x`.
#[library]
pub fn exp(x: f32) -> f32 {
    exp2(x * LOG2_E)
}

/// The natural logarithm, as accurate as [`log2()`].
#[library]
pub fn ln(x: f32) -> f32 {
    log2(x) * LN_2
}

/// The decimal logarithm, as accurate as [`log2()`].
#[library]
pub fn log10(x: f32) -> f32 {
    log2(x) * LOG10_2
}

/// `x^y`, as `exp2(y * log2(x))`. So it is NaN for any negative `x`, and for `0^0`.
#[library]
pub fn powf(x: f32, y: f32) -> f32 {
    exp2(y * log2(x))
}

/// [`sin()`] and [`cos()`].
#[library]
pub fn sin_cos(x: f32) -> (f32, f32) {
    (sin(x), cos(x))
}

/// The tangent, as [`sin()`] over [`cos()`].
#[library]
pub fn tan(x: f32) -> f32 {
    div(sin(x), cos(x))
}
