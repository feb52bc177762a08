//! A block with the record of its uses. When the last owner drops it, the block goes back to its
//! allocator after those uses, without anybody waiting.

use super::allocator::Allocator;
use super::block::{AllocatorId, Block};
use super::builtin::{self, DeviceAllocator};
use crate::backend::{ALIGN, Space, callback};
use crate::device::{Context, Memory, Stream, Tracker, WeakStream, only_stream, retire};
use crate::error::{Error, ErrorKind, Result};
use crate::sync::{exclusive, lock};
use std::alloc::Layout;
use std::ops::Range;
use std::sync::{Arc, Mutex};

pub(super) struct Storage {
    /// Where it lies in its `Arc`. A `Weak` would cost each buffer two more atomic operations.
    this: usize,
    pub tracker: Tracker,
    /// The stream for the work that the buffer does by itself, such as growing.
    pub home: WeakStream,
    pub address: u64,
    pub space: Space,
    pub origin: Origin,
    /// `None` if no bytes were needed, or if the block has passed to another storage.
    pub block: Mutex<Option<Block>>,
}

#[derive(Clone)]
pub(super) enum Origin {
    /// A [`DeviceAllocator`] that is made only when needed, as this is most buffers' origin.
    Pool,
    Allocator(Arc<dyn Allocator>),
    /// Memory that somebody else owns.
    Foreign,
    /// The user's host memory. A copy may not cross a seam between two registrations.
    Registered {
        seams: Vec<u64>,
    },
}

impl Origin {
    fn is_stream_ordered(&self, home: &WeakStream) -> bool {
        match self {
            Self::Allocator(allocator) => allocator.is_stream_ordered(),
            _ => home.context().backend.properties().pools,
        }
    }
}

/// Tries again if memory ran out, once the blocks of dropped buffers have gone back.
pub(super) fn with_room<T>(mut attempt: impl FnMut() -> Result<T>) -> Result<T> {
    match attempt() {
        Err(error) if error.kind() == ErrorKind::OutOfMemory => {
            retire::run_all();
            attempt()
        }
        outcome => outcome,
    }
}

impl Storage {
    /// Memory that no work uses yet.
    pub fn new(
        home: WeakStream,
        address: u64,
        space: Space,
        origin: Origin,
        block: Option<Block>,
    ) -> Arc<Self> {
        Self::tracked(Tracker::default(), home, (address, space), origin, block)
    }

    #[inline]
    fn tracked(
        tracker: Tracker,
        home: WeakStream,
        (address, space): (u64, Space),
        origin: Origin,
        block: Option<Block>,
    ) -> Arc<Self> {
        Arc::new_cyclic(|this| {
            let this = std::sync::Weak::<Self>::as_ptr(this).expose_provenance();
            Self { this, tracker, home, address, space, origin, block: Mutex::new(block) }
        })
    }

    /// `origin` is the pool or an allocator.
    pub fn allocate(layout: Layout, origin: Origin, home: WeakStream) -> Result<Arc<Self>> {
        callback::refuse_inside()?;
        if layout.size() == 0 {
            home.context().backend.check()?;
            return Ok(Self::new(home, layout.align().max(ALIGN) as u64, Space::Device, origin, None));
        }
        let own_stream = home.or_default();
        let stream = origin.is_stream_ordered(&home).then_some(&*own_stream);
        let block = with_room(|| match (&origin, stream) {
            (Origin::Allocator(allocator), Some(stream)) => allocator.allocate_on(layout, stream),
            (Origin::Allocator(allocator), None) => allocator.allocate(layout),
            _ => builtin::allocate(home.context(), Space::Device, AllocatorId::POOL, layout, stream),
        })?;
        let tracker =
            stream.map_or_else(Tracker::default, |stream| stream.track_new(block.address, block.size));
        if !own_stream.is_keeper() {
            tracker.captures.note_allocation();
        }
        let fits = block.fits(layout);
        let storage = Self::tracked(tracker, home, (block.address, block.space), origin, Some(block));
        if fits { Ok(storage) } else { Err(misfit(layout)) }
    }

    /// Where a buffer's block came from.
    pub fn allocator(&self) -> Arc<dyn Allocator> {
        match &self.origin {
            Origin::Allocator(allocator) => allocator.clone(),
            _ => Arc::new(DeviceAllocator::on(self.home.device().clone())),
        }
    }

    /// # Safety
    /// The block is this storage's. Only the work given to `stream` so far may use it.
    unsafe fn give_back(&self, block: Block, stream: Option<&Stream>) {
        // SAFETY: the caller's promise.
        unsafe {
            match (&self.origin, stream) {
                (Origin::Allocator(allocator), Some(stream)) => allocator.deallocate_on(block, stream),
                (Origin::Allocator(allocator), None) => allocator.deallocate(block),
                _ => builtin::deallocate(self.home.context(), block, stream),
            }
        }
    }

    pub fn to_arc(&self) -> Arc<Self> {
        let this = std::ptr::with_exposed_provenance::<Self>(self.this);
        // SAFETY: this is the pointer of the `Arc` that `self` is borrowed from.
        unsafe {
            Arc::increment_strong_count(this);
            Arc::from_raw(this)
        }
    }

    pub fn size(&self) -> usize {
        lock(&self.block).as_ref().map_or(0, Block::size)
    }

    pub fn seams(&self) -> &[u64] {
        if let Origin::Registered { seams } = &self.origin { seams } else { &[] }
    }
}

pub(super) fn misfit(layout: Layout) -> Error {
    let (size, align) = (layout.size(), layout.align());
    Error::invalid(format!("the allocator's block does not hold {size} bytes aligned to {align}"))
}

impl Memory for Storage {
    #[inline]
    fn context(&self) -> &Context {
        self.home.context()
    }

    #[inline]
    fn tracker(&self) -> &Tracker {
        &self.tracker
    }

    fn share(&self) -> Arc<dyn Memory> {
        self.to_arc()
    }

    fn owned_range(&self) -> Option<Range<u64>> {
        let is_owned = matches!(self.origin, Origin::Pool | Origin::Allocator(_));
        is_owned.then(|| self.address..self.address + self.size() as u64)
    }
}

impl Drop for Storage {
    fn drop(&mut self) {
        let Some(block) = exclusive(&mut self.block).take() else { return };
        let ordered = self.origin.is_stream_ordered(&self.home);
        let uses = self.tracker.last_uses();
        if !callback::is_inside() {
            if ordered && let Some(stream) = only_stream(&uses, &self.home.or_default()) {
                // SAFETY: only that stream may still use the block.
                return unsafe { self.give_back(block, Some(&stream)) };
            }
            if retire::have_ended(&uses) {
                // SAFETY: its uses have ended.
                return unsafe { self.give_back(block, None) };
            }
        }
        let allocator = self.allocator();
        // SAFETY: the block is this allocator's, and its uses have ended by the time that this runs.
        retire::after(uses, move || unsafe { allocator.deallocate(block) });
    }
}
