//! Removes jumps, so that a kernel can be run backwards.
//!
//! Afterwards there is no `Exit` and no `Scope`. A jump sets a flag, and what it would skip runs only while that is
//! clear. Each loop is a [`PlainLoop`], which counts its rounds:
//!
//! ```text
//! round = 0
//! loop { if !(round < count && no flag is set) { break }  ..  round += 1 }
//! ```
//!
//! An integer that steps by the same amount in each round is computed from `round`, and so need never be saved.

use rustc_hash::{FxHashMap, FxHashSet};

use super::code::{Emit, emits_through};
use super::variables::{LoopVariables, count_reads};
use crate::compiler::abi::site::Site;
use crate::compiler::analysis::{Analyses, CountedLoop, LoopExit};
use crate::compiler::ir::{Binary, Block, Compare, Function, Op, SiteId, Type, Unroll, Value, Var};
use crate::compiler::passes::rewrite::Rewriter;

/// A loop as this pass leaves it.
pub(super) struct PlainLoop<'a> {
    /// The number of rounds that have ended. The body starts by reading it.
    pub round: Var,
    /// What comes before the only exit, which has no effect on memory.
    pub head: &'a [Value],
    /// True while the loop goes on.
    pub condition: Value,
    pub rest: &'a [Value],
}

impl<'a> PlainLoop<'a> {
    pub fn of(function: &'a Function, body: Block) -> Self {
        let instructions = &function[body];
        let exit = instructions
            .iter()
            .enumerate()
            .find_map(|(place, &value)| Some((place, LoopExit::of(function, value)?)));
        let (Some((place, exit)), Op::Get(round)) = (exit, &function[instructions[0]].op) else {
            unreachable!("each loop has been given a counter and one exit");
        };
        Self {
            round: *round,
            head: &instructions[..place],
            condition: exit.condition,
            rest: &instructions[place + 1..],
        }
    }

    /// The number of rounds, if it is known before the loop.
    pub fn count(&self, function: &Function) -> Option<Value> {
        let Op::Compare(Compare::ULt, round, count) = function[self.condition].op else { return None };
        (round == self.head[0]).then_some(count)
    }
}

pub(super) fn remove_jumps(old: &Function, sites: &mut Vec<Site>) -> Function {
    let analyses = Analyses::of(old);
    let mut rewriter = Rewriter::plain(old);
    let flags = FxHashMap::from_iter([(old.body, rewriter.new.cleared_var(Type::Bool))]);
    let mut pass = Structurer {
        rewriter,
        analyses: &analyses,
        sites,
        all_reads: count_reads(old, old.body),
        flags,
        replaced: FxHashSet::default(),
        limit_tests: FxHashSet::default(),
    };
    pass.sequence(&old[old.body]);
    pass.rewriter.new.finish()
}

struct Structurer<'a> {
    rewriter: Rewriter<'a>,
    analyses: &'a Analyses<'a>,
    sites: &'a mut Vec<Site>,
    all_reads: FxHashMap<Var, usize>,
    /// Whether each scope or loop has been left. The function's body stands for the thread.
    flags: FxHashMap<Block, Var>,
    /// The exits that a count stands in for, and the reads of counters.
    replaced: FxHashSet<Value>,
    /// Those of the exits that compare a counter with its limit. No round that is counted would take one.
    limit_tests: FxHashSet<Value>,
}

emits_through!(Structurer<'_>, rewriter.new);

impl Structurer<'_> {
    fn sequence(&mut self, instructions: &[Value]) {
        let old = self.rewriter.old;
        for (place, &value) in instructions.iter().enumerate() {
            let rest = &instructions[place + 1..];
            self.rewriter.new.position = old[value].position;
            match old[value].op {
                Op::If { condition, then, .. } if self.limit_tests.contains(&value) => {
                    let condition = self.rewriter.value(condition);
                    let new = &mut self.rewriter.new;
                    let stays = if old[then].is_empty() { condition } else { new.not(condition) };
                    new.effect(Op::Assume(stays));
                    continue;
                }
                _ if self.replaced.contains(&value) => continue,
                Op::Break(target) => return self.jump(target),
                Op::Exit => return self.jump(old.body),
                Op::If { condition, then, otherwise } => {
                    // What follows an arm that always jumps goes into the other arm.
                    let takes_rest = |arm: Block, other: Block| {
                        old.never_falls_through(other) && self.targets(&old[arm]).is_empty()
                    };
                    let takes_rest = [takes_rest(then, otherwise), takes_rest(otherwise, then)];
                    let fill = |arm: Block, takes_rest: bool| {
                        move |this: &mut Self| {
                            this.sequence(&old[arm]);
                            this.sequence(if takes_rest { rest } else { &[] });
                        }
                    };
                    self.branch(
                        self.rewriter.value(condition),
                        fill(then, takes_rest[0]),
                        fill(otherwise, takes_rest[1]),
                    );
                    if takes_rest.contains(&true) {
                        return;
                    }
                }
                Op::Scope(block) => {
                    self.flags.insert(block, self.rewriter.new.cleared_var(Type::Bool));
                    self.sequence(&old[block]);
                }
                Op::Loop(body, unroll) => self.rewrite_loop(body, unroll),
                _ => {
                    self.rewriter.emit(value, self.rewriter.mapped(value));
                    continue;
                }
            }
            let targets = self.targets(&[value]);
            if !targets.is_empty() && !rest.is_empty() {
                let goes_on = self.none_is_left(&targets);
                return self.when(goes_on, |this| this.sequence(rest));
            }
        }
    }

    fn jump(&mut self, target: Block) {
        let truth = self.rewriter.new.truth(true);
        self.rewriter.new.set(self.flags[&target], truth);
    }

    /// The scopes and loops around some instructions that those may leave.
    fn targets(&self, instructions: &[Value]) -> Vec<Block> {
        let old = self.rewriter.old;
        let mut inner = FxHashSet::default();
        let mut skipped = FxHashSet::default();
        let mut targets = Vec::new();
        for &value in instructions {
            old.walk_from(value, &mut |value, op| {
                op.each_block(|block| {
                    inner.insert(block);
                    skipped.extend(old[block].iter().copied().filter(|_| self.replaced.contains(&value)));
                });
                match *op {
                    Op::Break(target) if !inner.contains(&target) && !skipped.contains(&value) => {
                        targets.push(target)
                    }
                    Op::Exit => targets.push(old.body),
                    _ => {}
                }
            });
        }
        targets.sort_unstable();
        targets.dedup();
        targets
    }

    fn none_is_left(&mut self, targets: &[Block]) -> Value {
        let new = &mut self.rewriter.new;
        let mut is_any_left = new.truth(false);
        for target in targets {
            let is_left = new.get(self.flags[target]);
            is_any_left = new.binary(Binary::Or, is_any_left, is_left);
        }
        new.not(is_any_left)
    }

    fn rewrite_loop(&mut self, body: Block, unroll: Unroll) {
        let old = self.rewriter.old;
        let variables = LoopVariables::of(old, body);
        let counted = CountedLoop::of(self.analyses, body);
        let count = counted.as_ref().and_then(|counted| self.count_rounds(counted, &variables));
        let mut inductions = Vec::new();
        if let Some(counted) = &counted {
            for induction in counted.inductions.iter().filter(|it| matches!(it.op, Binary::Add | Binary::Sub))
            {
                inductions.push((
                    induction,
                    self.rewriter.new.get(induction.var),
                    self.hoist(counted, induction.amount),
                ));
                self.replaced.insert(induction.get);
            }
        }
        let targets = self.targets(&old[body]);
        self.flags.insert(body, self.rewriter.new.cleared_var(Type::Bool));
        let round = self.rewriter.new.cleared_var(Type::I64);
        self.repeat(unroll, |this, new_body| {
            let number = this.rewriter.new.get(round);
            let mut goes_on = this.none_is_left(&targets);
            let new = &mut this.rewriter.new;
            if let Some(count) = count {
                let is_within = new.compare(Compare::ULt, number, count);
                goes_on = new.binary(Binary::And, is_within, goes_on);
            }
            new.leave_unless(goes_on, new_body);
            // These writes change nothing, but show that no value passes from one round to the next.
            targets.iter().for_each(|target| new.clear(this.flags[target]));
            variables.local(&this.all_reads).into_iter().for_each(|var| new.clear(var));
            for (induction, start, amount) in inductions {
                let new = &mut this.rewriter.new;
                let steps = new.resize(number, new.type_of(start));
                let distance = new.binary(Binary::Mul, steps, amount);
                let value = new.binary(induction.op, start, distance);
                new.set(induction.var, value);
                this.rewriter.define(induction.get, value);
            }
            this.sequence(&old[body]);
            let next = this.rewriter.new.binary_with(Binary::Add, number, 1);
            this.rewriter.new.set(round, next);
        });
    }

    /// Computes before the loop a value that does not change in it.
    fn hoist(&mut self, counted: &CountedLoop, value: Value) -> Value {
        if !counted.contents.defines(value) {
            return self.rewriter.value(value);
        }
        let old = self.rewriter.old;
        let op = old[value].op.map_operands(|operand| self.hoist(counted, operand));
        self.rewriter.new.value(op, old.type_of(value))
    }

    /// Whether the exits of a counted loop do nothing that a count of its rounds cannot.
    fn exits_are_plain(&self, counted: &CountedLoop, variables: &LoopVariables) -> bool {
        let old = self.rewriter.old;
        let count = &counted.count;
        let body = &old[counted.body];
        let place = |exit: &LoopExit| body.iter().position(|&value| value == exit.branch).unwrap_or(0);
        let only_leaves =
            |exit: &LoopExit| matches!(old[exit.arm][..], [only] if old[only].op == Op::Break(counted.body));
        let is_unseen = |&value: &Value| match old[value].op {
            Op::Set(var, _) => !variables.is_read_outside(var, &self.all_reads),
            _ => is_free(old, value),
        };
        count.tested == count.counter.get
            && count.always_wraps.is_none()
            && count.wraps_as_signed == count.is_signed
            && count.exits.iter().all(only_leaves)
            && body[..place(&count.exits[0])].iter().all(|&value| is_free(old, value))
            && count.exits.get(1).is_none_or(|exit| body[place(exit) + 1..].iter().all(is_unseen))
    }

    /// How many rounds the loop's counter allows, if that has a closed form. Its exits are then replaced.
    fn count_rounds(&mut self, counted: &CountedLoop, variables: &LoopVariables) -> Option<Value> {
        let old = self.rewriter.old;
        let count = &counted.count;
        let exit = count.exits[0];
        let Op::Compare(test, a, b) = old[exit.condition].op else { return None };
        let (test, ..) = if exit.stays_if { (test, a, b) } else { test.negated(a, b)? };
        let is_strict = matches!(test, Compare::ULt | Compare::SLt);
        let steps_by_one = is_strict && old.known(count.counter.amount) == Some(1);
        let may_wrap = count.exits.len() == 1 && !steps_by_one;
        let others: Vec<_> =
            old[counted.body].iter().copied().filter(|&it| counted.exit(it).is_none()).collect();
        // Some other exit may be all that ends a loop whose counter wraps or stands still.
        if test == Compare::Ne
            || !self.exits_are_plain(counted, variables)
            || may_wrap && !self.targets(&others).is_empty()
        {
            return None;
        }
        self.replaced.extend(count.exits.iter().map(|exit| exit.branch));
        self.limit_tests.insert(exit.branch);

        let limit = self.hoist(counted, count.limit);
        let step = self.hoist(counted, count.counter.amount);
        let new = &mut self.rewriter.new;
        let start = new.get(count.counter.var);
        let ends = |counter: Value| if count.rises() { (counter, limit) } else { (limit, counter) };
        let (low, high) = ends(start);
        let is_entered = new.compare(test, low, high);
        let span = new.binary(Binary::Sub, high, low);
        let rounds = if steps_by_one {
            new.resize(span, Type::I64)
        } else {
            let span = new.binary_with(Binary::Sub, span, is_strict.into());
            let one = new.constant(1, new.type_of(step));
            let moves = new.is_nonzero(step);
            let divisor = new.select(moves, step, one);
            let later_rounds = new.binary(Binary::UDiv, span, divisor);
            let later_rounds = new.resize(later_rounds, Type::I64);
            new.binary_with(Binary::Add, later_rounds, 1)
        };
        let rounds = new.or_zero(is_entered, rounds);
        if may_wrap {
            let steps = new.resize(rounds, new.type_of(step));
            let distance = new.binary(Binary::Mul, steps, step);
            let (low, high) = ends(new.binary(count.counter.op, start, distance));
            let goes_on = new.compare(test, low, high);
            let holds = new.not(goes_on);
            let site =
                Site::fixed(new.position, "no derivative passes through a loop whose counter wraps around");
            new.effect(Op::Check { holds, site: SiteId::add(self.sites, site), values: Vec::new() });
        }
        Some(rounds)
    }
}

/// Whether nothing can tell how often an instruction runs.
fn is_free(function: &Function, value: Value) -> bool {
    function[value].op.is_pure() || matches!(function[value].op, Op::Get(_))
}
