//! Sharing memory and streams with cudarc 0.19, with no copy. Needs the feature `cudarc-0-19`.

use crate::backend::{RawStream, callback};
use crate::device::observer::{self, Work};
use crate::device::{Claim, Device, Loan, Mode, Stream};
use crate::error::{Error, Result};
use crate::memory::{DeviceSlice, Foreign, require_always_valid};
use crate::tree::DeviceCopy;
use cudarc::driver::{
    CudaSlice, CudaStream, CudaView, CudaViewMut, DevicePtr, DevicePtrMut, MappedBuffer, SyncOnDrop,
    UnifiedSlice, UnifiedView, UnifiedViewMut,
};
use std::fmt;
use std::marker::PhantomData;
use std::sync::Arc;

/// One of cudarc's streams, as a Terrane [`Stream`] too. Work that either library queues on it runs in order.
#[derive(Clone)]
pub struct SharedStream {
    ours: Stream,
    theirs: Arc<CudaStream>,
}

/// A [`DeviceSlice`] in the form that cudarc's calls take, cuBLAS among them.
pub struct Lent<'a, T> {
    stream: &'a SharedStream,
    address: u64,
    len: usize,
    element: PhantomData<T>,
}

/// A slice whose address and length [`SharedStream::borrow`] can trust. cudarc's own traits promise nothing,
/// as safe code can implement them.
///
/// ```compile_fail,E0277
/// use cudarc::driver::DevicePtr;
/// fn any(stream: &terrane::cudarc_0_19::SharedStream, slice: &impl DevicePtr<u32>) {
///     let _ = stream.borrow(slice, |slice| slice.to_vec());
/// }
/// ```
///
/// # Safety
/// What the type's `DevicePtr` and `DevicePtrMut` give is the address of `len()` elements that the context of
/// `stream()` can use. They stay valid while the value is borrowed, and nothing else uses them while it is
/// borrowed mutably.
pub unsafe trait CudarcSlice {}

macro_rules! cudarc_slices {
    ($($slice:ty),*) => {$(
        // SAFETY: it owns or borrows the memory that it names.
        unsafe impl<T> CudarcSlice for $slice {}
    )*};
}
cudarc_slices!(CudaSlice<T>, CudaView<'_, T>, CudaViewMut<'_, T>, Lent<'_, T>);
cudarc_slices!(UnifiedSlice<T>, UnifiedView<'_, T>, UnifiedViewMut<'_, T>);

// SAFETY: it owns the mapping that it names.
unsafe impl CudarcSlice for MappedBuffer {}

/// Enters a use again when a loan ends, so that it covers what cudarc queued meanwhile.
struct Use<'a> {
    stream: &'a Stream,
    claim: Claim<'a>,
    _loan: Loan<'a>,
}

impl Use<'_> {
    fn enter(&self) -> Result<()> {
        let claims = [self.claim];
        observer::observed(Some(self.stream), Work::Foreign, &claims, || {
            self.stream.ordered(&claims, |_| Ok(()))
        })
    }
}

impl Drop for Use<'_> {
    fn drop(&mut self) {
        let _ = self.enter();
    }
}

impl SharedStream {
    /// Shares `stream`, which must belong to the primary context of `device`'s GPU.
    pub fn new(device: &Device, stream: &Arc<CudaStream>) -> Result<Self> {
        require_same_context(device, stream)?;
        let raw = RawStream(stream.cu_stream() as usize);
        if raw == RawStream::PER_THREAD {
            return Err(Error::invalid("cudarc's per-thread stream cannot be shared"));
        }
        Ok(Self { ours: device.foreign_stream(raw, Box::new(stream.clone())), theirs: stream.clone() })
    }

    /// Lends `slice` to cudarc for reading, while `work` runs. What `work` queues need not have ended
    /// when it returns.
    ///
    /// cudarc knows nothing of faults, so this first waits to learn that none spoiled the slice.
    pub fn lend<T, R>(
        &self,
        slice: &DeviceSlice<T>,
        work: impl FnOnce(&Lent<'_, T>) -> Result<R>,
    ) -> Result<R> {
        self.lend_as(slice, Mode::Read, |lent| work(lent))
    }

    /// As [`SharedStream::lend`], for writing.
    pub fn lend_mut<T, R>(
        &self,
        slice: &mut DeviceSlice<T>,
        work: impl FnOnce(&mut Lent<'_, T>) -> Result<R>,
    ) -> Result<R> {
        self.lend_as(slice, Mode::Update, work)
    }

    fn lend_as<T, R>(
        &self,
        slice: &DeviceSlice<T>,
        mode: Mode,
        work: impl FnOnce(&mut Lent<'_, T>) -> Result<R>,
    ) -> Result<R> {
        callback::refuse_inside()?;
        let claim = slice.kernel_claim(mode)?;
        let guard = claim.tracker.replay_lock.lock_for_host();
        claim.tracker.replay_lock.refuse_recorded()?;
        claim.tracker.check_poison(claim.touch)?;
        let lent = Use { stream: &self.ours, claim, _loan: guard.lend(claim.touch.writes()) };
        lent.enter()?;
        work(&mut Lent { stream: self, address: slice.address(), len: slice.len(), element: PhantomData })
    }

    /// Lets `work` read one of cudarc's slices as a [`DeviceSlice`], on any stream. Waits for cudarc's work
    /// on the slice before, and for Terrane's after.
    pub fn borrow<T: DeviceCopy, R>(
        &self,
        slice: &(impl DevicePtr<T> + CudarcSlice),
        work: impl FnOnce(&DeviceSlice<T>) -> Result<R>,
    ) -> Result<R> {
        let (address, _ordered) = slice.device_ptr(slice.stream());
        // SAFETY: the slice is borrowed to the end, and `work` gets no way to write it.
        unsafe { self.view(slice.stream(), address, slice.len()) }?.lend(|slice| work(slice))
    }

    /// As [`SharedStream::borrow`], for writing. If a fault spoils the slice, that is the result.
    pub fn borrow_mut<T: DeviceCopy, R>(
        &self,
        slice: &mut (impl DevicePtrMut<T> + CudarcSlice),
        work: impl FnOnce(&mut DeviceSlice<T>) -> Result<R>,
    ) -> Result<R> {
        require_always_valid::<T>()?;
        let (stream, len) = (slice.stream().clone(), slice.len());
        let (address, _ordered) = slice.device_ptr_mut(&stream);
        // SAFETY: the slice is borrowed mutably to the end, and any bytes are valid in it.
        unsafe { self.view(&stream, address, len) }?.lend(work)
    }

    /// # Safety
    /// As for [`Foreign::new`], once the work on `stream` and on this stream has ended.
    unsafe fn view<T: DeviceCopy>(
        &self,
        stream: &CudaStream,
        address: u64,
        len: usize,
    ) -> Result<Foreign<T>> {
        let device = self.ours.device();
        require_same_context(&device, stream)?;
        for stream in [stream, &self.theirs] {
            // SAFETY: both streams are alive, in this context.
            unsafe { device.context().backend.wait_for_stream(RawStream(stream.cu_stream() as usize)) }?;
        }
        // SAFETY: the caller's promise.
        unsafe { Foreign::new(&device, address, len) }
    }
}

fn require_same_context(device: &Device, stream: &CudaStream) -> Result<()> {
    let context = stream.context();
    if context.is_primary() && device.properties().ordinal == Some(context.ordinal()) {
        return Ok(());
    }
    Err(Error::invalid(format!("cudarc's stream or slice is not in the primary context of {device}")))
}

impl AsRef<Stream> for SharedStream {
    fn as_ref(&self) -> &Stream {
        &self.ours
    }
}

impl<T> Lent<'_, T> {
    /// On a stream other than the shared one, only waiting keeps the order.
    fn address_on<'s>(&self, stream: &'s CudaStream) -> (u64, SyncOnDrop<'s>) {
        let shared = &self.stream.theirs;
        if **shared == *stream {
            return (self.address, SyncOnDrop::Sync(None));
        }
        stream.context().record_err(shared.synchronize());
        (self.address, SyncOnDrop::sync_stream(stream))
    }
}

impl<T> cudarc::driver::DeviceSlice<T> for Lent<'_, T> {
    fn len(&self) -> usize {
        self.len
    }

    fn stream(&self) -> &Arc<CudaStream> {
        &self.stream.theirs
    }
}

impl<T> DevicePtr<T> for Lent<'_, T> {
    fn device_ptr<'a>(&'a self, stream: &'a CudaStream) -> (u64, SyncOnDrop<'a>) {
        self.address_on(stream)
    }
}

impl<T> DevicePtrMut<T> for Lent<'_, T> {
    fn device_ptr_mut<'a>(&'a mut self, stream: &'a CudaStream) -> (u64, SyncOnDrop<'a>) {
        self.address_on(stream)
    }
}

impl fmt::Debug for SharedStream {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("SharedStream").field(&self.ours).finish()
    }
}

impl<T> fmt::Debug for Lent<'_, T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Lent").field("len", &self.len).finish_non_exhaustive()
    }
}
