//! Integers as bits and bytes. Every device is little-endian.

use terrane_macros::twin;

use crate::lang::intrinsics as raw;
use crate::lang::number::Int;

#[twin(BitMethods)]
impl<T: Int> T {
    fn count_ones(self) -> u32 {
        raw::convert(raw::count_ones(self))
    }

    fn count_zeros(self) -> u32 {
        (!self).count_ones()
    }

    fn leading_zeros(self) -> u32 {
        raw::convert(raw::leading_zeros(self))
    }

    fn leading_ones(self) -> u32 {
        (!self).leading_zeros()
    }

    fn trailing_zeros(self) -> u32 {
        raw::convert(raw::trailing_zeros(self))
    }

    fn trailing_ones(self) -> u32 {
        (!self).trailing_zeros()
    }

    fn rotate_left(self, by: u32) -> T {
        raw::rotate_left(self, raw::convert(by))
    }

    fn rotate_right(self, by: u32) -> T {
        raw::rotate_right(self, raw::convert(by))
    }

    fn reverse_bits(self) -> T {
        raw::reverse_bits(self)
    }

    fn swap_bytes(self) -> T {
        if T::BITS == 8 { self } else { raw::swap_bytes(self) }
    }

    fn unbounded_shl(self, by: u32) -> T {
        if by < T::BITS { raw::wrapping_shl(self, by) } else { T::ZERO }
    }

    fn unbounded_shr(self, by: u32) -> T {
        if by < T::BITS {
            raw::wrapping_shr(self, by)
        } else if self < T::ZERO {
            !T::ZERO
        } else {
            T::ZERO
        }
    }

    fn to_le(self) -> T {
        self
    }

    fn to_be(self) -> T {
        self.swap_bytes()
    }

    fn from_le(value: T) -> T {
        value
    }

    fn from_be(value: T) -> T {
        value.swap_bytes()
    }

    fn to_le_bytes(self) -> T::Bytes {
        raw::transmute(self)
    }

    fn to_ne_bytes(self) -> T::Bytes {
        raw::transmute(self)
    }

    fn to_be_bytes(self) -> T::Bytes {
        raw::transmute(self.swap_bytes())
    }

    fn from_le_bytes(bytes: T::Bytes) -> T {
        raw::transmute(bytes)
    }

    fn from_ne_bytes(bytes: T::Bytes) -> T {
        raw::transmute(bytes)
    }

    fn from_be_bytes(bytes: T::Bytes) -> T {
        raw::transmute::<T::Bytes, T>(bytes).swap_bytes()
    }
}
