//! The distinct findings of one launch, in words.

use super::order::Stamp;
use super::shadow::{RegionName, ShadowRegion};
use crate::backend::cpu::findings::{Finding, FindingKind, ThreadAction};
use crate::compiler::abi::scheduler::{Access, AccessKind, Map};
use crate::report::Claim;
use crate::tree::{AtomicOp, Position, Scope};
use rustc_hash::FxHashSet;

pub(super) struct Log<'a> {
    map: &'a Map,
    slice_names: &'a [String],
    claim: &'a Claim,
    span: u32,
    pub findings: Vec<Finding>,
    /// The probes of what has been seen, which are quicker to compare than positions.
    seen: FxHashSet<(FindingKind, u32, u32)>,
    listed: FxHashSet<(FindingKind, Vec<Position>)>,
}

impl<'a> Log<'a> {
    pub fn new(map: &'a Map, slice_names: &'a [String], claim: &'a Claim, span: u32) -> Self {
        Self {
            map,
            slice_names,
            claim,
            span,
            findings: Vec::new(),
            seen: FxHashSet::default(),
            listed: FxHashSet::default(),
        }
    }

    pub fn has_race(&self) -> bool {
        self.findings.iter().any(|finding| finding.kind == FindingKind::Race)
    }

    /// Lists a finding unless one of its kind has the same positions, or a thread that faulted may be its cause.
    pub fn add(&mut self, finding: Finding) {
        if self.claim.has_faulted() && !matches!(finding.kind, FindingKind::Race | FindingKind::BadAddress) {
            return;
        }
        let mut positions: Vec<_> = finding.steps.iter().map(|step| step.position).collect();
        positions.sort_by_key(|position| (position.file, position.line, position.column));
        if self.listed.insert((finding.kind, positions)) {
            self.findings.push(finding);
        }
    }

    /// Lists what one thread did at `at`, if that is new. `words` gives the headline and the action.
    pub fn add_once(&mut self, kind: FindingKind, at: Stamp, words: impl FnOnce(&Self) -> (String, String)) {
        if self.seen.insert((kind, at.probe(), 0)) {
            let (headline, action) = words(self);
            self.add(Finding { kind, headline, steps: vec![self.step(at, action)] });
        }
    }

    pub fn step(&self, at: Stamp, action: String) -> ThreadAction {
        let position = self.map.probes[at.probe() as usize].position;
        ThreadAction {
            action,
            position,
            block: (at.thread / self.span).into(),
            thread: at.thread % self.span,
        }
    }

    pub fn access(&self, at: Stamp) -> Option<Access> {
        self.map.probes[at.probe() as usize].access()
    }

    fn action(&self, at: Stamp) -> String {
        let Some(Access { kind, extent, .. }) = self.access(at) else { return String::new() };
        let (verb, manner) = match kind {
            AccessKind::Read | AccessKind::Copy => ("reads", ""),
            AccessKind::Write => ("writes", ""),
            AccessKind::Atomic(atomic) => (
                if atomic.op == AtomicOp::Load { "reads" } else { "writes" },
                if atomic.scope == Scope::Block { " atomically within its block" } else { " atomically" },
            ),
        };
        format!("{verb} {} {}{manner}", extent.bytes, if extent.bytes == 1 { "byte" } else { "bytes" })
    }

    #[cold]
    pub fn race(&mut self, earlier: Stamp, later: Stamp, name: RegionName, offset: usize) {
        if !self.seen.insert((FindingKind::Race, earlier.probe(), later.probe())) {
            return;
        }
        let steps = [earlier, later].map(|at| self.step(at, self.action(at)));
        let between = if steps[0].block == steps[1].block { "within a block" } else { "between blocks" };
        let headline = format!("data race {between}, on {}", self.place(name, offset as i64));
        self.add(Finding { kind: FindingKind::Race, headline, steps: steps.into() });
    }

    #[cold]
    pub fn unwritten(&mut self, at: Stamp, name: RegionName, offset: usize) {
        self.add_once(FindingKind::Unwritten, at, |log| {
            (
                format!("read of memory that was never written: {}", log.place(name, offset as i64)),
                log.action(at),
            )
        });
    }

    #[cold]
    pub fn bad_address(&mut self, at: Stamp, headline: impl FnOnce(&Self) -> String) {
        self.add_once(FindingKind::BadAddress, at, |log| (headline(log), log.action(at)));
    }

    /// Where an access went wrong, relative to a region.
    pub fn place_in(&self, region: &ShadowRegion, address: u64) -> String {
        let size = match region.name {
            RegionName::Slice { stride: stride @ 1.., .. } => format!("{} elements", region.bytes / stride),
            _ => format!("{} bytes", region.bytes),
        };
        format!("{}, which has {size}", self.place(region.name, address.wrapping_sub(region.start) as i64))
    }

    /// Shared allocations count from 1, in the order of the source.
    fn place(&self, name: RegionName, offset: i64) -> String {
        match name {
            RegionName::Shared(index) => format!("shared memory, byte {offset} of allocation {}", index + 1),
            RegionName::DynamicShared => format!("shared memory, byte {offset} of the dynamic part"),
            RegionName::Slice { index, stride } => {
                let element = offset.div_euclid(stride.max(1) as i64);
                match self.slice_names.get(index) {
                    Some(name) => format!("global memory, element {element} of {name}"),
                    None => format!("global memory, byte {offset} of a `Global` or `Constant`"),
                }
            }
            RegionName::Allocation => format!("global memory, byte {offset} of an allocation"),
        }
    }
}
