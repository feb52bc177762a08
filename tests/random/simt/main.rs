//! Stages random SIMT programs into kernels, and compares them with an interpreter. See docs/testing.md.

mod case;
mod compare;
mod generate;
mod integers;
mod interpret;
mod library;
mod print;
mod program;
mod stage;

use std::process::{Command, ExitCode};
use std::time::Duration;

use fastrand::Rng;
use terrane::Stream;
use terrane_random::supervisor::{self, Result};
use terrane_random::worker;

use case::Case;
use program::Program;

const USAGE: &str =
    "usage: random-simt run FIRST..END [JOBS]  compare these seeds on TERRANE_DEVICE, JOBS at once
       random-simt show SEED              print a program";

/// A program that runs for this long is taken to hang.
const PATIENCE: Duration = Duration::from_secs(30);

fn main() -> Result<ExitCode> {
    let arguments: Vec<String> = std::env::args().skip(1).collect();
    match arguments.iter().map(String::as_str).collect::<Vec<_>>()[..] {
        ["run", seeds] => return run(seeds, supervisor::cores()),
        ["run", seeds, jobs] => return run(seeds, jobs.parse()?),
        ["show", seed] => print!("{}", choose(seed.parse()?).0),
        ["work", ref seeds @ ..] => {
            let seeds = seeds.iter().map(|seed| Ok(seed.parse()?)).collect::<Result<Vec<_>>>()?;
            worker::serve(&seeds, 1, PATIENCE, check)?;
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
    let tally = supervisor::run(worker, &seeds, jobs, |seed| choose(seed).0.to_string())?;
    println!("{tally}");
    Ok(ExitCode::from(u8::from(tally.differing > 0)))
}

/// A seed's program, with a tame case and a wild one. It is the first that runs to its end on the tame case,
/// and touches a slice.
fn choose(seed: u64) -> (Program, [Case; 2]) {
    let rng = &mut Rng::with_seed(seed);
    let cases = [false, true].map(|is_wild| Case::roomy(rng, is_wild));
    loop {
        let program = generate::program(rng);
        let outcome = interpret::run(&program, &cases[0]);
        if outcome.panicked() == 0 && outcome.reached != [0; 4] {
            return (program, cases);
        }
    }
}

fn check(stream: &Stream, seed: u64) -> std::result::Result<(), String> {
    let (program, cases) = choose(seed);
    let kernel = stage::kernel(&program);
    let mut cuts = cases.iter().flat_map(|case| case.cuts(&program));
    cuts.try_for_each(|case| compare::compare(stream, &program, &kernel, &case))
}
