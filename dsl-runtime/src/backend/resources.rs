//! What a kernel takes of its device.

/// The blocks that a cooperative launch can have on the CPU.
const CPU_RESIDENT_BLOCKS: usize = 64;

/// What a compiled kernel takes of a device, for one size of block. A kernel's `resources` gives it.
#[derive(Clone, Copy, Debug, PartialEq)]
#[non_exhaustive]
pub struct Resources {
    /// Registers for each thread. Zero on the CPU.
    pub registers: usize,
    /// Local memory for each thread: arrays that are indexed at run time, and spills. Zero on the CPU.
    pub local_bytes: usize,
    /// The part of that which holds values that found no register.
    pub spill_bytes: usize,
    /// Static shared memory for each block.
    pub shared_bytes: usize,
    /// How many blocks one multiprocessor holds at once. Zero if not even one fits.
    pub blocks_per_multiprocessor: usize,
    /// The share of a multiprocessor's warps that those blocks fill, from 0 to 1.
    pub occupancy: f64,
    /// How many blocks the device holds at once, which is the most that a cooperative launch can have.
    /// It counts whole clusters only.
    pub resident_blocks: usize,
}

impl Resources {
    pub(super) fn on_cpu(shared_bytes: usize) -> Self {
        Self {
            registers: 0,
            local_bytes: 0,
            spill_bytes: 0,
            shared_bytes,
            blocks_per_multiprocessor: 1,
            occupancy: 1.0,
            resident_blocks: CPU_RESIDENT_BLOCKS,
        }
    }
}
