//! Copies that the host waits for, on streams of their own.
//!
//! The driver moves pageable memory through one pinned buffer with one thread, so it runs at the speed of
//! one `memcpy`. Here several threads each fill one pinned chunk while the device drains their other.

use crate::backend::{Backend, Op, RawEvent, RawStream, Space};
use crate::device::Context;
use crate::error::Result;
use crate::sync::lock;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};
use std::sync::{Arc, Mutex};

const CHUNK_BYTES: usize = 1 << 20;
/// A thread must have this much to copy to be worth starting.
const BYTES_PER_THREAD: usize = 2 << 20;
const MOST_THREADS: usize = 8;
const MOST_IDLE_LANES: usize = 2 * MOST_THREADS;

/// A copy between pageable host memory and device memory.
#[derive(Clone, Copy)]
pub(super) struct Trip {
    pub host: u64,
    pub device: u64,
    pub bytes: usize,
    pub upload: bool,
}

impl Trip {
    pub fn part(self, offset: u64, bytes: usize) -> Self {
        Self { host: self.host + offset, device: self.device + offset, bytes, ..self }
    }

    /// Its destination, source and size.
    pub fn copy(self) -> (u64, u64, usize) {
        if self.upload { (self.device, self.host, self.bytes) } else { (self.host, self.device, self.bytes) }
    }
}

/// One context's lanes.
pub(super) struct Lanes {
    backend: Arc<dyn Backend>,
    idle: Mutex<Vec<Lane>>,
    /// How many threads can copy at once.
    pub threads: usize,
}

/// A stream that is idle between copies.
struct Lane {
    backend: Arc<dyn Backend>,
    stream: RawStream,
    /// Two pinned chunks, and the event that follows the last copy of each. Made when first needed.
    chunks: Option<u64>,
    events: Vec<RawEvent>,
}

impl Lanes {
    pub fn of(context: &Context) -> Result<Arc<Self>> {
        context.cache.get_or_make(&(), || {
            let threads = std::thread::available_parallelism().map_or(1, usize::from).min(MOST_THREADS);
            Ok(Self { backend: context.backend.clone(), idle: Mutex::default(), threads })
        })
    }

    fn take(&self) -> Result<Lane> {
        let idle = lock(&self.idle).pop();
        let lane = |stream| Lane { backend: self.backend.clone(), stream, chunks: None, events: Vec::new() };
        idle.map_or_else(|| self.backend.create_stream().map(lane), Ok)
    }

    /// Waits for the lane's work, whatever the `outcome` of queueing it, and keeps the lane.
    fn finish(&self, lane: Lane, outcome: Result<()>) -> Result<()> {
        // SAFETY: the lane owns the stream.
        unsafe { self.backend.wait_for_stream(lane.stream) }?;
        let mut idle = lock(&self.idle);
        if idle.len() < MOST_IDLE_LANES {
            idle.push(lane);
        }
        outcome
    }

    /// Has the driver make each copy, given as destination, source and size, and waits.
    ///
    /// # Safety
    /// The memory is valid, and nothing else uses it in a way that conflicts.
    pub unsafe fn copy(&self, copies: impl IntoIterator<Item = (u64, u64, usize)>) -> Result<()> {
        let lane = self.take()?;
        // SAFETY: the caller's promise, and `finish` waits.
        let outcome =
            copies.into_iter().filter(|copy| copy.2 > 0).try_for_each(|copy| unsafe { lane.copy(copy) });
        self.finish(lane, outcome)
    }

    /// Makes a trip through pinned chunks. Gives `None`, having copied nothing, if there are none to be had.
    ///
    /// # Safety
    /// As for [`Lanes::copy`].
    pub unsafe fn stage(&self, trip: Trip) -> Option<Result<()>> {
        let threads = (trip.bytes / BYTES_PER_THREAD).clamp(1, self.threads);
        let mut lanes =
            std::iter::repeat_with(|| self.take().and_then(Lane::with_chunks)).map_while(Result::ok);
        let own = lanes.next()?;
        let next = AtomicUsize::new(0);
        let work = |lane: Lane| {
            let offsets = std::iter::repeat_with(|| next.fetch_add(CHUNK_BYTES, Relaxed));
            let parts = offsets.take_while(|&offset| offset < trip.bytes);
            let parts = parts.map(|offset| trip.part(offset as u64, CHUNK_BYTES.min(trip.bytes - offset)));
            // SAFETY: the caller's promise. Each part is claimed once, and `finish` waits.
            let outcome = unsafe { if trip.upload { lane.upload(parts) } else { lane.download(parts) } };
            self.finish(lane, outcome)
        };
        Some(std::thread::scope(|scope| {
            let spawn = |lane| std::thread::Builder::new().spawn_scoped(scope, move || work(lane)).ok();
            let helpers: Vec<_> = lanes.take(threads - 1).map_while(spawn).collect();
            let outcome = work(own);
            let joined = helpers.into_iter().map(|helper| helper.join());
            joined
                .map(|joined| joined.unwrap_or_else(|panic| std::panic::resume_unwind(panic)))
                .fold(outcome, Result::and)
        }))
    }
}

impl Lane {
    fn with_chunks(mut self) -> Result<Self> {
        if self.chunks.is_none() {
            self.chunks = Some(self.backend.allocate(Space::Pinned, 2 * CHUNK_BYTES)?);
        }
        while self.events.len() < 2 {
            self.events.push(self.backend.create_event(false)?);
        }
        Ok(self)
    }

    /// The chunk for the part with this number, and its event.
    fn chunk(&self, number: usize) -> (u64, RawEvent) {
        (self.chunks.unwrap_or_default() + (number % 2 * CHUNK_BYTES) as u64, self.events[number % 2])
    }

    /// # Safety
    /// As for [`Lanes::copy`], until the lane's work has ended. The same goes for the next two.
    unsafe fn copy(&self, (to, from, bytes): (u64, u64, usize)) -> Result<()> {
        // SAFETY: the caller's promise.
        unsafe { self.backend.submit(self.stream, Op::Copy { to, from, bytes }) }
    }

    unsafe fn upload(&self, parts: impl Iterator<Item = Trip>) -> Result<()> {
        for (number, part) in parts.enumerate() {
            let (chunk, event) = self.chunk(number);
            // SAFETY: the caller's promise, and the event says that the device has read the chunk.
            unsafe {
                self.backend.wait_for_event(event)?;
                (chunk as *mut u8).copy_from_nonoverlapping(part.host as _, part.bytes);
                self.copy((part.device, chunk, part.bytes))?;
                self.backend.record(event, self.stream)?;
            }
        }
        Ok(())
    }

    unsafe fn download(&self, parts: impl Iterator<Item = Trip>) -> Result<()> {
        let mut arriving = None;
        for (number, part) in parts.map(Some).chain([None]).enumerate() {
            // SAFETY: the caller's promise, and the event says that the device has written the chunk.
            unsafe {
                if let Some(part) = part {
                    let (chunk, event) = self.chunk(number);
                    self.copy((chunk, part.device, part.bytes))?;
                    self.backend.record(event, self.stream)?;
                }
                if let Some(earlier) = std::mem::replace(&mut arriving, part) {
                    let (chunk, event) = self.chunk(number - 1);
                    self.backend.wait_for_event(event)?;
                    (earlier.host as *mut u8).copy_from_nonoverlapping(chunk as _, earlier.bytes);
                }
            }
        }
        Ok(())
    }
}

impl Drop for Lane {
    fn drop(&mut self) {
        // SAFETY: the lane owns them all, and is idle.
        unsafe {
            self.events.iter().for_each(|&event| self.backend.destroy_event(event));
            self.chunks
                .into_iter()
                .for_each(|chunks| self.backend.free(Space::Pinned, chunks, 2 * CHUNK_BYTES));
            self.backend.destroy_stream(self.stream);
        }
    }
}
