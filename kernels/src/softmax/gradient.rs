//! The derivative of the softmax. A row's Jacobian, `diag(y) - y yᵀ`, is symmetric, and so serves both modes.

use terrane::Result;
use terrane::gradient::{Rule, Values};
use terrane::prelude::*;

use super::softmax;
use crate::rule::chained;
use crate::team::Team;

pub(super) struct Softmax {
    pub rows: usize,
    pub cols: usize,
}

impl<T: Float> Rule<T> for Softmax {
    fn run(&self, on: &Stream, inputs: &[&DeviceSlice<T>], y: &mut DeviceSlice<T>) -> Result<()> {
        softmax(on, (self.rows, self.cols), inputs[0], y)
    }

    fn backward(
        &self,
        on: &Stream,
        values: &Values<'_, T>,
        d_y: &DeviceSlice<T>,
        d_inputs: &mut [Option<&mut DeviceSlice<T>>],
    ) -> Result<()> {
        let [Some(d_x)] = d_inputs else { return Ok(()) };
        self.times_jacobian(on, values.output()?, d_y, d_x)
    }

    fn forward(
        &self,
        on: &Stream,
        values: &Values<'_, T>,
        d_inputs: &[Option<&DeviceSlice<T>>],
        d_y: &mut DeviceSlice<T>,
    ) -> Result<()> {
        let [Some(d_x)] = d_inputs else { return Ok(()) };
        self.times_jacobian(on, values.output()?, d_x, d_y)
    }

    fn needs_input(&self, _: usize) -> bool {
        false
    }
}

impl Softmax {
    fn times_jacobian<T: Float>(
        &self,
        on: &Stream,
        y: &DeviceSlice<T>,
        changes: &DeviceSlice<T>,
        products: &mut DeviceSlice<T>,
    ) -> Result<()> {
        let Self { rows, cols } = *self;
        let team = Team::looping_over(cols);
        softmax_derivative::launch(on, team.grid(rows), team, rows, cols, y, changes, products)
    }
}

/// A team takes a row. Its second pass finds the row in the cache.
#[kernel]
fn softmax_derivative<T: Float>(
    #[comptime] team: Team,
    rows: usize,
    cols: usize,
    y: &[T],
    changes: &[T],
    products: &mut [T],
) {
    if team.index() >= rows {
        return;
    }
    let start = team.index() * cols;
    let (y, changes) = (&y[start..][..cols], &changes[start..][..cols]);

    let mut mean = T::ZERO;
    #[unroll(4)]
    for col in (team.member()..cols).step_by(team.threads) {
        mean += chained(changes[col], y[col]);
    }
    let mean = team.reduce(mean, |a, b| a + b);

    let products = &mut products[start..][..cols];
    #[unroll(4)]
    for col in (team.member()..cols).step_by(team.threads) {
        products[col] = chained(changes[col] - mean, y[col]);
    }
}
