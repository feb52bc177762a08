//! The types that arrays hold.

use crate::op::Stored;
use terrane_kernels::Complex;

/// What an [`Array`](crate::Array) holds: `bool`, an integer of 8 to 64 bits, `f32`, `f64`, or a
/// [`Complex`] of either float. It is sealed.
///
/// Methods that need more ask for one of the traits beside it, or for [`terrane::Scalar`] or [`terrane::Float`].
pub trait Element: Stored {}

/// An element with arithmetic: any but `bool`.
pub trait Number: Element {}

/// An element with bit operations: `bool` or an integer.
pub trait Bits: Real {}

/// An element with an order: any but a complex one.
pub trait Real: Element {
    /// The type of its means and variances: `f32` for `f32`, and else `f64`.
    type Mean: Number + Real + terrane::Float;
}

macro_rules! implement {
    ($($name:ident: $($type:ty),*;)*) => {$($(impl $name for $type {})*)*};
}

implement! {
    Element: bool, i8, i16, i32, i64, u8, u16, u32, u64, f32, f64, Complex<f32>, Complex<f64>;
    Number: i8, i16, i32, i64, u8, u16, u32, u64, f32, f64, Complex<f32>, Complex<f64>;
    Bits: bool, i8, i16, i32, i64, u8, u16, u32, u64;
}

macro_rules! real {
    ($($mean:ty: $($type:ty),*;)*) => {$($(impl Real for $type {
        type Mean = $mean;
    })*)*};
}

real! {
    f32: f32;
    f64: bool, i8, i16, i32, i64, u8, u16, u32, u64, f64;
}
