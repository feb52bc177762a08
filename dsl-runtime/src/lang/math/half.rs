//! `f16` and `bf16` as [`Float`]s. Each function computes in `f32`, and rounds its result to the half.

use std::cmp::Ordering;
use std::num::FpCategory;

use ::half::{bf16, f16};
use terrane_macros::{library, twin};

use super::Float;
use super::special::{Special, erf, erfc, rsqrt};
use crate::lang::float::PrecisionMethods;
use crate::lang::half::{Half, SIGN};
use crate::lang::simt::{greatest, least};

/// The methods that the half crate has itself, for the host.
macro_rules! inherent {
    ($($($name:ident($($param:ident),*))* -> $result:ty;)*) => {$($(
        #[inline]
        fn $name(self, $($param: Self),*) -> $result {
            self.$name($($param),*)
        }
    )*)*};
}

/// The first list has a twin in `PrecisionMethods`. Kernels build the second from those, with the same results.
macro_rules! halves {
    ($($t:ident)*; $twinned:tt $derived:tt) => {$(halves!(@one $t $twinned $derived);)*};
    (@one $t:ident [$($name:ident($($param:ident),*))*] [$($derived:ident($($operand:ident),*))*]) => {
        impl Float for $t {
            const EPSILON: Self = Self::EPSILON;
            const MIN_POSITIVE: Self = Self::MIN_POSITIVE;
            const INFINITY: Self = Self::INFINITY;
            const NEG_INFINITY: Self = Self::NEG_INFINITY;
            const NAN: Self = Self::NAN;

            inherent! {
                signum() copysign(sign) min(other) max(other) clamp(min, max) -> Self;
                is_nan() is_infinite() is_finite() is_normal() is_sign_positive() is_sign_negative() -> bool;
                classify() -> FpCategory;
            }

            $(#[inline] fn $name(self, $($param: Self),*) -> Self {
                Self::from_f32(self.to_f32().$name($($param.to_f32()),*))
            })*

            $(#[inline] fn $derived(self, $($operand: Self),*) -> Self {
                Self::from_f32(self.to_f32().$derived($($operand.to_f32()),*))
            })*

            fn abs(self) -> Self {
                self.copysign(Self::ONE)
            }

            fn powi(self, n: i32) -> Self {
                Self::from_f32(self.to_f32().powi(n))
            }

            fn sin_cos(self) -> (Self, Self) {
                (self.sin(), self.cos())
            }

            fn next_up(self) -> Self {
                if self.is_nan() { self } else { Self::from_bits(bits_above(self.to_bits(), Self::EXPONENT)) }
            }

            fn next_down(self) -> Self {
                -(-self).next_up()
            }

            fn is_subnormal(self) -> bool {
                self.classify() == FpCategory::Subnormal
            }

            fn total_cmp(&self, other: &Self) -> Ordering {
                self.total_cmp(other)
            }
        }

        #[twin]
        impl PrecisionMethods for $t {
            $(fn $name(self, $($param: Self),*) -> Self {
                $t::narrow(self.widen().$name($($param.widen()),*))
            })*

            fn abs(self) -> Self {
                $t::from_bits(self.to_bits() & !SIGN)
            }

            fn copysign(self, sign: Self) -> Self {
                $t::from_bits(self.to_bits() & !SIGN | sign.to_bits() & SIGN)
            }

            fn min(self, other: Self) -> Self {
                least(self, other)
            }

            fn max(self, other: Self) -> Self {
                greatest(self, other)
            }

            fn powi(self, n: i32) -> Self {
                $t::narrow(self.widen().powi(n))
            }

            fn sin_cos(self) -> (Self, Self) {
                let (sin, cos) = self.widen().sin_cos();
                ($t::narrow(sin), $t::narrow(cos))
            }

            fn next_up(self) -> Self {
                if self.is_nan() { self } else { $t::from_bits(bits_above(self.to_bits(), $t::EXPONENT)) }
            }

            fn is_sign_negative(self) -> bool {
                self.to_bits() & SIGN != 0
            }

            fn total_cmp(&self, other: &Self) -> Ordering {
                let rank = |bits: i16| if bits < 0 { bits ^ i16::MAX } else { bits };
                rank(self.to_bits() as i16).cmp(&rank(other.to_bits() as i16))
            }
        }

        #[library]
        impl Special for $t {
            fn __erf_of(x: $t) -> $t {
                $t::from_f32(erf(x.to_f32()))
            }

            fn __erfc_of(x: $t) -> $t {
                $t::from_f32(erfc(x.to_f32()))
            }

            fn __rsqrt_of(x: $t) -> $t {
                $t::from_f32(rsqrt(x.to_f32()))
            }
        }
    };
}

halves! {
    f16 bf16;
    [
        floor() ceil() trunc() round_ties_even() mul_add(a, b) recip() div_euclid(divisor) midpoint(other)
        to_degrees() to_radians() sqrt() cbrt() hypot(other) powf(n) exp() exp2() exp_m1() ln() log(base) log2()
        log10() ln_1p() tan() asin() acos() atan() atan2(x) sinh() cosh() tanh() asinh() acosh() atanh()
    ]
    [round() fract() rem_euclid(divisor) sin() cos()]
}

/// The bits of the least half above one that is no NaN, given those of the positive infinity.
#[library]
fn bits_above(bits: u16, infinity: u16) -> u16 {
    if bits == infinity {
        bits
    } else if bits == SIGN {
        1
    } else if bits & SIGN == 0 {
        bits + 1
    } else {
        bits - 1
    }
}
