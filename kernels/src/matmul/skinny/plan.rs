//! Chooses how to cut a skinny product. The rules were measured on an H200.

use std::cmp::Reverse;

use super::super::mma;
use super::factor::{Layout, MOST_LINES, PIECE_BYTES};
use super::kernel::{MOST_DEPTH, Plan};
use terrane::prelude::*;

/// The most lines of the small factor on tensor cores. Without them it is what one lane can hold.
const MOST_FOR_MMA: usize = 32;
/// With more lines of the large factor, the grid could be too large.
const MOST_LARGE_LINES: usize = 1 << 30;
/// With shorter lines, most lanes would have nothing to load.
const LEAST_LINE_BYTES: usize = mma::SHARERS * PIECE_BYTES;
/// Up to here no running sum is long enough to need stretches.
const MOST_TERMS: usize = 1 << 17;

const MOST_SHARED_BYTES: usize = 48 << 10;
/// The registers that a lane has for its loads where blocks share a multiprocessor.
const SHARING_LANE_REGISTERS: usize = 48;
/// Those of one lane of each warp together, where a block is alone.
const LONE_BLOCK_REGISTERS: usize = 1024;
/// What each part of `k` must read of the large factor, to be worth a second launch.
const LEAST_PART_BYTES: usize = 64 << 10;

/// A factor, as it lies in memory.
#[derive(Clone, Copy, Debug)]
pub struct Side {
    pub lines: usize,
    pub is_along_k: bool,
    /// The widest load that is aligned wherever the kernel would make it.
    pub widest: usize,
}

impl Side {
    fn layout(self, places: usize, each: usize) -> Layout {
        let width = if self.is_along_k { self.widest } else { self.widest.min(each) };
        Layout { is_along_k: self.is_along_k, width, places, each }
    }
}

pub struct Planner {
    pub small: Side,
    pub large: Side,
    pub k: usize,
    pub batches: usize,
    pub element_bytes: usize,
    pub sum_bytes: usize,
    pub has_mma: bool,
    pub multiprocessors: usize,
}

impl Planner {
    pub fn is_skinny(&self) -> bool {
        self.small.lines <= if self.has_mma { MOST_FOR_MMA } else { MOST_LINES }
            && self.large.lines <= MOST_LARGE_LINES
            && (LEAST_LINE_BYTES / self.element_bytes..=MOST_TERMS).contains(&self.k)
    }

    pub fn best(&self) -> Plan {
        let large = self.large_layout();
        self.plan(large, if self.blocks(large) <= self.multiprocessors { 16 } else { 8 })
    }

    /// The best plan and its neighbours.
    pub fn likeliest(&self) -> Vec<Plan> {
        let Layout { places, each, .. } = self.large_layout();
        let mut plans = Vec::new();
        for each in [each, each.div_ceil(2), MOST_LINES.min(2 * each)] {
            for most_warps in [16, 8, 4] {
                let plan = self.plan(self.large.layout(places, each), most_warps);
                if !plans.contains(&plan) {
                    plans.push(plan);
                }
            }
        }
        plans
    }

    /// Stands for the shapes that share a tuning, if they also have the same candidates.
    pub fn class(&self) -> [u32; 3] {
        [self.large.lines, self.k, self.batches].map(usize::ilog2)
    }

    /// Into how many parts to cut `k`. It pays only where a few blocks would each read much.
    pub fn parts(&self, plan: Plan) -> usize {
        let worthwhile = plan.large.lines() * self.k * self.element_bytes / LEAST_PART_BYTES;
        let parts = worthwhile.min(self.multiprocessors / self.blocks(plan.large));
        if parts > 2 { parts } else { 1 }
    }

    fn blocks(&self, large: Layout) -> usize {
        self.large.lines.div_ceil(large.lines()) * self.batches
    }

    fn fills_the_gpu(&self, large: Layout) -> bool {
        2 * self.blocks(large) >= self.multiprocessors
    }

    /// Whether the large factor is loaded one element at a time, which is best done by a whole warp in a row.
    fn is_by_elements(&self) -> bool {
        let Side { is_along_k, widest, .. } = self.large;
        !is_along_k && widest == 1 && self.fills_the_gpu(self.large.layout(warp::SIZE, 1))
    }

    /// A vector does without, where its lanes can then load more neighbours at once. Bytes are slow to widen.
    fn uses_mma(&self) -> bool {
        let is_vector = self.small.lines == 1 && self.element_bytes > 1;
        self.has_mma && !(is_vector && (self.large.is_along_k || self.is_by_elements()))
    }

    /// Each block reads all of the small factor, so it takes as many lines as leave enough blocks.
    fn large_layout(&self) -> Layout {
        let Side { is_along_k, widest, lines } = self.large;
        let has_many_blocks = self.blocks(self.large.layout(mma::LINES, 4)) > self.multiprocessors;
        let has_whole_steps = (self.k * self.element_bytes).is_multiple_of(warp::SIZE * PIECE_BYTES);
        let (places, most_each) = match (self.uses_mma(), is_along_k) {
            (true, true) if has_many_blocks && self.small.lines <= mma::LINES => (mma::LINES, 2),
            (true, false) if widest >= MOST_LINES => (mma::LINES, MOST_LINES),
            (false, true) if self.small.lines == 1 && has_whole_steps => (1, 4),
            (false, true) => (4, 4),
            (false, false) if self.is_by_elements() => (warp::SIZE, 1),
            _ => (mma::LINES, 4),
        };
        let mut each = most_each.min(lines.div_ceil(places).next_power_of_two());
        while each > 1 && !self.fills_the_gpu(self.large.layout(places, each)) {
            each /= 2;
        }
        self.large.layout(places, each)
    }

    /// Each round costs a wait for memory, so the depth is that with the fewest, and then the most warps.
    fn plan(&self, large: Layout, most_warps: usize) -> Plan {
        let has_mma = self.uses_mma();
        let places = if has_mma { mma::LINES } else { 1 };
        let small = self.small.layout(places, self.small.lines.div_ceil(places).next_power_of_two());
        let plan = Plan { small, large, has_mma, warps: 1, depth: 1 };

        let room = MOST_SHARED_BYTES / (small.lines() * plan.pitch() * self.sum_bytes);
        let most_warps = most_warps.min(1 << room.ilog2());
        let is_alone = self.blocks(large) <= self.multiprocessors;
        let registers =
            if is_alone { LONE_BLOCK_REGISTERS / most_warps.max(8) } else { SHARING_LANE_REGISTERS };
        let most_depth = (registers / (self.registers(small) + self.registers(large))).clamp(1, MOST_DEPTH);

        let step_terms = plan.sharers() * PIECE_BYTES / self.element_bytes;
        let with_depth = |depth: usize| {
            let rounds = self.k / (depth * step_terms);
            let last_steps = (self.k % (depth * step_terms)).div_ceil(step_terms);
            let turns = (rounds + last_steps).div_ceil(most_warps);
            let plan = Plan { warps: (rounds + last_steps).div_ceil(turns), depth, ..plan };
            // The last steps are loaded one element at a time.
            (turns + last_steps, Reverse(plan.warps), plan)
        };
        let depths = (0..=most_depth.ilog2()).map(|bit| with_depth(1 << bit));
        depths.min_by_key(|&(cost, warps, _)| (cost, warps)).expect("a depth of 1 always fits").2
    }

    /// Those that a step's loads fill. No two loads share one.
    fn registers(&self, layout: Layout) -> usize {
        let load_bytes = layout.width * self.element_bytes;
        layout.each * PIECE_BYTES / load_bytes.min(size_of::<u32>())
    }
}
