//! How a product is cut into the work of blocks and threads.

use terrane::prelude::*;

use super::run;

/// The most rows or columns that a thread sums.
pub const MOST_LINES: usize = 8;

/// The most runs of a factor that a thread fetches at once.
pub const MOST_RUNS: usize = 32;

/// The rows or the columns of a block's tile. Both numbers are powers of two.
#[derive(Clone, Copy, Debug, Hash, PartialEq, DeviceType)]
pub struct Axis {
    pub threads: usize,
    /// The lines of each thread.
    pub each: usize,
}

#[device]
impl Axis {
    pub fn lines(self) -> usize {
        self.threads * self.each
    }

    /// The distance between steps in shared memory. The padding moves each to other banks.
    pub fn pitch(self) -> usize {
        self.lines() + run::WIDEST
    }

    /// How many of a thread's lines are neighbours.
    pub fn width<S: Scalar>(self) -> usize {
        self.each.min(run::widest::<S>())
    }

    /// The tile's line that is the `index`th of the thread with this place. The threads take runs in turn.
    pub fn line<S: Scalar>(self, place: usize, index: usize) -> usize {
        let width = self.width::<S>();
        (index / width * self.threads + place) * width + index % width
    }
}

/// A block's tile, and the steps along `k` that it takes between two barriers.
#[derive(Clone, Copy, Debug, Hash, PartialEq, DeviceType)]
pub struct Tiling {
    pub rows: Axis,
    pub columns: Axis,
    pub depth: usize,
    /// How many blocks a multiprocessor must have the registers for.
    pub blocks: usize,
    /// Whether warps multiply on the `f64` tensor cores of sm_90, instead of each thread by itself.
    pub has_mma: bool,
    /// Whether factors go straight to shared memory where they can, and not through registers.
    pub is_direct: bool,
    /// Whether the next fetch hangs on the barrier's vote, which keeps the assembler from moving it.
    pub is_pinned: bool,
}

#[device]
impl Tiling {
    pub fn threads(self) -> usize {
        self.rows.threads * self.columns.threads
    }
}

impl Tiling {
    pub fn tiles(self, m: usize, n: usize) -> usize {
        m.div_ceil(self.rows.lines()) * n.div_ceil(self.columns.lines())
    }

    /// With no steps there is still a page, of zeros.
    pub fn pages(self, k: usize) -> usize {
        k.div_ceil(self.depth).max(1)
    }
}
