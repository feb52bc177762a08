//! Lets a tape see all that a thread does to device memory.
//!
//! An observer belongs to a thread, so it also sees the work that a buffer or a library queues on streams of its own.
//! Another thread is observed where it uses the stream that was made for that, and a listener hears of the rest of its work.
//! While no observer exists, a launch pays one load for all this.

use super::call_site::CallSite;
use super::claim::{Claim, Mode};
use super::stream::Stream;
use crate::backend::Shape;
use crate::compiler::Source;
use crate::error::Result;
use crate::memory::SliceHandle;
use crate::sync::lock;
use crate::tree::Describe;
use std::any::{Any, TypeId};
use std::cell::{Cell, RefCell};
use std::panic::Location;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};
use std::sync::{Arc, Mutex};
use std::thread::{self, ThreadId};

pub(crate) trait Observer: Any + Send + Sync {
    /// Calls `run` at most once. Nothing that this thread does meanwhile is observed.
    fn observe(&self, event: &Event<'_>, run: &mut dyn FnMut() -> Result<()>) -> Result<()>;

    /// Whether a listener already knows of the work that this observes.
    fn reports_to(&self, listener: &dyn Listener) -> bool;

    /// Whether the program has said that nothing flows through the work that this observes.
    fn is_unrecorded(&self) -> bool {
        false
    }
}

/// Is told of the work of other threads, before that runs.
pub(crate) trait Listener: Send + Sync {
    fn has_met(&self, claim: &Claim<'_>) -> bool;
    fn hear(&self, stream: Option<&Stream>, claims: &[Claim<'_>], site: CallSite, stranger: Stranger);
}

/// The thread whose work a listener hears of.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Stranger {
    Plain,
    /// It has or has had a listener of its own.
    WithTapes,
    Unrecorded,
}

#[derive(Clone, Copy)]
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
    /// The same, as a buffer moves to other memory.
    Move(Describe),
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
    /// Borrowed memory goes back to its owner, who may read it and write it. The claims have no ranges.
    Release,
    /// A launch on an empty grid.
    Nothing,
}

impl Event<'_> {
    /// Calls `work` with the claims, and then those on a launch's device variables.
    pub fn with_all_claims(&self, work: impl FnOnce(&[Claim<'_>]) -> Result<()>) -> Result<()> {
        let Work::Launch(launch) = self.work else { return work(self.claims) };
        let variables = (launch.variables)()?;
        let mut claims = self.claims.to_vec();
        for (slice, mode) in &variables {
            claims.push(slice.claim(*mode)?);
        }
        work(&claims)
    }
}

/// The memory of some device variables, and what a kernel may do to each.
pub(crate) type VariableSlices = Vec<(SliceHandle<u8>, Mode)>;

/// A launch that has been checked, and whose kernel has not been looked for.
pub(crate) struct Launch<'a> {
    pub body: TypeId,
    pub shaping: u128,
    pub source: &'a dyn Fn() -> Source,
    pub shape: Shape,
    /// The parameter block, without the device variables.
    pub params: &'a [u8],
    /// It compiles the kernel to find them.
    pub variables: &'a dyn Fn() -> Result<VariableSlices>,
}

/// How many threads have been given an observer.
static OBSERVED: AtomicUsize = AtomicUsize::new(0);

thread_local! {
    /// `Some(None)` while observing is paused.
    static CURRENT: RefCell<Option<Option<Arc<dyn Observer>>>> = const { RefCell::new(None) };
    static HAS_LISTENED: Cell<bool> = const { Cell::new(false) };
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

/// Each with the thread that it belongs to.
static LISTENERS: Mutex<Vec<(ThreadId, Arc<dyn Listener>)>> = Mutex::new(Vec::new());

/// Takes a listener off the list, also on unwinding.
struct Listening(Arc<dyn Listener>);

impl Drop for Listening {
    fn drop(&mut self) {
        lock(&LISTENERS).retain(|(_, listener)| !Arc::ptr_eq(listener, &self.0));
    }
}

/// Runs `work`, during which a listener is told of what other threads do.
pub(crate) fn with_listener<R>(listener: Arc<dyn Listener>, work: impl FnOnce() -> R) -> R {
    lock(&LISTENERS).push((thread::current().id(), listener.clone()));
    HAS_LISTENED.set(true);
    let _listening = Listening(listener);
    work()
}

fn listeners_of_other_threads() -> Vec<Arc<dyn Listener>> {
    let listeners = lock(&LISTENERS);
    let others = listeners.iter().filter(|(thread, _)| *thread != thread::current().id());
    others.map(|(_, listener)| listener.clone()).collect()
}

fn installed() -> Option<Option<Arc<dyn Observer>>> {
    CURRENT.try_with(|current| current.borrow().clone()).ok().flatten()
}

/// Whether no thread has an observer.
#[inline(always)]
pub(crate) fn is_absent() -> bool {
    OBSERVED.load(Relaxed) == 0
}

/// The observer that this thread has been given.
pub(crate) fn of_thread() -> Option<Arc<dyn Observer>> {
    if is_absent() { None } else { installed().flatten() }
}

/// Whether this thread has been told to work under no observer at all.
pub(crate) fn is_paused() -> bool {
    matches!(installed(), Some(None))
}

/// The observer of the work that this thread does on a stream, or on the host.
#[inline(always)]
pub(crate) fn of_work(stream: Option<&Stream>) -> Option<Arc<dyn Observer>> {
    if is_absent() { None } else { find(stream) }
}

#[cold]
fn find(stream: Option<&Stream>) -> Option<Arc<dyn Observer>> {
    installed().unwrap_or_else(|| stream?.observer())
}

/// Whether an observer or a listener must see it if the claimed memory moves.
pub(crate) fn follows(claim: &Claim<'_>) -> bool {
    !is_absent() && (of_thread().is_some() || listeners_of_other_threads().iter().any(|it| it.has_met(claim)))
}

/// The same as [`of_work`], for work that is about to run. It also tells the listeners.
#[cold]
pub(crate) fn begin_work(
    stream: Option<&Stream>,
    is_move: bool,
    claims: &[Claim<'_>],
    location: &'static Location<'static>,
) -> Option<Arc<dyn Observer>> {
    if is_paused() {
        return None;
    }
    let found = find(stream);
    // No program means a move to cut a buffer off from its gradient.
    announce(found.as_deref().filter(|found| !is_move || !found.is_unrecorded()), stream, claims, location);
    found
}

/// Tells the listeners of other threads of work that `observer` gets, or none does.
///
/// A launch's device variables are known only once its kernel is, so it then calls this again with all its claims.
pub(crate) fn announce(
    observer: Option<&dyn Observer>,
    stream: Option<&Stream>,
    claims: &[Claim<'_>],
    location: &'static Location<'static>,
) {
    let stranger = match observer {
        Some(observer) if observer.is_unrecorded() => Stranger::Unrecorded,
        _ if HAS_LISTENED.get() => Stranger::WithTapes,
        _ => Stranger::Plain,
    };
    // Unrecorded work goes on to its stream's observer.
    let of_stream = stream.and_then(Stream::observer).filter(|_| stranger == Stranger::Unrecorded);
    for listener in listeners_of_other_threads() {
        if !observer.into_iter().chain(of_stream.as_deref()).any(|observer| observer.reports_to(&*listener)) {
            listener.hear(stream, claims, CallSite::of_launch(location), stranger);
        }
    }
}

/// Shows an event to the observer around another, if there is one.
pub(crate) fn pass_on(
    outer: Option<&dyn Observer>,
    event: &Event<'_>,
    run: &mut dyn FnMut() -> Result<()>,
) -> Result<()> {
    match outer {
        Some(outer) => outer.observe(event, run),
        None => run(),
    }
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
    if is_absent() {
        return run();
    }
    let location = Location::caller();
    // A launch on an empty grid uses no memory.
    let heard = if matches!(work, Work::Nothing) { &[] } else { claims };
    let Some(observer) = begin_work(stream, matches!(work, Work::Move(_)), heard, location) else {
        return run();
    };
    let mut run = Some(run);
    let mut result = None;
    let mut once = || {
        result = run.take().map(|run| run()).transpose()?;
        Ok(())
    };
    let event = Event { stream, work, claims, location };
    with_observer(None, || observer.observe(&event, &mut once))?;
    result.ok_or_else(|| crate::Error::new(crate::ErrorKind::Internal, "an observer left some work undone"))
}

/// Ends the loan of some memory by `end`, which runs even if the observer fails.
#[inline(always)]
#[track_caller]
pub(crate) fn released(claims: &[Claim<'_>], end: impl FnOnce() -> Result<()>) -> Result<()> {
    let mut end = Some(end);
    let mut once = || end.take().map_or(Ok(()), |end| end());
    let outcome = observed(None, Work::Release, claims, &mut once);
    outcome.and(once())
}

impl Stream {
    /// The same stream, whose work is observed on any thread while the observer lives.
    pub(crate) fn observed_by(&self, observer: &Arc<dyn Observer>) -> Self {
        Self { observer: Some(Arc::downgrade(observer)), ..self.clone() }
    }

    pub(crate) fn observer(&self) -> Option<Arc<dyn Observer>> {
        self.observer.as_ref()?.upgrade()
    }

    /// Whether it notes its work for a graph, and `other` does not note for the same.
    pub(crate) fn records_apart_from(&self, other: &Self) -> bool {
        let graph = |stream: &Self| stream.recording.as_ref().map(Arc::as_ptr);
        graph(self).is_some() && graph(self) != graph(other)
    }
}
