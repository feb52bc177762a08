//! The derivative of each maths function.

use super::assert_close;
use crate::harness::Test;
use std::f64::consts::{FRAC_2_SQRT_PI, LN_2, LN_10};
use terrane::math::{erf, erfc, rsqrt};
use terrane::prelude::*;
use terrane::{Result, Tape, fast};

pub fn tests() -> Vec<Test> {
    tests![
        doubles_have_true_derivatives,
        singles_have_true_derivatives,
        approximations_have_derivatives,
        edges,
        zero_slopes_stop_what_is_not_finite,
    ]
}

/// Lists each function of `x` and `z` with its derivative by `x`, and has a kernel compute them all.
macro_rules! functions {
    (|$x:ident, $z:ident| $($function:expr => $slope:expr;)*) => {
        const COUNT: usize = [$(stringify!($function)),*].len();

        #[kernel]
        fn all<T: Float>(point: &[T], y: &mut [T]) {
            let ($x, $z) = (point[0], point[1]);
            let values: [T; COUNT] = [$($function),*];
            y.copy_from_slice(&values);
        }

        fn slopes($x: f64, $z: f64) -> Vec<f64> {
            vec![$($slope),*]
        }
    };
}

functions! { |x, z|
    x.sqrt() => 0.5 / x.sqrt();
    rsqrt(x) => -0.5 * x.powf(-1.5);
    x.cbrt() => x.powf(-2.0 / 3.0) / 3.0;
    x.recip() => -1.0 / (x * x);
    x.exp() => x.exp();
    x.exp2() => x.exp2() * LN_2;
    x.exp_m1() => x.exp();
    x.ln() => 1.0 / x;
    x.log2() => 1.0 / (x * LN_2);
    x.log10() => 1.0 / (x * LN_10);
    x.ln_1p() => 1.0 / (1.0 + x);
    x.log(z) => 1.0 / (x * z.ln());
    z.log(x) => -z.ln() / (x * x.ln() * x.ln());
    x.powf(z) => z * x.powf(z - 1.0);
    z.powf(x) => z.powf(x) * z.ln();
    x.powi(-3) => -3.0 * x.powi(-4);
    x.sin() => x.cos();
    x.cos() => -x.sin();
    x.tan() => x.cos().powi(-2);
    x.asin() => 1.0 / (1.0 - x * x).sqrt();
    x.acos() => -1.0 / (1.0 - x * x).sqrt();
    x.atan() => 1.0 / (1.0 + x * x);
    x.atan2(z) => z / (x * x + z * z);
    z.atan2(x) => -z / (x * x + z * z);
    x.sinh() => x.cosh();
    x.cosh() => x.sinh();
    x.tanh() => x.cosh().powi(-2);
    x.asinh() => 1.0 / (x * x + 1.0).sqrt();
    (x + z).acosh() => 1.0 / ((x + z) * (x + z) - 1.0).sqrt();
    x.atanh() => 1.0 / (1.0 - x * x);
    x.hypot(z) => x / x.hypot(z);
    z.hypot(x) => x / x.hypot(z);
    erf(x) => FRAC_2_SQRT_PI * (-x * x).exp();
    erfc(x) => -FRAC_2_SQRT_PI * (-x * x).exp();
    z % x => -(z / x).trunc();
    (-z).rem_euclid(x) => (z / x).ceil();
    (x * z).fract() => z;
    (-x).abs() => 1.0;
    x.copysign(-z) => -1.0;
    x.min(z) => 1.0;
    x.max(z) => 0.0;
    z.clamp(-x, x) => 1.0;
    x.mul_add(x, x) => 2.0 * x + 1.0;
    x.midpoint(z) => 0.5;
    x.to_degrees() => 1f64.to_degrees();
    x.next_down() => 1.0;
    x.floor() + x.round() + x.signum() => 0.0;
    (x.cast::<f64>() * 3.0).cast::<T>() / z => 3.0 / z;
}

fn have_true_derivatives<T: Float>(device: &Device, tolerance: f64) -> Result<()> {
    let doubles = |values: Vec<T>| values.into_iter().map(|value| value.cast()).collect::<Vec<f64>>();
    let point = device.upload(&[0.625.cast::<T>(), 2.25.cast()])?;
    let mut y = device.zeros::<T>(COUNT)?;
    let tape = Tape::record(device, |on| all::launch(on, Grid::new(1, 1), &point, &mut y))?;
    let tangents = tape.seed(&point, &device.upload(&[T::ONE, T::ZERO])?).forward()?.of(&y)?;
    assert_close(&doubles(tangents.to_vec()?), &slopes(0.625, 2.25), tolerance);
    let by_x = |index: usize| Ok(tape.backward(&y.slice(index..=index))?.of(&point)?.to_vec()?[0]);
    assert_close(&doubles((0..COUNT).map(by_x).collect::<Result<_>>()?), &slopes(0.625, 2.25), tolerance);
    Ok(())
}

fn doubles_have_true_derivatives(device: &Device) -> Result<()> {
    have_true_derivatives::<f64>(device, 2e-15)
}

fn singles_have_true_derivatives(device: &Device) -> Result<()> {
    have_true_derivatives::<f32>(device, 1e-6)
}

fn approximations_have_derivatives(device: &Device) -> Result<()> {
    #[kernel(fast_math)]
    fn roughly(point: &[f32], y: &mut [f32]) {
        let x = point[0];
        let values = [fast::exp2(x), fast::log2(x), fast::sin(x), fast::cos(x), fast::tanh(x), fast::sqrt(x)];
        y[..6].copy_from_slice(&values);
        y[6..].copy_from_slice(&[
            fast::rsqrt(x),
            fast::recip(x),
            x * x / (x + 1.0),
            x.exp(),
            x.tan(),
            x.powf(3.0),
        ]);
    }
    let x = 0.625f64;
    let point = device.upload(&[x as f32])?;
    let mut y = device.zeros(12)?;
    let tape = Tape::record(device, |on| roughly::launch(on, Grid::new(1, 1), &point, &mut y))?;
    let found = tape.seed(&point, &device.upload(&[1.0])?).forward()?.of(&y)?.to_vec()?;
    let found: Vec<f64> = found.into_iter().map(f64::from).collect();
    assert_close(
        &found[..6],
        &[x.exp2() * LN_2, 1.0 / (x * LN_2), x.cos(), -x.sin(), x.cosh().powi(-2), 0.5 / x.sqrt()],
        1e-3,
    );
    let by_quotient = 1.0 - (x + 1.0).powi(-2);
    assert_close(
        &found[6..],
        &[-0.5 * x.powf(-1.5), -x.powi(-2), by_quotient, x.exp(), x.cos().powi(-2), 3.0 * x * x],
        1e-5,
    );
    Ok(())
}

/// Where a function's own code takes a short cut, or its value has lost the digits that the derivative needs.
fn edges(device: &Device) -> Result<()> {
    #[kernel]
    fn at_edges(x: &[f64], y: &mut [f64]) {
        let values = [
            x[0].sin(),
            x[0].powf(2.0),
            x[0].powf(0.0),
            x[0].powf(x[1]),
            x[0].sqrt(),
            x[1].tanh(),
            (-x[1]).exp_m1(),
        ];
        y.copy_from_slice(&values);
    }
    let x = device.upload(&[0.0, 40.0])?;
    let mut y = device.zeros(7)?;
    let tape = Tape::record(device, |on| at_edges::launch(on, Grid::new(1, 1), &x, &mut y))?;
    let found = tape.seed(&x, &device.upload(&[1.0, 1.0])?).forward()?.of(&y)?.to_vec()?;
    assert_eq!(found[..5], [1.0, 0.0, 0.0, 0.0, f64::INFINITY]);
    assert_close(&[found[5] * 40f64.cosh().powi(2), found[6] * 40f64.exp()], &[1.0, -1.0], 1e-14);
    Ok(())
}

fn zero_slopes_stop_what_is_not_finite(device: &Device) -> Result<()> {
    #[kernel]
    fn flat(x: &[f32], y: &mut [f32]) {
        let v = x[0];
        y.copy_from_slice(&[
            1.0 / (1.0 + (-v).exp()),
            v / (1.0 + (-v).exp()),
            1.0 / v.cosh(),
            x[1].hypot(x[2]),
        ]);
    }
    let x = device.upload(&[-100.0, 0.0, 0.0])?;
    let mut y = device.zeros(4)?;
    let tape = Tape::record(device, |on| flat::launch(on, Grid::new(1, 1), &x, &mut y))?;
    assert_eq!(tape.seed(&x, &device.upload(&[1.0; 3])?).forward()?.of(&y)?.to_vec()?, [0.0; 4]);
    assert_eq!(tape.seed(&y, &device.upload(&[1.0; 4])?).backward()?.of(&x)?.to_vec()?, [0.0; 3]);
    Ok(())
}
