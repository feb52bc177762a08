//! The twins of rand_core's traits and helper functions. The generators themselves are the user's.

use std::convert::Infallible;

use ::rand_core::{CryptoRng, Rng, SeedableRng, TryCryptoRng, TryRng};
use terrane_macros::twin;

use crate::lang::twins::DeviceAsMut;
use crate::tree::DeviceType;

/// The traits that have twins here.
pub mod originals {
    pub use ::rand_core::*;
}

#[twin]
#[diagnostic::on_unimplemented(
    message = "the generator `{Self}` is not device code",
    note = "put `#[device]` on its `impl TryRng`"
)]
pub trait DeviceTryRng: TryRng<Error: DeviceType> + DeviceType {
    fn try_next_u32(&mut self) -> Result<u32, Self::Error>;
    fn try_next_u64(&mut self) -> Result<u64, Self::Error>;
    fn try_fill_bytes(&mut self, bytes: &mut [u8]) -> Result<(), Self::Error>;
}

#[twin]
impl<R: DeviceTryRng + ?Sized> DeviceTryRng for &mut R {
    fn try_next_u32(&mut self) -> Result<u32, R::Error> {
        R::try_next_u32(*self)
    }

    fn try_next_u64(&mut self) -> Result<u64, R::Error> {
        R::try_next_u64(*self)
    }

    fn try_fill_bytes(&mut self, bytes: &mut [u8]) -> Result<(), R::Error> {
        R::try_fill_bytes(*self, bytes)
    }
}

#[twin]
fn infallible<T>(result: Result<T, Infallible>) -> T {
    let Ok(value) = result;
    value
}

#[twin]
pub trait DeviceRng: Rng + DeviceTryRng {
    fn next_u32(&mut self) -> u32 {
        infallible(Self::try_next_u32(self))
    }

    fn next_u64(&mut self) -> u64 {
        infallible(Self::try_next_u64(self))
    }

    fn fill_bytes(&mut self, bytes: &mut [u8]) {
        infallible(Self::try_fill_bytes(self, bytes))
    }
}

impl<R: Rng + DeviceTryRng + ?Sized> DeviceRng for R {}

pub trait DeviceTryCryptoRng: TryCryptoRng + DeviceTryRng {}

impl<R: TryCryptoRng + DeviceTryRng + ?Sized> DeviceTryCryptoRng for R {}

pub trait DeviceCryptoRng: CryptoRng + DeviceRng {}

impl<R: CryptoRng + DeviceRng + ?Sized> DeviceCryptoRng for R {}

/// The next word of the PCG-XSH-RR generator with which rand_core spreads a number over a seed.
#[twin]
fn spread(state: &mut u64) -> u32 {
    *state = state.wrapping_mul(6_364_136_223_846_793_005).wrapping_add(11_634_580_027_462_260_723);
    let folded = (*state ^ *state >> 18) >> 27;
    (folded as u32).rotate_right((*state >> 59) as u32)
}

#[twin]
#[diagnostic::on_unimplemented(
    message = "seeding `{Self}` is not device code",
    note = "put `#[device]` on its `impl SeedableRng`"
)]
pub trait DeviceSeedableRng: SeedableRng<Seed: DeviceAsMut<[u8]>> + DeviceType {
    fn from_seed(seed: Self::Seed) -> Self;

    fn seed_from_u64(mut state: u64) -> Self {
        let mut seed = host!(<Self::Seed as Default>::default());
        infallible(functions::fill_bytes_via_next_word(Self::Seed::as_mut(&mut seed), || {
            Ok(spread(&mut state))
        }));
        Self::from_seed(seed)
    }

    fn from_rng<R: DeviceRng + ?Sized>(source: &mut R) -> Self {
        let mut seed = host!(<Self::Seed as Default>::default());
        R::fill_bytes(source, Self::Seed::as_mut(&mut seed));
        Self::from_seed(seed)
    }

    fn try_from_rng<R: DeviceTryRng + ?Sized>(source: &mut R) -> Result<Self, R::Error> {
        let mut seed = host!(<Self::Seed as Default>::default());
        R::try_fill_bytes(source, Self::Seed::as_mut(&mut seed))?;
        Ok(Self::from_seed(seed))
    }

    fn fork(&mut self) -> Self
    where
        Self: DeviceRng,
    {
        Self::from_rng(self)
    }

    fn try_fork(&mut self) -> Result<Self, Self::Error>
    where
        Self: DeviceTryRng,
    {
        Self::try_from_rng(self)
    }
}

/// The twins of the functions in `rand_core::utils`.
pub mod functions {
    use super::{DeviceTryRng, twin};
    use crate::lang::intrinsics::{self as raw, convert};
    use crate::lang::number::Unsigned;

    #[twin]
    pub fn next_u64_via_u32<R: DeviceTryRng + ?Sized>(generator: &mut R) -> Result<u64, R::Error> {
        let low = R::try_next_u32(generator)?;
        let high = R::try_next_u32(generator)?;
        Ok((high as u64) << 32 | low as u64)
    }

    #[twin]
    pub fn fill_bytes_via_next_word<E, W: Unsigned>(
        bytes: &mut [u8],
        mut next_word: impl FnMut() -> Result<W, E>,
    ) -> Result<(), E> {
        for chunk in bytes.chunks_mut(size_of::<W>()) {
            let mut word = next_word()?;
            for byte in chunk {
                *byte = convert(word);
                word = raw::wrapping_shr(word, 8);
            }
        }
        Ok(())
    }

    /// The word whose lowest byte is the first of these.
    #[twin]
    fn little_endian<W: Unsigned>(bytes: &[u8]) -> W {
        bytes.iter().rfold(W::ZERO, |word, &byte| raw::wrapping_shl(word, 8) | convert::<u8, W>(byte))
    }

    #[twin]
    pub fn next_word_via_fill<W: Unsigned, R: DeviceTryRng>(generator: &mut R) -> Result<W, R::Error> {
        let mut buffer = [0u8; 8];
        let bytes = &mut buffer[..size_of::<W>()];
        R::try_fill_bytes(generator, bytes)?;
        Ok(little_endian(bytes))
    }

    #[twin]
    pub fn read_words<W: Unsigned, const N: usize>(bytes: &[u8]) -> [W; N] {
        assert_eq!(bytes.len(), size_of::<[W; N]>());
        std::array::from_fn(|index| little_endian(&bytes[index * size_of::<W>()..][..size_of::<W>()]))
    }
}
