//! rand_core's traits, on generators of the user's.

use rand_core::{Infallible, Rng, SeedableRng, TryRng, utils};
use terrane::prelude::*;

use crate::harness::Test;
use crate::std_oracle::integers;

pub fn tests() -> Vec<Test> {
    tests![generators]
}

/// A linear congruential generator whose seed is no whole number of words.
#[derive(DeviceType)]
struct Congruential {
    state: u64,
    increment: u64,
}

#[device]
impl TryRng for Congruential {
    type Error = Infallible;

    fn try_next_u32(&mut self) -> Result<u32, Infallible> {
        self.state = self.state.wrapping_mul(0x2545_f491_4f6c_dd1d).wrapping_add(self.increment);
        Ok((self.state >> 32) as u32)
    }

    fn try_next_u64(&mut self) -> Result<u64, Infallible> {
        utils::next_u64_via_u32(self)
    }

    fn try_fill_bytes(&mut self, bytes: &mut [u8]) -> Result<(), Infallible> {
        utils::fill_bytes_via_next_word(bytes, || self.try_next_u64())
    }
}

#[device]
impl SeedableRng for Congruential {
    type Seed = [u8; 10];

    fn from_seed(seed: [u8; 10]) -> Self {
        let [state] = utils::read_words(&seed[..8]);
        Self { state, increment: u16::from_le_bytes([seed[8], seed[9]]) as u64 | 1 }
    }
}

#[device]
fn roll<R: Rng + ?Sized>(generator: &mut R) -> u32 {
    generator.next_u32() % 6
}

#[device]
fn bytes(mut generator: impl Rng, len: usize) -> [u8; 11] {
    let mut bytes = [0; 11];
    generator.fill_bytes(&mut bytes[..len + 3]);
    bytes
}

#[device]
fn first_word<R: SeedableRng + Rng>(seed: u64) -> u64 {
    R::seed_from_u64(seed).fork().next_u64()
}

cases! {
    generators(input in integers(64)) {
        let mut generator = Congruential::seed_from_u64(input.a as u64);
    }
    (generator.next_u32(), generator.next_u64(), roll(&mut generator), bytes(&mut generator, input.len));
    (first_word::<Congruential>(input.b as u64), Congruential::from_rng(&mut generator).state);
    (generator.try_fork().map(|fork| fork.state).ok(), utils::next_word_via_fill::<u32, _>(&mut generator).ok());
}
