//! The blocks that one worker has started and not finished, where threads take turns.
//!
//! Blocks start in order, so one that waits for an earlier one gets on. A worker keeps to one block until
//! that seems to wait for a later one, and then starts more beside it.

use super::block::{BlockStatus, RunningBlock, SyncObserver, ZeroedMemory};
use super::grid::GridLaunch;
use crate::error::Result;

/// How often all of a worker's blocks may give way before it starts as many again.
const PATIENCE: u32 = 64;
/// No more than this many run at once, unless they meet at a grid barrier.
pub(super) const MOST_RESIDENT: usize = 1024;

pub(super) struct BlockScheduler<'a, O> {
    launch: &'a GridLaunch<'a>,
    observer: &'a O,
    params: ZeroedMemory,
    blocks: Vec<RunningBlock>,
    spare: Vec<RunningBlock>,
    /// The rounds since a block last started or finished.
    waited: u32,
}

impl<'a, O: SyncObserver> BlockScheduler<'a, O> {
    pub fn new(launch: &'a GridLaunch<'a>, observer: &'a O) -> Result<Self> {
        let params = ZeroedMemory::new(launch.params.len() as u64, launch.align())?;
        // SAFETY: the new memory is as long as the parameters.
        unsafe { params.start().copy_from_nonoverlapping(launch.params.as_ptr(), launch.params.len()) };
        let spare = vec![RunningBlock::new(launch)?];
        Ok(Self { launch, observer, params, blocks: Vec::new(), spare, waited: 0 })
    }

    /// Runs blocks until none is left. Gives each set of blocks that can never finish to `stuck`.
    pub fn work(&mut self, mut stuck: impl FnMut(&[RunningBlock])) -> Result<()> {
        while !self.launch.is_abandoned() && (!self.blocks.is_empty() || self.admit(1)?) {
            self.round(&mut stuck);
            if self.blocks.is_empty() {
                continue;
            }
            if self.blocks.iter().all(|block| block.status == BlockStatus::AtGridBarrier) {
                if !self.admit(usize::MAX)? {
                    self.observer.on_grid_barrier();
                    self.blocks.iter_mut().for_each(RunningBlock::pass_grid_barrier);
                }
            } else if self.waited >= PATIENCE
                && !self.admit_more()?
                && self.observer.is_livelocked(&self.blocks)
            {
                stuck(&self.blocks);
                self.launch.abandon();
            }
        }
        Ok(())
    }

    fn round(&mut self, stuck: &mut impl FnMut(&[RunningBlock])) {
        for block in self.blocks.iter_mut().filter(|block| block.status != BlockStatus::AtGridBarrier) {
            // SAFETY: the blocks and the parameters are this launch's.
            unsafe { block.advance(self.launch, &self.params, self.observer) };
        }
        let spins = self.blocks.iter().any(|block| block.status == BlockStatus::Spinning);
        self.waited = self.waited.saturating_add(u32::from(spins || self.launch.workers == 1));
        for block in self
            .blocks
            .extract_if(.., |block| matches!(block.status, BlockStatus::Finished | BlockStatus::Stuck))
        {
            if block.status == BlockStatus::Stuck {
                stuck(std::slice::from_ref(&block));
            }
            self.observer.on_block_end(&block);
            self.spare.push(block);
            self.waited = 0;
        }
        // What it waits for may be a worker that has lost its core.
        if self.launch.workers > 1 && self.waited >= PATIENCE / 2 {
            std::thread::yield_now();
        }
    }

    fn admit_more(&mut self) -> Result<bool> {
        self.admit(self.blocks.len().min(MOST_RESIDENT.saturating_sub(self.blocks.len())))
    }

    /// Starts up to `count` blocks, and says whether there was one.
    fn admit(&mut self, count: usize) -> Result<bool> {
        let before = self.blocks.len();
        for number in std::iter::from_fn(|| Some(self.launch.claim(1)?.start)).take(count) {
            let mut block = self.spare.pop().map_or_else(|| RunningBlock::new(self.launch), Ok)?;
            block.start(self.launch, number);
            self.observer.on_block_start(&mut block);
            self.blocks.push(block);
            self.waited = 0;
        }
        Ok(self.blocks.len() > before)
    }
}
