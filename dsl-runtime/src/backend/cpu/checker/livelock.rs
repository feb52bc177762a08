//! Tells when blocks that keep running will never finish.

use crate::backend::cpu::block::{BlockStatus, RunningBlock};
use crate::compiler::abi::scheduler::{Event, Map, ROUNDS_IN_A_TURN, Turn};

/// Threads whose own state keeps changing are given up after this many rounds of loops that wait.
const MOST_ROUNDS: u64 = 1 << 24;

/// Follows a time during which global memory has not changed.
#[derive(Default)]
pub(super) struct LivelockDetector {
    /// The address and size of the last atomic, and what was there before it.
    last_atomic: Option<(u64, u64, u64)>,
    has_changed: bool,
    /// The blocks' whole state at some time, to find a cycle by Brent's method.
    snapshot: Vec<(Vec<Turn>, Vec<u8>)>,
    age: u64,
    rounds: u64,
}

/// # Safety
/// The address is that of an aligned integer of this size.
unsafe fn read(address: u64, bytes: u64) -> u64 {
    // SAFETY: the caller's promise.
    unsafe {
        match bytes {
            1 => *(address as *const u8) as u64,
            2 => *(address as *const u16) as u64,
            4 => *(address as *const u32) as u64,
            _ => *(address as *const u64),
        }
    }
}

impl LivelockDetector {
    /// Gives what an atomic is about to find, and will later see whether it changed that.
    ///
    /// # Safety
    /// The address is that of an aligned integer of this size, which stays valid during the launch.
    pub unsafe fn before_atomic(&mut self, address: u64, bytes: u64) -> u64 {
        self.settle();
        // SAFETY: the caller's promise.
        let held = unsafe { read(address, bytes) };
        self.last_atomic = Some((address, bytes, held));
        held
    }

    #[inline(always)]
    fn settle(&mut self) {
        if !self.has_changed
            && let Some((address, bytes, held)) = self.last_atomic
        {
            // SAFETY: as `before_atomic` was promised.
            self.has_changed = unsafe { read(address, bytes) } != held;
        }
        self.last_atomic = None;
    }

    /// Is called after each round of the blocks. Any loop may be waiting, if the launch `has_race`.
    pub fn is_livelocked(
        &mut self,
        map: &Map,
        blocks: &[RunningBlock],
        has_progressed: bool,
        has_race: bool,
    ) -> bool {
        self.settle();
        if has_progressed || self.has_changed {
            *self = Self::default();
            return false;
        }
        let is_same = |(block, (warps, scratch)): (&RunningBlock, &(Vec<Turn>, Vec<u8>))| {
            block.scratch.bytes() == scratch && block.warps == *warps
        };
        if self.age > 0 && blocks.iter().zip(&self.snapshot).all(is_same) {
            return true;
        }
        self.age += 1;
        if self.age.is_power_of_two() {
            self.snapshot =
                blocks.iter().map(|block| (block.warps.clone(), block.scratch.bytes().into())).collect();
        }
        let mut rounds = 0;
        let mut computes = blocks.iter().any(|block| block.status == BlockStatus::Busy);
        for (_, probe) in blocks.iter().flat_map(RunningBlock::stops) {
            let has_paused = matches!(map.probes[probe as usize].event, Event::Loop { spins: false });
            rounds += if has_paused { ROUNDS_IN_A_TURN.into() } else { 1 };
            computes |= has_paused;
        }
        self.rounds += if has_race || !computes { rounds } else { 0 };
        self.rounds >= MOST_ROUNDS
    }
}
