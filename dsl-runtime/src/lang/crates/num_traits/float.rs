//! `Float` and `FloatCore`.

use std::num::FpCategory;

use super::basic::{DeviceNum, excess};
use super::cast::DeviceNumCast;
use super::common::*;
use super::functions::clamp;

/// The significand, exponent and sign, which multiply to the value.
#[twin]
fn decode<T: crate::Float>(value: T) -> (u64, i16, i8) {
    let (bits, fraction_bits, bias) = if host!(size_of::<T>() <= 4) {
        (value.abs().cast::<f32>().to_bits() as u64, 23, 127)
    } else {
        (value.abs().cast::<f64>().to_bits(), 52, 1023)
    };
    let exponent = bits >> fraction_bits;
    let fraction = bits ^ exponent << fraction_bits;
    let significand = if exponent == 0 { fraction << 1 } else { fraction | 1 << fraction_bits };
    let sign = if PrecisionMethods::is_sign_negative(value) { -1 } else { 1 };
    (significand, exponent as i16 - bias - fraction_bits, sign)
}

/// Declares a trait's twin, and implements it for the floats, whose methods are those of `terrane::Float`.
macro_rules! float_trait {
    (
        $device:ident: $original:ident;
        constants: $($constant:ident)*;
        $($twins:ident: $($name:ident($($parameter:ident: $ty:ty),*) -> $result:ty),*;)*
        @defaults { $($defaults:tt)* }
        @overrides { $($overrides:tt)* }
    ) => {
        #[twin]
        #[diagnostic::on_unimplemented(
            message = "the float methods of `{Self}` are not device code",
            note = "put `#[device]` on the `impl`; on the host, give a type parameter the bound `terrane::Float` too"
        )]
        pub trait $device: original::$original + DeviceNum + DeviceNumCast + DevicePartialOrd + DeviceNeg + DeviceClone {
            $(fn $constant() -> Self {
                host!(<Self as original::$original>::$constant())
            })*

            $($(fn $name(self, $($parameter: $ty),*) -> $result;)*)*
            fn integer_decode(self) -> (u64, i16, i8);

            fn is_subnormal(self) -> bool {
                $device::classify(self) == FpCategory::Subnormal
            }

            fn clamp(self, min: Self, max: Self) -> Self {
                clamp(self, min, max)
            }

            $($defaults)*
        }

        #[twin]
        impl<T: crate::Float + original::$original> $device for T {
            $($(fn $name(self, $($parameter: $ty),*) -> $result {
                same_as!($twins::$name)
            })*)*

            fn integer_decode(self) -> (u64, i16, i8) {
                same_as!(decode)
            }

            fn clamp(self, min: T, max: T) -> T {
                same_as!(FloatMethods::clamp)
            }

            $($overrides)*
        }
    };
}

/// Adds what both traits have.
macro_rules! float_traits {
    ($($device:ident: $original:ident { $($own:tt)* })*) => {$(
        float_trait! {
            $device: $original;
            constants: nan infinity neg_infinity neg_zero min_value min_positive_value epsilon max_value;
            FloatMethods: round() -> Self, fract() -> Self, signum() -> Self,
                is_nan() -> bool, is_infinite() -> bool, is_finite() -> bool, is_normal() -> bool,
                is_sign_positive() -> bool, classify() -> FpCategory;
            PrecisionMethods: floor() -> Self, ceil() -> Self, trunc() -> Self, abs() -> Self, powi(n: i32) -> Self,
                min(other: Self) -> Self, max(other: Self) -> Self, is_sign_negative() -> bool, recip() -> Self;
            $($own)*
        }
    )*};
}

float_traits! {
    DeviceFloatCore: FloatCore {
        PrecisionMethods: to_degrees() -> Self, to_radians() -> Self;
        @defaults {}
        @overrides {}
    }

    DeviceFloat: Float {
        FloatMethods: sin() -> Self, cos() -> Self;
        PrecisionMethods: sqrt() -> Self, cbrt() -> Self, hypot(other: Self) -> Self, powf(n: Self) -> Self,
            exp() -> Self, exp2() -> Self, exp_m1() -> Self, ln() -> Self, log(base: Self) -> Self, log2() -> Self,
            log10() -> Self, ln_1p() -> Self, tan() -> Self, sin_cos() -> (Self, Self), asin() -> Self, acos() -> Self,
            atan() -> Self, atan2(x: Self) -> Self, sinh() -> Self, cosh() -> Self, tanh() -> Self, asinh() -> Self,
            acosh() -> Self, atanh() -> Self, mul_add(a: Self, b: Self) -> Self;
        @defaults {
            fn abs_sub(self, other: Self) -> Self;

            fn to_degrees(self) -> Self {
                self * host!(right_angle::<Self>().0) / host!(right_angle::<Self>().1)
            }

            fn to_radians(self) -> Self {
                self * host!(right_angle::<Self>().1) / host!(right_angle::<Self>().0)
            }

            fn copysign(self, sign: Self) -> Self {
                if DeviceFloat::is_sign_negative(self) == DeviceFloat::is_sign_negative(sign) { self } else { -self }
            }
        }
        @overrides {
            fn abs_sub(self, other: T) -> T {
                same_as!(excess)
            }

            fn to_degrees(self) -> T {
                same_as!(PrecisionMethods::to_degrees)
            }

            fn to_radians(self) -> T {
                same_as!(PrecisionMethods::to_radians)
            }

            fn copysign(self, sign: T) -> T {
                same_as!(PrecisionMethods::copysign)
            }
        }
    }
}

/// In degrees, and in radians.
fn right_angle<T: original::Float>() -> (T, T) {
    (T::from(90u8).unwrap_or(T::nan()), T::zero().acos())
}
