//! The methods that only signed or only unsigned integers have.

use terrane_macros::twin;

use super::overflow::{checked, saturated};
use crate::lang::intrinsics as raw;
use crate::lang::number::{Signed, Unsigned};

#[twin(SignedMethods)]
impl<T: Signed> T {
    fn abs(self) -> T {
        if self < T::ZERO { -self } else { self }
    }

    fn unsigned_abs(self) -> T::Unsigned {
        raw::convert(self.wrapping_abs())
    }

    fn wrapping_abs(self) -> T {
        if self < T::ZERO { self.wrapping_neg() } else { self }
    }

    fn overflowing_abs(self) -> (T, bool) {
        (self.wrapping_abs(), self == T::MIN)
    }

    fn checked_abs(self) -> Option<T> {
        checked(self.overflowing_abs())
    }

    fn saturating_abs(self) -> T {
        saturated(self.overflowing_abs(), false)
    }

    fn saturating_neg(self) -> T {
        T::ZERO.saturating_sub(self)
    }

    fn signum(self) -> T {
        raw::wrapping_sub(raw::convert(self > T::ZERO), raw::convert(self < T::ZERO))
    }

    fn is_positive(self) -> bool {
        self > T::ZERO
    }

    fn is_negative(self) -> bool {
        self < T::ZERO
    }

    fn cast_unsigned(self) -> T::Unsigned {
        raw::convert(self)
    }

    fn wrapping_add_unsigned(self, other: T::Unsigned) -> T {
        raw::wrapping_add(self, raw::convert(other))
    }

    fn wrapping_sub_unsigned(self, other: T::Unsigned) -> T {
        raw::wrapping_sub(self, raw::convert(other))
    }

    fn checked_add_unsigned(self, other: T::Unsigned) -> Option<T> {
        let sum = self.wrapping_add_unsigned(other);
        checked((sum, sum < self))
    }

    fn checked_sub_unsigned(self, other: T::Unsigned) -> Option<T> {
        let difference = self.wrapping_sub_unsigned(other);
        checked((difference, difference > self))
    }
}

#[twin(UnsignedMethods)]
impl<T: Unsigned> T {
    fn div_ceil(self, divisor: T) -> T {
        raw::wrapping_add(self / divisor, raw::convert(self % divisor != T::ZERO))
    }

    fn is_multiple_of(self, divisor: T) -> bool {
        if divisor == T::ZERO { self == T::ZERO } else { self % divisor == T::ZERO }
    }

    fn next_multiple_of(self, divisor: T) -> T {
        self + to_multiple(self, divisor)
    }

    fn checked_next_multiple_of(self, divisor: T) -> Option<T> {
        if divisor == T::ZERO { None } else { self.checked_add(to_multiple(self, divisor)) }
    }

    fn is_power_of_two(self) -> bool {
        raw::count_ones(self) == T::ONE
    }

    fn next_power_of_two(self) -> T {
        below_next_power(self) + T::ONE
    }

    fn checked_next_power_of_two(self) -> Option<T> {
        below_next_power(self).checked_add(T::ONE)
    }

    fn cast_signed(self) -> T::Signed {
        raw::convert(self)
    }

    fn wrapping_add_signed(self, other: T::Signed) -> T {
        raw::wrapping_add(self, raw::convert(other))
    }

    fn overflowing_add_signed(self, other: T::Signed) -> (T, bool) {
        let sum = self.wrapping_add_signed(other);
        (sum, (sum < self) != other.is_negative())
    }

    fn checked_add_signed(self, other: T::Signed) -> Option<T> {
        checked(self.overflowing_add_signed(other))
    }

    fn saturating_add_signed(self, other: T::Signed) -> T {
        saturated(self.overflowing_add_signed(other), other.is_negative())
    }
}

/// How far `value` is below a multiple of `divisor`.
#[twin]
fn to_multiple<T: Unsigned>(value: T, divisor: T) -> T {
    let rest = value % divisor;
    if rest == T::ZERO { rest } else { raw::wrapping_sub(divisor, rest) }
}

#[twin]
fn below_next_power<T: Unsigned>(value: T) -> T {
    T::MAX.unbounded_shr(value.saturating_sub(T::ONE).leading_zeros())
}
