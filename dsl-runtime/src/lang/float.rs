//! The twins of the methods of floats. `math/half.rs` has the halves' own.

use std::cmp::Ordering;
use std::num::FpCategory;
use std::ops::Neg;

use terrane_macros::{foreign, twin};

use super::intrinsics::{self as raw, fast_math};
use super::math::{Float, double, fast, single};
use super::number::Scalar;
use super::ops::{DeviceNeg, Remainder};

#[foreign]
#[derive(Clone, PartialEq)]
enum FpCategory {
    Nan,
    Infinite,
    Zero,
    Subnormal,
    Normal,
}

/// The methods that read the same in every precision.
#[twin(FloatMethods)]
impl<T: Float> T {
    /// Adding a half itself would carry the float just below a half up to one.
    fn round(self) -> T {
        (self + host!(0.5.cast::<T>().next_down()).copysign(self)).trunc()
    }

    fn fract(self) -> T {
        self - self.trunc()
    }

    fn signum(self) -> T {
        if self.is_nan() { self } else { T::ONE.copysign(self) }
    }

    fn clamp(self, min: T, max: T) -> T {
        assert!(min <= max, "min > max, or either was NaN. min = {:?}, max = {:?}", min, max);
        if self < min {
            min
        } else if self > max {
            max
        } else {
            self
        }
    }

    fn rem_euclid(self, divisor: T) -> T {
        let rest = self % divisor;
        if rest < T::ZERO { rest + divisor.abs() } else { rest }
    }

    fn sin(self) -> T {
        self.sin_cos().0
    }

    fn cos(self) -> T {
        self.sin_cos().1
    }

    fn next_down(self) -> T {
        -(-self).next_up()
    }

    fn is_nan(self) -> bool {
        self != self
    }

    fn is_infinite(self) -> bool {
        self.abs() == T::INFINITY
    }

    fn is_finite(self) -> bool {
        self.abs() < T::INFINITY
    }

    fn is_normal(self) -> bool {
        self.is_finite() && self.abs() >= T::MIN_POSITIVE
    }

    fn is_subnormal(self) -> bool {
        self != T::ZERO && self.abs() < T::MIN_POSITIVE
    }

    fn is_sign_positive(self) -> bool {
        !self.is_sign_negative()
    }

    fn classify(self) -> FpCategory {
        if self.is_normal() {
            FpCategory::Normal
        } else if self.is_subnormal() {
            FpCategory::Subnormal
        } else if self.is_finite() {
            FpCategory::Zero
        } else if self.is_nan() {
            FpCategory::Nan
        } else {
            FpCategory::Infinite
        }
    }
}

/// Declares and implements the methods that each precision computes for itself. The second list is
/// approximated for `f32` in a `fast_math` kernel.
macro_rules! precisions {
    (
        $($name:ident($($param:ident),*))*;
        $($switched:ident($($operand:ident),*) -> $result:ty),*
    ) => {
        #[twin]
        pub trait PrecisionMethods: Scalar + Neg<Output = Self> + DeviceNeg {
            fn abs(self) -> Self;
            fn copysign(self, sign: Self) -> Self;
            fn mul_add(self, a: Self, b: Self) -> Self;
            fn min(self, other: Self) -> Self;
            fn max(self, other: Self) -> Self;
            fn floor(self) -> Self;
            fn ceil(self) -> Self;
            fn trunc(self) -> Self;
            fn round_ties_even(self) -> Self;
            fn div_euclid(self, divisor: Self) -> Self;
            fn midpoint(self, other: Self) -> Self;
            fn to_degrees(self) -> Self;
            fn to_radians(self) -> Self;
            fn powi(self, n: i32) -> Self;
            fn is_sign_negative(self) -> bool;
            fn total_cmp(&self, other: &Self) -> Ordering;
            $(fn $name(self, $($param: Self),*) -> Self;)*
            $(fn $switched(self, $($operand: Self),*) -> $result;)*
        }

        precisions!(@one f32 i32 single $($name($($param),*))*; $(
            fn $switched(self, $($operand: Self),*) -> $result {
                if fast_math() { fast::$switched(self, $($operand),*) } else { single::$switched(self, $($operand),*) }
            }
        )*);

        precisions!(@one f64 i64 double $($name($($param),*))*; $(
            fn $switched(self, $($operand: Self),*) -> $result {
                double::$switched(self, $($operand),*)
            }
        )*);
    };
    (@one $float:ident $signed:ident $module:ident $($name:ident($($param:ident),*))*; $($switched:tt)*) => {
        #[twin]
        impl PrecisionMethods for $float {
            fn abs(self) -> Self {
                raw::abs(self)
            }

            fn copysign(self, sign: Self) -> Self {
                raw::copysign(self, sign)
            }

            fn mul_add(self, a: Self, b: Self) -> Self {
                raw::fma(self, a, b)
            }

            fn min(self, other: Self) -> Self {
                raw::float_min(self, other)
            }

            fn max(self, other: Self) -> Self {
                raw::float_max(self, other)
            }

            fn floor(self) -> Self {
                raw::floor(self)
            }

            fn ceil(self) -> Self {
                raw::ceil(self)
            }

            fn trunc(self) -> Self {
                raw::trunc(self)
            }

            fn round_ties_even(self) -> Self {
                raw::round_ties_even(self)
            }

            fn div_euclid(self, divisor: Self) -> Self {
                let quotient = (self / divisor).trunc();
                if self % divisor < 0.0 { quotient - $float::ONE.copysign(divisor) } else { quotient }
            }

            fn midpoint(self, other: Self) -> Self {
                let sum = self + other;
                if sum.is_finite() { sum * 0.5 } else { self * 0.5 + other * 0.5 }
            }

            fn to_degrees(self) -> Self {
                self * host!($float::ONE.to_degrees())
            }

            fn to_radians(self) -> Self {
                self * host!($float::ONE.to_radians())
            }

            /// Squares and multiplies in the host's order, so that the roundings agree.
            fn powi(self, n: i32) -> Self {
                let (mut product, mut square) = ($float::ONE, self);
                let mut bits = (if n < 0 { raw::wrapping_sub(0, n) } else { n }) as u32;
                while bits != 0 {
                    if bits & 1 != 0 {
                        product *= square;
                    }
                    square *= square;
                    bits >>= 1;
                }
                if n < 0 { $float::ONE / product } else { product }
            }

            fn is_sign_negative(self) -> bool {
                (self.to_bits() as $signed) < 0
            }

            fn total_cmp(&self, other: &Self) -> Ordering {
                let rank = |bits: $signed| if bits < 0 { bits ^ $signed::MAX } else { bits };
                rank(self.to_bits() as $signed).cmp(&rank(other.to_bits() as $signed))
            }

            $(fn $name(self, $($param: Self),*) -> Self {
                $module::$name(self, $($param),*)
            })*

            $($switched)*
        }

        #[twin]
        impl Remainder for $float {
            fn remainder(self, divisor: Self) -> Self {
                $module::remainder(self, divisor)
            }
        }
    };
}

precisions! {
    next_up() cbrt() hypot(y) exp_m1() ln_1p() log(base) asin() acos() atan() atan2(x)
    sinh() cosh() asinh() acosh() atanh();
    sqrt() -> Self, recip() -> Self, exp() -> Self, exp2() -> Self, ln() -> Self, log2() -> Self,
    log10() -> Self, powf(y) -> Self, sin_cos() -> (Self, Self), tan() -> Self, tanh() -> Self
}

macro_rules! bit_methods {
    ($($methods:ident: $float:ident $bits:ident $bytes:literal;)*) => {$(
        #[twin($methods)]
        impl $float {
            fn to_bits(self) -> $bits {
                raw::transmute(self)
            }

            fn from_bits(bits: $bits) -> $float {
                raw::transmute(bits)
            }

            fn to_le_bytes(self) -> [u8; $bytes] {
                raw::transmute(self)
            }

            fn from_le_bytes(bytes: [u8; $bytes]) -> $float {
                raw::transmute(bytes)
            }

            fn to_ne_bytes(self) -> [u8; $bytes] {
                raw::transmute(self)
            }

            fn from_ne_bytes(bytes: [u8; $bytes]) -> $float {
                raw::transmute(bytes)
            }

            fn to_be_bytes(self) -> [u8; $bytes] {
                raw::transmute(raw::swap_bytes(self.to_bits()))
            }

            fn from_be_bytes(bytes: [u8; $bytes]) -> $float {
                raw::transmute(raw::swap_bytes::<$bits>(raw::transmute(bytes)))
            }
        }
    )*};
}

bit_methods! {
    SingleBits: f32 u32 4;
    DoubleBits: f64 u64 8;
}
