//! Included code has no derivative, which matters only where a gradient flows through it.

use terrane::prelude::*;
use terrane::{ErrorKind, Result, Tape, gradient};

use crate::assert_has;
use crate::harness::Test;
use crate::plain::scalars;

pub fn tests() -> Vec<Test> {
    tests![
        it_is_refused_at_the_call,
        it_can_be_given_a_derivative,
        other_gradients_pass_by_it,
        it_reaches_no_memory_by_a_number
    ]
}

#[kernel]
fn weighted_cube(weight: &[f64], x: &[f64], y: &mut [f64]) {
    y[0] = weight[0] * scalars::cube(x[0]);
}
const LINE_OF_THE_CALL: u32 = line!() - 2;

fn it_is_refused_at_the_call(device: &Device) -> Result<()> {
    let weight = device.upload(&[5.0])?;
    let x = device.upload(&[2.0])?;
    let mut y = device.zeros(1)?;
    let mut work = |on: &Stream| weighted_cube::launch(on, Grid::new(1, 1), &weight, &x, &mut y);
    let tape = Tape::record(device, &mut work)?;
    let named = Tape::options().with_respect_to(&x).record(device, &mut work)?;
    assert_eq!(y.to_vec()?, [40.0]);
    for error in [
        tape.backward(&y)?.of(&x).unwrap_err(),
        tape.seed(&x, &x).forward()?.of(&y).unwrap_err(),
        named.backward(&y).unwrap_err(),
    ] {
        assert_eq!(error.kind(), ErrorKind::Unsupported);
        assert_has(&error.to_string(), &[&format!("gradients.rs:{LINE_OF_THE_CALL}:"), "included code"]);
    }
    Ok(())
}

fn it_can_be_given_a_derivative(device: &Device) -> Result<()> {
    #[kernel]
    fn cube(x: &[f64], y: &mut [f64]) {
        y[0] = gradient::with_derivative(
            x[0],
            |x: f64| scalars::cube(x),
            |x: f64, _: f64, dx: f64| 3.0 * x * x * dx,
        );
    }
    let x = device.upload(&[2.0])?;
    let mut y = device.zeros(1)?;
    let tape = Tape::record(device, |on| cube::launch(on, Grid::new(1, 1), &x, &mut y))?;
    assert_eq!(y.to_vec()?, [8.0]);
    assert_eq!(tape.backward(&y)?.of(&x)?.to_vec()?, [12.0]);
    assert_eq!(tape.seed(&x, &x).forward()?.of(&y)?.to_vec()?, [24.0]);
    Ok(())
}

fn other_gradients_pass_by_it(device: &Device) -> Result<()> {
    let weight = device.upload(&[5.0])?;
    let x = device.upload(&[2.0])?;
    let mut y = device.zeros(1)?;
    for options in [Tape::options(), Tape::options().with_respect_to(&weight)] {
        let tape =
            options.record(device, |on| weighted_cube::launch(on, Grid::new(1, 1), &weight, &x, &mut y))?;
        assert_eq!(tape.backward(&y)?.of(&weight)?.to_vec()?, [8.0]);
        assert_eq!(tape.seed(&weight, &weight).forward()?.of(&y)?.to_vec()?, [40.0]);
    }
    Ok(())
}

fn it_reaches_no_memory_by_a_number(device: &Device) -> Result<()> {
    #[kernel]
    fn reach(address: u64, y: &mut [f64]) {
        // SAFETY: the address is that of a float.
        y[0] = unsafe { scalars::float_at(address) };
    }
    let x = device.upload(&[2.0])?;
    let mut y = device.zeros(1)?;
    let error =
        Tape::record(device, |on| reach::launch(on, Grid::new(1, 1), x.address(), &mut y)).unwrap_err();
    assert_has(&error.to_string(), &["gradients.rs:", "an address that comes from none of its slices"]);
    Ok(())
}
