//! Loop versioning: tests the extreme indices once, and then runs a copy of the loop without those checks.
//!
//! If the test fails the loop runs with all its checks, so a fault is the one that Rust would give. The test is made
//! each time that a thread enters the loop, and holds until it leaves: that is what its values are fixed over.

use super::prove::{GuardPoint, ProofContext, Prover};
use crate::compiler::analysis::{
    Analyses, Counters, DominatingConditions, Launch, LoopContents, Ranges, Uniformity,
};
use crate::compiler::ir::{Binary, Block, Builder, Function, Op, Type, Unroll, Value, Var};
use crate::compiler::passes::rewrite::{Pass, Rewriter};
use crate::tree::Primitive;
use rustc_hash::FxHashSet;

/// Versioning may add this many times the function's size, or this many instructions if that is more.
const GROWTH: usize = 3;
const LEAST_BUDGET: usize = 2000;

/// Returns whether any loop contains a check.
pub(crate) fn version_loops(function: &mut Function, launch: &Launch) -> bool {
    let old = &*function;
    if !old.any_op(old.body, |op| matches!(*op, Op::Loop(body, _) if old.any_op(body, is_check))) {
        return false;
    }
    let analyses = Analyses::of(old);
    let ranges = Ranges::of(&analyses, launch);
    let counters = Counters::of(&analyses, &ranges);
    let mut pass = Versioner {
        rewriter: Rewriter::new(old),
        context: ProofContext { function: old, ranges: &ranges, counters: &counters },
        uniformity: Uniformity::of(old, &analyses.addresses),
        facts: DominatingConditions::default(),
        proved: FxHashSet::default(),
        analyses: &analyses,
        vars: (0..old.vars.len() as u32).map(Var).collect(),
        is_fallback: false,
        budget: LEAST_BUDGET.max(GROWTH * old.size(old.body)),
    };
    pass.inline(old.body);
    *function = pass.rewriter.new.finish();
    true
}

fn is_check(op: &Op) -> bool {
    matches!(op, Op::Check { .. })
}

struct Versioner<'a> {
    rewriter: Rewriter<'a>,
    context: ProofContext<'a>,
    uniformity: Uniformity,
    facts: DominatingConditions,
    /// The checks that the enclosing guards have proved.
    proved: FxHashSet<Value>,
    analyses: &'a Analyses<'a>,
    /// Each copy of a loop has its own inner variables, so that they are analysed apart.
    vars: Vec<Var>,
    /// Whether this is the copy that runs when a guard fails.
    is_fallback: bool,
    budget: usize,
}

/// The place just before a loop.
struct Preheader<'a, 'b> {
    rewriter: &'b mut Rewriter<'a>,
    vars: &'b [Var],
    contents: LoopContents,
    /// Present if the block's threads must all take the same copy, as they wait for each other in the loop.
    uniformity: Option<&'b Uniformity>,
}

impl GuardPoint for Preheader<'_, '_> {
    fn builder(&mut self) -> &mut Builder {
        &mut self.rewriter.new
    }

    fn available_value(&mut self, value: Value) -> Option<Value> {
        // Such a value may well be fixed, but a guard that named it could send threads different ways.
        if self.uniformity.is_some_and(|uniformity| uniformity.varies(value)) {
            return None;
        }
        // What was computed before the loop keeps its value while the loop runs, but for no longer: it may differ
        // in each round of a loop further out.
        if !self.contents.defines(value) {
            return self.rewriter.visible_value(value);
        }
        match self.rewriter.old[value].op {
            // A variable has no address, so only a `Set` changes it. A load in the loop is never fixed.
            Op::Get(var) if !self.contents.sets(var) => Some(self.rewriter.new.get(self.vars[var.index()])),
            _ => None,
        }
    }

    fn can_repeat(&self, value: Value) -> bool {
        self.rewriter.old.is_speculatable(value) && self.rewriter.old.is_reproducible(value)
    }
}

impl Versioner<'_> {
    /// Builds the guard of a loop. Gives it with the checks that it proves, if there are any.
    fn guard(&mut self, body: Block) -> Option<(Value, Vec<Value>)> {
        let old = self.rewriter.old;
        let contents = LoopContents::of(old, body);
        let is_innermost = !old.any_op(body, |op| matches!(op, Op::Loop(..)));
        if self.is_fallback && !is_innermost {
            return None;
        }
        let budget = self.budget.checked_sub(contents.size())?;
        let uniformity = old.any_op(body, Op::is_convergent).then_some(&self.uniformity);
        // Beside a step on tiles, a check on which the whole block agrees costs too little to copy the loop for.
        let has_tiles = old.any_op(body, |op| matches!(op, Op::Primitive(Primitive::Tile(_), _)));
        let mut guard = self.rewriter.new.constant(1, Type::Bool);
        let preheader = Preheader { rewriter: &mut self.rewriter, vars: &self.vars, contents, uniformity };
        let mut prover = Prover::new(self.context, preheader);
        let mut proved = Vec::new();
        self.facts.each_check(old, body, &mut |facts, check, holds| {
            let is_cheap =
                has_tiles && !self.uniformity.varies(holds) && !self.uniformity.is_divergent(check);
            if !is_cheap
                && !self.proved.contains(&check)
                && let Some(condition) = prover.condition(facts, holds, true)
            {
                guard = prover.point.builder().binary(Binary::And, guard, condition);
                proved.push(check);
            }
        });
        if proved.is_empty() {
            return None;
        }
        self.budget = budget;
        Some((guard, proved))
    }

    fn version(&mut self, value: Value, body: Block, unroll: Unroll) {
        let Some((condition, proved)) = self.guard(body) else {
            self.keep(value);
            return;
        };
        self.proved.extend(&proved);
        let then = self.copy(value, Op::Loop(body, unroll));
        for check in &proved {
            self.proved.remove(check);
        }
        // Unrolling the fallback would cost registers and time. But arrays stay in registers only if every
        // loop over them is unrolled.
        let has_slots = self.analyses.addresses.indexes_slots(body);
        let was_fallback = std::mem::replace(&mut self.is_fallback, true);
        let otherwise = self.copy(value, Op::Loop(body, if has_slots { unroll } else { Unroll::By(1) }));
        self.is_fallback = was_fallback;
        self.rewriter.emit(value, Op::If { condition, then, otherwise });
    }

    fn copy(&mut self, value: Value, op: Op) -> Block {
        let outer = self.rewriter.enter_fresh();
        let before = self.facts.mark();
        self.keep_as(value, op);
        self.facts.rewind(before);
        self.rewriter.new.leave(outer)
    }

    fn arm(&mut self, arm: Block, condition: Value, truth: bool) -> Block {
        let before = self.facts.mark();
        self.facts.assume(self.rewriter.old, condition, truth);
        let arm = self.nested(arm);
        self.facts.rewind(before);
        arm
    }
}

impl<'a> Pass<'a> for Versioner<'a> {
    fn rewriter(&mut self) -> &mut Rewriter<'a> {
        &mut self.rewriter
    }

    fn instruction(&mut self, value: Value) {
        let old = self.rewriter.old;
        let before = self.facts.mark();
        match old[value].op {
            Op::Loop(body, unroll) => self.version(value, body, unroll),
            Op::If { condition, then, otherwise } => {
                let then = self.arm(then, condition, true);
                let otherwise = self.arm(otherwise, condition, false);
                let condition = self.rewriter.value(condition);
                self.rewriter.emit(value, Op::If { condition, then, otherwise });
            }
            Op::Check { holds, .. } if self.proved.contains(&value) => {
                self.rewriter.emit(value, Op::Assume(self.rewriter.value(holds)));
            }
            Op::Get(var) => self.rewriter.emit(value, Op::Get(self.vars[var.index()])),
            Op::Set(var, content) => {
                if self.analyses.liveness.initialiser(var) == Some(value) {
                    self.vars[var.index()] = self.rewriter.new.new_var(old.vars[var.index()]);
                }
                self.rewriter.emit(value, Op::Set(self.vars[var.index()], self.rewriter.value(content)));
            }
            _ => self.keep(value),
        }
        self.facts.rewind(before);
        self.facts.assume_after(old, value);
    }
}
