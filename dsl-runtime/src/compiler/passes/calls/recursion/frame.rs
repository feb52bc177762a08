//! The stack frame of a recursive function: what it must keep while a recursive call runs.

use crate::compiler::analysis::{Analyses, LiveRange, Point};
use crate::compiler::ir::{Block, Extent, Op, Root, Slot, Type, Value, Var};
use rustc_hash::{FxHashMap, FxHashSet};
use std::cmp::Reverse;
use std::collections::{BTreeMap, BTreeSet};

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub(super) enum FrameField {
    /// The state in which the caller goes on, an `I32`.
    ReturnState,
    Value(Value),
    Var(Var),
    /// The part of an arena that holds its slots that are live across a call.
    Arena(Slot),
}

pub(super) struct StackFrame {
    pub extent: Extent,
    offsets: FxHashMap<FrameField, u64>,
    /// The slots that the frame holds, with their offsets in their arenas' fields.
    pub slots: FxHashMap<Slot, u64>,
}

impl StackFrame {
    /// `calls` are the points of the recursive calls, in rising order.
    pub fn of(analyses: &Analyses, calls: &[Point]) -> Self {
        let Analyses { function, liveness, .. } = analyses;
        let scalar = |ty: Type| Extent { bytes: ty.bytes(), align: ty.bytes() };
        let mut fields = vec![(FrameField::ReturnState, scalar(Type::I32))];
        function.walk(function.body, &mut |value, op| {
            if let Some(ty) = function[value].ty
                && !is_rematerialised(op)
                && liveness.value(value).crosses(calls)
            {
                fields.push((FrameField::Value(value), scalar(ty)));
            }
        });
        let mut saved = BTreeSet::new();
        find_saved_vars(analyses, function.body, calls, &mut saved);
        fields
            .extend(saved.into_iter().map(|var| (FrameField::Var(var), scalar(function.vars[var.index()]))));
        let mut slots = FxHashMap::default();
        for (arena, members) in saved_slots(analyses, calls) {
            let offset = |slot: &Slot| function.storage(*slot).offset;
            let align = members.iter().map(|slot| function.slots[slot.index()].align).fold(1, u64::max);
            let start = members.iter().map(offset).fold(u64::MAX, u64::min) / align * align;
            let ends =
                members.iter().map(|slot| offset(slot).saturating_add(function.slots[slot.index()].bytes));
            fields.push((
                FrameField::Arena(arena),
                Extent { bytes: ends.fold(start, u64::max) - start, align },
            ));
            slots.extend(members.iter().map(|slot| (*slot, offset(slot) - start)));
        }
        Self { slots, ..Self::laid_out(fields) }
    }

    fn laid_out(mut fields: Vec<(FrameField, Extent)>) -> Self {
        fields.sort_by_key(|(_, extent)| Reverse(extent.align));
        let align = fields[0].1.align;
        let mut bytes = 0u64;
        let mut offsets = FxHashMap::default();
        for (field, extent) in fields {
            let offset = bytes.checked_next_multiple_of(extent.align).unwrap_or(u64::MAX);
            offsets.insert(field, offset);
            bytes = offset.saturating_add(extent.bytes);
        }
        Self { extent: Extent { bytes, align }, offsets, slots: FxHashMap::default() }
    }

    pub fn offset(&self, field: FrameField) -> Option<u64> {
        self.offsets.get(&field).copied()
    }
}

/// Whether an instruction is computed again wherever it is needed, and so is never kept.
pub(super) fn is_rematerialised(op: &Op) -> bool {
    op.is_leaf() && !matches!(op, Op::Argument(_))
}

/// Adds the variables that may be read after a recursive call in the block, before they are set again.
fn find_saved_vars(analyses: &Analyses, block: Block, calls: &[Point], saved: &mut BTreeSet<Var>) {
    let Analyses { function, liveness, .. } = analyses;
    // Going backwards: those that the straight run of code from here on sets before it reads them.
    let mut overwritten = FxHashSet::default();
    for &value in function[block].iter().rev() {
        let point = liveness.span(value).start;
        match function[value].op {
            Op::Set(var, _) => _ = overwritten.insert(var),
            Op::Get(var) => _ = overwritten.remove(&var),
            _ if calls.binary_search(&point).is_ok() => {
                let is_live = |var: &Var| liveness.var(*var).is_some_and(|range| range.crosses(&[point]));
                let vars = (0..function.vars.len() as u32).map(Var);
                saved.extend(vars.filter(|var| is_live(var) && !overwritten.contains(var)));
            }
            ref op => op.each_block(|inner| {
                overwritten.clear();
                find_saved_vars(analyses, inner, calls, saved);
            }),
        }
    }
}

/// The slots that are in use during a recursive call, by their arenas. The function's other slots serve all its calls.
fn saved_slots(analyses: &Analyses, calls: &[Point]) -> BTreeMap<Slot, Vec<Slot>> {
    let mut arenas = BTreeMap::<Slot, Vec<Slot>>::new();
    for slot in (0..analyses.function.slots.len() as u32).map(Slot) {
        // One that is passed to a call has that call at an end of its range.
        let widened =
            |range: LiveRange| LiveRange { start: range.start.saturating_sub(1), end: range.end + 1 };
        if analyses.liveness.memory(Root::Slot(slot)).is_some_and(|range| widened(range).crosses(calls)) {
            arenas.entry(analyses.function.storage(slot).arena).or_default().push(slot);
        }
    }
    arenas
}
