//! The functions of `f64`.

mod coefficients;
#[path = "../generic/mod.rs"]
mod generic;

use coefficients::*;
pub use generic::*;
use terrane_macros::{library, twin};

type Real = f64;
type Bits = u64;
type Signed = i64;
type Wide = u128;

/// The largest angle that subtracting three multiples of `QUARTER_TURN`'s parts reduces accurately.
const MODEST_ANGLE: Real = 1073741824.0;

#[twin]
pub fn exp(x: f64) -> f64 {
    let (k, head, tail) = octaves(limit(x, EXP_LIMIT));
    let r = head + tail;
    scale(polynomial(r, &EXP).mul_add(r, 1.0).mul_add(r, 1.0), k)
}
