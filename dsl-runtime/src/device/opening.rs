//! One opening of a device: the streams that its `synchronize` waits for.
//!
//! When it closes, or the process exits, its work ends first, so that no print or fault goes unseen.

use super::adoption::AdoptedQueues;
use super::captured::CapturedLaunches;
use super::context::{Context, Lease};
use super::profiler::Profiler;
use super::queue::{Owner, Queue, Ticket};
use super::retire;
use super::settle::Blocking;
use crate::backend::{RawStream, callback};
use crate::compiler::prints_profile;
use crate::error::Result;
use crate::output;
use crate::sync::lock;
use std::collections::BTreeMap;
use std::sync::{Arc, Mutex, OnceLock, Weak};

/// The default stream gets most launches, and its log starts with room for those between two waits.
const DEFAULT_STREAM_EDGES: usize = 1024;

pub(super) struct Opening {
    pub default: Arc<Queue>,
    others: Arc<ActiveQueues>,
    pub adopted: AdoptedQueues,
    pub captured: Arc<CapturedLaunches>,
    pub profiler: Arc<Profiler>,
    /// Absent for the opening that cached resources use.
    lease: Option<Arc<Lease>>,
}

/// An opening's other streams that may have work, prints or failures, dropped ones too. A stream joins when
/// it is given work, so an idle one costs `synchronize` nothing.
#[derive(Default)]
pub(super) struct ActiveQueues(Mutex<ActiveList>);

#[derive(Default)]
struct ActiveList {
    queues: BTreeMap<u64, Arc<Queue>>,
    /// Those that left `queues` with failures that `synchronize` has yet to return. It need not wait for them.
    failed: BTreeMap<u64, Arc<Queue>>,
    /// The size at which dropped streams are next looked for.
    sweep_at: usize,
}

static OPEN: Mutex<Vec<Weak<Opening>>> = Mutex::new(Vec::new());

/// The process that opened a device. A forked child cannot use its parent's.
static PROCESS: OnceLock<u32> = OnceLock::new();

impl Opening {
    pub fn new(context: &Arc<Context>, lease: Option<Arc<Lease>>) -> Result<Arc<Self>> {
        let profiler = Arc::new(Profiler::new(prints_profile()?));
        let default = Queue::new(context, context.backend.create_stream()?, Owner::Terrane, Weak::new());
        lock(&default.state).dependencies.reserve(DEFAULT_STREAM_EDGES);
        let opening = Arc::new(Self {
            default,
            others: Arc::default(),
            adopted: AdoptedQueues::default(),
            captured: CapturedLaunches::new(&context.backend),
            profiler,
            lease,
        });
        // Handlers run newest first, so each back end's own must be registered before one of ours.
        static HOOKS: [OnceLock<()>; 2] = [const { OnceLock::new() }; 2];
        PROCESS.get_or_init(std::process::id);
        let is_gpu = context.backend.properties().ordinal.is_some();
        // SAFETY: `at_exit` does not unwind, and may run twice.
        HOOKS[usize::from(is_gpu)].get_or_init(|| _ = unsafe { libc::atexit(at_exit) });
        let mut open = lock(&OPEN);
        if open.len() == open.capacity() {
            open.retain(|opening| opening.strong_count() > 0);
            let live = open.len();
            open.reserve(live);
        }
        open.push(Arc::downgrade(&opening));
        Ok(opening)
    }

    /// A queue for a new stream.
    pub fn new_queue(&self, raw: RawStream, owner: Owner) -> Arc<Queue> {
        self.others.sweep();
        let queue = Queue::new(&self.default.context, raw, owner, Arc::downgrade(&self.others));
        if queue.is_foreign() {
            queue.stamp();
        }
        queue
    }

    /// Stops keeping a stream that has been waited for, so that it goes with its last handle.
    #[inline]
    pub fn release_if_spent(&self, queue: &Arc<Queue>) {
        if !Arc::ptr_eq(queue, &self.default) {
            self.others.remove_if_spent(queue.clone());
        }
    }

    #[inline]
    pub fn is_keeper(&self) -> bool {
        self.lease.is_none()
    }

    /// Other libraries' graphs are waited for only `with_replays`.
    pub fn synchronize(&self, with_replays: bool) -> Result<()> {
        let others = self.others.busy();
        let drained = std::iter::once(&self.default).chain(&others).try_for_each(|queue| queue.drain());
        if !callback::is_inside() {
            retire::run_due();
        }
        drained?;
        if with_replays {
            self.captured.settle()?;
        }
        let delivered = self.deliver_failure(&others);
        for queue in others {
            self.others.remove_if_spent(queue);
        }
        self.default.context.leases.trim();
        delivered
    }

    fn deliver_failure(&self, busy: &[Arc<Queue>]) -> Result<()> {
        self.default.deliver_failure()?;
        self.others.deliver_failure_of_idle()?;
        busy.iter().try_for_each(|queue| queue.deliver_failure())?;
        self.captured.pop_failure().map_or(Ok(()), |failure| Err(failure.report()))
    }

    /// Whether some work has failed by now, of which `synchronize` has yet to tell.
    pub fn has_failure(&self) -> Result<bool> {
        for queue in std::iter::once(&self.default).chain(&self.others.all()) {
            if queue.has_failure()? {
                return Ok(true);
            }
        }
        Ok(self.captured.has_failure())
    }
}

impl ActiveQueues {
    /// The caller holds the queue's lock.
    pub fn insert(&self, queue: &Arc<Queue>) {
        lock(&self.0).queues.insert(queue.id(), queue.clone());
    }

    /// Those that may have work or prints, oldest first.
    fn busy(&self) -> Vec<Arc<Queue>> {
        lock(&self.0).queues.values().cloned().collect()
    }

    fn all(&self) -> Vec<Arc<Queue>> {
        let list = lock(&self.0);
        list.failed.values().chain(list.queues.values()).cloned().collect()
    }

    fn first_failed(&self) -> Option<Arc<Queue>> {
        lock(&self.0).failed.values().next().cloned()
    }

    fn deliver_failure_of_idle(&self) -> Result<()> {
        while let Some(queue) = self.first_failed() {
            let mut state = queue.lock()?;
            let oldest = state.undelivered.pop();
            if state.undelivered.is_empty() {
                lock(&self.0).failed.remove(&queue.id());
            }
            drop(state);
            if let Some(failure) = oldest {
                return Err(failure.report());
            }
        }
        Ok(())
    }

    /// Lets go of dropped streams whose work has ended. It looks only when the list has doubled.
    fn sweep(&self) {
        let mut list = lock(&self.0);
        if list.queues.len() < list.sweep_at {
            return;
        }
        list.sweep_at = 2 * list.queues.len();
        let dropped: Vec<_> =
            list.queues.values().filter(|queue| Arc::strong_count(queue) == 1).cloned().collect();
        drop(list);
        for queue in dropped {
            if settle_if_idle(&queue).is_ok() {
                self.remove_if_spent(queue);
            }
        }
    }

    /// Removes a stream that has nothing left to run or to print.
    fn remove_if_spent(&self, queue: Arc<Queue>) {
        // The list and this function each hold one.
        let may_get_foreign_work = queue.is_foreign() && Arc::strong_count(&queue) > 2;
        let Some(mut state) = queue.try_lock() else { return };
        let is_spent = state.dependencies.resolved() >= state.submitted
            && !state.prints.are_due(Ticket::MAX)
            && queue.print_order.is_idle();
        if is_spent && !may_get_foreign_work {
            state.is_active = false;
            let mut list = lock(&self.0);
            list.queues.remove(&queue.id());
            if state.undelivered.is_empty() {
                list.failed.remove(&queue.id());
            } else {
                list.failed.insert(queue.id(), queue.clone());
            }
            list.sweep_at = list.sweep_at.min(2 * list.queues.len());
        }
    }
}

fn settle_if_idle(queue: &Queue) -> Result<()> {
    let submitted = queue.lock()?.submitted;
    if queue.is_done(submitted)? { queue.settle(submitted, Blocking::Never) } else { Ok(()) }
}

/// Ends a stream's work, and prints the failures that no call has returned.
fn close(queue: &Queue) {
    let _ = queue.drain();
    while let Some(failure) = queue.lock().ok().and_then(|mut state| state.undelivered.pop()) {
        failure.warn_if_unreported();
    }
}

/// As [`close`], for the replays of other libraries' graphs.
fn close_captured(launches: &CapturedLaunches) {
    let _ = launches.settle();
    while let Some(failure) = launches.pop_failure() {
        failure.warn_if_unreported();
    }
}

impl Drop for Opening {
    fn drop(&mut self) {
        let mut queues = self.others.all();
        queues.insert(0, self.default.clone());
        let lease = self.lease.take();
        let profiler = self.profiler.clone();
        let captured = self.captured.clone();
        let adopted = std::mem::take(&mut self.adopted);
        let finish = move || {
            queues.iter().for_each(|queue| close(queue));
            close_captured(&captured);
            drop(adopted);
            profiler.close(queues[0].backend().properties());
            // Buffers of other openings may hold what these streams wrote.
            for queue in &queues {
                let submitted = lock(&queue.state).submitted;
                let _ = queue.resolve(submitted);
            }
            queues[0].context.leases.trim();
            drop(lease);
        };
        if callback::is_inside() { retire::after(Default::default(), finish) } else { finish() }
    }
}

extern "C" fn at_exit() {
    if PROCESS.get() != Some(&std::process::id()) {
        return;
    }
    retire::stop();
    let open: Vec<_> = lock(&OPEN).iter().filter_map(Weak::upgrade).collect();
    for opening in open {
        close(&opening.default);
        opening.others.all().iter().for_each(|queue| close(queue));
        close_captured(&opening.captured);
        opening.profiler.close(opening.default.backend().properties());
    }
    output::flush_at_exit();
}
