//! `f16` and `bf16` of the half crate, as [`Scalar`]s.
//!
//! The crate computes in `f32` and rounds again. That gives the correctly rounded result, as `f32` has
//! more than twice the precision, and so do the GPU's instructions.

use std::cmp::Ordering;
use std::ops::*;

use ::half::{bf16, f16};
use terrane_macros::twin;

use super::atomic::{Atomic, raw::Plain};
use super::intrinsics::{convert, transmute};
use super::math::Float;
use super::number::{Cast, Number, Scalar};
use super::twins::*;
use crate::tree::{Arena, Datum, Description, DeviceCopy, DeviceType, Digest, FieldDescription, Shape};

#[twin]
pub trait Half: Float {
    /// The bits of the positive infinity.
    const EXPONENT: u16;

    fn widen(self) -> f32;
    fn narrow(value: f32) -> Self;
}

pub(super) const SIGN: u16 = 0x8000;

#[twin]
impl Half for f16 {
    const EXPONENT: u16 = 0x7C00;

    fn widen(self) -> f32 {
        let wide: f32;
        ptx!("cvt.f32.f16 {}, {};", out(wide), in(self), options(pure), else {
            let bits = self.to_bits() as u32;
            let (sign, rest) = (bits >> 15 << 31, bits << 17 >> 4);
            // The product moves the exponent's bias, and makes subnormals normal.
            let finite = transmute::<u32, f32>(rest) * host!(2f32.powi(112));
            wide = transmute(sign | if rest >= 0x0F80_0000 { rest | 0x7F80_0000 } else { transmute(finite) });
        });
        wide
    }

    fn narrow(value: f32) -> Self {
        let narrow: f16;
        ptx!("cvt.rn.f16.f32 {}, {};", out(narrow), in(value), options(pure), else {
            let (sign, size) = (value.to_bits() >> 31 << 15, value.abs().to_bits());
            let rest = if size >= host!(65_536f32.to_bits()) {
                if value.is_nan() { 0x7E00 } else { 0x7C00 }
            } else if size < host!(f16::MIN_POSITIVE.to_f32().to_bits()) {
                // The last place of the sum is that of a subnormal.
                (value.abs() + 0.5).to_bits() & 0x7FF
            } else {
                (size - (112 << 23) + 0xFFF + (size >> 13 & 1)) >> 13
            };
            narrow = f16::from_bits((sign | rest) as u16);
        });
        narrow
    }
}

#[twin]
impl Half for bf16 {
    const EXPONENT: u16 = 0x7F80;

    fn widen(self) -> f32 {
        transmute((self.to_bits() as u32) << 16)
    }

    fn narrow(value: f32) -> Self {
        let narrow: bf16;
        ptx!("cvt.rn.bf16.f32 {}, {};", out(narrow), in(value), options(pure, sm_80), else {
            let bits = value.to_bits();
            let rounded = if value.is_nan() { bits | 0x40_0000 } else { bits + 0x7FFF + (bits >> 16 & 1) };
            narrow = bf16::from_bits((rounded >> 16) as u16);
        });
        narrow
    }
}

#[twin(HalfMethods)]
impl<T: Half> T {
    fn from_bits(bits: u16) -> T {
        transmute(bits)
    }

    fn to_bits(self) -> u16 {
        transmute(self)
    }

    fn from_f32(value: f32) -> T {
        T::narrow(value)
    }

    fn to_f32(self) -> f32 {
        self.widen()
    }

    fn to_f64(self) -> f64 {
        self.widen() as f64
    }
}

/// A half, or a reference to one.
pub trait Holds<T>: DeviceType + Sized {}

macro_rules! operators {
    ($t:ident: $($std:ident $device:ident $method:ident $std_assign:ident $device_assign:ident $assign:ident
        |$a:ident, $b:ident| $value:expr;)*) => {$(
        operators!(@on $t, $t, $std $device $method |$a, $b| $value);
        operators!(@on &$t, $t, $std $device $method |a, b| <$t as $device>::$method(a, b));

        #[twin]
        impl<B: Holds<$t>> $device_assign<B> for $t where $t: $std_assign<B> {
            fn $assign(&mut self, other: B) {
                *self = <$t as $device>::$method(*self, convert::<B, $t>(other));
            }
        }
    )*};
    (@on $left:ty, $t:ident, $std:ident $device:ident $method:ident |$a:ident, $b:ident| $value:expr) => {
        #[twin]
        impl<B: Holds<$t>> $device<B> for $left where Self: $std<B, Output: DeviceType> {
            fn $method(self, other: B) -> Self::Output {
                let ($a, $b) = (convert::<Self, $t>(self), convert::<B, $t>(other));
                transmute::<$t, Self::Output>($value)
            }
        }
    };
}

/// An instruction on two halves, or else the same in `f32`.
#[twin]
fn native<T: Half>(op: &str, a: T, b: T, in_f32: impl Fn(f32, f32) -> f32) -> T {
    let (name, since) =
        host!(if T::EXPONENT == <f16 as Half>::EXPONENT { ("f16", 75) } else { ("bf16", 90) });
    if super::simt::target_sm() < since {
        return T::narrow(in_f32(a.widen(), b.widen()));
    }
    let result: T;
    ptx!("{}.rn.{} {}, {}, {};", const(op), const(name), out(result), in(a), in(b), options(pure));
    result
}

macro_rules! halves {
    ($($t:ident)*) => {$(
        // SAFETY: the type is a transparent wrapper of its bits.
        unsafe impl DeviceType for $t {
            fn __describe() -> Description {
                Description::of::<Self>(Shape::Struct(vec![FieldDescription { name: "0", ty: u16::__describe, offset: 0 }]))
            }

            fn __encode(&self) -> Datum {
                Datum::Fields(vec![self.to_bits().__encode()])
            }

            unsafe fn __decode(datum: &Datum, arena: &mut Arena) -> Option<*mut Self> {
                arena.keep(Self::from_bits(datum.parts()?.1.first()?.bits()? as u16))
            }
        }

        // SAFETY: any bits make a number.
        unsafe impl DeviceCopy for $t {
            const __ALWAYS_VALID: bool = true;

            fn __add_to(&self, digest: &mut Digest) {
                self.to_bits().__add_to(digest);
            }
        }

        impl DeviceClone for $t {}
        impl Holds<$t> for $t {}
        impl Holds<$t> for &$t {}
        impl Atomic for $t {}

        impl Scalar for $t {
            const ZERO: Self = Self::ZERO;
            const ONE: Self = Self::ONE;
            const MIN: Self = Self::MIN;
            const MAX: Self = Self::MAX;
        }

        impl Number for $t {
            fn __from_unsigned(value: u128) -> Self {
                Self::from_f32(value as f32)
            }

            fn __from_signed(value: i128) -> Self {
                Self::from_f32(value as f32)
            }

            fn __from_float(value: f64) -> Self {
                Self::from_f32(value as f32)
            }

            fn __into_number<U: Number>(self) -> U {
                U::__from_float(self.to_f64())
            }
        }

        #[twin]
        impl Cast for $t {
            fn cast_to<U: Cast>(self) -> U {
                U::cast_from(self.widen())
            }

            fn cast_from<U>(value: U) -> Self {
                $t::narrow(convert(value))
            }
        }

        impl Plain for $t {
            const __IS_BUILT_IN: bool = false;

            fn __to_word(self) -> u64 {
                self.to_bits().into()
            }

            fn __from_word(word: u64) -> Self {
                Self::from_bits(word as u16)
            }

            fn __plus(self, other: Self) -> Self {
                self + other
            }

            fn __minus(self, other: Self) -> Self {
                self - other
            }
        }

        #[twin]
        impl DevicePartialEq for $t {
            fn eq(&self, other: &Self) -> bool {
                self.widen() == other.widen()
            }

            fn ne(&self, other: &Self) -> bool {
                self.widen() != other.widen()
            }
        }

        #[twin]
        impl DevicePartialOrd for $t {
            fn partial_cmp(&self, other: &Self) -> Option<Ordering> {
                self.widen().partial_cmp(&other.widen())
            }
        }

        #[twin]
        impl DeviceNeg for $t {
            fn neg(self) -> Self {
                transmute(self.to_bits() ^ SIGN)
            }
        }

        #[twin]
        impl DeviceFrom<$t> for f32 {
            fn from(value: $t) -> f32 {
                value.widen()
            }
        }

        #[twin]
        impl<A: Holds<$t>> DeviceSum<A> for $t where $t: std::iter::Sum<A> {
            fn sum<I: DeviceIterator<Item = A>>(iter: I) -> Self {
                $t::narrow(iter.fold(-0.0, |sum: f32, item| sum + convert::<A, $t>(item).widen()))
            }
        }

        #[twin]
        impl<A: Holds<$t>> DeviceProduct<A> for $t where $t: std::iter::Product<A> {
            fn product<I: DeviceIterator<Item = A>>(iter: I) -> Self {
                $t::narrow(iter.fold(1.0, |product: f32, item| product * convert::<A, $t>(item).widen()))
            }
        }

        operators! {
            $t:
            Add DeviceAdd add AddAssign DeviceAddAssign add_assign |a, b| native("add", a, b, |a, b| a + b);
            Sub DeviceSub sub SubAssign DeviceSubAssign sub_assign |a, b| native("sub", a, b, |a, b| a - b);
            Mul DeviceMul mul MulAssign DeviceMulAssign mul_assign |a, b| native("mul", a, b, |a, b| a * b);
            Div DeviceDiv div DivAssign DeviceDivAssign div_assign |a, b| $t::narrow(a.widen() / b.widen());
            Rem DeviceRem rem RemAssign DeviceRemAssign rem_assign |a, b| $t::narrow(a.widen() % b.widen());
        }
    )*};
}

halves!(f16 bf16);
