//! 128-bit hashes of what shapes a kernel's code.

use std::hash::{Hash, Hasher};

use xxhash_rust::xxh3::xxh3_128;

use super::Datum;
use super::datum::little_endian;

const STATE_BYTES: usize = size_of::<u128>();

/// A hash of a stream of bytes. It allocates nothing, and is quick on a few words.
pub struct Digest {
    /// The hash of what came before, then the bytes since.
    block: [u8; 128],
    used: usize,
}

impl Default for Digest {
    fn default() -> Self {
        Self::after(0)
    }
}

impl Digest {
    /// Goes on from an earlier hash.
    #[inline]
    pub(crate) fn after(earlier: u128) -> Self {
        let mut block = [0; 128];
        block[..STATE_BYTES].copy_from_slice(&earlier.to_le_bytes());
        Self { block, used: STATE_BYTES }
    }

    /// The hash of one value, by [`Self::add`].
    pub(crate) fn of(value: impl Hash) -> u128 {
        let mut digest = Self::default();
        digest.add(value);
        digest.value()
    }

    #[inline]
    pub(crate) fn bits(&mut self, bits: u128) {
        self.write(&bits.to_le_bytes());
    }

    pub(crate) fn text(&mut self, text: &str) {
        self.bits(text.len() as u128);
        self.write(text.as_bytes());
    }

    /// Adds a value as std hashes it, which a later Rust may change: so not for what a bundle stores.
    #[inline]
    pub fn add(&mut self, value: impl Hash) {
        value.hash(self);
    }

    /// Adds a value in the form that a bundle's fingerprint has, which never changes.
    pub(crate) fn datum(&mut self, datum: &Datum) {
        match datum {
            Datum::Bits(bits) => self.bits(*bits),
            Datum::Reference(target) => self.datum(target),
            Datum::Opaque => self.aggregate(0, 0),
            Datum::Fields(_) | Datum::Variant(..) => {
                let (variant, parts) = datum.parts().unwrap_or_default();
                self.aggregate(variant, parts.len());
                for part in parts {
                    self.datum(part);
                }
            }
            Datum::Scalars { size, bytes } => {
                let elements = bytes.chunks(usize::from(*size));
                self.aggregate(0, elements.len());
                for element in elements {
                    self.bits(little_endian(element));
                }
            }
        }
    }

    /// Adds what comes before the parts of a struct, a variant, an array or a slice.
    pub(crate) fn aggregate(&mut self, variant: usize, parts: usize) {
        self.bits((variant as u128) << 64 | parts as u128);
    }

    #[inline]
    pub(crate) fn value(&self) -> u128 {
        xxh3_128(&self.block[..self.used])
    }
}

impl Hasher for Digest {
    #[inline]
    fn write(&mut self, bytes: &[u8]) {
        for piece in bytes.chunks(self.block.len() - STATE_BYTES) {
            if self.used + piece.len() > self.block.len() {
                *self = Self::after(self.value());
            }
            self.block[self.used..][..piece.len()].copy_from_slice(piece);
            self.used += piece.len();
        }
    }

    fn finish(&self) -> u64 {
        self.value() as u64
    }
}
