//! The few pieces of inline assembly that common crates use on every x86-64 CPU.

use terrane_ir::Compare;

use super::Result;
use super::calls::zeros;
use super::cursor::{Cursor, unescape};
use super::function::{Reader, Typed};
use super::types::Ty;
use crate::ssa::Operand;

impl<'a> Reader<'a> {
    pub(super) fn assembly(&mut self, cursor: &mut Cursor<'a>, result: &Ty) -> Result<Vec<Operand>> {
        cursor.attributes(|_| false)?;
        let text = String::from_utf8_lossy(&unescape(cursor.quoted()?)).into_owned();
        cursor.expect(",")?;
        let constraints: Vec<_> = cursor.quoted()?.split(',').collect();
        let arguments = self.arguments(cursor)?;

        // An output starts as the input that is tied to it.
        let mut outputs = zeros(result);
        let inputs = constraints.iter().filter(|constraint| !constraint.starts_with(['=', '~']));
        for (constraint, argument) in inputs.zip(&arguments) {
            if let Some(output) = constraint.parse().ok().and_then(|index: usize| outputs.get_mut(index)) {
                *output = argument.leaves[0];
            }
        }
        let is_comment = |line: &&str| line.is_empty() || line.starts_with(['#', '/']);
        let lines: Vec<_> = text.lines().map(str::trim).filter(|line| !is_comment(line)).collect();
        let refusal = || format!("has assembly for the host's CPU, `{:.80}`", lines.join("; "));
        match (&lines[..], &outputs[..]) {
            // It only hides values from the optimiser.
            ([], _) => Ok(outputs),
            // No features, so that a crate takes its portable path.
            (["mov ${0:q}, rbx", "cpuid", "xchg ${0:q}, rbx"], _) => Ok(zeros(result)),
            (["sqrtsd ${0:x}, ${0:x}" | "sqrtss ${0:x}, ${0:x}"], &[value]) => {
                let root = result.lane().and_then(|ty| self.float_function("sqrt", ty, &[value]));
                Ok(vec![root.ok_or_else(refusal)?])
            }
            ([test, conditional_move], &[kept]) => {
                Ok(vec![self.conditional_move(test, conditional_move, kept, &arguments).ok_or_else(refusal)?])
            }
            _ => Err(refusal()),
        }
    }

    /// A selection in constant time: `test c, 0xff` and then `cmovz kept, other` or `cmovnz`.
    fn conditional_move(
        &mut self,
        test: &str,
        moves: &str,
        kept: Operand,
        inputs: &[Typed],
    ) -> Option<Operand> {
        // The one output is operand 0, and the inputs follow.
        let input = |operand: &str| {
            let number: usize = operand.strip_prefix("${")?.split([':', '}']).next()?.parse().ok()?;
            Some(inputs.get(number.checked_sub(1)?)?.leaves[0])
        };
        let (tested, mask) = test.strip_prefix("test ")?.split_once(", ")?;
        let (instruction, operands) = moves.split_once(' ')?;
        let (destination, source) = operands.split_once(", ")?;
        let condition = input(tested)?;
        let other = input(source)?;
        let ty = self.builder.type_of(condition);
        let is_plain = ty.bytes() == 1
            && (mask == tested || mask == "0xff")
            && destination.starts_with("${0")
            && self.builder.type_of(other) == self.builder.type_of(kept);
        let op = match instruction {
            "cmovz" if is_plain => Compare::Eq,
            "cmovnz" if is_plain => Compare::Ne,
            _ => return None,
        };
        let does_move = self.builder.compare(op, condition, Operand::Const(ty, 0));
        Some(self.builder.select(does_move, other, kept))
    }
}
