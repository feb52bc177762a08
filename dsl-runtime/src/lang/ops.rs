//! The twins of the arithmetic operators, and the facts that find them.
//!
//! The lowering computes scalars itself. So their twins matter only where one is called by name.
#![allow(clippy::should_implement_trait)]

use std::ops::*;

use terrane_macros::twin;

use super::intrinsics::convert;
use super::number::{Builtin, Operand};
use crate::tree::{DeviceType, Fact, Slot, any, body_of};

/// The remainder of two scalars.
#[twin]
pub trait Remainder: Builtin + Rem<Output = Self> {
    fn remainder(self, divisor: Self) -> Self;
}

macro_rules! integer_remainders {
    ($($t:ty)*) => {$(
        #[twin]
        impl Remainder for $t {
            fn remainder(self, divisor: Self) -> Self {
                self % divisor
            }
        }
    )*};
}
integer_remainders!(u8 u16 u32 u64 u128 usize i8 i16 i32 i64 i128 isize);

macro_rules! operators {
    ($(
        $std:ident $device:ident $method:ident $twin:ident,
        $std_assign:ident $device_assign:ident $assign:ident $assign_twin:ident,
        $(where $bound:ident,)? |$a:ident, $b:ident| $value:expr, $update:expr;
    )*) => {$(
        #[twin]
        #[diagnostic::on_unimplemented(
            message = "this operator on `{Self}` and `{B}` is not device code",
            note = "put `#[device]` on the operator's `impl`"
        )]
        pub trait $device<B: DeviceType = Self>: $std<B, Output: DeviceType> + DeviceType + Sized {
            fn $method(self, other: B) -> Self::Output;
        }

        #[twin]
        #[diagnostic::do_not_recommend]
        impl<A: Operand $(<Value: $bound>)? + $std<B, Output: DeviceType>, B: Operand> $device<B> for A {
            fn $method(self, $b: B) -> Self::Output {
                let $a = self;
                $value
            }
        }

        #[twin]
        #[diagnostic::on_unimplemented(
            message = "this assignment to `{Self}` from `{B}` is not device code",
            note = "put `#[device]` on the operator's `impl`"
        )]
        pub trait $device_assign<B: DeviceType = Self>: $std_assign<B> + DeviceType {
            fn $assign(&mut self, other: B);
        }

        #[twin]
        #[diagnostic::do_not_recommend]
        impl<A: Builtin $(+ $bound)? + $std_assign<B>, B: Operand> $device_assign<B> for A {
            fn $assign(&mut self, $b: B) {
                let $a = self;
                $update;
            }
        }

        impl<A> Slot<A> {
            pub const fn $method<B: DeviceType>(self, _: Slot<B>) -> Fact
            where
                A: $device<B>,
            {
                Fact::Callee(|| body_of(|| A::$twin(any(), any())))
            }

            pub const fn $assign<B: DeviceType>(self, _: Slot<B>) -> Fact
            where
                A: $device_assign<B>,
            {
                Fact::Callee(|| body_of(|| A::$assign_twin(any(), any())))
            }
        }
    )*};
}

operators! {
    Add DeviceAdd add add__must_be_marked_device,
    AddAssign DeviceAddAssign add_assign add_assign__must_be_marked_device,
    |a, b| a + b, *a += b;

    Sub DeviceSub sub sub__must_be_marked_device,
    SubAssign DeviceSubAssign sub_assign sub_assign__must_be_marked_device,
    |a, b| a - b, *a -= b;

    Mul DeviceMul mul mul__must_be_marked_device,
    MulAssign DeviceMulAssign mul_assign mul_assign__must_be_marked_device,
    |a, b| a * b, *a *= b;

    Div DeviceDiv div div__must_be_marked_device,
    DivAssign DeviceDivAssign div_assign div_assign__must_be_marked_device,
    |a, b| a / b, *a /= b;

    Rem DeviceRem rem rem__must_be_marked_device,
    RemAssign DeviceRemAssign rem_assign rem_assign__must_be_marked_device,
    where Remainder, |a, b| convert(convert::<A, A::Value>(a).remainder(convert(b))), *a = (*a).remainder(convert(b));

    BitAnd DeviceBitAnd bitand bitand__must_be_marked_device,
    BitAndAssign DeviceBitAndAssign bitand_assign bitand_assign__must_be_marked_device,
    |a, b| a & b, *a &= b;

    BitOr DeviceBitOr bitor bitor__must_be_marked_device,
    BitOrAssign DeviceBitOrAssign bitor_assign bitor_assign__must_be_marked_device,
    |a, b| a | b, *a |= b;

    BitXor DeviceBitXor bitxor bitxor__must_be_marked_device,
    BitXorAssign DeviceBitXorAssign bitxor_assign bitxor_assign__must_be_marked_device,
    |a, b| a ^ b, *a ^= b;

    Shl DeviceShl shl shl__must_be_marked_device,
    ShlAssign DeviceShlAssign shl_assign shl_assign__must_be_marked_device,
    |a, b| a << b, *a <<= b;

    Shr DeviceShr shr shr__must_be_marked_device,
    ShrAssign DeviceShrAssign shr_assign shr_assign__must_be_marked_device,
    |a, b| a >> b, *a >>= b;
}

macro_rules! unary_operators {
    ($($std:ident $device:ident $method:ident $twin:ident $op:tt;)*) => {$(
        #[twin]
        #[diagnostic::on_unimplemented(
            message = "this operator on `{Self}` is not device code",
            note = "put `#[device]` on the operator's `impl`"
        )]
        pub trait $device: $std<Output: DeviceType> + DeviceType + Sized {
            fn $method(self) -> Self::Output;
        }

        #[twin]
        #[diagnostic::do_not_recommend]
        impl<A: Operand + $std<Output: DeviceType>> $device for A {
            fn $method(self) -> Self::Output {
                $op self
            }
        }

        impl<A> Slot<A> {
            pub const fn $method(self) -> Fact
            where
                A: $device,
            {
                Fact::Callee(|| body_of(|| A::$twin(any())))
            }
        }
    )*};
}

unary_operators! {
    Neg DeviceNeg neg neg__must_be_marked_device -;
    Not DeviceNot not not__must_be_marked_device !;
}
