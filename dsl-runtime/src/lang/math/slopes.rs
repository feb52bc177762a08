//! The true derivatives of the maths functions, which are computed from polynomials and from a float's bits.
//!
//! Only a derivative's lowering calls these, so no kernel's own tree leads here.

use terrane_macros::{DeviceType, twin};

use super::special::rsqrt;
use super::{Float, FloatConstants};
use crate::tree::{Body, any, body_of};

macro_rules! functions {
    ($($variant:ident $name:ident)*) => {
        #[derive(Clone, Copy, DeviceType)]
        pub enum MathsFunction {
            $($variant),*
        }

        impl MathsFunction {
            /// The one that a function of the library with this name computes, if it takes floats.
            pub(crate) fn named(name: &str) -> Option<Self> {
                match name {
                    $(stringify!($name) => Some(Self::$variant),)*
                    _ => None,
                }
            }
        }
    };
}

functions! {
    NextUp next_up Remainder remainder Recip recip Sqrt sqrt Rsqrt rsqrt Cbrt cbrt Hypot hypot Powf powf
    Exp exp Exp2 exp2 ExpM1 exp_m1 Ln ln Log log Log2 log2 Log10 log10 Ln1p ln_1p
    SinCos sin_cos Tan tan Asin asin Acos acos Atan atan Atan2 atan2
    Sinh sinh Cosh cosh Tanh tanh Asinh asinh Acosh acosh Atanh atanh Erf erf Erfc erfc
}

/// The body of [`slopes`], for `f64` or for `f32`.
pub(crate) fn slopes_body(is_double: bool) -> Body {
    match is_double {
        true => body_of(|| slopes::twin::<f64>(any(), any(), any(), any(), any())),
        false => body_of(|| slopes::twin::<f32>(any(), any(), any(), any(), any())),
    }
}

/// The derivatives of `y = function(x, other)` by its two arguments, or those of `(y, second) = function(x)`.
#[twin]
fn slopes<T: Float>(function: MathsFunction, x: T, other: T, y: T, second: T) -> (T, T) {
    let one = T::ONE;
    let two = one + one;
    let slope = match function {
        MathsFunction::SinCos => return (second, -y),
        MathsFunction::Remainder => return (one, -((x - y) / other).round_ties_even()),
        // As for `abs`.
        MathsFunction::Hypot if y == T::ZERO => T::ZERO,
        MathsFunction::Hypot => return (x / y, other / y),
        MathsFunction::Powf => {
            let by_base = if other == T::ZERO { T::ZERO } else { other * x.powf(other - one) };
            return (by_base, if y == T::ZERO { T::ZERO } else { y * x.ln() });
        }
        MathsFunction::Log => {
            let scale = other.ln().recip();
            return (scale / x, -y * scale / other);
        }
        MathsFunction::Atan2 => {
            let radius = x.hypot(other);
            return (other / radius / radius, -x / radius / radius);
        }
        MathsFunction::NextUp => one,
        MathsFunction::Recip => -y * y,
        MathsFunction::Sqrt => (two * y).recip(),
        MathsFunction::Rsqrt => -(y * y) * (y / two),
        MathsFunction::Cbrt => ((two + one) * y * y).recip(),
        MathsFunction::Exp => y,
        MathsFunction::Exp2 => y * T::LN_2,
        MathsFunction::ExpM1 => x.exp(),
        MathsFunction::Ln => x.recip(),
        MathsFunction::Log2 => (x * T::LN_2).recip(),
        MathsFunction::Log10 => T::LOG10_E / x,
        MathsFunction::Ln1p => (one + x).recip(),
        MathsFunction::Tan => y.mul_add(y, one),
        MathsFunction::Asin => rsqrt((one - x) * (one + x)),
        MathsFunction::Acos => -rsqrt((one - x) * (one + x)),
        MathsFunction::Atan => x.mul_add(x, one).recip(),
        MathsFunction::Sinh => x.cosh(),
        MathsFunction::Cosh => x.sinh(),
        // `1 - y * y` would lose every digit where `y` rounds to one.
        MathsFunction::Tanh => {
            let decay = (-two * x.abs()).exp();
            two * two * decay / ((one + decay) * (one + decay))
        }
        MathsFunction::Asinh => x.hypot(one).recip(),
        MathsFunction::Acosh => rsqrt(x - one) * rsqrt(x + one),
        MathsFunction::Atanh => ((one - x) * (one + x)).recip(),
        MathsFunction::Erf => T::FRAC_2_SQRT_PI * (-x * x).exp(),
        MathsFunction::Erfc => -T::FRAC_2_SQRT_PI * (-x * x).exp(),
    };
    (slope, T::ZERO)
}
