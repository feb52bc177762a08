//! Lets a tape see all that a thread does to device memory.
//!
//! An observer belongs to a thread, so it also sees the work that a buffer or a library queues on streams of its own.
//! Another thread is observed if it uses the stream that was made for that. While no observer exists, a launch pays one
//! load for all this.

use super::claim::Claim;
use super::stream::Stream;
use crate::backend::Shape;
use crate::compiler::Source;
use crate::error::Result;
use crate::tree::Describe;
use std::any::{Any, TypeId};
use std::cell::RefCell;
use std::panic::Location;
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};

pub(crate) trait Observer: Any + Send + Sync {
    /// Calls `run` at most once. Nothing that this thread does meanwhile is observed.
    fn observe(&self, event: &Event<'_>, run: &mut dyn FnMut() -> Result<()>) -> Result<()>;
}

pub(crate) struct Event<'a> {
    /// Absent for what the host does itself.
    pub stream: Option<&'a Stream>,
    pub work: Work<'a>,
    pub claims: &'a [Claim<'a>],
    pub location: &'static Location<'static>,
}

#[derive(Clone, Copy)]
pub(crate) enum Work<'a> {
    Launch(&'a Launch<'a>),
    /// From the first claim to the second, of elements of this type.
    Copy(Describe),
    /// With this pattern. An empty one says that the contents are unspecified from here on.
    Fill(&'a [u8]),
    /// The host overwrites the memory.
    Upload,
    /// The host, or code that may hand anything to the host, reads it and perhaps writes it.
    OnHost,
    /// A graph's replay, or another library's work.
    Foreign,
    /// It leaves the memory as it was.
    Rehearsal,
}

/// A launch that has been checked, and whose kernel has not been looked for.
pub(crate) struct Launch<'a> {
    pub body: TypeId,
    pub shaping: u128,
    pub source: &'a dyn Fn() -> Source,
    pub shape: Shape,
    /// The parameter block, without the device variables.
    pub params: &'a [u8],
}

/// How many threads have been given an observer.
static OBSERVED: AtomicUsize = AtomicUsize::new(0);

thread_local! {
    /// `Some(None)` while observing is paused.
    static CURRENT: RefCell<Option<Option<Arc<dyn Observer>>>> = const { RefCell::new(None) };
}

/// Puts back what a thread had before, also on unwinding.
struct Installed(Option<Option<Arc<dyn Observer>>>);

impl Drop for Installed {
    fn drop(&mut self) {
        let _ = CURRENT.try_with(|current| current.replace(self.0.take()));
        OBSERVED.fetch_sub(1, Relaxed);
    }
}

/// Runs `work` under an observer, or under none at all.
pub(crate) fn with_observer<R>(observer: Option<Arc<dyn Observer>>, work: impl FnOnce() -> R) -> R {
    OBSERVED.fetch_add(1, Relaxed);
    let _installed = Installed(CURRENT.try_with(|current| current.replace(Some(observer))).ok().flatten());
    work()
}

/// The observer of this thread's work on a stream, or on the host.
#[inline(always)]
pub(crate) fn current(stream: Option<&Stream>) -> Option<Arc<dyn Observer>> {
    if OBSERVED.load(Relaxed) == 0 { None } else { find(stream) }
}

#[cold]
fn find(stream: Option<&Stream>) -> Option<Arc<dyn Observer>> {
    let own = CURRENT.try_with(|current| current.borrow().clone()).ok().flatten();
    own.unwrap_or_else(|| stream?.observer.as_ref()?.upgrade())
}

/// Does some work, through the observer if there is one.
#[inline(always)]
#[track_caller]
pub(crate) fn observed<R>(
    stream: Option<&Stream>,
    work: Work<'_>,
    claims: &[Claim<'_>],
    run: impl FnOnce() -> Result<R>,
) -> Result<R> {
    let Some(observer) = current(stream) else { return run() };
    let mut run = Some(run);
    let mut result = None;
    let mut once = || {
        result = run.take().map(|run| run()).transpose()?;
        Ok(())
    };
    let event = Event { stream, work, claims, location: Location::caller() };
    with_observer(None, || observer.observe(&event, &mut once))?;
    result.ok_or_else(|| crate::Error::new(crate::ErrorKind::Internal, "an observer left some work undone"))
}

impl Stream {
    /// The same stream, whose work is observed on any thread while the observer lives.
    pub(crate) fn observed_by(&self, observer: &Arc<dyn Observer>) -> Self {
        Self { observer: Some(Arc::downgrade(observer)), ..self.clone() }
    }

    /// Whether it notes its work for a graph, and `other` does not note for the same.
    pub(crate) fn records_apart_from(&self, other: &Self) -> bool {
        let graph = |stream: &Self| stream.recording.as_ref().map(Arc::as_ptr);
        graph(self).is_some() && graph(self) != graph(other)
    }
}
