//! Queues work after the uses that it conflicts with, and notes what it reads and writes.

use super::cache;
use super::claim::{Claim, Touch};
use super::dependencies::DependencyLog;
use super::queue::{Queue, State, Ticket};
use super::recording::Step;
use super::tracker::{Admission, Tracker};
use super::uses::UseList;
use crate::error::Result;
use std::sync::{Arc, MutexGuard};

/// Work that must wait for more uses than this first asks whether they have ended.
const MOST_FOLLOWED_BLINDLY: usize = 8;

/// How work can poison what it writes, besides by reading poison.
#[derive(Clone, Copy)]
pub(super) enum Work<'a> {
    /// A copy, a fill, or another library's work.
    Infallible,
    /// A kernel, or host work.
    Fallible,
    /// A graph's steps, which take the tickets after the replay's own. Each counts as if it were queued alone.
    Replay(&'a [Step]),
}

impl Queue {
    /// Runs `enqueue`, which gives the back end its work, with the queue locked and ordered after every
    /// conflicting use. With one stream that is waited for, this makes no driver call of its own.
    #[inline]
    pub(super) fn submit<R>(
        self: &Arc<Self>,
        claims: &[Claim<'_>],
        work: Work<'_>,
        enqueue: impl FnOnce(&mut State, Ticket) -> Result<R>,
    ) -> Result<R> {
        for claim in claims {
            self.context.require_same(claim.context, "a buffer")?;
            claim.tracker.captures.refuse_live_use()?;
        }
        let (mut state, wants_event) = self.lock_ordered(claims)?;
        let ticket = state.submitted;
        let outcome = enqueue(&mut state, ticket);
        let was_queued = outcome.is_ok();
        match work {
            Work::Replay(steps) => log_replay(&mut state, steps, was_queued),
            Work::Fallible | Work::Infallible => {
                let touches = claims.iter().map(|claim| (claim.tracker, claim.touch));
                let can_fail = matches!(work, Work::Fallible);
                log_writes(&mut state.dependencies, ticket, touches, can_fail, was_queued);
            }
        }
        if wants_event {
            // Without it, whoever needs an event records one later.
            let _ = self.mark(&mut state);
        }
        // Kernels stay loaded until they are settled, which a program that never waits would put off for long.
        let is_crowded = state.running.len().max(state.prints.loaded()) > cache::CAPACITY;
        let needs_checkpoint = state.needs_checkpoint();
        drop(state);
        // An error here must not say that the work was not queued. The next wait meets the same one.
        if is_crowded {
            let _ = self.drain();
        } else if needs_checkpoint {
            let _ = self.checkpoint();
        }
        outcome
    }

    /// Locks the queue, with the claims added under a new ticket. Says whether an event should follow the work.
    #[inline(always)]
    fn lock_ordered(self: &Arc<Self>, claims: &[Claim<'_>]) -> Result<(MutexGuard<'_, State>, bool)> {
        loop {
            let mut state = self.lock()?;
            self.take_ticket(&mut state);
            let mut admission = Admission::default();
            for claim in claims {
                claim.tracker.add_use(self, &mut state, claim.touch, &mut admission);
            }
            if admission.unordered.is_empty() {
                return Ok((state, admission.wants_event));
            }
            // The ticket stays, with no work. Two queues are never locked at once.
            drop(state);
            self.follow_all(&admission.unordered)?;
        }
    }

    #[cold]
    fn follow_all(&self, uses: &UseList) -> Result<()> {
        for earlier in uses {
            let Some(queue) = earlier.queue() else { continue };
            // A use that is seen to have ended is dropped, so that the next stream need not follow it too.
            let has_ended = uses.len() > MOST_FOLLOWED_BLINDLY && queue.is_done(earlier.ticket)?;
            if !has_ended {
                self.follow(&queue, earlier.ticket)?;
            }
        }
        Ok(())
    }
}

/// Makes the work `ticket`, whose reads have been logged, the writer of what it writes.
#[inline(always)]
fn log_writes<'a>(
    log: &mut DependencyLog,
    ticket: Ticket,
    touches: impl Iterator<Item = (&'a Tracker, Touch)> + Clone,
    can_fail: bool,
    was_queued: bool,
) {
    if !was_queued {
        // What it should have overwritten may still be there.
        for (tracker, touch) in touches.clone().filter(|(_, touch)| !touch.reads()) {
            tracker.log_read(touch, log, ticket);
        }
    }
    let may_be_poisoned = can_fail || log.has_inputs(ticket);
    for (tracker, touch) in touches.filter(|(_, touch)| touch.writes()) {
        if may_be_poisoned {
            tracker.set_writer(touch, log, ticket);
        } else {
            tracker.set_clean(touch);
        }
    }
}

fn log_replay(state: &mut State, steps: &[Step], was_queued: bool) {
    for step in steps {
        state.submitted += 1;
        let touches = step.touches.iter().map(|(memory, touch)| (memory.tracker(), *touch));
        for (tracker, touch) in touches.clone().filter(|(_, touch)| touch.reads()) {
            tracker.log_read(touch, &mut state.dependencies, state.submitted);
        }
        log_writes(&mut state.dependencies, state.submitted, touches, step.sites.is_some(), was_queued);
    }
}
