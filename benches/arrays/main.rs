//! Deferred arrays beside PyTorch and CuPy. It needs a GPU, and `python3` with both.
//!
//! Arguments choose among `formulas`, `wave` and `costs`. With none, all run. `--alone` leaves the peers out.

#[path = "../../examples/wave/basin.rs"]
mod basin;
#[path = "../support/mod.rs"]
mod support;

mod costs;
mod formulas;
mod wave;

use std::process::{Command, Stdio};
use std::time::{Duration, Instant};
use support::Result;
use terrane::Device;
use terrane_arrays::Session;

/// Each time is the median of this many batches.
const TURNS: usize = 7;

/// The time of one run of `work`, by the host's clock, in batches that end when the device has finished.
fn time(session: &Session, batch: u32, mut work: impl FnMut()) -> Result<Duration> {
    let mut turn = || -> Result<Duration> {
        let start = Instant::now();
        (0..batch).for_each(|_| work());
        session.synchronize()?;
        Ok(start.elapsed() / batch)
    };
    turn()?;
    Ok(support::median((0..TURNS).map(|_| turn()).collect::<Result<_>>()?))
}

/// Runs a peer, which times as [`time`] does, and gives the `N` numbers on each of its lines.
fn python<const N: usize>(source: &str, arguments: &[usize]) -> Result<Vec<[f64; N]>> {
    if std::env::args().any(|argument| argument == "--alone") {
        return Ok(Vec::new());
    }
    // torch.compile reads the source of what it compiles, so that must be a file.
    let folder = tempfile::tempdir()?;
    std::fs::write(folder.path().join("peer.py"), source)?;
    std::fs::write(folder.path().join("timing.py"), include_str!("timing.py"))?;
    let output = Command::new("python3")
        .arg(folder.path().join("peer.py"))
        .args(arguments.iter().map(usize::to_string))
        .stderr(Stdio::inherit())
        .output()
        .map_err(|error| format!("python3 could not be run: {error}"))?;
    if !output.status.success() {
        return Err("a peer in Python failed".into());
    }
    let row = |line: &str| -> Result<[f64; N]> {
        let numbers = line.split(' ').map(str::parse).collect::<Result<Vec<f64>, _>>()?;
        Ok(numbers[..].try_into()?)
    };
    str::from_utf8(&output.stdout)?.lines().map(row).collect()
}

/// Two cells of a table: a peer's time, and our speed beside it.
fn beside(ours: Duration, theirs: Option<f64>) -> String {
    theirs.map_or("– | –".into(), |theirs| {
        format!("{:.1} | {:.2}×", theirs * 1e6, theirs / ours.as_secs_f64())
    })
}

fn micros(time: Duration) -> f64 {
    time.as_secs_f64() * 1e6
}

fn main() -> Result<()> {
    if let Some(outcome) = costs::as_child() {
        return outcome;
    }
    let chosen: Vec<_> = std::env::args().skip(1).filter(|argument| !argument.starts_with("--")).collect();
    type Part = fn(&Device) -> Result<()>;
    let parts: [(&str, Part); _] = [("formulas", formulas::run), ("wave", wave::run), ("costs", costs::run)];
    if let Some(unknown) = chosen.iter().find(|name| parts.iter().all(|part| part.0 != *name)) {
        return Err(format!("no part is called {unknown}").into());
    }
    let device = Device::cuda(0)?;
    println!("{device}");
    for (name, run) in parts {
        if chosen.is_empty() || chosen.iter().any(|chosen| chosen == name) {
            println!();
            run(&device)?;
        }
    }
    Ok(())
}
