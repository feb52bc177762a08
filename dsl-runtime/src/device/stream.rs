//! Streams.

use super::call_site::CallSite;
use super::claim::{Claim, Mode, Touch};
use super::context::Context;
use super::launches::{Code, Name};
use super::observer::Observer;
use super::opening::Opening;
use super::queue::Queue;
use super::recording::Recording;
use super::retire;
use super::submit::Work;
use super::tracker::Tracker;
use crate::backend::{Kernel, Op, RawStream, Shape, Stopwatch, callback};
use crate::compiler::abi::Header;
use crate::error::{Error, ErrorKind, Result};
use crate::sync::lock;
use std::fmt;
use std::panic::{AssertUnwindSafe, Location, catch_unwind};
use std::sync::{Arc, Weak};

/// A queue of work on a device. Its work runs in order, and may overlap with that of other streams.
///
/// Work on different streams that uses the same memory, and of which one side writes, runs in the order
/// of the calls. A clone is the same stream. Dropping one does not wait for its work.
///
/// ```
/// let device = terrane::Device::open()?;
/// let (first, second) = (device.new_stream()?, device.new_stream()?);
/// let (mut x, mut y) = (device.zeros(3)?, device.zeros(3)?);
/// x.fill(&first, 7u32)?;
/// y.copy_from(&second, &x)?; // Waits for the fill.
/// assert_eq!(y.to_vec()?, [7; 3]);
/// # Ok::<(), terrane::Error>(())
/// ```
#[derive(Clone)]
pub struct Stream {
    pub(super) queue: Arc<Queue>,
    pub(super) recording: Option<Arc<Recording>>,
    pub(super) observer: Option<Weak<dyn Observer>>,
    pub(super) opening: Arc<Opening>,
}

/// Tells a stream from every other that the process has had. Unlike a [`Stream`], it keeps nothing open,
/// so it suits the key of a cached resource.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct StreamId(u64);

impl Stream {
    /// This stream's identity.
    pub fn id(&self) -> StreamId {
        StreamId(self.queue.id())
    }

    /// Waits for the stream's work, and returns the oldest of its faults that no `synchronize` has.
    pub fn synchronize(&self) -> Result<()> {
        let queue = self.live("synchronize")?;
        queue.drain()?;
        retire::run_due();
        let delivered = queue.deliver_failure();
        self.opening.release_if_spent(queue);
        delivered
    }

    #[inline]
    pub(crate) fn context(&self) -> &Arc<Context> {
        &self.queue.context
    }

    pub(crate) fn is_recording(&self) -> bool {
        self.recording.is_some()
    }

    /// Whether it records into another library's graph.
    pub(crate) fn is_captured(&self) -> bool {
        self.recording.as_ref().is_some_and(|recording| recording.is_capture())
    }

    /// Whether it belongs to the opening of cached resources and device variables, which outlast any call.
    #[inline]
    pub(crate) fn is_keeper(&self) -> bool {
        self.opening.is_keeper()
    }

    /// Whether a launch would go to the device, and not into a graph of ours or of another library.
    pub(crate) fn runs_at_once(&self) -> bool {
        !self.is_recording() && !callback::is_inside() && !self.queue.may_be_captured()
    }

    /// The queue, for something that cannot be part of a graph.
    pub(super) fn live(&self, action: &str) -> Result<&Arc<Queue>> {
        match self.recording {
            None => Ok(&self.queue),
            Some(_) => Err(Error::invalid(format!("a stream that is recording a graph cannot {action}"))),
        }
    }

    /// Another stream of this one's opening.
    pub(crate) fn sibling(&self, queue: Arc<Queue>) -> Self {
        Self { queue, recording: None, observer: None, opening: self.opening.clone() }
    }

    /// Has `work` give the back end's stream something that uses no tracked memory.
    #[inline]
    pub(crate) fn untracked<R>(&self, work: impl FnOnce(RawStream) -> R) -> Result<R> {
        self.queue.with_raw(work)
    }

    /// The tracker of memory that was just allocated in this stream's order.
    #[inline]
    pub(crate) fn track_new(&self, start: u64, bytes: usize) -> Tracker {
        let touch = Touch { start, end: start + bytes as u64, mode: Mode::Update };
        Tracker::first_used(&self.queue, self.queue.stamp(), touch)
    }

    /// Has `work` give the back end's stream something that makes these claims and cannot fault.
    #[inline]
    pub(crate) fn ordered<R>(
        &self,
        claims: &[Claim<'_>],
        work: impl FnOnce(RawStream) -> Result<R>,
    ) -> Result<R> {
        let queue = self.live("take this kind of work")?;
        queue.submit(claims, Work::Infallible, |_, _| work(queue.raw()))
    }

    /// The recording that takes the work with these claims, if the stream records.
    #[inline]
    fn recorder(&self, claims: &[Claim<'_>]) -> Result<Option<&Recording>> {
        let Some(recording) = &self.recording else { return Ok(None) };
        claims.iter().try_for_each(|claim| self.context().require_same(claim.context, "a buffer"))?;
        Ok(Some(recording))
    }

    /// Queues copies and fills.
    ///
    /// # Safety
    /// The claims cover all that `ops` touch.
    pub(crate) unsafe fn transfer(&self, claims: &[Claim<'_>], ops: &[Op<'_>]) -> Result<()> {
        if let Some(recording) = self.recorder(claims)? {
            return recording.note(claims, None, |notes| notes.ops.extend(ops.iter().map(|op| op.store())));
        }
        let backend = self.queue.backend();
        backend.check()?;
        // SAFETY: the caller's promise, and the claims keep the memory until the work has ended.
        self.ordered(claims, |raw| ops.iter().try_for_each(|&op| unsafe { backend.submit(raw, op) }))
    }

    /// Queues a kernel, after filling in the [`Header`] at the start of `params`.
    ///
    /// # Safety
    /// The parameters and the shape suit the kernel, and the claims cover the parameters' slices. The
    /// stopwatch belongs to this device.
    #[inline]
    pub(crate) unsafe fn launch(
        &self,
        claims: &[Claim<'_>],
        kernel: &Arc<Kernel>,
        shape: Shape,
        params: &mut [u8],
        stopwatch: Option<&Stopwatch>,
        location: &'static Location<'static>,
    ) -> Result<()> {
        let start = |params: &mut [u8], header: Header| {
            params[..8].copy_from_slice(&header.reports.to_ne_bytes());
            params[8..16].copy_from_slice(&header.launch.to_ne_bytes());
        };
        let queue = &self.queue;
        if let Some(recording) = self.recorder(claims)? {
            return recording.note(claims, Some(&kernel.sites), |notes| {
                let Name(launch) = Name::in_graph(&notes.number, notes.steps.len());
                start(params, Header { reports: notes.reports, launch });
                notes.ops.push(Op::Launch { kernel, shape, params }.store());
                notes.call_sites.push(CallSite::of_launch(location));
            });
        }
        queue.submit(claims, Work::Fallible, |state, ticket| {
            let reports = queue.prepare_reports(state, Code::Kernel(kernel), ticket)?;
            let Name(launch) = Name::alone(kernel, ticket);
            start(params, Header { reports, launch });
            // SAFETY: the caller's promise. The claims keep the memory, and the queue the kernel.
            let submit =
                || unsafe { queue.backend().submit(queue.raw(), Op::Launch { kernel, shape, params }) };
            let submit = || match stopwatch {
                None => submit(),
                // SAFETY: the caller's promise, and the queue keeps the stream alive.
                Some(stopwatch) => unsafe { stopwatch.time(queue.raw(), submit) },
            };
            let profiler = &self.opening.profiler;
            if profiler.is_on() {
                return profiler.time(queue, kernel, CallSite::of_launch(location), submit);
            }
            submit()
        })
    }

    /// Queues host work, whose error or panic counts as a fault.
    pub(crate) fn call(
        &self,
        claims: &[Claim<'_>],
        work: impl FnOnce() -> Result<()> + Send + 'static,
    ) -> Result<()> {
        let queue = self.live("take host work")?;
        queue.submit(claims, Work::Fallible, |state, ticket| {
            let failures = state.host_errors.clone();
            let guarded = move || {
                let outcome = callback::run(|| catch_unwind(AssertUnwindSafe(work)).unwrap_or_else(panicked));
                lock(&failures).extend(outcome.err().map(|error| (ticket, error)));
            };
            // SAFETY: the queue owns the stream, and `guarded` does not unwind.
            unsafe { queue.backend().submit_host_work(queue.raw(), Box::new(guarded)) }?;
            claims.iter().map(|claim| claim.touch).filter(|touch| touch.writes()).try_for_each(|touch| {
                let bytes = (touch.end - touch.start) as usize;
                // SAFETY: the queue owns the stream.
                unsafe { queue.backend().note_host_write(queue.raw(), touch.start, bytes) }
            })
        })
    }
}

fn panicked(payload: Box<dyn std::any::Any + Send>) -> Result<()> {
    let text =
        payload.downcast_ref::<String>().map(String::as_str).or(payload.downcast_ref::<&str>().copied());
    Err(Error::new(ErrorKind::Fault, format!("host work panicked: {}", text.unwrap_or("no message"))))
}

impl AsRef<Stream> for Stream {
    fn as_ref(&self) -> &Stream {
        self
    }
}

impl fmt::Debug for Stream {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "Stream({})", self.queue.backend().properties())
    }
}
