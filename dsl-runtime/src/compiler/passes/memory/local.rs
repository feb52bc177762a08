//! Lets a function's slots share memory, as stack slot colouring does.
//!
//! Two slots whose live ranges do not overlap can lie at one address, as neither is read while the other is in use.
//! The IR keeps both, so the checker still knows their bounds; only [`Function::overlays`] changes.
//!
//! LLVM keeps a small array in registers if unrolling makes all its indices constant. Sharing memory with one that
//! it cannot would spoil that, so the two kinds are packed apart, and the first only if there is much of it.

use super::moves::{Group, coalesce};
use super::pack::{Item, pack};
use crate::compiler::analysis::{Affine, Analyses, Counters, Dependence};
use crate::compiler::ir::{Function, Op, Overlay, Root, Slot};

/// No larger slot fits a GPU thread's registers.
const MOST_REGISTER_BYTES: u64 = 1024;

/// Slots that may end up in registers are left alone, unless they have more than this together.
const MOST_UNPACKED_BYTES: u64 = 16 << 10;

pub(crate) fn reuse_local_memory(function: &mut Function) {
    if !function.any_op(function.body, |op| matches!(op, Op::SlotAddress(_))) {
        return;
    }
    let analyses = Analyses::of(function);
    let is_in_memory = surely_in_memory(&analyses);
    let mut slots = Vec::new();
    for (index, &extent) in (0..).zip(&function.slots) {
        if let Some(range) = analyses.liveness.memory(Root::Slot(Slot(index))) {
            slots.push((Slot(index), Item { extent, range }));
        }
    }
    let (in_memory, in_registers): (Vec<_>, Vec<_>) = coalesce(&analyses, &slots, &is_in_memory)
        .into_iter()
        .partition(|group| group.members.iter().any(|(slot, _)| is_in_memory[slot.index()]));
    overlay(function, &in_memory);
    if in_registers.iter().map(|group| group.item.extent.bytes).sum::<u64>() > MOST_UNPACKED_BYTES {
        overlay(function, &in_registers);
    }
}

/// For each slot, whether LLVM cannot turn it into registers.
fn surely_in_memory(analyses: &Analyses) -> Vec<bool> {
    let function = analyses.function;
    let affine = Affine::of(function, &analyses.addresses, &Counters::default());
    let mut is_in_memory: Vec<_> =
        function.slots.iter().map(|slot| slot.bytes > MOST_REGISTER_BYTES).collect();
    function.walk(function.body, &mut |_, op| {
        let needs_memory = match *op {
            Op::Offset { index, .. } => !Dependence::STATE.contains(affine.dependence(index)),
            Op::Call { .. } | Op::Printf { .. } => true,
            _ => false,
        };
        op.each_operand(|operand| {
            for root in analyses.addresses.roots(operand) {
                if let Root::Slot(slot) = root {
                    is_in_memory[slot.index()] |= needs_memory;
                }
            }
        });
    });
    is_in_memory
}

/// Packs the groups, and puts the slots that then share memory into new, larger slots.
fn overlay(function: &mut Function, groups: &[Group]) {
    let items: Vec<_> = groups.iter().map(|group| group.item).collect();
    for arena in pack(&items) {
        let mut slots = Vec::new();
        for (group, start) in arena.members {
            for &(slot, within) in &groups[group].members {
                slots.push((slot, start.saturating_add(within)));
            }
        }
        if slots.len() > 1 {
            let arena = function.new_slot(arena.extent);
            for (slot, offset) in slots {
                function.overlays.insert(slot, Overlay { arena, offset });
            }
        }
    }
}

/// Once memory is laid out, they would only be in the way.
pub(crate) fn remove_lifetime_starts(function: &mut Function) {
    let Function { blocks, instructions, .. } = function;
    for block in blocks {
        block.retain(|value| !matches!(instructions[value.index()].op, Op::LifetimeStart(_)));
    }
}
