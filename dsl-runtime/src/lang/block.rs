//! Votes at a barrier, the barrier of a whole grid, and dynamic shared memory.

use terrane_macros::{DeviceType, in_launch};

use super::intrinsics::{offset, slice_from_parts};
use super::simt as raw;
use crate::tree::DeviceCopy;

/// [`sync_threads`](crate::sync_threads), which also tells each thread how many passed true.
#[in_launch("a barrier")]
pub fn sync_threads_count(vote: bool) -> usize {
    raw::barrier_count(vote) as usize
}

/// [`sync_threads`](crate::sync_threads), which also tells each thread whether any passed true.
#[in_launch("a barrier")]
pub fn sync_threads_any(vote: bool) -> bool {
    raw::barrier_count(vote) != 0
}

/// [`sync_threads`](crate::sync_threads), which also tells each thread whether all passed true.
#[in_launch("a barrier")]
pub fn sync_threads_all(vote: bool) -> bool {
    raw::barrier_count(!vote) == 0
}

/// Waits until each thread of the grid has got here or returned. What they wrote before is then visible.
///
/// It makes the launch [cooperative](crate::Grid::cooperative), which limits the number of blocks.
#[in_launch("a barrier")]
pub fn sync_grid() {
    raw::grid_barrier()
}

/// All the shared memory that [`Grid::shared_bytes`](crate::Grid::shared_bytes) gave the block, as whole `T`s.
/// It holds any value until it is written.
///
/// A kernel may take that memory in one place only, here or with [`DynamicShared::take`].
#[in_launch("shared memory")]
pub fn dynamic_shared<'a, T: DeviceCopy>() -> &'a mut [T] {
    DynamicShared::take().rest()
}

/// The block's dynamic shared memory, to be cut into parts of different types.
///
/// Each part starts at the next multiple of 16 bytes, or of its type's alignment if that is greater.
///
/// ```
/// use terrane::{DynamicShared, prelude::*};
///
/// #[kernel]
/// fn stage(n: usize) {
///     let mut memory = DynamicShared::take();
///     let (keys, count) = (memory.slice::<u64>(n), memory.value::<u32>());
///     let weights = memory.rest::<f32>();
/// }
/// ```
#[derive(Debug, DeviceType)]
pub struct DynamicShared {
    used: usize,
}

const PART_ALIGN: usize = 16;

#[in_launch("shared memory")]
impl DynamicShared {
    /// Takes the memory. A kernel may do so in one place only, here or with [`dynamic_shared`].
    pub fn take() -> Self {
        raw::claim_dynamic_shared();
        DynamicShared { used: 0 }
    }

    /// The next `len` elements. It faults if they do not fit.
    pub fn slice<'a, T: DeviceCopy>(&mut self, len: usize) -> &'a mut [T] {
        let (start, room) = self.room::<T>();
        let fits = len <= room || host!(size_of::<T>() == 0);
        require!(fits, "dynamic shared memory has room for {} more elements, not {}", room, len);
        self.used = start + len * host!(size_of::<T>());
        slice_from_parts(offset(raw::dynamic_shared::<T>() as *const u8, start) as *const T, len)
    }

    /// The next value. It faults if that does not fit.
    pub fn value<'a, T: DeviceCopy>(&mut self) -> &'a mut T {
        &mut self.slice(1)[0]
    }

    /// As many elements as still fit.
    pub fn rest<'a, T: DeviceCopy>(self) -> &'a mut [T] {
        let (start, room) = self.room::<T>();
        slice_from_parts(offset(raw::dynamic_shared::<T>() as *const u8, start) as *const T, room)
    }

    /// Where the next part starts, and how many elements it can have.
    fn room<T: DeviceCopy>(&self) -> (usize, usize) {
        let slack = host!(align_of::<T>().max(PART_ALIGN) - 1);
        let (start, bytes) = ((self.used + slack) & !slack, raw::dynamic_shared_bytes());
        (start, if start <= bytes { (bytes - start) / host!(size_of::<T>().max(1)) } else { 0 })
    }
}
