//! A block with the record of its uses. When the last owner drops it, the block goes back to its
//! allocator after those uses, without anybody waiting.

use super::allocator::Allocator;
use super::block::Block;
use crate::backend::{ALIGN, Space, callback};
use crate::device::{Claim, Context, Memory, Mode, Stream, Touch, Tracker, retire};
use crate::error::{Error, ErrorKind, Result};
use crate::sync::{exclusive, lock};
use std::alloc::Layout;
use std::sync::{Arc, Mutex, Weak};

pub(super) struct Storage {
    this: Weak<Self>,
    pub tracker: Tracker,
    /// The stream for the work that the buffer does by itself, such as growing.
    pub home: Stream,
    pub address: u64,
    pub space: Space,
    pub origin: Origin,
    /// `None` if no bytes were needed, or if the block has passed to another storage.
    pub block: Mutex<Option<Block>>,
}

pub(super) enum Origin {
    Allocator(Arc<dyn Allocator>),
    /// Device memory that somebody else owns.
    Foreign,
    /// The user's host memory. A copy may not cross a seam between two registrations.
    Registered {
        seams: Vec<u64>,
    },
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
    pub fn new(home: Stream, address: u64, space: Space, origin: Origin, block: Option<Block>) -> Arc<Self> {
        let (tracker, block) = (Tracker::default(), Mutex::new(block));
        Arc::new_cyclic(|this| Self { this: this.clone(), tracker, home, address, space, origin, block })
    }

    pub fn around(block: Block, allocator: Arc<dyn Allocator>, home: Stream) -> Arc<Self> {
        Self::new(home, block.address, block.space, Origin::Allocator(allocator), Some(block))
    }

    pub fn allocate(layout: Layout, allocator: Arc<dyn Allocator>, home: Stream) -> Result<Arc<Self>> {
        callback::refuse_inside()?;
        if layout.size() == 0 {
            home.context().backend.check()?;
            let nowhere = layout.align().max(ALIGN) as u64;
            return Ok(Self::new(home, nowhere, Space::Device, Origin::Allocator(allocator), None));
        }
        let ordered = allocator.is_stream_ordered();
        let block = with_room(|| {
            if ordered { allocator.allocate_on(layout, &home) } else { allocator.allocate(layout) }
        })?;
        let (fits, size) = (block.fits(layout), block.size);
        let storage = Self::around(block, allocator, home);
        if ordered {
            let touch =
                Touch { start: storage.address, end: storage.address + size as u64, mode: Mode::Update };
            storage.home.ordered(&[Claim { memory: &*storage, touch }], |_| Ok(()))?;
        }
        if fits { Ok(storage) } else { Err(misfit(layout)) }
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
    fn context(&self) -> &Context {
        self.home.context()
    }

    fn tracker(&self) -> &Tracker {
        &self.tracker
    }

    fn share(&self) -> Arc<dyn Memory> {
        self.this.upgrade().unwrap_or_else(|| unreachable!("a borrowed storage has an owner"))
    }
}

impl Drop for Storage {
    fn drop(&mut self) {
        let (Some(block), Origin::Allocator(allocator)) = (exclusive(&mut self.block).take(), &self.origin)
        else {
            return;
        };
        let uses = self.tracker.last_uses();
        if !callback::is_inside() {
            let queue = uses.first().map(|first| &first.queue);
            if allocator.is_stream_ordered()
                && uses.iter().all(|it| queue.is_some_and(|q| Arc::ptr_eq(q, &it.queue)))
            {
                let other =
                    queue.filter(|queue| queue.raw != self.home.raw()).map(|queue| self.home.sibling(queue));
                // SAFETY: the block is this allocator's, and only that stream may still use it.
                return unsafe { allocator.deallocate_on(block, other.as_ref().unwrap_or(&self.home)) };
            }
            if retire::have_ended(&uses) {
                // SAFETY: the block is this allocator's, and its uses have ended.
                return unsafe { allocator.deallocate(block) };
            }
        }
        let allocator = allocator.clone();
        // SAFETY: as above, by the time that this runs.
        retire::after(uses, move || unsafe { allocator.deallocate(block) });
    }
}
