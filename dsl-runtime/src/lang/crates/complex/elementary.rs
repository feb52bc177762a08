//! The elementary functions of `Complex`. Each takes its principal value by the crate's formula, and so has its
//! special values and branch cuts.

use super::common::*;

/// A small whole number.
#[twin]
fn whole<T: DeviceFloat, const N: u8>() -> T {
    host!((1..N).fold(T::one(), |sum, _| sum + T::one()))
}

/// `value` or its negative, as the sign of `sign` says.
#[twin]
fn with_sign_of<T: DeviceFloat>(sign: T, value: T) -> T {
    if sign.is_sign_positive() { value } else { -value }
}

#[twin]
fn real<T: DeviceFloat>(re: T) -> Complex<T> {
    Complex { re, im: T::zero() }
}

#[twin(ComplexOfFloat)]
#[inline(always)]
impl<T: DeviceFloat> Complex<T> {
    fn cis(angle: T) -> Complex<T> {
        Complex { re: angle.cos(), im: angle.sin() }
    }

    fn from_polar(radius: T, angle: T) -> Complex<T> {
        Complex::cis(angle) * radius
    }

    fn norm(self) -> T {
        self.re.hypot(self.im)
    }

    fn arg(self) -> T {
        self.im.atan2(self.re)
    }

    fn to_polar(self) -> (T, T) {
        (self.norm(), self.arg())
    }

    fn finv(self) -> Complex<T> {
        let norm = self.norm();
        self.conj() / norm / norm
    }

    fn fdiv(self, divisor: Complex<T>) -> Complex<T> {
        self * divisor.finv()
    }

    fn exp(self) -> Complex<T> {
        let Complex { re, im } = self;
        if re == T::neg_infinity() && !im.is_finite() {
            real(T::zero())
        } else if re == T::infinity() && !im.is_finite() {
            Complex { re, im: T::nan() }
        } else if (re == T::infinity() || re.is_nan()) && im == T::zero() {
            self
        } else {
            Complex::from_polar(re.exp(), im)
        }
    }

    fn expf(self, base: T) -> Complex<T> {
        Complex::from_polar(base.powf(self.re), self.im * base.ln())
    }

    fn ln(self) -> Complex<T> {
        Complex { re: self.norm().ln(), im: self.arg() }
    }

    fn log(self, base: T) -> Complex<T> {
        Complex { re: self.norm().log(base), im: self.arg() / base.ln() }
    }

    fn sqrt(self) -> Complex<T> {
        let Complex { re, im } = self;
        if im.is_zero() && re.is_sign_positive() {
            Complex { re: re.sqrt(), im }
        } else if im.is_zero() {
            Complex { re: T::zero(), im: with_sign_of(im, (-re).sqrt()) }
        } else if re.is_zero() {
            let side = (im.abs() / whole::<T, 2>()).sqrt();
            Complex { re: side, im: with_sign_of(im, side) }
        } else {
            Complex::from_polar(self.norm().sqrt(), self.arg() / whole::<T, 2>())
        }
    }

    fn cbrt(self) -> Complex<T> {
        let Complex { re, im } = self;
        let root_of_three = whole::<T, 3>().sqrt();
        if im.is_zero() && re.is_sign_positive() {
            Complex { re: re.cbrt(), im }
        } else if im.is_zero() {
            let short = (-re).cbrt() / whole::<T, 2>();
            Complex { re: short, im: with_sign_of(im, root_of_three * short) }
        } else if re.is_zero() {
            let short = im.abs().cbrt() / whole::<T, 2>();
            Complex { re: root_of_three * short, im: with_sign_of(im, short) }
        } else {
            Complex::from_polar(self.norm().cbrt(), self.arg() / whole::<T, 3>())
        }
    }

    fn powf(self, exponent: T) -> Complex<T> {
        if exponent.is_zero() {
            real(T::one())
        } else {
            Complex::from_polar(self.norm().powf(exponent), self.arg() * exponent)
        }
    }

    fn powc(self, exponent: Complex<T>) -> Complex<T> {
        if exponent == real(T::zero()) { real(T::one()) } else { (exponent * self.ln()).exp() }
    }

    fn sin(self) -> Complex<T> {
        Complex { re: self.re.sin() * self.im.cosh(), im: self.re.cos() * self.im.sinh() }
    }

    fn cos(self) -> Complex<T> {
        Complex { re: self.re.cos() * self.im.cosh(), im: -self.re.sin() * self.im.sinh() }
    }

    fn tan(self) -> Complex<T> {
        let Complex { re, im } = self + self;
        Complex { re: re.sin(), im: im.sinh() } / (re.cos() + im.cosh())
    }

    fn sinh(self) -> Complex<T> {
        swapped(swapped(self).sin())
    }

    fn cosh(self) -> Complex<T> {
        swapped(self).cos().conj()
    }

    fn tanh(self) -> Complex<T> {
        swapped(swapped(self).tan())
    }

    fn asin(self) -> Complex<T> {
        let i = Complex::<T>::i();
        -i * ((real(T::one()) - self * self).sqrt() + i * self).ln()
    }

    fn acos(self) -> Complex<T> {
        let i = Complex::<T>::i();
        -i * (i * (real(T::one()) - self * self).sqrt() + self).ln()
    }

    fn atan(self) -> Complex<T> {
        let i = Complex::<T>::i();
        if self == i || self == -i {
            Complex { re: T::zero(), im: with_sign_of(self.im, T::infinity()) }
        } else {
            log_ratio(i * self) / (real(whole::<T, 2>()) * i)
        }
    }

    fn asinh(self) -> Complex<T> {
        (self + (real(T::one()) + self * self).sqrt()).ln()
    }

    fn acosh(self) -> Complex<T> {
        let one = real(T::one());
        let two = real(whole::<T, 2>());
        two * (((self + one) / two).sqrt() + ((self - one) / two).sqrt()).ln()
    }

    fn atanh(self) -> Complex<T> {
        if self.re.abs() == T::one() && self.im == T::zero() {
            real(with_sign_of(self.re, T::infinity()))
        } else {
            log_ratio(self) / real(whole::<T, 2>())
        }
    }
}

/// The mirror image in the diagonal, which turns a circular function into a hyperbolic one.
#[twin]
fn swapped<T>(z: Complex<T>) -> Complex<T> {
    Complex { re: z.im, im: z.re }
}

/// The logarithm of `(1 + z) / (1 - z)`.
#[twin]
fn log_ratio<T: DeviceFloat>(z: Complex<T>) -> Complex<T> {
    (real(T::one()) + z).ln() - (real(T::one()) - z).ln()
}

#[twin(ComplexBases)]
#[inline(always)]
impl<T: DeviceFloat + originals::FloatConst> Complex<T> {
    fn exp2(self) -> Complex<T> {
        Complex::from_polar(self.re.exp2(), self.im * host!(T::LN_2()))
    }

    fn log2(self) -> Complex<T> {
        self.ln() / host!(T::LN_2())
    }

    fn log10(self) -> Complex<T> {
        self.ln() / host!(T::LN_10())
    }
}
