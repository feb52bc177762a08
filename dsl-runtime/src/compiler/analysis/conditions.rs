//! What follows from a condition being true or false.

use crate::compiler::ir::{Binary, Block, Compare, Function, Op, Value};
use rustc_hash::FxHashMap;

/// A condition is taken apart into at most this many parts.
const MOST_PARTS: usize = 64;

#[derive(Clone, Copy)]
pub(crate) enum Implied {
    /// A `Bool` has this value.
    Truth(Value, bool),
    /// A comparison of integers holds.
    Relation(Compare, Value, Value),
}

/// What holds wherever `condition` is `truth`.
pub(crate) fn implied(function: &Function, condition: Value, truth: bool) -> Vec<Implied> {
    let (mut found, mut pending) = (Vec::new(), vec![(condition, truth)]);
    while let Some((value, truth)) = pending.pop().filter(|_| found.len() < MOST_PARTS) {
        found.push(Implied::Truth(value, truth));
        match function[value].op {
            Op::Binary(Binary::And, a, b) if truth => pending.extend([(b, true), (a, true)]),
            Op::Binary(Binary::Or, a, b) if !truth => pending.extend([(b, false), (a, false)]),
            Op::Binary(Binary::Xor, a, _) if function.is_negation(value) => pending.push((a, !truth)),
            Op::Compare(op, a, b) if function.type_of(a).is_integer() => {
                let relation = if truth { Some((op, a, b)) } else { op.negated(a, b) };
                found.extend(relation.map(|(op, a, b)| Implied::Relation(op, a, b)));
            }
            _ => {}
        }
    }
    found
}

/// The truth that an `If`'s condition has after it, if just one arm leaves. An arm that contains faults only
/// seems to: its `Exit` goes to the end of the `If`.
pub(crate) fn known_after(function: &Function, value: Value) -> Option<(Value, bool)> {
    let op = &function[value].op;
    let Op::If { condition, then, otherwise } = *op else { return None };
    let is_decisive = function.never_falls_through(then) != function.never_falls_through(otherwise)
        && function.contained(op).is_none();
    is_decisive.then(|| (condition, function.never_falls_through(otherwise)))
}

/// The conditions of the `If`s that dominate a point of a walk.
#[derive(Default)]
pub(crate) struct Dominating {
    /// Each relation is listed under both its operands.
    relations: FxHashMap<Value, Vec<(Compare, Value, Value)>>,
    listed: Vec<Value>,
    /// For a value, each sum of it and a constant that a relation has named, with that constant.
    offsets: FxHashMap<Value, Vec<(Value, u128)>>,
    pub truths: Vec<(Value, bool)>,
}

#[derive(Clone, Copy)]
pub(crate) struct Mark(usize, usize);

impl Dominating {
    pub fn relations(&self, value: Value) -> &[(Compare, Value, Value)] {
        self.relations.get(&value).map_or(&[], Vec::as_slice)
    }

    pub fn offsets(&self, value: Value) -> &[(Value, u128)] {
        self.offsets.get(&value).map_or(&[], Vec::as_slice)
    }

    pub fn mark(&self) -> Mark {
        Mark(self.listed.len(), self.truths.len())
    }

    pub fn assume(&mut self, function: &Function, condition: Value, truth: bool) {
        for fact in implied(function, condition, truth) {
            match fact {
                Implied::Truth(value, truth) => self.truths.push((value, truth)),
                Implied::Relation(op, a, b) => {
                    for operand in [a, b].into_iter().filter(|&operand| function.known(operand).is_none()) {
                        self.relations.entry(operand).or_default().push((op, a, b));
                        self.listed.push(operand);
                        if let Op::Binary(Binary::Add, term, offset) = function[operand].op
                            && let Some(offset) = function.known(offset)
                            && !self.offsets(term).contains(&(operand, offset))
                            && self.offsets(term).len() < MOST_PARTS
                        {
                            self.offsets.entry(term).or_default().push((operand, offset));
                        }
                    }
                }
            }
        }
    }

    /// Takes in what holds after an instruction.
    pub fn pass(&mut self, function: &Function, value: Value) {
        if let Some((condition, truth)) = known_after(function, value) {
            self.assume(function, condition, truth);
        }
    }

    pub fn rewind(&mut self, Mark(listed, truths): Mark) {
        self.truths.truncate(truths);
        for operand in self.listed.drain(listed..) {
            self.relations.get_mut(&operand).and_then(Vec::pop);
        }
    }

    /// Visits each `Check` in a block with its condition, knowing what dominates it.
    pub fn each_check(
        &mut self,
        function: &Function,
        block: Block,
        visit: &mut impl FnMut(&mut Self, Value, Value),
    ) {
        let outside = self.mark();
        for &value in &function[block] {
            match function[value].op {
                Op::Check { holds, .. } => visit(self, value, holds),
                Op::If { condition, then, otherwise } => {
                    for (arm, truth) in [(then, true), (otherwise, false)] {
                        let before = self.mark();
                        self.assume(function, condition, truth);
                        self.each_check(function, arm, visit);
                        self.rewind(before);
                    }
                }
                ref op => op.each_block(|inner| self.each_check(function, inner, visit)),
            }
            self.pass(function, value);
        }
        self.rewind(outside);
    }
}
