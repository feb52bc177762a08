//! The trait behind every buffer's memory.

use super::block::Block;
use super::staging::Lanes;
use crate::device::{Device, Stream};
use crate::error::Result;
use std::alloc::Layout;

/// A source of memory for one device. A buffer keeps a clone of its allocator.
///
/// Terrane calls `deallocate` only when all uses of the block have ended, by the next `synchronize` at the
/// latest, on any thread but never in a driver callback. So an allocator must not hold a lock that
/// `deallocate` takes while it makes a buffer or synchronises.
///
/// # Safety
/// A block that is handed out fits the layout, is memory that [`Allocator::device`] can use, overlaps no
/// other live block, and stays valid until it is given back to this allocator or a clone of it.
pub unsafe trait Allocator: Send + Sync + 'static {
    /// The device whose kernels can use the memory.
    fn device(&self) -> &Device;

    /// A block with unspecified contents, ready for use on any stream. Its size may be zero.
    fn allocate(&self, layout: Layout) -> Result<Block>;

    /// Takes a block back.
    ///
    /// # Safety
    /// The block came from this allocator or a clone of it, and nothing uses it any more.
    unsafe fn deallocate(&self, block: Block);

    /// Makes `block` fit `layout`, keeping its bytes: allocates, copies on the device, and frees.
    /// A block that already fits is left as it is, and so is one that fails to grow.
    ///
    /// # Safety
    /// As for [`Allocator::deallocate`].
    unsafe fn reallocate(&self, block: &mut Block, layout: Layout) -> Result<()> {
        let aligned = block.address().is_multiple_of(layout.align() as u64);
        // SAFETY: the caller's promise.
        if block.fits(layout) || aligned && unsafe { self.grow_in_place(block, layout.size()) }? {
            return Ok(());
        }
        let mut other = self.allocate(layout)?;
        let bytes = block.size().min(other.size());
        // SAFETY: both blocks are ours and idle. Afterwards `other` is the one that is not needed.
        unsafe {
            let copied = Lanes::of(self.device().context())
                .and_then(|lanes| lanes.copy([(other.address(), block.address(), bytes)]));
            if copied.is_ok() {
                std::mem::swap(block, &mut other);
            }
            self.deallocate(other);
            copied
        }
    }

    /// Tries to make `block` at least `size` bytes long without moving it, and says whether it did.
    /// Work may be using the block meanwhile.
    ///
    /// # Safety
    /// The block came from this allocator or a clone of it.
    unsafe fn grow_in_place(&self, block: &mut Block, size: usize) -> Result<bool> {
        Ok(size <= block.size())
    }

    /// Whether buffers should use [`Allocator::allocate_on`] and [`Allocator::deallocate_on`]. They then
    /// grow by those two and a queued copy, without waiting, and do not call `reallocate`.
    fn is_stream_ordered(&self) -> bool {
        false
    }

    /// A block that may be used by what follows the work given to `stream` so far.
    fn allocate_on(&self, layout: Layout, _stream: &Stream) -> Result<Block> {
        self.allocate(layout)
    }

    /// Takes a block back once the work given to `stream` so far has ended.
    ///
    /// # Safety
    /// The block came from this allocator or a clone of it, and no other work uses it any more.
    unsafe fn deallocate_on(&self, block: Block, stream: &Stream) {
        if stream.event().and_then(|end| end.wait()).is_ok() {
            // SAFETY: the caller's promise, and the stream's work has ended.
            unsafe { self.deallocate(block) }
        }
    }
}
