//! A back end's stream, with its work numbered so that others can wait for part of it.
//!
//! Locks: a thread waits for at most one queue's, and takes a tracker's only after it.

use super::context::Context;
use super::dependencies::DependencyLog;
use super::failures::{HostErrors, Undelivered};
use super::handover::Handover;
use super::launches::{CodeTable, Replay};
use super::mailbox::Mailbox;
use super::opening::ActiveQueues;
use super::prints::{PrintOrder, Prints};
use super::settle::Checkpoint;
use super::weak::Timeline;
use crate::backend::cuda::Cuda;
use crate::backend::{Backend, RawEvent, RawStream, callback};
use crate::error::Result;
use crate::sync::{exclusive, lock, try_lock};
use rustc_hash::FxHashMap;
use std::collections::VecDeque;
use std::sync::{Arc, Mutex, MutexGuard, Weak};

/// The number of a piece of work on its stream, counted from 1.
pub(crate) type Ticket = u64;

const MOST_MARKS: usize = 64;

pub(crate) struct Queue {
    pub(super) timeline: Arc<Timeline>,
    raw: RawStream,
    owner: Owner,
    pub(super) state: Mutex<State>,
    pub(super) print_order: PrintOrder,
    /// Where its opening looks for it while it has work. Nowhere for the default stream.
    active: Weak<ActiveQueues>,
    pub context: Arc<Context>,
}

/// Whose stream a queue's work goes to.
pub(super) enum Owner {
    Terrane,
    /// Another library's, which this handle keeps alive.
    #[cfg(feature = "cudarc-0-19")]
    Other {
        _handle: Box<dyn Send + Sync>,
    },
    /// Another library's while that is adopted, and Terrane's in between.
    Adopter(Handover),
}

pub(super) struct State {
    pub submitted: Ticket,
    /// The work up to this ticket has ended, and its failures have been taken in.
    pub checked: Ticket,
    /// Whether its opening knows that it has work.
    pub is_active: bool,

    /// Events that follow some tickets, in rising order. Reusing one only ever moves it later.
    marks: VecDeque<(Ticket, RawEvent)>,
    /// How far into other queues, by their ids, this one's next work is already ordered.
    followed: FxHashMap<u64, (Weak<Queue>, Ticket)>,
    pub checkpoint: Checkpoint,

    pub mailbox: Option<Mailbox>,
    /// Each of its graphs holds a clone.
    pub graphs: Arc<()>,
    /// The code and the replays of the work that is not checked.
    pub running: CodeTable,
    pub replays: VecDeque<Replay>,
    pub host_errors: HostErrors,
    pub undelivered: Undelivered,
    pub dependencies: DependencyLog,
    pub prints: Prints,
}

impl State {
    pub fn new(queue: Weak<Queue>) -> Self {
        Self {
            submitted: 0,
            checked: 0,
            is_active: false,
            marks: VecDeque::new(),
            followed: FxHashMap::default(),
            checkpoint: Checkpoint::default(),
            mailbox: None,
            graphs: Arc::default(),
            running: CodeTable::with_capacity(16),
            replays: VecDeque::new(),
            host_errors: HostErrors::default(),
            undelivered: Undelivered::default(),
            dependencies: DependencyLog::new(queue),
            prints: Prints::default(),
        }
    }

    #[inline]
    pub fn follows(&self, other: &Timeline, ticket: Ticket) -> bool {
        self.followed.get(&other.id).is_some_and(|(_, until)| *until >= ticket)
    }

    pub fn mark_after(&self, ticket: Ticket) -> Option<(Ticket, RawEvent)> {
        self.marks.get(self.marks.partition_point(|mark| mark.0 < ticket)).copied()
    }
}

impl Queue {
    pub(super) fn new(
        context: &Arc<Context>,
        raw: RawStream,
        owner: Owner,
        active: Weak<ActiveQueues>,
    ) -> Arc<Self> {
        Arc::new_cyclic(|this: &Weak<Self>| Self {
            timeline: Timeline::new(this.clone()),
            raw,
            owner,
            state: State::new(this.clone()).into(),
            print_order: PrintOrder::default(),
            active,
            context: context.clone(),
        })
    }

    #[inline]
    pub fn id(&self) -> u64 {
        self.timeline.id
    }

    #[inline]
    pub fn backend(&self) -> &dyn Backend {
        &*self.context.backend
    }

    /// Whether another library may give it work too.
    pub(super) fn is_foreign(&self) -> bool {
        !matches!(self.owner, Owner::Terrane | Owner::Adopter(_))
    }

    fn handover(&self) -> Option<&Handover> {
        if let Owner::Adopter(handover) = &self.owner { Some(handover) } else { None }
    }

    /// The back end's stream for the next work. The caller holds the lock until it has queued that.
    #[inline]
    pub(super) fn raw(&self) -> RawStream {
        self.handover().map_or(self.raw, Handover::stream)
    }

    /// A stream that follows all the work so far. The caller holds the lock, and may release it before it waits.
    pub(super) fn raw_to_wait_for(&self) -> Result<RawStream> {
        self.handover().map_or(Ok(self.raw), Handover::stream_to_wait_for)
    }

    /// Gives `work` the stream, for a caller that does not hold the lock.
    #[inline]
    pub(super) fn with_raw<R>(&self, work: impl FnOnce(RawStream) -> R) -> Result<R> {
        let _state = self.handover().map(|_| self.lock()).transpose()?;
        Ok(work(self.raw()))
    }

    /// Calls `work` under the lock, if the queue stands for a stream that can be adopted.
    pub(super) fn with_handover(&self, work: impl FnOnce(&Handover) -> Result<()>) -> Result<()> {
        let _state = self.lock()?;
        self.handover().map_or(Ok(()), work)
    }

    /// Whether its work may go into another library's graph.
    pub(super) fn may_be_captured(&self) -> bool {
        // SAFETY: the queue keeps the stream alive.
        let is_capturing = |gpu: Arc<Cuda>| unsafe { gpu.may_be_capturing(self.raw) };
        self.is_foreign() && self.context.backend.clone().gpu().is_some_and(is_capturing)
    }

    #[inline]
    pub(super) fn lock(&self) -> Result<MutexGuard<'_, State>> {
        callback::refuse_inside()?;
        Ok(lock(&self.state))
    }

    pub(super) fn try_lock(&self) -> Option<MutexGuard<'_, State>> {
        if callback::is_inside() { None } else { try_lock(&self.state) }
    }

    /// A ticket for the next work.
    #[inline]
    pub(super) fn take_ticket(self: &Arc<Self>, state: &mut State) -> Ticket {
        if !state.is_active {
            state.is_active = true;
            if let Some(active) = self.active.upgrade() {
                active.insert(self);
            }
        }
        state.submitted += 1;
        state.submitted
    }

    /// A ticket for work that the back end has been given already.
    #[inline]
    pub(super) fn stamp(self: &Arc<Self>) -> Ticket {
        self.take_ticket(&mut lock(&self.state))
    }

    #[inline]
    pub fn is_known_done(&self, ticket: Ticket) -> bool {
        self.timeline.is_known_done(ticket)
    }

    #[inline]
    pub(super) fn set_done(&self, ticket: Ticket) {
        self.timeline.set_done(ticket);
    }

    /// Whether all its work is known to have ended.
    #[inline]
    pub(super) fn is_idle(&self, state: &State) -> bool {
        self.is_known_done(state.submitted)
    }

    /// Records an event after the work so far.
    pub(super) fn mark(&self, state: &mut State) -> Result<(Ticket, RawEvent)> {
        let oldest = state.marks.front().copied();
        let reused = oldest.filter(|mark| state.marks.len() >= MOST_MARKS || self.is_known_done(mark.0));
        let event = reused.map_or_else(|| self.backend().create_event(false), |mark| Ok(mark.1))?;
        // SAFETY: the queue owns both handles.
        let recorded = unsafe { self.backend().record(event, self.raw()) };
        match (&recorded, reused) {
            (Ok(()), Some(_)) => _ = state.marks.pop_front(),
            // SAFETY: nobody else has seen the event.
            (Err(_), None) => unsafe { self.backend().destroy_event(event) },
            _ => {}
        }
        recorded?;
        state.marks.push_back((state.submitted, event));
        Ok((state.submitted, event))
    }

    /// The earliest event that follows `ticket`.
    fn event_after(&self, state: &mut State, ticket: Ticket) -> Result<(Ticket, RawEvent)> {
        state.mark_after(ticket).map_or_else(|| self.mark(state), Ok)
    }

    /// Orders this queue's later work after `other`'s up to `ticket`.
    pub(super) fn follow(&self, other: &Arc<Self>, ticket: Ticket) -> Result<()> {
        let (until, event) = other.event_after(&mut *other.lock()?, ticket)?;
        let mut state = self.lock()?;
        if state.follows(&other.timeline, until) {
            return Ok(());
        }
        // SAFETY: each queue owns its handle.
        unsafe { self.backend().follow(self.raw(), event) }?;
        let followed = &mut state.followed;
        if followed.len() == followed.capacity() {
            followed.retain(|_, (queue, _)| queue.strong_count() > 0);
            followed.reserve(followed.len());
        }
        followed.insert(other.id(), (Arc::downgrade(other), until));
        Ok(())
    }

    /// Whether the work up to `ticket` has ended. Does not wait for it.
    pub(super) fn is_done(&self, ticket: Ticket) -> Result<bool> {
        if self.is_known_done(ticket) { Ok(true) } else { self.poll(&mut *self.lock()?, ticket) }
    }

    /// As [`Queue::is_done`], under the lock.
    pub(super) fn poll(&self, state: &mut State, ticket: Ticket) -> Result<bool> {
        if !self.is_known_done(ticket) {
            let (until, event) = self.event_after(state, ticket)?;
            // SAFETY: the queue owns the event, and the lock keeps it from being reused.
            if unsafe { self.backend().has_happened(event) }? {
                self.set_done(until);
            }
        }
        Ok(self.is_known_done(ticket))
    }
}

/// Its opening has settled it by now.
impl Drop for Queue {
    fn drop(&mut self) {
        self.set_done(Ticket::MAX);
        self.end_leases();
        let is_foreign = self.is_foreign();
        let backend = &self.context.backend;
        let state = exclusive(&mut self.state);
        let events = state.marks.iter().map(|mark| mark.1).chain(state.checkpoint.event());
        // SAFETY: the queue owns the handles.
        unsafe {
            events.for_each(|event| backend.destroy_event(event));
            if !is_foreign {
                backend.destroy_stream(self.raw);
            }
        }
    }
}
