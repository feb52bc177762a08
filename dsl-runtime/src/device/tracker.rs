//! What each block of memory carries: its [`Uses`] for ordering, its [`Lineage`] for poison, its
//! [`ReplayLock`] for graphs, and its [`CaptureMarks`] for other libraries' graphs.

use super::capture_marks::CaptureMarks;
use super::claim::Touch;
use super::dependencies::{DependencyLog, Status};
use super::lineage::Lineage;
use super::queue::{Queue, State, Ticket};
use super::replay_lock::{HostGuard, ReplayLock};
use super::uses::{Use, UseList, Uses};
use crate::backend::callback;
use crate::error::Result;
use smallvec::SmallVec;
use std::sync::Arc;

/// After a use that crossed streams, this many are each followed by an event at once. An event that is
/// recorded only on demand would also cover later work, and so keep copies from overlapping kernels.
const EAGER_EVENTS: u8 = 8;

#[derive(Default)]
pub(crate) struct Tracker {
    /// Held for moments only. Releasing a spin lock is a plain store, which every launch feels.
    history: spin::mutex::SpinMutex<History, spin::relax::Yield>,
    pub replay_lock: ReplayLock,
    pub captures: CaptureMarks,
}

/// Under one lock, as a launch needs both.
#[derive(Default)]
struct History {
    uses: Uses,
    eager_events: u8,
    lineage: Lineage,
    writes: u64,
    /// Those that were only noted for a graph.
    noted_writes: u64,
}

/// What [`Tracker::add_use`] finds for all the claims of one piece of work.
#[derive(Default)]
pub(super) struct Admission {
    /// Whether an event should follow the work.
    pub wants_event: bool,
    /// The queue must first be made to wait for these. A use that conflicts with one was not added.
    pub unordered: UseList,
}

/// What queued work does.
impl Tracker {
    /// For memory whose first use is the work with this ticket.
    #[inline]
    pub(super) fn first_used(queue: &Arc<Queue>, ticket: Ticket, touch: Touch) -> Self {
        let uses = Uses::starting_with(Use::new(queue, ticket, touch));
        Self { history: History { uses, ..History::default() }.into(), ..Self::default() }
    }

    /// Adds a use by the queue's newest work, and logs what that reads.
    #[inline(always)]
    pub(super) fn add_use(
        &self,
        queue: &Arc<Queue>,
        state: &mut State,
        touch: Touch,
        admission: &mut Admission,
    ) {
        let Some(touch) = touch.tracked() else { return };
        let history = &mut *self.history.lock();
        let found_before = admission.unordered.len();
        history.uses.for_each_conflict(touch, |old| {
            if !old.is_on(queue) && !old.is_known_done() {
                history.eager_events = EAGER_EVENTS;
                if !state.follows(&old.timeline, old.ticket) {
                    admission.unordered.push(old.clone());
                }
            }
        });
        if admission.unordered.len() > found_before {
            return;
        }
        let ticket = state.submitted;
        history.uses.add(queue, ticket, touch);
        history.writes += u64::from(touch.writes());
        if touch.reads() {
            history.lineage.visit(touch, |input| state.dependencies.add_input(ticket, input));
        }
        admission.wants_event |= history.eager_events > 0;
        history.eager_events = history.eager_events.saturating_sub(1);
    }

    /// Counts a use that is noted for a graph.
    pub(super) fn note_use(&self, touch: Touch) {
        self.history.lock().noted_writes += u64::from(touch.writes());
    }

    /// Logs that the work `ticket` reads a range, whose use has been added.
    pub(super) fn log_read(&self, touch: Touch, log: &mut DependencyLog, ticket: Ticket) {
        if let Some(touch) = touch.tracked() {
            self.history.lock().lineage.visit(touch, |input| log.add_input(ticket, input));
        }
    }

    /// Notes a write by work that may fail, or whose inputs may be poisoned.
    #[inline]
    pub(super) fn set_writer(&self, touch: Touch, log: &DependencyLog, ticket: Ticket) {
        if let Some(touch) = touch.tracked() {
            self.history.lock().lineage.set_writer(touch, log, ticket);
        }
    }

    /// Notes a write of clean data.
    #[inline]
    pub fn set_clean(&self, touch: Touch) {
        if let Some(touch) = touch.tracked() {
            self.history.lock().lineage.set_clean(touch);
        }
    }

    /// The uses that may not have ended, of memory that gets no more.
    pub fn last_uses(&mut self) -> UseList {
        std::mem::take(&mut self.history.get_mut().uses).into_unfinished()
    }
}

/// What the host does.
impl Tracker {
    /// Waits until the host may do `touch`.
    pub fn wait(&self, touch: Touch) -> Result<HostGuard<'_>> {
        callback::refuse_inside()?;
        self.replay_lock.refuse_recorded()?;
        let guard = self.replay_lock.lock_for_host();
        self.history.lock().writes += u64::from(touch.writes());
        self.wait_for_conflicts(touch).map(|()| guard)
    }

    /// Grows whenever work or the host may write the memory. For work in a graph, so it does when a write is noted there.
    pub fn writes(&self, is_for_graph: bool) -> u64 {
        let history = self.history.lock();
        history.writes + if is_for_graph { history.noted_writes } else { 0 }
    }

    /// Waits for every use of borrowed memory, and lets no graph use it again.
    pub fn end(&self) -> Result<()> {
        let guard = self.replay_lock.lock_for_host();
        guard.set_moved();
        self.wait_for_conflicts(Touch::ALL)
    }

    pub(super) fn wait_for_conflicts(&self, touch: Touch) -> Result<()> {
        let Some(touch) = touch.tracked() else { return Ok(()) };
        let mut conflicts = UseList::new();
        self.history.lock().uses.for_each_conflict(touch, |old| conflicts.push(old.clone()));
        // One stream's failure must not end the wait for the others.
        let outcomes: SmallVec<[_; 4]> = conflicts.iter().map(Use::wait).collect();
        outcomes.into_iter().collect()
    }

    /// Fails with the fault that poisoned a range, if one did. Waits for the work that wrote it.
    pub fn check_poison(&self, touch: Touch) -> Result<()> {
        let Some(touch) = touch.tracked() else { return Ok(()) };
        let mut writers = SmallVec::<[_; 2]>::new();
        self.history.lock().lineage.visit(touch, |writer| {
            let status = writer.status();
            if status != Status::Clean {
                writers.push(writer.clone());
            }
            status
        });
        for writer in writers {
            if let Some(queue) = writer.pending_on() {
                queue.resolve(writer.ticket)?;
            }
            if let Some(failure) = writer.poison() {
                return Err(failure.report());
            }
        }
        Ok(())
    }

    /// Makes exactly this range readable again.
    pub fn clear_poison(&self, touch: Touch) {
        if let Some(touch) = touch.tracked() {
            self.history.lock().lineage.clear(touch);
        }
    }

    /// Gives memory that holds a copy of a range of `old`, at the address `to`, whatever poisons that.
    pub fn inherit_poison(&self, old: &Self, from: Touch, to: u64) {
        let lineage = old.history.lock().lineage.moved(from, to);
        self.history.lock().lineage = lineage;
    }
}
