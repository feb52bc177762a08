//! Keys as strings of digits.

use half::{bf16, f16};
use terrane::prelude::*;

/// A digit is a byte.
pub(super) const RADIX: usize = 256;

/// An integer or a float, by which [`sort`](crate::sort()) can order.
///
/// Floats are in the order of their `total_cmp`: −0 is before +0, and a NaN is at the end that its sign says.
/// No other crate can implement it.
pub trait SortKey: DeviceCopy + Digits {}

/// Seals [`SortKey`].
#[doc(hidden)]
#[device]
pub trait Digits: Copy {
    /// The key whose digits are all the greatest.
    const __LAST: Self;

    /// A byte, counted from the lowest, of an unsigned integer that is ordered as the key is.
    fn __digit(self, index: u32) -> usize;
}

/// One instruction on a GPU, where a shift and a mask are two.
#[device]
fn byte(word: u32, index: u32) -> usize {
    let byte: u32;
    // SAFETY: it only computes. The selector takes one byte of `word` and three of zero.
    unsafe {
        ptx!(
            "prmt.b32 {byte}, {word}, 0, {selector};",
            byte = out(byte), word = in(word), selector = in(0x4440 | index), options(pure),
            else { byte = word >> (8 * index) & 0xff },
        );
    }
    byte as usize
}

macro_rules! keys {
    ($($t:ty)*: $last:expr, |$key:ident| $ordered:expr) => {$(
        impl SortKey for $t {}

        #[device]
        impl Digits for $t {
            const __LAST: Self = $last;

            fn __digit(self, index: u32) -> usize {
                let $key = self;
                byte($ordered.wrapping_shr(index / 4 * 32) as u32, index % 4)
            }
        }
    )*};
}

keys!(u8 u16 u32 u64 u128 usize: Self::MAX, |key| key);
keys!(i8 i16 i32 i64 i128 isize: Self::MAX, |key| (key ^ Self::MIN).cast_unsigned());

// A positive float has its sign flipped, and a negative one all its bits.
macro_rules! float_keys {
    ($($t:ty, $signed:ty;)*) => {$(
        keys!($t: Self::from_bits(<$signed>::MAX.cast_unsigned()), |key| {
            let bits = key.to_bits().cast_signed();
            (bits ^ (bits >> (<$signed>::BITS - 1) | <$signed>::MIN)).cast_unsigned()
        });
    )*};
}

float_keys!(f16, i16; bf16, i16; f32, i32; f64, i64;);
