//! The stack frame of a recursive function: what it must keep while a recursive call runs.

use crate::compiler::analysis::{Analyses, LiveRange, Point};
use crate::compiler::ir::{Block, Extent, Op, Root, Slot, Type, Value, Var};
use rustc_hash::{FxHashMap, FxHashSet};
use std::cmp::Reverse;
use std::collections::BTreeSet;

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub(super) enum FrameField {
    /// The state in which the caller goes on, an `I32`.
    ReturnState,
    Value(Value),
    Var(Var),
    Arena(Slot),
}

pub(super) struct StackFrame {
    pub extent: Extent,
    offsets: FxHashMap<FrameField, u64>,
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
        for slot in (0..function.slots.len() as u32).map(Slot) {
            // A slot that is passed to a call is in use during it.
            let widened =
                |range: LiveRange| LiveRange { start: range.start.saturating_sub(1), end: range.end + 1 };
            if liveness.memory(Root::Slot(slot)).is_some_and(|range| widened(range).crosses(calls)) {
                let arena = function.storage(slot).arena;
                fields.push((FrameField::Arena(arena), function.slots[arena.index()]));
            }
        }
        Self::laid_out(fields)
    }

    fn laid_out(mut fields: Vec<(FrameField, Extent)>) -> Self {
        fields.sort_by_key(|(_, extent)| Reverse(extent.align));
        let align = fields[0].1.align;
        let mut bytes = 0u64;
        let mut offsets = FxHashMap::default();
        for (field, extent) in fields {
            // An arena is listed once for each of its slots.
            if offsets.contains_key(&field) {
                continue;
            }
            let offset = bytes.checked_next_multiple_of(extent.align).unwrap_or(u64::MAX);
            offsets.insert(field, offset);
            bytes = offset.saturating_add(extent.bytes);
        }
        Self { extent: Extent { bytes, align }, offsets }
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
