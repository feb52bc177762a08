//! The CUDA driver and the CPU, behind one interface that knows nothing of ordering or ownership.

pub(crate) mod background;
pub(crate) mod callback;
pub(crate) mod cpu;
pub(crate) mod cuda;
mod kernel;
mod properties;
mod resources;
mod stopwatch;

pub(crate) use kernel::{Kernel, Numbered, Shape, most_dynamic_shared};
pub use properties::Properties;
pub use resources::Resources;
pub(crate) use stopwatch::{Reading, Stopwatch};

use crate::compiler::Request;
use crate::compiler::Source;
use crate::error::{Error, ErrorKind, Result};
use std::sync::Arc;
use std::time::Duration;

/// Every allocation is aligned to at least this.
pub(crate) const ALIGN: usize = 256;

#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) struct RawStream(pub usize);

impl RawStream {
    /// `CU_STREAM_PER_THREAD`, which means another stream on each thread.
    pub const PER_THREAD: Self = Self(2);
}

#[derive(Clone, Copy)]
pub(crate) struct RawEvent(usize);

#[derive(Clone, Copy)]
pub(crate) struct RawGraph(usize);

/// Where memory lies.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Space {
    Device,
    Managed,
    Pinned,
}

/// One piece of work for a stream.
#[derive(Clone, Copy)]
pub(crate) enum Op<'a> {
    Launch {
        kernel: &'a Arc<Kernel>,
        shape: Shape,
        params: &'a [u8],
    },
    /// Either side may be host memory. They do not overlap.
    Copy {
        to: u64,
        from: u64,
        bytes: usize,
    },
    /// Stores the low `width` bytes of `value`, `count` times. `width` is 1, 2 or 4, and divides `to`.
    Fill {
        to: u64,
        value: u32,
        width: usize,
        count: usize,
    },
}

/// An [`Op`] that is kept for later.
pub(crate) enum StoredOp {
    Launch { kernel: Arc<Kernel>, shape: Shape, params: Box<[u8]> },
    Transfer(Op<'static>),
}

impl Op<'_> {
    pub fn store(self) -> StoredOp {
        match self {
            Op::Launch { kernel, shape, params } => {
                StoredOp::Launch { kernel: kernel.clone(), shape, params: params.into() }
            }
            Op::Copy { to, from, bytes } => StoredOp::Transfer(Op::Copy { to, from, bytes }),
            Op::Fill { to, value, width, count } => StoredOp::Transfer(Op::Fill { to, value, width, count }),
        }
    }
}

impl StoredOp {
    pub fn op(&self) -> Op<'_> {
        match self {
            Self::Launch { kernel, shape, params } => Op::Launch { kernel, shape: *shape, params },
            Self::Transfer(op) => *op,
        }
    }
}

/// One device.
///
/// # Safety of the unsafe methods
/// Handles come from this back end and have not been destroyed. Addresses are those of memory that
/// stays valid, and free of conflicting use, until the work has ended.
pub(crate) trait Backend: Send + Sync {
    fn properties(&self) -> &Properties;
    /// Fails if the context is lost.
    fn check(&self) -> Result<()>;
    /// Calls `work` once, with the context current on this thread.
    fn bound(&self, work: &mut dyn FnMut()) -> Result<()>;
    fn load(self: Arc<Self>, source: &Source, request: &Request) -> Result<Kernel>;
    /// Itself, for what only a GPU does.
    fn gpu(self: Arc<Self>) -> Option<Arc<cuda::Cuda>> {
        None
    }

    fn create_stream(&self) -> Result<RawStream>;
    /// Work that is queued still runs.
    unsafe fn destroy_stream(&self, stream: RawStream);
    unsafe fn submit(&self, stream: RawStream, op: Op<'_>) -> Result<()>;
    /// `work` does not unwind, and runs on another thread.
    unsafe fn submit_host_work(&self, stream: RawStream, work: Box<dyn FnOnce() + Send>) -> Result<()>;
    /// Tells a checker that host work, queued just now, may write this memory.
    unsafe fn note_host_write(&self, _stream: RawStream, _address: u64, _bytes: usize) -> Result<()> {
        Ok(())
    }
    unsafe fn wait_for_stream(&self, stream: RawStream) -> Result<()>;

    fn create_event(&self, timed: bool) -> Result<RawEvent>;
    unsafe fn destroy_event(&self, event: RawEvent);
    unsafe fn record(&self, event: RawEvent, stream: RawStream) -> Result<()>;
    /// Makes `stream`'s later work wait for what `event` stands for now.
    unsafe fn follow(&self, stream: RawStream, event: RawEvent) -> Result<()>;
    unsafe fn wait_for_event(&self, event: RawEvent) -> Result<()>;
    /// Nobody records `event` meanwhile.
    unsafe fn has_happened(&self, event: RawEvent) -> Result<bool>;
    /// Both are timed and have happened. Zero if `end` came first.
    unsafe fn elapsed(&self, start: RawEvent, end: RawEvent) -> Result<Duration>;
    /// The same if `end`, which follows `start`, has happened. It disturbs no other library's capture.
    unsafe fn try_elapsed(&self, start: RawEvent, end: RawEvent) -> Result<Option<Duration>> {
        // SAFETY: the caller's promise.
        unsafe { self.has_happened(end)?.then(|| self.elapsed(start, end)).transpose() }
    }

    unsafe fn create_graph(&self, ops: Arc<[StoredOp]>) -> Result<RawGraph>;
    /// Replays that are queued still run.
    unsafe fn destroy_graph(&self, graph: RawGraph);
    unsafe fn replay(&self, stream: RawStream, graph: RawGraph) -> Result<()>;

    /// The bytes that a new allocation could have.
    fn free_bytes(&self) -> Result<usize>;
    /// `bytes` is not zero. Pinned memory has one address on host and device.
    fn allocate(&self, space: Space, bytes: usize) -> Result<u64>;
    unsafe fn free(&self, space: Space, address: u64, bytes: usize);
    /// Device memory for `stream`'s later work.
    unsafe fn allocate_on(&self, stream: RawStream, bytes: usize) -> Result<u64>;
    /// Frees device memory after `stream`'s work so far. Without [`Properties::pools`], it waits.
    unsafe fn free_on(&self, stream: RawStream, address: u64, bytes: usize);
    /// As [`Backend::allocate_on`], for much memory of which little is likely to be touched.
    unsafe fn allocate_sparse(&self, stream: RawStream, bytes: usize) -> Result<u64> {
        // SAFETY: the caller's promise.
        unsafe { self.allocate_on(stream, bytes) }
    }
    unsafe fn free_sparse(&self, address: u64, bytes: usize) {
        // SAFETY: the caller's promise.
        unsafe { self.free(Space::Device, address, bytes) }
    }
    /// Gives the pool's unused memory back to the system.
    fn trim(&self) -> Result<()>;
    unsafe fn prefetch(&self, stream: RawStream, address: u64, bytes: usize, to_host: bool) -> Result<()>;

    /// What the sizes and offsets of the next four are multiples of.
    fn page_bytes(&self) -> Result<usize>;
    fn reserve(&self, bytes: usize, align: usize) -> Result<u64>;
    unsafe fn map(&self, address: u64, bytes: usize) -> Result<()>;
    /// Undoes one whole `map`.
    unsafe fn unmap(&self, address: u64, bytes: usize);
    unsafe fn unreserve(&self, address: u64, bytes: usize);

    /// Pins host memory, for every device. No part of it is pinned yet.
    unsafe fn register(&self, address: u64, bytes: usize, read_only: bool) -> Result<()>;
    unsafe fn unregister(&self, address: u64);
}

pub(crate) fn out_of_memory(bytes: usize, properties: &Properties) -> Error {
    Error::new(ErrorKind::OutOfMemory, format!("out of memory: {properties} has no room for {bytes} bytes"))
}
