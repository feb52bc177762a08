//! The transcendental functions under test, and their references.

use super::reference::{self, Big, big};
use terrane::math;
use terrane::prelude::*;

macro_rules! functions {
    ($($name:ident)*) => {
        #[derive(Clone, Copy, Debug, PartialEq, DeviceType)]
        pub enum Function {
            $($name),*
        }

        pub const FUNCTIONS: &[Function] = &[$(Function::$name),*];
    };
}

functions! {
    Exp Exp2 ExpM1 Ln Log2 Log10 Ln1p Cbrt Rsqrt Sin Cos Tan Asin Acos Atan
    Sinh Cosh Tanh Asinh Acosh Atanh Erf Erfc Log Powf Hypot Atan2
}

use Function::*;

#[device]
pub fn apply<T: Float>(function: Function, x: T, y: T) -> T {
    match function {
        Exp => x.exp(),
        Exp2 => x.exp2(),
        ExpM1 => x.exp_m1(),
        Ln => x.ln(),
        Log2 => x.log2(),
        Log10 => x.log10(),
        Ln1p => x.ln_1p(),
        Cbrt => x.cbrt(),
        Rsqrt => math::rsqrt(x),
        Sin => x.sin(),
        Cos => x.cos(),
        Tan => x.tan(),
        Asin => x.asin(),
        Acos => x.acos(),
        Atan => x.atan(),
        Sinh => x.sinh(),
        Cosh => x.cosh(),
        Tanh => x.tanh(),
        Asinh => x.asinh(),
        Acosh => x.acosh(),
        Atanh => x.atanh(),
        Erf => math::erf(x),
        Erfc => math::erfc(x),
        Log => x.log(y),
        Powf => x.powf(y),
        Hypot => x.hypot(y),
        Atan2 => x.atan2(y),
    }
}

#[kernel]
pub fn evaluate<T: Float>(function: Function, x: &[T], y: &[T], out: &mut [T]) {
    let i = global_idx().x;
    if i < out.len() {
        out[i] = apply(function, x[i], y[i]);
    }
}

impl Function {
    pub fn takes_two(self) -> bool {
        matches!(self, Log | Powf | Hypot | Atan2)
    }

    /// Another library's answer: std's, where it has an accurate one.
    pub fn host(self, x: f64, y: f64) -> f64 {
        match self {
            Erf => libm::erf(x),
            Erfc => libm::erfc(x),
            Asinh => libm::asinh(x),
            Acosh if x >= 1.0 => libm::acosh(x),
            Atanh => libm::atanh(x),
            _ => apply(self, x, y),
        }
    }

    /// The exact answer, which must be finite.
    pub fn exact(self, x: f64, y: f64) -> Big {
        let x = big(x);
        match self {
            Exp => x.exp(),
            Exp2 => big(2.0).powf(&x),
            ExpM1 => x.max(big(-100.0)).exp_m1(),
            Ln => x.ln(),
            Log2 => x.log2(),
            Log10 => x.log10(),
            Ln1p => x.ln_1p(),
            Cbrt => x.nth_root(3),
            Rsqrt => Big::ONE / x.sqrt(),
            Sin => x.sin(),
            Cos => x.cos(),
            Tan => x.tan(),
            Asin => x.asin(),
            Acos => x.acos(),
            Atan => x.atan(),
            Sinh => x.sinh(),
            Cosh => x.cosh(),
            Tanh => x.clamp(big(-50.0), big(50.0)).tanh(),
            Asinh => x.asinh(),
            Acosh => x.acosh(),
            Atanh => x.atanh(),
            Erf => reference::erf(&x),
            Erfc => reference::erfc(&x),
            Log => x.ln() / big(y).ln(),
            Powf if x < Big::ZERO => (-x).powf(&big(y)) * big((-1f64).powf(y)),
            Powf => x.powf(&big(y)),
            Hypot => x.hypot(&big(y)),
            Atan2 => x.atan2(&big(y)),
        }
    }
}
