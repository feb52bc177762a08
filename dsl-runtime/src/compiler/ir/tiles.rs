//! The shared memory that a kernel's tiles take.

use super::Shared;

/// Tiles start on multiples of this, as their swizzle repeats after it.
pub(crate) const TILE_ALIGN: u64 = 1024;

/// The size of the library's `StageBarriers`.
pub(crate) const STAGE_BARRIER_BYTES: u64 = 24;

/// On a GPU it lies at the start of the dynamic shared memory, so the limit on static memory does not apply.
#[derive(Clone, Debug, Default)]
pub(crate) struct TileMemory {
    pub rings: Vec<Ring>,
    /// The index of the ring through which all stores go.
    pub outbox: Option<usize>,
    /// The barriers of all the pipelines' stages, where the copy engine fills those.
    pub barriers: Option<Shared>,
    /// The GPU's compute capability, or `None` on the CPU.
    pub capability: Option<u32>,
}

/// An allocation of equal slots. It needs only one, and more make it faster.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Ring {
    pub shared: Shared,
    pub slot_bytes: u64,
    /// The number that was asked for, until a pass has fitted the rings to the GPU.
    pub slots: u64,
}

impl TileMemory {
    /// Each allocation, in the order in which they lie.
    pub fn allocations(&self) -> impl Iterator<Item = Shared> {
        self.rings.iter().map(|ring| ring.shared).chain(self.barriers)
    }
}

impl super::Module {
    /// Where an allocation starts within the tiles' memory, if it is one of theirs.
    pub fn tile_offset(&self, shared: Shared) -> Option<u64> {
        let mut offset = 0;
        for allocation in self.demands.tiles.as_ref()?.allocations() {
            if allocation == shared {
                return Some(offset);
            }
            offset += self.globals().shared[allocation.index()].bytes;
        }
        None
    }

    /// The size of the tiles' memory.
    pub fn tile_bytes(&self) -> u64 {
        let allocations = self.demands.tiles.iter().flat_map(TileMemory::allocations);
        let bytes: u64 = allocations.map(|shared| self.globals().shared[shared.index()].bytes).sum();
        bytes.next_multiple_of(TILE_ALIGN)
    }
}
