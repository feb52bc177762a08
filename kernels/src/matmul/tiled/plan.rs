//! Chooses a tiling, and into how many parts to cut `k`, by a rough model of the time that each takes.
//!
//! The model's figures were measured on an H100. Only their ratios matter.

use super::super::shape::Shape;
use super::tiling::{Axis, Tiling};
use super::{doubles, results};

/// The threads and each thread's lines along the rows and the columns, the depth for `f32`, and the blocks.
const fn tiling(rows: [usize; 2], columns: [usize; 2], depth: usize, blocks: usize) -> Tiling {
    let rows = Axis { threads: rows[0], each: rows[1] };
    Tiling {
        rows,
        columns: Axis { threads: columns[0], each: columns[1] },
        depth,
        blocks,
        has_mma: false,
        is_direct: false,
        is_pinned: false,
    }
}

const fn with_mma(tiling: Tiling) -> Tiling {
    Tiling { has_mma: true, ..tiling }
}

/// Each tiling, with the multiply-adds that a full multiprocessor does in a nanosecond. One of `f64` counts twice.
const TILINGS: [(Tiling, f64); 14] = [
    (Tiling { is_direct: true, is_pinned: true, ..tiling([16, 8], [16, 8], 16, 2) }, 185.0),
    (tiling([8, 8], [16, 8], 16, 3), 177.0),
    (tiling([16, 4], [16, 8], 16, 2), 160.0),
    (tiling([16, 4], [16, 4], 16, 3), 124.0),
    (tiling([8, 4], [8, 4], 16, 8), 96.0),
    (with_mma(tiling([16, 8], [16, 8], 32, 1)), 480.0),
    (with_mma(tiling([16, 8], [8, 8], 32, 2)), 460.0),
    (with_mma(tiling([16, 4], [8, 8], 32, 3)), 350.0),
    (with_mma(tiling([8, 4], [8, 4], 32, 6)), 200.0),
    // These are bound by memory, which wants 128 bytes of a row at once.
    (tiling([32, 4], [4, 4], 32, 3), 90.0),
    (tiling([4, 4], [32, 4], 32, 3), 90.0),
    (tiling([64, 2], [2, 2], 32, 3), 36.0),
    (tiling([2, 2], [64, 2], 32, 3), 36.0),
    (tiling([4, 1], [8, 1], 64, 16), 12.0),
];

/// The registers that a thread can spare for its sums.
const MOST_SUM_BYTES: usize = 256;

/// What a block does besides its steps, counted in steps.
const STEPS_AROUND: usize = 24;
/// The least time for a page, however little else the multiprocessor has to do.
const PAGE_NANOSECONDS: f64 = 450.0;
/// The scratch memory and the second launch that parts need.
const PARTS_NANOSECONDS: f64 = 6000.0;
const PART_BYTES_PER_NANOSECOND: f64 = 1500.0;

/// How many plans tuning tries.
const CANDIDATES: usize = 10;

#[derive(Clone, Copy, Debug, Hash, PartialEq)]
pub struct Plan {
    pub tiling: Tiling,
    most_parts: usize,
}

impl Plan {
    pub fn pages_per_part(self, k: usize) -> usize {
        self.tiling.pages(k).div_ceil(self.most_parts)
    }

    /// None of them is empty.
    pub fn parts(self, k: usize) -> usize {
        self.tiling.pages(k).div_ceil(self.pages_per_part(k))
    }

    /// No part has fewer.
    pub fn pages_in_last_part(self, k: usize) -> usize {
        self.tiling.pages(k) - (self.parts(k) - 1) * self.pages_per_part(k)
    }
}

/// Stands for the shapes that share a tuning: each side is rounded up to three significant bits.
pub fn class_of(shape: Shape) -> Shape {
    let round = |side: usize| side.next_multiple_of(1 << side.ilog2().saturating_sub(2));
    Shape { m: round(shape.m), n: round(shape.n), k: round(shape.k), batches: round(shape.batches), ..shape }
}

pub struct Planner {
    pub multiprocessors: usize,
    pub sum_bytes: usize,
    pub has_mma: bool,
    /// The most that a block can have.
    pub shared_bytes: usize,
    /// Whether a factor is fetched in short runs, each of which needs registers for its address.
    pub is_narrow: bool,
    /// Whether a factor lies along `k`, and so goes through registers anyway.
    pub has_factor_along_k: bool,
}

impl Planner {
    pub fn best(&self, shape: Shape) -> Plan {
        let best = self.timed_plans(shape).min_by(|(_, one), (_, other)| one.total_cmp(other));
        best.expect("some tiling suits each type").0
    }

    pub fn likeliest(&self, shape: Shape) -> Vec<Plan> {
        let mut plans: Vec<_> = self.timed_plans(shape).collect();
        plans.sort_by(|(_, one), (_, other)| one.total_cmp(other));
        plans.dedup();
        plans.into_iter().take(CANDIDATES).map(|(plan, _)| plan).collect()
    }

    fn timed_plans(&self, shape: Shape) -> impl Iterator<Item = (Plan, f64)> {
        let tilings = TILINGS.into_iter().filter_map(|(tiling, rate)| Some((self.fit(tiling)?, rate)));
        // The kernel for tensor cores copies whole pages.
        let tilings = tilings.filter(move |(tiling, _)| !tiling.has_mma || tiling.depth <= shape.k);
        tilings.flat_map(move |(tiling, rate)| {
            // Enough parts to give each multiprocessor so many blocks.
            let (tiles, pages) = (tiling.tiles(shape.m, shape.n) * shape.batches, tiling.pages(shape.k));
            let splits = [1, 2, tiling.blocks, 2 * tiling.blocks].into_iter().filter_map(move |blocks| {
                Some((blocks * self.multiprocessors).checked_div(tiles)?.min(pages))
                    .filter(|&parts| parts > 1)
            });
            let plans = [1].into_iter().chain(splits).map(move |most_parts| Plan { tiling, most_parts });
            plans.map(move |plan| (plan, self.nanoseconds(shape, plan, rate)))
        })
    }

    /// The tiling with a depth that shared memory and the registers have room for, if its sums fit.
    fn fit(&self, tiling: Tiling) -> Option<Tiling> {
        let sum_bytes = tiling.rows.each * tiling.columns.each * self.sum_bytes;
        let is_halved = self.sum_bytes > size_of::<f32>() || self.is_narrow && sum_bytes == MOST_SUM_BYTES;
        let depth = if is_halved { tiling.depth / 2 } else { tiling.depth };
        let fits = if tiling.has_mma {
            self.has_mma
                && doubles::shared_bytes(Tiling { depth, ..tiling }) + results::shared_bytes(tiling)
                    <= self.shared_bytes
        } else {
            sum_bytes <= MOST_SUM_BYTES
        };
        // Direct copies were measured to pay only for one factor, in wide runs.
        let is_direct = tiling.is_direct && self.has_factor_along_k && !self.is_narrow;
        fits.then_some(Tiling { depth, is_direct, ..tiling })
    }

    fn nanoseconds(&self, Shape { m, n, k, batches, .. }: Shape, plan: Plan, rate: f64) -> f64 {
        let (tiling, parts, pages) = (plan.tiling, plan.parts(k), plan.pages_per_part(k) as f64);
        let blocks = (tiling.tiles(m, n) * batches * parts).div_ceil(self.multiprocessors);
        let steps = pages * tiling.depth as f64 + STEPS_AROUND as f64;
        let area = tiling.rows.lines() * tiling.columns.lines() * self.sum_bytes / size_of::<f32>();
        let working = blocks as f64 * area as f64 * steps / rate;
        let waiting = blocks.div_ceil(tiling.blocks) as f64 * pages * PAGE_NANOSECONDS;
        let adding =
            PARTS_NANOSECONDS + (m * n * batches * parts * self.sum_bytes) as f64 / PART_BYTES_PER_NANOSECOND;
        // Blocks hide each other's waits, but never wholly.
        working.max(waiting) + 0.1 * working.min(waiting) + if parts > 1 { adding } else { 0.0 }
    }
}
