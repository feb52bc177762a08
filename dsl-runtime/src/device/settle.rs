//! Waiting for a stream's work, and settling it: taking in its failures, carrying their poison on, and
//! writing out its prints.
//!
//! That a stream has no fault shows in host memory at any time. But records can be read only while no
//! kernel writes them, so a stream that has some must first be idle.

use super::dependencies::Writer;
use super::prints::Batch;
use super::queue::{Queue, State, Ticket};
use crate::backend::RawEvent;
use crate::error::Result;
use crate::sync::lock;
use std::sync::{Arc, MutexGuard};

/// A stream that nobody waits for settles what has ended after this many tickets and logged inputs.
const CHECKPOINT_INTERVAL: u64 = 4096;
/// Past this many tickets that have ended but cannot be settled while the stream is busy, a launch waits.
const MOST_UNSETTLED: u64 = 1 << 18;
/// The most bytes of prints that the wait for an event leaves on a busy stream.
const MOST_PRINTS_LEFT: usize = 1 << 20;
/// How often a thread that needs the stream idle lets others add work, before it keeps them out.
const UNLOCKED_WAITS: usize = 3;

/// Whether settling may wait for later work than was asked about, in order to read records.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Blocking {
    Allowed,
    Never,
}

enum Progress {
    Settled,
    /// The stream has faults, and is busy.
    Blocked,
    /// This work of another stream must be settled first.
    Needs(Writer),
}

/// Finds out how far the work has got, with an event that nothing else moves.
#[derive(Default)]
pub(super) struct Checkpoint {
    event: Option<RawEvent>,
    /// The ticket that the event follows, until it is seen to have happened.
    awaited: Option<Ticket>,
    /// The stream's [`State::load`] at the last checkpoint or wait.
    load: u64,
}

impl Checkpoint {
    pub fn event(&self) -> Option<RawEvent> {
        self.event
    }
}

impl State {
    /// Grows with the memory that unsettled work takes.
    #[inline]
    fn load(&self) -> u64 {
        self.submitted + self.dependencies.inputs
    }

    #[inline]
    pub fn needs_checkpoint(&self) -> bool {
        self.load() - self.checkpoint.load >= CHECKPOINT_INTERVAL
    }
}

impl Queue {
    /// Waits for all the work so far, another library's too, and settles it.
    pub(super) fn drain(&self) -> Result<()> {
        let state = self.lock()?;
        let submitted = state.submitted;
        let raw = self.raw_to_wait_for()?;
        drop(state);
        // SAFETY: the queue owns the stream.
        unsafe { self.backend().wait_for_stream(raw) }?;
        self.settle(submitted, Blocking::Allowed)
    }

    /// Whether some work has failed by now, of which `synchronize` has yet to tell.
    pub(super) fn has_failure(&self) -> Result<bool> {
        let state = self.lock()?;
        let has_faults = state.mailbox.as_ref().is_some_and(|mailbox| mailbox.has_faults());
        Ok(has_faults || !state.undelivered.is_empty() || !lock(&state.host_errors).is_empty())
    }

    /// Waits for the work up to `ticket`, and settles it.
    pub(super) fn wait_for(&self, ticket: Ticket) -> Result<()> {
        if self.is_known_done(ticket) {
            self.backend().check()?;
            return self.settle(ticket, Blocking::Allowed);
        }
        let mark = self.lock()?.mark_after(ticket);
        let Some((until, event)) = mark else { return self.drain() };
        // SAFETY: the queue owns the event.
        unsafe { self.backend().wait_for_event(event) }?;
        self.settle(until, Blocking::Allowed)
    }

    /// Waits until the work up to `ticket` is known to be clean or poisoned.
    pub(super) fn resolve(&self, ticket: Ticket) -> Result<()> {
        self.wait_for(ticket)?;
        self.settle_with_inputs(ticket, Blocking::Allowed, Blocking::Allowed)
    }

    /// Fails with the oldest failure that no `synchronize` has returned.
    pub(super) fn deliver_failure(&self) -> Result<()> {
        let oldest = self.lock()?.undelivered.pop();
        oldest.map_or(Ok(()), |failure| Err(failure.report()))
    }

    /// Settles the work up to `ended`. It never waits for another stream, and so may leave poison pending.
    pub(super) fn settle(&self, ended: Ticket, blocking: Blocking) -> Result<()> {
        self.settle_with_inputs(ended, blocking, Blocking::Never)?;
        self.print_order.wait();
        Ok(())
    }

    /// A depth-first search of the streams that the work read from. It holds one lock at a time.
    fn settle_with_inputs(&self, ended: Ticket, own: Blocking, others: Blocking) -> Result<()> {
        let mut inputs: Vec<(Arc<Self>, Ticket)> = Vec::new();
        loop {
            let progress = match (inputs.last(), others) {
                (None, _) => self.settle_alone(self.lock()?, ended, own)?,
                (Some((queue, ticket)), Blocking::Allowed) => {
                    queue.settle_alone(queue.lock()?, *ticket, others)?
                }
                (Some((queue, ticket)), Blocking::Never) => match queue.try_lock() {
                    Some(state) => queue.settle_alone(state, *ticket, others)?,
                    None => Progress::Blocked,
                },
            };
            match progress {
                Progress::Needs(input) => {
                    inputs.extend(input.pending_on().map(|queue| (queue, input.ticket)))
                }
                Progress::Settled if inputs.pop().is_some() => {}
                Progress::Settled | Progress::Blocked => return Ok(()),
            }
        }
    }

    fn settle_alone<'a>(
        &'a self,
        state: MutexGuard<'a, State>,
        ended: Ticket,
        blocking: Blocking,
    ) -> Result<Progress> {
        self.set_done(ended);
        let state = self.check_for_failures(state, ended, blocking)?;
        let (mut guard, batch) = self.take_prints(state, blocking)?;
        let state = &mut *guard;
        let progress = match state.dependencies.propagate(ended.min(state.checked), state.submitted) {
            Some(input) => Progress::Needs(input),
            None if state.checked < ended => Progress::Blocked,
            None => Progress::Settled,
        };
        let mut returned = Ok(());
        if state.checked == state.submitted {
            state.checkpoint.load = state.load();
            returned = self.return_surplus(state);
        }
        if let Some(batch) = batch {
            let turn = self.print_order.take_turn();
            drop(guard);
            self.print_order.write(batch, turn);
        }
        returned.map(|()| progress)
    }

    /// Learns whether the stream is idle, or waits until it is.
    pub(super) fn seek_idle<'a>(
        &'a self,
        mut state: MutexGuard<'a, State>,
        blocking: Blocking,
    ) -> Result<MutexGuard<'a, State>> {
        if blocking == Blocking::Never {
            let submitted = state.submitted;
            return self.poll(&mut state, submitted).map(|_| state);
        }
        let wait = |raw, submitted| {
            // SAFETY: the queue owns the stream.
            unsafe { self.backend().wait_for_stream(raw) }.map(|()| self.set_done(submitted))
        };
        for _ in 0..UNLOCKED_WAITS {
            if self.is_idle(&state) {
                return Ok(state);
            }
            let submitted = state.submitted;
            let raw = self.raw_to_wait_for()?;
            drop(state);
            wait(raw, submitted)?;
            state = self.lock()?;
        }
        wait(self.raw(), state.submitted).map(|()| state)
    }

    /// The prints of the work that has been checked, if there are any and they can be read.
    #[inline]
    fn take_prints<'a>(
        &'a self,
        mut state: MutexGuard<'a, State>,
        blocking: Blocking,
    ) -> Result<(MutexGuard<'a, State>, Option<Batch>)> {
        if !state.prints.are_due(state.checked) {
            return Ok((state, None));
        }
        if state.prints.has_buffer() {
            state = self.seek_idle(state, Blocking::Never)?;
            if blocking == Blocking::Allowed && !self.is_idle(&state) && self.printed_bytes(&mut state)? > 0 {
                state = self.seek_idle(state, blocking)?;
            }
            if !self.is_idle(&state) {
                return Ok((state, None));
            }
            self.return_print_buffer(&mut state)?;
        }
        let batch = state.prints.take();
        Ok((state, Some(batch)))
    }

    /// Looks past the stream's queued work, so that kernels which could print but do not hold no wait up.
    fn printed_bytes(&self, state: &mut State) -> Result<usize> {
        let Some(mailbox) = &mut state.mailbox else { return Ok(0) };
        let side = self.backend().create_stream()?;
        let reports = mailbox.read_reports(side);
        // SAFETY: the stream was made just now.
        unsafe { self.backend().destroy_stream(side) };
        Ok(state.prints.bytes_on_host().saturating_add(reports?.print_used as usize))
    }

    /// For a wait that leaves the prints of a busy stream where they are. If the stream is busy at every such
    /// wait they would fill its buffer, so once there are many this waits for the later work too.
    pub(super) fn drain_if_much_is_printed(&self) -> Result<()> {
        let mut state = self.lock()?;
        let is_much = state.prints.has_buffer() && self.printed_bytes(&mut state)? > MOST_PRINTS_LEFT;
        drop(state);
        if is_much { self.drain() } else { Ok(()) }
    }

    /// Settles what has ended, so that a program that never waits does not grow without bound.
    #[cold]
    pub(super) fn checkpoint(&self) -> Result<()> {
        let mut state = self.lock()?;
        state.checkpoint.load = state.load();
        let mut ended = self.poll_checkpoint(&mut state)?;
        if state.checkpoint.awaited.is_none() {
            let event = state.checkpoint.event.map_or_else(|| self.backend().create_event(false), Ok)?;
            state.checkpoint.event = Some(event);
            // SAFETY: the queue owns both handles.
            unsafe { self.backend().record(event, self.raw()) }?;
            state.checkpoint.awaited = Some(state.submitted);
            ended = self.poll_checkpoint(&mut state)?.or(ended);
        }
        let Some(ended) = ended else { return Ok(()) };
        drop(state);
        self.settle_with_inputs(ended, Blocking::Never, Blocking::Never)?;
        let resolved = self.lock()?.dependencies.resolved();
        if ended.saturating_sub(resolved) > MOST_UNSETTLED { self.resolve(ended) } else { Ok(()) }
    }

    /// The ticket that the checkpoint's event follows, if it has happened.
    fn poll_checkpoint(&self, state: &mut State) -> Result<Option<Ticket>> {
        let Checkpoint { event: Some(event), awaited: Some(_), .. } = state.checkpoint else {
            return Ok(None);
        };
        // SAFETY: the queue owns the event, and the lock keeps it from being recorded.
        let has_happened = unsafe { self.backend().has_happened(event) }?;
        Ok(state.checkpoint.awaited.take_if(|_| has_happened))
    }
}
