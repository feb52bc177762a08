//! Does 64-bit arithmetic in 32 bits where the values fit, as a GPU's registers hold no more.
//!
//! Each 64-bit value gets a twin that holds its low half, and a use takes whichever serves. The caller
//! removes those that nothing took.

use super::rewrite::{Pass, Rewriter};
use crate::compiler::analysis::{Interval, Ranges, SMALL};
use crate::compiler::ir::{Binary, Cast, Compare, Kernel, Op, Type, Value, Var};

pub(super) fn narrow(old: &Kernel, ranges: &Ranges) -> Kernel {
    let mut pass =
        Narrower { rewriter: Rewriter::new(old), ranges, lows: vec![None; old.instructions.len()], loops: 0 };
    for (index, ty) in pass.rewriter.new.kernel.vars.iter_mut().enumerate() {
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
    lows: Vec<Option<Value>>,
    /// How many loops enclose this point.
    loops: usize,
}

impl Narrower<'_> {
    fn low(&mut self, value: Value) -> Value {
        let wide = self.rewriter.value(value);
        self.lows[value.index()].unwrap_or_else(|| self.rewriter.new.cast(Cast::Truncate, wide, Type::I32))
    }

    fn widened(&mut self, value: Value) -> Value {
        let low = self.low(value);
        self.rewriter.new.cast(Cast::ZeroExtend, low, Type::I64)
    }

    fn is_narrow(&self, var: Var) -> bool {
        self.rewriter.new.kernel.vars[var.index()] != self.rewriter.old.vars[var.index()]
    }

    /// The low half of a 64-bit instruction's result, if the operands' low halves give it.
    fn low_half(&mut self, value: Value) -> Option<Value> {
        use Binary::{Add, And, LShr, Mul, Or, Shl, Sub, UDiv, URem, Xor};
        let [left, right] = self.ranges.operands(value);
        let op = match self.rewriter.old[value].op {
            Op::Binary(op, a, b) => {
                let suffices = match op {
                    Add | Sub | Mul | And | Or | Xor => true,
                    Shl => right.high < 32,
                    LShr => right.high < 32 && fits(left),
                    UDiv | URem => fits(left) && fits(right),
                    _ => false,
                };
                suffices.then(|| Op::Binary(op, self.low(a), self.low(b)))?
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
        self.lows[value.index()] = self.low_half(value);
        if self.lows[value.index()].is_some() && fits(self.ranges.result(value)) {
            let wide = self.widened(value);
            return self.rewriter.define(value, wide);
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
            _ if interval.high > SMALL || self.loops > 0 || fits(self.ranges.result(index)) => {
                self.rewriter.value(index)
            }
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
}

impl<'a> Pass<'a> for Narrower<'a> {
    fn rewriter(&mut self) -> &mut Rewriter<'a> {
        &mut self.rewriter
    }

    fn instruction(&mut self, value: Value) {
        use Compare::{Eq, Ne, ULe, ULt};
        let (old, [left, right]) = (self.rewriter.old, self.ranges.operands(value));
        let is_wide = |operand| old.type_of(operand) == Type::I64;
        let op = match old[value].op {
            _ if old[value].ty == Some(Type::I64) => return self.wide_value(value),
            Op::Loop(..) => {
                self.loops += 1;
                self.keep(value);
                return self.loops -= 1;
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
            _ => return self.keep(value),
        };
        self.rewriter.emit(value, op);
    }
}
