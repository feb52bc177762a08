//! Turns what a thread does to device memory into the steps of a tape.

use std::any::Any;
use std::collections::BTreeMap;
use std::panic::Location;
use std::sync::{Arc, Mutex};

use rustc_hash::{FxHashMap, FxHashSet};

use super::kernel::LaunchStep;
use super::marks::Marks;
use super::saved::{Bytes, Ledger, Saved};
use super::step::{
    Action, Allocation, Allocations, Operand, Place, Record, Step, carried, refusal_at, refused,
};
use super::tape::TapeOptions;
use crate::compiler::{Flow, Refusal};
use crate::device::observer::{self, Event, Observer, Work};
use crate::device::{CallSite, Claim, Mode, Stream};
use crate::error::{Error, Result};
use crate::memory::SliceHandle;
use crate::sync::lock;

/// With checkpoints, each segment has this many more steps than the one before. So both their number and their length
/// grow as the square root of the tape's length, which need not be known.
const SEGMENT_GROWTH: usize = 4;

const READ_BY_HOST: &str = "a value that the host read here, on which later steps may depend (if they do not, read it \
                            within `gradient::unrecorded`)";
const WRITTEN_BY_HOST: &str = "work that the host does on a buffer";
const FOREIGN: &str = "a graph's replay, or another library's work";

/// Whether a [`Tape`](super::Tape) is recording this thread's work.
pub fn is_recording() -> bool {
    Recorder::current(None).is_some()
}

/// Runs `work`, which counts for nothing in the derivatives of a tape that is recording.
///
/// No gradient flows from what it reads, and all of each slice that it may write is constant afterwards. It is for
/// showing progress, testing for convergence, and making random numbers or a step's size.
pub fn unrecorded<R>(work: impl FnOnce() -> R) -> R {
    match Recorder::current(None) {
        Some(recorder) => observer::with_observer(Some(Arc::new(Unrecorded(recorder))), work),
        None => work(),
    }
}

pub(super) struct Recorder {
    pub stream: Stream,
    pub ledger: Arc<Ledger>,
    pub options: TapeOptions,
    state: Mutex<State>,
}

#[derive(Default)]
struct State {
    allocations: Allocations,
    /// For each allocation, the saved contents that it still holds itself.
    borrowed: Vec<Borrowed>,
    steps: Vec<Step>,
    varied: Marks,
    segments: Vec<usize>,
    /// For each allocation, the ranges whose contents a replay of the current segment will have by now.
    replayed: FxHashMap<usize, FxHashSet<Place>>,
}

#[derive(Default)]
struct Borrowed {
    by_range: BTreeMap<(u64, u64), Saved>,
    longest: u64,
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
        let mut state = State::default();
        for input in &options.inputs {
            let claim = input.claim(Mode::Read)?;
            stream.context().require_same(claim.context, "a buffer")?;
            state.register(&claim, true)?;
        }
        Ok(Self {
            stream: stream.clone(),
            ledger: Ledger::new(options.room),
            options,
            state: Mutex::new(state),
        })
    }

    /// The one that records this thread's work on a stream.
    pub fn current(stream: Option<&Stream>) -> Option<Arc<Self>> {
        let observer: Arc<dyn Any + Send + Sync> = observer::current(stream)?;
        observer.downcast().ok()
    }

    pub fn finish(&self) -> Record {
        let State { allocations, steps, segments, .. } = std::mem::take(&mut *lock(&self.state));
        Record {
            stream: self.stream.clone(),
            ledger: self.ledger.clone(),
            allocations: Arc::new(allocations),
            steps,
            segments,
            has_named_inputs: !self.options.inputs.is_empty(),
        }
    }

    /// Whether some work is none of this tape's business.
    pub fn ignores(&self, stream: Option<&Stream>, claims: &[Claim<'_>]) -> bool {
        stream.is_some_and(|stream| stream.records_apart_from(&self.stream))
            || claims.iter().any(|claim| !std::ptr::eq(claim.context, &**self.stream.context()))
            || stream.is_some_and(|stream| !Arc::ptr_eq(stream.context(), self.stream.context()))
    }

    /// Adds a step. `draft` is told which operands are varied, and `run` does the work.
    ///
    /// What `run` gives are more operands that it has read, each with the flows that it takes part in.
    pub fn record(
        &self,
        claims: &[Claim<'_>],
        location: &'static Location<'static>,
        draft: impl FnOnce(&[bool]) -> Result<Draft>,
        run: impl FnOnce(&Action) -> Result<Vec<SliceHandle<u8>>>,
    ) -> Result<()> {
        let state = &mut *lock(&self.state);
        let mut operands =
            claims.iter().map(|claim| self.operand(state, claim)).collect::<Result<Vec<_>>>()?;
        let Draft { action, flows, needs, is_repeatable } =
            draft(&operands.iter().map(|it| it.is_varied).collect::<Vec<_>>())?;
        operands.iter_mut().zip(needs).for_each(|(operand, is_needed)| operand.is_needed = is_needed);
        let is_replayed = self.options.has_checkpoints && is_repeatable;
        let mut step = Step { action, operands, flows, is_replayed, site: CallSite::of_launch(location) };
        state.advance_segment(self.options.has_checkpoints);

        let late = step.late_operand();
        for (operand, claim) in step.operands.iter_mut().zip(claims).take(late.unwrap_or(usize::MAX)) {
            let is_saved = match is_replayed {
                true => !operand.is_overwritten() && !state.is_replayed(operand.place),
                false => operand.is_needed,
            };
            operand.saved = is_saved.then(|| state.save(operand.place, claim));
        }
        for operand in step.operands.iter().filter(|operand| operand.is_written()) {
            state.before_write(operand.place, self)?;
        }
        let outcome = run(&step.action);
        for (operand, claim) in step.operands.iter().zip(claims) {
            state.allocations.list[operand.place.allocation].writes = claim.tracker.writes();
        }
        self.add_hidden_reads(state, &mut step, &outcome?)?;
        if let Some(late) = late.filter(|&late| step.operands[late].is_needed && !is_replayed) {
            step.operands[late].saved = Some(state.save(step.operands[late].place, &claims[late]));
        }
        state.add(step);
        Ok(())
    }

    fn operand(&self, state: &mut State, claim: &Claim<'_>) -> Result<Operand> {
        let place = state.register(claim, self.options.inputs.is_empty())?;
        let is_varied = state.varied.floats(place.allocation).is_smooth;
        Ok(Operand { place, mode: claim.touch.mode, is_varied, is_needed: false, saved: None })
    }

    fn add_hidden_reads(&self, state: &mut State, step: &mut Step, reads: &[SliceHandle<u8>]) -> Result<()> {
        let Some(output) = step.late_operand().filter(|_| !reads.is_empty()) else { return Ok(()) };
        let first = step.operands.len();
        for read in reads {
            step.operands.push(self.operand(state, &read.claim(Mode::Read)?)?);
        }
        let refusal =
            refusal_at(step.site, "a buffer that this step reads, and that is not among its rule's inputs");
        let hidden = refused(first..step.operands.len(), &[output], refusal);
        step.flows = step.flows.iter().copied().chain(hidden).collect();
        Ok(())
    }

    fn record_draft(
        &self,
        event: &Event<'_>,
        draft: Draft,
        run: &mut dyn FnMut() -> Result<()>,
    ) -> Result<()> {
        self.record(event.claims, event.location, |_| Ok(draft), |_| run().map(|()| Vec::new()))
    }

    /// Has the tape take no notice of writes that put back what was there.
    fn rehearse(&self, claims: &[Claim<'_>], run: &mut dyn FnMut() -> Result<()>) -> Result<()> {
        let state = &mut *lock(&self.state);
        let known: Vec<_> = claims.iter().filter(|claim| state.allocations.find(claim).is_some()).collect();
        let places = known.iter().map(|claim| state.register(claim, false)).collect::<Result<Vec<_>>>()?;
        let outcome = run();
        for (place, claim) in places.iter().zip(known) {
            state.allocations.list[place.allocation].writes = claim.tracker.writes();
        }
        outcome
    }
}

impl Observer for Recorder {
    fn observe(&self, event: &Event<'_>, run: &mut dyn FnMut() -> Result<()>) -> Result<()> {
        if self.ignores(event.stream, event.claims) {
            return run();
        }
        let site = CallSite::of_launch(event.location);
        let writes = event.claims.iter().any(|claim| claim.touch.writes());
        let draft = match event.work {
            Work::Launch(launch) => return LaunchStep::record(self, event, launch, run),
            Work::Rehearsal => return self.rehearse(event.claims, run),
            Work::Copy(describe) => Draft::new(Action::Copy(describe), carried(0, 1), true),
            Work::Fill(pattern) => Draft::new(Action::Fill(pattern.into()), [], true),
            Work::Upload => Draft::new(Action::Opaque, [], false),
            Work::Foreign if writes => Draft::opaque(Action::Opaque, event.claims, refusal_at(site, FOREIGN)),
            Work::Foreign | Work::OnHost => {
                let refusal = refusal_at(site, if writes { WRITTEN_BY_HOST } else { READ_BY_HOST });
                Draft::opaque(Action::Leak(refusal), event.claims, refusal)
            }
        };
        self.record_draft(event, draft, run)
    }
}

/// Observes what is done within [`unrecorded`].
struct Unrecorded(Arc<Recorder>);

impl Observer for Unrecorded {
    fn observe(&self, event: &Event<'_>, run: &mut dyn FnMut() -> Result<()>) -> Result<()> {
        if matches!(event.work, Work::Rehearsal) {
            return self.0.observe(event, run);
        }
        let mut written: Vec<_> = event.claims.iter().copied().filter(|claim| claim.touch.writes()).collect();
        if written.is_empty() || self.0.ignores(event.stream, event.claims) {
            return run();
        }
        for claim in written.iter_mut().filter(|claim| claim.touch.mode == Mode::Update) {
            claim.touch.mode = Mode::Overwrite;
        }
        self.0.record_draft(&Event { claims: &written, ..*event }, Draft::new(Action::Opaque, [], false), run)
    }
}

impl State {
    /// Fails if the memory has been written behind the tape's back.
    fn register(&mut self, claim: &Claim<'_>, is_input: bool) -> Result<Place> {
        let writes = claim.tracker.writes();
        let Some(place) = self.allocations.find(claim) else {
            let allocation = self.allocations.list.len();
            let hull = Place { allocation, start: claim.touch.start, end: claim.touch.end };
            let is_new = writes == 0 && claim.touch.mode == Mode::Replace;
            let memory = Arc::downgrade(&claim.memory.share());
            self.allocations.list.push(Allocation { memory, hull, writes, is_input, is_new });
            self.allocations.numbers.insert(claim.memory_address(), allocation);
            self.borrowed.push(Borrowed::default());
            if is_input {
                self.varied.seed(allocation);
            }
            return Ok(hull);
        };
        let allocation = &mut self.allocations.list[place.allocation];
        if allocation.writes != writes {
            return Err(Error::invalid(
                "a buffer that the tape has recorded was written by work that it did not see: by another thread, or by \
                 a rule whose output it is not",
            ));
        }
        allocation.hull = allocation.hull.hull(place);
        Ok(place)
    }

    fn save(&mut self, place: Place, claim: &Claim<'_>) -> Saved {
        let borrowed = &mut self.borrowed[place.allocation];
        borrowed.longest = borrowed.longest.max(place.end - place.start);
        let borrow = || Saved::borrowed(Bytes::of(SliceHandle::of_claim(claim)), place.allocation);
        borrowed.by_range.entry((place.start, place.end)).or_insert_with(borrow).clone()
    }

    fn before_write(&mut self, place: Place, recorder: &Recorder) -> Result<()> {
        let borrowed = &mut self.borrowed[place.allocation];
        let near = borrowed.by_range.range((place.start.saturating_sub(borrowed.longest), 0)..(place.end, 0));
        let overlapping: Vec<_> =
            near.map(|(&range, _)| range).filter(|&(_, end)| place.start < end).collect();
        for range in overlapping {
            borrowed.by_range[&range].detach(&recorder.stream, &recorder.ledger)?;
            borrowed.by_range.remove(&range);
        }
        Ok(())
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
        for operand in step.operands.iter().take(step.late_operand().map_or(usize::MAX, |output| output + 1))
        {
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
