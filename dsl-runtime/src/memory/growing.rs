//! The allocator whose blocks grow in place.

use super::allocator::Allocator;
use super::block::{AllocatorId, Block};
use crate::backend::{Backend, out_of_memory};
use crate::device::Device;
use crate::error::Result;
use std::alloc::Layout;
use std::sync::atomic::Ordering::Relaxed;

/// Device memory that grows without being copied: each block reserves a long range of addresses, and
/// pages are mapped behind it as they are needed.
///
/// Sizes round up to whole pages, usually 2 MiB. A block that outgrows its range moves, as others do.
#[derive(Clone, Debug)]
pub struct GrowingAllocator {
    device: Device,
    id: AllocatorId,
    page: usize,
    reservation: usize,
}

impl GrowingAllocator {
    /// An allocator whose blocks can each grow to all of `device`'s memory.
    pub fn new(device: &Device) -> Result<Self> {
        let (page, reservation) = (device.context().backend.page_bytes()?, device.properties().memory_bytes);
        Ok(Self { device: device.clone(), id: AllocatorId::unique(), page, reservation })
    }

    /// Reserves only this many bytes of addresses for each block, for a program with hundreds of them.
    #[must_use]
    pub fn reserving(self, bytes: usize) -> Self {
        Self { reservation: bytes, ..self }
    }

    /// What its blocks give as their owner.
    pub fn id(&self) -> AllocatorId {
        self.id
    }

    fn backend(&self) -> &dyn Backend {
        &*self.device.context().backend
    }

    fn whole_pages(&self, bytes: usize) -> Result<usize> {
        bytes
            .checked_next_multiple_of(self.page)
            .ok_or_else(|| out_of_memory(bytes, self.device.properties()))
    }
}

// SAFETY: each block is a range of its own, mapped up to its size until it is given back.
unsafe impl Allocator for GrowingAllocator {
    fn device(&self) -> &Device {
        &self.device
    }

    fn allocate(&self, layout: Layout) -> Result<Block> {
        let range = self.whole_pages(self.reservation.max(layout.size()).max(1))?;
        let address = self.backend().reserve(range, layout.align().max(self.page))?;
        let mut block = Block { base_size: range, ..Block::from_raw_parts(address, 0, self.id) };
        // SAFETY: the block is ours, and new.
        unsafe {
            match self.grow_in_place(&mut block, layout.size()) {
                Ok(_) => Ok(block),
                Err(error) => {
                    self.deallocate(block);
                    Err(error)
                }
            }
        }
    }

    unsafe fn deallocate(&self, block: Block) {
        let mut start = 0;
        // SAFETY: the caller's promise, and these are the mappings that were made.
        unsafe {
            for end in block.mapped {
                self.backend().unmap(block.address + start as u64, end - start);
                start = end;
            }
            self.backend().unreserve(block.address, block.base_size);
        }
        self.device.context().in_use.fetch_sub(block.size, Relaxed);
    }

    unsafe fn grow_in_place(&self, block: &mut Block, size: usize) -> Result<bool> {
        let size = self.whole_pages(size)?;
        if block.size < size && size <= block.base_size {
            // SAFETY: the range is the block's, and not mapped yet.
            unsafe { self.backend().map(block.address + block.size as u64, size - block.size) }?;
            self.device.context().in_use.fetch_add(size - block.size, Relaxed);
            block.mapped.push(size);
            block.size = size;
        }
        Ok(size <= block.size)
    }
}
