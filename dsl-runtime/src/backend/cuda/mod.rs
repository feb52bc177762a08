//! A GPU, through the CUDA driver.

mod capture;
mod context;
mod discovery;
mod driver;
mod epoch;
mod function;
mod launch_config;
mod local_memory;
mod printf;
mod resources;
mod tensor_map;

pub(crate) use context::{count, properties};
pub(crate) use function::ptx_hash;
pub(crate) use tensor_map::Tiling;

use super::{Backend, Kernel, Op, Properties, RawEvent, RawGraph, RawStream, Space, StoredOp, out_of_memory};
use crate::compiler::{Request, Source, Target, shared_bytes_per_block, test_modes};
use crate::error::{Error, ErrorKind, Result};
use context::CudaContext;
use cudarc::driver::sys::{self, CUstream};
use driver::{MemoryAccess, MemoryLocation, MemoryProperties, NOT_READY, SUCCESS, call};
use function::CudaFunction;
use std::ffi::c_void;
use std::sync::atomic::AtomicU64;
use std::sync::{Arc, RwLock};
use std::time::Duration;

const NON_BLOCKING: u32 = sys::CUstream_flags::CU_STREAM_NON_BLOCKING as u32;
const UNTIMED: u32 = sys::CUevent_flags::CU_EVENT_DISABLE_TIMING as u32;
const ATTACH_GLOBAL: u32 = sys::CUmemAttach_flags::CU_MEM_ATTACH_GLOBAL as u32;
const HOST_ALLOC: u32 = sys::CU_MEMHOSTALLOC_PORTABLE | sys::CU_MEMHOSTALLOC_DEVICEMAP;
const HOST_REGISTER: u32 = sys::CU_MEMHOSTREGISTER_PORTABLE | sys::CU_MEMHOSTREGISTER_DEVICEMAP;
const PINNED_ALLOCATION: u32 = 1;
const ON_DEVICE: u32 = 1;
const READ_WRITE: u32 = 3;
const CPU_DEVICE: i32 = -1;

/// As [`call`], with the context of a [`Cuda`] made current.
macro_rules! bound {
    ($cuda:expr, $($call:tt)*) => {
        $cuda.context.bind().and_then(|_bound| call!($cuda.context, $($call)*))
    };
}
use bound;

type HostWork = Box<dyn FnOnce() + Send>;

pub(crate) struct Cuda {
    context: CudaContext,
    target: Target,
    /// Our own pool, so that its settings do not touch other libraries. Null where there are no pools.
    pool: usize,
    /// Orders the pool's calls that belong to no stream.
    pool_stream: RawStream,
    /// Read while a graph is captured, which synchronising the context would spoil.
    capturing: RwLock<()>,
}

impl RawStream {
    fn cu(self) -> CUstream {
        self.0 as CUstream
    }
}

impl Cuda {
    pub fn open(ordinal: usize) -> Result<Self> {
        let mut properties = properties(ordinal)?;
        if let Some(older) = test_modes()?.capability
            && Some((older / 10, older % 10)) < properties.capability
        {
            properties.capability = Some((older / 10, older % 10));
            properties.shared_bytes_per_block =
                properties.shared_bytes_per_block.min(shared_bytes_per_block(older) as usize);
        }
        let (major, minor) = properties.capability.unwrap_or_default();
        let version = properties.driver_version.map_or(0, |(major, minor)| major * 1000 + minor * 10);
        let target = Target::for_device(major, minor, version)
            .map_err(|error| Error::new(ErrorKind::Unsupported, format!("{properties}: {error}")))?;
        let context = CudaContext::retain(ordinal, properties)?;
        let mut cuda =
            Self { context, target, pool: 0, pool_stream: RawStream(0), capturing: RwLock::default() };
        if cuda.context.properties.pools {
            cuda.pool_stream = cuda.create_stream()?;
            let threshold = sys::CUmemPool_attribute::CU_MEMPOOL_ATTR_RELEASE_THRESHOLD;
            // SAFETY: the arguments point at locals of the right types.
            unsafe {
                let create = || bound!(cuda, cuMemPoolCreate(out, &cuda.device_memory()));
                let pool: sys::CUmemoryPool = cuda.apart_from_captures(create)?;
                cuda.pool = pool as usize;
                cuda.apart_from_captures(|| bound!(cuda, cuMemPoolSetAttribute(pool, threshold, &u64::MAX)))?;
            }
        }
        Ok(cuda)
    }

    pub fn target(&self) -> Target {
        self.target
    }

    /// Waits for the work of every stream, other libraries' too. That spoils their captures.
    pub fn wait_for_context(&self) -> Result<()> {
        let _alone = crate::sync::write(&self.capturing);
        // SAFETY: it has no preconditions.
        unsafe { bound!(self, cuCtxSynchronize()) }
    }

    /// Tells a stream from every other that the process has had.
    ///
    /// # Safety
    /// The stream is alive.
    pub unsafe fn stream_id(&self, stream: RawStream) -> Result<u64> {
        let mut id = 0;
        // SAFETY: the caller's promise, and a query into a local.
        unsafe { bound!(self, cuStreamGetId(stream.cu(), &mut id)) }.map(|()| id)
    }

    fn device_memory(&self) -> MemoryProperties {
        let location = MemoryLocation { kind: ON_DEVICE, device: self.context.device };
        MemoryProperties { kind: PINNED_ALLOCATION, handle_types: 0, location, defaults: [0; 9] }
    }

    /// Orders a new stream after an old one. That changes nothing on the device, but without it
    /// compute-sanitizer holds the stream to race with every allocation that the host has waited for.
    ///
    /// # Safety
    /// The stream is alive.
    unsafe fn introduce(&self, stream: RawStream) {
        let Ok(event) = self.create_event(false) else { return };
        // SAFETY: the handles are alive.
        unsafe {
            let _ = self.record(event, self.pool_stream).and_then(|()| self.follow(stream, event));
            self.destroy_event(event);
        }
    }

    /// # Safety
    /// The graph is alive, and was captured from `ops`.
    unsafe fn instantiate(&self, graph: sys::CUgraph, ops: &[StoredOp]) -> Result<sys::CUgraphExec> {
        let functions = ops.iter().filter_map(|stored| match stored.op() {
            Op::Launch { kernel, .. } => kernel.code::<CudaFunction>(),
            _ => None,
        });
        let _bound = self.context.bind()?;
        // SAFETY: the caller's promise.
        unsafe {
            match functions.max_by_key(|function| function.declared_local_bytes) {
                // If there is no room for local memory, this one is to blame.
                Some(function) => call!(function, cuGraphInstantiateWithFlags(out, graph, 0)),
                None => call!(self.context, cuGraphInstantiateWithFlags(out, graph, 0)),
            }
        }
    }

    /// Tries again if memory ran out, once the pool has given back all that it can.
    #[inline]
    fn with_room<T>(&self, attempt: impl Fn() -> Result<T>) -> Result<T> {
        match attempt() {
            Err(error) if error.kind() == ErrorKind::OutOfMemory => self.trim().and_then(|()| attempt()),
            outcome => outcome,
        }
    }

    #[inline]
    fn allocating<T>(&self, bytes: usize, attempt: impl Fn() -> Result<T>) -> Result<T> {
        self.with_room(attempt).map_err(|error| match error.kind() {
            ErrorKind::OutOfMemory => out_of_memory(bytes, self.properties()),
            _ => error,
        })
    }
}

impl Drop for Cuda {
    fn drop(&mut self) {
        // SAFETY: everything that could use them holds this `Cuda`.
        unsafe {
            if self.pool_stream.0 != 0 {
                let _ = self.wait_for_stream(self.pool_stream);
                self.destroy_stream(self.pool_stream);
            }
            if self.pool != 0 {
                let _ = bound!(self, cuMemPoolDestroy(self.pool as _));
            }
        }
    }
}

unsafe extern "C" fn run_host_work(work: *mut c_void) {
    // SAFETY: the caller of the driver boxed it, and the driver calls this once.
    unsafe { Box::from_raw(work.cast::<HostWork>())() }
}

#[allow(clippy::undocumented_unsafe_blocks, reason = "each block rests on the trait's one contract")]
impl Backend for Cuda {
    fn properties(&self) -> &Properties {
        &self.context.properties
    }

    fn check(&self) -> Result<()> {
        self.context.check()
    }

    fn bound(&self, work: &mut dyn FnMut()) -> Result<()> {
        self.context.bind().map(|_bound| work())
    }

    fn load(self: Arc<Self>, source: &Source, request: &Request) -> Result<Kernel> {
        function::load(&self, source, request)
    }

    fn gpu(self: Arc<Self>) -> Option<Arc<Cuda>> {
        Some(self)
    }

    fn create_stream(&self) -> Result<RawStream> {
        let stream = RawStream(unsafe { bound!(self, cuStreamCreate(out, NON_BLOCKING)) }? as usize);
        if self.pool != 0 {
            unsafe { self.introduce(stream) };
        }
        Ok(stream)
    }

    unsafe fn destroy_stream(&self, stream: RawStream) {
        let _ = unsafe { bound!(self, cuStreamDestroy_v2(stream.cu())) };
    }

    unsafe fn submit(&self, stream: RawStream, op: Op<'_>) -> Result<()> {
        let context = &self.context;
        let stream = stream.cu();
        let _bound = context.bind()?;
        unsafe {
            match op {
                Op::Launch { kernel, shape, params } => match kernel.code::<CudaFunction>() {
                    Some(function) => self.with_room(|| function.launch(stream, shape, params)),
                    None => Err(Error::new(ErrorKind::Internal, "the CPU's kernel reached a GPU")),
                },
                Op::Copy { to, from, bytes } => call!(context, cuMemcpyAsync(to, from, bytes, stream)),
                Op::Fill { to, value, width, count } => match width {
                    1 => call!(context, cuMemsetD8Async(to, value as u8, count, stream)),
                    2 => call!(context, cuMemsetD16Async(to, value as u16, count, stream)),
                    _ => call!(context, cuMemsetD32Async(to, value, count, stream)),
                },
            }
        }
    }

    unsafe fn submit_host_work(&self, stream: RawStream, work: HostWork) -> Result<()> {
        let work = Box::into_raw(Box::new(work));
        unsafe { bound!(self, cuLaunchHostFunc(stream.cu(), run_host_work, work.cast())) }
            .inspect_err(|_| super::callback::run(|| drop(unsafe { Box::from_raw(work) })))
    }

    unsafe fn wait_for_stream(&self, stream: RawStream) -> Result<()> {
        unsafe { bound!(self, cuStreamSynchronize(stream.cu())) }
    }

    fn create_event(&self, timed: bool) -> Result<RawEvent> {
        let flags = if timed { 0 } else { UNTIMED };
        unsafe { bound!(self, cuEventCreate(out, flags)) }.map(|raw| RawEvent(raw as usize))
    }

    unsafe fn destroy_event(&self, event: RawEvent) {
        let _ = unsafe { bound!(self, cuEventDestroy_v2(event.0 as _)) };
    }

    unsafe fn record(&self, event: RawEvent, stream: RawStream) -> Result<()> {
        unsafe { bound!(self, cuEventRecord(event.0 as _, stream.cu())) }
    }

    unsafe fn follow(&self, stream: RawStream, event: RawEvent) -> Result<()> {
        unsafe { bound!(self, cuStreamWaitEvent(stream.cu(), event.0 as _, 0)) }
    }

    unsafe fn wait_for_event(&self, event: RawEvent) -> Result<()> {
        unsafe { bound!(self, cuEventSynchronize(event.0 as _)) }
    }

    unsafe fn has_happened(&self, event: RawEvent) -> Result<bool> {
        let _bound = self.context.bind()?;
        match unsafe { (self.context.driver().cuEventQuery)(event.0 as _) } {
            // This returns at once. compute-sanitizer learns of an order from waits, but not from queries.
            SUCCESS => unsafe { self.wait_for_event(event) }.map(|()| true),
            NOT_READY => Ok(false),
            status => Err(self.context.error("cuEventQuery", status)),
        }
    }

    unsafe fn elapsed(&self, start: RawEvent, end: RawEvent) -> Result<Duration> {
        let milliseconds = unsafe { bound!(self, cuEventElapsedTime(out, start.0 as _, end.0 as _)) }?;
        Ok(Duration::try_from_secs_f64(f64::from(milliseconds) / 1e3).unwrap_or_default())
    }

    unsafe fn try_elapsed(&self, start: RawEvent, end: RawEvent) -> Result<Option<Duration>> {
        self.apart_from_captures(|| unsafe {
            self.has_happened(end)?.then(|| self.elapsed(start, end)).transpose()
        })
    }

    unsafe fn create_graph(&self, ops: Arc<[StoredOp]>) -> Result<RawGraph> {
        // A stream of its own, in the relaxed mode, so that other threads carry on meanwhile.
        let stream = self.create_stream()?;
        let relaxed = sys::CUstreamCaptureMode::CU_STREAM_CAPTURE_MODE_RELAXED;
        let capture = || unsafe {
            let _capturing = crate::sync::read(&self.capturing);
            bound!(self, cuStreamBeginCapture_v2(stream.cu(), relaxed))?;
            let submitted = ops.iter().try_for_each(|stored| self.submit(stream, stored.op()));
            let mut graph = std::ptr::null_mut();
            let captured = submitted.and(bound!(self, cuStreamEndCapture(stream.cu(), &mut graph)));
            let ready = captured.and_then(|()| self.instantiate(graph, &ops));
            if !graph.is_null() {
                let _ = bound!(self, cuGraphDestroy(graph));
            }
            ready
        };
        let graph = capture();
        unsafe { self.destroy_stream(stream) };
        graph.map(|raw| RawGraph(raw as usize))
    }

    unsafe fn destroy_graph(&self, graph: RawGraph) {
        let _ = unsafe { bound!(self, cuGraphExecDestroy(graph.0 as _)) };
    }

    unsafe fn replay(&self, stream: RawStream, graph: RawGraph) -> Result<()> {
        unsafe { bound!(self, cuGraphLaunch(graph.0 as _, stream.cu())) }
    }

    fn free_bytes(&self) -> Result<usize> {
        unsafe { bound!(self, cuMemGetInfo_v2(out, &mut 0)) }
    }

    fn allocate(&self, space: Space, bytes: usize) -> Result<u64> {
        if space == Space::Device && self.pool != 0 {
            let address = unsafe { self.allocate_on(self.pool_stream, bytes) }?;
            return unsafe { self.wait_for_stream(self.pool_stream) }.map(|()| address);
        }
        self.allocating(bytes, || unsafe {
            match space {
                Space::Device => bound!(self, cuMemAlloc_v2(out, bytes)),
                Space::Managed => bound!(self, cuMemAllocManaged(out, bytes, ATTACH_GLOBAL)),
                Space::Pinned => bound!(self, cuMemHostAlloc(out, bytes, HOST_ALLOC)),
            }
        })
    }

    unsafe fn free(&self, space: Space, address: u64, bytes: usize) {
        unsafe {
            match space {
                Space::Device if self.pool != 0 => self.free_on(self.pool_stream, address, bytes),
                Space::Device | Space::Managed => _ = bound!(self, cuMemFree_v2(address)),
                Space::Pinned => _ = bound!(self, cuMemFreeHost(address)),
            }
        }
    }

    unsafe fn allocate_on(&self, stream: RawStream, bytes: usize) -> Result<u64> {
        if self.pool == 0 {
            return self.allocate(Space::Device, bytes);
        }
        if bytes > self.properties().memory_bytes {
            return self.check().and(Err(out_of_memory(bytes, self.properties())));
        }
        self.allocating(bytes, || unsafe {
            bound!(self, cuMemAllocFromPoolAsync(out, bytes, self.pool as _, stream.cu()))
        })
    }

    unsafe fn free_on(&self, stream: RawStream, address: u64, bytes: usize) {
        if self.pool != 0 {
            let _ = unsafe { bound!(self, cuMemFreeAsync(address, stream.cu())) };
        } else if unsafe { self.wait_for_stream(stream) }.is_ok() {
            unsafe { self.free(Space::Device, address, bytes) }
        }
    }

    fn trim(&self) -> Result<()> {
        if self.pool == 0 {
            return self.check();
        }
        // The pool lets go only of what the host has seen to be free.
        if let Ok(_alone) = self.capturing.try_write() {
            unsafe { bound!(self, cuCtxSynchronize()) }?;
        }
        unsafe { bound!(self, cuMemPoolTrimTo(self.pool as _, 0)) }
    }

    unsafe fn prefetch(&self, stream: RawStream, address: u64, bytes: usize, to_host: bool) -> Result<()> {
        if !self.properties().concurrent_managed {
            return self.check();
        }
        let to = if to_host { CPU_DEVICE } else { self.context.device };
        unsafe { bound!(self, cuMemPrefetchAsync(address, bytes, to, stream.cu())) }
    }

    fn page_bytes(&self) -> Result<usize> {
        unsafe { bound!(self, cuMemGetAllocationGranularity(out, &self.device_memory(), 0)) }
    }

    fn reserve(&self, bytes: usize, align: usize) -> Result<u64> {
        self.allocating(bytes, || unsafe { bound!(self, cuMemAddressReserve(out, bytes, align, 0, 0)) })
    }

    unsafe fn map(&self, address: u64, bytes: usize) -> Result<()> {
        let memory = self.device_memory();
        let access = MemoryAccess { location: memory.location, flags: READ_WRITE };
        self.allocating(bytes, || unsafe {
            let pages = bound!(self, cuMemCreate(out, bytes, &memory, 0))?;
            let mapped = bound!(self, cuMemMap(address, bytes, 0, pages, 0));
            // The mapping keeps the pages from here on.
            let _ = bound!(self, cuMemRelease(pages));
            mapped?;
            bound!(self, cuMemSetAccess(address, bytes, &access, 1))
                .inspect_err(|_| self.unmap(address, bytes))
        })
    }

    unsafe fn unmap(&self, address: u64, bytes: usize) {
        let _ = unsafe { bound!(self, cuMemUnmap(address, bytes)) };
    }

    unsafe fn unreserve(&self, address: u64, bytes: usize) {
        let _ = unsafe { bound!(self, cuMemAddressFree(address, bytes)) };
    }

    unsafe fn register(&self, address: u64, bytes: usize, read_only: bool) -> Result<()> {
        let flags = if read_only { HOST_REGISTER | sys::CU_MEMHOSTREGISTER_READ_ONLY } else { HOST_REGISTER };
        unsafe { bound!(self, cuMemHostRegister_v2(address, bytes, flags)) }
    }

    unsafe fn unregister(&self, address: u64) {
        let _ = unsafe { bound!(self, cuMemHostUnregister(address)) };
    }
}
