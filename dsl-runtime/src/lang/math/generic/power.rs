//! Real powers.

use super::*;

#[twin]
pub fn powf(x: Real, y: Real) -> Real {
    let a = x.abs();
    let (ln, ln_tail) = ln_pair(a);
    let (z, z_tail) = exact_product(y, ln);
    let z_tail = if z.abs() < EXP_LIMIT { y.mul_add(ln_tail, z_tail) } else { 0.0 };
    let (k, head, rest) = exp_parts(limit(z, EXP_LIMIT), z_tail);
    let size = if a == 1.0 { 1.0 } else { scale(1.0 + (head + rest), k) };
    let whole = y.trunc() == y;
    if y == 0.0 {
        1.0
    } else if !whole && x < 0.0 && a < Real::INFINITY {
        Real::NAN
    } else if whole && (0.5 * y).trunc() != 0.5 * y {
        size.copysign(x)
    } else {
        size
    }
}
