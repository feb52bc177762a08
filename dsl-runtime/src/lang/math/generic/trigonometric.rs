//! Sine, cosine and tangent.

use super::*;

const WORD: u32 = Bits::BITS;
/// How many digits of `TWO_OVER_PI` the largest exponent skips.
const LAST_DIGIT: u32 = Real::MAX_EXP as u32 + WORD - FRACTION_BITS - 2;
/// The bits of a word that a float's significand does not reach.
const LOW_BITS: Bits = Bits::MAX >> Real::MANTISSA_DIGITS;

/// Writes `x` as a number of quarter turns, right modulo 4, plus a pair within about ±π/4.
#[twin]
fn reduce(x: Real) -> (u32, Real, Real) {
    // Cody and Waite's method. The first step is exact.
    let (n, quarters) = nearest(x, std::f64::consts::FRAC_2_PI as Real);
    let first = n.mul_add(-QUARTER_TURN[0], x);
    let r = n.mul_add(-QUARTER_TURN[2], n.mul_add(-QUARTER_TURN[1], first));
    let (product, product_tail) = exact_product(n, -QUARTER_TURN[1]);
    let (sum, sum_tail) = ordered_sum(first, product);
    let tail = (sum - r) + n.mul_add(-QUARTER_TURN[2], sum_tail + product_tail);
    if x.abs() > MODEST_ANGLE { reduce_huge(x) } else { (quarters as u32, r, tail) }
}

/// Payne and Hanek's method: multiplies by only those digits of 2/π that matter modulo a turn.
#[twin]
fn reduce_huge(x: Real) -> (u32, Real, Real) {
    let significand = (x.to_bits() << (WORD - Real::MANTISSA_DIGITS) | 1 << (WORD - 1)) / (LOW_BITS + 1);
    let skipped = (exponent(x.abs()).wrapping_add((WORD - FRACTION_BITS - 2) as i32) as u32).min(LAST_DIGIT);
    let (first, offset) = ((skipped / WORD) as usize, skipped % WORD);
    // Turns, as a fraction of two words.
    let (mut turns, mut carry): (Wide, Wide) = (0, 0);
    #[unroll]
    for i in 0..3 {
        let digits =
            TWO_OVER_PI[first + 2 - i] << offset | TWO_OVER_PI[first + 3 - i] >> 1 >> (WORD - 1 - offset);
        let product = (significand as Wide).wrapping_mul(digits as Wide).wrapping_add(carry);
        (turns, carry) = (turns >> WORD | product << WORD, product >> WORD);
    }
    let turns = if x < 0.0 { turns.wrapping_neg() } else { turns };
    let quarters = (turns.wrapping_add(1 << (2 * WORD - 3)) >> (2 * WORD - 2)) as u32;
    let negative = turns << 2 >> (2 * WORD - 1) != 0;
    let size = (if negative { turns.wrapping_neg() } else { turns }) << 2;
    // No float is so near a multiple of π/2 that the upper word is zero.
    let zeros = ((size >> WORD) as Bits | 1).leading_zeros();
    let top = (size << zeros >> WORD) as Bits;
    // `x * 0.0` makes a NaN of infinity.
    let unit = power_of_two((zeros.wrapping_add(WORD) as i32).wrapping_neg()) + x * 0.0;
    let unit = if negative { -unit } else { unit };
    let (head, tail) = ((top & !LOW_BITS) as Real * unit, (top & LOW_BITS) as Real * unit);
    let small = tail.mul_add(QUARTER_TURN[0], head * QUARTER_TURN[1]);
    let r = head.mul_add(QUARTER_TURN[0], small);
    (quarters, r, head.mul_add(QUARTER_TURN[0], -r) + small)
}

/// The sine of `r` plus some quarter turns.
#[twin]
fn turned_sine(quarters: u32, r: Real) -> Real {
    let square = r * r;
    // Adding zero keeps the sign of a zero `r`.
    let sine = square.mul_add(polynomial(square, &SIN), 0.0).mul_add(r, r);
    let cosine = square.mul_add(polynomial(square, &COS), 1.0);
    let y = if quarters & 1 == 0 { sine } else { cosine };
    if quarters & 2 == 0 { y } else { -y }
}

#[twin]
pub fn sin_cos(x: Real) -> (Real, Real) {
    let (quarters, r, _) = reduce(x);
    (turned_sine(quarters, r), turned_sine(quarters.wrapping_add(1), r))
}

#[twin]
pub fn tan(x: Real) -> Real {
    let (quarters, r, r_tail) = reduce(x);
    let square = r * r;
    let rest = (r * square).mul_add(polynomial(square, &TAN), r_tail.mul_add(square, r_tail));
    let (t, t_tail) = ordered_sum(r, rest);
    let (cot, cot_tail) = quotient(-1.0, -0.0, t, t_tail);
    let t = if x == 0.0 { x } else { t };
    if quarters & 1 == 0 { t } else { cot + cot_tail }
}
