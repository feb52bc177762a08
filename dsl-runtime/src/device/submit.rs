//! Queues work after the uses that it conflicts with.

use super::cache;
use super::lineage::{Inputs, Ticket};
use super::queue::{Queue, State};
use super::tracker::{Claim, Mode};
use crate::error::Result;
use std::sync::{Arc, MutexGuard};

/// Whether work can fail after it has been queued.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Fate {
    Certain,
    Open,
}

impl Queue {
    /// Runs `work`, which gives the back end its work, with the queue locked and ordered after every
    /// conflicting use. With one stream this makes no driver call of its own, and allocates nothing.
    #[inline]
    pub(super) fn submit<R>(
        self: &Arc<Self>,
        claims: &[Claim<'_>],
        fate: Fate,
        work: impl FnOnce(&mut State, Ticket) -> Result<R>,
    ) -> Result<R> {
        let mut inputs = Inputs::NONE;
        let (mut state, mark) = self.admit(claims, &mut inputs)?;
        let ticket = state.submitted;
        let outcome = work(&mut state, ticket);
        if fate == Fate::Open {
            inputs.add(ticket, ticket);
        }
        for claim in claims.iter().filter(|claim| claim.touch.writes()) {
            let replaced = claim.touch.mode == Mode::Replace && outcome.is_ok();
            claim.memory.tracker().derive(&inputs, &state.ledger.period, replaced);
        }
        if mark {
            // Without it, whoever needs an event records one later.
            let _ = self.mark(&mut state);
        }
        // Kernels stay loaded until they are settled, which a program that never waits would put off for ever.
        let crowded = state.ledger.running() > cache::CAPACITY;
        drop(state);
        if crowded {
            self.drain()?;
        }
        outcome
    }

    /// Takes a ticket and enters the claims under it. Says whether to mark the work with an event.
    #[inline]
    fn admit(
        self: &Arc<Self>,
        claims: &[Claim<'_>],
        inputs: &mut Inputs,
    ) -> Result<(MutexGuard<'_, State>, bool)> {
        claims.iter().try_for_each(|claim| self.context.require_same(claim.memory.context(), "a buffer"))?;
        loop {
            let mut state = self.lock()?;
            state.submitted += 1;
            let entered = claims.iter().try_fold(false, |mark, claim| {
                claim.memory.tracker().enter((self, &state), claim.touch, inputs).map(|eager| mark | eager)
            });
            match entered {
                Ok(mark) => return Ok((state, mark)),
                // The ticket stays, with no work. Two queues are never locked at once.
                Err((other, ticket)) => {
                    drop(state);
                    *inputs = Inputs::NONE;
                    self.follow(&other, ticket)?;
                }
            }
        }
    }
}
