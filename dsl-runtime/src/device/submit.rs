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
        // One output is entered last, when all inputs are known, which saves locking it a second time.
        let output = claims.iter().rfind(|claim| claim.touch.mode == Mode::Update);
        let others = claims.iter().filter(|&claim| output.is_none_or(|output| !std::ptr::eq(claim, output)));
        let mut inputs = Inputs::NONE;
        let (mut state, mark) = self.admit(others.clone(), output, fate, &mut inputs)?;
        let ticket = state.submitted;
        let outcome = work(&mut state, ticket);
        for claim in others.filter(|claim| claim.touch.writes()) {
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
    fn admit<'a>(
        self: &Arc<Self>,
        others: impl Iterator<Item = &'a Claim<'a>> + Clone,
        output: Option<&'a Claim<'a>>,
        fate: Fate,
        inputs: &mut Inputs,
    ) -> Result<(MutexGuard<'_, State>, bool)> {
        let claims = others.map(|claim| (claim, false)).chain(output.map(|claim| (claim, true)));
        claims
            .clone()
            .try_for_each(|(claim, _)| self.context.require_same(claim.memory.context(), "a buffer"))?;
        loop {
            let mut state = self.lock()?;
            state.submitted += 1;
            if fate == Fate::Open {
                inputs.add(state.submitted, state.submitted);
            }
            let entered = claims.clone().try_fold(false, |mark, (claim, derive)| {
                claim
                    .memory
                    .tracker()
                    .enter((self, &state), claim.touch, inputs, derive)
                    .map(|eager| mark | eager)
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
