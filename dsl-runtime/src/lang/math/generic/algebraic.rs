//! Reciprocals, roots, and the exact remainder.

use super::*;

/// Less a third of a float's bits, this gives the bits of its inverse cube root to 3.5%.
const CBRT_SEED: Bits = ((4.0 / 3.0 * BIAS as f64 - 0.0662) * (1u64 << FRACTION_BITS) as f64) as Bits;

#[twin]
pub fn recip(x: Real) -> Real {
    1.0 / x
}

/// Newton's method on the inverse root, which needs no division, then one step on the root itself.
#[twin]
pub fn cbrt(x: Real) -> Real {
    let small = x.abs() < 1.0;
    let a = if small { x.abs() * LIFT } else { x.abs() };
    let mut inverse = Real::from_bits(CBRT_SEED.wrapping_sub(a.to_bits() / 3));
    #[unroll]
    for _ in 0..2 + Bits::BITS / 64 {
        let miss = (a * inverse).mul_add(-(inverse * inverse), 1.0);
        inverse = (inverse * (1.0 / 3.0)).mul_add(miss, inverse);
    }
    let root = a * (inverse * inverse);
    let root = (root * root).mul_add(-root, a).mul_add(inverse * inverse * (1.0 / 3.0), root);
    let root = if small { root * power_of_two(-18) } else { root };
    if a > 0.0 && a < Real::INFINITY { root.copysign(x) } else { x }
}

#[twin]
pub fn hypot(x: Real, y: Real) -> Real {
    let (a, b) = (x.abs(), y.abs());
    let (short, long) = if a < b { (a, b) } else { (b, a) };
    let e = exponent(long).max(1 - BIAS).min(BIAS - 1);
    let (short, long) = (short * power_of_two(e.wrapping_neg()), long * power_of_two(e.wrapping_neg()));
    let length = sqrt(long.mul_add(long, short * short)) * power_of_two(e);
    if a.max(b) == Real::INFINITY { Real::INFINITY } else { length }
}

/// `x % y`, by long division with digits small enough that each step is exact.
#[twin]
pub fn remainder(x: Real, y: Real) -> Real {
    let radix = 0.5 / Real::EPSILON;
    let (mut rest, divisor) = (x.abs(), y.abs());
    if !(rest < Real::INFINITY && divisor > 0.0) {
        return Real::NAN;
    }
    while rest >= divisor {
        let mut place = divisor;
        while place * radix <= rest {
            place *= radix;
        }
        // The quotient can round up to the next integer.
        let left = (rest / place).trunc().mul_add(-place, rest);
        rest = if left < 0.0 { left + place } else { left };
    }
    rest.copysign(x)
}
