//! What went wrong in a launch without any one thread faulting, and the error that lists it.

use super::block::RunningBlock;
use super::grid::GridLaunch;
use crate::compiler::abi::scheduler::{Event, LANES, Map, Probe};
use crate::error::{Error, Fault};
use crate::tree::{Position, Warp};
use std::fmt::Write;

/// An error lists this many findings, and counts the rest.
const MOST_LISTED: usize = 100;
/// A finding names a thread at this many places.
const MOST_ACTIONS: usize = 8;

/// In the order in which they are listed.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub(super) enum FindingKind {
    Race,
    BadAddress,
    Barrier,
    Lanes,
    Unwritten,
    Deadlock,
}

pub(super) struct Finding {
    pub kind: FindingKind,
    pub headline: String,
    /// Not empty.
    pub steps: Vec<ThreadAction>,
}

/// What one thread did, and where.
pub(super) struct ThreadAction {
    pub action: String,
    pub position: Position,
    pub block: u64,
    pub thread: u32,
}

/// One thread for each place at which the blocks' live threads have stopped.
pub(super) fn waiting(map: &Map, blocks: &[RunningBlock]) -> Vec<ThreadAction> {
    let mut steps: Vec<ThreadAction> = Vec::new();
    for (block, (thread, probe)) in
        blocks.iter().flat_map(|block| block.stops().map(move |stop| (block, stop)))
    {
        let Probe { position, ref event } = map.probes[probe as usize];
        let mask = block.warps[thread as usize / LANES].meetings[thread as usize % LANES] as u32;
        let action = match *event {
            Event::Barrier { .. } => "waits at a barrier".to_owned(),
            Event::GridBarrier => "waits at the grid's barrier".to_owned(),
            Event::Warp(warp) => format!("waits for the lanes {mask:#010x} in {}", name(warp)),
            _ => "goes round a loop".to_owned(),
        };
        if steps.len() < MOST_ACTIONS && !steps.iter().any(|step| step.position == position) {
            steps.push(ThreadAction { action, position, block: block.number, thread });
        }
    }
    steps
}

pub(super) fn name(warp: Warp) -> &'static str {
    match warp {
        Warp::Shuffle(_) => "a shuffle",
        Warp::Ballot | Warp::Any | Warp::All => "a vote",
        Warp::MatchAny => "a match",
        Warp::Sync => "a warp sync",
    }
}

pub(super) fn deadlock(map: &Map, blocks: &[RunningBlock]) -> Finding {
    let headline = "deadlock: threads wait for something that no thread can do".to_owned();
    Finding { kind: FindingKind::Deadlock, headline, steps: waiting(map, blocks) }
}

/// Lists the findings, of which there is at least one, and then the fault of a thread if one followed them.
pub(super) fn error(launch: &GridLaunch<'_>, mut findings: Vec<Finding>, fault: Option<Error>) -> Error {
    findings.sort_by_key(|finding| finding.kind);
    let kernel = &launch.sites.kernel;
    let count = findings.len();
    let mut text =
        format!("kernel `{kernel}` has {count} {}:", if count == 1 { "problem" } else { "problems" });
    for (finding, number) in findings.iter().take(MOST_LISTED).zip(1..) {
        _ = write!(text, "\n{number}. {}", finding.headline);
        for ThreadAction { action, position, block, thread } in &finding.steps {
            let [bx, by, bz] = launch.coordinates(*block);
            let [tx, ty, tz] = launch.thread_coordinates(*thread);
            _ = write!(text, "\n   {position}: block ({bx}, {by}, {bz}), thread ({tx}, {ty}, {tz}) {action}");
        }
    }
    if count > MOST_LISTED {
        _ = write!(text, "\nand {} more", count - MOST_LISTED);
    }
    if let Some(fault) = fault.as_ref().and_then(Error::fault) {
        return Error::described(fault.clone(), format!("{text}\nAlso, {fault}"));
    }
    let Finding { headline, steps, .. } = &findings[0];
    let step = &steps[0];
    let fault = Fault {
        kernel: kernel.clone(),
        file: step.position.file.to_owned(),
        line: step.position.line,
        column: step.position.column,
        block: launch.coordinates(step.block).map(|index| index as usize),
        thread: launch.thread_coordinates(step.thread).map(|index| index as usize),
        message: headline.clone(),
    };
    Error::described(fault, text)
}
