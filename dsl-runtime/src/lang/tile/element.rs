//! What tiles hold, and which of those they multiply.

use terrane_macros::{DeviceType, library, twin};

use crate::lang::intrinsics::{convert, fma, transmute, wrapping_add, wrapping_mul};
use crate::lang::number::{Cast, Packed};
use crate::lang::simt::is_float;
use crate::lang::{F8E4M3, F8E5M2, Scalar};
use crate::tree::DeviceCopy;

/// What a tile can hold: any [`Scalar`], [`F8E4M3`], [`F8E5M2`] and [`Tf32`].
pub trait Element: DeviceCopy + Cast + Packed {}

impl<T: Scalar> Element for T {}
impl Element for F8E4M3 {}
impl Element for F8E5M2 {}
impl Element for Tf32 {}

/// An `f32` that is rounded to 10 bits of fraction where it is multiplied, so that tensor cores can take it.
///
/// [`Tf32::slice`] makes a slice of them from one of `f32`s.
#[derive(Clone, Copy, Debug, DeviceType)]
#[repr(transparent)]
pub struct Tf32(f32);

#[library]
impl Tf32 {
    /// The nearest.
    pub fn from_f32(value: f32) -> Self {
        Tf32(Tf32(value).to_f32())
    }

    /// The value that is multiplied.
    pub fn to_f32(self) -> f32 {
        let rounded = f32::from_bits(self.0.to_bits().wrapping_add(0x1000) & !0x1FFF);
        if self.0.is_nan() { f32::NAN } else { rounded }
    }
}

#[twin]
impl Cast for Tf32 {
    fn cast_to<U: Cast>(self) -> U {
        U::cast_from(self.to_f32())
    }

    fn cast_from<U>(value: U) -> Self {
        Tf32::from_f32(convert(value))
    }
}

impl Packed for Tf32 {
    type __Halved = u16;
    const __PTX: &'static str = "tf32";
}

impl Packed for F8E4M3 {
    type __Halved = u8;
    const __PTX: &'static str = "e4m3";
}

impl Packed for F8E5M2 {
    type __Halved = u8;
    const __PTX: &'static str = "e5m2";
}

/// What tiles multiply.
///
/// | Factor | Sums | On tensor cores from |
/// |---|---|---|
/// | `f16`, `bf16`, [`Tf32`] | `f32` | sm_80 |
/// | `i8` | `i32`, which wrap | sm_80 |
/// | [`F8E4M3`], [`F8E5M2`] | `f32` | sm_89 |
/// | `f32`, `f64` | The same type | Never |
pub trait Factor: Element {
    /// The type of the sums of its products.
    type Sum: Scalar;

    #[doc(hidden)]
    const __TENSOR_CORES_FROM: u32;
}

macro_rules! factors {
    ($($factor:ty: $sum:ty, $from:expr;)*) => {$(
        impl Factor for $factor {
            type Sum = $sum;

            const __TENSOR_CORES_FROM: u32 = $from;
        }
    )*};
}
factors! {
    f32: f32, u32::MAX;
    f64: f64, u32::MAX;
    Tf32: f32, 80;
    i8: i32, 80;
    F8E4M3: f32, 89;
    F8E5M2: f32, 89;
}
#[cfg(feature = "half-2")]
factors! {
    ::half::f16: f32, 80;
    ::half::bf16: f32, 80;
}

pub fn is_half<T: Element>() -> bool {
    matches!(T::__PTX, "f16" | "bf16")
}

pub fn is_tf32<T: Element>() -> bool {
    T::__PTX == "tf32"
}

pub fn is_float8<T: Element>() -> bool {
    matches!(T::__PTX, "e4m3" | "e5m2")
}

#[twin]
pub fn cast<T: Element, U: Element>(value: T) -> U {
    Cast::cast_to(value)
}

#[twin]
pub fn zero<T: Element>() -> T {
    // SAFETY: each element is a number, whose zero has no bits set.
    host!(unsafe { std::mem::zeroed::<T>() })
}

/// Integers wrap.
#[twin]
pub fn plus<S: Scalar>(a: S, b: S) -> S {
    if host!(is_float::<S>()) { a + b } else { wrapping_add(a, b) }
}

/// `a * b + sum`. Integers wrap.
#[twin]
pub fn multiply_add<S: Scalar>(a: S, b: S, sum: S) -> S {
    if host!(is_float::<S>()) { fma(a, b, sum) } else { wrapping_add(wrapping_mul(a, b), sum) }
}

/// The bits that a tensor core is to get for those of an `f32`, whose last ones it would just drop.
#[twin]
pub fn round_to_tf32(word: u32) -> u32 {
    let rounded: u32;
    ptx!("cvt.rna.tf32.f32 {}, {};", out(rounded), in(transmute::<u32, f32>(word)), options(pure, sm_80));
    rounded
}
