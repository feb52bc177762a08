//! The operations on scalars.

use nanoserde::{DeBin, SerBin};

/// Both operands and the result have one type. Integer operations wrap.
///
/// The lowering guards divisors and masks shift amounts first, so a pass must not move a division
/// above the check that guards it. `And`, `Or` and `Xor` take `Bool` too.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, SerBin, DeBin)]
pub enum Binary {
    Add,
    Sub,
    Mul,
    UDiv,
    SDiv,
    URem,
    SRem,
    And,
    Or,
    Xor,
    Shl,
    LShr,
    AShr,
    FAdd,
    FSub,
    FMul,
    FDiv,
}

/// Of the float comparisons only `FNe` holds for NaN. "Greater" swaps the operands.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, SerBin, DeBin)]
pub enum Compare {
    Eq,
    Ne,
    ULt,
    ULe,
    SLt,
    SLe,
    FEq,
    FNe,
    FLt,
    FLe,
}

impl Compare {
    /// The comparison of integers that is true when this one is false, with its operands.
    pub fn negated<T>(self, a: T, b: T) -> Option<(Self, T, T)> {
        match self {
            Self::Eq => Some((Self::Ne, a, b)),
            Self::Ne => Some((Self::Eq, a, b)),
            Self::ULt => Some((Self::ULe, b, a)),
            Self::ULe => Some((Self::ULt, b, a)),
            Self::SLt => Some((Self::SLe, b, a)),
            Self::SLe => Some((Self::SLt, b, a)),
            Self::FEq | Self::FNe | Self::FLt | Self::FLe => None,
        }
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, SerBin, DeBin)]
pub enum Overflow {
    UAdd,
    SAdd,
    USub,
    SSub,
    UMul,
    SMul,
}

impl Overflow {
    /// The operation that might overflow, and whether it is signed.
    pub fn parts(self) -> (Binary, bool) {
        match self {
            Self::UAdd => (Binary::Add, false),
            Self::SAdd => (Binary::Add, true),
            Self::USub => (Binary::Sub, false),
            Self::SSub => (Binary::Sub, true),
            Self::UMul => (Binary::Mul, false),
            Self::SMul => (Binary::Mul, true),
        }
    }
}

/// A conversion to the instruction's type, as Rust's `as`: floats saturate, and NaN becomes zero.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, SerBin, DeBin)]
pub enum Cast {
    Truncate,
    ZeroExtend,
    SignExtend,
    UnsignedToFloat,
    SignedToFloat,
    FloatToUnsigned,
    FloatToSigned,
    FloatToFloat,
    /// The same bits: between an integer and a float or pointer of its size.
    Bits,
}
