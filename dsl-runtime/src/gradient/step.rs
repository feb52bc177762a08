//! What a tape holds: its steps, and the allocations that they use.

use std::sync::{Arc, Weak};

use rustc_hash::FxHashMap;

use super::kernel::LaunchStep;
use super::rule::AnyRule;
use super::saved::{Bytes, Charge, Ledger, Saved};
use crate::compiler::{Channel, Flow, Refusal};
use crate::device::{CallSite, Claim, Memory, Mode, Stream};
use crate::error::{Error, Result};
use crate::tree::{Describe, Position};

/// A range of addresses in the allocation with this number.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub(super) struct Place {
    pub allocation: usize,
    pub start: u64,
    pub end: u64,
}

impl Place {
    pub fn bytes(self) -> usize {
        (self.end - self.start) as usize
    }

    pub fn contains(self, other: Self) -> bool {
        self.start <= other.start && other.end <= self.end
    }

    /// The least place that contains both. An empty one counts for nothing.
    pub fn hull(self, other: Self) -> Self {
        match (self.bytes(), other.bytes()) {
            (0, _) => other,
            (_, 0) => self,
            _ => Self { start: self.start.min(other.start), end: self.end.max(other.end), ..self },
        }
    }

    /// What both contain, which may be empty.
    pub fn common(self, other: Self) -> Self {
        let start = self.start.max(other.start).min(self.end);
        Self { start, end: self.end.min(other.end).max(start), ..self }
    }

    /// The part for `inner`, of memory that stands for this place.
    pub fn part_for(self, memory: &Bytes, inner: Self) -> Bytes {
        let offset = if inner.bytes() == 0 { 0 } else { inner.start - self.start };
        memory.part(offset as usize, inner.bytes())
    }
}

/// The memory of one buffer.
pub(super) struct Allocation {
    /// Also keeps another from having its address.
    pub memory: Weak<dyn Memory>,
    /// Contains all that the steps use of it.
    pub hull: Place,
    /// How often it had been written when the tape last saw it.
    pub writes: u64,
    /// How many steps that use it have begun and not ended. Their writes are not in that count yet.
    pub running_steps: usize,
    /// Whether another thread has written it. The tape hears of each such write, but not of when it is counted.
    pub has_other_writers: bool,
    /// Whether derivatives may be taken with respect to what it held as the recording began.
    pub is_input: bool,
    /// Whether it held nothing then.
    pub is_new: bool,
    /// Whether a rule was the last to write it, of its own accord.
    pub is_workspace: bool,
    /// Where another thread used it before the tape met it.
    pub stranger: Option<CallSite>,
}

impl Allocation {
    /// Fails unless derivatives may be taken with respect to what it held as the recording began.
    pub fn require_input(&self) -> Result<()> {
        let message = match self.stranger {
            Some(site) => format!(
                "another thread used this buffer at {site}, during the recording and apart from its stream, so the tape \
                 has not followed it from the start"
            ),
            None if self.is_new => {
                "this buffer was made during the recording, or grew into new memory, so it had no \
                                    contents when that began"
                    .to_owned()
            }
            None if !self.is_input => "this buffer was not named in `with_respect_to`".to_owned(),
            None => return Ok(()),
        };
        Err(Error::invalid(message))
    }
}

#[derive(Clone)]
pub(super) struct Operand {
    pub place: Place,
    pub mode: Mode,
    /// Whether its allocation's floats depend on the inputs as the step starts.
    pub is_varied: bool,
    /// Whether the step's derivatives read its contents.
    pub is_needed: bool,
    /// Those contents. With checkpoints, they are here only if running the earlier steps again would not give them.
    pub saved: Option<Saved>,
    /// Otherwise they are a part of this place, which an earlier step of the segment uses.
    pub replayed_in: Option<Place>,
}

impl Operand {
    pub fn is_written(&self) -> bool {
        self.mode != Mode::Read
    }

    pub fn is_overwritten(&self) -> bool {
        matches!(self.mode, Mode::Overwrite | Mode::Replace)
    }
}

pub(super) enum Action {
    Launch(Box<LaunchStep>),
    /// From the first operand to the second.
    Copy(Describe),
    Fill(Box<[u8]>),
    /// If it is replayed, its operand's saved contents are those that it wrote.
    Upload,
    /// The operands are its inputs, its output, and then whatever else it used. The output is needed as it ends up.
    Rule {
        rule: Arc<dyn AnyRule>,
        inputs: usize,
    },
    /// Work with no derivative. What it overwrites is constant.
    Opaque,
    /// The host has seen what it reads, so any later step may depend on that.
    Leak(Refusal),
}

pub(super) struct Step {
    pub action: Action,
    pub operands: Vec<Operand>,
    /// Between its operands.
    pub flows: Arc<[Flow]>,
    pub refused: Vec<RefusedFlows>,
    /// Whether the tape has checkpoints, and runs this again to get the contents of later steps.
    pub is_replayed: bool,
    /// The line of the program that queued it.
    pub site: CallSite,
}

impl Step {
    /// One with no flows, which is not run again.
    pub fn unrepeatable(action: Action, operands: Vec<Operand>, site: CallSite) -> Self {
        Self { action, operands, flows: Arc::default(), refused: Vec::new(), is_replayed: false, site }
    }

    /// The operand whose saved contents are those from after the step.
    pub fn late_operand(&self) -> Option<usize> {
        if let Action::Rule { inputs, .. } = self.action { Some(inputs) } else { None }
    }
}

/// A refusal at the line that queued some work.
pub(super) fn refusal_at(CallSite { file, line }: CallSite, cause: &'static str) -> Refusal {
    Refusal { position: Position { file, line, column: 0 }, cause }
}

/// The flows by which one operand becomes another.
pub(super) fn carried(from: usize, to: usize) -> [Flow; 2] {
    Channel::BOTH.map(|channel| Flow { from: (from, channel), to: (to, channel), refusal: None })
}

/// The flows of work that nothing is known of: from each of some operands to each of others.
pub(super) struct RefusedFlows {
    pub from: Vec<usize>,
    pub to: Vec<usize>,
    pub refusal: Refusal,
}

/// The allocations that a tape knows.
#[derive(Default)]
pub(super) struct Allocations {
    pub list: Vec<Allocation>,
    /// By the address of the memory's record.
    pub numbers: FxHashMap<usize, usize>,
}

impl Allocations {
    pub fn find(&self, claim: &Claim<'_>) -> Option<Place> {
        let allocation = *self.numbers.get(&claim.memory_address())?;
        Some(Place { allocation, start: claim.touch.start, end: claim.touch.end })
    }

    /// The place of a buffer that the program names.
    pub fn require(&self, claim: &Claim<'_>) -> Result<Place> {
        self.find(claim)
            .ok_or_else(|| Error::invalid("no step of the tape uses this buffer, or it has moved since"))
    }
}

/// A finished recording.
pub(super) struct Record {
    pub stream: Stream,
    pub ledger: Arc<Ledger>,
    pub allocations: Arc<Allocations>,
    pub steps: Vec<Step>,
    /// Where each stretch of steps starts that is run again as one.
    pub segments: Vec<usize>,
    /// Whether the program has named the inputs.
    pub has_named_inputs: bool,
    /// How many graphs its thread was recording.
    pub open_graphs: usize,
    /// For the buffers that only it keeps allocated.
    pub _charges: Vec<Charge>,
}

impl Record {
    /// The contents that were saved, if they are still there.
    pub fn read(&self, saved: &Saved, step: &Step) -> Result<Bytes> {
        let contents = saved.contents();
        let Some(allocation) = contents.borrowed_from else { return Ok(contents.bytes) };
        let claim = contents.bytes.handle.claim(Mode::Read)?;
        let writes = claim.tracker.writes(self.stream.is_recording());
        if writes == self.allocations.list[allocation].writes && contents.bytes.handle.is_intact() {
            return Ok(contents.bytes);
        }
        Err(Error::invalid(format!(
            "the step at {} read a buffer that has been written, moved or given back since the recording ended: \
             take derivatives before that, or change it within the recording",
            step.site
        )))
    }
}
