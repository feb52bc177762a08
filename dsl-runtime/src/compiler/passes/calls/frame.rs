//! The stack frame of a recursive function: what it must keep while a recursive call runs.

use crate::compiler::analysis::{Analyses, LiveRange, Point};
use crate::compiler::ir::{Extent, Op, Root, Slot, Type, Value, Var};
use rustc_hash::FxHashMap;
use std::cmp::Reverse;

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub(super) enum Field {
    /// The state in which the caller goes on, an `I32`.
    ReturnState,
    Value(Value),
    Var(Var),
    Arena(Slot),
}

pub(super) struct Frame {
    pub extent: Extent,
    offsets: FxHashMap<Field, u64>,
}

impl Frame {
    /// `calls` are the points of the recursive calls, in rising order.
    pub fn of(analyses: &Analyses, calls: &[Point]) -> Self {
        let Analyses { function, liveness, .. } = analyses;
        let scalar = |ty: Type| Extent { bytes: ty.bytes(), align: ty.bytes() };
        let mut fields = vec![(Field::ReturnState, scalar(Type::I32))];
        function.walk(function.body, &mut |value, op| {
            if let Some(ty) = function[value].ty
                && !is_repeated_at_uses(op)
                && liveness.value(value).crosses(calls)
            {
                fields.push((Field::Value(value), scalar(ty)));
            }
        });
        for (index, &ty) in (0..).zip(&function.vars) {
            if liveness.var(Var(index)).is_some_and(|range| range.crosses(calls)) {
                fields.push((Field::Var(Var(index)), scalar(ty)));
            }
        }
        for slot in (0..function.slots.len() as u32).map(Slot) {
            // A slot that is passed to a call is in use during it.
            let widened =
                |range: LiveRange| LiveRange { start: range.start.saturating_sub(1), end: range.end + 1 };
            if liveness.memory(Root::Slot(slot)).is_some_and(|range| widened(range).crosses(calls)) {
                let arena = function.storage(slot).arena;
                fields.push((Field::Arena(arena), function.slots[arena.index()]));
            }
        }
        Self::laid_out(fields)
    }

    fn laid_out(mut fields: Vec<(Field, Extent)>) -> Self {
        fields.sort_by_key(|(_, extent)| Reverse(extent.align));
        let mut frame =
            Self { extent: Extent { bytes: 0, align: fields[0].1.align }, offsets: FxHashMap::default() };
        for (field, extent) in fields {
            if !frame.offsets.contains_key(&field) {
                let offset = frame.extent.bytes.checked_next_multiple_of(extent.align).unwrap_or(u64::MAX);
                frame.offsets.insert(field, offset);
                frame.extent.bytes = offset.saturating_add(extent.bytes);
            }
        }
        frame
    }

    pub fn offset(&self, field: Field) -> Option<u64> {
        self.offsets.get(&field).copied()
    }
}

/// Whether an instruction is computed again wherever it is needed, and so is never kept.
pub(super) fn is_repeated_at_uses(op: &Op) -> bool {
    op.is_leaf() && !matches!(op, Op::Argument(_))
}
