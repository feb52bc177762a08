//! The allocators of device, managed and pinned memory.

use super::allocator::Allocator;
use super::block::{AllocatorId, Block};
use crate::backend::{ALIGN, Space, out_of_memory};
use crate::device::{Context, Device, Stream};
use crate::error::{Error, ErrorKind, Result};
use std::alloc::Layout;
use std::sync::atomic::Ordering::Relaxed;

/// How much of a device's memory is taken, in bytes.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct MemoryUse {
    /// In live blocks of Terrane's allocators in this process, managed and pinned ones too.
    pub in_use: usize,
    /// Taken by nobody. What the pool keeps for reuse is not free until [`DeviceAllocator::trim`].
    pub free: usize,
    /// All that the device has.
    pub total: usize,
}

impl Device {
    /// How much of this device's memory is taken.
    pub fn memory(&self) -> Result<MemoryUse> {
        let context = self.context();
        let (free, total) = (context.backend.free_bytes()?, self.properties().memory_bytes);
        Ok(MemoryUse { in_use: context.in_use.load(Relaxed), free, total })
    }
}

/// What the three allocators have in common.
#[derive(Clone, Debug)]
struct Heap {
    device: Device,
    space: Space,
    id: AllocatorId,
}

impl Heap {
    fn new(device: &Device, space: Space) -> Result<Self> {
        device.context().backend.check()?;
        Ok(Self { device: device.clone(), space, id: AllocatorId::unique() })
    }

    fn allocate(&self, layout: Layout, stream: Option<&Stream>) -> Result<Block> {
        allocate(self.device.context(), self.space, self.id, layout, stream)
    }

    /// # Safety
    /// As for [`deallocate`].
    unsafe fn deallocate(&self, block: Block, stream: Option<&Stream>) {
        // SAFETY: the caller's promise.
        unsafe { deallocate(self.device.context(), block, stream) }
    }
}

/// With a stream, the block is for that stream's later work.
#[inline]
pub(super) fn allocate(
    context: &Context,
    space: Space,
    owner: AllocatorId,
    layout: Layout,
    stream: Option<&Stream>,
) -> Result<Block> {
    let (backend, size, align) = (&context.backend, layout.size(), layout.align().max(ALIGN));
    if size == 0 {
        return backend.check().map(|()| Block { space, ..Block::from_raw_parts(align as u64, 0, owner) });
    }
    let base_size =
        size.checked_add(align - ALIGN).ok_or_else(|| out_of_memory(size, backend.properties()))?;
    let base = match stream {
        Some(stream) => {
            context.require_same(stream.context(), "the stream")?;
            // SAFETY: the stream is alive, and this device's.
            stream.untracked(|raw| unsafe { backend.allocate_on(raw, base_size) })??
        }
        None => backend.allocate(space, base_size)?,
    };
    context.in_use.fetch_add(size, Relaxed);
    let mask = align as u64 - 1;
    Ok(Block { space, base, base_size, ..Block::from_raw_parts((base + mask) & !mask, size, owner) })
}

/// # Safety
/// The block came from [`allocate`] for this context. Only the work given to `stream` so far may use it.
#[inline]
pub(super) unsafe fn deallocate(context: &Context, block: Block, stream: Option<&Stream>) {
    if block.base_size == 0 {
        return;
    }
    context.in_use.fetch_sub(block.size, Relaxed);
    // SAFETY: the caller's promise.
    unsafe {
        match stream {
            Some(stream) => {
                _ = stream.untracked(|raw| context.backend.free_on(raw, block.base, block.base_size))
            }
            None => context.backend.free(block.space, block.base, block.base_size),
        }
    }
}

/// The device's own memory, which the host cannot see. This is what `upload` and `zeros` use.
///
/// On a GPU it comes from a stream-ordered pool, which gives back all that it holds before it reports
/// that there is none left.
#[derive(Clone, Debug)]
pub struct DeviceAllocator(Heap);

/// Memory that host and device both see, and that moves to whichever touches it.
#[derive(Clone, Debug)]
pub struct ManagedAllocator {
    heap: Heap,
    oversubscribe: bool,
}

/// Page-locked host memory. Copies to and from it overlap with kernels, which can also use it directly.
#[derive(Clone, Debug)]
pub struct PinnedAllocator(Heap);

impl DeviceAllocator {
    /// An allocator of `device`'s memory.
    pub fn new(device: &Device) -> Result<Self> {
        Heap::new(device, Space::Device).map(Self)
    }

    /// The allocator of `upload` and `zeros`.
    pub(super) fn on(device: Device) -> Self {
        Self(Heap { device, space: Space::Device, id: AllocatorId::POOL })
    }

    /// What its blocks give as their owner.
    pub fn id(&self) -> AllocatorId {
        self.0.id
    }

    /// Waits for the device, and gives the memory that the pool keeps for reuse back to the system.
    pub fn trim(&self) -> Result<()> {
        self.0.device.context().backend.trim()
    }
}

impl ManagedAllocator {
    /// An allocator that refuses a block larger than `device`'s free memory.
    pub fn new(device: &Device) -> Result<Self> {
        Ok(Self { heap: Heap::new(device, Space::Managed)?, oversubscribe: false })
    }

    /// Allows blocks larger than the device's free memory. Paging is slow, and hangs some systems.
    #[must_use]
    pub fn oversubscribe(self) -> Self {
        Self { oversubscribe: true, ..self }
    }

    /// What its blocks give as their owner.
    pub fn id(&self) -> AllocatorId {
        self.heap.id
    }

    fn require_room(&self, bytes: usize) -> Result<()> {
        let backend = &self.heap.device.context().backend;
        if self.oversubscribe || bytes <= backend.free_bytes()? {
            return Ok(());
        }
        backend.trim()?;
        let free = backend.free_bytes()?;
        if bytes <= free {
            return Ok(());
        }
        let message = format!(
            "out of memory: {bytes} managed bytes are more than the {free} that {} has free; \
             `ManagedAllocator::oversubscribe` allows that",
            self.heap.device
        );
        Err(Error::new(ErrorKind::OutOfMemory, message))
    }
}

impl PinnedAllocator {
    /// An allocator of host memory that `device` can use.
    pub fn new(device: &Device) -> Result<Self> {
        Heap::new(device, Space::Pinned).map(Self)
    }

    /// What its blocks give as their owner.
    pub fn id(&self) -> AllocatorId {
        self.0.id
    }
}

// SAFETY: the blocks are the back end's, and go back to it.
unsafe impl Allocator for DeviceAllocator {
    fn device(&self) -> &Device {
        &self.0.device
    }

    fn allocate(&self, layout: Layout) -> Result<Block> {
        self.0.allocate(layout, None)
    }

    unsafe fn deallocate(&self, block: Block) {
        // SAFETY: the caller's promise.
        unsafe { self.0.deallocate(block, None) }
    }

    fn is_stream_ordered(&self) -> bool {
        self.0.device.properties().pools
    }

    fn allocate_on(&self, layout: Layout, stream: &Stream) -> Result<Block> {
        self.0.allocate(layout, Some(stream))
    }

    unsafe fn deallocate_on(&self, block: Block, stream: &Stream) {
        // SAFETY: the caller's promise.
        unsafe { self.0.deallocate(block, Some(stream)) }
    }
}

// SAFETY: as for `DeviceAllocator`.
unsafe impl Allocator for ManagedAllocator {
    fn device(&self) -> &Device {
        &self.heap.device
    }

    fn allocate(&self, layout: Layout) -> Result<Block> {
        self.require_room(layout.size())?;
        self.heap.allocate(layout, None)
    }

    unsafe fn deallocate(&self, block: Block) {
        // SAFETY: the caller's promise.
        unsafe { self.heap.deallocate(block, None) }
    }
}

// SAFETY: as for `DeviceAllocator`.
unsafe impl Allocator for PinnedAllocator {
    fn device(&self) -> &Device {
        &self.0.device
    }

    fn allocate(&self, layout: Layout) -> Result<Block> {
        self.0.allocate(layout, None)
    }

    unsafe fn deallocate(&self, block: Block) {
        // SAFETY: the caller's promise.
        unsafe { self.0.deallocate(block, None) }
    }
}
