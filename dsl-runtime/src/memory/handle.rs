//! A slice that is remembered past the borrow that it came from.

use super::slice::{DeviceSlice, Region, ViewMut, derefs_to_slice};
use super::storage::Storage;
use crate::device::{Claim, Generation};
use std::any::Any;
use std::marker::PhantomData;
use std::ops::Deref;
use std::sync::Arc;

/// It keeps the memory allocated, but not its owner from using it. So work may read it only while it holds
/// the memory's `ReplayLock`.
pub(crate) struct SliceHandle<T> {
    region: Region,
    _storage: Arc<Storage>,
    /// The memory's, when the handle was made.
    pub generation: Generation,
    element: PhantomData<T>,
}

derefs_to_slice!(SliceHandle<T>, region);

impl<T> Clone for SliceHandle<T> {
    fn clone(&self) -> Self {
        Self { _storage: self._storage.clone(), ..*self }
    }
}

impl SliceHandle<u8> {
    /// The bytes that a claim on a slice covers.
    pub fn of_claim(claim: &Claim<'_>) -> Self {
        let memory: &dyn Any = claim.memory;
        let Some(storage) = memory.downcast_ref::<Storage>() else {
            unreachable!("all memory is a `Storage`")
        };
        Self::new(Region::between(storage, claim.touch.start, claim.touch.end).slice())
    }
}

impl<T> SliceHandle<T> {
    pub fn new(slice: &DeviceSlice<T>) -> Self {
        let storage = slice.storage();
        Self {
            region: slice.region,
            _storage: storage.to_arc(),
            generation: storage.tracker.replay_lock.generation(),
            element: PhantomData,
        }
    }

    /// The same memory, as whole elements of another type. It is aligned for them.
    pub fn cast<U>(&self) -> SliceHandle<U> {
        let mut region = self.region;
        region.len = self.bytes().checked_div(size_of::<U>()).unwrap_or(0);
        SliceHandle {
            region,
            _storage: self._storage.clone(),
            generation: self.generation,
            element: PhantomData,
        }
    }

    pub fn part(&self, start: usize, end: usize) -> Self {
        Self { region: self.region.part::<T>(start, end), ..self.clone() }
    }

    /// For memory that the handle's owner has to itself.
    pub fn view_mut(&self) -> ViewMut<'_, T> {
        ViewMut::new(self.region)
    }

    /// Whether only tracked work can have changed the elements. A buffer that moves by a copy leaves them behind.
    pub fn is_intact(&self) -> bool {
        let storage = self.storage();
        let lock = &storage.tracker.replay_lock;
        !lock.is_lent_for_writing() && (!lock.has_moved() || storage.size() > 0 || self.is_empty())
    }

    /// Equal for two live handles only if they name the same elements, of the same generation.
    pub fn identity(&self) -> [usize; 4] {
        let storage = std::ptr::from_ref(self.storage()).addr();
        let generation = self.generation.0 as usize;
        match self.region.is_in_bounds() {
            true => [storage, generation, self.address() as usize, self.len()],
            false => [storage, generation, usize::MAX, usize::MAX],
        }
    }
}
