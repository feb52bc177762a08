//! Turns the parts of slots into variables.
//!
//! A slot qualifies if its address is only ever loaded from, stored to or copied, at constant offsets.
//! Each part of it that is always accessed whole, at one type, then becomes a variable.

use crate::compiler::ir::{Function, Op, Slot, Type, Value};

struct Access {
    start: u64,
    end: u64,
    /// `None` for a `Copy`.
    ty: Option<Type>,
    instruction: Value,
}

/// Returns whether anything was promoted. An access out of bounds stays in memory for the checker to see.
pub(crate) fn promote(function: &mut Function, is_checked: bool) -> bool {
    let vars = function.vars.len();
    for (accesses, slot) in accesses(function).into_iter().zip(function.slots.clone()) {
        let strays = |all: &Vec<Access>| is_checked && all.iter().any(|access| access.end > slot.bytes);
        let Some(mut accesses) = accesses.filter(|all| !strays(all)) else { continue };
        accesses.sort_unstable_by_key(|access| access.start);
        let mut rest = &accesses[..];
        while let Some(first) = rest.first() {
            let mut end = first.end;
            let overlaps = |access: &&Access| {
                let overlaps = access.start < end;
                end = if overlaps { end.max(access.end) } else { end };
                overlaps
            };
            let part;
            (part, rest) = rest.split_at(rest.iter().take_while(overlaps).count().max(1));
            if let Some(ty) = first.ty
                && part.iter().all(|access| (access.start, access.ty) == (first.start, first.ty))
            {
                replace(function, part, ty);
            }
        }
    }
    function.vars.len() > vars
}

fn replace(function: &mut Function, part: &[Access], ty: Type) {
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
fn accesses(function: &Function) -> Vec<Option<Vec<Access>>> {
    let mut slots: Vec<_> = function.slots.iter().map(|_| Some(Vec::new())).collect();
    let place = |address: Value| -> Option<(Slot, u64)> {
        let (root, offset) = function.split_address(address);
        if let Op::SlotAddress(slot) = function[root].op { Some((slot, offset)) } else { None }
    };
    function.walk(function.body, &mut |instruction, op| {
        let mut record = |address, bytes: u64, ty| {
            if let Some((slot, start)) = place(address)
                && let Some(accesses) = &mut slots[slot.index()]
            {
                accesses.push(Access { start, end: start.saturating_add(bytes), ty, instruction });
            }
        };
        let mut escaping = Vec::new();
        match *op {
            Op::Load { address, .. } => {
                record(address, function.type_of(instruction).bytes(), function[instruction].ty)
            }
            Op::Store { address, value, .. } => {
                record(address, function.type_of(value).bytes(), function[value].ty);
                escaping.extend(place(value));
            }
            Op::Copy { to, from, bytes, .. } => {
                [to, from].into_iter().for_each(|end| record(end, bytes, None))
            }
            Op::Offset { index, .. } if function.known(index).is_some() => {}
            Op::LifetimeStart(_) => {}
            _ => op.each_operand(|operand| escaping.extend(place(operand))),
        }
        for (slot, _) in escaping {
            slots[slot.index()] = None;
        }
    });
    slots
}
