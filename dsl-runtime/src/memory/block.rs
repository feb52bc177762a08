//! Pieces of memory, as allocators hand them out.

use crate::backend::Space;
use std::alloc::Layout;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};

/// Tells one allocator, with its clones, from all others.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct AllocatorId(u64);

impl AllocatorId {
    /// The owner of what `upload` and `zeros` allocate.
    pub(super) const POOL: Self = Self(0);

    /// An identity that nothing else has.
    pub fn unique() -> Self {
        static MADE: AtomicU64 = AtomicU64::new(1);
        Self(MADE.fetch_add(1, Relaxed))
    }
}

/// Memory that a device can use. Dropping a block does not free it: [`Allocator::deallocate`] does.
///
/// [`Allocator::deallocate`]: super::Allocator::deallocate
#[derive(Debug)]
#[must_use = "a block that is dropped is leaked"]
pub struct Block {
    pub(super) address: u64,
    pub(super) size: usize,
    pub(super) owner: AllocatorId,
    pub(super) space: Space,
    /// What the back end gave, which a large alignment makes more than the block.
    pub(super) base: u64,
    pub(super) base_size: usize,
    /// Where each mapping ends, in a block that grows in place.
    pub(super) mapped: Vec<usize>,
}

impl Block {
    /// Describes device memory that came from elsewhere, for an allocator that wraps another library's.
    pub fn from_raw_parts(address: u64, size: usize, owner: AllocatorId) -> Self {
        Self { address, size, owner, space: Space::Device, base: address, base_size: 0, mapped: Vec::new() }
    }

    /// Describes `size` bytes of this block, from `offset`, as a block of `owner`. This is how an arena
    /// hands out its memory. Gives `None` if they are not all inside.
    pub fn part(&self, offset: usize, size: usize, owner: AllocatorId) -> Option<Self> {
        let part =
            || Self { space: self.space, ..Self::from_raw_parts(self.address + offset as u64, size, owner) };
        (offset.checked_add(size)? <= self.size).then(part)
    }

    /// The address of its first byte, as the device sees it.
    pub fn address(&self) -> u64 {
        self.address
    }

    /// Its size in bytes, which may be more than was asked for.
    pub fn size(&self) -> usize {
        self.size
    }

    /// The allocator that made it.
    pub fn owner(&self) -> AllocatorId {
        self.owner
    }

    /// Whether it is large enough for `layout`, and aligned for it.
    pub fn fits(&self, layout: Layout) -> bool {
        self.size >= layout.size() && self.address.is_multiple_of(layout.align() as u64)
    }
}
