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
    /// The elements of a wide access if each row is whole groups of them, and otherwise 1.
    pub grain: usize,
}

impl Team {
    /// For rows of `cols`, with up to `share` elements for each thread if `most` threads allow that.
    pub fn new(cols: usize, share: usize, most: usize) -> Self {
        Self::of(cols.div_ceil(share).min(most).next_power_of_two()).in_groups_of(4, cols)
    }

    /// For a loop in which the members take neighbouring columns, one each. A short row gets eight threads before
    /// any takes a second column.
    pub fn looping_over(cols: usize) -> Self {
        Self::of(cols.div_ceil((cols / 8).clamp(1, 16)).min(1024).next_power_of_two())
    }

    pub fn of(threads: usize) -> Self {
        Self { threads, grain: 1 }
    }

    /// For wide accesses of `len` elements to rows of `cols`.
    pub fn in_groups_of(self, len: usize, cols: usize) -> Self {
        Self { grain: if cols.is_multiple_of(len) { len } else { 1 }, ..self }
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

    /// The sum of the earlier members' values, and that of all.
    pub fn exclusive_sum_and_total(self, value: u32) -> (u32, u32) {
        if self.threads <= warp::SIZE {
            let lanes = warp::group(self.threads);
            (lanes.exclusive_sum(value), lanes.sum(value))
        } else {
            block::exclusive_scan_and_total(value, 0, |a, b| a + b)
        }
    }

    /// The members that vote for it.
    pub fn count(self, vote: bool) -> usize {
        if self.threads <= warp::SIZE {
            warp::group(self.threads).ballot(vote).count_ones() as usize
        } else {
            sync_threads_count(vote)
        }
    }

    /// A barrier for the members.
    pub fn sync(self) {
        if self.threads <= warp::SIZE { warp::group(self.threads).sync() } else { sync_threads() }
    }

    /// Shared memory of the team's own.
    pub fn shared_slice<T: DeviceCopy>(self, len: usize) -> &'static mut [T] {
        let teams = if self.threads <= warp::SIZE { PACKED / self.threads } else { 1 };
        &mut shared_slice::<T>(teams * len)[thread_idx().x / self.threads * len..][..len]
    }
}
