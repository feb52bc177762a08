//! The CPU as a device. Its handles are pointers from `Box::into_raw`.

mod block;
mod checker;
mod findings;
mod grid;
mod scheduler;
mod stream;

use super::kernel::LoadedCode;
use super::{
    ALIGN, Backend, Kernel, Op, Properties, RawEvent, RawGraph, RawStream, Resources, Shape, Space, StoredOp,
    out_of_memory,
};
use crate::compiler::Request;
use crate::compiler::abi::Variant;
use crate::compiler::{self, HostCode, Source};
use crate::error::{Error, ErrorKind, Result};
use crate::report::Claim;
use crate::sync::lock;
use checker::AllocationTable;
use std::alloc::Layout;
use std::sync::{Arc, Mutex};
use std::time::{Duration, Instant};
use stream::{CpuStream, Moment};

const PAGE_BYTES: usize = 2 << 20;
/// The flags of a mapping for which the system sets no memory aside.
const UNBACKED: libc::c_int = libc::MAP_PRIVATE | libc::MAP_ANONYMOUS | libc::MAP_NORESERVE;

type CpuEvent = Mutex<Moment>;
type CpuGraph = Arc<[StoredOp]>;

pub(crate) struct Cpu {
    properties: Properties,
    /// Present if this is the checker.
    heap: Option<Arc<AllocationTable>>,
}

impl Cpu {
    pub fn new(is_checker: bool) -> Self {
        let properties = Properties {
            ordinal: None,
            name: if is_checker { "checker" } else { "CPU" }.to_owned(),
            capability: None,
            driver_version: None,
            memory_bytes: system_bytes(libc::_SC_PHYS_PAGES),
            multiprocessors: std::thread::available_parallelism().map_or(1, usize::from),
            threads_per_multiprocessor: 1024,
            // What sm_75 has, the least of any supported GPU.
            shared_bytes_per_block: 64 << 10,
            pools: false,
            concurrent_managed: true,
            sees_registered: true,
            is_checker,
        };
        Self { properties, heap: is_checker.then(Arc::default) }
    }

    /// Does nothing unless this is the checker.
    fn tell_checker(&self, update: impl FnOnce(&AllocationTable)) {
        if let Some(heap) = &self.heap {
            update(heap);
        }
    }
}

struct CpuCode {
    code: HostCode,
    /// Only the checker has them.
    slice_names: Vec<String>,
}

impl LoadedCode for CpuCode {
    fn resources(&self, _: Shape, shared_bytes: usize) -> Result<Resources> {
        Ok(Resources::on_cpu(shared_bytes))
    }
}

fn system_bytes(pages: libc::c_int) -> usize {
    // SAFETY: `sysconf` has no preconditions.
    let bytes = unsafe { libc::sysconf(pages).saturating_mul(libc::sysconf(libc::_SC_PAGESIZE)) };
    usize::try_from(bytes).unwrap_or(usize::MAX)
}

fn handle<T>(value: T) -> usize {
    Box::into_raw(Box::new(value)) as usize
}

/// # Safety
/// `handle` came from [`handle`] for a `T`, and is not destroyed during `'a`.
unsafe fn object<'a, T>(handle: usize) -> &'a T {
    // SAFETY: the caller's promise.
    unsafe { &*(handle as *const T) }
}

/// # Safety
/// As for [`Backend::submit`].
unsafe fn run(op: Op<'_>, heap: Option<&AllocationTable>) -> Result<()> {
    use std::slice::from_raw_parts_mut as words;
    match (heap, op) {
        (Some(heap), Op::Copy { to, bytes, .. }) => heap.write(to, bytes),
        (Some(heap), Op::Fill { to, width, count, .. }) => heap.write(to, width * count),
        _ => {}
    }
    // SAFETY: the caller vouches for the addresses and parameters.
    unsafe {
        match op {
            Op::Launch { kernel, shape, params } => {
                let Some(CpuCode { code, slice_names }) = kernel.code() else {
                    return Err(Error::new(ErrorKind::Internal, "a GPU's kernel reached the CPU"));
                };
                let launch = grid::GridLaunch::new(code, &kernel.sites, params, shape);
                // A launch that could not finish has spoiled its outputs, as a fault does.
                let claim = Claim::new(params);
                let outcome = match heap {
                    Some(heap) => checker::run(&launch, heap, slice_names),
                    None => launch.run(),
                };
                if let Err(error) = outcome {
                    claim.fail(&kernel.sites, |_| error);
                }
            }
            Op::Copy { to, from, bytes } => (to as *mut u8).copy_from_nonoverlapping(from as _, bytes),
            Op::Fill { to, value, width: 1, count } => (to as *mut u8).write_bytes(value as u8, count),
            Op::Fill { to, value, width: 2, count } => words(to as *mut u16, count).fill(value as u16),
            Op::Fill { to, value, count, .. } => words(to as *mut u32, count).fill(value),
        }
    }
    Ok(())
}

#[allow(clippy::undocumented_unsafe_blocks, reason = "each block rests on the trait's one contract")]
impl Backend for Cpu {
    fn properties(&self) -> &Properties {
        &self.properties
    }

    fn check(&self) -> Result<()> {
        Ok(())
    }

    fn bound(&self, work: &mut dyn FnMut()) -> Result<()> {
        work();
        Ok(())
    }

    fn load(self: Arc<Self>, source: &Source, request: &Request) -> Result<Kernel> {
        let checked = self.heap.is_some();
        let variant = match checked {
            true => Variant { checked, optimistic: false, adapts: false, ..request.variant },
            false => request.variant,
        };
        let compiled = compiler::for_cpu(source, &Request { variant, ..request.clone() })?;
        let slice_names = if checked { checker::slice_names::of(source) } else { Vec::new() };
        Ok(Kernel::new(source.name(), compiled.metadata, CpuCode { code: compiled.code, slice_names }))
    }

    fn create_stream(&self) -> Result<RawStream> {
        Ok(RawStream(handle(Arc::<CpuStream>::default())))
    }

    unsafe fn destroy_stream(&self, stream: RawStream) {
        drop(unsafe { Box::from_raw(stream.0 as *mut Arc<CpuStream>) });
    }

    unsafe fn submit(&self, stream: RawStream, op: Op<'_>) -> Result<()> {
        let stream = unsafe { object::<Arc<CpuStream>>(stream.0) };
        if self.heap.is_some()
            && let Op::Launch { kernel, shape, .. } = op
        {
            checker::admit(kernel, shape)?;
        }
        if stream.is_idle() {
            return unsafe { run(op, self.heap.as_deref()) };
        }
        let stored = op.store();
        let heap = self.heap.clone();
        stream.queue(Box::new(move || unsafe { run(stored.op(), heap.as_deref()) }))
    }

    unsafe fn submit_host_work(&self, stream: RawStream, work: Box<dyn FnOnce() + Send>) -> Result<()> {
        unsafe { object::<Arc<CpuStream>>(stream.0) }.queue(Box::new(|| {
            work();
            Ok(())
        }))
    }

    unsafe fn note_host_write(&self, stream: RawStream, address: u64, bytes: usize) -> Result<()> {
        let Some(heap) = self.heap.clone() else { return Ok(()) };
        unsafe { self.submit_host_work(stream, Box::new(move || heap.write(address, bytes))) }
    }

    unsafe fn wait_for_stream(&self, stream: RawStream) -> Result<()> {
        unsafe { object::<Arc<CpuStream>>(stream.0) }.wait()
    }

    fn create_event(&self, _timed: bool) -> Result<RawEvent> {
        Ok(RawEvent(handle(CpuEvent::new(Arc::new(Instant::now().into())))))
    }

    unsafe fn destroy_event(&self, event: RawEvent) {
        drop(unsafe { Box::from_raw(event.0 as *mut CpuEvent) });
    }

    unsafe fn record(&self, event: RawEvent, stream: RawStream) -> Result<()> {
        unsafe { *lock(object::<CpuEvent>(event.0)) = object::<Arc<CpuStream>>(stream.0).end()? };
        Ok(())
    }

    unsafe fn follow(&self, stream: RawStream, event: RawEvent) -> Result<()> {
        let moment = lock(unsafe { object::<CpuEvent>(event.0) }).clone();
        if moment.get().is_some() {
            return Ok(());
        }
        unsafe { self.submit_host_work(stream, Box::new(move || _ = moment.wait())) }
    }

    unsafe fn wait_for_event(&self, event: RawEvent) -> Result<()> {
        let moment = lock(unsafe { object::<CpuEvent>(event.0) }).clone();
        moment.wait();
        Ok(())
    }

    unsafe fn has_happened(&self, event: RawEvent) -> Result<bool> {
        Ok(lock(unsafe { object::<CpuEvent>(event.0) }).get().is_some())
    }

    unsafe fn elapsed(&self, start: RawEvent, end: RawEvent) -> Result<Duration> {
        let [start, end] = [start, end].map(|event| *lock(unsafe { object::<CpuEvent>(event.0) }).wait());
        Ok(end.saturating_duration_since(start))
    }

    unsafe fn create_graph(&self, ops: CpuGraph) -> Result<RawGraph> {
        Ok(RawGraph(handle(ops)))
    }

    unsafe fn destroy_graph(&self, graph: RawGraph) {
        drop(unsafe { Box::from_raw(graph.0 as *mut CpuGraph) });
    }

    unsafe fn replay(&self, stream: RawStream, graph: RawGraph) -> Result<()> {
        unsafe { object::<CpuGraph>(graph.0).iter().try_for_each(|stored| self.submit(stream, stored.op())) }
    }

    fn free_bytes(&self) -> Result<usize> {
        // Unlike `sysconf`, this counts the page cache, which the system gives up when asked.
        let available = std::fs::read_to_string("/proc/meminfo").ok().and_then(|info| {
            let kib = info.split_once("MemAvailable:")?.1.split_whitespace().next()?;
            kib.parse::<usize>().ok()?.checked_mul(1024)
        });
        Ok(available.unwrap_or_else(|| system_bytes(libc::_SC_AVPHYS_PAGES)))
    }

    fn allocate(&self, space: Space, bytes: usize) -> Result<u64> {
        let layout =
            Layout::from_size_align(bytes, ALIGN).ok().filter(|_| bytes <= self.properties.memory_bytes);
        // The checker's results must not depend on what the memory held before.
        let allocate = if self.heap.is_some() { std::alloc::alloc_zeroed } else { std::alloc::alloc };
        let address = layout.map_or(0, |layout| unsafe { allocate(layout) } as u64);
        if address == 0 {
            return Err(out_of_memory(bytes, &self.properties));
        }
        self.tell_checker(|heap| heap.add(address, bytes, space != Space::Device));
        Ok(address)
    }

    unsafe fn free(&self, _space: Space, address: u64, bytes: usize) {
        self.tell_checker(|heap| heap.remove(address, bytes));
        unsafe { std::alloc::dealloc(address as *mut u8, Layout::from_size_align_unchecked(bytes, ALIGN)) }
    }

    unsafe fn allocate_on(&self, _stream: RawStream, bytes: usize) -> Result<u64> {
        self.allocate(Space::Device, bytes)
    }

    unsafe fn free_on(&self, stream: RawStream, address: u64, bytes: usize) {
        let _ = unsafe { self.wait_for_stream(stream) };
        unsafe { self.free(Space::Device, address, bytes) }
    }

    /// The system gives a mapping its pages only as they are touched.
    unsafe fn allocate_sparse(&self, _stream: RawStream, bytes: usize) -> Result<u64> {
        let usable = libc::PROT_READ | libc::PROT_WRITE;
        let start = unsafe { libc::mmap(std::ptr::null_mut(), bytes, usable, UNBACKED, -1, 0) };
        if start == libc::MAP_FAILED {
            return Err(out_of_memory(bytes, &self.properties));
        }
        self.tell_checker(|heap| heap.add(start as u64, bytes, true));
        Ok(start as u64)
    }

    unsafe fn free_sparse(&self, address: u64, bytes: usize) {
        self.tell_checker(|heap| heap.remove(address, bytes));
        unsafe { self.unreserve(address, bytes) }
    }

    fn trim(&self) -> Result<()> {
        Ok(())
    }

    unsafe fn prefetch(
        &self,
        _stream: RawStream,
        _address: u64,
        _bytes: usize,
        _to_host: bool,
    ) -> Result<()> {
        Ok(())
    }

    fn page_bytes(&self) -> Result<usize> {
        Ok(PAGE_BYTES)
    }

    fn reserve(&self, bytes: usize, align: usize) -> Result<u64> {
        let padded = bytes.checked_add(align).ok_or_else(|| out_of_memory(bytes, &self.properties))?;
        let start = unsafe { libc::mmap(std::ptr::null_mut(), padded, libc::PROT_NONE, UNBACKED, -1, 0) };
        if start == libc::MAP_FAILED {
            return Err(out_of_memory(bytes, &self.properties));
        }
        let before = start.align_offset(align);
        unsafe {
            libc::munmap(start, before);
            libc::munmap(start.add(before + bytes), align - before);
        }
        Ok(start as u64 + before as u64)
    }

    unsafe fn map(&self, address: u64, bytes: usize) -> Result<()> {
        let usable = libc::PROT_READ | libc::PROT_WRITE;
        if bytes > self.properties.memory_bytes || unsafe { libc::mprotect(address as _, bytes, usable) } != 0
        {
            return Err(out_of_memory(bytes, &self.properties));
        }
        self.tell_checker(|heap| heap.add(address, bytes, false));
        Ok(())
    }

    unsafe fn unmap(&self, address: u64, bytes: usize) {
        self.tell_checker(|heap| heap.remove(address, bytes));
        unsafe { libc::madvise(address as _, bytes, libc::MADV_DONTNEED) };
    }

    unsafe fn unreserve(&self, address: u64, bytes: usize) {
        unsafe { libc::munmap(address as _, bytes) };
    }

    unsafe fn register(&self, _address: u64, _bytes: usize, _read_only: bool) -> Result<()> {
        Ok(())
    }

    unsafe fn unregister(&self, _address: u64) {}
}
