//! Another library's stream, and its memory in that stream's order.

use super::foreign::require_address;
use super::slice::{DeviceSlice, Region, View, ViewMut};
use super::storage::{Origin, Storage};
use crate::backend::{RawStream, Space};
use crate::device::observer::{self, Work};
use crate::device::{Adoption, Claim, Device, Mode, Stream, Touch};
use crate::error::Result;
use crate::tree::DeviceCopy;
use smallvec::SmallVec;
use std::cell::{Cell, RefCell};
use std::ffi::c_void;
use std::fmt;
use std::sync::Arc;

/// Another library's stream, while [`Device::adopt`] runs. Launch on it as on any [`Stream`].
pub struct AdoptedStream {
    adoption: Adoption,
    borrowed: RefCell<SmallVec<[Arc<Storage>; 8]>>,
    has_ended: Cell<bool>,
}

impl Device {
    /// Lends `work` another library's `CUstream`. What `work` queues there runs in order with that library's work,
    /// and the host does not wait for either. Afterwards Terrane does not touch the handle.
    ///
    /// If the stream is being captured, the work goes into that graph, under the rules of [`Stream::record`]. The
    /// graph keeps its kernels and buffers alive, and the faults of its replays come from [`Device::synchronize`].
    ///
    /// On the CPU, `stream` is null and stands for the host's own order. So this waits for the work, and fails if a
    /// fault spoiled borrowed memory.
    ///
    /// ```
    /// let device = terrane::Device::cpu()?;
    /// let mut theirs = [0u32; 3];
    /// let address = theirs.as_mut_ptr() as u64;
    /// // SAFETY: nothing else uses the array meanwhile.
    /// unsafe { device.adopt(std::ptr::null_mut(), |stream| stream.borrow_mut(address, 3)?.fill(stream, 7u32)) }?;
    /// assert_eq!(theirs, [7; 3]);
    /// # Ok::<(), terrane::Error>(())
    /// ```
    ///
    /// # Safety
    /// `stream` belongs to this GPU's primary context, or is a default stream. Until this returns it is alive, and no
    /// capture of it begins or ends. If it is being captured, no other use of a buffer that `work` gives it conflicts
    /// with a replay.
    #[track_caller]
    pub unsafe fn adopt<R>(
        &self,
        stream: *mut c_void,
        work: impl FnOnce(&AdoptedStream) -> Result<R>,
    ) -> Result<R> {
        // SAFETY: the caller's promise.
        let adoption = unsafe { Adoption::begin(self, RawStream(stream as usize)) }?;
        let adopted = AdoptedStream { adoption, borrowed: RefCell::default(), has_ended: false.into() };
        let outcome = work(&adopted)?;
        adopted.end().map(|()| outcome)
    }
}

impl AdoptedStream {
    /// Whether its work goes into a graph.
    pub fn is_capturing(&self) -> bool {
        self.as_ref().is_recording()
    }

    /// Views `len` elements at `address`, with no copy and no wait. A null or misaligned address is refused.
    ///
    /// The view holds what the stream's work so far leaves there. It works on Terrane's other streams too, unless the
    /// stream is being captured. The owner's work after the adoption then waits for them.
    ///
    /// # Safety
    /// The device can use the memory, and nothing else writes it, from this point of the stream to the point at
    /// which the adoption ends.
    pub unsafe fn borrow<T: DeviceCopy>(&self, address: u64, len: usize) -> Result<View<'_, T>> {
        self.region::<T>(address, len).map(View::new)
    }

    /// As [`AdoptedStream::borrow`], for writing.
    ///
    /// # Safety
    /// As there, and nothing else reads the memory either.
    pub unsafe fn borrow_mut<T: DeviceCopy>(&self, address: u64, len: usize) -> Result<ViewMut<'_, T>> {
        self.region::<T>(address, len).map(ViewMut::new)
    }

    /// Makes the stream's later work wait for Terrane's work on `slice`, so that the other library can use it there.
    ///
    /// Lend it again once that library has queued its last use. Terrane's later work then waits for those uses, and so
    /// does the reuse of a dropped buffer. On the CPU this waits, and fails if a fault spoiled the slice.
    #[track_caller]
    pub fn lend<T>(&self, slice: &DeviceSlice<T>) -> Result<()> {
        let claim = slice.kernel_claim(Mode::Update)?;
        observer::observed(Some(self.as_ref()), Work::OnHost, &[claim], || self.enter(&[claim]))?;
        if self.as_ref().device().is_gpu() { Ok(()) } else { claim.tracker.check_poison(claim.touch) }
    }

    /// Orders the stream as if work with these claims were queued here.
    fn enter(&self, claims: &[Claim<'_>]) -> Result<()> {
        // SAFETY: there is no work to cover.
        unsafe { self.as_ref().transfer(claims, &[]) }
    }

    /// The region is valid as long as `self`, which keeps its storage.
    fn region<T>(&self, address: u64, len: usize) -> Result<Region> {
        require_address::<T>(address, len)?;
        let storage = Storage::new(self.as_ref().downgrade(), address, Space::Device, Origin::Foreign, None);
        self.enter(&[Claim::new(&*storage, Touch::ALL)])?;
        let region = Region::whole(&storage, len);
        self.borrowed.borrow_mut().push(storage);
        Ok(region)
    }

    #[track_caller]
    fn end(&self) -> Result<()> {
        if self.has_ended.replace(true) {
            return Ok(());
        }
        let borrowed = self.borrowed.borrow();
        let claims: SmallVec<[_; 8]> =
            borrowed.iter().map(|storage| Claim::new(&**storage, Touch::ALL)).collect();
        let returned = observer::released(&claims, || {
            for storage in borrowed.iter() {
                storage.tracker.replay_lock.lock_for_host().set_moved();
            }
            self.enter(&claims)
        });
        // SAFETY: this is the first call, and `self` cannot leave its thread.
        returned.and(unsafe { self.adoption.end() })?;
        if self.as_ref().device().is_gpu() {
            return Ok(());
        }
        borrowed.iter().try_for_each(|storage| storage.tracker.check_poison(Touch::ALL))
    }
}

/// For an error or a panic in the work, which is then what the caller hears of.
impl Drop for AdoptedStream {
    fn drop(&mut self) {
        let _ = self.end();
    }
}

impl AsRef<Stream> for AdoptedStream {
    fn as_ref(&self) -> &Stream {
        &self.adoption.stream
    }
}

impl fmt::Debug for AdoptedStream {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("AdoptedStream").field(self.as_ref()).finish()
    }
}
