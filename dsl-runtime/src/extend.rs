//! For libraries that put other code on a device: raw handles with their ordering kept, host work on a
//! stream, a cache of what they make for a context, and quotes that travel between processes.

use crate::backend::callback;
use crate::device::observer::{self, Work};
use crate::device::{Claim, Device, Mode, Stream};
use crate::error::{Error, ErrorKind, Result};
use crate::memory::DeviceSlice;
use smallvec::SmallVec;
use std::ffi::c_void;
use std::fmt;
use std::hash::Hash;
use std::sync::Arc;

pub use crate::device::{CallSiteGuard, StreamId};
pub use crate::gradient::floats::quote_is_sum;
pub use crate::launch::{quote_parameter_bytes, quote_snapshot};
pub use crate::stage::{quote_from_bytes, quote_names_variable, quote_to_bytes};

/// Has a [`Profile`](crate::Profile) count all that a function launches as coming from the line that called it.
///
/// It is for a library's public functions and methods. The outermost such call decides.
pub use terrane_macros::profile_caller;

/// Says that some work reads or writes a slice, so that it is ordered as a launch would be.
pub struct Access<'a> {
    by_device: Result<Claim<'a>>,
    by_host: Result<Claim<'a>>,
}

impl<'a> Access<'a> {
    /// The work reads `slice`.
    pub fn read<T>(slice: &'a DeviceSlice<T>) -> Self {
        Self::new(slice, Mode::Read)
    }

    /// The work may read and write `slice`.
    pub fn write<T>(slice: &'a mut DeviceSlice<T>) -> Self {
        Self::new(slice, Mode::Update)
    }

    fn new<T>(slice: &'a DeviceSlice<T>, mode: Mode) -> Self {
        Self { by_device: slice.kernel_claim(mode), by_host: slice.host_claim(mode) }
    }
}

impl fmt::Debug for Access<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Access").finish_non_exhaustive()
    }
}

type Claims<'a> = SmallVec<[Claim<'a>; 8]>;

impl Stream {
    /// Calls `work` at once with this stream's `CUstream`, and with its context current. What `work` queues
    /// there is ordered by `accesses`, which also keep the memory alive and pass faults on.
    ///
    /// Take addresses from [`DeviceSlice::address`]. Inside `work`, Terrane's own calls on devices fail.
    /// The CPU has no such handle: use [`Stream::host_work`] there.
    #[track_caller]
    pub fn with_raw<R>(
        &self,
        accesses: &[Access<'_>],
        work: impl FnOnce(*mut c_void) -> Result<R>,
    ) -> Result<R> {
        let context = self.context();
        if context.backend.properties().ordinal.is_none() {
            return Err(Error::new(ErrorKind::Unsupported, "the CPU has no CUDA stream"));
        }
        let claims = accesses.iter().map(|access| access.by_device.clone()).collect::<Result<Claims>>()?;
        let queue = || self.ordered(&claims, |raw| context.bound(|| callback::run(|| work(raw.0 as _))));
        observer::observed(Some(self), Work::Foreign, &claims, queue)
    }

    /// Queues `work` to run on another host thread, after the stream's earlier work and before its later.
    /// It is ordered by `accesses`. On the CPU it can use the addresses of all of them, and on a GPU those
    /// of managed and pinned memory. Where [`DeviceSlice::host`] refuses managed memory, so does this.
    ///
    /// Its error or panic counts as a fault. Inside `work`, Terrane's own calls on devices fail.
    #[track_caller]
    pub fn host_work(
        &self,
        accesses: &[Access<'_>],
        work: impl FnOnce() -> Result<()> + Send + 'static,
    ) -> Result<()> {
        let claims = accesses.iter().map(|access| access.by_host.clone()).collect::<Result<Claims>>()?;
        observer::observed(Some(self), Work::OnHost, &claims, || self.call(&claims, work))
    }
}

impl Device {
    /// The resource that this device's context holds under `key`. The first caller makes it, with the
    /// context current, while only those who want the same key wait. A failure is not remembered.
    ///
    /// Keys of different types, or for different types of resource, never meet. The cache holds 1024 entries,
    /// kernels among them, and is emptied before the context goes. A resource that needs buffers must make
    /// them on the device that `make` is given, which does not keep the context open.
    pub fn cached<K, V>(&self, key: &K, make: impl FnOnce(&Device) -> Result<V>) -> Result<Arc<V>>
    where
        K: Hash + Eq + Clone + Send + Sync + 'static,
        V: Send + Sync + 'static,
    {
        let context = self.context();
        context.backend.check()?;
        if let Some(resource) = context.cache.get(key) {
            return Ok(resource);
        }
        context.bound(|| context.cache.get_or_make(key, || make(&self.keeper()?)))
    }

    /// Calls `work` with this device's CUDA context current, as a resource's `Drop` may need.
    pub fn with_context<R>(&self, work: impl FnOnce() -> Result<R>) -> Result<R> {
        self.context().bound(work)
    }
}
