//! A row's mean and variance, by the corrected two-pass algorithm.
//!
//! The first pass finds a rough mean and the greatest magnitude. The second sums the deviations from that mean,
//! and their squares. The deviations are scaled by a power of two, so that no square overflows or vanishes.
//! Their own mean is the error of the rough one, and is taken off too.

use terrane::math::rsqrt;
use terrane::prelude::*;

/// What all rows have in common.
#[derive(Clone, Copy, DeviceType)]
pub(super) struct Constants<A> {
    pub cols: A,
    pub inverse_cols: A,
    pub root_epsilon: A,
}

impl<A: Float> Constants<A> {
    pub fn new(cols: usize, epsilon: f64) -> Self {
        Self {
            cols: cols.cast(),
            inverse_cols: (cols as f64).recip().cast(),
            root_epsilon: epsilon.sqrt().cast(),
        }
    }
}

/// The total of the first pass.
#[derive(Clone, Copy, DeviceType)]
pub(super) struct Estimate<A> {
    mean: A,
    magnitude: A,
}

#[device]
impl<A: Float> Estimate<A> {
    pub fn zero() -> Self {
        Estimate { mean: A::ZERO, magnitude: A::ZERO }
    }

    pub fn with(self, value: A, inverse_cols: A) -> Self {
        Estimate { mean: value.mul_add(inverse_cols, self.mean), magnitude: self.magnitude.max(value.abs()) }
    }

    pub fn plus(self, other: Self) -> Self {
        Estimate { mean: self.mean + other.mean, magnitude: self.magnitude.max(other.magnitude) }
    }

    pub fn frame(self, is_centred: bool, constants: Constants<A>) -> Frame<A> {
        let scale = scale_for(self.magnitude.max(constants.root_epsilon));
        // Rounding can take the mean of the greatest numbers to infinity.
        let mean = self.mean.max(-self.magnitude).min(self.magnitude);
        Frame { scale, centre: if is_centred { mean * scale } else { A::ZERO } }
    }
}

/// The power of two that brings `magnitude` into `1.0..2.0`, or as near as a normal number can.
#[device]
fn scale_for<A: Float>(magnitude: A) -> A {
    let magnitude = magnitude.max(A::MIN_POSITIVE).min(A::MIN_POSITIVE.recip());
    // Infinity has all the bits of the exponent, and those of 1 are its bias.
    if const { size_of::<A>() == 8 } {
        let exponent = magnitude.cast::<f64>().to_bits() & f64::INFINITY.to_bits();
        f64::from_bits(2 * 1f64.to_bits() - exponent).cast()
    } else {
        let exponent = magnitude.cast::<f32>().to_bits() & f32::INFINITY.to_bits();
        f32::from_bits(2 * 1f32.to_bits() - exponent).cast()
    }
}

/// How the second pass sees a row's elements.
#[derive(Clone, Copy, DeviceType)]
pub(super) struct Frame<A> {
    pub scale: A,
    centre: A,
}

#[device]
impl<A: Float> Frame<A> {
    pub fn deviation(self, value: A) -> A {
        value.mul_add(self.scale, -self.centre)
    }
}

/// The total of the second pass.
#[derive(Clone, Copy, DeviceType)]
pub(super) struct Sums<A> {
    deviations: A,
    squares: A,
}

#[device]
impl<A: Float> Sums<A> {
    pub fn zero() -> Self {
        Sums { deviations: A::ZERO, squares: A::ZERO }
    }

    pub fn with(self, deviation: A) -> Self {
        Sums { deviations: self.deviations + deviation, squares: deviation.mul_add(deviation, self.squares) }
    }

    pub fn plus(self, other: Self) -> Self {
        Sums { deviations: self.deviations + other.deviations, squares: self.squares + other.squares }
    }

    pub fn moments(self, is_centred: bool, frame: Frame<A>, constants: Constants<A>) -> Moments<A> {
        // A true division, so that equal elements have no deviation at all.
        let mean = if is_centred { self.deviations / constants.cols } else { A::ZERO };
        let variance = self.deviations.mul_add(-mean, self.squares) * constants.inverse_cols;
        // Unlike `max`, this keeps a NaN.
        let variance = if variance < A::ZERO { A::ZERO } else { variance };
        let root_epsilon = constants.root_epsilon * frame.scale;
        let epsilon = root_epsilon.mul_add(root_epsilon, A::MIN_POSITIVE);
        Moments { mean, inverse_spread: rsqrt(variance + epsilon) }
    }
}

/// Those of a row's deviations.
#[derive(Clone, Copy, DeviceType)]
pub(super) struct Moments<A> {
    mean: A,
    pub inverse_spread: A,
}

#[device]
impl<A: Float> Moments<A> {
    pub fn normalise(self, deviation: A) -> A {
        (deviation - self.mean) * self.inverse_spread
    }
}
