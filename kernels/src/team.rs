//! The threads that share one row of a matrix.

use terrane::prelude::*;

use crate::block;

/// The threads in a block of teams that are no wider than a warp.
const PACKED: usize = 256;

/// Some lanes of a warp, or a whole block.
#[derive(Clone, Copy, DeviceType)]
pub(crate) struct Team {
    /// A power of two.
    pub threads: usize,
    /// 4 if each row is whole groups of four elements, and otherwise 1.
    grain: usize,
}

impl Team {
    /// For rows of `cols`, with up to `share` elements for each thread if `most` threads allow that.
    pub fn new(cols: usize, share: usize, most: usize) -> Self {
        let threads = cols.div_ceil(share).min(most).next_power_of_two();
        Self { threads, grain: if cols.is_multiple_of(4) { 4 } else { 1 } }
    }

    /// A grid of at least this many teams.
    pub fn grid(self, teams: usize) -> Grid {
        match self.threads {
            ..=warp::SIZE => Grid::new(teams.div_ceil(PACKED / self.threads), PACKED),
            threads => Grid::new(teams, threads),
        }
    }
}

#[device]
impl Team {
    /// The team's place in the grid.
    pub fn index(self) -> usize {
        if self.threads <= warp::SIZE { global_idx().x / self.threads } else { block_idx().x }
    }

    /// The thread's place in the team.
    pub fn member(self) -> usize {
        thread_idx().x % self.threads
    }

    /// Where a row starts, in a form that spares wide accesses the test of their address.
    pub fn start_of(self, row: usize, cols: usize) -> usize {
        row * (cols / self.grain) * self.grain
    }

    /// Combines the members' values in their order, and gives each the result.
    pub fn reduce<T: DeviceCopy>(self, value: T, combine: impl Fn(T, T) -> T) -> T {
        if self.threads == 1 {
            value
        } else if self.threads <= warp::SIZE {
            warp::group(self.threads).reduce(value, combine)
        } else {
            block::reduce(value, combine)
        }
    }
}
