//! Replaces a loop with its rounds, if they are few and their number is known.
//!
//! The copies run what the rounds ran, in the same order. Only the exits that the count decides are left out. The
//! passes that follow make the counter a constant in each copy.

use super::cost::{cost, is_worth_unrolling_wholly};
use super::{budget, is_plain};
use crate::compiler::analysis::{Launch, LoopExit, TripCount, trip_counts};
use crate::compiler::ir::{Basis, Block, Function, Op, Unroll, Value};
use crate::compiler::passes::audit::audit;
use crate::compiler::passes::rewrite::{Pass, Rewriter};
use rustc_hash::{FxHashMap, FxHashSet};

/// Returns whether it unrolled anything. If it `audits`, each exit that it drops leaves an [`Op::Audit`].
pub(crate) fn unroll_wholly(function: &mut Function, launch: &Launch, audits: bool) -> bool {
    let old = &*function;
    if !old.any_op(old.body, |op| matches!(op, Op::Loop(_, Unroll::Auto))) {
        return false;
    }
    let counts = trip_counts(old);
    let mut chooser =
        Chooser { function: old, launch, counts: &counts, chosen: FxHashSet::default(), budget: budget(old) };
    chooser.block(old.body);
    if chooser.chosen.is_empty() {
        return false;
    }
    *function = Unroller::run(old, &counts, chooser.chosen, audits);
    true
}

/// Unrolls the loops that `choose` accepts, of those whose rounds are known. Returns whether there was one.
pub(crate) fn unroll_chosen(
    function: &mut Function,
    mut choose: impl FnMut(&Function, Block, Unroll, &TripCount) -> bool,
) -> bool {
    let old = &*function;
    let counts = trip_counts(old);
    let mut chosen = FxHashSet::default();
    old.walk(old.body, &mut |_, op| {
        if let Op::Loop(body, unroll) = *op
            && counts.get(&body).is_some_and(|count| choose(old, body, unroll, count))
        {
            chosen.insert(body);
        }
    });
    if chosen.is_empty() {
        return false;
    }
    *function = Unroller::run(old, &counts, chosen, false);
    true
}

/// What a block comes to, once the loops that are chosen in it are unrolled.
#[derive(Default)]
struct Extent {
    cost: usize,
    instructions: usize,
    /// A loop that stays, or a check. A loop with checks is better served by [`super::batch`].
    has_obstacle: bool,
}

/// Chooses loops from the inside out.
struct Chooser<'a> {
    function: &'a Function,
    launch: &'a Launch,
    counts: &'a FxHashMap<Block, TripCount>,
    chosen: FxHashSet<Block>,
    budget: usize,
}

impl Chooser<'_> {
    fn block(&mut self, block: Block) -> Extent {
        let mut sum = Extent::default();
        let mut add = |part: Extent| {
            sum.cost += part.cost;
            sum.instructions += part.instructions;
            sum.has_obstacle |= part.has_obstacle;
        };
        for &value in &self.function[block] {
            match self.function[value].op {
                Op::Loop(_, Unroll::Full) => add(Extent { has_obstacle: true, ..Extent::default() }),
                Op::Loop(body, unroll) => add(self.choose(body, unroll)),
                _ if self.counts.get(&block).is_some_and(|count| count.decided_exits.contains(&value)) => {}
                ref op => {
                    add(Extent {
                        cost: cost(op),
                        instructions: 1,
                        has_obstacle: matches!(op, Op::Check { .. }),
                    });
                    op.each_block(|inner| add(self.block(inner)));
                }
            }
        }
        sum
    }

    fn choose(&mut self, body: Block, unroll: Unroll) -> Extent {
        let round = self.block(body);
        if let Some(count) = self.counts.get(&body)
            && unroll == Unroll::Auto
            && !round.has_obstacle
            // The last round runs as far as its exit, which may be all of it.
            && let instructions = (count.rounds + 1) * round.instructions
            && is_worth_unrolling_wholly(count.rounds, count.rounds * round.cost, self.launch)
            && let Some(budget) = self.budget.checked_sub(instructions - round.instructions)
            && is_plain(self.function, body, |value| count.decided_exits.contains(&value))
        {
            self.budget = budget;
            self.chosen.insert(body);
            return Extent { cost: count.rounds * round.cost, instructions, has_obstacle: false };
        }
        Extent { has_obstacle: true, ..round }
    }
}

struct Unroller<'a> {
    rewriter: Rewriter<'a>,
    counts: &'a FxHashMap<Block, TripCount>,
    chosen: FxHashSet<Block>,
    audits: bool,
}

impl Unroller<'_> {
    fn run(
        old: &Function,
        counts: &FxHashMap<Block, TripCount>,
        chosen: FxHashSet<Block>,
        audits: bool,
    ) -> Function {
        let mut pass = Unroller { rewriter: Rewriter::new(old), counts, chosen, audits };
        pass.inline(old.body);
        pass.rewriter.new.finish()
    }

    /// The rounds go in a scope, which a `Break` of the loop leaves.
    fn unroll(&mut self, value: Value, body: Block) {
        let old = self.rewriter.old;
        let count = &self.counts[&body];
        let outer = self.rewriter.enter(body);
        for round in 0..=count.rounds {
            for &value in &old[body] {
                self.rewriter.new.position = old[value].position;
                match LoopExit::of(old, value).filter(|_| count.decided_exits.contains(&value)) {
                    Some(exit) if round == count.rounds && value == count.last_exit.branch => {
                        self.audit_truth(exit.condition, !exit.stays_if);
                        self.inline(exit.arm);
                        break;
                    }
                    Some(exit) => self.audit_truth(exit.condition, exit.stays_if),
                    None => self.instruction(value),
                }
            }
        }
        let rounds = self.rewriter.new.leave(outer);
        self.rewriter.emit(value, Op::Scope(rounds));
    }

    fn audit_truth(&mut self, condition: Value, truth: bool) {
        if self.audits {
            let condition = self.rewriter.value(condition);
            let holds = if truth { condition } else { self.rewriter.new.not(condition) };
            audit(&mut self.rewriter.new, holds, Basis::Unrolling);
        }
    }
}

impl<'a> Pass<'a> for Unroller<'a> {
    fn rewriter(&mut self) -> &mut Rewriter<'a> {
        &mut self.rewriter
    }

    fn instruction(&mut self, value: Value) {
        match self.rewriter.old[value].op {
            Op::Loop(body, _) if self.chosen.contains(&body) => self.unroll(value, body),
            _ => self.keep(value),
        }
    }
}
