//! Runs a batch of generated programs on the host and as kernels, and compares the two.
//!
//! A batch prints `start SEED` before each program, and `same SEED` or `differs SEED: HOW` after it.

mod case;
mod host;
mod program;
mod types;

use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};
use std::time::Duration;

use case::Case;
use host::Panic;
pub use program::{Entry, Program};
pub use terrane;
use terrane::{Device, Fault, Stream};
pub use types::*;

/// A batch in which no program starts for this long is taken to hang.
const PATIENCE: Duration = Duration::from_secs(300);

/// How many threads ran, and how many of them panicked on the host.
static THREADS: [AtomicUsize; 2] = [AtomicUsize::new(0), AtomicUsize::new(0)];

/// The `main` of a batch. Its optional arguments are how many programs run at once, and the first seed.
pub fn run(entries: &[Entry]) -> terrane::Result<()> {
    static NEXT: AtomicUsize = AtomicUsize::new(0);
    let argument = |index| std::env::args().nth(index).and_then(|number| number.parse::<u64>().ok());
    let (workers, first) = (argument(1).unwrap_or(1), argument(2).unwrap_or(0));
    let entries = &entries[entries.partition_point(|entry| entry.seed < first)..];
    let device = Device::open()?;
    println!("device {device}");
    host::record_panics();
    std::thread::spawn(|| watch(&NEXT));
    let streams = (0..workers).map(|_| device.new_stream()).collect::<terrane::Result<Vec<_>>>()?;
    std::thread::scope(|scope| {
        for stream in &streams {
            scope.spawn(move || {
                while let Some(entry) = entries.get(NEXT.fetch_add(1, Relaxed)) {
                    println!("start {}", entry.seed);
                    match Case::all(entry).iter().try_for_each(|case| compare(stream, entry, case)) {
                        Ok(()) => println!("same {}", entry.seed),
                        Err(how) => println!("differs {}: {}", entry.seed, how.replace('\n', " ")),
                    }
                }
            });
        }
    });
    println!("threads {} {}", THREADS[0].load(Relaxed), THREADS[1].load(Relaxed));
    Ok(())
}

fn watch(progress: &AtomicUsize) {
    let mut seen = usize::MAX;
    while std::mem::replace(&mut seen, progress.load(Relaxed)) != seen {
        std::thread::sleep(PATIENCE);
    }
    eprintln!("a program has run for {PATIENCE:?}");
    std::process::abort();
}

fn compare(stream: &Stream, entry: &Entry, case: &Case) -> Result<(), String> {
    let (expected, panics) = host::run(entry, case);
    THREADS[0].fetch_add(panics.len(), Relaxed);
    THREADS[1].fetch_add(panics.iter().flatten().count(), Relaxed);
    let (found, fault) = entry.launch(stream, case).map_err(|error| error.to_string())?;
    let difference = fault_difference(case, &panics, fault.as_ref()).or_else(|| match &fault {
        // A fault stops the other threads at some round of a loop that holds a barrier.
        Some(fault) if entry.has_barriers => expected.log_difference(&found, case.thread(fault)),
        _ => expected.difference(&found),
    });
    difference.map_or(Ok(()), |how| Err(format!("{how} ({case})")))
}

/// A launch reports the fault of any one thread. The stores show where the others stopped.
fn fault_difference(case: &Case, panics: &[Option<Panic>], fault: Option<&Fault>) -> Option<String> {
    let Some(fault) = fault else {
        return panics.iter().flatten().next().map(|panic| format!("only the host fails, {panic}"));
    };
    match &panics[case.thread(fault)] {
        None => Some(format!("the host does not fail, but {fault}")),
        Some(panic) => (!panic.is(fault)).then(|| format!("the host fails {panic}, but {fault}")),
    }
}
