//! Lets a tape see all that a thread does to device memory.
//!
//! An observer belongs to a thread, so it also sees the work that a buffer or a library queues on streams of its own.
//! Another thread is observed where it uses the stream that was made for that, or memory that a listener asks for. While no
//! observer exists, a launch pays one load for all this.

use super::claim::{Claim, Mode};
use super::stream::Stream;
use crate::backend::Shape;
use crate::compiler::Source;
use crate::error::Result;
use crate::memory::SliceHandle;
use crate::sync::lock;
use crate::tree::Describe;
use std::any::{Any, TypeId};
use std::cell::RefCell;
use std::panic::Location;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};
use std::sync::{Arc, Mutex};
use std::thread::{self, ThreadId};

pub(crate) trait Observer: Any + Send + Sync {
    /// Calls `run` at most once. Nothing that this thread does meanwhile is observed.
    fn observe(&self, event: &Event<'_>, run: &mut dyn FnMut() -> Result<()>) -> Result<()>;

    /// Whether the program has said that no listener need hear of the work that this observes.
    fn is_deliberate(&self) -> bool {
        false
    }
}

/// An observer that is also told of the work of other threads.
pub(crate) trait Listener: Send + Sync {
    /// The observer for work with these claims, if it is any of this one's business.
    fn asks_for(self: Arc<Self>, claims: &[Claim<'_>]) -> Option<Arc<dyn Observer>>;
    /// Hears of work that another observer gets, or none.
    fn miss(&self, claims: &[Claim<'_>]);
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

/// The observer for some work of a thread that has none of its own.
pub(crate) fn of_other_thread(stream: Option<&Stream>, claims: &[Claim<'_>]) -> Option<Arc<dyn Observer>> {
    let of_stream = stream.and_then(|stream| stream.observer.as_ref()?.upgrade());
    of_stream
        .or_else(|| listeners_of_other_threads().into_iter().find_map(|listener| listener.asks_for(claims)))
}

/// The observer of work that this thread is about to do, on a stream or on the host.
#[inline(always)]
pub(crate) fn current(stream: Option<&Stream>, claims: &[Claim<'_>]) -> Option<Arc<dyn Observer>> {
    if is_absent() { None } else { find(stream, claims) }
}

#[cold]
fn find(stream: Option<&Stream>, claims: &[Claim<'_>]) -> Option<Arc<dyn Observer>> {
    let found = match installed() {
        Some(None) => return None,
        Some(own) => own,
        None => of_other_thread(stream, claims),
    };
    tell_other_listeners(found.as_deref(), claims);
    found
}

/// Tells the listeners of other threads of work that `observer` gets, or none does.
///
/// A launch's device variables are known only once its kernel is, so it then calls this again with all its claims.
pub(crate) fn tell_other_listeners(observer: Option<&dyn Observer>, claims: &[Claim<'_>]) {
    if observer.is_some_and(Observer::is_deliberate) {
        return;
    }
    for listener in listeners_of_other_threads() {
        if observer.is_none_or(|observer| !std::ptr::addr_eq(observer, Arc::as_ptr(&listener))) {
            listener.miss(claims);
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
    let Some(observer) = current(stream, claims) else { return run() };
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

    /// Whether it notes its work for a graph, and `other` does not note for the same.
    pub(crate) fn records_apart_from(&self, other: &Self) -> bool {
        let graph = |stream: &Self| stream.recording.as_ref().map(Arc::as_ptr);
        graph(self).is_some() && graph(self) != graph(other)
    }
}
