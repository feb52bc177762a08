//! One running block, and the turns of its warps.

use super::grid::GridLaunch;
use crate::compiler::abi::BlockContext;
use crate::compiler::abi::scheduler::{LANES, Turn};
use crate::error::{Error, ErrorKind, Result};
use std::alloc::Layout;

/// A block gives way to the others after this many turns of one warp, or this many barriers.
const MOST_IN_A_ROW: usize = 256;

/// Memory that starts as zeros.
pub(super) struct ZeroedMemory {
    start: *mut u8,
    layout: Layout,
}

impl ZeroedMemory {
    pub fn new(bytes: u64, align: u64) -> Result<Self> {
        let layout = Layout::from_size_align(bytes.max(1) as usize, align as usize).ok();
        // SAFETY: the size is not zero.
        let allocate = |layout| Self { start: unsafe { std::alloc::alloc_zeroed(layout) }, layout };
        layout.map(allocate).filter(|memory| !memory.start.is_null()).ok_or_else(|| {
            let message = format!("there is no room for the {bytes} bytes that a block needs");
            Error::new(ErrorKind::OutOfMemory, message)
        })
    }

    pub fn start(&self) -> *mut u8 {
        self.start
    }

    pub fn bytes(&self) -> &[u8] {
        // SAFETY: the memory is ours, and only a kernel that has returned has written it.
        unsafe { std::slice::from_raw_parts(self.start, self.layout.size()) }
    }
}

impl Drop for ZeroedMemory {
    fn drop(&mut self) {
        if !self.start.is_null() {
            // SAFETY: `new` allocated it so.
            unsafe { std::alloc::dealloc(self.start, self.layout) }
        }
    }
}

/// Why a block gave way.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum BlockStatus {
    /// It can go on.
    Busy,
    /// It can go on, but some of its threads wait for an atomic to change.
    Spinning,
    AtGridBarrier,
    /// Its threads wait for each other.
    Stuck,
    Finished,
}

/// Is told when threads meet. Every call but the last two is about the block that was last resumed.
pub(super) trait SyncObserver {
    fn on_block_start(&self, _block: &mut RunningBlock) {}
    fn on_block_resume(&self, _block: &RunningBlock) {}
    fn on_warp_sync(&self, _warp: &Turn, _lanes: u32) {}
    fn on_barrier(&self, _block: &RunningBlock) {}
    fn on_block_end(&self, _block: &RunningBlock) {}
    fn on_grid_barrier(&self) {}
    /// Whether to give up on these blocks, beside which no more can start.
    fn is_livelocked(&self, _blocks: &[RunningBlock]) -> bool {
        false
    }
}

impl SyncObserver for () {}

pub(super) struct RunningBlock {
    /// Its place in the order in which blocks start.
    pub number: u64,
    pub context: BlockContext,
    pub scratch: ZeroedMemory,
    pub warps: Vec<Turn>,
    pub status: BlockStatus,
}

impl RunningBlock {
    pub fn new(launch: &GridLaunch<'_>) -> Result<Self> {
        let (scratch, context) = launch.context()?;
        Ok(Self { number: 0, context, scratch, warps: Vec::new(), status: BlockStatus::Finished })
    }

    pub fn start(&mut self, launch: &GridLaunch<'_>, number: u64) {
        let threads = launch.threads_in_block();
        let warp = |first_thread: u32| {
            let live = u32::MAX >> (first_thread + LANES as u32).saturating_sub(threads);
            Turn { first_thread, ready: live, live, ..Turn::default() }
        };
        self.warps.clear();
        self.warps.extend((0..threads).step_by(LANES).map(warp));
        self.number = number;
        self.status = BlockStatus::Busy;
        self.context.block_idx = launch.coordinates(number);
    }

    /// Runs the block's threads until they end, or should let other blocks run.
    ///
    /// # Safety
    /// The block was made for this launch, whose parameters `params` holds, aligned.
    pub unsafe fn advance(
        &mut self,
        launch: &GridLaunch<'_>,
        params: &ZeroedMemory,
        observer: &impl SyncObserver,
    ) {
        observer.on_block_resume(self);
        for _ in 0..MOST_IN_A_ROW {
            for warp in &mut self.warps {
                let mut turns = 0;
                while warp.ready != 0 && turns < MOST_IN_A_ROW {
                    self.context.turn = warp;
                    // SAFETY: the caller's promise; the context holds this block's scratch and warp.
                    unsafe { (launch.code.entry)(params.start(), &self.context) };
                    settle(warp, observer);
                    turns += 1;
                }
            }
            if let Some(status) = self.next_status() {
                self.status = status;
                return;
            }
            observer.on_barrier(self);
            let tally = self.warps.iter().map(|warp| warp.votes.count_ones()).sum();
            for warp in &mut self.warps {
                warp.ready = warp.live;
                warp.at_barrier = 0;
                warp.votes = 0;
                warp.tally = tally;
            }
        }
        self.status = BlockStatus::Busy;
    }

    /// Readies the threads that yielded. Gives `None` if all live threads wait at a barrier.
    fn next_status(&mut self) -> Option<BlockStatus> {
        let [mut spinning, mut ready, mut at_warp, mut at_barrier, mut at_grid] = [0; 5];
        for warp in &mut self.warps {
            spinning |= warp.spinning;
            warp.ready |= warp.spinning | warp.paused;
            warp.spinning = 0;
            warp.paused = 0;
            ready |= warp.ready;
            at_warp |= warp.at_warp;
            at_barrier |= warp.at_barrier;
            at_grid |= warp.at_grid;
        }
        if spinning != 0 {
            return Some(BlockStatus::Spinning);
        }
        if ready != 0 {
            return Some(BlockStatus::Busy);
        }
        match (at_warp, at_barrier, at_grid) {
            (0, 0, 0) => Some(BlockStatus::Finished),
            (0, _, 0) => None,
            (0, 0, _) => Some(BlockStatus::AtGridBarrier),
            _ => Some(BlockStatus::Stuck),
        }
    }

    pub fn pass_grid_barrier(&mut self) {
        for warp in &mut self.warps {
            warp.ready = warp.live;
            warp.at_grid = 0;
        }
        self.status = BlockStatus::Busy;
    }

    /// The live threads, each with the probe at which it stopped.
    pub fn stops(&self) -> impl Iterator<Item = (u32, u32)> {
        let of = |warp: &Turn, lane: u32| (warp.first_thread + lane, warp.probes[lane as usize]);
        self.warps.iter().flat_map(move |warp| lanes(warp.live).map(move |lane| of(warp, lane)))
    }
}

/// The numbers of the lanes in a mask.
pub(super) fn lanes(mask: u32) -> impl Iterator<Item = u32> {
    (0..LANES as u32).filter(move |lane| mask >> lane & 1 != 0)
}

/// After a turn, readies each group of lanes that has gathered at a warp operation.
fn settle(warp: &mut Turn, observer: &impl SyncObserver) {
    warp.live = warp.at_warp | warp.at_barrier | warp.at_grid | warp.spinning | warp.paused;
    warp.ready = 0;
    let mut waiting = warp.at_warp;
    while waiting != 0 {
        let meeting = warp.meetings[waiting.trailing_zeros() as usize];
        let group = waiting & agreeing(&warp.meetings, meeting);
        waiting &= !group;
        if meeting as u32 & warp.live & !group == 0 {
            warp.ready |= group;
            observer.on_warp_sync(warp, group);
        }
    }
    warp.at_warp &= !warp.ready;
}

/// Written to be quick without optimisation too.
fn agreeing(meetings: &[u64; LANES], meeting: u64) -> u32 {
    let mut mask = 0;
    let mut lane = 0;
    while lane < LANES {
        mask |= ((meetings[lane] == meeting) as u32) << lane;
        lane += 1;
    }
    mask
}
