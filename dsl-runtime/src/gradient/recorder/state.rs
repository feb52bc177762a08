//! The steps of a recording so far, and what each must save.

use rustc_hash::{FxHashMap, FxHashSet};

use crate::device::{Claim, Mode};
use crate::error::Error;
use crate::gradient::aliases::Aliases;
use crate::gradient::borrowed::Borrowed;
use crate::gradient::marks::Marks;
use crate::gradient::step::{Action, Allocations, Operand, Place, Step};

/// With checkpoints, each segment has this many more steps than the one before. So both their number and their length
/// grow as the square root of the tape's length, which need not be known.
const SEGMENT_GROWTH: usize = 4;

#[derive(Default)]
pub(super) struct State {
    pub has_checkpoints: bool,
    pub allocations: Allocations,
    pub aliases: Aliases,
    pub borrowed: Borrowed,
    pub steps: Vec<Step>,
    pub varied: Marks,
    pub segments: Vec<usize>,
    /// By the allocation's number.
    pub replayed: FxHashMap<usize, Replayed>,
    /// Why a step that has run could not be recorded. That may have been in a `Drop`, where nobody heard of it.
    pub failure: Option<Error>,
}

/// The ranges of an allocation whose contents a replay of the current segment will have by now.
pub(super) struct Replayed {
    places: FxHashSet<Place>,
    widest: Place,
}

impl State {
    /// Has the recording end in this error, whatever the program does about it.
    pub fn fail(&mut self, error: Error) -> Error {
        self.failure.get_or_insert_with(|| error.clone());
        error
    }

    pub fn operand(&self, place: Place, mode: Mode) -> Operand {
        let is_varied = self.varied.floats(place.allocation).is_smooth;
        Operand { place, mode, is_varied, is_needed: false, saved: None, replayed_in: None }
    }

    /// Starts a segment if one is due, and saves the operands that the step has named. `claims` are theirs.
    pub fn save_operands(&mut self, step: &mut Step, claims: &[Claim<'_>]) {
        self.advance_segment();
        for (operand, claim) in step.operands.iter_mut().zip(claims) {
            operand.replayed_in = self.replayed_place(operand.place);
            let is_saved = match step.is_replayed {
                true if matches!(step.action, Action::Upload) => true,
                true => !operand.is_overwritten() && operand.replayed_in.is_none(),
                false => operand.is_needed,
            };
            operand.saved = is_saved.then(|| self.borrowed.save(operand.place, claim));
        }
    }

    /// A place that contains this one, and that a replay will have.
    fn replayed_place(&self, place: Place) -> Option<Place> {
        let Replayed { places, widest } = self.replayed.get(&place.allocation)?;
        if places.contains(&place) { Some(place) } else { widest.contains(place).then_some(*widest) }
    }

    fn advance_segment(&mut self) {
        let is_full = |start: &usize| self.steps.len() - start >= SEGMENT_GROWTH * self.segments.len();
        if self.segments.last().is_none_or(|start| self.has_checkpoints && is_full(start)) {
            self.segments.push(self.steps.len());
            self.replayed.clear();
        }
    }

    /// Adds a step that saves nothing.
    pub fn add_unsaved(&mut self, step: Step) {
        self.advance_segment();
        self.add(step);
    }

    pub fn add(&mut self, step: Step) {
        for operand in &step.operands {
            let place = operand.place;
            if step.is_replayed {
                let first = || Replayed { places: FxHashSet::default(), widest: place };
                let replayed = self.replayed.entry(place.allocation).or_insert_with(first);
                replayed.places.insert(place);
                if place.bytes() > replayed.widest.bytes() {
                    replayed.widest = place;
                }
            } else if operand.is_written() {
                self.replayed.remove(&place.allocation);
            }
        }
        self.varied.go_forwards(&step);
        self.steps.push(step);
    }
}
