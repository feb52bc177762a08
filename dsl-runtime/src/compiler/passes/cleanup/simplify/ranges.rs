//! Uses the ranges to decide conditions and to make signed operations unsigned, and audits what they say.
//!
//! What the ranges say of an instruction is true only where it stands. So a result that they shaped may be wrong in
//! an arm that is speculated, but only when the arm is not chosen. No such fact outlives the pass.

use super::Simplifier;
use crate::compiler::analysis::Interval;
use crate::compiler::ir::{Basis, Cast, Compare, Op, Value};
use crate::compiler::passes::audit::audit;

impl Simplifier<'_> {
    /// The truth of `condition`, the first operand of `user`.
    pub(super) fn decided(&self, user: Value, condition: Value) -> Option<bool> {
        if let Some(bits) = self.rewriter.new.known(self.rewriter.value(condition)) {
            return Some(bits != 0);
        }
        let [interval, _] = self.ranges?.operands(user);
        interval.single().map(|bits| bits != 0)
    }

    /// The instruction's operation on new operands, made unsigned where they cannot be negative.
    pub(super) fn without_sign(&self, value: Value) -> Op {
        let op = self.rewriter.mapped(value);
        let Some(ranges) = self.ranges else { return op };
        let [left, right] = ranges.operands(value);
        let type_of = |operand| self.rewriter.new.function.type_of(operand);
        match op {
            Op::Binary(op, a, b) => Op::Binary(Interval::as_unsigned(op, left, right, type_of(a)), a, b),
            Op::Compare(op, a, b) => {
                Op::Compare(Interval::as_unsigned_compare(op, left, right, type_of(a)), a, b)
            }
            Op::Cast(Cast::SignExtend, a) if left.is_non_negative(type_of(a)) => {
                Op::Cast(Cast::ZeroExtend, a)
            }
            op => op,
        }
    }

    pub(super) fn audit_constant(&mut self, value: Value, constant: Value) {
        if !self.audits {
            return;
        }
        let actual = match self.rewriter.mapped(value) {
            Op::Get(var) => self.get(var),
            op => self.rewriter.new.value(op, self.rewriter.old.type_of(value)),
        };
        let agrees = self.rewriter.new.compare(Compare::Eq, actual, constant);
        audit(&mut self.rewriter.new, agrees, Basis::Ranges);
    }

    pub(super) fn audit_truth(&mut self, condition: Value, truth: bool) {
        if !self.audits {
            return;
        }
        let condition = self.rewriter.value(condition);
        let holds = if truth { condition } else { self.rewriter.new.not(condition) };
        audit(&mut self.rewriter.new, holds, Basis::Ranges);
    }

    /// The operands of an instruction that has lost its sign are not negative.
    pub(super) fn audit_signs(&mut self, value: Value, op: &Op) {
        if !self.audits || *op == self.rewriter.mapped(value) {
            return;
        }
        let new = &mut self.rewriter.new;
        op.each_operand(|operand| {
            let zero = new.constant(0, new.function.type_of(operand));
            let is_non_negative = new.compare(Compare::SLe, zero, operand);
            audit(new, is_non_negative, Basis::Ranges);
        });
    }
}
