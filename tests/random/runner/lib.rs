//! Runs a batch of generated scalar programs on the host and as kernels, and compares the two.
//!
//! The SIMT and float programs share its [`supervisor`] and [`worker`].

mod case;
mod host;
mod program;
pub mod supervisor;
mod types;
pub mod worker;

use std::time::Duration;

use case::Case;
use host::Panic;
pub use program::{Entry, Program};
pub use terrane;
use terrane::{Fault, Stream};
pub use types::*;

/// A batch in which no program starts for this long is taken to hang.
const PATIENCE: Duration = Duration::from_secs(300);

/// The `main` of a batch. Its optional arguments are how many programs run at once, and which.
pub fn run(entries: &[Entry]) -> supervisor::Result<()> {
    let mut arguments = std::env::args().skip(1);
    let jobs = arguments.next().map_or(Ok(1), |jobs| jobs.parse())?;
    let mut seeds = arguments.map(|seed| seed.parse()).collect::<Result<Vec<_>, _>>()?;
    if seeds.is_empty() {
        seeds.extend(entries.iter().map(|entry| entry.seed));
    }
    host::record_panics();
    Ok(worker::serve(&seeds, jobs, PATIENCE, |stream, seed| {
        let entry = entries.iter().find(|entry| entry.seed == seed).ok_or("it is not in this batch")?;
        Case::all(entry).iter().try_for_each(|case| compare(stream, entry, case))
    })?)
}

fn compare(stream: &Stream, entry: &Entry, case: &Case) -> Result<(), String> {
    let (expected, panics) = host::run(entry, case);
    worker::count_threads(panics.len(), panics.iter().flatten().count());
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
