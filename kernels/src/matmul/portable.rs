//! The product on any device.

use terrane::Result;
use terrane::prelude::*;

use super::MatmulElement;
use super::problem::{Problem, Shape};

#[kernel]
fn product<T: Scalar, S: Float>(
    epilogue: impl Fn(S, usize, usize) -> S,
    [n, k]: [usize; 2],
    [a_row, a_step, b_column, b_step]: [usize; 4],
    a: &[T],
    b: &[T],
    c: &mut [T],
) {
    let i = global_idx().x;
    if i < c.len() {
        let (row, column, mut sum) = (i / n, i % n, S::ZERO);
        for step in 0..k {
            let left: S = a[row * a_row + step * a_step].cast();
            sum = left.mul_add(b[column * b_column + step * b_step].cast(), sum);
        }
        c[i] = epilogue(sum, row, column).cast();
    }
}

pub fn multiply<T: MatmulElement>(
    on: &Stream,
    problem: &Problem<T>,
    a: &DeviceSlice<T>,
    b: &DeviceSlice<T>,
    c: &mut DeviceSlice<T>,
) -> Result<()> {
    let Shape { m, n, k, transpose_a, transpose_b } = problem.shape;
    let [a_row, a_step] = if transpose_a { [1, m] } else { [k, 1] };
    let [b_column, b_step] = if transpose_b { [k, 1] } else { [1, n] };
    product::launch(on, c.len(), &problem.epilogue(), [n, k], [a_row, a_step, b_column, b_step], a, b, c)
}
