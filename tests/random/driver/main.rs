//! Generates random scalar programs, has rustc compile them, and runs them. See docs/testing.md.

mod batch;
mod generate;

use std::ops::Range;
use std::path::Path;
use std::process::ExitCode;

use terrane_random::supervisor::{Result, Tally, range};

use batch::Batch;

const USAGE: &str = "usage: terrane-random run FIRST..END           compare these seeds on TERRANE_DEVICE
       terrane-random build FIRST..END FOLDER  only write their executables, for another machine
       terrane-random show SEED                print a program";

fn main() -> Result<ExitCode> {
    let arguments: Vec<String> = std::env::args().skip(1).collect();
    match arguments.iter().map(String::as_str).collect::<Vec<_>>()[..] {
        ["run", seeds] => return Ok(ExitCode::from(u8::from(run(range(seeds)?)?.differing > 0))),
        ["build", seeds, folder] => {
            Batch::covering(range(seeds)?).try_for_each(|batch| batch.build(Path::new(folder)).map(drop))?;
        }
        ["show", seed] => print!("{}", generate::program(seed.parse()?)),
        _ => {
            eprintln!("{USAGE}");
            return Ok(ExitCode::from(2));
        }
    }
    Ok(ExitCode::SUCCESS)
}

fn run(seeds: Range<u64>) -> Result<Tally> {
    let mut tally = Tally::default();
    for batch in Batch::covering(seeds) {
        tally.merge(batch.run()?);
        println!("after {batch}: {tally}");
    }
    Ok(tally)
}

#[test]
fn kernels_agree_with_rustc() {
    let tally = run(0..100).unwrap();
    assert_eq!((tally.same, tally.differing), (100, 0));
    let share = tally.panicked as f64 / tally.threads as f64;
    assert!((0.1..0.7).contains(&share), "threads must both finish and panic, but: {tally}");
}
