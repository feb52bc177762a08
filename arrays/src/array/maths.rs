//! Elementwise methods.

use super::{Array, AsInput, Operand};
use crate::element::{Element, Number, Real};
use crate::op::{Binary, Code, Function, Quoted, Unary};
use terrane::Result;
use terrane::prelude::*;
use terrane_kernels::Complex;

macro_rules! unary {
    ($result:ty; $($(#[$doc:meta])* $name:ident $function:ident,)*) => {$(
        $(#[$doc])*
        #[track_caller]
        pub fn $name(&self) -> Array<$result> {
            self.unary(Unary::$function)
        }
    )*};
}

macro_rules! like_f64 {
    ($result:ty; $($name:ident $function:ident),*) => {
        unary!($result; $(#[doc = concat!("[`f64::", stringify!($name), "`] of each element.")] $name $function,)*);
    };
}

macro_rules! binary {
    ($result:ty; $($(#[$doc:meta])* $name:ident $function:ident,)*) => {$(
        $(#[$doc])*
        #[track_caller]
        pub fn $name(&self, other: impl Operand<T>) -> Array<$result> {
            self.binary(Binary::$function, other)
        }
    )*};
}

impl<T: Element> Array<T> {
    /// Each element as a `U`, by the rules of `as`. A number is `true` unless it is zero, and a complex number
    /// becomes a real one by losing its imaginary part.
    #[track_caller]
    pub fn cast<U: Element>(&self) -> Array<U> {
        self.map(Function::Cast, &[self.__input()])
    }

    /// A quoted function of each element. It is compiled into the same kernel as the operations around it.
    ///
    /// A constant in the quote is compiled in. To change it without compiling again, use [`Expr::argument`].
    /// The quote may run once for an element, several times or never, so it should have no other effect.
    /// As it runs later, it cannot name a [`Constant`](terrane::Constant) or a [`Global`](terrane::Global).
    ///
    /// ```
    /// use terrane::expr;
    /// use terrane_arrays::{Array, Session};
    ///
    /// let bits = Array::arange(&Session::open()?, 0u8, 5, 1).mapv(&expr!(|x: u8| x.count_ones()));
    /// assert_eq!(bits.to_vec()?, [0, 1, 1, 2, 1]);
    /// # Ok::<(), terrane::Error>(())
    /// ```
    #[track_caller]
    pub fn mapv<U: Element>(&self, f: &Expr<fn(T) -> U>) -> Array<U> {
        match super::deferrable(f) {
            Ok(f) => self.map(Function::Quoted(Quoted::new("mapv", f, call::<T, U>)), &[self.__input()]),
            Err(cause) => self.refuse("mapv", &cause),
        }
    }

    binary! { bool;
        /// Where it equals `other`.
        eq Eq,
        /// Where it differs from `other`.
        ne Ne,
    }
}

fn call<T: Element, U: Element>(f: &Expr<fn(T) -> U>, operands: &[Code]) -> Result<Code> {
    let x = operands[0].typed::<T>()?;
    Ok(Code::new::<U>(expr!(#f(#x))))
}

impl Array<bool> {
    /// `yes` where it is true, and `no` elsewhere. Both are computed everywhere.
    #[doc(alias = "where")]
    #[track_caller]
    pub fn select<T: Element>(&self, yes: impl Operand<T>, no: impl Operand<T>) -> Array<T> {
        self.map(Function::Select, &[self.__input(), yes.__input(), no.__input()])
    }
}

impl<T: Real> Array<T> {
    binary! { bool;
        /// Where it is less than `other`.
        lt Lt,
        /// Where it is at most `other`.
        le Le,
        /// Where it is greater than `other`.
        gt Gt,
        /// Where it is at least `other`.
        ge Ge,
    }

    binary! { T;
        /// The lesser of each pair, or NaN if either is.
        minimum Minimum,
        /// The greater of each pair, or NaN if either is.
        maximum Maximum,
    }

    /// `self.maximum(low).minimum(high)`.
    #[track_caller]
    pub fn clamp(&self, low: impl Operand<T>, high: impl Operand<T>) -> Self {
        self.maximum(low).minimum(high)
    }
}

impl<T: Number + Scalar> Array<T> {
    unary! { T;
        /// The magnitude of each element. That of the least signed integer wraps to itself.
        abs Abs,
        /// The sign of each element, as Rust's `signum` gives it.
        signum Signum,
    }
}

impl<T: Number> Array<T> {
    /// Each element to a whole power, by repeated squaring. A negative power divides one by the result,
    /// so it fails for an integer zero.
    #[track_caller]
    pub fn powi(&self, power: i32) -> Self {
        // An integer's power may wrap to zero or one, but that of its reciprocal is exact.
        if power < 0 && T::__DTYPE.is_integer() {
            return (Self::ones(self.session(), ()) / self).powi(2 - (power & 1));
        }
        let (mut square, mut rest, mut product) = (self.clone(), power.unsigned_abs(), None::<Self>);
        while rest > 0 {
            if rest & 1 == 1 {
                product = Some(if let Some(product) = product { product * &square } else { square.view() });
            }
            rest >>= 1;
            if rest > 0 {
                square = &square * &square;
            }
        }
        match product {
            Some(product) if power < 0 => Self::ones(self.session(), ()) / product,
            Some(product) => product,
            None => Array::<bool>::ones(self.session(), ()).select(Self::ones(self.session(), ()), self),
        }
    }
}

impl<T: Number + Float> Array<T> {
    like_f64! { T;
        recip Recip, sqrt Sqrt, cbrt Cbrt, floor Floor, ceil Ceil, round Round, trunc Trunc, fract Fract,
        exp Exp, exp2 Exp2, exp_m1 ExpM1, ln Ln, log2 Log2, log10 Log10, ln_1p Ln1p,
        sin Sin, cos Cos, tan Tan, asin Asin, acos Acos, atan Atan,
        sinh Sinh, cosh Cosh, tanh Tanh, asinh Asinh, acosh Acosh, atanh Atanh
    }

    like_f64!(bool; is_nan IsNan, is_finite IsFinite, is_infinite IsInfinite);

    unary! { T;
        /// [`terrane::math::erf`] of each element.
        erf Erf,
        /// [`terrane::math::erfc`] of each element.
        erfc Erfc,
    }

    binary! { T;
        /// [`f64::powf`] of each pair.
        powf Powf,
        /// [`f64::atan2`] of each pair.
        atan2 Atan2,
        /// [`f64::hypot`] of each pair.
        hypot Hypot,
        /// [`f64::copysign`] of each pair.
        copysign Copysign,
    }
}

impl<T: Number + Float> Array<Complex<T>>
where
    Complex<T>: Number,
{
    /// Complex numbers from their real and imaginary parts.
    #[track_caller]
    pub fn from_parts(re: &Array<T>, im: impl Operand<T>) -> Self {
        re.binary(Binary::Complex, im)
    }

    unary! { T;
        /// The real parts.
        re Re,
        /// The imaginary parts.
        im Im,
    }

    /// The conjugates.
    #[track_caller]
    pub fn conj(&self) -> Self {
        Self::from_parts(&self.re(), -self.im())
    }

    /// The magnitudes.
    #[track_caller]
    pub fn norm(&self) -> Array<T> {
        self.re().hypot(self.im())
    }
}
