//! Turns what a thread does to device memory into the steps of a tape.

mod events;

use std::any::Any;
use std::panic::Location;
use std::sync::{Arc, Mutex};

use rustc_hash::{FxHashMap, FxHashSet};

use super::aliases::Aliases;
use super::borrowed::Borrowed;
use super::marks::Marks;
use super::saved::Ledger;
use super::step::{Action, Allocation, Allocations, Operand, Place, Record, Step, refusal_at, refused};
use super::strangers::Strangers;
use super::tape::TapeOptions;
use super::unrecorded::outer_observer;
use super::watcher::Watcher;
use crate::compiler::{Flow, Refusal};
use crate::device::observer::{self, Event, Observer};
use crate::device::{CallSite, Claim, Mode, Stream, Tracker, open_recordings};
use crate::error::{Error, Result};
use crate::sync::lock;

/// With checkpoints, each segment has this many more steps than the one before. So both their number and their length
/// grow as the square root of the tape's length, which need not be known.
const SEGMENT_GROWTH: usize = 4;

const FAILED: &str = "work that failed here after it had begun to write";
const HIDDEN: &str = "a buffer that this step uses, and that is not among its rule's inputs or its output";

/// Whether a [`Tape`](super::Tape) is recording this thread's work.
pub fn is_recording() -> bool {
    observer::of_thread().and_then(Recorder::downcast).is_some()
}

pub(super) struct Recorder {
    pub stream: Stream,
    pub ledger: Arc<Ledger>,
    pub options: TapeOptions,
    /// What observed the thread before, and still sees all its work: the recording is within a rule or `unrecorded`.
    pub outer: Option<Arc<dyn Observer>>,
    /// It is locked while a step runs, and the next two are not.
    state: Mutex<State>,
    strangers: Mutex<Strangers>,
    /// That of the rule that is running.
    watcher: Mutex<Option<Arc<Watcher>>>,
}

#[derive(Default)]
struct State {
    allocations: Allocations,
    aliases: Aliases,
    borrowed: Borrowed,
    steps: Vec<Step>,
    varied: Marks,
    segments: Vec<usize>,
    /// For each allocation, the ranges whose contents a replay of the current segment will have by now.
    replayed: FxHashMap<usize, FxHashSet<Place>>,
    /// Why the end of a loan could not be recorded. That may have been in a `Drop`, where nobody heard of it.
    failure: Option<Error>,
}

/// A step before it has run.
pub(super) struct Draft {
    pub action: Action,
    pub flows: Arc<[Flow]>,
    /// For each operand. It may be shorter.
    pub needs: Vec<bool>,
    /// Whether running it again on the same contents gives the same.
    pub is_repeatable: bool,
}

impl Draft {
    pub fn new(action: Action, flows: impl Into<Arc<[Flow]>>, is_repeatable: bool) -> Self {
        Self { action, flows: flows.into(), needs: Vec::new(), is_repeatable }
    }

    /// Work of which only its claims are known.
    pub fn opaque(action: Action, claims: &[Claim<'_>], refusal: Refusal) -> Self {
        let written: Vec<_> = (0..claims.len()).filter(|&operand| claims[operand].touch.writes()).collect();
        Self::new(action, refused(0..claims.len(), &written, refusal), false)
    }
}

impl Recorder {
    pub fn new(stream: &Stream, options: TapeOptions) -> Result<Self> {
        let recorder = Self {
            stream: stream.clone(),
            ledger: Ledger::new(options.room),
            options,
            outer: outer_observer(),
            state: Mutex::default(),
            strangers: Mutex::default(),
            watcher: Mutex::default(),
        };
        for input in &recorder.options.inputs {
            let claim = input.claim(Mode::Read)?;
            stream.context().require_same(claim.context, "a buffer")?;
            recorder.register(&mut lock(&recorder.state), &claim, true)?;
        }
        Ok(recorder)
    }

    pub fn downcast(observer: Arc<dyn Observer>) -> Option<Arc<Self>> {
        let observer: Arc<dyn Any + Send + Sync> = observer;
        observer.downcast().ok()
    }

    pub fn finish(&self) -> Result<Record> {
        let State { allocations, mut borrowed, steps, segments, failure, .. } =
            std::mem::take(&mut *lock(&self.state));
        failure.map_or(Ok(()), Err)?;
        for allocation in &allocations.list {
            allocation
                .memory
                .upgrade()
                .map_or(Ok(()), |memory| self.require_seen(allocation, memory.tracker()))?;
        }
        borrowed.charge_dropped(&allocations, &self.ledger)?;
        Ok(Record {
            stream: self.stream.clone(),
            ledger: self.ledger.clone(),
            allocations: Arc::new(allocations),
            steps,
            segments,
            has_named_inputs: !self.options.inputs.is_empty(),
            open_graphs: open_recordings(),
            _charges: borrowed.charges,
        })
    }

    /// Whether some work is none of this tape's business.
    pub fn ignores(&self, stream: Option<&Stream>, claims: &[Claim<'_>]) -> bool {
        stream.is_some_and(|stream| stream.records_apart_from(&self.stream))
            || claims.iter().any(|claim| !std::ptr::eq(claim.context, &**self.stream.context()))
            || stream.is_some_and(|stream| !Arc::ptr_eq(stream.context(), self.stream.context()))
    }

    /// Adds a step. `draft` is told which operands are varied, and `run` does the work. A rule's has a `watcher`.
    pub fn record(
        &self,
        claims: &[Claim<'_>],
        location: &'static Location<'static>,
        watcher: Option<&Arc<Watcher>>,
        draft: impl FnOnce(&[bool]) -> Result<Draft>,
        run: impl FnOnce(&Action) -> Result<()>,
    ) -> Result<()> {
        let state = &mut *lock(&self.state);
        state.borrowed.charge_dropped_now_and_then(&state.allocations, &self.ledger)?;
        let mut operands =
            claims.iter().map(|claim| self.operand(state, claim)).collect::<Result<Vec<_>>>()?;
        let Draft { action, flows, needs, is_repeatable } =
            draft(&operands.iter().map(|it| it.is_varied).collect::<Vec<_>>())?;
        operands.iter_mut().zip(needs).for_each(|(operand, is_needed)| operand.is_needed = is_needed);
        let is_replayed = self.options.has_checkpoints && is_repeatable;
        let mut step = Step { action, operands, flows, is_replayed, site: CallSite::of_launch(location) };
        state.advance_segment(self.options.has_checkpoints);

        // A rule writes none of its inputs, so they can be saved once it is known what else it has used.
        if watcher.is_none() {
            state.save_operands(&mut step, claims);
        }
        for operand in step.operands.iter().filter(|operand| operand.is_written()) {
            state.borrowed.detach(operand.place, &self.stream, &self.ledger)?;
        }
        *lock(&self.watcher) = watcher.cloned();
        let outcome = run(&step.action);
        *lock(&self.watcher) = None;
        let mut has_written = false;
        for (operand, claim) in step.operands.iter().zip(claims) {
            let allocation = &mut state.allocations.list[operand.place.allocation];
            let writes = self.writes(claim.tracker);
            has_written |= std::mem::replace(&mut allocation.writes, writes) != writes;
            allocation.is_workspace &= !operand.is_written();
        }
        if outcome.is_err() {
            let Draft { action, flows, .. } =
                Draft::opaque(Action::Opaque, claims, refusal_at(step.site, FAILED));
            step.operands.iter_mut().for_each(|operand| operand.saved = None);
            step = Step { action, flows, is_replayed: false, ..step };
        }
        let hidden = watcher.map_or(Ok(()), |watcher| self.add_hidden_uses(state, &mut step, watcher));
        if watcher.is_some() && outcome.is_ok() {
            state.save_operands(&mut step, claims);
        }
        if outcome.is_ok() || has_written || step.operands.len() > claims.len() {
            state.add(step);
        }
        state.failure = state.failure.take().or(hidden.clone().err());
        outcome.and(hidden)
    }

    fn writes(&self, tracker: &Tracker) -> u64 {
        tracker.writes(self.stream.is_recording())
    }

    fn require_seen(&self, allocation: &Allocation, tracker: &Tracker) -> Result<()> {
        if allocation.writes == self.writes(tracker) {
            return Ok(());
        }
        Err(Error::invalid(
            "a buffer that the tape has recorded was written by work that it did not see: under another tape, or by a \
             rule whose output it is not",
        ))
    }

    /// Fails if the memory has been written behind the tape's back, or is known to it by another record.
    fn register(&self, state: &mut State, claim: &Claim<'_>, is_input: bool) -> Result<Place> {
        state.aliases.note(claim)?;
        if let Some(place) = state.allocations.find(claim) {
            let allocation = &mut state.allocations.list[place.allocation];
            self.require_seen(allocation, claim.tracker)?;
            allocation.hull = allocation.hull.hull(place);
            return Ok(place);
        }
        if lock(&self.strangers).meet(claim) {
            return Err(Error::invalid(
                "during the recording another thread computed this buffer, from buffers that the tape had not met or \
                 under a tape of its own: have it use the recording's stream, or `gradient::unrecorded`",
            ));
        }
        let writes = self.writes(claim.tracker);
        state.aliases.meet(claim, writes > 0)?;
        let hull = Place {
            allocation: state.allocations.list.len(),
            start: claim.touch.start,
            end: claim.touch.end,
        };
        let is_new = writes == 0 && claim.touch.mode == Mode::Replace;
        let memory = Arc::downgrade(&claim.memory.share());
        state.allocations.list.push(Allocation {
            memory,
            hull,
            writes,
            is_input,
            is_new,
            is_workspace: false,
        });
        state.allocations.numbers.insert(claim.memory_address(), hull.allocation);
        if is_input {
            state.varied.seed(hull.allocation);
        }
        Ok(hull)
    }

    fn operand(&self, state: &mut State, claim: &Claim<'_>) -> Result<Operand> {
        let place = self.register(state, claim, self.options.inputs.is_empty())?;
        let is_varied = state.varied.floats(place.allocation).is_smooth;
        Ok(Operand { place, mode: claim.touch.mode, is_varied, is_needed: false, saved: None })
    }

    /// Refuses each flow between a rule and the memory that it has used of its own accord.
    ///
    /// The same inputs give the same output, so nothing flows from a workspace that the rule both reads and writes.
    fn add_hidden_uses(&self, state: &mut State, step: &mut Step, watcher: &Watcher) -> Result<()> {
        let output = step.operands.len() - 1;
        let (mut read, mut written) = (Vec::new(), Vec::new());
        for used in watcher.hidden_uses().iter().filter(|used| !self.ignores(None, &[used.claim()])) {
            let claim = used.claim();
            let known = state.allocations.find(&claim).filter(|_| claim.touch.writes());
            // It is too late to save what an earlier step needs of it.
            if let Some(place) = known.filter(|&place| !state.borrowed.overlaps(place)) {
                state.allocations.list[place.allocation].writes = self.writes(claim.tracker);
            }
            let operand = self.operand(state, &claim)?;
            let allocation = &mut state.allocations.list[operand.place.allocation];
            let is_scratch = allocation.is_workspace && claim.touch.writes();
            read.extend((claim.touch.reads() && !is_scratch).then_some(step.operands.len()));
            written.extend(claim.touch.writes().then_some(step.operands.len()));
            allocation.is_workspace |= claim.touch.writes();
            step.operands.push(operand);
            step.is_replayed = false;
        }
        let refusal = refusal_at(step.site, HIDDEN);
        let to_output = refused(read.iter().copied(), &[output], refusal);
        let to_others = refused((0..output).chain(read), &written, refusal);
        step.flows = step.flows.iter().copied().chain(to_output).chain(to_others).collect();
        Ok(())
    }

    pub fn record_draft(
        &self,
        event: &Event<'_>,
        draft: Draft,
        run: &mut dyn FnMut() -> Result<()>,
    ) -> Result<()> {
        self.record(event.claims, event.location, None, |_| Ok(draft), |_| run())
    }
}

impl State {
    /// `claims` are those of the operands that the step has named.
    fn save_operands(&mut self, step: &mut Step, claims: &[Claim<'_>]) {
        for (operand, claim) in step.operands.iter_mut().zip(claims) {
            let is_saved = match step.is_replayed {
                true => !operand.is_overwritten() && !self.is_replayed(operand.place),
                false => operand.is_needed,
            };
            operand.saved = is_saved.then(|| self.borrowed.save(operand.place, claim));
        }
    }

    fn is_replayed(&self, place: Place) -> bool {
        self.replayed.get(&place.allocation).is_some_and(|places| places.contains(&place))
    }

    fn advance_segment(&mut self, has_checkpoints: bool) {
        let is_full = |start: &usize| self.steps.len() - start >= SEGMENT_GROWTH * self.segments.len();
        if self.segments.last().is_none_or(|start| has_checkpoints && is_full(start)) {
            self.segments.push(self.steps.len());
            self.replayed.clear();
        }
    }

    fn add(&mut self, step: Step) {
        for operand in &step.operands {
            if step.is_replayed {
                self.replayed.entry(operand.place.allocation).or_default().insert(operand.place);
            } else if operand.is_written() {
                self.replayed.remove(&operand.place.allocation);
            }
        }
        self.varied.go_forwards(&step);
        self.steps.push(step);
    }
}
