//! Copy coalescing: the source and the destination of a move get one address, so the value stays where it is.
//!
//! That is sound if the source is dead after the copy, and the destination's bytes are dead all through the source's
//! life. They are if nothing has used them yet. They also are if their last use comes before the source's first, and
//! every path from there leads to the copy.

use super::pack::Item;
use crate::compiler::analysis::{Analyses, Point};
use crate::compiler::ir::{Block, Op, Root, Slot, Value};
use rustc_hash::FxHashMap;
use std::ops::Range;

/// A slot with more accesses than this before a move into it keeps its own memory.
const MOST_EARLIER_ACCESSES: usize = 64;

/// Slots that lie at fixed distances from each other.
pub(super) struct Group {
    pub item: Item,
    pub members: Vec<(Slot, u64)>,
}

/// Sorts the slots into groups. Only a move into a slot that `is_wanted` joins two.
pub(super) fn coalesce(analyses: &Analyses, slots: &[(Slot, Item)], is_wanted: &[bool]) -> Vec<Group> {
    let mut coalescer = Coalescer {
        analyses,
        is_wanted,
        groups: slots.iter().map(|&(slot, item)| Group { item, members: vec![(slot, 0)] }).collect(),
        group_of: slots.iter().enumerate().map(|(group, &(slot, _))| (slot, (group, 0))).collect(),
        accessed: FxHashMap::default(),
        last_access: FxHashMap::default(),
        open: Vec::new(),
        point: 0,
    };
    coalescer.block(analyses.function.body, None);
    coalescer.groups.retain(|group| !group.members.is_empty());
    coalescer.groups
}

struct Coalescer<'a> {
    analyses: &'a Analyses<'a>,
    is_wanted: &'a [bool],
    groups: Vec<Group>,
    /// Each slot's group, and its offset there.
    group_of: FxHashMap<Slot, (usize, u64)>,
    /// The bytes of each slot that have been accessed so far.
    accessed: FxHashMap<Slot, Vec<Range<u64>>>,
    last_access: FxHashMap<Slot, Point>,
    /// The enclosing blocks, each with the last point at which control could enter it or break out of it.
    open: Vec<(Block, Point)>,
    point: Point,
}

impl Coalescer<'_> {
    /// `loop_start` is where the innermost loop starts.
    fn block(&mut self, block: Block, loop_start: Option<Point>) {
        let function = self.analyses.function;
        self.open.push((block, self.point));
        for &value in &function[block] {
            let op = &function[value].op;
            let point = self.analyses.liveness.span(value).start;
            self.point = point;
            match *op {
                Op::Break(target) => {
                    if let Some((_, jump)) = self.open.iter_mut().rfind(|(block, _)| *block == target) {
                        *jump = point;
                    }
                }
                Op::Copy { to, from, bytes, .. } => {
                    self.try_coalesce(to, from, bytes, point, loop_start);
                    self.record_access(to, Some(bytes));
                    self.record_access(from, Some(bytes));
                }
                Op::Store { address, value, .. } => {
                    self.record_access(address, Some(function.type_of(value).bytes()))
                }
                Op::Loop(body, _) => self.block(body, Some(point)),
                _ if op.accesses_memory() => {
                    op.each_operand(|operand| self.record_access(operand, None));
                }
                _ => op.each_block(|inner| self.block(inner, loop_start)),
            }
        }
        self.open.pop();
    }

    /// With no number of `bytes`, the access may be to any of the slot, even before the address.
    fn record_access(&mut self, address: Value, bytes: Option<u64>) {
        let place = self.analyses.function.slot_and_offset(address);
        let known = place.zip(bytes).map(|((_, offset), bytes)| offset..offset.saturating_add(bytes));
        for &root in self.analyses.addresses.roots(address) {
            let Root::Slot(slot) = root else { continue };
            self.last_access.insert(slot, self.point);
            let accessed = self.accessed.entry(slot).or_default();
            if accessed.len() == MOST_EARLIER_ACCESSES {
                // Too many to list, so the whole slot counts as accessed.
                accessed[0] = 0..u64::MAX;
            } else {
                accessed.push(known.clone().unwrap_or(0..u64::MAX));
            }
        }
    }

    /// Whether these bytes of a slot hold nothing yet.
    fn is_unused(&self, slot: Slot, bytes: Range<u64>, loop_start: Option<Point>) -> bool {
        let root = Root::Slot(slot);
        let is_carried =
            self.analyses.liveness.memory(root).is_none_or(|range| Some(range.start) <= loop_start);
        let mut earlier = self.accessed.get(&slot).into_iter().flatten();
        !is_carried && earlier.all(|earlier| earlier.end <= bytes.start || bytes.end <= earlier.start)
    }

    /// Whether a slot has not been used since a point, from which control was bound to get here.
    fn is_idle_since(&self, slot: Slot, start: Point) -> bool {
        self.last_access.get(&slot).is_none_or(|&last| last < start)
            && self.open.iter().all(|&(_, jump)| jump < start)
    }

    /// Gives both ends of the copy at `point` one address. `None` if it cannot.
    fn try_coalesce(
        &mut self,
        to: Value,
        from: Value,
        bytes: u64,
        point: Point,
        loop_start: Option<Point>,
    ) -> Option<()> {
        let (destination, to_offset) = self.analyses.function.slot_and_offset(to)?;
        let (source, from_offset) = self.analyses.function.slot_and_offset(from)?;
        let &(to_group, to_start) = self.group_of.get(&destination)?;
        let &(from_group, from_start) = self.group_of.get(&source)?;
        let source_range = self.groups[from_group].item.range;
        let is_dead = self.is_unused(destination, to_offset..to_offset.checked_add(bytes)?, loop_start)
            || self.is_idle_since(destination, source_range.start);
        let is_move = self.is_wanted[destination.index()]
            && to_group != from_group
            && source_range.end == point
            && is_dead
            && !self.analyses.addresses.escapes(Root::Slot(destination));
        if !is_move {
            return None;
        }
        let to_offset = to_offset.checked_add(to_start)?;
        let from_offset = from_offset.checked_add(from_start)?;
        if from_offset == 0 && self.groups[from_group].item.extent.bytes == bytes {
            self.nest(from_group, to_group, to_offset)
        } else if to_offset == 0 && self.groups[to_group].item.extent.bytes == bytes {
            self.nest(to_group, from_group, from_offset)
        } else {
            None
        }
    }

    /// Puts one group within another, if it fits there.
    fn nest(&mut self, mut inner: usize, mut outer: usize, offset: u64) -> Option<()> {
        let Item { extent, range } = self.groups[inner].item;
        let mut whole = self.groups[outer].item;
        if !offset.is_multiple_of(extent.align) || offset.checked_add(extent.bytes)? > whole.extent.bytes {
            return None;
        }
        whole.extent.align = whole.extent.align.max(extent.align);
        whole.range = whole.range.union(range);
        // Relabelling the smaller group keeps a long chain of moves from taking quadratic time.
        if offset == 0 && self.groups[inner].members.len() > self.groups[outer].members.len() {
            std::mem::swap(&mut inner, &mut outer);
        }
        for (slot, within) in std::mem::take(&mut self.groups[inner].members) {
            self.groups[outer].members.push((slot, offset + within));
            self.group_of.insert(slot, (outer, offset + within));
        }
        self.groups[outer].item = whole;
        Some(())
    }
}
