//! Runs of elements in device memory, and the views that borrow them.

use super::storage::{Origin, Storage};
use crate::backend::Space;
use crate::device::{Claim, Device, Mode, Touch};
use crate::error::{Error, ErrorKind, Result};
use std::fmt;
use std::marker::PhantomData;
use std::ops::{Bound, Deref, DerefMut, RangeBounds};
use std::ptr::NonNull;

/// Elements in memory that a device can use. Buffers and views deref to it, and `launch` takes it for a
/// kernel's slice parameter.
// It is unsized, so that a `&mut` cannot swap two of them, and so that `&device.upload(..)?` coerces.
///
/// ```
/// let device = terrane::Device::open()?;
/// let mut x = device.upload(&[1u32, 2, 3, 4])?;
/// let (low, mut high) = x.split_at_mut(2);
/// high.copy_from(&device, &low)?;
/// assert_eq!(x.slice(1..).to_vec()?, [2, 1, 2]);
/// # Ok::<(), terrane::Error>(())
/// ```
#[repr(C)]
pub struct DeviceSlice<T> {
    pub(super) region: Region,
    element: PhantomData<T>,
    unsize: [()],
}

/// What a slice covers. Whatever holds one keeps the storage alive.
#[derive(Clone, Copy)]
pub(super) struct Region {
    storage: NonNull<Storage>,
    pub address: u64,
    pub len: usize,
    extent: Extent,
}

#[derive(Clone, Copy)]
enum Extent {
    Whole,
    Part,
    /// A range that did not lie in the slice that it was taken from.
    OutOfBounds {
        start: usize,
        end: usize,
        len: usize,
    },
}

// SAFETY: it stands for a `&Storage`, which is both.
unsafe impl Send for Region {}
// SAFETY: as above.
unsafe impl Sync for Region {}

impl Region {
    pub fn whole(storage: &Storage, len: usize) -> Self {
        Self { storage: storage.into(), address: storage.address, len, extent: Extent::Whole }
    }

    /// The bytes from `start` up to `end`, which lie in the storage.
    pub fn between(storage: &Storage, start: u64, end: u64) -> Self {
        let len = (end - start) as usize;
        let address = if len == 0 { storage.address } else { start };
        Self { storage: storage.into(), address, len, extent: Extent::Part }
    }

    pub fn part<T>(self, start: usize, end: usize) -> Self {
        match self.extent {
            Extent::OutOfBounds { .. } => self,
            _ if start > end || end > self.len => {
                Self { len: 0, extent: Extent::OutOfBounds { start, end, len: self.len }, ..self }
            }
            _ if end - start == self.len => self,
            _ => {
                let address = self.address + (start * size_of::<T>()) as u64;
                Self { address, len: end - start, extent: Extent::Part, ..self }
            }
        }
    }

    fn range<T>(self, range: impl RangeBounds<usize>) -> Self {
        let start = match range.start_bound() {
            Bound::Included(&start) => start,
            Bound::Excluded(&before) => before.saturating_add(1),
            Bound::Unbounded => 0,
        };
        let end = match range.end_bound() {
            Bound::Included(&last) => last.saturating_add(1),
            Bound::Excluded(&end) => end,
            Bound::Unbounded => self.len,
        };
        self.part::<T>(start, end)
    }

    pub fn is_in_bounds(&self) -> bool {
        !matches!(self.extent, Extent::OutOfBounds { .. })
    }

    fn halves<T>(self, middle: usize) -> [Self; 2] {
        [self.part::<T>(0, middle), self.part::<T>(middle, self.len)]
    }

    pub fn slice<T>(&self) -> &DeviceSlice<T> {
        // SAFETY: a `DeviceSlice` is a `Region` followed by nothing.
        unsafe { &*(std::ptr::slice_from_raw_parts(self, 0) as *const DeviceSlice<T>) }
    }

    pub fn slice_mut<T>(&mut self) -> &mut DeviceSlice<T> {
        // SAFETY: as above.
        unsafe { &mut *(std::ptr::slice_from_raw_parts_mut(self, 0) as *mut DeviceSlice<T>) }
    }
}

impl<T> DeviceSlice<T> {
    /// How many elements it has.
    pub fn len(&self) -> usize {
        self.region.len
    }

    /// Whether it has none.
    pub fn is_empty(&self) -> bool {
        self.len() == 0
    }

    /// The device that can use it.
    pub fn device(&self) -> Device {
        self.storage().home.device().clone()
    }

    /// The address of the first element, as the device sees it. Work that is given the address must be
    /// queued through [`Stream::with_raw`](crate::Stream::with_raw) to be ordered.
    pub fn address(&self) -> u64 {
        self.region.address
    }

    /// A view of some of the elements.
    ///
    /// A range that is out of bounds gives an empty view whose every use is an error that says so.
    pub fn slice(&self, range: impl RangeBounds<usize>) -> View<'_, T> {
        View(self.region.range::<T>(range), PhantomData)
    }

    /// As [`DeviceSlice::slice`], for writing.
    pub fn slice_mut(&mut self, range: impl RangeBounds<usize>) -> ViewMut<'_, T> {
        ViewMut(self.region.range::<T>(range), PhantomData)
    }

    /// Views of the elements before `middle` and of the rest.
    pub fn split_at(&self, middle: usize) -> (View<'_, T>, View<'_, T>) {
        self.region.halves::<T>(middle).map(|half| View(half, PhantomData)).into()
    }

    /// As [`DeviceSlice::split_at`], for writing. Work on the two halves may overlap.
    pub fn split_at_mut(&mut self, middle: usize) -> (ViewMut<'_, T>, ViewMut<'_, T>) {
        self.region.halves::<T>(middle).map(|half| ViewMut(half, PhantomData)).into()
    }

    /// Makes the whole buffer readable again after a fault. It holds whatever the failed work left.
    pub fn clear_fault(&mut self) {
        self.storage().tracker.clear_poison(Touch::ALL);
    }

    #[inline]
    pub(super) fn storage(&self) -> &Storage {
        // SAFETY: whatever holds the region keeps the storage alive.
        unsafe { self.region.storage.as_ref() }
    }

    pub(super) fn bytes(&self) -> usize {
        self.len() * size_of::<T>()
    }

    /// The mode of work that writes every element and reads none.
    pub(crate) fn overwrite(&self) -> Mode {
        if matches!(self.region.extent, Extent::Whole) { Mode::Replace } else { Mode::Overwrite }
    }

    #[inline(always)]
    pub(crate) fn claim(&self, mode: Mode) -> Result<Claim<'_>> {
        if let Extent::OutOfBounds { start, end, len } = self.region.extent {
            return Err(Error::invalid(format!(
                "the range {start}..{end} is out of bounds for {len} elements"
            )));
        }
        Ok(Claim::new(self.storage(), self.touch(mode)))
    }

    #[inline(always)]
    pub(super) fn touch(&self, mode: Mode) -> Touch {
        match (self.bytes(), self.region.extent) {
            (0, Extent::Whole) => Touch::empty_buffer(mode),
            (bytes, _) => Touch { start: self.address(), end: self.address() + bytes as u64, mode },
        }
    }

    /// A claim for the device's work that follows the slice's address itself.
    #[inline(always)]
    pub(crate) fn kernel_claim(&self, mode: Mode) -> Result<Claim<'_>> {
        let storage = self.storage();
        if matches!(storage.origin, Origin::Registered { .. }) && !self.device().properties().sees_registered
        {
            let message = "this device can copy pinned slices, but cannot fill them or use them in kernels";
            return Err(Error::new(ErrorKind::Unsupported, message));
        }
        self.claim(mode)
    }

    /// A claim for the host's code that follows the slice's address itself.
    pub(crate) fn host_claim(&self, mode: Mode) -> Result<Claim<'_>> {
        let storage = self.storage();
        if storage.space == Space::Managed && !storage.home.context().backend.properties().concurrent_managed
        {
            let message = "on this system, touching managed memory while any kernel runs would crash the host; \
                           use `to_vec`, or a `PinnedAllocator`";
            return Err(Error::new(ErrorKind::Unsupported, message));
        }
        self.claim(mode)
    }
}

impl<T> fmt::Debug for DeviceSlice<T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "[{}; {}] on {}", std::any::type_name::<T>(), self.len(), self.device())
    }
}

/// Part of a buffer, for reading.
pub struct View<'a, T>(Region, PhantomData<&'a [T]>);

/// Part of a buffer, for writing.
pub struct ViewMut<'a, T>(Region, PhantomData<&'a mut [T]>);

impl<T> View<'_, T> {
    /// The caller keeps the region's storage alive for the view's lifetime.
    pub(super) fn new(region: Region) -> Self {
        Self(region, PhantomData)
    }
}

impl<T> ViewMut<'_, T> {
    /// As [`View::new`].
    pub(super) fn new(region: Region) -> Self {
        Self(region, PhantomData)
    }
}

impl<T> Clone for View<'_, T> {
    fn clone(&self) -> Self {
        *self
    }
}

impl<T> Copy for View<'_, T> {}

/// Makes a type whose field `$region` is a [`Region`] stand for a [`DeviceSlice`].
macro_rules! derefs_to_slice {
    ($type:ty, $region:tt $(, $mutable:ident)?) => {
        impl<T> Deref for $type {
            type Target = DeviceSlice<T>;
            fn deref(&self) -> &DeviceSlice<T> {
                self.$region.slice()
            }
        }

        impl<T> std::fmt::Debug for $type {
            fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
                (**self).fmt(f)
            }
        }

        $(impl<T> $mutable for $type {
            fn deref_mut(&mut self) -> &mut DeviceSlice<T> {
                self.$region.slice_mut()
            }
        })?
    };
}
pub(super) use derefs_to_slice;

derefs_to_slice!(View<'_, T>, 0);
derefs_to_slice!(ViewMut<'_, T>, 0, DerefMut);
