//! The derivatives of the norms.
//!
//! Let `z` be a normalised row, before its weights and biases. Its Jacobian takes a change `v` to
//! `(v - mean(v) - z * mean(v * z)) / spread`, without `mean(v)` in an RMS norm. That is symmetric, so one
//! kernel serves both modes. It finds the row's moments again, and a tape keeps only `x` and the weights.

use terrane::Result;
use terrane::gradient::{Rule, Values};
use terrane::prelude::*;

use super::Norm;
use super::moments::{Constants, Estimate, Frame, Moments, Sums};
use crate::reduce::reduce_columns;
use crate::rule::{chained, tabulate};
use crate::team::Team;

/// The rows whose terms of a weight's gradient one thread adds up.
const RUN: usize = 32;

/// Its inputs are `x`, the weights and, if it is centred, the biases.
pub(super) struct NormRule {
    pub shape: (usize, usize),
    pub is_centred: bool,
    pub epsilon: f64,
}

impl<T: Float> Rule<T> for NormRule {
    fn run(&self, on: &Stream, inputs: &[&DeviceSlice<T>], y: &mut DeviceSlice<T>) -> Result<()> {
        let Self { shape, epsilon, .. } = *self;
        Norm { shape, x: inputs[0], weight: inputs[1], bias: inputs.get(2).copied(), epsilon }.queue(on, y)
    }

    fn backward(
        &self,
        on: &Stream,
        values: &Values<'_, T>,
        d_y: &DeviceSlice<T>,
        d_inputs: &mut [Option<&mut DeviceSlice<T>>],
    ) -> Result<()> {
        let (rows, cols) = self.shape;
        let plus = expr!(|a: T, b: T| a + b);
        if let Some(Some(d_bias)) = d_inputs.get_mut(2) {
            reduce_columns(on, (rows, cols), d_y, d_bias, T::ZERO, &plus)?;
        }
        if d_inputs[..2].iter().all(Option::is_none) {
            return Ok(());
        }

        let (x, weight) = (values.input(0)?, values.input(1)?);
        let change = expr!(|i: usize, col: usize| chained(#d_y[i], #weight[col]));
        let finish = expr!(|d_x: T, _z: T, _col: usize| d_x);
        let scalings = match &mut d_inputs[0] {
            Some(d_x) => self.times_jacobian(on, x, d_x, &change, &finish)?,
            None => self.times_jacobian(on, x, &mut on.zeros(0)?, &change, &finish)?,
        };

        let Some(d_weight) = &mut d_inputs[1] else { return Ok(()) };
        let runs = rows.div_ceil(RUN);
        // SAFETY: `tabulate` writes all of it.
        let mut totals = unsafe { Buffer::uninit(on, runs * cols) }?;
        let width = Expr::argument(cols);
        tabulate(on, &mut totals, &expr!(|i: usize| sum_run(i, #width, #scalings, #x, #d_y)))?;
        reduce_columns(on, (runs, cols), &totals, d_weight, T::ZERO, &plus)
    }

    fn forward(
        &self,
        on: &Stream,
        values: &Values<'_, T>,
        d_inputs: &[Option<&DeviceSlice<T>>],
        d_y: &mut DeviceSlice<T>,
    ) -> Result<()> {
        let tangent = |input: usize| match d_inputs.get(input) {
            Some(&Some(tangent)) => expr!(|i: usize| #tangent[i]),
            _ => expr!(|_: usize| T::ZERO),
        };
        let [d_x, d_weight, d_bias] = [0, 1, 2].map(tangent);
        let (x, weight) = (values.input(0)?, values.input(1)?);
        let finish = expr!(|d_z: T, z: T, col: usize| {
            chained(d_z, #weight[col]) + chained(#d_weight(col), z) + #d_bias(col)
        });
        self.times_jacobian(on, x, d_y, &expr!(|i: usize, _col: usize| #d_x(i)), &finish)?;
        Ok(())
    }

    fn needs_input(&self, index: usize) -> bool {
        index < 2
    }

    fn needs_output(&self) -> bool {
        false
    }
}

impl NormRule {
    /// Multiplies each row of `change(index, column)` by its Jacobian, and stores `finish(product, z, column)`.
    /// It also gives the rows' scalings, and only those if `results` is empty.
    fn times_jacobian<T: Float>(
        &self,
        on: &Stream,
        x: &DeviceSlice<T>,
        results: &mut DeviceSlice<T>,
        change: &Expr<fn(usize, usize) -> T>,
        finish: &Expr<fn(T, T, usize) -> T>,
    ) -> Result<Buffer<Scaling<T>>> {
        let (rows, cols) = self.shape;
        let team = Team::looping_over(cols);
        let (grid, plan) = (team.grid(rows), (team, self.is_centred));
        let constants = Constants::new(cols, self.epsilon);
        // SAFETY: the launch writes all of it.
        let mut scalings = unsafe { Buffer::uninit(on, rows) }?;
        norm_derivative::launch(on, grid, plan, change, finish, constants, cols, x, &mut scalings, results)?;
        Ok(scalings)
    }
}

/// What takes a row's elements to `z`.
#[derive(Clone, Copy, DeviceType)]
struct Scaling<T> {
    frame: Frame<T>,
    moments: Moments<T>,
}

#[device]
impl<T: Float> Scaling<T> {
    fn normalise(self, value: T) -> T {
        self.moments.normalise(self.frame.deviation(value))
    }

    /// The two factors are applied in turn, as their product may overflow.
    fn over_spread(self, change: T) -> T {
        chained(chained(change, self.moments.inverse_spread), self.frame.scale)
    }
}

/// A team takes a row. Its later passes find the row in the cache.
#[kernel]
#[allow(clippy::too_many_arguments, reason = "quotes and slices cannot share a struct")]
fn norm_derivative<T: Float>(
    #[comptime] plan: (Team, bool),
    change: impl Fn(usize, usize) -> T,
    finish: impl Fn(T, T, usize) -> T,
    constants: Constants<T>,
    cols: usize,
    x: &[T],
    scalings: &mut [Scaling<T>],
    results: &mut [T],
) {
    let (team, is_centred) = plan;
    if team.index() >= scalings.len() {
        return;
    }
    let start = team.index() * cols;
    let x = &x[start..][..cols];
    let own_columns = || (team.member()..cols).step_by(team.threads);

    let estimate =
        own_columns().fold(Estimate::<T>::zero(), |so_far, col| so_far.with(x[col], constants.inverse_cols));
    let frame = team.reduce(estimate, |a, b| a.plus(b)).frame(is_centred, constants);
    let sums = own_columns().fold(Sums::<T>::zero(), |so_far, col| so_far.with(frame.deviation(x[col])));
    let moments = team.reduce(sums, |a, b| a.plus(b)).moments(is_centred, frame, constants);
    let scaling = Scaling { frame, moments };
    if team.member() == 0 {
        scalings[team.index()] = scaling;
    }
    if results.is_empty() {
        return;
    }

    let (mut total, mut along_z) = (T::ZERO, T::ZERO);
    #[unroll(4)]
    for col in own_columns() {
        let change = change(start + col, col);
        total += change;
        along_z += chained(change, scaling.normalise(x[col]));
    }
    let (total, along_z) = team.reduce((total, along_z), |a, b| (a.0 + b.0, a.1 + b.1));
    let mean = if is_centred { total / constants.cols } else { T::ZERO };
    let along_z = along_z / constants.cols;

    #[unroll(4)]
    for col in own_columns() {
        let z = scaling.normalise(x[col]);
        let product = scaling.over_spread(change(start + col, col) - mean - chained(along_z, z));
        results[start + col] = finish(product, z, col);
    }
}

/// The sum of `d_y * z` over one run of a column. `index` counts the columns of one run after those of another.
#[device]
fn sum_run<T: Float>(index: usize, cols: usize, scalings: &[Scaling<T>], x: &[T], d_y: &[T]) -> T {
    let (first, col) = (index / cols * RUN, index % cols);
    let mut total = T::ZERO;
    #[unroll(8)]
    for row in first..scalings.len().min(first + RUN) {
        total += chained(d_y[row * cols + col], scalings[row].normalise(x[row * cols + col]));
    }
    total
}
