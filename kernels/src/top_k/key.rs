//! The order of elements, as that of unsigned integers.

use terrane::prelude::*;

use crate::number::{is_float, is_nan};

/// An unsigned integer that grows with `value`. Both zeros have the same, and every NaN has the least.
///
/// `K` has at least 32 bits, and at least as many as `T`.
#[device]
pub(super) fn key_of<T: Scalar, K: Scalar>(value: T) -> K {
    if !is_float::<T>() {
        return value.cast::<u128>().wrapping_sub(T::MIN.cast()).cast();
    }
    // Adding zero makes −0 into +0. A positive float then has its sign flipped, and a negative one all its bits.
    let key: K = if const { size_of::<T>() == 8 } {
        let bits = (value.cast::<f64>() + 0.0).to_bits().cast_signed();
        (bits ^ (bits >> 63 | i64::MIN)).cast_unsigned().cast()
    } else {
        let bits = (value.cast::<f32>() + 0.0).to_bits().cast_signed();
        (bits ^ (bits >> 31 | i32::MIN)).cast_unsigned().cast()
    };
    if is_nan(value) { K::ZERO } else { key }
}

/// An element of a piece of a row. No two are equal, as the earlier of two equal keys is the greater.
#[derive(Clone, Copy, DeviceType)]
#[repr(C, align(8))]
pub(super) struct Entry<K> {
    pub key: K,
    /// How far it lies before the piece's end, which is 1 for the last.
    pub lead: i32,
}

#[device]
impl<K: Scalar> Entry<K> {
    /// What every element beats.
    pub fn padding() -> Self {
        Entry { key: K::ZERO, lead: 0 }
    }

    pub fn beats(self, other: Self) -> bool {
        (self.key > other.key) | (self.key == other.key) & (self.lead > other.lead)
    }
}
