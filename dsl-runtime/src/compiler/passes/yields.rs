//! Lets other threads on the CPU run while one goes round a loop that may wait for them.

use crate::compiler::analysis::waits_for_others;
use crate::compiler::ir::{Instruction, Kernel, Op, Value};
use crate::tree::Primitive;

/// Puts an [`Op::Yield`] at the end of each loop that waits for an atomic to change. The checker must also
/// outlast loops that wait in ways that are wrong, so there every loop gets one.
pub(super) fn insert_yields(kernel: &mut Kernel, is_checked: bool) {
    let mut loops = Vec::new();
    kernel.walk(kernel.body, &mut |value, op| {
        let Op::Loop(body, _) = *op else { return };
        let is_atomic = |op: &Op| matches!(op, Op::Primitive(Primitive::Atomic(_), _));
        let spins = kernel.holds(body, is_atomic) && waits_for_others(kernel, body);
        if (spins || is_checked) && !kernel.leaves(body) {
            let position = kernel[value].position;
            loops.push((body, Instruction { op: Op::Yield { spins }, ty: None, position }));
        }
    });
    for (body, instruction) in loops {
        kernel.blocks[body.index()].push(Value(kernel.instructions.len() as u32));
        kernel.instructions.push(instruction);
    }
}
