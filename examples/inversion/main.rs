//! Finds the speed of sound inside a body from the signals that cross it, as ultrasound tomography does.
//!
//!     cargo run --release --example inversion -- [CELLS] [ROUNDS] [FILE.png]
//!
//! Each round simulates the waves in the current guess, and measures how far their signals are from those of
//! the true body. A tape gives the gradient of that misfit with respect to each cell's speed, and Adam takes a
//! step against it. The picture shows the true speeds, the uniform first guess, and the last guess.

mod adam;
mod body;
mod picture;
mod waves;

use adam::Adam;
use std::error::Error;
use std::ffi::OsString;
use std::path::Path;
use std::process::ExitCode;
use std::time::Instant;
use terrane::Tape;
use terrane::prelude::*;
use waves::Scanner;

const USAGE: &str =
    "usage: inversion [CELLS] [ROUNDS] [FILE.png], with 16 to 1024 cells and at least 2 rounds";

/// Adds up the squares of the differences.
#[kernel]
fn compare(signals: &[f32], observed: &[f32], misfit: &mut [f32]) {
    let i = global_idx().x;
    let difference = if i < signals.len() { signals[i] - observed[i] } else { 0.0 };
    let sum = warp::sum(difference * difference);
    if warp::lane() == 0 {
        atomic::add(&mut misfit[0], sum);
    }
}

/// Improves `speed` until its signals resemble those observed. Gives each round's misfit.
fn invert(
    device: &Device,
    scanner: &Scanner,
    observed: &DeviceSlice<f32>,
    speed: &mut DeviceSlice<f32>,
    rounds: usize,
) -> terrane::Result<Vec<f32>> {
    let mut adam = Adam::new(device, scanner.side())?;
    let mut signals = device.zeros(observed.len())?;
    let mut misfit = device.zeros(1)?;
    let mut misfits = Vec::new();
    let clock = Instant::now();
    for round in 1..=rounds {
        let tape = Tape::options().with_respect_to(speed).checkpoints(true).record(device, |on| {
            scanner.simulate(on, speed, &mut signals)?;
            misfit.fill(on, 0.0)?;
            compare::launch(on, signals.len(), &signals, observed, &mut misfit)
        })?;
        let gradient = tape.backward(&misfit)?.of(speed)?;
        adam.step(device, &gradient, speed)?;

        let value = misfit.to_vec()?[0];
        misfits.push(value);
        let percent = 100.0 * value / misfits[0];
        let saved = tape.peak_bytes() as f64 / 1e6;
        let seconds = clock.elapsed().as_secs_f64();
        println!("round {round:3} of {rounds}: misfit {percent:6.2}%, {saved:.1} MB saved, {seconds:.1} s");
    }
    Ok(misfits)
}

fn number(argument: Option<&OsString>, default: usize) -> Result<usize, &'static str> {
    argument.map_or(Some(default), |text| text.to_str()?.parse().ok()).ok_or(USAGE)
}

fn distance(a: &[f32], b: &[f32]) -> f32 {
    a.iter().zip(b).map(|(a, b)| (a - b).powi(2)).sum::<f32>().sqrt()
}

fn run() -> Result<(), Box<dyn Error>> {
    let arguments: Vec<_> = std::env::args_os().skip(1).collect();
    let side = number(arguments.first(), 96)?;
    let rounds = number(arguments.get(1), 30)?;
    let path = arguments.get(2).map_or(Path::new("inversion.png"), Path::new);
    if !(16..=1024).contains(&side) || rounds < 2 || arguments.len() > 3 {
        return Err(USAGE.into());
    }

    let device = Device::open()?;
    let scanner = Scanner::new(&device, side)?;
    println!("{scanner}, on {device}");
    let truth = body::speeds(side);
    let mut observed = device.zeros(scanner.samples())?;
    scanner.simulate(device.as_ref(), &device.upload(&truth)?, &mut observed)?;

    let guess = vec![body::BACKGROUND; side * side];
    let mut speed = device.upload(&guess)?;
    let misfits = invert(&device, &scanner, &observed, &mut speed, rounds)?;
    let found = speed.to_vec()?;
    let percent = 100.0 * distance(&found, &truth) / distance(&guess, &truth);
    println!("the error of the speeds is {percent:.0}% of the first guess's");

    let image = picture::draw(side, &[&truth, &guess, &found])?;
    std::fs::write(path, image).map_err(|error| format!("cannot write {}: {error}", path.display()))?;
    println!("drew {}", path.display());
    if misfits[rounds - 1] < misfits[0] { Ok(()) } else { Err("the misfit did not fall".into()) }
}

fn main() -> ExitCode {
    run().map_or_else(
        |error| {
            eprintln!("error: {error}");
            ExitCode::FAILURE
        },
        |()| ExitCode::SUCCESS,
    )
}
