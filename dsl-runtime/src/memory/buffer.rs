//! Memory that is owned, and grows like a `Vec`.

use super::block::{AllocatorId, Block};
use super::bytes::{layout, overflow};
use super::slice::{DeviceSlice, Region, derefs_to_slice};
use super::storage::{Origin, Storage, misfit, with_room};
use crate::device::observer::{self, Work};
use crate::device::{CallSite, Mode, Touch, WeakStream};
use crate::error::{ErrorKind, Result};
use crate::sync::lock;
use crate::tree::DeviceCopy;
use std::marker::PhantomData;
use std::ops::{Deref, DerefMut};
use std::sync::Arc;

/// Elements in memory that a device can use. It grows like a `Vec`, and derefs to [`DeviceSlice`].
///
/// A method that fails leaves the elements as they were. Dropping a buffer does not wait: its memory is
/// reused only after the work that was queued on it.
///
/// ```
/// let device = terrane::Device::open()?;
/// let mut x = device.upload(&[1u32, 2])?;
/// x.extend_from_slice(&[3])?;
/// x.resize(5, 0)?;
/// assert_eq!(x.to_vec()?, [1, 2, 3, 0, 0]);
/// # Ok::<(), terrane::Error>(())
/// ```
pub struct Buffer<T> {
    region: Region,
    storage: Arc<Storage>,
    element: PhantomData<T>,
}

derefs_to_slice!(Buffer<T>, region, DerefMut);

impl<T: DeviceCopy> Buffer<T> {
    pub(super) fn allocate(capacity: usize, origin: Origin, home: WeakStream) -> Result<Self> {
        let storage = Storage::allocate(layout::<T>(capacity)?, origin, home)?;
        Ok(Self { region: Region::whole(&storage, 0), storage, element: PhantomData })
    }

    /// How many elements it can hold without growing.
    pub fn capacity(&self) -> usize {
        self.storage.size().checked_div(size_of::<T>()).unwrap_or(usize::MAX)
    }

    /// The owner of its block, if it has one.
    pub fn owner(&self) -> Option<AllocatorId> {
        lock(&self.storage.block).as_ref().map(Block::owner)
    }

    /// Makes room for `additional` more elements. A buffer that has to move at least doubles, if the
    /// memory for that is there.
    pub fn reserve(&mut self, additional: usize) -> Result<()> {
        let wanted = self.len().checked_add(additional);
        let wanted = wanted.ok_or_else(|| overflow::<T>(self.len() as u128 + additional as u128))?;
        if wanted <= self.capacity() || self.grow_in_place(wanted)? {
            return Ok(());
        }
        let doubled = self.capacity() * 2;
        if doubled > wanted && layout::<T>(doubled).is_ok() {
            match self.grow(doubled) {
                Err(error) if error.kind() == ErrorKind::OutOfMemory => {}
                outcome => return outcome,
            }
        }
        self.grow(wanted)
    }

    /// Changes the length, filling new elements with `value`.
    pub fn resize(&mut self, len: usize, value: T) -> Result<()> {
        let home = self.storage.home.clone();
        match len.checked_sub(self.len()) {
            Some(additional) => self.append(additional, |tail| tail.fill(&*home.or_default(), value)),
            None => {
                self.truncate(len);
                Ok(())
            }
        }
    }

    /// Appends copies of `values`.
    pub fn extend_from_slice(&mut self, values: &[T]) -> Result<()> {
        self.append(values.len(), |tail| tail.copy_from_slice(values))
    }

    /// Drops the elements from `len` on, and keeps the capacity.
    pub fn truncate(&mut self, len: usize) {
        self.set_len(len.min(self.len()));
        if self.is_empty() {
            self.clear_fault();
        } else if self.bytes() > 0 {
            let start = self.address() + self.bytes() as u64;
            self.storage.tracker.clear_poison(Touch { start, ..Touch::ALL });
        }
    }

    /// Moves to a block that is no larger than the elements need.
    pub fn shrink_to_fit(&mut self) -> Result<()> {
        if self.storage.size() > self.bytes() { self.move_to(self.len()) } else { Ok(()) }
    }

    /// A copy, from the same allocator. If this buffer is spoiled by a fault, so is the copy.
    #[track_caller]
    pub fn try_clone(&self) -> Result<Self> {
        let _site = CallSite::caller().enter();
        self.copy_with_capacity(self.len(), Work::Copy(T::__describe))
    }

    /// Adds `count` elements, all of which `write` writes.
    pub(super) fn append(
        &mut self,
        count: usize,
        write: impl FnOnce(&mut DeviceSlice<T>) -> Result<()>,
    ) -> Result<()> {
        self.reserve(count)?;
        let longer = Region::whole(&self.storage, self.len() + count);
        write(longer.part::<T>(self.len(), longer.len).slice_mut())?;
        self.set_len(longer.len);
        Ok(())
    }

    fn set_len(&mut self, len: usize) {
        if len != self.len() {
            self.storage.tracker.replay_lock.end_generation();
            self.region.len = len;
        }
    }

    fn copy_with_capacity(&self, capacity: usize, work: Work<'_>) -> Result<Self> {
        self.storage.tracker.replay_lock.refuse_recorded()?;
        let home = &self.storage.home;
        let mut copy = Self::allocate(capacity, self.storage.origin.clone(), home.clone())?;
        copy.append(self.len(), |all| all.copy_as(&home.or_default(), self, work))?;
        Ok(copy)
    }

    fn grow_in_place(&self, capacity: usize) -> Result<bool> {
        let size = layout::<T>(capacity)?.size();
        let Some(block) = &mut *lock(&self.storage.block) else { return Ok(false) };
        // SAFETY: the block is this allocator's.
        with_room(|| unsafe { self.storage.allocator().grow_in_place(block, size) })
            .map(|_| block.size() >= size)
    }

    fn grow(&mut self, capacity: usize) -> Result<()> {
        let (old, allocator, layout) =
            (self.storage.clone(), self.storage.allocator(), layout::<T>(capacity)?);
        // A tape must see the elements move.
        let is_observed = observer::follows(&self.claim(Mode::Read)?);
        let is_watched = old.tracker.captures.is_captured() || is_observed;
        if allocator.is_stream_ordered() || old.size() == 0 || is_watched {
            return self.move_to(capacity);
        }
        let guard = old.tracker.wait(Touch::ALL)?;
        let mut block = lock(&old.block);
        // SAFETY: the block is this allocator's, and its uses have ended.
        let reallocate = |block: &mut Block| with_room(|| unsafe { allocator.reallocate(block, layout) });
        let grown = block.as_mut().map_or(Ok(()), reallocate);
        let fits = block.as_ref().is_some_and(|block| block.fits(layout));
        if let Some(moved) = block.take_if(|block| block.address() != old.address) {
            guard.set_moved();
            let elements = self.touch(Mode::Read);
            self.storage =
                Storage::new(old.home.clone(), moved.address, moved.space, old.origin.clone(), Some(moved));
            self.storage.tracker.inherit_poison(&old.tracker, elements, self.storage.address);
            self.region = Region::whole(&self.storage, self.len());
        }
        grown.and_then(|()| if fits { Ok(()) } else { Err(misfit(layout)) })
    }

    /// Moves to a new block by a queued copy.
    fn move_to(&mut self, capacity: usize) -> Result<()> {
        let old = self.storage.clone();
        let guard = old.tracker.replay_lock.lock_for_host();
        let elements = self.touch(Mode::Read);
        *self = self.copy_with_capacity(capacity, Work::Move(T::__describe))?;
        // The copy would spread the poison of one view over all the elements.
        self.storage.tracker.inherit_poison(&old.tracker, elements, self.address());
        guard.set_moved();
        Ok(())
    }
}

impl<T> Drop for Buffer<T> {
    fn drop(&mut self) {
        self.storage.tracker.replay_lock.end_last_generation();
    }
}
