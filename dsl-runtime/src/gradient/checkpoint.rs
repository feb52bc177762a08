//! Runs a segment of a tape again, to get what its steps need and did not save.
//!
//! With checkpoints a step saves an operand only when the segment first meets it, or after work that cannot be repeated
//! has written it. The replay writes to scratch memory, so the program's buffers stay as they are.

use std::collections::hash_map::Entry;
use std::sync::Arc;

use rustc_hash::FxHashMap;

use super::kernel::Derived;
use super::pass::Contents;
use super::saved::Bytes;
use super::step::{Action, Operand, Place, Record, Step};
use crate::error::{Error, ErrorKind, Result};

/// The needed contents for each step that is replayed. The kernels that it launches are added to `kernels`.
pub(super) fn replay(
    record: &Record,
    steps: &[Step],
    kernels: &mut FxHashMap<u128, Arc<Derived>>,
) -> Result<Vec<Option<Contents>>> {
    let operands = || steps.iter().filter(|step| step.is_replayed).flat_map(|step| &step.operands);
    let mut hulls = FxHashMap::default();
    for operand in operands().filter(|operand| operand.is_written()) {
        hulls.insert(operand.place.allocation, operand.place);
    }
    for operand in operands() {
        hulls.entry(operand.place.allocation).and_modify(|hull: &mut Place| *hull = hull.hull(operand.place));
    }
    let mut replay =
        Replay { record, hulls, scratch: FxHashMap::default(), unwritten: FxHashMap::default(), kernels };
    steps.iter().map(|step| step.is_replayed.then(|| replay.step(step)).transpose()).collect()
}

struct Replay<'a> {
    record: &'a Record,
    /// What the segment uses of each allocation that it writes.
    hulls: FxHashMap<usize, Place>,
    scratch: FxHashMap<usize, Bytes>,
    /// The contents of the places in other allocations.
    unwritten: FxHashMap<Place, Bytes>,
    kernels: &'a mut FxHashMap<u128, Arc<Derived>>,
}

impl Replay<'_> {
    /// Memory that holds what the operand did as its step started.
    fn memory(&mut self, step: &Step, operand: &Operand) -> Result<Bytes> {
        let Record { stream, ledger, .. } = self.record;
        let place = operand.place;
        let saved = operand.saved.as_ref().map(|saved| self.record.read(saved, step)).transpose()?;
        let Some(hull) = self.hulls.get(&place.allocation) else {
            let earlier = |whole: Place| Some(whole.part_for(self.unwritten.get(&whole)?, place));
            let lost = || Error::new(ErrorKind::Internal, "a bug in Terrane: a checkpoint lacks a buffer");
            let memory = saved.or_else(|| operand.replayed_in.and_then(earlier)).ok_or_else(lost)?;
            self.unwritten.insert(place, memory.clone());
            return Ok(memory);
        };
        if let Entry::Vacant(scratch) = self.scratch.entry(place.allocation) {
            scratch.insert(ledger.allocate_like(stream, hull.start, hull.bytes())?);
        }
        let memory = hull.part_for(&self.scratch[&place.allocation], place);
        saved.map_or(Ok(()), |saved| memory.copy_from(stream, &saved)).map(|()| memory)
    }

    fn keep(&self, operand: &Operand, memory: &Bytes) -> Result<Option<Bytes>> {
        match (operand.is_needed, self.hulls.contains_key(&operand.place.allocation)) {
            (false, _) => Ok(None),
            (true, false) => Ok(Some(memory.clone())),
            (true, true) => self.record.ledger.copy_of(&self.record.stream, memory).map(Some),
        }
    }

    fn step(&mut self, step: &Step) -> Result<Contents> {
        let stream = &self.record.stream;
        let operands = &step.operands;
        let memory = operands.iter().map(|operand| self.memory(step, operand)).collect::<Result<Vec<_>>>()?;
        let early = operands.iter().zip(&memory).take(step.late_operand().unwrap_or(usize::MAX));
        let mut contents =
            early.map(|(operand, memory)| self.keep(operand, memory)).collect::<Result<Contents>>()?;
        match &step.action {
            Action::Launch(launch) => {
                let derived = launch.replay(stream, &memory)?;
                self.kernels.entry(derived.key).or_insert(derived);
            }
            Action::Copy(_) => memory[1].copy_from(stream, &memory[0])?,
            Action::Fill(pattern) if !pattern.is_empty() => memory[0].fill(stream, pattern)?,
            Action::Rule { rule, inputs } => {
                rule.run(stream, &memory[..*inputs], &memory[*inputs])?;
                contents.push(self.keep(&operands[*inputs], &memory[*inputs])?);
            }
            Action::Fill(_) | Action::Upload | Action::Opaque | Action::Leak(_) => {}
        }
        Ok(contents)
    }
}
