//! `PrimInt`, and the traits of arithmetic that says what happens on overflow.

use super::basic::{DeviceBounded, DeviceNum};
use super::cast::DeviceNumCast;
use super::common::*;

/// Each of these has one method, which borrows its operands and is otherwise the integers' own.
macro_rules! overflow_traits {
    ($($device:ident: $original:ident $(+ $operator:path)?, $name:ident($($other:ident: $ty:ty)?) -> $result:ty;)*) => {$(
        #[twin]
        pub trait $device: original::$original $(+ $operator)? + DeviceType {
            fn $name(&self, $($other: $ty)?) -> $result;
        }

        #[twin]
        impl<T: Int + original::$original> $device for T {
            fn $name(&self, $($other: $ty)?) -> $result {
                OverflowMethods::$name(*self, $(convert($other))?)
            }
        }
    )*};
}

overflow_traits! {
    DeviceCheckedAdd: CheckedAdd + DeviceAdd, checked_add(other: &Self) -> Option<Self>;
    DeviceCheckedSub: CheckedSub + DeviceSub, checked_sub(other: &Self) -> Option<Self>;
    DeviceCheckedMul: CheckedMul + DeviceMul, checked_mul(other: &Self) -> Option<Self>;
    DeviceCheckedDiv: CheckedDiv + DeviceDiv, checked_div(other: &Self) -> Option<Self>;
    DeviceCheckedRem: CheckedRem + DeviceRem, checked_rem(other: &Self) -> Option<Self>;
    DeviceCheckedNeg: CheckedNeg, checked_neg() -> Option<Self>;
    DeviceCheckedShl: CheckedShl + DeviceShl<u32>, checked_shl(by: u32) -> Option<Self>;
    DeviceCheckedShr: CheckedShr + DeviceShr<u32>, checked_shr(by: u32) -> Option<Self>;
    DeviceWrappingAdd: WrappingAdd + DeviceAdd, wrapping_add(other: &Self) -> Self;
    DeviceWrappingSub: WrappingSub + DeviceSub, wrapping_sub(other: &Self) -> Self;
    DeviceWrappingMul: WrappingMul + DeviceMul, wrapping_mul(other: &Self) -> Self;
    DeviceWrappingNeg: WrappingNeg, wrapping_neg() -> Self;
    DeviceWrappingShl: WrappingShl + DeviceShl<usize>, wrapping_shl(by: u32) -> Self;
    DeviceWrappingShr: WrappingShr + DeviceShr<usize>, wrapping_shr(by: u32) -> Self;
    DeviceSaturatingAdd: SaturatingAdd + DeviceAdd, saturating_add(other: &Self) -> Self;
    DeviceSaturatingSub: SaturatingSub + DeviceSub, saturating_sub(other: &Self) -> Self;
    DeviceSaturatingMul: SaturatingMul + DeviceMul, saturating_mul(other: &Self) -> Self;
    DeviceOverflowingAdd: OverflowingAdd + DeviceAdd, overflowing_add(other: &Self) -> (Self, bool);
    DeviceOverflowingSub: OverflowingSub + DeviceSub, overflowing_sub(other: &Self) -> (Self, bool);
    DeviceOverflowingMul: OverflowingMul + DeviceMul, overflowing_mul(other: &Self) -> (Self, bool);
}

#[twin]
pub trait DeviceSaturating: original::Saturating + DeviceType + Sized {
    fn saturating_add(self, other: Self) -> Self;
    fn saturating_sub(self, other: Self) -> Self;
}

#[twin]
impl<T: Int + original::Saturating> DeviceSaturating for T {
    fn saturating_add(self, other: T) -> T {
        same_as!(OverflowMethods::saturating_add)
    }

    fn saturating_sub(self, other: T) -> T {
        same_as!(OverflowMethods::saturating_sub)
    }
}

/// `value << by` or `value >> by`, in the integer `As` of the same size.
#[twin]
fn shift<T, As: Int, const LEFT: bool>(value: T, by: u32) -> T {
    if raw::overflow_checks() && LEFT {
        require!(by < As::BITS, "attempt to shift left with overflow");
    } else if raw::overflow_checks() {
        require!(by < As::BITS, "attempt to shift right with overflow");
    }
    let value: As = convert(value);
    convert(if LEFT { raw::wrapping_shl(value, by) } else { raw::wrapping_shr(value, by) })
}

macro_rules! prim_int {
    ($($name:ident($($parameter:ident: $ty:ty),*) -> $result:ty = $target:path;)*) => {
        #[twin]
        #[diagnostic::on_unimplemented(message = "the `PrimInt` of `{Self}` is not device code")]
        pub trait DevicePrimInt:
            original::PrimInt + DeviceNum + DeviceNumCast + DeviceBounded + DeviceOrd + DeviceClone
            + DeviceNot + DeviceBitAnd + DeviceBitOr + DeviceBitXor + DeviceShl<usize> + DeviceShr<usize>
            + DeviceCheckedAdd + DeviceCheckedSub + DeviceCheckedMul + DeviceCheckedDiv + DeviceSaturating
        {
            $(fn $name(self, $($parameter: $ty),*) -> $result;)*
            fn from_be(value: Self) -> Self;
            fn from_le(value: Self) -> Self;
        }

        #[twin]
        impl<T: Int + original::PrimInt> DevicePrimInt for T {
            $(fn $name(self, $($parameter: $ty),*) -> $result {
                same_as!($target)
            })*

            fn from_be(value: T) -> T {
                same_as!(<T as BitMethods<T>>::from_be)
            }

            fn from_le(value: T) -> T {
                same_as!(<T as BitMethods<T>>::from_le)
            }
        }
    };
}

prim_int! {
    count_ones() -> u32 = BitMethods::count_ones;
    count_zeros() -> u32 = BitMethods::count_zeros;
    leading_ones() -> u32 = BitMethods::leading_ones;
    leading_zeros() -> u32 = BitMethods::leading_zeros;
    trailing_ones() -> u32 = BitMethods::trailing_ones;
    trailing_zeros() -> u32 = BitMethods::trailing_zeros;
    rotate_left(by: u32) -> Self = BitMethods::rotate_left;
    rotate_right(by: u32) -> Self = BitMethods::rotate_right;
    swap_bytes() -> Self = BitMethods::swap_bytes;
    reverse_bits() -> Self = BitMethods::reverse_bits;
    to_be() -> Self = BitMethods::to_be;
    to_le() -> Self = BitMethods::to_le;
    pow(exponent: u32) -> Self = IntegerMethods::pow;
    signed_shl(by: u32) -> Self = shift::<T, T::Signed, true>;
    signed_shr(by: u32) -> Self = shift::<T, T::Signed, false>;
    unsigned_shl(by: u32) -> Self = shift::<T, T::Unsigned, true>;
    unsigned_shr(by: u32) -> Self = shift::<T, T::Unsigned, false>;
}
