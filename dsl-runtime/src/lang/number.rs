//! The traits of numbers: public ones for generic kernels, and those on which the library is written.

use std::fmt::{Debug, Display};
use std::ops::*;

use terrane_macros::twin;

use super::intrinsics::convert;
use super::twins::*;
use crate::tree::{DeviceCopy, DeviceType};

/// One of the language's own numbers, or `bool`.
pub trait Builtin: DeviceCopy {}

/// What the language's own operators take: a [`Builtin`], or a reference to one.
pub trait Operand: DeviceType + Sized {
    type Value: Builtin;
}

impl<T: Builtin> Operand for &T {
    type Value = T;
}

/// A kernel's cast between any two numbers. The defaults serve the language's own.
#[twin]
pub trait Cast: DeviceType + Sized {
    fn cast_to<U: Cast>(self) -> U {
        U::cast_from(self)
    }

    /// `U` is one of the language's own numbers.
    fn cast_from<U>(value: U) -> Self {
        convert(value)
    }
}

/// What tiles need to know of a number.
pub trait Packed {
    /// A type of half its size, or of one byte.
    type __Halved: DeviceCopy;
    /// Its name in the instructions of tensor cores.
    const __PTX: &'static str;
}

macro_rules! packed {
    ($($halved:ty: $($t:ty = $ptx:literal),*;)*) => {$($(
        impl Packed for $t {
            type __Halved = $halved;
            const __PTX: &'static str = $ptx;
        }
    )*)*};
}
packed! {
    u8: u8 = "u8", i8 = "s8", u16 = "u16", i16 = "s16";
    u16: u32 = "u32", i32 = "s32", f32 = "f32";
    u32: u64 = "u64", i64 = "s64", usize = "u64", isize = "s64", f64 = "f64";
    u64: u128 = "b128", i128 = "b128";
}
#[cfg(feature = "half-2")]
packed!(u8: ::half::f16 = "f16", ::half::bf16 = "bf16";);

/// Seals [`Scalar`], and lets the host cast between any two.
pub trait Number: DeviceCopy + Cast + Packed {
    fn __from_unsigned(value: u128) -> Self;
    fn __from_signed(value: i128) -> Self;
    fn __from_float(value: f64) -> Self;
    fn __into_number<U: Number>(self) -> U;
}

/// An integer or a float, with every bound that generic numeric code needs on the host and in kernels.
///
/// ```
/// use terrane::prelude::*;
///
/// #[device]
/// fn mean<T: Scalar>(values: &[T; 2]) -> T {
///     (values[0] + values[1]) / 2.cast()
/// }
/// assert_eq!(mean(&[1.0, 2.0]), 1.5);
/// ```
pub trait Scalar:
    Number
    + Debug
    + Display
    + Default
    + DeviceSum
    + for<'a> DeviceSum<&'a Self>
    + DeviceProduct
    + for<'a> DeviceProduct<&'a Self>
    + DeviceClone
    + DevicePartialOrd
    + (Add<Output = Self>)
    + (Sub<Output = Self>)
    + (Mul<Output = Self>)
    + (Div<Output = Self>)
    + (Rem<Output = Self>)
    + DeviceAdd
    + DeviceSub
    + DeviceMul
    + DeviceDiv
    + DeviceRem
    + DeviceAddAssign
    + DeviceSubAssign
    + DeviceMulAssign
    + DeviceDivAssign
    + DeviceRemAssign
{
    /// Zero.
    const ZERO: Self;
    /// One.
    const ONE: Self;
    /// The least finite value.
    const MIN: Self;
    /// The greatest finite value.
    const MAX: Self;

    /// `self as U`.
    fn cast<U: Scalar>(self) -> U {
        self.__into_number()
    }
}

#[twin(ScalarMethods)]
impl<T: Scalar> T {
    fn cast<U: Scalar>(self) -> U {
        Cast::cast_to(self)
    }
}

/// An integer, for the library's generic twins.
pub trait Int:
    Scalar
    + Builtin
    + Operand<Value = Self>
    + DeviceOrd
    + (Not<Output = Self>)
    + (BitAnd<Output = Self>)
    + (BitOr<Output = Self>)
    + (BitXor<Output = Self>)
    + DeviceNot
    + DeviceBitAnd
    + DeviceBitOr
    + DeviceBitXor
{
    const BITS: u32 = 8 * size_of::<Self>() as u32;
    const SIGNED: bool;
    type Signed: Signed;
    type Unsigned: Unsigned;
    type Bytes: DeviceCopy;
}

pub trait Signed: Int + Neg<Output = Self> + DeviceNeg {}

pub trait Unsigned: Int {}

macro_rules! builtins {
    ($($t:ty)*) => {$(
        impl Builtin for $t {}

        impl Operand for $t {
            type Value = Self;
        }
    )*};
}
builtins!(bool);

macro_rules! numbers {
    ($via:ident: $($t:ty)*) => {$(
        builtins!($t);

        impl Cast for $t {}

        impl Number for $t {
            fn __from_unsigned(value: u128) -> Self {
                value as Self
            }

            fn __from_signed(value: i128) -> Self {
                value as Self
            }

            fn __from_float(value: f64) -> Self {
                value as Self
            }

            fn __into_number<U: Number>(self) -> U {
                U::$via(self as _)
            }
        }

        impl Scalar for $t {
            const ZERO: Self = 0 as Self;
            const ONE: Self = 1 as Self;
            const MIN: Self = <$t>::MIN;
            const MAX: Self = <$t>::MAX;
        }
    )*};
}
numbers!(__from_float: f32 f64);

macro_rules! integers {
    ($($unsigned:ty, $signed:ty;)*) => {$(
        numbers!(__from_unsigned: $unsigned);
        numbers!(__from_signed: $signed);
        integers!(@one $unsigned, false, $unsigned, $signed);
        integers!(@one $signed, true, $unsigned, $signed);
        impl Unsigned for $unsigned {}
        impl Signed for $signed {}
    )*};
    (@one $t:ty, $is_signed:literal, $unsigned:ty, $signed:ty) => {
        impl Int for $t {
            const SIGNED: bool = $is_signed;
            type Signed = $signed;
            type Unsigned = $unsigned;
            type Bytes = [u8; size_of::<Self>()];
        }
    };
}
integers!(u8, i8; u16, i16; u32, i32; u64, i64; u128, i128; usize, isize;);
