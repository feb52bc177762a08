//! The checker: the CPU's own scheduler, on one thread, with a hook at each access.
//!
//! `state` finds the region that an access belongs to, and `watch` compares it with what `shadow`
//! remembers, under the happens-before relation that `order` keeps.

mod heap;
mod knowledge;
mod log;
mod meetings;
mod order;
mod ranges;
mod shadow;
mod stall;
mod state;
mod watch;

pub(super) use heap::Heap;

use super::block::{Block, Observer};
use super::findings;
use super::grid::Launch;
use super::resident::Residents;
use crate::backend::kernel::Code;
use crate::backend::{Kernel, Shape};
use crate::compiler::abi::scheduler::{LANES, Map, Turn};
use crate::error::{Error, ErrorKind, Result};
use crate::report::Claim;
use state::State;
use std::cell::RefCell;

/// The numbers that each block has for its threads.
fn span(shape: Shape) -> u32 {
    shape.threads.iter().product::<u32>().next_power_of_two().max(LANES as u32)
}

/// Refuses a launch whose threads or accesses a stamp cannot tell apart.
pub(super) fn admit(kernel: &Kernel, shape: Shape) -> Result<()> {
    let Code::Host(code) = &kernel.code else { return Ok(()) };
    let Some(Map { probes, .. }) = &code.block.map else { return Ok(()) };
    let probes = probes.len();
    let (blocks, most) =
        (shape.blocks.map(u64::from).iter().product::<u64>(), (1 << 32) / u64::from(span(shape)));
    let excess = match (blocks > most, probes as u64 > order::TICK) {
        (true, _) => format!("{most} blocks of this size, not {blocks}"),
        (_, true) => format!("{} accesses in a kernel's text, not {probes}", order::TICK),
        _ => return Ok(()),
    };
    let message = format!("cannot check `{}`: the checker takes at most {excess}", kernel.sites.kernel);
    Err(Error::new(ErrorKind::Unsupported, message))
}

/// Runs a launch that [`admit`] has passed, and fails it if there are findings.
pub(super) fn run(launch: &Launch<'_>, heap: &Heap) -> Result<()> {
    let Some(map) = &launch.code.block.map else {
        return Err(Error::new(ErrorKind::Internal, "an unchecked kernel reached the checker"));
    };
    // SAFETY: the launch starts now, on this thread.
    let claim = unsafe { Claim::new(launch.params) };
    let checker = RefCell::new(State::new(launch, map, heap, &claim, span(launch.shape))?);
    let stuck = |blocks: &[Block]| checker.borrow_mut().watch.log.add(findings::deadlock(map, blocks));
    Residents::new(launch, &checker)?.work(stuck)?;
    let state = checker.into_inner();
    state.update_heap();
    let findings = state.watch.log.findings;
    if !findings.is_empty() {
        claim.fail(launch.sites, |fault| findings::error(launch, findings, fault));
    }
    Ok(())
}

/// The kernel runs only between these calls, so its hook has the state to itself.
impl Observer for RefCell<State<'_>> {
    fn starts(&self, block: &mut Block) {
        block.context.hook = Some(state::hook);
        block.context.checker = self.as_ptr().cast();
        self.borrow_mut().start(block);
    }

    fn resumes(&self, block: &Block) {
        self.borrow_mut().resume(block.number);
    }

    fn warp_meets(&self, warp: &Turn, lanes: u32) {
        self.borrow_mut().warp_meets(warp, lanes);
    }

    fn block_meets(&self, block: &Block) {
        self.borrow_mut().block_meets(block);
    }

    fn finishes(&self, block: &Block) {
        self.borrow_mut().finish(block.number);
    }

    fn grid_meets(&self) {
        self.borrow_mut().watch.order.grid_meets();
    }

    fn despairs(&self, blocks: &[Block]) -> bool {
        let State { map, watch, stall, .. } = &mut *self.borrow_mut();
        stall.is_hopeless(map, blocks, std::mem::take(&mut watch.has_progressed), watch.log.has_race())
    }
}
