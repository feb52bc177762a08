//! Turns what a thread does to device memory into the steps of a tape.

mod events;
mod memory;
mod state;

use std::any::Any;
use std::panic::Location;
use std::sync::{Arc, Mutex, MutexGuard};

use super::saved::Ledger;
use super::step::{Action, Operand, Record, RefusedFlows, Step, refusal_at};
use super::strangers::Strangers;
use super::tape::TapeOptions;
use super::unrecorded::outer_observer;
use super::watcher::{HiddenUse, Watcher};
use crate::compiler::{Flow, Refusal};
use crate::device::observer::{self, Event, Observer};
use crate::device::{CallSite, Claim, Mode, Stream, open_recordings};
use crate::error::{Error, Result};
use crate::sync::lock;
use state::State;

const FAILED: &str = "work that failed here after it had begun to write";
const HIDDEN: &str = "a buffer that this step uses, and that is not among its rule's inputs or its output";

/// Whether a [`Tape`](super::Tape) would record the work that this thread gives to a stream.
pub fn is_recording(on: &impl AsRef<Stream>) -> bool {
    observer::of_work(Some(on.as_ref())).and_then(Recorder::downcast).is_some()
}

pub(super) struct Recorder {
    pub stream: Stream,
    pub ledger: Arc<Ledger>,
    pub options: TapeOptions,
    /// What observed the thread before, and still sees all its work: the recording is within a rule or `unrecorded`.
    pub outer: Option<Arc<dyn Observer>>,
    /// It is locked while a launch is queued, but never while the program's own code runs or the host waits.
    state: Mutex<State>,
    strangers: Mutex<Strangers>,
}

/// What a step does, apart from its operands.
pub(super) struct Draft {
    pub action: Action,
    pub flows: Arc<[Flow]>,
    pub refused: Vec<RefusedFlows>,
    /// For each operand. It may be shorter.
    pub needs: Vec<bool>,
    /// Whether running it again on the same contents gives the same.
    pub is_repeatable: bool,
}

impl Draft {
    pub fn new(action: Action, flows: impl Into<Arc<[Flow]>>, is_repeatable: bool) -> Self {
        Self { action, flows: flows.into(), refused: Vec::new(), needs: Vec::new(), is_repeatable }
    }

    /// Work of which only its claims are known.
    pub fn opaque(action: Action, claims: &[Claim<'_>], refusal: Refusal) -> Self {
        let from = Vec::from_iter(0..claims.len());
        let to = from.iter().copied().filter(|&operand| claims[operand].touch.writes()).collect();
        Self { refused: vec![RefusedFlows { from, to, refusal }], ..Self::new(action, [], false) }
    }

    fn failed(claims: &[Claim<'_>], site: CallSite) -> Self {
        Self::opaque(Action::Opaque, claims, refusal_at(site, FAILED))
    }
}

impl Recorder {
    pub fn new(stream: &Stream, options: TapeOptions) -> Result<Self> {
        let recorder = Self {
            stream: stream.clone(),
            ledger: Ledger::new(options.room),
            outer: outer_observer(),
            state: Mutex::new(State { has_checkpoints: options.has_checkpoints, ..State::default() }),
            strangers: Mutex::new(Strangers::new(!options.inputs.is_empty())),
            options,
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
        let mut state = std::mem::take(&mut *lock(&self.state));
        state.failure.take().map_or(Ok(()), Err)?;
        if state.allocations.list.iter().any(|allocation| allocation.running_steps > 0) {
            return Err(Error::invalid(
                "a step of the recording has panicked, or still runs on another thread",
            ));
        }
        self.add_reads_of_strangers(&mut state);
        for number in 0..state.allocations.list.len() {
            let Some(memory) = state.allocations.list[number].memory.upgrade() else { continue };
            let used = lock(&self.strangers).meet(Arc::as_ptr(&memory).addr(), false)?;
            self.catch_up(&mut state, number, memory.tracker(), used)?;
        }
        let State { allocations, mut borrowed, steps, segments, .. } = state;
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

    /// Adds a launch, which may read and write one operand. `draft` is told which operands are varied.
    pub fn record_launch(
        &self,
        claims: &[Claim<'_>],
        location: &'static Location<'static>,
        draft: impl FnOnce(&[bool]) -> Result<Draft>,
        run: impl FnOnce(&Action) -> Result<()>,
    ) -> Result<()> {
        let state = &mut *lock(&self.state);
        let site = CallSite::of_launch(location);
        let mut step = self.step(state, claims, site, draft)?;
        state.save_operands(&mut step, claims);
        for operand in step.operands.iter().filter(|operand| operand.is_written()) {
            state.borrowed.detach(operand.place, &self.stream, &self.ledger)?;
        }
        let earlier_writes = self.total_writes(claims);
        let outcome = run(&step.action);
        self.note_end(state, claims);
        if outcome.is_ok() {
            state.add(step);
        } else if self.total_writes(claims) > earlier_writes {
            let step = self.step(state, claims, site, |_| Ok(Draft::failed(claims, site)))?;
            state.add_unsaved(step);
        }
        outcome
    }

    /// Adds other work, once it has run. It needs nothing saved of what it writes. A rule has a `watcher`.
    pub fn record_work(
        &self,
        claims: &[Claim<'_>],
        location: &'static Location<'static>,
        watcher: Option<&Watcher>,
        draft: impl FnOnce(&[bool]) -> Result<Draft>,
        run: impl FnOnce() -> Result<()>,
    ) -> Result<()> {
        let earlier_writes = self.total_writes(claims);
        let (outcome, state) = &mut self.run_unlocked(claims, true, run)?;
        let has_written = self.total_writes(claims) > earlier_writes;
        self.note_end(state, claims);
        let site = CallSite::of_launch(location);
        let draft =
            |varied: &[bool]| if outcome.is_ok() { draft(varied) } else { Ok(Draft::failed(claims, site)) };
        let recorded = self.step(state, claims, site, draft).and_then(|mut step| {
            watcher.map_or(Ok(()), |watcher| self.add_hidden_uses(state, &mut step, watcher))?;
            if outcome.is_ok() || has_written || step.operands.len() > claims.len() {
                state.save_operands(&mut step, claims);
                state.add(step);
            }
            Ok(())
        });
        outcome.clone().and(recorded.map_err(|error| state.fail(error)))
    }

    /// Runs some work while other threads go on recording, and then locks the state. What it may overwrite is first
    /// saved, if it `is_kept`.
    fn run_unlocked(
        &self,
        claims: &[Claim<'_>],
        is_kept: bool,
        run: impl FnOnce() -> Result<()>,
    ) -> Result<(Result<()>, MutexGuard<'_, State>)> {
        let mut state = lock(&self.state);
        self.add_reads_of_strangers(&mut state);
        let operands =
            claims.iter().map(|claim| self.operand(&mut state, claim)).collect::<Result<Vec<_>>>()?;
        for operand in operands.iter().filter(|operand| is_kept && operand.is_written()) {
            state.borrowed.detach(operand.place, &self.stream, &self.ledger)?;
        }
        operands
            .iter()
            .for_each(|operand| state.allocations.list[operand.place.allocation].running_steps += 1);
        drop(state);

        let outcome = run();

        let mut state = lock(&self.state);
        for operand in &operands {
            // The recording may have ended meanwhile, with an error.
            if let Some(allocation) = state.allocations.list.get_mut(operand.place.allocation) {
                allocation.running_steps = allocation.running_steps.saturating_sub(1);
            }
        }
        Ok((outcome, state))
    }

    /// Accounts for the writes of work that has run.
    fn note_end(&self, state: &mut State, claims: &[Claim<'_>]) {
        for claim in claims.iter().filter(|claim| claim.touch.writes()) {
            self.count_writes(state, claim);
            if let Some(place) = state.allocations.find(claim) {
                state.allocations.list[place.allocation].is_workspace = false;
            }
        }
    }

    fn step(
        &self,
        state: &mut State,
        claims: &[Claim<'_>],
        site: CallSite,
        draft: impl FnOnce(&[bool]) -> Result<Draft>,
    ) -> Result<Step> {
        state.borrowed.charge_dropped_now_and_then(&state.allocations, &self.ledger)?;
        self.add_reads_of_strangers(state);
        let mut operands =
            claims.iter().map(|claim| self.operand(state, claim)).collect::<Result<Vec<_>>>()?;
        let varied: Vec<_> = operands.iter().map(|operand| operand.is_varied).collect();
        let Draft { action, flows, refused, needs, is_repeatable } = draft(&varied)?;
        operands.iter_mut().zip(needs).for_each(|(operand, is_needed)| operand.is_needed = is_needed);
        let is_replayed = self.options.has_checkpoints && is_repeatable;
        Ok(Step { action, operands, flows, refused, is_replayed, site })
    }

    /// Refuses each flow between a rule and the memory that it has used of its own accord.
    ///
    /// The same inputs give the same output, so nothing flows from a workspace that the rule both reads and writes.
    fn add_hidden_uses(&self, state: &mut State, step: &mut Step, watcher: &Watcher) -> Result<()> {
        let output = step.operands.len() - 1;
        let mut read = Vec::new();
        let mut written = Vec::new();
        for used in watcher.hidden_uses() {
            let Some(operand) = self.hidden_operand(state, &used, step.site)? else { continue };
            let allocation = &mut state.allocations.list[operand.place.allocation];
            let is_scratch = allocation.is_workspace && operand.is_written();
            read.extend((used.touch.reads() && !is_scratch).then_some(step.operands.len()));
            written.extend(operand.is_written().then_some(step.operands.len()));
            allocation.is_workspace |= operand.is_written();
            step.operands.push(operand);
            step.is_replayed = false;
        }
        let refusal = refusal_at(step.site, HIDDEN);
        step.refused.push(RefusedFlows { from: read.clone(), to: vec![output], refusal });
        step.refused.push(RefusedFlows { from: (0..output).chain(read).collect(), to: written, refusal });
        Ok(())
    }

    /// There is none for another device's memory, nor for scratch that the rule has made and dropped.
    fn hidden_operand(&self, state: &mut State, used: &HiddenUse, site: CallSite) -> Result<Option<Operand>> {
        let Some(memory) = used.memory.upgrade() else {
            let number = state.allocations.numbers.get(&used.memory.as_ptr().addr());
            return Ok(
                number.map(|&number| state.operand(state.allocations.list[number].hull, used.touch.mode))
            );
        };
        let claim = Claim::new(&*memory, used.touch);
        if self.ignores(None, &[claim]) {
            return Ok(None);
        }
        if claim.touch.writes() {
            if state.allocations.find(&claim).is_some_and(|place| state.borrowed.overlaps(place)) {
                return Err(Error::invalid(format!(
                    "{site}: this rule has overwritten what an earlier step needs, in a buffer that is not its output"
                )));
            }
            self.count_writes(state, &claim);
        }
        self.operand(state, &claim).map(Some)
    }

    pub fn record_draft(
        &self,
        event: &Event<'_>,
        draft: Draft,
        run: &mut dyn FnMut() -> Result<()>,
    ) -> Result<()> {
        self.record_work(event.claims, event.location, None, |_| Ok(draft), run)
    }
}
