//! The blocks and threads of a launch, and the limits on them.

use crate::backend::{Properties, Shape};
use crate::error::{Error, Result};

// The GPU's limits, which the CPU keeps too.
const MOST_BLOCKS: [usize; 3] = [(1 << 31) - 1, 65_535, 65_535];
const MOST_THREADS: [usize; 3] = [1024, 1024, 64];
const MOST_THREADS_PER_BLOCK: usize = 1024;
const MOST_BLOCKS_PER_CLUSTER: usize = 8;

const WARP: usize = 32;
const USUAL_BLOCK: usize = 256;

/// A size in up to three dimensions: `x`, `(x, y)` or `(x, y, z)`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Extent([usize; 3]);

impl Extent {
    pub(super) fn sizes(self) -> [usize; 3] {
        self.0
    }
}

impl From<usize> for Extent {
    fn from(x: usize) -> Self {
        Self([x, 1, 1])
    }
}

impl From<(usize, usize)> for Extent {
    fn from((x, y): (usize, usize)) -> Self {
        Self([x, y, 1])
    }
}

impl From<(usize, usize, usize)> for Extent {
    fn from(xyz: (usize, usize, usize)) -> Self {
        Self(xyz.into())
    }
}

/// The blocks and threads of a launch.
///
/// A number in a grid's place means at least that many threads along x, in whole warps. A grid with no
/// blocks runs nothing. One that a GPU could not run is refused by `launch`, on the CPU too.
///
/// ```
/// use terrane::Grid;
///
/// assert_eq!(Grid::cover((100, 20), (32, 8)), Grid::new((4, 3), (32, 8)));
/// ```
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Grid {
    blocks: [usize; 3],
    threads: [usize; 3],
    shared_bytes: usize,
    is_cooperative: bool,
    cluster: usize,
    /// The number of threads that stood in the grid's place, which leaves the blocks' size open.
    number: Option<usize>,
}

impl Grid {
    /// Exactly this many blocks, of this many threads each.
    #[inline]
    pub fn new(blocks: impl Into<Extent>, threads: impl Into<Extent>) -> Self {
        Self {
            blocks: blocks.into().0,
            threads: threads.into().0,
            shared_bytes: 0,
            is_cooperative: false,
            cluster: 1,
            number: None,
        }
    }

    /// The fewest blocks of `threads` that have a thread for each point of `extent`.
    #[inline]
    pub fn cover(extent: impl Into<Extent>, threads: impl Into<Extent>) -> Self {
        let (extent, threads) = (extent.into().0, threads.into().0);
        Self::new(Extent([0, 1, 2].map(|axis| extent[axis].div_ceil(threads[axis].max(1)))), Extent(threads))
    }

    /// Gives each block this much dynamic shared memory.
    #[must_use]
    pub fn shared_bytes(self, bytes: usize) -> Self {
        Self { shared_bytes: bytes, ..self }
    }

    /// Has all the blocks run at once, so that one may wait for another.
    ///
    /// A launch with more than [`Resources::resident_blocks`](crate::Resources::resident_blocks) is refused.
    /// A kernel that calls [`sync_grid`](crate::sync_grid) is launched so without being asked.
    #[must_use]
    pub fn cooperative(self) -> Self {
        Self { is_cooperative: true, ..self }
    }

    /// Has each run of this many blocks along x, from 1 to 8, run at once as a
    /// [cluster](crate::tensor::cluster). More than one needs sm_90 or later.
    #[must_use]
    pub fn cluster(self, blocks: usize) -> Self {
        Self { cluster: blocks, ..self }
    }

    /// Checks the size of a cluster, if one was asked for.
    #[inline]
    pub(super) fn require_cluster(&self, device: &Properties) -> Result<()> {
        let (size, blocks) = (self.cluster, self.blocks[0]);
        if size == 1 {
            Ok(())
        } else if !(1..=MOST_BLOCKS_PER_CLUSTER).contains(&size) {
            Err(Error::invalid(format!("a cluster has 1 to {MOST_BLOCKS_PER_CLUSTER} blocks, not {size}")))
        } else if !blocks.is_multiple_of(size) {
            Err(Error::invalid(format!("{blocks} blocks along x do not make whole clusters of {size}")))
        } else {
            device.require_sm_90("clusters")
        }
    }

    /// The grid for a kernel whose blocks have at most this many threads.
    #[inline(always)]
    pub(super) fn within(self, max_threads: Option<usize>) -> Result<Self> {
        let threads = self.threads.iter().fold(1, |all: usize, &size| all.saturating_mul(size));
        match (max_threads, self.number) {
            (Some(most), Some(number)) if (WARP..threads).contains(&most) => {
                let Self { blocks, threads, .. } = Self::cover(number, most / WARP * WARP);
                Ok(Self { blocks, threads, ..self })
            }
            (Some(most @ 1..WARP), Some(_)) => Err(Error::invalid(format!(
                "a number as the grid gives whole warps, but the kernel says `max_threads = {most}`; use `Grid::cover`"
            ))),
            (Some(most), _) if (1..threads).contains(&most) => Err(Error::invalid(format!(
                "a block cannot have {} threads; the kernel says `max_threads = {most}`",
                text(self.threads)
            ))),
            _ => Ok(self),
        }
    }

    /// The grid as a back end takes it, or `None` if it has no blocks.
    #[inline(always)]
    pub(super) fn shape(&self) -> Result<Option<Shape>> {
        let within = |[x, y, z]: [usize; 3], most: [usize; 3]| x <= most[0] && y <= most[1] && z <= most[2];
        if !within(self.threads, MOST_THREADS)
            || self.threads.iter().product::<usize>() > MOST_THREADS_PER_BLOCK
        {
            let limits = format!("{MOST_THREADS_PER_BLOCK} in all and {} along z", MOST_THREADS[2]);
            return Err(Error::invalid(format!(
                "a block cannot have {} threads; the most is {limits}",
                text(self.threads)
            )));
        }
        if self.blocks.contains(&0) {
            return Ok(None);
        }
        if self.threads.contains(&0) {
            return Err(Error::invalid(format!(
                "a block cannot have {} threads; it needs one",
                text(self.threads)
            )));
        }
        if !within(self.blocks, MOST_BLOCKS) {
            let (blocks, most) = (text(self.blocks), text(MOST_BLOCKS));
            return Err(Error::invalid(format!("a grid cannot have {blocks} blocks; the most is {most}")));
        }
        Ok(Some(Shape {
            blocks: self.blocks.map(|size| size as u32),
            threads: self.threads.map(|size| size as u32),
            dynamic_shared_bytes: self.shared_bytes as u32,
            is_cooperative: self.is_cooperative,
            cluster: self.cluster as u8,
        }))
    }

    /// Checks the block's shared memory, given what the kernel declares and what the device has.
    #[inline(always)]
    pub(super) fn require_shared(&self, declared: usize, available: usize) -> Result<()> {
        let (dynamic, most) = (self.shared_bytes, crate::backend::most_dynamic_shared(declared, available));
        if declared > available {
            return Err(Error::invalid(format!(
                "its code takes {declared} bytes of shared memory, but a block on this device has {available}"
            )));
        } else if dynamic <= most {
            return Ok(());
        }
        Err(Error::invalid(format!(
            "a block cannot have {dynamic} bytes of dynamic shared memory; \
             beside the kernel's own {declared}, the most on this device is {most}"
        )))
    }
}

fn text([x, y, z]: [usize; 3]) -> String {
    format!("{x} x {y} x {z}")
}

impl From<usize> for Grid {
    #[inline]
    fn from(threads: usize) -> Self {
        Self {
            number: Some(threads),
            ..Self::cover(threads, if threads <= WARP { WARP } else { USUAL_BLOCK })
        }
    }
}
