//! A back end's stream, with its work numbered so that others can wait for part of it.
//!
//! Locks: a thread holds at most one queue's, and takes a tracker's only after it.

use super::context::Context;
use super::ledger::{Ledger, Mailbox};
use super::lineage::{Settle, Ticket};
use crate::backend::{Backend, RawEvent, RawStream, callback};
use crate::error::Result;
use crate::sync::{exclusive, lock};
use std::collections::VecDeque;
use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::{Acquire, Relaxed, Release};
use std::sync::{Arc, Mutex, MutexGuard, Weak};

const MOST_MARKS: usize = 64;

pub(crate) struct Queue {
    pub id: u64,
    pub raw: RawStream,
    /// Another library's stream, which is its to destroy.
    foreign: Option<Box<dyn Send + Sync>>,
    /// The work up to this ticket is known to have ended.
    completed: AtomicU64,
    state: Mutex<State>,
    pub context: Arc<Context>,
}

pub(super) struct State {
    pub submitted: Ticket,
    pub ledger: Ledger,
    /// Events that follow some tickets, in rising order. Reusing one only ever moves it later.
    marks: VecDeque<(Ticket, RawEvent)>,
    /// How far into other queues this one's next work is already ordered.
    followed: Vec<(Weak<Queue>, Ticket)>,
}

impl State {
    #[inline]
    pub fn follows(&self, other: &Arc<Queue>, ticket: Ticket) -> bool {
        self.followed.iter().any(|(queue, until)| queue.as_ptr() == Arc::as_ptr(other) && *until >= ticket)
    }

    fn mark_after(&self, ticket: Ticket) -> Option<(Ticket, RawEvent)> {
        self.marks.get(self.marks.partition_point(|mark| mark.0 < ticket)).copied()
    }
}

impl Queue {
    pub fn new(context: &Arc<Context>) -> Result<Arc<Self>> {
        Ok(Self::around(context, context.backend.create_stream()?, None))
    }

    pub fn around(
        context: &Arc<Context>,
        raw: RawStream,
        foreign: Option<Box<dyn Send + Sync>>,
    ) -> Arc<Self> {
        static MADE: AtomicU64 = AtomicU64::new(0);
        Arc::new_cyclic(|this: &Weak<Self>| {
            let ledger = Ledger::new(this.clone());
            let state = State { submitted: 0, ledger, marks: VecDeque::new(), followed: Vec::new() };
            let id = MADE.fetch_add(1, Relaxed);
            Self { id, raw, foreign, completed: 0.into(), state: state.into(), context: context.clone() }
        })
    }

    #[inline]
    pub fn backend(&self) -> &dyn Backend {
        &*self.context.backend
    }

    #[inline]
    pub(super) fn lock(&self) -> Result<MutexGuard<'_, State>> {
        callback::refuse_inside()?;
        Ok(lock(&self.state))
    }

    /// A ticket for work that the back end has been given already.
    #[inline]
    pub(super) fn stamp(&self) -> Ticket {
        let mut state = lock(&self.state);
        state.submitted += 1;
        state.submitted
    }

    /// Gives the stream what its kernels report through.
    #[inline]
    pub(super) fn open_mailbox(&self, state: &mut State) -> Result<()> {
        if state.ledger.mailbox.is_none() {
            let spare = lock(&self.context.spare_mailboxes).pop();
            state.ledger.mailbox = Some(spare.map_or_else(|| Mailbox::new(&self.context.backend), Ok)?);
        }
        Ok(())
    }

    #[inline]
    pub fn is_known_done(&self, ticket: Ticket) -> bool {
        self.completed.load(Acquire) >= ticket
    }

    /// Records an event after the work so far.
    pub(super) fn mark(&self, state: &mut State) -> Result<(Ticket, RawEvent)> {
        let oldest = state.marks.front().copied();
        let reused = oldest.filter(|mark| state.marks.len() >= MOST_MARKS || self.is_known_done(mark.0));
        let event = reused.map_or_else(|| self.backend().create_event(false), |mark| Ok(mark.1))?;
        // SAFETY: the queue owns both handles.
        let recorded = unsafe { self.backend().record(event, self.raw) };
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
        // SAFETY: each queue owns its handle.
        unsafe { self.backend().follow(self.raw, event) }?;
        state.followed.retain(|(queue, old)| {
            queue.strong_count() > 0 && (queue.as_ptr() != Arc::as_ptr(other) || *old > until)
        });
        state.followed.push((Arc::downgrade(other), until));
        Ok(())
    }

    /// Whether the work up to `ticket` has ended. Does not wait.
    pub(super) fn is_done(&self, ticket: Ticket) -> Result<bool> {
        if !self.is_known_done(ticket) {
            let mut state = self.lock()?;
            let (until, event) = self.event_after(&mut state, ticket)?;
            // SAFETY: the queue owns the event, and the lock keeps it from being reused.
            if unsafe { self.backend().has_happened(event) }? {
                self.completed.fetch_max(until, Release);
            }
        }
        Ok(self.is_known_done(ticket))
    }

    /// Waits for all the work so far, another library's too, and settles it.
    pub(super) fn drain(&self) -> Result<()> {
        let submitted = self.lock()?.submitted;
        // SAFETY: the queue owns the stream.
        unsafe { self.backend().wait_for_stream(self.raw) }?;
        self.settle_ended(submitted)
    }

    /// Notes that the work up to `ticket` has ended, and settles it unless that means waiting for later work.
    pub(super) fn reached(&self, ticket: Ticket) -> Result<()> {
        self.completed.fetch_max(ticket, Release);
        let state = self.lock()?;
        if state.submitted > ticket && state.ledger.has_news() {
            return Ok(());
        }
        drop(state);
        self.settle_ended(ticket)
    }

    /// Writes out the prints of work that has ended, and learns its fate.
    pub(super) fn settle_ended(&self, ticket: Ticket) -> Result<()> {
        self.completed.fetch_max(ticket, Release);
        let mut state = self.lock()?;
        if !state.ledger.has_news() {
            state.ledger.passed(ticket);
            return Ok(());
        }
        // Records can be read only when no kernel writes them, so the lock keeps new work out.
        let submitted = state.submitted;
        // SAFETY: the queue owns the stream.
        unsafe { self.backend().wait_for_stream(self.raw) }?;
        self.completed.fetch_max(submitted, Release);
        state.ledger.read_news(self.raw, submitted)
    }
}

impl Settle for Queue {
    fn settle(&self, ticket: Ticket) -> Result<()> {
        if self.is_known_done(ticket) {
            return self.backend().check().and_then(|()| self.settle_ended(ticket));
        }
        let mark = self.lock()?.mark_after(ticket);
        let Some((until, event)) = mark else { return self.drain() };
        // SAFETY: the queue owns the event.
        unsafe { self.backend().wait_for_event(event) }?;
        self.settle_ended(until)
    }
}

/// Its opening has drained it by now.
impl Drop for Queue {
    fn drop(&mut self) {
        let (state, backend) = (exclusive(&mut self.state), &self.context.backend);
        if !state.ledger.has_news() {
            lock(&self.context.spare_mailboxes).extend(state.ledger.mailbox.take());
        }
        // SAFETY: the queue owns the handles.
        unsafe {
            state.marks.iter().for_each(|mark| backend.destroy_event(mark.1));
            if self.foreign.is_none() {
                backend.destroy_stream(self.raw);
            }
        }
    }
}
