//! Removes the temporary from a copy of a large value.
//!
//! The lowering reads `b` into a new slot before it assigns `a = b`. If that slot is used for nothing else, nothing
//! writes `b` in between, and the two cannot overlap, then `b` is copied straight to `a`.
//!
//! A function that returns a large value copies it to memory that its caller has set aside, and that nothing else can
//! reach. If that copy is from a whole slot, the slot lies there from the start.

use crate::compiler::analysis::Addresses;
use crate::compiler::ir::{Function, Op, Value};

/// LLVM keeps smaller temporaries in registers.
const LEAST_BYTES: u64 = 256;

/// How many instructions may lie between the two copies.
const MOST_BETWEEN: usize = 64;

/// What the checker finds stays the same: a read keeps its line, and an array its bounds.
pub(crate) fn remove_temporaries(function: &mut Function, is_checked: bool) {
    if !function.any_op(function.body, |op| matches!(op, Op::Copy { bytes: LEAST_BYTES.., .. })) {
        return;
    }
    forward_copies(function, is_checked);
    if function.returns_in_memory && !is_checked {
        build_result_in_place(function);
    }
}

/// How often each value is an operand.
fn count_uses(function: &Function) -> Vec<u32> {
    let mut uses = vec![0; function.instructions.len()];
    function.walk(function.body, &mut |_, op| {
        if !matches!(op, Op::LifetimeStart(_)) {
            op.each_operand(|operand| uses[operand.index()] += 1);
        }
    });
    uses
}

fn build_result_in_place(function: &mut Function) {
    let result = Op::Argument(function.arguments.len() as u32 - 1);
    let uses = count_uses(function);
    let is_only_copy = |&value: &Value| matches!(function[value].op, Op::Copy { to, .. } if function[to].op == result && uses[to.index()] == 1);
    if let Some(copy) = function[function.body].iter().copied().rfind(is_only_copy)
        && let Op::Copy { from, bytes, align, .. } = function[copy].op
        && let Op::SlotAddress(slot) = function[from].op
        && function.slots[slot.index()].bytes == bytes
        && function.slots[slot.index()].align <= align
    {
        function[from].op = result;
        let body = function.body;
        function[body].retain(|&value| value != copy);
    }
}

fn forward_copies(function: &mut Function, is_checked: bool) {
    let addresses = Addresses::of(function);
    let uses = count_uses(function);
    // A copy out of one temporary may be the copy into the next, and is replaced only once.
    let mut is_taken = vec![false; function.instructions.len()];
    let mut forwarded = Vec::new();
    for block in &function.blocks {
        for (index, &first) in block.iter().enumerate() {
            let Op::Copy { to: temporary, bytes: LEAST_BYTES.., .. } = function[first].op else { continue };
            let is_temporary =
                matches!(function[temporary].op, Op::SlotAddress(_)) && uses[temporary.index()] == 2;
            if is_temporary
                && !is_taken[first.index()]
                && let Some((second, direct)) = direct_copy(function, &addresses, first, &block[index + 1..])
                && (!is_checked || function[first].position.line == function[second].position.line)
            {
                is_taken[second.index()] = true;
                forwarded.push((first, temporary, second, direct));
            }
        }
    }
    for (first, temporary, second, direct) in forwarded {
        // The temporary is never read now, which is all that this says.
        function[first].op = Op::LifetimeStart(temporary);
        function[second].op = direct;
    }
}

/// The copy out of the temporary among the instructions that follow `first`, and what can replace both.
fn direct_copy(
    function: &Function,
    addresses: &Addresses,
    first: Value,
    rest: &[Value],
) -> Option<(Value, Op)> {
    let Op::Copy { to: temporary, from: source, bytes, align } = function[first].op else { return None };
    for &value in rest.iter().take(MOST_BETWEEN) {
        let op = &function[value].op;
        match *op {
            Op::Copy { to, from, bytes: second_bytes, align: second_align } if from == temporary => {
                let direct = Op::Copy { to, from: source, bytes, align: align.min(second_align) };
                let can_forward = second_bytes == bytes && !addresses.may_alias(to, source);
                return can_forward.then_some((value, direct));
            }
            Op::Store { address, .. } | Op::Copy { to: address, .. } | Op::LifetimeStart(address) => {
                if addresses.may_alias(address, source) {
                    return None;
                }
            }
            Op::Check { .. } | Op::Get(_) | Op::Set(..) | Op::Load { .. } => {}
            _ if op.is_pure() => {}
            _ => return None,
        }
    }
    None
}
