//! Integer arithmetic that says what happens on overflow.

use terrane_macros::twin;

use crate::lang::intrinsics as raw;
use crate::lang::number::Int;

/// Whether the quotient is one too great for its type.
#[twin]
fn quotient_overflows<T: Int>(dividend: T, divisor: T) -> bool {
    T::SIGNED && dividend == T::MIN && divisor == !T::ZERO
}

/// The divisor that gives a wrapped quotient and remainder with no fault.
#[twin]
fn tamed<T: Int>(dividend: T, divisor: T) -> T {
    if quotient_overflows(dividend, divisor) { T::ONE } else { divisor }
}

#[twin]
fn divides<T: Int>(dividend: T, divisor: T) -> bool {
    divisor != T::ZERO && !quotient_overflows(dividend, divisor)
}

#[twin]
pub(super) fn checked<T>((value, overflowed): (T, bool)) -> Option<T> {
    if overflowed { None } else { Some(value) }
}

/// The value, or if it overflowed the limit that it passed.
#[twin]
pub(super) fn saturated<T: Int>((value, overflowed): (T, bool), downwards: bool) -> T {
    let limit = if downwards { T::MIN } else { T::MAX };
    if overflowed { limit } else { value }
}

#[twin(OverflowMethods)]
impl<T: Int> T {
    fn wrapping_add(self, other: T) -> T {
        raw::wrapping_add(self, other)
    }

    fn wrapping_sub(self, other: T) -> T {
        raw::wrapping_sub(self, other)
    }

    fn wrapping_mul(self, other: T) -> T {
        raw::wrapping_mul(self, other)
    }

    fn wrapping_div(self, divisor: T) -> T {
        self / tamed(self, divisor)
    }

    fn wrapping_rem(self, divisor: T) -> T {
        self % tamed(self, divisor)
    }

    fn wrapping_neg(self) -> T {
        raw::wrapping_sub(T::ZERO, self)
    }

    fn wrapping_shl(self, by: u32) -> T {
        raw::wrapping_shl(self, by)
    }

    fn wrapping_shr(self, by: u32) -> T {
        raw::wrapping_shr(self, by)
    }

    fn wrapping_pow(self, exponent: u32) -> T {
        self.overflowing_pow(exponent).0
    }

    fn overflowing_add(self, other: T) -> (T, bool) {
        (raw::wrapping_add(self, other), raw::add_overflows(self, other))
    }

    fn overflowing_sub(self, other: T) -> (T, bool) {
        (raw::wrapping_sub(self, other), raw::sub_overflows(self, other))
    }

    fn overflowing_mul(self, other: T) -> (T, bool) {
        (raw::wrapping_mul(self, other), raw::mul_overflows(self, other))
    }

    fn overflowing_div(self, divisor: T) -> (T, bool) {
        (self.wrapping_div(divisor), quotient_overflows(self, divisor))
    }

    fn overflowing_rem(self, divisor: T) -> (T, bool) {
        (self.wrapping_rem(divisor), quotient_overflows(self, divisor))
    }

    fn overflowing_neg(self) -> (T, bool) {
        T::ZERO.overflowing_sub(self)
    }

    fn overflowing_shl(self, by: u32) -> (T, bool) {
        (raw::wrapping_shl(self, by), by >= T::BITS)
    }

    fn overflowing_shr(self, by: u32) -> (T, bool) {
        (raw::wrapping_shr(self, by), by >= T::BITS)
    }

    fn overflowing_pow(mut self, mut exponent: u32) -> (T, bool) {
        let (mut power, mut overflowed) = (T::ONE, false);
        loop {
            if exponent & 1 == 1 {
                overflowed |= raw::mul_overflows(power, self);
                power = raw::wrapping_mul(power, self);
            }
            exponent >>= 1;
            if exponent == 0 {
                return (power, overflowed);
            }
            overflowed |= raw::mul_overflows(self, self);
            self = raw::wrapping_mul(self, self);
        }
    }

    fn checked_add(self, other: T) -> Option<T> {
        checked(self.overflowing_add(other))
    }

    fn checked_sub(self, other: T) -> Option<T> {
        checked(self.overflowing_sub(other))
    }

    fn checked_mul(self, other: T) -> Option<T> {
        checked(self.overflowing_mul(other))
    }

    fn checked_div(self, divisor: T) -> Option<T> {
        if divides(self, divisor) { Some(self / divisor) } else { None }
    }

    fn checked_rem(self, divisor: T) -> Option<T> {
        if divides(self, divisor) { Some(self % divisor) } else { None }
    }

    fn checked_div_euclid(self, divisor: T) -> Option<T> {
        if divides(self, divisor) { Some(self.div_euclid(divisor)) } else { None }
    }

    fn checked_rem_euclid(self, divisor: T) -> Option<T> {
        if divides(self, divisor) { Some(self.rem_euclid(divisor)) } else { None }
    }

    fn checked_neg(self) -> Option<T> {
        checked(self.overflowing_neg())
    }

    fn checked_shl(self, by: u32) -> Option<T> {
        checked(self.overflowing_shl(by))
    }

    fn checked_shr(self, by: u32) -> Option<T> {
        checked(self.overflowing_shr(by))
    }

    fn checked_pow(self, exponent: u32) -> Option<T> {
        checked(self.overflowing_pow(exponent))
    }

    fn saturating_add(self, other: T) -> T {
        saturated(self.overflowing_add(other), T::SIGNED && other < T::ZERO)
    }

    fn saturating_sub(self, other: T) -> T {
        // With no wrapped value in it, the unsigned difference has a range that the passes can bound.
        if T::SIGNED {
            saturated(self.overflowing_sub(other), other > T::ZERO)
        } else {
            raw::wrapping_sub(self, self.min(other))
        }
    }

    fn saturating_mul(self, other: T) -> T {
        saturated(self.overflowing_mul(other), T::SIGNED && self ^ other < T::ZERO)
    }

    fn saturating_div(self, divisor: T) -> T {
        saturated(self.overflowing_div(divisor), false)
    }

    fn saturating_pow(self, exponent: u32) -> T {
        saturated(self.overflowing_pow(exponent), T::SIGNED && self < T::ZERO && exponent & 1 == 1)
    }
}
