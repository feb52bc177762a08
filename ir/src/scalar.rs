//! The types that fit a register, and the size of anything in memory.

use nanoserde::{DeBin, SerBin};

/// Integers have no sign: the operations on them do.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, SerBin, DeBin)]
pub enum Type {
    /// One byte in memory. A load makes any byte but zero true.
    Bool,
    I8,
    I16,
    I32,
    I64,
    I128,
    F32,
    F64,
    /// A generic address, of 64 bits.
    Ptr,
}

impl Type {
    #[inline]
    pub fn bytes(self) -> u64 {
        match self {
            Self::Bool | Self::I8 => 1,
            Self::I16 => 2,
            Self::I32 | Self::F32 => 4,
            Self::I64 | Self::F64 | Self::Ptr => 8,
            Self::I128 => 16,
        }
    }

    #[inline]
    pub fn bits(self) -> u32 {
        if self == Self::Bool { 1 } else { self.bytes() as u32 * 8 }
    }

    /// The value with every bit set.
    #[inline]
    pub fn mask(self) -> u128 {
        u128::MAX >> (128 - self.bits())
    }

    /// `Bool` counts as an integer.
    #[inline]
    pub fn is_integer(self) -> bool {
        !self.is_float() && self != Self::Ptr
    }

    #[inline]
    pub fn is_float(self) -> bool {
        matches!(self, Self::F32 | Self::F64)
    }
}

/// A size and an alignment.
#[derive(Clone, Copy, Debug, PartialEq, Eq, SerBin, DeBin)]
pub struct Extent {
    pub bytes: u64,
    pub align: u64,
}

impl Extent {
    /// Aligned for 16-byte accesses, if its size suits them.
    #[inline]
    pub fn for_wide_access(self) -> Self {
        Self { align: if self.bytes.is_multiple_of(16) { self.align.max(16) } else { self.align }, ..self }
    }
}
