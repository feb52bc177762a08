//! The twins of the methods of integers.

mod bits;
mod carrying;
mod overflow;
mod sign;

use terrane_macros::twin;

pub use bits::BitMethods;
pub use carrying::CarryingMethods;
pub use overflow::OverflowMethods;
pub use sign::{SignedMethods, UnsignedMethods};

use super::intrinsics as raw;
use super::number::Int;

#[twin(IntegerMethods)]
impl<T: Int> T {
    fn abs_diff(self, other: T) -> T::Unsigned {
        raw::convert(if self < other {
            raw::wrapping_sub(other, self)
        } else {
            raw::wrapping_sub(self, other)
        })
    }

    fn div_euclid(self, divisor: T) -> T {
        let quotient = self / divisor;
        if T::SIGNED && self % divisor < T::ZERO {
            raw::wrapping_add(quotient, if divisor < T::ZERO { T::ONE } else { !T::ZERO })
        } else {
            quotient
        }
    }

    fn rem_euclid(self, divisor: T) -> T {
        let rest = self % divisor;
        if T::SIGNED && rest < T::ZERO {
            raw::wrapping_add(rest, raw::convert(divisor.abs_diff(T::ZERO)))
        } else {
            rest
        }
    }

    fn midpoint(self, other: T) -> T {
        let unlike = self ^ other;
        let below = raw::wrapping_add(self & other, raw::wrapping_shr(unlike, 1));
        if T::SIGNED && below < T::ZERO { raw::wrapping_add(below, unlike & T::ONE) } else { below }
    }

    fn pow(self, exponent: u32) -> T {
        let (power, overflowed) = self.overflowing_pow(exponent);
        if raw::overflow_checks() {
            require!(!overflowed, "attempt to multiply with overflow");
        }
        power
    }

    fn ilog2(self) -> u32 {
        require!(self > T::ZERO, "argument of integer logarithm must be positive");
        raw::wrapping_sub(host!(T::BITS - 1), self.leading_zeros())
    }

    fn ilog10(self) -> u32 {
        self.ilog(raw::convert(10))
    }

    fn ilog(self, base: T) -> u32 {
        require!(base > T::ONE, "base of integer logarithm must be at least 2");
        require!(self > T::ZERO, "argument of integer logarithm must be positive");
        let (most, mut power, mut log) = (self / base, T::ONE, 0);
        while power <= most {
            power = raw::wrapping_mul(power, base);
            log = raw::wrapping_add(log, 1);
        }
        log
    }

    fn checked_ilog2(self) -> Option<u32> {
        if self > T::ZERO { Some(self.ilog2()) } else { None }
    }

    fn checked_ilog10(self) -> Option<u32> {
        if self > T::ZERO { Some(self.ilog10()) } else { None }
    }

    fn isqrt(self) -> T {
        require!(self >= T::ZERO, "argument of integer square root cannot be negative");
        // An `f64` holds such an integer exactly, and its root never rounds up to the next whole number.
        if T::BITS <= 32 {
            return raw::convert(raw::sqrt::<f64>(raw::convert(self)));
        }
        // Settles one bit of the root in each round.
        let (mut rest, mut root, mut bit) = (self, T::ZERO, raw::wrapping_shl(T::ONE, host!(T::BITS - 2)));
        while bit != T::ZERO {
            let trial = root | bit;
            root = raw::wrapping_shr(root, 1);
            if rest >= trial {
                rest = raw::wrapping_sub(rest, trial);
                root = root | bit;
            }
            bit = raw::wrapping_shr(bit, 2);
        }
        root
    }
}
