//! Does 64-bit arithmetic in 32 bits where the values fit, as a GPU's registers hold no more.
//!
//! Each 64-bit value gets a second value for its low half, and a use takes whichever serves. The caller
//! removes those that nothing took.
//!
//! A low half is right whether or not its value fits or wraps. It stands for the whole value only if the ranges say
//! that this fits: a result's range holds wherever it is visible, and an operand's only at that instruction.

use crate::compiler::analysis::{Interval, Ranges, SMALL};
use crate::compiler::ir::{Basis, Binary, Cast, Compare, Function, Op, Type, Value, Var};
use crate::compiler::passes::audit::audit;
use crate::compiler::passes::rewrite::{Pass, Rewriter};

/// If it `audits`, each range that it may rely on leaves an [`Op::Audit`].
pub(crate) fn narrow(old: &Function, ranges: &Ranges, audits: bool) -> Function {
    let low_halves = vec![None; old.instructions.len()];
    let mut pass = Narrower { rewriter: Rewriter::new(old), ranges, audits, low_halves, loop_depth: 0 };
    for (index, ty) in pass.rewriter.new.function.vars.iter_mut().enumerate() {
        if *ty == Type::I64 && fits(ranges.var(Var(index as u32))) {
            *ty = Type::I32;
        }
    }
    pass.inline(old.body);
    pass.rewriter.new.finish()
}

fn fits(interval: Interval) -> bool {
    interval.high <= u32::MAX.into()
}

struct Narrower<'a> {
    rewriter: Rewriter<'a>,
    ranges: &'a Ranges,
    audits: bool,
    low_halves: Vec<Option<Value>>,
    /// How many loops enclose this point.
    loop_depth: usize,
}

impl Narrower<'_> {
    fn low(&mut self, value: Value) -> Value {
        if let Some(low) = self.low_halves[value.index()] {
            return low;
        }
        let wide = self.rewriter.value(value);
        self.rewriter.new.cast(Cast::Truncate, wide, Type::I32)
    }

    fn widened(&mut self, value: Value) -> Value {
        let low = self.low(value);
        self.rewriter.new.cast(Cast::ZeroExtend, low, Type::I64)
    }

    fn is_narrow(&self, var: Var) -> bool {
        self.rewriter.new.function.vars[var.index()] != self.rewriter.old.vars[var.index()]
    }

    /// The low half of a 64-bit instruction's result, if the operands' low halves give it.
    fn low_half(&mut self, value: Value) -> Option<Value> {
        use Binary::{Add, And, LShr, Mul, Or, Shl, Sub, UDiv, URem, Xor};
        let [left, right] = self.ranges.operands(value);
        let op = match self.rewriter.old[value].op {
            Op::Binary(op, a, b) => {
                let suffices = match op {
                    // No high bit of an operand reaches a low bit of these.
                    Add | Sub | Mul | And | Or | Xor => true,
                    Shl => right.high < 32,
                    LShr => right.high < 32 && fits(left),
                    UDiv | URem => fits(left) && fits(right),
                    _ => false,
                };
                if !suffices {
                    return None;
                }
                Op::Binary(op, self.low(a), self.low(b))
            }
            Op::Select { condition, then, otherwise } => Op::Select {
                condition: self.rewriter.value(condition),
                then: self.low(then),
                otherwise: self.low(otherwise),
            },
            Op::Get(var) if self.is_narrow(var) => Op::Get(var),
            _ => return None,
        };
        Some(self.rewriter.new.value(op, Type::I32))
    }

    fn wide_value(&mut self, value: Value) {
        self.low_halves[value.index()] = self.low_half(value);
        if self.low_halves[value.index()].is_some() && fits(self.ranges.result(value)) {
            let wide = self.widened(value);
            self.rewriter.define(value, wide);
            return;
        }
        match self.rewriter.old[value].op {
            Op::Binary(op, a, b) => {
                let [left, right] = self.ranges.operands(value);
                let op = Op::Binary(op, self.operand(a, left), self.operand(b, right));
                self.rewriter.emit(value, op);
            }
            _ => self.keep(value),
        }
    }

    fn operand(&mut self, value: Value, interval: Interval) -> Value {
        if fits(interval) { self.widened(value) } else { self.rewriter.value(value) }
    }

    /// An index that a check has shown to be small needs only its low half, whatever its terms are.
    ///
    /// But LLVM cannot tell that such a half does not wrap, so it would neither turn an index that steps
    /// with a loop into a stepping address, nor fold a constant term into the access.
    fn index(&mut self, index: Value, interval: Interval) -> Value {
        let old = self.rewriter.old;
        match old[index].op {
            _ if interval.high > SMALL || self.loop_depth > 0 || fits(self.ranges.result(index)) => {
                self.rewriter.value(index)
            }
            // The term is the index plus a small constant, or less one if the sum did not wrap. So it fits.
            Op::Binary(op, term, constant)
                if let Some(constant) = old.known(constant).filter(|&constant| constant <= SMALL.into())
                    && (op == Binary::Sub
                        || op == Binary::Add && self.ranges.exact(old, index).is_some()) =>
            {
                let term = self.widened(term);
                self.rewriter.new.binary_with(op, term, constant)
            }
            _ => self.widened(index),
        }
    }

    /// Tests the upper ends of an instruction's 64-bit ranges, which are all that this pass uses, in 64 bits.
    fn audit_ranges(&mut self, value: Value) {
        let old = self.rewriter.old;
        let mut intervals = self.ranges.operands(value).into_iter();
        old[value].op.each_operand(|operand| {
            let high = intervals.next().unwrap_or(Interval::ANY).high;
            // The result's own range was tested where it was computed.
            if old.type_of(operand) == Type::I64 && high < self.ranges.result(operand).high {
                self.audit_at_most(self.rewriter.value(operand), high);
            }
        });
        match old[value].op {
            Op::Set(var, content) if self.is_narrow(var) => {
                self.audit_at_most(self.rewriter.value(content), self.ranges.var(var).high);
            }
            ref op if op.is_pure() && old[value].ty == Some(Type::I64) => {
                let wide = self.rewriter.new.value(self.rewriter.mapped(value), Type::I64);
                self.audit_at_most(wide, self.ranges.result(value).high);
            }
            _ => {}
        }
    }

    fn audit_at_most(&mut self, wide: Value, high: u64) {
        let new = &mut self.rewriter.new;
        let high = new.constant(high.into(), Type::I64);
        let holds = new.compare(Compare::ULe, wide, high);
        audit(new, holds, Basis::Narrowing);
    }
}

impl<'a> Pass<'a> for Narrower<'a> {
    fn rewriter(&mut self) -> &mut Rewriter<'a> {
        &mut self.rewriter
    }

    fn instruction(&mut self, value: Value) {
        use Compare::{Eq, Ne, ULe, ULt};
        if self.audits {
            self.audit_ranges(value);
        }
        let old = self.rewriter.old;
        if old[value].ty == Some(Type::I64) {
            self.wide_value(value);
            return;
        }
        let [left, right] = self.ranges.operands(value);
        let is_wide = |operand| old.type_of(operand) == Type::I64;
        let op = match old[value].op {
            Op::Loop(..) => {
                self.loop_depth += 1;
                self.keep(value);
                self.loop_depth -= 1;
                return;
            }
            Op::Compare(op @ (Eq | Ne | ULt | ULe), a, b) if is_wide(a) && fits(left) && fits(right) => {
                Op::Compare(op, self.low(a), self.low(b))
            }
            Op::Cast(Cast::Truncate, a) if is_wide(a) => Op::Cast(Cast::Truncate, self.low(a)),
            Op::Cast(Cast::UnsignedToFloat | Cast::SignedToFloat, a) if is_wide(a) && fits(left) => {
                Op::Cast(Cast::UnsignedToFloat, self.low(a))
            }
            Op::Offset { base, index, stride } => {
                Op::Offset { base: self.rewriter.value(base), index: self.index(index, right), stride }
            }
            Op::Set(var, content) if self.is_narrow(var) => Op::Set(var, self.low(content)),
            _ => {
                self.keep(value);
                return;
            }
        };
        self.rewriter.emit(value, op);
    }
}
