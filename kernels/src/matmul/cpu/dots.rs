//! Few rows or few columns, where both factors lie along `k`. Each element is a dot product, as packing the large
//! factor would take longer than multiplying it.

use terrane::prelude::*;

use super::super::element::Widen;
use super::super::long::{STRETCH, carry};
use super::super::shape::Shape;
use super::super::sum::{add, is_integer, multiply_add};

const MOST_LINES: usize = 8;
/// The side of a block's tile of `c`.
const SIDE: usize = 32;
/// The sums that run side by side, in a few vector registers.
const WAYS: usize = 32;

pub fn suits(shape: Shape) -> bool {
    let Shape { m, n, k, transpose_a, transpose_b, .. } = shape;
    let is_a_along_k = !transpose_a || m == 1 && shape.a.row == 1;
    let is_b_along_k = transpose_b || n == 1 && shape.b.row == 1;
    is_a_along_k && is_b_along_k && m.min(n) <= MOST_LINES && k >= WAYS
}

pub fn tiles(shape: Shape) -> usize {
    shape.m.div_ceil(SIDE) * shape.n.div_ceil(SIDE)
}

#[kernel]
pub fn matmul_by_dots<T: Widen, S: Scalar, C: Scalar>(
    #[comptime] is_accumulating: bool,
    finish: impl Fn(S, C, usize, usize) -> C,
    shape: Shape,
    first_batch: usize,
    a: &[T],
    b: &[T],
    c: &mut [C],
) {
    let Shape { m, n, k, .. } = shape;
    let batch = first_batch + block_idx().z;
    let across = n.div_ceil(SIDE);
    let (top, left) = (block_idx().x / across * SIDE, block_idx().x % across * SIDE);
    for column in left..n.min(left + SIDE) {
        let of_b = &b[batch * shape.b.batch + column * shape.b.row..][..k];
        for row in top..m.min(top + SIDE) {
            let of_a = &a[batch * shape.a.batch + row * shape.a.row..][..k];
            let at = batch * shape.c.batch + row * shape.c.row + column;
            let old = if is_accumulating { c[at] } else { C::ZERO };
            c[at] = finish(dot(of_a, of_b), old, batch * m + row, column);
        }
    }
}

#[device]
fn dot<T: Widen, S: Scalar>(a: &[T], b: &[T]) -> S {
    let whole = a.len() / WAYS * WAYS;
    let mut sum = (whole..a.len()).fold(S::ZERO, |sum, i| multiply_add(a[i].__widen(), b[i].__widen(), sum));
    let mut total = S::ZERO;
    for stretch in (0..whole).step_by(STRETCH) {
        let mut ways = [S::ZERO; WAYS];
        for start in (stretch..whole.min(stretch + STRETCH)).step_by(WAYS) {
            let (a, b) = (&a[start..][..WAYS], &b[start..][..WAYS]);
            #[unroll]
            for i in 0..WAYS {
                ways[i] = multiply_add(a[i].__widen(), b[i].__widen(), ways[i]);
            }
        }
        sum = ways.into_iter().fold(sum, |sum, way| add(sum, way));
        if !is_integer::<S>() {
            carry(&mut total, &mut sum);
        }
    }
    total + sum
}
