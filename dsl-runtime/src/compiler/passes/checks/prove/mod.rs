//! Finds a guard: a condition, tested once before a *region* of code, under which a check there always holds.
//!
//! The region is a loop or the whole kernel. A value is *fixed* if the guard can name it, and it is the same each
//! time that the check runs, from the guard to the region's end. It need not be the same at any other time: before
//! an inner loop, the outer loop's counter is fixed. Each operand of the check gets a least and a greatest value, as
//! expressions in fixed values. For `a[2 * i + 1]` in `for i in 0..n`, the guard is that `2 * (n - 1) + 1` does not
//! wrap and is less than `a.len()`.
//!
//! Each rule states its conditions. They all rest on these:
//!
//! - A rule speaks of values as they are when the check runs. Only [`counters`] looks at earlier rounds of a loop.
//! - A bound is unsigned, and is true if the check is reached and the *preconditions* hold, which become the guard.
//!   If the check is not reached, a bound may wrap and mean nothing, and nothing depends on it.
//! - Asking twice for a bound may give two different ones, as the search has limited fuel. So a precondition is
//!   stated on the very bound that is then used.
//! - A load gives one value, even in a race, and is never repeated. Only the host reads memory again, and only the
//!   parameter block.

mod arithmetic;
mod conditions;
mod counters;

use crate::compiler::analysis::{Counters, DominatingConditions, Interval, Ranges};
use crate::compiler::ir::{Binary, Builder, Compare, Function, Op, Overflow, Type, Value};
use crate::tree::Primitive;
use rustc_hash::FxHashMap;

/// How many bounds one check may ask for.
const FUEL: u32 = 256;
/// How many of the innermost dominating conditions may show that a check is never reached.
const MOST_DOMINATING_BRANCHES: usize = 16;

/// The place before a region where its guard is built.
pub(super) trait GuardPoint {
    fn builder(&mut self) -> &mut Builder;

    /// The builder's value for an old one that is fixed over the region, and at hand as it is.
    fn available_value(&mut self, value: Value) -> Option<Value>;

    /// The same for a dimension of the grid or the block.
    fn dimension(&mut self, primitive: Primitive) -> Value {
        self.builder().value(Op::Primitive(primitive, Vec::new()), Type::I64)
    }

    /// Whether an old instruction is safe to compute here, where the region might not reach it, and gives the
    /// same result here from the same operands.
    fn can_repeat(&self, value: Value) -> bool;
}

/// What is known of the old function.
#[derive(Clone, Copy)]
pub(super) struct ProofContext<'a> {
    pub function: &'a Function,
    /// They take earlier checks to have held. That is sound, as the first check to fail has only such before it.
    pub ranges: &'a Ranges,
    pub counters: &'a Counters,
}

pub(super) struct Prover<'a, P> {
    pub point: P,
    context: ProofContext<'a>,
    fixed: FxHashMap<Value, Option<Value>>,
    /// What the bounds found so far for this check rely on.
    preconditions: Vec<Value>,
    fuel: u32,
}

/// Which bound of a value is meant.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Side {
    Lower,
    Upper,
}

use Side::{Lower, Upper};

impl Side {
    fn opposite(self) -> Self {
        match self {
            Lower => Upper,
            Upper => Lower,
        }
    }

    /// The operation that moves a bound on this side towards the other.
    fn inwards(self) -> Binary {
        match self {
            Lower => Binary::Add,
            Upper => Binary::Sub,
        }
    }
}

impl<'a, P: GuardPoint> Prover<'a, P> {
    pub fn new(context: ProofContext<'a>, point: P) -> Self {
        Self { point, context, fixed: FxHashMap::default(), preconditions: Vec::new(), fuel: 0 }
    }

    /// A condition under which `holds` is true wherever `facts` are, unless the only one found is false.
    pub fn condition(&mut self, facts: &mut DominatingConditions, holds: Value) -> Option<Value> {
        self.preconditions.clear();
        self.fuel = FUEL;
        self.require(facts, holds)?;
        let new = self.point.builder();
        let mut condition = new.constant(1, Type::Bool);
        for &precondition in &self.preconditions {
            condition = new.binary(Binary::And, condition, precondition);
        }
        if new.known(condition) == Some(0) {
            return None;
        }
        // A check is never reached if a branch that leads to it is fixed, and goes the other way.
        for &(branch, truth) in facts.truths.iter().rev().take(MOST_DOMINATING_BRANCHES) {
            if let Some(branch) = self.fixed(branch) {
                let new = self.point.builder();
                let unreached = if truth { new.not(branch) } else { branch };
                condition = new.binary(Binary::Or, condition, unreached);
            }
        }
        Some(condition)
    }

    /// The guard's name for an old value, if that is fixed.
    fn fixed(&mut self, value: Value) -> Option<Value> {
        if let Some(&found) = self.fixed.get(&value) {
            return found;
        }
        let found = self.point.available_value(value).or_else(|| self.repeat(value));
        self.fixed.insert(value, found);
        found
    }

    /// An instruction is fixed if it can be repeated and its operands are fixed. One with no operands may still
    /// differ between threads, so only the guard's point can vouch for it.
    fn repeat(&mut self, value: Value) -> Option<Value> {
        let function = self.context.function;
        let op = &function[value].op;
        if op.is_leaf()
            || !self.point.can_repeat(value)
            || op.any_operand(|operand| self.fixed(operand).is_none())
        {
            return None;
        }
        let op = op.map_operands(|operand| self.fixed(operand).unwrap_or(operand));
        Some(self.point.builder().value(op, function.type_of(value)))
    }

    /// Adds the precondition `a op b`.
    fn add_comparison(&mut self, op: Compare, a: Value, b: Value) {
        let comparison = self.point.builder().compare(op, a, b);
        self.preconditions.push(comparison);
    }

    fn require_at_most(&mut self, greatest: Value, limit: u128) {
        let new = self.point.builder();
        let limit = new.constant(limit, new.function.type_of(greatest));
        self.add_comparison(Compare::ULe, greatest, limit);
    }

    fn require_non_negative(&mut self, greatest: Value) {
        let ty = self.point.builder().function.type_of(greatest);
        self.require_at_most(greatest, ty.mask() >> 1);
    }

    /// `a + b` or `a * b`, with the precondition that it does not wrap.
    fn without_wrapping(&mut self, op: Binary, a: Value, b: Value) -> Value {
        let new = self.point.builder();
        let overflow = if op == Binary::Add { Overflow::UAdd } else { Overflow::UMul };
        let overflows = new.value(Op::Overflows(overflow, a, b), Type::Bool);
        self.preconditions.push(new.not(overflows));
        new.binary(op, a, b)
    }

    /// Runs an attempt, and drops what it relied on if it fails.
    fn attempt(&mut self, find: impl FnOnce(&mut Self) -> Option<Value>) -> Option<Value> {
        let mark = self.preconditions.len();
        let found = find(self);
        if found.is_none() {
            self.preconditions.truncate(mark);
        }
        found
    }

    /// Adds preconditions under which a condition holds.
    fn require(&mut self, facts: &mut DominatingConditions, holds: Value) -> Option<()> {
        let function = self.context.function;
        self.fuel = self.fuel.checked_sub(1)?;
        if let Some(fixed) = self.fixed(holds) {
            self.preconditions.push(fixed);
            return Some(());
        }
        match function[holds].op {
            Op::Binary(Binary::And, a, b) => {
                self.require(facts, a)?;
                self.require(facts, b)
            }
            Op::Compare(op @ (Compare::ULt | Compare::ULe), a, b) => {
                self.require_order(facts, op, a, b)?;
                Some(())
            }
            Op::Binary(Binary::Xor, negated, _) if function.is_negation(holds) => {
                match function[negated].op {
                    Op::Overflows(op, a, b) => self.require_no_overflow(facts, op, a, b),
                    _ => None,
                }
            }
            _ => None,
        }
    }

    /// `a` is below `b` if the greatest `a` is below the least `b`. Gives those two.
    ///
    /// That is sound for any operands. But two that both vary are likely to vary together, which their extremes
    /// cannot show, so one must be fixed.
    fn require_order(
        &mut self,
        facts: &mut DominatingConditions,
        op: Compare,
        a: Value,
        b: Value,
    ) -> Option<[Value; 2]> {
        if self.fixed(b).is_none() && self.fixed(a).is_none() {
            return None;
        }
        let greatest = self.bound(facts, a, Upper)?;
        let least = self.bound(facts, b, Lower)?;
        self.add_comparison(op, greatest, least);
        Some([greatest, least])
    }

    /// A sum or a product fits if that of the greatest operands does, and an unsigned difference if its operands
    /// are in order. Signed operands and results must not be negative; the difference of two such always fits.
    fn require_no_overflow(
        &mut self,
        facts: &mut DominatingConditions,
        op: Overflow,
        a: Value,
        b: Value,
    ) -> Option<()> {
        let (op, signed) = op.parts();
        if op == Binary::Sub && !signed {
            self.require_order(facts, Compare::ULe, b, a)?;
            return Some(());
        }
        let left = self.bound(facts, a, Upper)?;
        let right = self.bound(facts, b, Upper)?;
        let mut upper_bounds = vec![left, right];
        if op != Binary::Sub {
            upper_bounds.push(self.without_wrapping(op, left, right));
        }
        if signed {
            for bound in upper_bounds {
                self.require_non_negative(bound);
            }
        }
        Some(())
    }

    /// A bound on an old value. A least one is found whenever the type is tracked, if only from the value's range.
    fn bound(&mut self, facts: &mut DominatingConditions, value: Value, side: Side) -> Option<Value> {
        let ty = self.context.function.type_of(value);
        if !Interval::tracks(ty) || ty == Type::Bool {
            return None;
        }
        if let Some(fixed) = self.fixed(value) {
            return Some(fixed);
        }
        let found = self.search_for_bound(facts, value, side);
        let bound = match (found, side) {
            (Some(found), Upper) => self.round_down_to_stride(value, found).unwrap_or(found),
            (Some(found), Lower) => found,
            (None, Lower) => self.point.builder().constant(self.context.ranges.result(value).low.into(), ty),
            (None, Upper) => return None,
        };
        Some(self.without_excluded(facts, value, bound, side))
    }

    fn search_for_bound(
        &mut self,
        facts: &mut DominatingConditions,
        value: Value,
        side: Side,
    ) -> Option<Value> {
        self.fuel = self.fuel.checked_sub(1)?;
        if let Some(bound) = self.bound_from_conditions(facts, value, side) {
            return Some(bound);
        }
        self.attempt(|this| this.bound_from_operands(facts, value, side))
    }

    /// The lesser or the greater of two bounds.
    fn extreme(&mut self, a: Value, b: Value, side: Side) -> Value {
        let new = self.point.builder();
        let less = new.compare(Compare::ULt, a, b);
        if side == Lower { new.select(less, a, b) } else { new.select(less, b, a) }
    }
}
