//! A slice that is remembered past the borrow that it came from.

use super::slice::{DeviceSlice, Region, derefs_to_slice};
use super::storage::Storage;
use crate::device::Generation;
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
