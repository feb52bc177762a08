//! Complex numbers.

use std::ops::{Add, Mul, Neg, Sub};
use terrane::prelude::*;

/// A complex number, for the host and for kernels. It has the layout of `[T; 2]`.
#[derive(Clone, Copy, Debug, Default, PartialEq, DeviceType)]
#[repr(C)]
pub struct Complex<T> {
    /// The real part.
    pub re: T,
    /// The imaginary part.
    pub im: T,
}

#[device]
impl<T: Float> Complex<T> {
    /// `re + im·i`.
    pub fn new(re: T, im: T) -> Self {
        Self { re, im }
    }

    /// The conjugate, `re − im·i`.
    pub fn conj(self) -> Self {
        Self { re: self.re, im: -self.im }
    }

    /// The square of the magnitude.
    pub fn norm_sqr(self) -> T {
        self.re * self.re + self.im * self.im
    }
}

#[device]
impl<T: Float> Add for Complex<T> {
    type Output = Self;

    fn add(self, other: Self) -> Self {
        Self { re: self.re + other.re, im: self.im + other.im }
    }
}

#[device]
impl<T: Float> Sub for Complex<T> {
    type Output = Self;

    fn sub(self, other: Self) -> Self {
        Self { re: self.re - other.re, im: self.im - other.im }
    }
}

#[device]
impl<T: Float> Mul for Complex<T> {
    type Output = Self;

    fn mul(self, other: Self) -> Self {
        Self { re: self.re * other.re - self.im * other.im, im: self.re * other.im + self.im * other.re }
    }
}

#[device]
impl<T: Float> Mul<T> for Complex<T> {
    type Output = Self;

    fn mul(self, factor: T) -> Self {
        Self { re: self.re * factor, im: self.im * factor }
    }
}

#[device]
impl<T: Float> Neg for Complex<T> {
    type Output = Self;

    fn neg(self) -> Self {
        Self { re: -self.re, im: -self.im }
    }
}
