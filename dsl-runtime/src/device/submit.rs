//! Queues work after the uses that it conflicts with.

use super::cache;
use super::lineage::{Inputs, Ticket};
use super::queue::{Queue, State};
use super::tracker::{Claim, Mode};
use crate::error::Result;
use std::sync::Arc;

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
        // One output is entered last, when all inputs are known, which saves locking it a second time.
        let output = claims.iter().rposition(|claim| claim.touch.mode == Mode::Update);
        for claim in claims {
            self.context.require_same(claim.context, "a buffer")?;
        }
        let (mut state, inputs, mark) = loop {
            let (mut state, mut inputs) = (self.lock()?, Inputs::NONE);
            state.submitted += 1;
            if fate == Fate::Open {
                inputs.add(state.submitted, state.submitted);
            }
            match self.enter(&state, claims, output, &mut inputs) {
                Ok(mark) => break (state, inputs, mark),
                // The ticket stays, with no work. Two queues are never locked at once.
                Err((other, ticket)) => {
                    drop(state);
                    self.follow(&other, ticket)?;
                }
            }
        };
        let ticket = state.submitted;
        let outcome = work(&mut state, ticket);
        for (_, claim) in
            claims.iter().enumerate().filter(|&(at, it)| it.touch.writes() && Some(at) != output)
        {
            let replaced = claim.touch.mode == Mode::Replace && outcome.is_ok();
            claim.tracker.derive(&inputs, &state.ledger.period, replaced);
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

    /// Enters the claims under the newest ticket, the one at `output` last. Says whether to mark the work
    /// with an event, or else gives work that the queue must follow first.
    #[inline(always)]
    fn enter(
        self: &Arc<Self>,
        state: &State,
        claims: &[Claim<'_>],
        output: Option<usize>,
        inputs: &mut Inputs,
    ) -> Result<bool, (Arc<Self>, Ticket)> {
        let (first, mut mark) = (output.map_or(0, |output| output + 1), false);
        for step in first..first + claims.len() {
            let at = step.checked_sub(claims.len()).unwrap_or(step);
            mark |= claims[at].tracker.enter((self, state), claims[at].touch, inputs, Some(at) == output)?;
        }
        Ok(mark)
    }
}
