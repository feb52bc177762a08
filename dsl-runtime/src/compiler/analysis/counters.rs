//! Counters, or induction variables: those that start somewhere and then only step.
//!
//! The prover bounds an index by a counter's start and step, and the affine analysis finds strides in them.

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
    pub step: Option<CounterStep>,
    step_count: usize,
}

#[derive(Clone, Copy)]
pub(crate) struct CounterStep {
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
        let mut finder = CounterFinder {
            function,
            ranges,
            analyses,
            start_depths: vec![None; function.vars.len()],
            loops: Vec::new(),
            varying: FxHashMap::default(),
            counters: Self::default(),
        };
        finder.block(function.body);
        finder.counters
    }

    pub fn get(&self, var: Var) -> Option<&Counter> {
        self.by_var.get(&var)
    }

    pub fn heads(&self, body: Block) -> &[Value] {
        self.heads.get(&body).map_or(&[], Vec::as_slice)
    }
}

struct CounterFinder<'a> {
    function: &'a Function,
    ranges: &'a Ranges,
    analyses: &'a Analyses<'a>,
    /// How many loops enclose each counter's start.
    start_depths: Vec<Option<usize>>,
    loops: Vec<Block>,
    /// The values that differ between a loop's rounds, for each loop that has been asked about.
    varying: FxHashMap<Block, FxHashSet<Value>>,
    counters: Counters,
}

impl CounterFinder<'_> {
    fn block(&mut self, block: Block) {
        for &value in &self.function[block] {
            match self.function[value].op {
                Op::Set(var, start) if self.analyses.liveness.initialiser(var) == Some(value) => {
                    self.start_depths[var.index()] = Some(self.loops.len());
                    let counter = Counter { start, rises: true, falls: true, step: None, step_count: 0 };
                    self.counters.by_var.insert(var, counter);
                }
                Op::Set(var, next) => self.record_step(var, next, self.ranges.sets_exactly(value), block),
                Op::Get(var) if self.counters.get(var).is_some_and(|counter| counter.step_count == 0) => {
                    if let Some(&body) = self.loops.last() {
                        self.counters.heads.entry(body).or_default().push(value);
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

    /// Takes in a `Set` in `block` other than the first. The variable is no counter unless that is a step.
    fn record_step(&mut self, var: Var, next: Value, is_exact: bool, block: Block) {
        let function = self.function;
        let is_counter = |value: Value| function[value].op == Op::Get(var);
        let (op, before, amount) = match function[next].op {
            Op::Binary(op, a, b) if is_counter(a) => (op, a, b),
            Op::Binary(Binary::Add, a, b) if is_counter(b) => (Binary::Add, b, a),
            _ => {
                self.counters.by_var.remove(&var);
                return;
            }
        };
        let every_round = self.counters.heads(block).contains(&before);
        let Some(counter) = self.counters.by_var.get_mut(&var) else { return };
        counter.rises &= op == Binary::Add && is_exact;
        counter.falls &= op == Binary::Sub && is_exact || matches!(op, Binary::LShr | Binary::UDiv);
        counter.step_count += 1;
        let is_just_outside = self.start_depths[var.index()].map(|depth| depth + 1) == Some(self.loops.len());
        let body = self.loops.last().copied().filter(|_| is_just_outside);
        let is_invariant = body.is_some_and(|body| {
            if function.known(amount).is_some() {
                return true;
            }
            let varying = self.varying.entry(body).or_insert_with(|| varying_by_round(self.analyses, body));
            !varying.contains(&amount)
        });
        let step =
            CounterStep { op, amount, body, every_round: every_round && body == Some(block), is_invariant };
        counter.step = (counter.step_count == 1 && matches!(op, Binary::Add | Binary::Sub)).then_some(step);
    }
}
