//! Devices, streams, events and graphs, and the ordering of their work.
//!
//! A [`Device`] is one opening of a context. Streams and memory hold the opening, and the opening holds the
//! queues that have work. Nothing points back up, so dropping the last handle closes the device.
//! `docs/architecture.md` describes how work is ordered, and how faults and prints travel.

mod adoption;
mod cache;
mod call_site;
mod capture;
mod capture_marks;
mod captured;
mod check;
mod claim;
mod context;
mod dependencies;
mod event;
mod failures;
mod graph;
mod handover;
mod launches;
mod leases;
mod lineage;
mod mailbox;
pub(crate) mod observer;
mod opening;
mod prints;
mod profile;
mod profiler;
mod queue;
mod recording;
mod replay_lock;
pub(crate) mod retire;
mod settle;
mod stream;
mod submit;
mod tracker;
mod uses;
mod weak;

pub(crate) use adoption::Adoption;
pub use call_site::{CallSite, CallSiteGuard};
pub(crate) use claim::{Claim, Memory, Mode, Touch};
pub(crate) use context::Context;
pub use event::Event;
pub use graph::Graph;
pub use profile::{KernelTime, Profile};
pub(crate) use recording::open_recordings;
pub(crate) use replay_lock::{Generation, Loan};
pub use stream::{Stream, StreamId};
pub(crate) use tracker::Tracker;
pub(crate) use uses::only_stream;
pub(crate) use weak::WeakStream;

use crate::backend::{Properties, callback, cuda};
use crate::error::{Error, ErrorKind, Result};
use context::{Choice, Lease};
use opening::Opening;
use queue::Owner;
use std::fmt;
use std::sync::Arc;

const SETTING: &str = "TERRANE_DEVICE";

/// A GPU, or the CPU standing in for one. A cheap handle that also stands for its default stream.
///
/// Each call that opens a device gives new streams, so parts of a program that open their own do not get
/// each other's faults. They still share buffers and compiled kernels, and compare equal.
///
/// ```
/// let device = terrane::Device::open()?;
/// println!("running on {device}");
/// assert_eq!(device.upload(&[1u8, 2])?.to_vec()?, [1, 2]);
/// # Ok::<(), terrane::Error>(())
/// ```
#[derive(Clone)]
pub struct Device(Stream);

impl Device {
    /// Opens the device that `TERRANE_DEVICE` names: `cpu`, `checker`, `cuda` or `cuda:N`. Without that setting it
    /// opens the first GPU, or the CPU where there is no driver or no GPU.
    ///
    /// A GPU that is there but fails is an error.
    pub fn open() -> Result<Self> {
        let setting = std::env::var_os(SETTING).unwrap_or_default();
        match &*setting.to_string_lossy() {
            "" if gpu_count()? == 0 => Self::cpu(),
            "" | "cuda" => Self::cuda(0),
            "cpu" => Self::cpu(),
            "checker" => Self::checker(),
            other => match other.strip_prefix("cuda:").map(str::parse) {
                Some(Ok(ordinal)) => Self::cuda(ordinal),
                _ => Err(Error::invalid(format!(
                    "{SETTING} is `{other}`; it must be `cpu`, `checker`, `cuda` or `cuda:N`"
                ))),
            },
        }
    }

    /// Opens the GPU with this number.
    pub fn cuda(ordinal: usize) -> Result<Self> {
        Self::leased(Choice::Gpu(ordinal))
    }

    /// Opens the CPU.
    pub fn cpu() -> Result<Self> {
        Self::leased(Choice::Cpu)
    }

    /// Opens the checker, which runs kernels on one of the CPU's threads and watches what they do.
    ///
    /// A launch fails, as by a fault, if it has a data race, a read of memory never written, a barrier that
    /// only some live threads reach, a shuffle from an inactive lane, an `unsafe` access that is out of
    /// bounds or misaligned, or a deadlock. The error's text lists each distinct finding, races first.
    pub fn checker() -> Result<Self> {
        Self::leased(Choice::Checker)
    }

    fn leased(choice: Choice) -> Result<Self> {
        callback::refuse_inside()?;
        let lease = Lease::take(choice)?;
        Ok(Self::of(Opening::new(&lease.0.clone(), Some(lease))?))
    }

    #[inline]
    fn of(opening: Arc<Opening>) -> Self {
        Self(Stream { queue: opening.default.clone(), recording: None, observer: None, opening })
    }

    /// Describes each GPU, without opening any. The list is empty where there is no driver.
    pub fn gpus() -> Result<Vec<Properties>> {
        (0..gpu_count()?).map(cuda::properties).collect()
    }

    /// This device's name, size and limits.
    pub fn properties(&self) -> &Properties {
        self.context().backend.properties()
    }

    /// Whether this is a GPU.
    pub fn is_gpu(&self) -> bool {
        self.properties().ordinal.is_some()
    }

    /// Whether this is the [checker](Device::checker).
    pub fn is_checker(&self) -> bool {
        self.properties().is_checker
    }

    /// A new stream, whose work may overlap with that of the others.
    pub fn new_stream(&self) -> Result<Stream> {
        callback::refuse_inside()?;
        let raw = self.context().backend.create_stream()?;
        Ok(self.0.sibling(self.0.opening.new_queue(raw, Owner::Terrane)))
    }

    /// Another library's stream in this device's context, which `owner` keeps alive.
    #[cfg(feature = "cudarc-0-19")]
    pub(crate) fn foreign_stream(
        &self,
        raw: crate::backend::RawStream,
        owner: Box<dyn Send + Sync>,
    ) -> Stream {
        self.0.sibling(self.0.opening.new_queue(raw, Owner::Other { _handle: owner }))
    }

    /// Waits for the work of the default stream and of every stream from [`Device::new_stream`].
    /// Returns one of their faults that no `synchronize` has returned, oldest first within a stream.
    ///
    /// While another library's graph holds a launch from [`Device::adopt`], this waits for the whole GPU.
    pub fn synchronize(&self) -> Result<()> {
        self.0.opening.synchronize(true)
    }

    /// As [`Device::synchronize`] if some work has failed by now. If none has, it does not wait, and calls no driver.
    pub fn check_faults(&self) -> Result<()> {
        let opening = &self.0.opening;
        if opening.has_failure()? { opening.synchronize(opening.captured.has_failure()) } else { Ok(()) }
    }

    /// As [`Device::synchronize`], after a wait for all the work on the GPU, other libraries' too. No library may be
    /// capturing a graph.
    pub fn synchronize_context(&self) -> Result<()> {
        self.context().backend.clone().gpu().map_or(Ok(()), |gpu| gpu.wait_for_context())?;
        self.synchronize()
    }

    /// As [`Stream::record`], for the default stream.
    pub fn record(&self, work: impl FnOnce(&Stream) -> Result<()>) -> Result<Graph> {
        self.0.record(work)
    }

    /// As [`Stream::event`], for the default stream.
    pub fn event(&self) -> Result<Event> {
        self.0.event()
    }

    #[inline]
    pub(crate) fn context(&self) -> &Arc<Context> {
        self.0.context()
    }

    /// An opening that does not count as a user's handle, for what the cache holds.
    pub(crate) fn keeper(&self) -> Result<Self> {
        #[derive(Clone, PartialEq, Eq, Hash)]
        struct Keeper;
        let open = || Opening::new(self.context(), None).map(Self::of);
        self.context().cache.get_or_make(&Keeper, open).map(Arc::unwrap_or_clone)
    }
}

fn gpu_count() -> Result<usize> {
    cuda::count().or_else(|error| if error.kind() == ErrorKind::NoDevice { Ok(0) } else { Err(error) })
}

impl Stream {
    /// The device that this stream belongs to.
    #[inline]
    pub fn device(&self) -> Device {
        Device::of(self.opening.clone())
    }
}

impl AsRef<Stream> for Device {
    fn as_ref(&self) -> &Stream {
        &self.0
    }
}

impl PartialEq for Device {
    fn eq(&self, other: &Self) -> bool {
        Arc::ptr_eq(self.context(), other.context())
    }
}

impl Eq for Device {}

impl fmt::Display for Device {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.properties().fmt(f)
    }
}

impl fmt::Debug for Device {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "Device({self})")
    }
}
