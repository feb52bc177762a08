//! The methods and number traits of `Complex` that need only arithmetic.

use super::common::*;
use crate::lang::crates::num_traits::functions::pow;

#[twin(ComplexNew)]
#[inline(always)]
impl<T> Complex<T> {
    fn new(re: T, im: T) -> Complex<T> {
        Complex { re, im }
    }
}

#[twin(ComplexOfNum)]
#[inline(always)]
impl<T: Part> Complex<T> {
    fn i() -> Complex<T> {
        Complex { re: T::zero(), im: T::one() }
    }

    fn norm_sqr(&self) -> T {
        self.re * self.re + self.im * self.im
    }

    fn scale(&self, factor: T) -> Complex<T> {
        *self * factor
    }

    fn unscale(&self, divisor: T) -> Complex<T> {
        *self / divisor
    }

    fn powu(&self, exponent: u32) -> Complex<T> {
        pow(*self, exponent as usize)
    }
}

#[twin(ComplexOfSigned)]
#[inline(always)]
impl<T: SignedPart> Complex<T> {
    fn conj(&self) -> Complex<T> {
        Complex { re: self.re, im: -self.im }
    }

    fn inv(&self) -> Complex<T> {
        let square = self.norm_sqr();
        self.conj() / square
    }

    fn powi(&self, exponent: i32) -> Complex<T> {
        let base = if exponent < 0 { ComplexOfSigned::inv(self) } else { *self };
        base.powu(exponent.unsigned_abs())
    }
}

#[twin(ComplexNorm)]
impl<T: DeviceSigned + Clone> Complex<T> {
    fn l1_norm(&self) -> T {
        T::abs(&self.re) + T::abs(&self.im)
    }
}

#[twin(ComplexClasses)]
impl<T: DeviceFloatCore> Complex<T> {
    fn is_nan(self) -> bool {
        self.re.is_nan() || self.im.is_nan()
    }

    fn is_infinite(self) -> bool {
        !self.is_nan() && !self.is_finite()
    }

    fn is_finite(self) -> bool {
        self.re.is_finite() && self.im.is_finite()
    }

    fn is_normal(self) -> bool {
        self.re.is_normal() && self.im.is_normal()
    }
}

#[twin]
impl<T: Part> DeviceZero for Complex<T> {
    fn is_zero(&self) -> bool {
        T::is_zero(&self.re) && T::is_zero(&self.im)
    }
}

impl<T: Part> DeviceOne for Complex<T> {}

/// A reference has no twin of this trait, which lookup could not tell from that of the inherent method.
#[twin]
impl<T: SignedPart> DeviceInv for Complex<T> {
    fn inv(self) -> Self {
        ComplexOfSigned::inv(&self)
    }
}

#[twin]
#[inline(always)]
impl<T: Part + originals::MulAdd<Output = T> + DeviceMulAdd> DeviceMulAdd for Complex<T> {
    fn mul_add(self, factor: Self, addend: Self) -> Self {
        Complex {
            re: self.re.mul_add(factor.re, addend.re) - self.im * factor.im,
            im: self.re.mul_add(factor.im, self.im.mul_add(factor.re, addend.im)),
        }
    }
}
