//! Sums along a long `k`.
//!
//! A running sum rounds each term to its own last place, so it drifts as it grows, and an `f32` stops growing at
//! 2^24 equal terms. A long sum is therefore cut into stretches, and each is added to a total by Kahan's
//! compensated summation. The error is then that of one stretch, whatever `k` is.

use terrane::prelude::*;
use terrane::tensor::Sums;

use super::sum::is_integer;

/// The terms in a stretch of multiply-adds.
pub const STRETCH: usize = 1 << 10;

/// The same on tensor cores, whose pipeline must drain after each.
pub const TENSOR_STRETCH: usize = 1 << 12;

/// Whether a GPU's multiply-adds, in sums of type `S`, go by stretches. The totals cost registers, so the
/// shorter products do without.
pub fn is_long<S: Scalar>(k: usize) -> bool {
    if is_integer::<S>() {
        return false;
    }
    if size_of::<S>() == size_of::<f32>() { k > 1 << 13 } else { k > 1 << 20 }
}

/// The same for tensor cores, with results of type `C`. Rounding to a half hides the error of a longer sum.
pub fn is_long_for_tensor_cores<S: Scalar, C>(k: usize) -> bool {
    is_long::<S>(k) && (size_of::<C>() > 2 || k > 1 << 15)
}

/// Adds a stretch's `sum` to the `total`. What that rounds away stays in `sum`, to start the next stretch.
/// It is for floats only.
#[device]
pub fn carry<S: Scalar>(total: &mut S, sum: &mut S) {
    let before = *total;
    *total = before + *sum;
    let lost = *sum - (*total - before);
    // An infinite total has lost nothing, and must not become NaN.
    *sum = if lost.cast::<f64>().is_finite() { lost } else { S::ZERO };
}

/// [`carry`] for a thread's part of some strips of sums.
#[device]
pub fn carry_strips<const N: usize>(totals: &mut [[Sums; 4]; N], sums: &mut [[Sums; 4]; N]) {
    #[unroll]
    for strip in 0..N {
        #[unroll]
        for part in 0..4 {
            #[unroll]
            for index in 0..8 {
                carry(&mut totals[strip][part].0[index], &mut sums[strip][part].0[index]);
            }
        }
    }
}
