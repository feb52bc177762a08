//! Scalar replacement: turns the parts of slots into variables, which the analyses can follow.
//!
//! A slot qualifies if its address is only ever loaded from, stored to or copied, at constant offsets.
//! Each part of it that is always accessed whole, at one type, then becomes a variable.

use crate::compiler::ir::{Function, Op, Type, Value};

struct SlotAccess {
    start: u64,
    end: u64,
    /// `None` for a `Copy`.
    ty: Option<Type>,
    instruction: Value,
}

/// Returns whether anything was promoted. An access out of bounds stays in memory for the checker to see.
pub(crate) fn promote(function: &mut Function, is_checked: bool) -> bool {
    let vars_before = function.vars.len();
    for (accesses, slot) in accesses(function).into_iter().zip(function.slots.clone()) {
        let Some(mut accesses) = accesses else { continue };
        if is_checked && accesses.iter().any(|access| access.end > slot.bytes) {
            continue;
        }
        accesses.sort_unstable_by_key(|access| access.start);
        let mut rest = &accesses[..];
        while let Some(first) = rest.first() {
            let (part, after) = rest.split_at(overlapping_prefix(rest));
            rest = after;
            if let Some(ty) = first.ty
                && part.iter().all(|access| access.start == first.start && access.ty == first.ty)
            {
                replace(function, part, ty);
            }
        }
    }
    function.vars.len() > vars_before
}

/// How many accesses form a chain of overlaps with the first, which counts itself. They are sorted by their starts.
fn overlapping_prefix(accesses: &[SlotAccess]) -> usize {
    let mut end = accesses[0].end;
    let mut count = 1;
    while let Some(next) = accesses.get(count)
        && next.start < end
    {
        end = end.max(next.end);
        count += 1;
    }
    count
}

fn replace(function: &mut Function, part: &[SlotAccess], ty: Type) {
    let var = function.new_var(ty);
    for access in part {
        let op = &mut function.instructions[access.instruction.index()].op;
        *op = match *op {
            Op::Store { value, .. } => Op::Set(var, value),
            _ => Op::Get(var),
        };
    }
}

/// The accesses to each slot, or `None` for one whose address escapes.
fn accesses(function: &Function) -> Vec<Option<Vec<SlotAccess>>> {
    let mut slots: Vec<_> = function.slots.iter().map(|_| Some(Vec::new())).collect();

    function.walk(function.body, &mut |instruction, op| {
        let mut record = |address, bytes: u64, ty| {
            if let Some((slot, start)) = function.slot_and_offset(address)
                && let Some(accesses) = &mut slots[slot.index()]
            {
                accesses.push(SlotAccess { start, end: start.saturating_add(bytes), ty, instruction });
            }
        };
        let mut escaping = Vec::new();
        match *op {
            Op::Load { address, .. } => {
                record(address, function.type_of(instruction).bytes(), function[instruction].ty);
            }
            Op::Store { address, value, .. } => {
                record(address, function.type_of(value).bytes(), function[value].ty);
                escaping.extend(function.slot_and_offset(value));
            }
            Op::Copy { to, from, bytes, .. } => {
                record(to, bytes, None);
                record(from, bytes, None);
            }
            Op::Offset { index, .. } if function.known(index).is_some() => {}
            Op::LifetimeStart(_) => {}
            _ => op.each_operand(|operand| escaping.extend(function.slot_and_offset(operand))),
        }
        for (slot, _) in escaping {
            slots[slot.index()] = None;
        }
    });
    slots
}
