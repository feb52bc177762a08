//! Memory that somebody else owns: the user's own, pinned for a while, or another library's.

use super::buffer::Buffer;
use super::builtin::PinnedAllocator;
use super::bytes::{layout, require_always_valid};
use super::pinning::Pin;
use super::slice::{DeviceSlice, Region, derefs_to_slice};
use super::storage::{Origin, Storage};
use crate::backend::{Space, callback};
use crate::device::{Claim, Device, Touch, observer};
use crate::error::{Error, Result};
use crate::tree::DeviceCopy;
use std::any::type_name;
use std::marker::PhantomData;
use std::ops::{Deref, DerefMut};
use std::ptr::NonNull;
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

/// Refuses an address that is null or misaligned, unless there are no bytes.
pub(super) fn require_address<T>(address: u64, len: usize) -> Result<()> {
    let bytes = layout::<T>(len)?.size() as u64;
    let misplaced = address == 0 || !address.is_multiple_of(align_of::<T>() as u64);
    if bytes > 0 && (misplaced || address.checked_add(bytes).is_none()) {
        let element = type_name::<T>();
        return Err(Error::invalid(format!("{address:#x} cannot be the address of {len} `{element}`")));
    }
    Ok(())
}

impl<T: DeviceCopy> Foreign<T> {
    /// Views `len` elements at `address`, with no copy. An address that is null or misaligned is refused.
    ///
    /// # Safety
    /// `device` can use the memory until the view is dropped. Earlier work that writes it has ended, and
    /// meanwhile nothing else writes it, or reads what is written through the view.
    pub unsafe fn new(device: &Device, address: u64, len: usize) -> Result<Self> {
        require_address::<T>(address, len)?;
        Self::of(device, address, len, Space::Device, Origin::Foreign)
    }

    fn of(device: &Device, address: u64, len: usize, space: Space, origin: Origin) -> Result<Self> {
        callback::refuse_inside()?;
        let storage = Storage::new(device.as_ref().downgrade(), address, space, origin, None);
        Ok(Self { region: Region::whole(&storage, len), storage, element: PhantomData })
    }

    /// Runs `work`, waits for what it queued, and fails if that spoiled the memory.
    #[track_caller]
    pub(crate) fn lend<R>(mut self, work: impl FnOnce(&mut DeviceSlice<T>) -> Result<R>) -> Result<R> {
        let outcome = work(&mut self)?;
        self.end()?;
        self.storage.tracker.check_poison(Touch::ALL).map(|()| outcome)
    }
}

impl<T> Foreign<T> {
    #[track_caller]
    fn end(&self) -> Result<()> {
        let tracker = &self.storage.tracker;
        if tracker.replay_lock.has_moved() {
            return tracker.end();
        }
        observer::released(&[Claim::new(&*self.storage, Touch::ALL)], || tracker.end())
    }
}

impl<T> Drop for Foreign<T> {
    fn drop(&mut self) {
        let _ = self.end();
    }
}

impl Device {
    /// Pins `values` while `work` runs, and lends them to it as a [`DeviceSlice`]. Copies from that
    /// overlap with kernels, which can also read it directly.
    ///
    /// Before it returns or unwinds, it waits for the work that uses the slice. Pins may overlap. Where the
    /// driver cannot pin the memory itself, `work` is lent a pinned copy.
    #[track_caller]
    pub fn pin<T: DeviceCopy, R>(
        &self,
        values: &[T],
        work: impl FnOnce(&DeviceSlice<T>) -> Result<R>,
    ) -> Result<R> {
        // SAFETY: `values` outlives the call, and `work` gets no way to write them.
        let (view, _holder) = unsafe { self.pinned_view(NonNull::from(values), false) }?;
        view.lend(|slice| work(slice))
    }

    /// As [`Device::pin`], for writing. If a fault spoils the slice, that is the result.
    ///
    /// Types such as `bool`, of which the device could write an invalid value, are refused.
    #[track_caller]
    pub fn pin_mut<T: DeviceCopy, R>(
        &self,
        values: &mut [T],
        work: impl FnOnce(&mut DeviceSlice<T>) -> Result<R>,
    ) -> Result<R> {
        require_always_valid::<T>()?;
        // SAFETY: `values` outlives the call, and any bytes are valid in it.
        let (view, _holder) = unsafe { self.pinned_view(NonNull::from(values), true) }?;
        view.lend(work)
    }

    /// # Safety
    /// The view is dropped before its holder, and the holder before `values`. Only the view uses `values`
    /// meanwhile if it is `writable`, and nothing writes them if not.
    unsafe fn pinned_view<T: DeviceCopy>(
        &self,
        values: NonNull<[T]>,
        writable: bool,
    ) -> Result<(Foreign<T>, Holder<T>)> {
        callback::refuse_inside()?;
        let address = values.cast::<T>().as_ptr() as u64;
        let bytes = values.len() * size_of::<T>();
        // SAFETY: the caller's promise.
        if let Ok(pin) = unsafe { Pin::new(&self.context().backend, address, bytes, writable) } {
            let origin = Origin::Registered { seams: pin.starts.clone() };
            let view = Foreign::of(self, address, values.len(), Space::Pinned, origin)?;
            return Ok((view, Holder::InPlace { _pin: pin }));
        }
        let allocator = PinnedAllocator::new(self)?;
        // SAFETY: the caller's promise.
        let original = unsafe { values.as_ref() };
        // A tape must know this memory only by the view.
        let copy = observer::with_observer(None, || Buffer::from_slice_in(original, &allocator))?;
        let view = Foreign::of(self, copy.address(), values.len(), Space::Pinned, Origin::Foreign)?;
        Ok((view, Holder::Copied { copy, original: writable.then_some(values) }))
    }
}

/// Keeps the memory behind a view of the user's slice pinned.
enum Holder<T> {
    InPlace {
        _pin: Pin,
    },
    /// For what the driver refuses to pin, such as a file that is mapped for writing.
    Copied {
        copy: Buffer<T>,
        /// Where the elements go back to, if the view could write them.
        original: Option<NonNull<[T]>>,
    },
}

impl<T> Drop for Holder<T> {
    fn drop(&mut self) {
        if let Self::Copied { copy, original: Some(original) } = self {
            // SAFETY: the host sees pinned memory, and the view has waited for the work that wrote it.
            // `pinned_view` was promised the use of the original.
            unsafe { original.cast::<T>().as_ptr().copy_from(copy.address() as *const T, original.len()) };
        }
    }
}
