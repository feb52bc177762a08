//! Derivatives of kernels, and the tape that records them.

mod addresses;
mod bundles;
mod control;
mod linearity;
mod maths;
mod memory;
mod pitfalls;
mod refusals;
mod rules;
mod shortcuts;
mod simt;
mod tape;
mod threads;
mod unseen;

use crate::harness::Test;
use terrane::prelude::*;
use terrane::{Result, Tape};

pub fn tests() -> Vec<Test> {
    let topics = [
        addresses::tests(),
        bundles::tests(),
        control::tests(),
        linearity::tests(),
        maths::tests(),
        memory::tests(),
        pitfalls::tests(),
        refusals::tests(),
        rules::tests(),
        shortcuts::tests(),
        simt::tests(),
        tape::tests(),
        threads::tests(),
        unseen::tests(),
    ];
    topics.into_iter().flatten().collect()
}

/// Numbers from 0.5 to 1.5.
fn numbers(len: usize, seed: u64) -> Vec<f64> {
    let mut random = fastrand::Rng::with_seed(seed);
    (0..len).map(|_| 0.5 + random.f64()).collect()
}

fn dot(a: &[f64], b: &[f64]) -> f64 {
    a.iter().zip(b).map(|(a, b)| a * b).sum()
}

#[track_caller]
fn assert_close(found: &[f64], expected: &[f64], tolerance: f64) {
    assert_eq!(found.len(), expected.len());
    for (index, (found, expected)) in found.iter().zip(expected).enumerate() {
        let is_close = (found - expected).abs() <= tolerance * expected.abs().max(1.0);
        assert!(is_close, "element {index} is {found}, not {expected}");
    }
}

/// Work that reads or updates `x` and writes `y`.
trait Work: Fn(&Stream, &mut DeviceSlice<f64>, &mut DeviceSlice<f64>) -> Result<()> {}
impl<F: Fn(&Stream, &mut DeviceSlice<f64>, &mut DeviceSlice<f64>) -> Result<()>> Work for F {}

/// The gradient by `x` of the sum of `y`.
fn gradient(device: &Device, x: &[f64], outputs: usize, work: impl Work) -> Result<Vec<f64>> {
    let mut x = device.upload(x)?;
    let mut y = device.zeros(outputs)?;
    let tape = Tape::record(device, |on| work(on, &mut x, &mut y))?;
    tape.seed(&y, &device.upload(&vec![1.0; outputs])?).backward()?.of(&x)?.to_vec()
}

/// Checks reverse and forward mode against each other and against central differences, with each kind of tape.
fn agrees(device: &Device, inputs: usize, outputs: usize, work: impl Work) -> Result<()> {
    let start = [numbers(inputs, 1), numbers(outputs, 2)];
    let direction =
        [numbers(inputs, 3), numbers(outputs, 4)].map(|it| it.iter().map(|v| v - 0.9).collect::<Vec<_>>());
    let weights = numbers(outputs, 5);
    let difference = |moves_y: bool| -> Result<f64> {
        let at = |step: f64| -> Result<f64> {
            let moved = |which: usize, step: f64| -> Vec<f64> {
                start[which].iter().zip(&direction[which]).map(|(v, d)| v + step * d).collect()
            };
            let mut y = device.upload(&moved(1, if moves_y { step } else { 0.0 }))?;
            work(device.as_ref(), &mut device.upload(&moved(0, step))?, &mut y)?;
            Ok(dot(&y.to_vec()?, &weights))
        };
        Ok((at(1e-6)? - at(-1e-6)?) / 2e-6)
    };
    let seed = device.upload(&weights)?;
    let [dx, dy] = [device.upload(&direction[0])?, device.upload(&direction[1])?];
    for (names_x, has_checkpoints) in [(false, false), (true, false), (false, true)] {
        let [mut x, mut y] = [device.upload(&start[0])?, device.upload(&start[1])?];
        let options = Tape::options().checkpoints(has_checkpoints);
        let options = if names_x { options.with_respect_to(&x) } else { options };
        let tape = options.record(device, |on| work(on, &mut x, &mut y))?;
        let results = [x.to_vec()?, y.to_vec()?];
        let gradients = tape.seed(&y, &seed).backward()?;
        let mut reverse = dot(&gradients.of(&x)?.to_vec()?, &direction[0]);
        let mut directions = tape.seed(&x, &dx);
        if !names_x {
            reverse += dot(&gradients.of(&y)?.to_vec()?, &direction[1]);
            directions = directions.seed(&y, &dy);
        }
        let forward = dot(&directions.forward()?.of(&y)?.to_vec()?, &weights);
        assert_ne!(reverse, 0.0);
        assert_close(&[reverse], &[forward], 1e-11);
        assert_close(&[reverse], &[difference(!names_x)?], 1e-5);
        assert_eq!([x.to_vec()?, y.to_vec()?, seed.to_vec()?], [&results[0][..], &results[1], &weights]);
    }
    Ok(())
}
