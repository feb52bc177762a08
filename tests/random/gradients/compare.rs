//! Compares a program's reverse mode, its forward mode and finite differences of its kernels.
//!
//! On the host, each vector has an element for every element of the program's memory.

use fastrand::Rng;
use terrane::gradient::{Derivatives, Seeds};
use terrane::prelude::*;
use terrane::{ErrorKind, Tape};
use terrane_random::supervisor::Result;
use terrane_random::worker;

use crate::program::{Memory, Program, View};

const DIRECTIONS: usize = 3;

/// The step of finite differences, and the error that they may have, relative to the size of the values.
const STEP: f64 = 4e-6;
const DIFFERENCE_TOLERANCE: f64 = 1e-6;

/// A program with a larger result has diverged, and is not compared.
const LARGEST: f64 = 1e4;

struct Comparison<'a> {
    on: &'a Stream,
    program: &'a Program,
    initial: Vec<f64>,
    /// The relative error that rounding may cause.
    tolerance: f64,
}

pub fn compare<F: Float>(on: &Stream, program: &Program, rng: &mut Rng) -> Result<()> {
    let is_double = size_of::<F>() == 8;
    let len = program.lengths.iter().sum();
    let zeros = if rng.u8(..8) == 0 { 0.05 } else { 0.0 };
    let initial = (0..len).map(|_| if rng.f64() < zeros { 0.0 } else { 2.0 * rng.f64() - 1.0 }).collect();
    let comparison = Comparison { on, program, initial, tolerance: if is_double { 1e-11 } else { 1e-4 } };

    let result =
        comparison.run::<F>(&comparison.initial).map_err(|error| format!("with no tape, {error}"))?;
    if !result.iter().all(|value| value.abs() < LARGEST) {
        worker::count_directions(DIRECTIONS, DIRECTIONS);
        return Ok(());
    }
    let weights = comparison.random_on(rng, &program.outputs);
    let gradient = comparison.gradient::<F>(&weights, &result)?;
    for _ in 0..DIRECTIONS {
        let direction = comparison.random_on(rng, &program.inputs);
        let tangent = comparison.tangent::<F>(&direction)?;
        if is_double {
            let has_kink = comparison.finite_differences::<F>(&direction, &result, &tangent)?;
            worker::count_directions(1, usize::from(has_kink));
        }
        if let Some(how) = comparison.dot_difference([&gradient, &direction], [&weights, &tangent]) {
            return Err(comparison.locate::<F>(&weights, &gradient)?.unwrap_or(how).into());
        }
    }
    Ok(())
}

impl Comparison<'_> {
    /// A vector that is zero outside the `views`. A lone element is 1, as for `Tape::backward`.
    fn random_on(&self, rng: &mut Rng, views: &[View]) -> Vec<f64> {
        let mut vector = vec![0.0; self.initial.len()];
        for view in views {
            let is_lone = view.range.len() == 1;
            vector[self.program.span(view)]
                .fill_with(|| if is_lone { 1.0 } else { f64::from(2.0 * rng.f32() - 1.0) });
        }
        vector
    }

    fn run<F: Float>(&self, initial: &[f64]) -> terrane::Result<Vec<f64>> {
        let mut memory = self.program.upload::<F>(self.on, initial)?;
        self.program.run(self.on, &mut memory)?;
        self.on.synchronize()?;
        memory.download()
    }

    fn tangent<F: Float>(&self, direction: &[f64]) -> Result<Vec<f64>> {
        let Self { on, program, .. } = *self;
        let mut memory = program.upload::<F>(on, &self.initial)?;
        let tape = Tape::record(on, |on| program.run(on, &mut memory))?;
        let seeds = program.upload(on, direction)?;
        let tangent = self.pass(&memory, &seeds, &program.used_parts(), || {
            with_seeds(&tape, &memory, &seeds, &program.inputs, |all| all.forward())
        });
        tangent.map_err(|error| format!("in forward mode, {error}").into())
    }

    /// The gradient by the program's options. Little room is nearly the least that is not refused.
    fn gradient<F: Float>(&self, weights: &[f64], result: &[f64]) -> Result<Vec<f64>> {
        let backward = |room| self.backward::<F>(weights, result, room);
        let (gradient, peak) = backward(None).map_err(|error| format!("in reverse mode, {error}"))?;
        if !self.program.options.has_little_room {
            return Ok(gradient);
        }
        let mut room = peak / 16;
        loop {
            match backward(Some(room)) {
                Ok((_, used)) if used > room => {
                    return Err(format!("it holds {used} bytes in a room of {room}").into());
                }
                Ok((gradient, _)) => return Ok(gradient),
                Err(error) if error.kind() == ErrorKind::OutOfMemory && room < peak => {}
                Err(error) => {
                    return Err(format!("in a room of {room}, where the peak is {peak}, {error}").into());
                }
            }
            room = peak.min(room + room / 4 + 1);
        }
    }

    /// Records a tape and runs it backwards twice. Gives the gradient and the tape's peak.
    fn backward<F: Float>(
        &self,
        weights: &[f64],
        result: &[f64],
        room: Option<usize>,
    ) -> terrane::Result<(Vec<f64>, usize)> {
        let Self { on, program, .. } = *self;
        let mut memory = program.upload::<F>(on, &self.initial)?;
        let mut options = Tape::options().checkpoints(program.options.has_checkpoints);
        if let Some(bytes) = room {
            options = options.room(bytes);
        }
        if program.options.names_inputs {
            options = program
                .inputs
                .iter()
                .fold(options, |options, view| options.with_respect_to(&memory.slice(view)));
        }
        let tape = options.record(on, |on| program.run(on, &mut memory))?;
        self.expect_same("recording changes", result, &memory.download()?, self.tolerance)?;
        let seeds = program.upload(on, weights)?;
        let backward = || match &program.outputs[..] {
            [only] if only.range.len() == 1 => tape.backward(&memory.slice(only)),
            outputs => with_seeds(&tape, &memory, &seeds, outputs, |all| all.backward()),
        };
        let gradient = self.pass(&memory, &seeds, &program.inputs, backward)?;
        let again = self.pass(&memory, &seeds, &program.inputs, backward)?;
        self.expect_same("a second pass changes the gradient of", &gradient, &again, self.tolerance)?;
        Ok((gradient, tape.peak_bytes()))
    }

    /// Runs a pass, which must not change the memory or the seeds, and gives the `views`' derivatives.
    fn pass<F: Float>(
        &self,
        memory: &Memory<F>,
        seeds: &Memory<F>,
        views: &[View],
        pass: impl FnOnce() -> terrane::Result<Derivatives>,
    ) -> terrane::Result<Vec<f64>> {
        let before = [memory.download()?, seeds.download()?];
        let derivatives = pass()?;
        let mut vector = vec![0.0; self.initial.len()];
        for view in views {
            let values = derivatives.of(&memory.slice(view))?.to_vec()?;
            vector.splice(self.program.span(view), values.into_iter().map(Scalar::cast::<f64>));
        }
        self.on.synchronize()?;
        self.expect_same("the pass changes", &before[0], &memory.download()?, 0.0)?;
        self.expect_same("the pass changes the seed of", &before[1], &seeds.download()?, 0.0)?;
        Ok(vector)
    }

    fn expect_same(&self, what: &str, old: &[f64], new: &[f64], tolerance: f64) -> terrane::Result<()> {
        let allowed = tolerance * old.iter().fold(1.0, |most, value| value.abs().max(most));
        let Some(index) = (0..old.len()).find(|&index| !is_near(old[index], new[index], allowed)) else {
            return Ok(());
        };
        let how = format!("{what} {} from {} to {}", self.program.element(index), old[index], new[index]);
        Err(terrane::Error::new(ErrorKind::Internal, how))
    }

    /// Compares each element of a tangent with central differences. Gives whether it passed over any.
    ///
    /// An element is passed over if its third or fourth difference is large. One of them is, wherever among
    /// the five points a kink or a jump lies.
    fn finite_differences<F: Float>(
        &self,
        direction: &[f64],
        result: &[f64],
        tangent: &[f64],
    ) -> Result<bool> {
        let at = |steps: f64| {
            let moved = self.initial.iter().zip(direction).map(|(value, along)| value + steps * STEP * along);
            self.run::<F>(&moved.collect::<Vec<_>>())
        };
        let points = [at(-2.0)?, at(-1.0)?, at(1.0)?, at(2.0)?];
        let mut has_kink = false;
        for (index, (&middle, &tangent)) in result.iter().zip(tangent).enumerate() {
            let [far_left, left, right, far_right] = points.each_ref().map(|point| point[index] - middle);
            let slope = (right - left) / (2.0 * STEP);
            let third = far_right - far_left - 2.0 * (right - left);
            let fourth = far_right + far_left - 4.0 * (right + left);
            let allowed = DIFFERENCE_TOLERANCE * (1.0 + middle.abs() + slope.abs());
            if third.abs() + fourth.abs() > allowed * STEP / 4.0 {
                has_kink = true;
            } else if !is_near(slope, tangent, allowed) {
                let element = self.program.element(index);
                return Err(format!("{element} has the tangent {tangent}, but the slope {slope}").into());
            }
        }
        Ok(has_kink)
    }

    /// The gradient times a direction must be the weights times that direction's tangent.
    fn dot_difference(&self, reverse: [&[f64]; 2], forward: [&[f64]; 2]) -> Option<String> {
        let products =
            [reverse, forward].map(|[a, b]| a.iter().zip(b).map(|(a, b)| a * b).collect::<Vec<_>>());
        let scale: f64 = products.iter().flatten().map(|product| product.abs()).sum();
        let [reverse, forward] = products.map(|products| products.iter().sum::<f64>());
        let agree = is_near(reverse, forward, self.tolerance * (1.0 + scale));
        (!agree).then(|| format!("reverse mode gives {reverse}, and forward mode {forward}"))
    }

    /// The first element whose gradient differs from what forward mode gives for it alone.
    fn locate<F: Float>(&self, weights: &[f64], gradient: &[f64]) -> Result<Option<String>> {
        for index in self.program.inputs.iter().flat_map(|view| self.program.span(view)) {
            let mut direction = vec![0.0; gradient.len()];
            direction[index] = 1.0;
            let tangent = self.tangent::<F>(&direction)?;
            if let Some(how) = self.dot_difference([&gradient[index..], &[1.0]], [weights, &tangent]) {
                return Ok(Some(format!("for {}, {how}", self.program.element(index))));
            }
        }
        Ok(None)
    }
}

/// False for a NaN or an infinity.
fn is_near(a: f64, b: f64, allowed: f64) -> bool {
    (a - b).is_finite() && (a - b).abs() <= allowed
}

/// Runs a `pass` in which each of the `views` of the `memory` is seeded with that view of the `seeds`.
fn with_seeds<F: Float>(
    tape: &Tape,
    memory: &Memory<F>,
    seeds: &Memory<F>,
    views: &[View],
    pass: impl FnOnce(Seeds<'_>) -> terrane::Result<Derivatives>,
) -> terrane::Result<Derivatives> {
    let pairs: Vec<_> = views.iter().map(|view| (memory.slice(view), seeds.slice(view))).collect();
    let first = tape.seed(&pairs[0].0, &pairs[0].1);
    pass(pairs[1..].iter().fold(first, |all, (buffer, seed)| all.seed(buffer, seed)))
}
