//! The derivatives of sums and of the dot product.

use terrane::Result;
use terrane::gradient::{Rule, Values};
use terrane::prelude::*;

use super::numbers::add_up;
use super::{dot_into, reduce_columns, reduce_rows, sum_into, unchanged};
use crate::rule::{Linear, chained, tabulate};

pub(super) fn total<T: Scalar>() -> Linear<T> {
    Linear {
        function: Box::new(|on, x, result| sum_into(on, x, result)),
        adjoint: Box::new(|on, d_result, d_x| tabulate(on, d_x, &expr!(|_: usize| #d_result[0]))),
    }
}

pub(super) fn row_sums<T: DeviceCopy>(
    shape: (usize, usize),
    zero: T,
    plus: Expr<fn(T, T) -> T>,
) -> Linear<T> {
    let cols = Expr::argument(shape.1);
    Linear {
        function: Box::new(move |on, x, sums| reduce_rows(on, shape, x, sums, zero, &plus)),
        adjoint: Box::new(move |on, d_sums, d_x| tabulate(on, d_x, &expr!(|i: usize| #d_sums[i / #cols]))),
    }
}

pub(super) fn column_sums<T: DeviceCopy>(
    shape: (usize, usize),
    zero: T,
    plus: Expr<fn(T, T) -> T>,
) -> Linear<T> {
    let cols = Expr::argument(shape.1);
    Linear {
        function: Box::new(move |on, x, sums| reduce_columns(on, shape, x, sums, zero, &plus)),
        adjoint: Box::new(move |on, d_sums, d_x| tabulate(on, d_x, &expr!(|i: usize| #d_sums[i % #cols]))),
    }
}

pub(super) struct Dot;

impl<T: Scalar> Rule<T> for Dot {
    fn run(&self, on: &Stream, inputs: &[&DeviceSlice<T>], result: &mut DeviceSlice<T>) -> Result<()> {
        dot_into(on, inputs[0], inputs[1], result)
    }

    fn backward(
        &self,
        on: &Stream,
        values: &Values<'_, T>,
        d_result: &DeviceSlice<T>,
        d_inputs: &mut [Option<&mut DeviceSlice<T>>],
    ) -> Result<()> {
        for side in 0..2 {
            if let Some(d_side) = &mut d_inputs[side] {
                let other = values.input(1 - side)?;
                tabulate(on, d_side, &expr!(|i: usize| chained(#d_result[0], #other[i])))?;
            }
        }
        Ok(())
    }

    fn forward(
        &self,
        on: &Stream,
        values: &Values<'_, T>,
        d_inputs: &[Option<&DeviceSlice<T>>],
        d_result: &mut DeviceSlice<T>,
    ) -> Result<()> {
        let mut parts = on.zeros(2)?;
        let term = expr!(|_: usize, change: T, other: T| chained(change, other));
        for side in 0..2 {
            if let Some(d_side) = d_inputs[side] {
                let other = values.input(1 - side)?;
                add_up(on, (d_side, other), &term, &unchanged(), &mut parts.slice_mut(side..=side))?;
            }
        }
        sum_into(on, &parts, d_result)
    }

    fn needs_output(&self) -> bool {
        false
    }
}
