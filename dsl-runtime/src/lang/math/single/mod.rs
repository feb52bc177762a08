//! The functions of `f32`.

mod coefficients;
#[path = "../generic/mod.rs"]
mod generic;

use coefficients::*;
pub use generic::*;
use terrane_macros::{library, twin};

type Real = f32;
type Bits = u32;
type Signed = i32;
type Wide = u64;

/// The largest angle that subtracting three multiples of `QUARTER_TURN`'s parts reduces accurately.
const MODEST_ANGLE: Real = 32768.0;

/// Writes `exp x` as `2^n · 2^n · exp r`. Twice the usual range costs one more term, but one factor
/// then reaches both the subnormals and infinity, which saves three instructions.
#[twin]
pub fn exp(x: f32) -> f32 {
    let x = limit(x, 105.0);
    let shifted = x.mul_add(0.5 * LOG2_E[0], ROUNDER + 127.0);
    let n = shifted - (ROUNDER + 127.0);
    let r = n.mul_add(-2.0 * LN_2[1], n.mul_add(-2.0 * LN_2[0], x));
    let factor = f32::from_bits(shifted.to_bits() << 23);
    polynomial(r, &EXP_WIDE).mul_add(r, 1.0).mul_add(r, 1.0) * factor * factor
}
