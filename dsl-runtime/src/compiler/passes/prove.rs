//! Finds a condition, on values that are fixed for a stretch of code, under which a check there holds.
//!
//! Each operand gets a least and a greatest value, as expressions in fixed values, from the conditions
//! that dominate the check, from loop counters and from arithmetic. That the bounds themselves do not
//! wrap is part of the condition. Where the check is never reached the bounds mean nothing, and
//! nothing depends on them.

use crate::compiler::analysis::{Counters, Dominating, Interval, Ranges, Step};
use crate::compiler::ir::{Binary, Block, Builder, Cast, Compare, Kernel, Op, Overflow, Type, Value, Var};
use crate::tree::Primitive;
use rustc_hash::FxHashMap;

/// How many bounds one check may ask for.
const FUEL: u32 = 256;
/// How many of the innermost dominating conditions may excuse a check from holding.
const MOST_EXCUSES: usize = 16;

/// Where a condition is built, and what it can name.
pub(super) trait Horizon {
    fn builder(&mut self) -> &mut Builder;

    /// The builder's value for an old one that is at hand as it is.
    fn given(&mut self, value: Value) -> Option<Value>;

    /// The same for a dimension of the grid or the block.
    fn dimension(&mut self, primitive: Primitive) -> Value {
        self.builder().value(Op::Primitive(primitive, Vec::new()), Type::I64)
    }

    /// Whether an old instruction can be computed again from fixed operands.
    fn can_repeat(&self, value: Value) -> bool;
}

/// What is known of the old kernel.
#[derive(Clone, Copy)]
pub(super) struct Knowledge<'a> {
    pub kernel: &'a Kernel,
    pub ranges: &'a Ranges,
    pub counters: &'a Counters,
}

pub(super) struct Prover<'a, H> {
    pub horizon: H,
    known: Knowledge<'a>,
    fixed: FxHashMap<Value, Option<Value>>,
    /// What the bounds found so far for this check rely on.
    needs: Vec<Value>,
    fuel: u32,
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum Side {
    Least,
    Greatest,
}

use Side::{Greatest, Least};

impl<'a, H: Horizon> Prover<'a, H> {
    pub fn new(known: Knowledge<'a>, horizon: H) -> Self {
        Self { horizon, known, fixed: FxHashMap::default(), needs: Vec::new(), fuel: 0 }
    }

    /// A condition under which `holds` is true wherever `facts` are, unless the only one found is false.
    pub fn condition(&mut self, facts: &mut Dominating, holds: Value) -> Option<Value> {
        self.needs.clear();
        self.fuel = FUEL;
        self.require(facts, holds)?;
        let new = self.horizon.builder();
        let always = new.constant(1, Type::Bool);
        let mut condition = self.needs.iter().fold(always, |all, &need| new.binary(Binary::And, all, need));
        if new.known(condition) == Some(0) {
            return None;
        }
        for &(branch, truth) in facts.truths.iter().rev().take(MOST_EXCUSES) {
            if let Some(branch) = self.fixed(branch) {
                let new = self.horizon.builder();
                let unreached = if truth { new.not(branch) } else { branch };
                condition = new.binary(Binary::Or, condition, unreached);
            }
        }
        Some(condition)
    }

    fn fixed(&mut self, value: Value) -> Option<Value> {
        if let Some(&found) = self.fixed.get(&value) {
            return found;
        }
        let found = self.horizon.given(value).or_else(|| self.repeat(value));
        self.fixed.insert(value, found);
        found
    }

    fn repeat(&mut self, value: Value) -> Option<Value> {
        let kernel = self.known.kernel;
        let op = &kernel[value].op;
        if op.is_leaf()
            || !self.horizon.can_repeat(value)
            || op.any_operand(|operand| self.fixed(operand).is_none())
        {
            return None;
        }
        let op = op.map_operands(|operand| self.fixed(operand).unwrap_or(operand));
        Some(self.horizon.builder().value(op, kernel.type_of(value)))
    }

    fn need(&mut self, op: Compare, a: Value, b: Value) {
        self.needs.push(self.horizon.builder().compare(op, a, b));
    }

    fn need_non_negative(&mut self, greatest: Value) {
        let new = self.horizon.builder();
        let ty = new.kernel.type_of(greatest);
        let limit = new.constant(ty.mask() >> 1, ty);
        self.need(Compare::ULe, greatest, limit);
    }

    /// `a + b` or `a * b`, which must not wrap.
    fn exactly(&mut self, op: Binary, a: Value, b: Value) -> Value {
        let new = self.horizon.builder();
        let overflow = if op == Binary::Add { Overflow::UAdd } else { Overflow::UMul };
        let overflows = new.value(Op::Overflows(overflow, a, b), Type::Bool);
        self.needs.push(new.not(overflows));
        new.binary(op, a, b)
    }

    /// Runs an attempt, and drops what it relied on if it fails.
    fn attempt(&mut self, find: impl FnOnce(&mut Self) -> Option<Value>) -> Option<Value> {
        let mark = self.needs.len();
        let found = find(self);
        if found.is_none() {
            self.needs.truncate(mark);
        }
        found
    }

    fn require(&mut self, facts: &mut Dominating, holds: Value) -> Option<()> {
        let kernel = self.known.kernel;
        self.fuel = self.fuel.checked_sub(1)?;
        if let Some(fixed) = self.fixed(holds) {
            self.needs.push(fixed);
            return Some(());
        }
        match kernel[holds].op {
            Op::Binary(Binary::And, a, b) => self.require(facts, a).and_then(|()| self.require(facts, b)),
            Op::Compare(op @ (Compare::ULt | Compare::ULe), a, b) => self.require_order(facts, op, a, b),
            Op::Binary(Binary::Xor, negated, _) if kernel.is_negation(holds) => match kernel[negated].op {
                Op::Overflows(op, a, b) => self.require_no_overflow(facts, op, a, b),
                _ => None,
            },
            _ => None,
        }
    }

    /// Operands that both vary are likely to vary together, which their extremes cannot show.
    fn require_order(&mut self, facts: &mut Dominating, op: Compare, a: Value, b: Value) -> Option<()> {
        self.fixed(b).or_else(|| self.fixed(a))?;
        let (greatest, least) = (self.bound(facts, a, Greatest)?, self.bound(facts, b, Least)?);
        self.need(op, greatest, least);
        Some(())
    }

    fn require_no_overflow(
        &mut self,
        facts: &mut Dominating,
        op: Overflow,
        a: Value,
        b: Value,
    ) -> Option<()> {
        let (op, signed) = op.parts();
        if op == Binary::Sub && !signed {
            return self.require_order(facts, Compare::ULe, b, a);
        }
        let operands = [self.bound(facts, a, Greatest)?, self.bound(facts, b, Greatest)?];
        let result = (op != Binary::Sub).then(|| self.exactly(op, operands[0], operands[1]));
        if signed {
            operands.into_iter().chain(result).for_each(|greatest| self.need_non_negative(greatest));
        }
        Some(())
    }

    /// An unsigned bound on an old value. A least one is found whenever the type is tracked.
    fn bound(&mut self, facts: &mut Dominating, value: Value, side: Side) -> Option<Value> {
        let ty = self.known.kernel.type_of(value);
        if !Interval::tracks(ty) || ty == Type::Bool {
            return None;
        }
        if let Some(fixed) = self.fixed(value) {
            return Some(fixed);
        }
        let found = self.fuel.checked_sub(1).and_then(|fuel| {
            self.fuel = fuel;
            self.stated(facts, value, side).or_else(|| self.attempt(|this| this.derived(facts, value, side)))
        });
        let bound = match (found, side) {
            (Some(found), Greatest) => self.on_stride(value, found),
            (Some(found), Least) => found,
            (None, Least) => self.horizon.builder().constant(self.known.ranges.result(value).low.into(), ty),
            (None, Greatest) => return None,
        };
        Some(self.without_excluded(facts, value, bound, side))
    }

    fn extreme(&mut self, a: Value, b: Value, side: Side) -> Value {
        let new = self.horizon.builder();
        let less = new.compare(Compare::ULt, a, b);
        if side == Least { new.select(less, a, b) } else { new.select(less, b, a) }
    }

    /// The tightest bound that the dominating conditions state, also of the value plus a constant.
    fn stated(&mut self, facts: &mut Dominating, value: Value, side: Side) -> Option<Value> {
        let kernel = self.known.kernel;
        let mut tightest = None;
        for (subject, offset) in [(value, 0)].into_iter().chain(facts.offsets(value).to_vec()) {
            for (op, a, b) in facts.relations(subject).to_vec() {
                let (near, far) = if side == Greatest { (a, b) } else { (b, a) };
                let far = if op == Compare::Eq && far == subject { near } else { far };
                let is_signed = matches!(op, Compare::SLt | Compare::SLe);
                let says_nothing = op == Compare::Ne
                    || far == subject
                    || is_signed && !self.is_non_negative(facts, a)
                    || offset > 0 && (side == Least || self.known.ranges.exact(kernel, subject).is_none())
                    // A least value of something that varies is seldom more than zero.
                    || (side == Least || op == Compare::Eq) && self.fixed(far).is_none();
                if let Some(limit) =
                    (!says_nothing).then(|| self.attempt(|this| this.bound(facts, far, side))).flatten()
                {
                    let gap = offset + u128::from(matches!(op, Compare::ULt | Compare::SLt));
                    let step = if side == Greatest { Binary::Sub } else { Binary::Add };
                    let limit = self.horizon.builder().binary_with(step, limit, gap);
                    let tighter = if side == Greatest { Least } else { Greatest };
                    tightest = Some(tightest.map_or(limit, |other| self.extreme(other, limit, tighter)));
                }
            }
        }
        tightest
    }

    fn is_non_negative(&self, facts: &Dominating, value: Value) -> bool {
        let by_range =
            |value| self.known.ranges.result(value).is_non_negative(self.known.kernel.type_of(value));
        let is_above = |&(op, less, _): &(Compare, Value, Value)| {
            matches!(op, Compare::SLt | Compare::SLe) && by_range(less)
        };
        by_range(value) || facts.relations(value).iter().any(is_above)
    }

    /// Moves a bound inwards by one if the value is known to differ from it.
    fn without_excluded(&mut self, facts: &Dominating, value: Value, mut bound: Value, side: Side) -> Value {
        for &(op, a, b) in facts.relations(value).iter().filter(|(op, ..)| *op == Compare::Ne) {
            if let Some(excluded) = self.fixed(if a == value { b } else { a }) {
                let new = self.horizon.builder();
                let moved =
                    new.binary_with(if side == Greatest { Binary::Sub } else { Binary::Add }, bound, 1);
                let differs = new.compare(op, bound, excluded);
                bound = new.select(differs, bound, moved);
            }
        }
        bound
    }

    /// Rounds a counter's greatest value down to one that its steps can reach.
    fn on_stride(&mut self, value: Value, greatest: Value) -> Value {
        let round_down = |this: &mut Self| {
            let Op::Get(var) = this.known.kernel[value].op else { return None };
            let counter = this.known.counters.get(var)?;
            let stride =
                this.known.kernel.known(counter.step.filter(|step| step.op == Binary::Add)?.amount)?;
            // Wrapping keeps a remainder only if the stride divides the type's range.
            let start = this
                .fixed(counter.start)
                .filter(|_| stride > 1 && (counter.rises || stride.is_power_of_two()))?;
            let new = this.horizon.builder();
            let distance = new.binary(Binary::Sub, greatest, start);
            let excess = new.binary_with(Binary::URem, distance, stride);
            Some(new.binary(Binary::Sub, greatest, excess))
        };
        round_down(self).unwrap_or(greatest)
    }

    /// A bound from how the value is computed.
    fn derived(&mut self, facts: &mut Dominating, value: Value, side: Side) -> Option<Value> {
        let (kernel, ty) = (self.known.kernel, self.known.kernel.type_of(value));
        let below = |this: &mut Self, dimension| {
            let dimension = this.horizon.dimension(dimension);
            Some(this.horizon.builder().binary_with(Binary::Sub, dimension, 1))
        };
        match kernel[value].op {
            Op::Primitive(Primitive::ThreadIdx(axis), _) if side == Greatest => {
                below(self, Primitive::BlockDim(axis))
            }
            Op::Primitive(Primitive::BlockIdx(axis), _) if side == Greatest => {
                below(self, Primitive::GridDim(axis))
            }
            Op::Get(var) => self.counted(facts, value, var, side),
            Op::Binary(op, a, b) => self.arithmetic(facts, value, (op, a, b), side),
            Op::Cast(Cast::ZeroExtend, a) if kernel.type_of(a) == Type::Bool => {
                Some(self.horizon.builder().constant((side == Greatest).into(), ty))
            }
            Op::Cast(cast @ (Cast::ZeroExtend | Cast::SignExtend | Cast::Truncate), a) => {
                if cast != Cast::ZeroExtend {
                    let greatest = self.bound(facts, a, Greatest)?;
                    let from = kernel.type_of(a);
                    let limit = if cast == Cast::Truncate { ty.mask() } else { from.mask() >> 1 };
                    let limit = self.horizon.builder().constant(limit, from);
                    self.need(Compare::ULe, greatest, limit);
                }
                let bound = self.bound(facts, a, side)?;
                Some(self.horizon.builder().cast(cast, bound, ty))
            }
            Op::Select { condition, then, otherwise } => {
                let [then, otherwise] = [(then, true), (otherwise, false)].map(|(arm, truth)| {
                    let before = facts.mark();
                    facts.assume(kernel, condition, truth);
                    let bound = self.bound(facts, arm, side);
                    facts.rewind(before);
                    bound
                });
                Some(self.extreme(then?, otherwise?, side))
            }
            _ => None,
        }
    }

    fn arithmetic(
        &mut self,
        facts: &mut Dominating,
        value: Value,
        (op, a, b): (Binary, Value, Value),
        side: Side,
    ) -> Option<Value> {
        let (kernel, ty) = (self.known.kernel, self.known.kernel.type_of(value));
        let is_exact = self.known.ranges.exact(kernel, value).is_some();
        let (op, left, right) = match op {
            Binary::Add | Binary::Mul | Binary::Shl => {
                if side == Least && !is_exact {
                    self.arithmetic(facts, value, (op, a, b), Greatest)?;
                }
                let left = self.bound(facts, a, side)?;
                let (op, right) = match op {
                    Binary::Shl => {
                        (Binary::Mul, self.horizon.builder().constant(1 << (kernel.known(b)? % 128), ty))
                    }
                    _ => (op, self.bound(facts, b, side)?),
                };
                if side == Greatest {
                    return Some(self.exactly(op, left, right));
                }
                (op, left, right)
            }
            Binary::Sub => return self.difference(facts, a, b, side),
            Binary::UDiv | Binary::LShr if self.horizon.can_repeat(value) => {
                (op, self.bound(facts, a, side)?, self.fixed(b)?)
            }
            Binary::URem if side == Greatest => {
                (Binary::Sub, self.bound(facts, b, side)?, self.horizon.builder().constant(1, ty))
            }
            Binary::And if side == Greatest => return self.fixed(b).or_else(|| self.fixed(a)),
            _ => return None,
        };
        Some(self.horizon.builder().binary(op, left, right))
    }

    fn difference(&mut self, facts: &mut Dominating, a: Value, b: Value, side: Side) -> Option<Value> {
        let is_ordered = facts
            .relations(a)
            .iter()
            .any(|&(op, less, more)| matches!(op, Compare::ULt | Compare::ULe) && (less, more) == (b, a));
        // As in a saturating subtraction.
        let is_ordered = is_ordered || self.known.kernel.minimum(b).is_some_and(|of| of.contains(&a));
        if !is_ordered || side == Least {
            self.require_order(facts, Compare::ULe, b, a)?;
        }
        let other = if side == Least { Greatest } else { Least };
        let (left, right) = (self.bound(facts, a, side)?, self.bound(facts, b, other)?);
        Some(self.horizon.builder().binary(Binary::Sub, left, right))
    }

    /// A counter is bounded on one side by its start, and on the other by its loop's number of rounds.
    fn counted(&mut self, facts: &mut Dominating, get: Value, var: Var, side: Side) -> Option<Value> {
        let counters = self.known.counters;
        let counter = counters.get(var)?;
        if if side == Least { counter.rises } else { counter.falls } {
            return self.bound(facts, counter.start, side);
        }
        let Step { op: Binary::Add, amount, body: Some(body), .. } = counter.step? else { return None };
        let heads = counters.heads(body);
        let amount = self.fixed(amount).filter(|_| side == Greatest && heads.contains(&get))?;
        let ty = self.known.kernel.type_of(get);
        let mut others =
            heads.iter().filter(|&&head| head != get && self.known.kernel.type_of(head).bits() <= ty.bits());
        let rounds = others.find_map(|&head| self.attempt(|this| this.rounds(facts, head, body)))?;
        let rounds = self.horizon.builder().cast(Cast::ZeroExtend, rounds, ty);
        let (start, distance) =
            (self.bound(facts, counter.start, side)?, self.exactly(Binary::Mul, rounds, amount));
        Some(self.exactly(Binary::Add, start, distance))
    }

    /// The most rounds of a loop that have ended, as told by a counter that steps in each.
    fn rounds(&mut self, facts: &mut Dominating, head: Value, body: Block) -> Option<Value> {
        let Op::Get(var) = self.known.kernel[head].op else { return None };
        let counter = self.known.counters.get(var)?;
        let step = counter.step.filter(|step| step.every_round && step.body == Some(body))?;
        let stride = self.known.kernel.known(step.amount).filter(|&stride| stride > 0)?;
        let (most, least) = match (counter.rises, counter.falls) {
            (true, _) => (self.stated(facts, head, Greatest)?, self.bound(facts, counter.start, Least)?),
            (_, true) => (self.bound(facts, counter.start, Greatest)?, self.bound(facts, head, Least)?),
            _ => return None,
        };
        let new = self.horizon.builder();
        let distance = new.binary(Binary::Sub, most, least);
        Some(new.binary_with(Binary::UDiv, distance, stride))
    }
}
