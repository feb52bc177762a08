//! Memory that somebody else owns: the user's own, pinned for a while, or another library's.

use super::bytes::{layout, require_always_valid};
use super::pinning::Pin;
use super::slice::{DeviceSlice, Region, derefs_to_slice};
use super::storage::{Origin, Storage};
use crate::backend::{Space, callback};
use crate::device::Device;
use crate::error::{Error, Result};
use crate::tree::DeviceCopy;
use std::any::type_name;
use std::marker::PhantomData;
use std::ops::{Deref, DerefMut};
use std::sync::Arc;

/// Device memory that another library owns, as a [`DeviceSlice`].
///
/// Dropping it waits for the work that uses it, and frees nothing.
pub struct Foreign<T> {
    region: Region,
    storage: Arc<Storage>,
    element: PhantomData<T>,
}

derefs_to_slice!(Foreign<T>, region, DerefMut);

impl<T: DeviceCopy> Foreign<T> {
    /// Views `len` elements at `address`, with no copy. An address that is null or misaligned is refused.
    ///
    /// # Safety
    /// `device` can use the memory until the view is dropped. Earlier work that writes it has ended, and
    /// meanwhile nothing else writes it, or reads what is written through the view.
    pub unsafe fn new(device: &Device, address: u64, len: usize) -> Result<Self> {
        let bytes = layout::<T>(len)?.size() as u64;
        let misplaced = address == 0 || !address.is_multiple_of(align_of::<T>() as u64);
        if bytes > 0 && (misplaced || address.checked_add(bytes).is_none()) {
            return Err(Error::invalid(format!(
                "{address:#x} cannot be the address of {len} `{}`",
                type_name::<T>()
            )));
        }
        Self::of(device, address, len, Space::Device, Origin::Foreign)
    }

    fn of(device: &Device, address: u64, len: usize, space: Space, origin: Origin) -> Result<Self> {
        callback::refuse_inside()?;
        let storage = Storage::new(device.as_ref().clone(), address, space, origin, None);
        Ok(Self { region: Region::whole(&storage, len), storage, element: PhantomData })
    }

    /// Runs `work`, waits for what it queued, and fails if that spoiled the memory.
    pub(crate) fn lend<R>(mut self, work: impl FnOnce(&mut DeviceSlice<T>) -> Result<R>) -> Result<R> {
        let outcome = work(&mut self)?;
        self.storage.tracker.end()?;
        self.storage.tracker.verdict().map(|()| outcome)
    }
}

impl<T> Drop for Foreign<T> {
    fn drop(&mut self) {
        let _ = self.storage.tracker.end();
    }
}

impl Device {
    /// Pins `values` while `work` runs, and lends them to it as a [`DeviceSlice`]. Copies from that
    /// overlap with kernels, which can also read it directly.
    ///
    /// Before it returns or unwinds, it waits for the work that uses the slice. Pins may overlap.
    pub fn pin<T: DeviceCopy, R>(
        &self,
        values: &[T],
        work: impl FnOnce(&DeviceSlice<T>) -> Result<R>,
    ) -> Result<R> {
        // SAFETY: `values` outlives the call, and `work` gets no way to write them.
        unsafe { self.lend_pinned(values.as_ptr() as u64, values.len(), |slice| work(slice)) }
    }

    /// As [`Device::pin`], for writing. If a fault spoils the slice, that is the result.
    ///
    /// Types such as `bool`, of which the device could write an invalid value, are refused.
    pub fn pin_mut<T: DeviceCopy, R>(
        &self,
        values: &mut [T],
        work: impl FnOnce(&mut DeviceSlice<T>) -> Result<R>,
    ) -> Result<R> {
        require_always_valid::<T>()?;
        // SAFETY: `values` outlives the call, and any bytes are valid in it.
        unsafe { self.lend_pinned(values.as_mut_ptr() as u64, values.len(), work) }
    }

    /// # Safety
    /// The host memory outlives the call, and may be used as `work` uses it.
    unsafe fn lend_pinned<T: DeviceCopy, R>(
        &self,
        address: u64,
        len: usize,
        work: impl FnOnce(&mut DeviceSlice<T>) -> Result<R>,
    ) -> Result<R> {
        // SAFETY: the caller's promise, and the pin ends with this call.
        let pin = unsafe { Pin::new(&self.context().backend, address, len * size_of::<T>()) }?;
        Foreign::of(self, address, len, Space::Pinned, Origin::Registered { seams: pin.starts.clone() })?
            .lend(work)
    }
}
