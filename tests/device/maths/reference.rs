//! Exact values, and the distance from them in units in the last place.

use dashu_float::FBig;
use dashu_float::round::mode::HalfEven;

pub type Big = FBig<HalfEven>;

const PRECISION: usize = 96;

pub fn big(x: f64) -> Big {
    Big::try_from(x).expect("the number is finite").with_precision(PRECISION).value()
}

/// `exp(-x²) / √π`.
fn bell(x: &Big) -> Big {
    (-(x * x)).exp() / Big::pi(PRECISION).sqrt()
}

pub fn erf(x: &Big) -> Big {
    if x.to_f64().value().abs() > 2.5 {
        return if *x < Big::ZERO { erfc(&-x) - Big::ONE } else { Big::ONE - erfc(x) };
    }
    let ratio = x * x * 2u32;
    let series = (1..60u32).rev().fold(big(1.0), |sum, n| sum * &ratio / (2 * n + 1) + 1u32);
    series * x * 2u32 * bell(x)
}

pub fn erfc(x: &Big) -> Big {
    match x.to_f64().value() {
        ..-10.0 => big(2.0),
        ..=2.5 => Big::ONE - erf(x),
        30.0.. => Big::ZERO,
        // Laplace's continued fraction.
        _ => bell(x) / (1..80).rev().fold(x.clone(), |tail, n| big(f64::from(n) / 2.0) / tail + x),
    }
}

/// The distance from an `f64` to the exact value, which rounds to a finite number.
pub fn double_ulps(got: f64, exact: &Big) -> f64 {
    if !got.is_finite() {
        return f64::INFINITY;
    }
    let exponent = exact.repr().exponent() + exact.repr().digits() as isize - 53;
    ((big(got) - exact) >> exponent.max(-1074)).to_f64().value().abs()
}

/// The distance from an `f32` to a precise value. A wrong sign, NaN, zero or infinity is infinitely far.
#[terrane::device]
pub fn single_ulps(got: f32, precise: f64) -> f64 {
    let rounded = precise as f32;
    if got.is_nan() && precise.is_nan() {
        0.0
    } else if !got.is_finite() || !rounded.is_finite() || precise == 0.0 {
        if got.to_bits() == rounded.to_bits() { 0.0 } else { f64::INFINITY }
    } else if got.is_sign_negative() != precise.is_sign_negative() {
        f64::INFINITY
    } else {
        let binade = f64::from_bits(precise.to_bits() & f64::INFINITY.to_bits());
        (got as f64 - precise).abs() / (binade.max(f32::MIN_POSITIVE as f64) * f32::EPSILON as f64)
    }
}
