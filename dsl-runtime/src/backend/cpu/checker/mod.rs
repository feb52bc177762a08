//! The checker: the CPU's own scheduler, on one thread, with a hook at each access.
//!
//! `state` finds the region that an access belongs to, and `races` compares it with what `shadow`
//! remembers, under the happens-before relation that `order` keeps.

mod barriers;
mod heap;
mod livelock;
mod log;
mod order;
mod races;
mod ranges;
mod shadow;
pub(super) mod slice_names;
mod state;
mod vector_clock;

pub(super) use heap::AllocationTable;

use super::CpuCode;
use super::block::{RunningBlock, SyncObserver};
use super::findings;
use super::grid::GridLaunch;
use super::scheduler::BlockScheduler;
use crate::backend::{Kernel, Shape};
use crate::compiler::abi::scheduler::{LANES, Map, Turn};
use crate::error::{Error, ErrorKind, Result};
use crate::report::Claim;
use state::CheckerState;
use std::cell::RefCell;

/// The numbers that each block has for its threads.
fn span(shape: Shape) -> u32 {
    shape.threads.iter().product::<u32>().next_power_of_two().max(LANES as u32)
}

/// Refuses a launch whose threads or accesses a stamp cannot tell apart.
pub(super) fn admit(kernel: &Kernel, shape: Shape) -> Result<()> {
    let Some(CpuCode { code, .. }) = kernel.code() else { return Ok(()) };
    let Some(Map { probes, .. }) = &code.block.map else { return Ok(()) };
    let probes = probes.len();
    let blocks = shape.blocks.map(u64::from).iter().product::<u64>();
    let most = (1 << 32) / u64::from(span(shape));
    let excess = match (blocks > most, probes as u64 > order::TICK) {
        (true, _) => format!("{most} blocks of this size, not {blocks}"),
        (_, true) => format!("{} accesses in a kernel's text, not {probes}", order::TICK),
        _ => return Ok(()),
    };
    let message = format!("cannot check `{}`: the checker takes at most {excess}", kernel.sites.kernel);
    Err(Error::new(ErrorKind::Unsupported, message))
}

/// Runs a launch that [`admit`] has passed, and fails it if there are findings.
pub(super) fn run(launch: &GridLaunch<'_>, heap: &AllocationTable, slice_names: &[String]) -> Result<()> {
    let Some(map) = &launch.code.block.map else {
        return Err(Error::new(ErrorKind::Internal, "an unchecked kernel reached the checker"));
    };
    // SAFETY: the launch starts now, on this thread.
    let claim = unsafe { Claim::new(launch.params) };
    let checker =
        RefCell::new(CheckerState::new(launch, map, heap, slice_names, &claim, span(launch.shape))?);
    let stuck = |blocks: &[RunningBlock]| checker.borrow_mut().races.log.add(findings::deadlock(map, blocks));
    BlockScheduler::new(launch, &checker)?.work(stuck)?;
    let state = checker.into_inner();
    state.update_heap();
    let findings = state.races.log.findings;
    if !findings.is_empty() {
        claim.fail(launch.sites, |fault| findings::error(launch, findings, fault));
    }
    Ok(())
}

/// The kernel runs only between these calls, so its hook has the state to itself.
impl SyncObserver for RefCell<CheckerState<'_>> {
    fn on_block_start(&self, block: &mut RunningBlock) {
        block.context.hook = Some(state::hook);
        block.context.checker = self.as_ptr().cast();
        self.borrow_mut().start(block);
    }

    fn on_block_resume(&self, block: &RunningBlock) {
        self.borrow_mut().resume(block.number);
    }

    fn on_warp_sync(&self, warp: &Turn, lanes: u32) {
        self.borrow_mut().on_warp_sync(warp, lanes);
    }

    fn on_barrier(&self, block: &RunningBlock) {
        self.borrow_mut().on_barrier(block);
    }

    fn on_block_end(&self, block: &RunningBlock) {
        self.borrow_mut().finish(block.number);
    }

    fn on_grid_barrier(&self) {
        self.borrow_mut().races.order.on_grid_barrier();
    }

    fn is_livelocked(&self, blocks: &[RunningBlock]) -> bool {
        let CheckerState { map, races, livelock, .. } = &mut *self.borrow_mut();
        livelock.is_livelocked(map, blocks, std::mem::take(&mut races.has_progressed), races.log.has_race())
    }
}
