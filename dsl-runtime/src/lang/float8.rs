//! The two floats of 8 bits that tensor cores multiply.

use terrane_macros::{DeviceType, library, twin};

use super::intrinsics::convert;
use super::number::Cast;

const SIGN: u8 = 0x80;
/// A NaN in both formats.
const NAN: u8 = 0x7F;

/// How a format divides its bits.
#[derive(Clone, Copy, DeviceType)]
struct Format {
    fraction_bits: u32,
    bias: u32,
    /// The bits of the greatest finite value.
    most: u8,
}

#[library]
impl Format {
    /// What `2^exponent` is as an `f32`, given the exponent plus 127.
    fn power_of_two(biased: u32) -> f32 {
        f32::from_bits(biased << 23)
    }

    /// The value of bits that are finite and have no sign.
    fn widen(self, bits: u8) -> f32 {
        let unscaled = f32::from_bits((bits as u32) << (23 - self.fraction_bits));
        // The product moves the exponent's bias, and makes subnormals normal.
        unscaled * Self::power_of_two(254 - self.bias)
    }

    fn narrow(self, value: f32) -> u8 {
        if value.is_nan() {
            return NAN;
        }
        let size = value.abs().min(self.widen(self.most));
        let dropped_bits = 23 - self.fraction_bits;
        let bits = if size < Self::power_of_two(128 - self.bias) {
            // The last place of the sum is that of a subnormal.
            (size + Self::power_of_two(128 - self.bias + dropped_bits)).to_bits()
        } else {
            let rebiased = size.to_bits() - ((127 - self.bias) << 23);
            let is_odd = rebiased >> dropped_bits & 1;
            (rebiased + (1 << (dropped_bits - 1)) - 1 + is_odd) >> dropped_bits
        };
        bits as u8 | if value.is_sign_negative() { SIGN } else { 0 }
    }
}

macro_rules! floats {
    ($($(#[$doc:meta])* $name:ident, $ptx:literal, $format:expr, infinity: $infinity:expr;)*) => {$(
        $(#[$doc])*
        ///
        /// It has no arithmetic: compute in `f32`.
        #[derive(Clone, Copy, Default, DeviceType)]
        #[repr(transparent)]
        pub struct $name(u8);

        impl $name {
            const FORMAT: Format = $format;
            const INFINITY: Option<u8> = $infinity;

            /// Zero.
            pub const ZERO: Self = Self(0);
            /// The greatest finite value.
            pub const MAX: Self = Self(Self::FORMAT.most);
        }

        #[library]
        impl $name {
            /// The number that has these bits.
            pub fn from_bits(bits: u8) -> Self {
                $name(bits)
            }

            /// Its bits.
            pub fn to_bits(self) -> u8 {
                self.0
            }

            /// The nearest finite number, with ties to even. So infinities saturate. NaN stays NaN.
            pub fn from_f32(value: f32) -> Self {
                let pair: u16;
                // SAFETY: the instruction only computes.
                unsafe {
                    terrane_macros::ptx!(
                        "cvt.rn.satfinite.{format}x2.f32 {pair}, {value}, {value};",
                        format = const($ptx), pair = out(pair), value = in(value), options(pure, sm_90),
                        else { pair = Self::FORMAT.narrow(value) as u16 },
                    );
                }
                $name(pair as u8)
            }

            /// Its exact value.
            pub fn to_f32(self) -> f32 {
                let bits = self.0 & !SIGN;
                let size = if bits <= Self::FORMAT.most {
                    Self::FORMAT.widen(bits)
                } else if Some(bits) == Self::INFINITY {
                    f32::INFINITY
                } else {
                    f32::NAN
                };
                if self.0 & SIGN == 0 { size } else { -size }
            }
        }

        #[twin]
        impl Cast for $name {
            fn cast_to<U: Cast>(self) -> U {
                U::cast_from(self.to_f32())
            }

            fn cast_from<U>(value: U) -> Self {
                $name::from_f32(convert(value))
            }
        }

        impl std::fmt::Debug for $name {
            fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
                self.to_f32().fmt(f)
            }
        }
    )*};
}

floats! {
    /// A float with 4 bits of exponent and 3 of fraction. It reaches 448, and has no infinity.
    F8E4M3, "e4m3", Format { fraction_bits: 3, bias: 7, most: 0x7E }, infinity: None;
    /// A float with 5 bits of exponent and 2 of fraction. It reaches 57,344.
    F8E5M2, "e5m2", Format { fraction_bits: 2, bias: 15, most: 0x7B }, infinity: Some(0x7C);
}
