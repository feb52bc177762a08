//! Keeps account of all that happens to the memory that a recording uses.

use std::sync::Arc;

use super::Recorder;
use super::state::State;
use crate::device::{CallSite, Claim, Mode, Tracker};
use crate::error::{Error, Result};
use crate::gradient::step::{Action, Allocation, Operand, Place, RefusedFlows, Step, refusal_at};
use crate::gradient::strangers::Use;
use crate::sync::lock;

const BY_STRANGER: &str = "what another thread did here with a buffer, on which later steps may depend (have it \
                                use the recording's stream, or else `gradient::unrecorded`; deferred arrays run on a \
                                thread of their own, and need a rule)";

impl Recorder {
    fn writes(&self, tracker: &Tracker) -> u64 {
        tracker.writes(self.stream.is_recording())
    }

    /// Grows if any of the memory that the claims may write is written.
    pub(super) fn total_writes(&self, claims: &[Claim<'_>]) -> u64 {
        claims.iter().filter(|claim| claim.touch.writes()).map(|claim| self.writes(claim.tracker)).sum()
    }

    /// Takes the writes to the claimed memory so far as seen.
    pub(super) fn count_writes(&self, state: &mut State, claim: &Claim<'_>) {
        if let Some(place) = state.allocations.find(claim) {
            state.allocations.list[place.allocation].writes = self.writes(claim.tracker);
        }
    }

    /// Makes a step of each read by another thread since the last step.
    pub(super) fn add_reads_of_strangers(&self, state: &mut State) {
        let reads = lock(&self.strangers).take_reads();
        for (memory, site) in reads {
            let Some(&number) = state.allocations.numbers.get(&memory) else { continue };
            let operand = state.operand(state.allocations.list[number].hull, Mode::Read);
            state.add_unsaved(Step::unrepeatable(
                Action::Leak(refusal_at(site, BY_STRANGER)),
                vec![operand],
                site,
            ));
        }
    }

    /// Makes a step of the writes by other threads, and fails if there have been any that the tape cannot account for.
    pub(super) fn catch_up(
        &self,
        state: &mut State,
        number: usize,
        tracker: &Tracker,
        used: Option<Use>,
    ) -> Result<()> {
        if let Some(used) = used.filter(|used| !used.written.is_empty()) {
            add_writes_of_stranger(state, number, used)?;
        }
        let writes = self.writes(tracker);
        let allocation = &mut state.allocations.list[number];
        if allocation.has_other_writers {
            allocation.writes = writes;
        }
        if allocation.writes == writes || allocation.running_steps > 0 {
            return Ok(());
        }
        Err(Error::invalid("a buffer that the tape has recorded was written by work that it did not see"))
    }

    /// Fails if the memory has been written behind the tape's back, or is known to it by another record.
    pub(super) fn register(&self, state: &mut State, claim: &Claim<'_>, is_input: bool) -> Result<Place> {
        state.aliases.note(claim)?;
        let used = lock(&self.strangers).meet(claim.memory_address(), claim.touch.mode == Mode::Replace)?;
        let place = match state.allocations.find(claim) {
            Some(place) => place,
            None => self.add_allocation(state, claim, is_input, used.as_ref().map(|used| used.site))?,
        };
        self.catch_up(state, place.allocation, claim.tracker, used)?;
        let allocation = &mut state.allocations.list[place.allocation];
        allocation.hull = allocation.hull.hull(place);
        Ok(place)
    }

    fn add_allocation(
        &self,
        state: &mut State,
        claim: &Claim<'_>,
        is_input: bool,
        stranger: Option<CallSite>,
    ) -> Result<Place> {
        let writes = self.writes(claim.tracker);
        let is_input = is_input && stranger.is_none();
        state.aliases.meet(claim, writes > 0 && claim.touch.reads() && stranger.is_none())?;
        let number = state.allocations.list.len();
        let hull = Place { allocation: number, start: claim.touch.start, end: claim.touch.end };
        state.allocations.list.push(Allocation {
            memory: Arc::downgrade(&claim.memory.share()),
            hull,
            writes,
            running_steps: 0,
            has_other_writers: false,
            is_input,
            is_new: writes == 0 && claim.touch.mode == Mode::Replace,
            is_workspace: false,
            stranger,
        });
        state.allocations.numbers.insert(claim.memory_address(), number);
        if is_input {
            state.varied.seed(number);
        }
        Ok(hull)
    }

    pub(super) fn operand(&self, state: &mut State, claim: &Claim<'_>) -> Result<Operand> {
        let place = self.register(state, claim, self.options.inputs.is_empty())?;
        Ok(state.operand(place, claim.touch.mode))
    }
}

/// The writes may have failed, so what the memory held before is neither kept nor lost, but refused.
fn add_writes_of_stranger(state: &mut State, number: usize, Use { written, site, .. }: Use) -> Result<()> {
    let allocation = &mut state.allocations.list[number];
    allocation.has_other_writers = true;
    let hull = allocation.hull;
    if written.into_iter().any(|(start, end)| state.borrowed.overlaps(Place { start, end, ..hull })) {
        return Err(state.fail(Error::invalid(format!(
            "{site}: another thread has overwritten what a recorded step needs; have it use the recording's stream"
        ))));
    }
    let refused = RefusedFlows { from: vec![0], to: vec![0], refusal: refusal_at(site, BY_STRANGER) };
    let step = Step::unrepeatable(Action::Opaque, vec![state.operand(hull, Mode::Update)], site);
    state.add_unsaved(Step { refused: vec![refused], ..step });
    Ok(())
}
