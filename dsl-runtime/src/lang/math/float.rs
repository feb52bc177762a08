//! The trait that makes code generic over floats.

use std::cmp::Ordering;
use std::mem::transmute_copy;
use std::num::FpCategory;

use super::special::Special;
use crate::lang::atomic::Atomic;
use crate::lang::float::PrecisionMethods;

macro_rules! float {
    ($($constant:ident)*; $($($name:ident($($param:ident: $ty:ty),*))* -> $result:ty;)*) => {
        /// `f32`, `f64` or a half, with the constants and methods that they share.
        ///
        /// The feature `half-2` adds `f16` and `bf16`. Their methods compute in `f32`, and round the result.
        ///
        /// ```
        /// use terrane::prelude::*;
        ///
        /// #[device]
        /// fn sigmoid<T: Float>(x: T) -> T {
        ///     (T::ONE + (-x).exp()).recip()
        /// }
        /// assert_eq!(sigmoid(0.0), 0.5);
        /// ```
        pub trait Float: PrecisionMethods + Special + Atomic {
            $(#[doc = concat!("As [`f32::", stringify!($constant), "`].")] const $constant: Self;)*
            $($(#[doc = concat!("As [`f32::", stringify!($name), "`].")] fn $name(self, $($param: $ty),*) -> $result;)*)*
            /// As [`f32::total_cmp`].
            fn total_cmp(&self, other: &Self) -> Ordering;
        }

        float!(@impl f32 $($constant)*; $($($name($($param: $ty),*) -> $result;)*)*);
        float!(@impl f64 $($constant)*; $($($name($($param: $ty),*) -> $result;)*)*);
    };
    (@impl $float:ident $($constant:ident)*; $($name:ident($($param:ident: $ty:ty),*) -> $result:ty;)*) => {
        impl Float for $float {
            $(const $constant: Self = $float::$constant;)*

            $(#[inline] fn $name(self, $($param: $ty),*) -> $result {
                self.$name($($param),*)
            })*

            #[inline]
            fn total_cmp(&self, other: &Self) -> Ordering {
                self.total_cmp(other)
            }
        }
    };
}

float! {
    EPSILON MIN_POSITIVE INFINITY NEG_INFINITY NAN;
    abs() signum() copysign(sign: Self) floor() ceil() trunc() round() round_ties_even() fract() -> Self;
    min(other: Self) max(other: Self) clamp(min: Self, max: Self) midpoint(other: Self) -> Self;
    mul_add(a: Self, b: Self) recip() div_euclid(divisor: Self) rem_euclid(divisor: Self) -> Self;
    next_up() next_down() to_degrees() to_radians() -> Self;
    sqrt() cbrt() hypot(other: Self) powi(n: i32) powf(n: Self) -> Self;
    exp() exp2() exp_m1() ln() log(base: Self) log2() log10() ln_1p() -> Self;
    sin() cos() tan() asin() acos() atan() atan2(x: Self) sinh() cosh() tanh() asinh() acosh() atanh() -> Self;
    sin_cos() -> (Self, Self);
    is_nan() is_infinite() is_finite() is_normal() is_subnormal() is_sign_positive() is_sign_negative() -> bool;
    classify() -> FpCategory;
}

macro_rules! constants {
    ($($name:ident)*) => {
        /// The constants of [`std::f32::consts`], for any [`Float`]. The prelude brings them into scope.
        ///
        /// They have a trait of their own so that `T::PI` means the `PI` of another of `T`'s bounds, if there is one.
        ///
        /// ```
        /// use terrane::prelude::*;
        ///
        /// #[device]
        /// fn area<T: Float>(radius: T) -> T {
        ///     T::PI * radius * radius
        /// }
        /// assert_eq!(area(1.0), std::f32::consts::PI);
        /// ```
        pub trait FloatConstants: Float {
            $(#[doc = concat!("As [`std::f32::consts::", stringify!($name), "`].")] const $name: Self;)*
        }

        impl<T: Float> FloatConstants for T {
            $(const $name: Self = in_precision(std::f32::consts::$name, std::f64::consts::$name);)*
        }
    };
}

constants! {
    PI TAU E SQRT_2 LN_2 LN_10 LOG2_E LOG2_10 LOG10_E LOG10_2
    FRAC_PI_2 FRAC_PI_3 FRAC_PI_4 FRAC_PI_6 FRAC_PI_8 FRAC_1_PI FRAC_2_PI FRAC_2_SQRT_PI FRAC_1_SQRT_2
}

/// A constant as a `T`, given in the two precisions of std.
const fn in_precision<T: Float>(single: f32, double: f64) -> T {
    // SAFETY: `Float` is sealed. Its types differ in size, but for the halves, which differ in their infinity.
    unsafe {
        match size_of::<T>() {
            #[cfg(feature = "half-2")]
            2 if transmute_copy::<T, half::f16>(&T::INFINITY).is_infinite() => {
                transmute_copy(&half::f16::from_f32_const(single))
            }
            #[cfg(feature = "half-2")]
            2 => transmute_copy(&half::bf16::from_f32_const(single)),
            4 => transmute_copy(&single),
            _ => transmute_copy(&double),
        }
    }
}
