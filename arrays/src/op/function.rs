//! What elementwise operations and reductions compute.

use std::any::Any;
use std::rc::Rc;
use std::sync::Arc;
use terrane::{Error, ErrorKind, Expr, Result};

/// A function of each element's operands. The result has the type of the array that it makes.
#[derive(Clone)]
pub enum Function {
    /// The one operand, converted as by `as` if its type differs.
    Cast,
    Unary(Unary),
    /// Both operands have the same type.
    Binary(Binary),
    /// The second operand where the first is true, and else the third.
    Select,
    /// Of a seed and a position, both `u64`: a float in 0..1, or any integer or `bool`.
    Uniform,
    /// Of the same: a float from the standard normal distribution.
    Normal,
    /// The user's code.
    Quoted(Quoted),
}

impl Function {
    pub fn name(&self) -> &'static str {
        match self {
            Self::Cast => "copy",
            Self::Unary(function) => function.name(),
            Self::Binary(function) => function.name(),
            Self::Select => "select",
            Self::Uniform => "random",
            Self::Normal => "random_normal",
            Self::Quoted(quoted) => quoted.name,
        }
    }
}

/// A quote, which is applied to the code for its operands.
#[derive(Clone)]
pub struct Quoted {
    pub name: &'static str,
    pub apply: Arc<Apply>,
}

type Apply = dyn Fn(&[Code]) -> Result<Code> + Send + Sync;

/// An `Expr` of some type.
#[derive(Clone)]
pub struct Code(Rc<dyn Any>);

impl Code {
    pub fn new<T: 'static>(expr: Expr<T>) -> Self {
        Self(Rc::new(expr))
    }

    pub fn typed<T: 'static>(&self) -> Result<&Expr<T>> {
        let mistyped =
            || Error::new(ErrorKind::Internal, format!("no code for a {}", std::any::type_name::<T>()));
        self.0.downcast_ref().ok_or_else(mistyped)
    }
}

macro_rules! named {
    ($($(#[$doc:meta])* $kind:ident { $($variant:ident $name:ident),* $(,)? })*) => {$(
        $(#[$doc])*
        #[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
        pub enum $kind {
            $($variant,)*
        }

        impl $kind {
            /// Each one, at the index `function as usize`.
            pub const ALL: &[Self] = &[$(Self::$variant),*];

            pub fn name(self) -> &'static str {
                match self {
                    $(Self::$variant => stringify!($name),)*
                }
            }
        }
    )*};
}

named! {
    Unary {
        Neg neg, Not not, Abs abs, Signum signum, Recip recip, Sqrt sqrt, Cbrt cbrt,
        Floor floor, Ceil ceil, Round round, Trunc trunc, Fract fract,
        Exp exp, Exp2 exp2, ExpM1 exp_m1, Ln ln, Log2 log2, Log10 log10, Ln1p ln_1p,
        Sin sin, Cos cos, Tan tan, Asin asin, Acos acos, Atan atan,
        Sinh sinh, Cosh cosh, Tanh tanh, Asinh asinh, Acosh acosh, Atanh atanh, Erf erf, Erfc erfc,
        IsNan is_nan, IsFinite is_finite, IsInfinite is_infinite, Re re, Im im,
    }
    Binary {
        Add add, Sub sub, Mul mul, Div div, Rem rem, And bitand, Or bitor, Xor bitxor, Shl shl, Shr shr,
        Eq eq, Ne ne, Lt lt, Le le, Gt gt, Ge ge, Minimum minimum, Maximum maximum,
        Powf powf, Atan2 atan2, Hypot hypot, Copysign copysign, Complex complex,
    }
    /// For `bool`, `Min` is "all" and `Max` is "any".
    Reduction { Sum sum, Product product, Min min, Max max }
}

impl Reduction {
    /// What combines two partial results.
    pub fn binary(self) -> Binary {
        match self {
            Self::Sum => Binary::Add,
            Self::Product => Binary::Mul,
            Self::Min => Binary::Minimum,
            Self::Max => Binary::Maximum,
        }
    }
}
