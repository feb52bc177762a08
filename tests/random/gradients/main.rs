//! Compares the derivatives of random float programs with each other and with finite differences. See
//! docs/testing.md.

// `splices!` recurses once for each token of a quote.
#![recursion_limit = "512"]

#[macro_use]
mod code;
mod compare;
mod generate;
mod library;
mod program;

use std::process::{Command, ExitCode};
use std::time::Duration;

use fastrand::Rng;
use terrane::prelude::*;
use terrane_random::supervisor::{self, Result, Tally};
use terrane_random::worker;

use program::Program;

const USAGE: &str =
    "usage: random-gradients run FIRST..END [JOBS]  compare these seeds on TERRANE_DEVICE, JOBS at once
       random-gradients show SEED              print a program";

/// A program that runs for this long is taken to hang.
const PATIENCE: Duration = Duration::from_secs(60);

/// A run fails if more than one direction in this many is not compared in full.
const MOST_SKIPPED: u64 = 4;

fn main() -> Result<ExitCode> {
    let arguments: Vec<String> = std::env::args().skip(1).collect();
    match arguments.iter().map(String::as_str).collect::<Vec<_>>()[..] {
        ["run", seeds] => return run(seeds, supervisor::cores()),
        ["run", seeds, jobs] => return run(seeds, jobs.parse()?),
        ["show", seed] => print!("{}", listing(seed.parse()?)),
        ["work", ref seeds @ ..] => {
            let seeds = seeds.iter().map(|seed| Ok(seed.parse()?)).collect::<Result<Vec<_>>>()?;
            worker::serve(&seeds, 1, PATIENCE, |stream, seed| {
                let check = if is_single(seed) { check::<f32> } else { check::<f64> };
                check(stream, seed).map_err(|error| error.to_string())
            })?;
        }
        _ => {
            eprintln!("{USAGE}");
            return Ok(ExitCode::from(2));
        }
    }
    Ok(ExitCode::SUCCESS)
}

fn run(seeds: &str, jobs: usize) -> Result<ExitCode> {
    let seeds: Vec<_> = supervisor::range(seeds)?.collect();
    let executable = std::env::current_exe()?;
    let worker = || {
        let mut command = Command::new(&executable);
        command.arg("work");
        command
    };
    let Tally { device, same, differing, directions, skipped, .. } =
        supervisor::run(worker, &seeds, jobs, listing)?;
    println!(
        "{device}: {same} programs agree and {differing} differ; {skipped} of {directions} directions skipped"
    );
    Ok(ExitCode::from(u8::from(differing > 0 || skipped * MOST_SKIPPED > directions)))
}

/// Whether a seed's program computes in `f32`. The period is none of those of the test modes.
fn is_single(seed: u64) -> bool {
    seed % 7 == 6
}

fn listing(seed: u64) -> String {
    let rng = &mut Rng::with_seed(seed);
    match is_single(seed) {
        true => format!("F = f32; {}", Program::new::<f32>(rng)),
        false => format!("F = f64; {}", Program::new::<f64>(rng)),
    }
}

fn check<F: Float>(stream: &Stream, seed: u64) -> Result<()> {
    let rng = &mut Rng::with_seed(seed);
    let program = Program::new::<F>(rng);
    // A stream of its own keeps one program's faults from the next.
    let device = if program.options.is_on_checker { Device::checker()? } else { stream.device() };
    compare::compare::<F>(&device.new_stream()?, &program, rng)
}
