//! Derivatives that the program gives.

use super::{agrees, gradient};
use crate::harness::Test;
use terrane::gradient::{Rule, Values, apply, constant, unrecorded, with_derivative};
use terrane::prelude::*;
use terrane::{Result, Tape};

pub fn tests() -> Vec<Test> {
    tests![
        a_generic_function_with_its_own_derivative,
        a_rule_for_several_arguments_and_a_capture,
        a_constant,
        a_linear_solve,
        a_rule_that_reads_another_buffer,
        unrecorded_work_is_constant,
        sums_are_told_from_other_quotes,
    ]
}

fn a_generic_function_with_its_own_derivative(device: &Device) -> Result<()> {
    #[device]
    fn rounded<T: Float>(x: T) -> T {
        with_derivative(x, |x: T| x.round(), |x: T, y: T, dx: T| dx * (x + y))
    }
    #[kernel]
    fn both(x: &[f64], y: &mut [f64]) {
        y[0] = rounded(x[0]) + rounded(x[1] as f32) as f64;
    }
    assert_eq!(
        gradient(device, &[1.25, 2.75], 1, |on, x, y| both::launch(on, Grid::new(1, 1), x, y))?,
        [2.25, 5.75]
    );
    Ok(())
}

fn a_rule_for_several_arguments_and_a_capture(device: &Device) -> Result<()> {
    #[kernel]
    fn polar(x: &[f64], y: &mut [f64]) {
        let scale = x[2];
        let opaque = |value: f64| f64::from_bits(value.to_bits() ^ x.len() as u64 ^ 3);
        let [a, b] = with_derivative(
            (x[0], x[1], 2u32),
            |(r, angle, n): (f64, f64, u32)| {
                [scale * opaque(r * angle.cos()), opaque(r * angle.sin()) * n as f64]
            },
            |(r, angle, n): (f64, f64, u32), _: [f64; 2], (dr, da, _): (f64, f64, u32)| {
                let (sin, cos) = angle.sin_cos();
                [scale * (dr * cos - r * sin * da), (dr * sin + r * cos * da) * n as f64]
            },
        );
        y[0] = a * b;
    }
    agrees(device, 3, 1, |on, x, y| polar::launch(on, Grid::new(1, 1), x, y))
}

fn a_constant(device: &Device) -> Result<()> {
    #[kernel]
    fn half_frozen(x: &[f64], y: &mut [f64]) {
        let [a, b] = constant([x[0], x[1]]);
        y[0] = x[0] * a + b;
    }
    assert_eq!(
        gradient(device, &[3.0, 4.0], 1, |on, x, y| half_frozen::launch(on, Grid::new(1, 1), x, y))?,
        [3.0, 0.0]
    );
    Ok(())
}

/// Solves `(diagonal + the ones beside it) * solution = right`, by Jacobi's iteration.
struct Solve;

#[kernel]
fn jacobi(diagonal: &[f64], right: &[f64], old: &[f64], new: &mut [f64]) {
    let i = thread_idx().x;
    let beside = old.get(i.wrapping_sub(1)).unwrap_or(&0.0) + old.get(i + 1).unwrap_or(&0.0);
    new[i] = (right[i] - beside) / (diagonal[i] + 20.0);
}

#[kernel]
fn subtract_product(a: &[f64], b: &[f64], from: &mut [f64]) {
    from[thread_idx().x] -= a[thread_idx().x] * b[thread_idx().x];
}

impl Rule<f64> for Solve {
    fn run(&self, on: &Stream, inputs: &[&DeviceSlice<f64>], output: &mut DeviceSlice<f64>) -> Result<()> {
        let grid = Grid::new(1, output.len());
        let mut other = on.zeros(output.len())?;
        for _ in 0..8 {
            jacobi::launch(on, grid, inputs[0], inputs[1], &other, output)?;
            jacobi::launch(on, grid, inputs[0], inputs[1], output, &mut other)?;
        }
        Ok(())
    }

    fn backward(
        &self,
        on: &Stream,
        values: &Values<'_, f64>,
        d_output: &DeviceSlice<f64>,
        d_inputs: &mut [Option<&mut DeviceSlice<f64>>],
    ) -> Result<()> {
        let mut adjoint = on.zeros(d_output.len())?;
        self.run(on, &[values.input(0)?, d_output], &mut adjoint)?;
        assert!(values.input(1).is_err());
        if let Some(d_diagonal) = &mut d_inputs[0] {
            subtract_product::launch(
                on,
                Grid::new(1, adjoint.len()),
                &adjoint,
                values.output()?,
                d_diagonal,
            )?;
        }
        d_inputs[1].as_mut().map_or(Ok(()), |d_right| d_right.copy_from(on, &adjoint))
    }

    fn forward(
        &self,
        on: &Stream,
        values: &Values<'_, f64>,
        d_inputs: &[Option<&DeviceSlice<f64>>],
        d_output: &mut DeviceSlice<f64>,
    ) -> Result<()> {
        let mut right = on.zeros(d_output.len())?;
        d_inputs[1].map_or(Ok(()), |d_right| right.copy_from(on, d_right))?;
        if let Some(d_diagonal) = d_inputs[0] {
            subtract_product::launch(
                on,
                Grid::new(1, right.len()),
                d_diagonal,
                values.output()?,
                &mut right,
            )?;
        }
        self.run(on, &[values.input(0)?, &right], d_output)
    }

    fn needs_input(&self, index: usize) -> bool {
        index == 0
    }
}

fn a_linear_solve(device: &Device) -> Result<()> {
    agrees(device, 8, 4, |on, x, y| {
        for _ in 0..3 {
            apply(on, Solve, &[&x.slice(..4), &x.slice(3..7)], y)?;
            subtract_product::launch(on, Grid::new(1, 4), y, y, &mut x.slice_mut(2..6))?;
        }
        Ok(())
    })
}

fn a_rule_that_reads_another_buffer(device: &Device) -> Result<()> {
    struct Sneaky(std::sync::Arc<Buffer<f64>>);
    impl Rule<f64> for Sneaky {
        fn run(&self, on: &Stream, _: &[&DeviceSlice<f64>], output: &mut DeviceSlice<f64>) -> Result<()> {
            output.copy_from(on, &self.0)
        }

        fn backward(
            &self,
            _: &Stream,
            _: &Values<'_, f64>,
            _: &DeviceSlice<f64>,
            _: &mut [Option<&mut DeviceSlice<f64>>],
        ) -> Result<()> {
            Ok(())
        }
    }
    let hidden = std::sync::Arc::new(device.upload(&[1.0])?);
    let x = device.upload(&[2.0])?;
    let mut y = device.zeros(1)?;
    let tape = Tape::record(device, |on| apply(on, Sneaky(hidden.clone()), &[&x], &mut y))?;
    let error = tape.backward(&y)?.of(&hidden).unwrap_err().to_string();
    assert!(error.contains("rules.rs") && error.contains("not among its rule's inputs"), "{error}");
    let error = tape.seed(&x, &x).forward().unwrap_err().to_string();
    assert!(error.contains("Sneaky` has no rule for forward mode"), "{error}");
    Ok(())
}

fn unrecorded_work_is_constant(device: &Device) -> Result<()> {
    let found = gradient(device, &[4.0], 1, |on, x, y| {
        let mut frozen = on.zeros(1)?;
        frozen.copy_from(on, x)?;
        subtract_product::launch(on, Grid::new(1, 1), &frozen, x, y)?;
        unrecorded(|| subtract_product::launch(on, Grid::new(1, 1), x, x, &mut frozen))?;
        subtract_product::launch(on, Grid::new(1, 1), &frozen, x, y)
    })?;
    // The first product is `x * x`, and the second `(x - x * x) * x` with its first factor constant.
    assert_eq!(found, [-8.0 + 12.0]);
    Ok(())
}

fn sums_are_told_from_other_quotes(_: &Device) -> Result<()> {
    use terrane::extend::quote_is_sum;
    assert!(quote_is_sum(&expr!(|a: f32, b: f32| a + b)));
    assert!(quote_is_sum(&expr!(|a: f64, b: f64| [b, a][0] + a)));
    assert!(!quote_is_sum(&expr!(|a: f32, _: f32| a + a)));
    assert!(!quote_is_sum(&expr!(|a: f32, b: f32| a + b + a * b)));
    assert!(!quote_is_sum(&expr!(|a: u32, b: u32| a + b)));
    Ok(())
}
