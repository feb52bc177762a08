//! Variables that start somewhere and then only step.

use super::loops::varying_by_round;
use super::{Analyses, Ranges};
use crate::compiler::ir::{Binary, Block, Function, Op, Value, Var};
use rustc_hash::{FxHashMap, FxHashSet};

/// A variable whose first `Set` dominates all its other accesses.
pub(crate) struct Counter {
    pub start: Value,
    /// It is never below its start, as each step is a sum that does not wrap.
    pub rises: bool,
    /// It is never above its start, as each step is a quotient, or a difference that does not wrap.
    pub falls: bool,
    /// Its one step, if it has just one and that adds or subtracts.
    pub step: Option<Step>,
    steps: usize,
}

#[derive(Clone, Copy)]
pub(crate) struct Step {
    pub op: Binary,
    pub amount: Value,
    /// The body of the loop that the counter starts just outside, and steps in at most once a round.
    pub body: Option<Block>,
    /// Whether no round of that loop ends without the step, which works on the round's first value.
    pub every_round: bool,
    /// Whether the amount is the same in every round of that loop.
    pub is_invariant: bool,
}

#[derive(Default)]
pub(crate) struct Counters {
    by_var: FxHashMap<Var, Counter>,
    /// The `Get`s that give a counter's value at the start of a round, by the body that they stand in.
    heads: FxHashMap<Block, Vec<Value>>,
}

impl Counters {
    pub fn of(analyses: &Analyses, ranges: &Ranges) -> Self {
        let function = analyses.function;
        let mut scan = Scan {
            function,
            ranges,
            analyses,
            starts: vec![None; function.vars.len()],
            loops: Vec::new(),
            varying: FxHashMap::default(),
            found: Self::default(),
        };
        scan.block(function.body);
        scan.found
    }

    pub fn get(&self, var: Var) -> Option<&Counter> {
        self.by_var.get(&var)
    }

    pub fn heads(&self, body: Block) -> &[Value] {
        self.heads.get(&body).map_or(&[], Vec::as_slice)
    }
}

struct Scan<'a> {
    function: &'a Function,
    ranges: &'a Ranges,
    analyses: &'a Analyses<'a>,
    /// How many loops enclose each counter's start.
    starts: Vec<Option<usize>>,
    loops: Vec<Block>,
    /// The values that differ between a loop's rounds, for each loop that has been asked about.
    varying: FxHashMap<Block, FxHashSet<Value>>,
    found: Counters,
}

impl Scan<'_> {
    fn block(&mut self, block: Block) {
        for &value in &self.function[block] {
            match self.function[value].op {
                Op::Set(var, start) if self.analyses.liveness.initialiser(var) == Some(value) => {
                    self.starts[var.index()] = Some(self.loops.len());
                    self.found
                        .by_var
                        .insert(var, Counter { start, rises: true, falls: true, step: None, steps: 0 });
                }
                Op::Set(var, next) => self.step(var, next, self.ranges.sets_exactly(value), block),
                Op::Get(var) if self.found.get(var).is_some_and(|counter| counter.steps == 0) => {
                    if let Some(&body) = self.loops.last() {
                        self.found.heads.entry(body).or_default().push(value);
                    }
                }
                Op::Loop(body, _) => {
                    self.loops.push(body);
                    self.block(body);
                    self.loops.pop();
                }
                ref op => op.each_block(|inner| self.block(inner)),
            }
        }
    }

    fn step(&mut self, var: Var, next: Value, is_exact: bool, block: Block) {
        let function = self.function;
        let is_counter = |value: Value| function[value].op == Op::Get(var);
        let (op, before, amount) = match function[next].op {
            Op::Binary(op, a, b) if is_counter(a) => (op, a, b),
            Op::Binary(Binary::Add, a, b) if is_counter(b) => (Binary::Add, b, a),
            _ => {
                self.found.by_var.remove(&var);
                return;
            }
        };
        let every_round = self.found.heads(block).contains(&before);
        let Some(counter) = self.found.by_var.get_mut(&var) else { return };
        counter.rises &= op == Binary::Add && is_exact;
        counter.falls &= op == Binary::Sub && is_exact || matches!(op, Binary::LShr | Binary::UDiv);
        counter.steps += 1;
        let is_just_outside = self.starts[var.index()].map(|depth| depth + 1) == Some(self.loops.len());
        let body = self.loops.last().copied().filter(|_| is_just_outside);
        let is_invariant = body.is_some_and(|body| {
            function.known(amount).is_some()
                || !self
                    .varying
                    .entry(body)
                    .or_insert_with(|| varying_by_round(self.analyses, body))
                    .contains(&amount)
        });
        let step = Step { op, amount, body, every_round: every_round && body == Some(block), is_invariant };
        counter.step = (counter.steps == 1 && matches!(op, Binary::Add | Binary::Sub)).then_some(step);
    }
}
