//! Lets other threads on the CPU run while one goes round a loop that may wait for them.

use crate::compiler::analysis::{Addresses, spins};
use crate::compiler::ir::{Module, Op};

/// Puts an [`Op::Yield`] at the end of each loop that waits for an atomic to change. The checker must also
/// outlast loops that wait in ways that are wrong, so there every loop gets one.
pub(crate) fn insert_yields(module: &mut Module, is_checked: bool) {
    for function in &mut module.functions {
        let addresses = Addresses::of(function);
        let mut yields = Vec::new();
        function.walk(function.body, &mut |value, op| {
            let Op::Loop(body, _) = *op else { return };
            let spins = spins(function, &addresses, body);
            if (spins || is_checked) && !function.never_falls_through(body) {
                yields.push((body, Op::Yield { spins }, function[value].position));
            }
        });
        for (body, op, position) in yields {
            let value = function.new_instruction(op, None, position);
            function[body].push(value);
        }
    }
}
