//! Multiplication modulo a prime of 256 bits, in Montgomery form.

use terrane::prelude::*;

/// The least significant limb comes first.
pub type Limbs = [u64; 4];

/// 2^255 − 19.
const MODULUS: Limbs = [u64::MAX - 18, u64::MAX, u64::MAX, u64::MAX >> 1];

/// −1 / `MODULUS`, modulo 2^64.
const NEGATED_INVERSE: u64 = 0x86bc_a1af_286b_ca1b;
const _: () = assert!(MODULUS[0].wrapping_mul(NEGATED_INVERSE) == u64::MAX);

/// `a * b / 2^256` modulo `MODULUS`, by coarsely integrated operand scanning.
#[device]
#[expect(clippy::needless_range_loop, reason = "the indices are the limbs' weights")]
pub fn product(a: Limbs, b: Limbs) -> Limbs {
    let mut sum = [0u64; 5];
    for i in 0..4 {
        let mut carry = 0u128;
        for j in 0..4 {
            carry += sum[j] as u128 + a[j] as u128 * b[i] as u128;
            sum[j] = carry as u64;
            carry >>= 64;
        }
        let top = sum[4] as u128 + carry;

        let factor = sum[0].wrapping_mul(NEGATED_INVERSE) as u128;
        let mut carry = (sum[0] as u128 + factor * MODULUS[0] as u128) >> 64;
        for j in 1..4 {
            carry += sum[j] as u128 + factor * MODULUS[j] as u128;
            sum[j - 1] = carry as u64;
            carry >>= 64;
        }
        carry += top;
        sum[3] = carry as u64;
        sum[4] = (carry >> 64) as u64;
    }

    let mut reduced = [0u64; 4];
    let mut borrow = 0u128;
    for j in 0..4 {
        let difference = (sum[j] as u128).wrapping_sub(MODULUS[j] as u128 + borrow);
        reduced[j] = difference as u64;
        borrow = difference >> 127;
    }
    if sum[4] as u128 >= borrow { reduced } else { [sum[0], sum[1], sum[2], sum[3]] }
}

/// A number under `MODULUS` that depends on `word` in every limb.
#[device]
pub fn spread(word: u64) -> Limbs {
    [word, !word, word.rotate_left(17), word >> 2]
}

/// A word that depends on every limb.
#[device]
pub fn digest(limbs: Limbs) -> u64 {
    limbs[0] ^ limbs[1] ^ limbs[2] ^ limbs[3]
}
