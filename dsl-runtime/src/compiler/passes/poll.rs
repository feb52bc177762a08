//! Lets loops end that wait for a thread which has faulted.
//!
//! That thread has exited, so what they wait for may never come. They poll the launch's fault word.

use crate::compiler::analysis::{Addresses, Uniformity, waits_at_barriers, waits_for_others};
use crate::compiler::ir::{Block, Effects, Function, Module, Op};
use crate::tree::Primitive;

/// Puts an [`Op::Poll`] at the head of each loop that contains a barrier and may wait for other threads.
///
/// Other loops that wait get one at their end, which costs nothing if the first round succeeds.
pub(super) fn insert_polls(module: &mut Module) {
    let has = |effects| module.any_op(|op| op.effects().intersects(effects));
    if has(Effects::MAY_FAULT) && has(Effects::COMMUNICATES) {
        for function in &mut module.functions {
            insert_in(function);
        }
    }
}

fn insert_in(function: &mut Function) {
    let addresses = Addresses::of(function);
    let uniformity = Uniformity::of(function, &addresses);
    let mut polls = Vec::new();
    function.walk(function.body, &mut |value, op| {
        let Op::Loop(body, _) = *op else { return };
        let index = if looks_for_faults(function, body) {
            None
        } else if function.any_op(body, Op::waits) {
            waits_at_barriers(function, &uniformity, body).then_some(0)
        } else {
            let waits = !function.never_falls_through(body) && waits_for_others(function, &addresses, body);
            waits.then_some(function[body].len())
        };
        if let Some(index) = index {
            polls.push((body, index, function[value].position));
        }
    });
    for (body, index, position) in polls {
        let poll = function.new_instruction(Op::Poll, None, position);
        function[body].insert(index, poll);
    }
}

/// Whether the loop itself asks, and not just one within it.
fn looks_for_faults(function: &Function, block: Block) -> bool {
    function[block].iter().any(|&value| match function[value].op {
        Op::Primitive(Primitive::HasFaulted, _) => true,
        Op::If { then, otherwise, .. } => {
            looks_for_faults(function, then) || looks_for_faults(function, otherwise)
        }
        _ => false,
    })
}
