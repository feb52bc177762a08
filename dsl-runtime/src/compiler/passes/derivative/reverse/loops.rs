//! Loops: what the sweep saves in each round, and the loop that takes the rounds back.
//!
//! A loop within another is run again by each replay of the outer one, if it needs nothing from memory that may have
//! changed. Only then are its rounds saved, so the stack holds the rounds of one run of it, and not of all.

use rustc_hash::{FxHashMap, FxHashSet};

use super::Reverser;
use super::adjoints::Holder;
use super::stack::Saved;
use super::sweep::{Known, Run, Within};
use crate::compiler::ir::{Binary, Block, Compare, Function, Op, Type, Unroll, Value, Var};
use crate::compiler::passes::derivative::code::Emit;
use crate::compiler::passes::derivative::prune::{Timeline, accessed};
use crate::compiler::passes::derivative::roots::Roots;
use crate::compiler::passes::derivative::shadow::ShadowAccess;
use crate::compiler::passes::derivative::structure::PlainLoop;
use crate::compiler::passes::derivative::variables::LoopVariables;

pub(super) struct LoopPlan {
    variables: LoopVariables,
    /// Its loads that a replay could not repeat, those of inner loops included.
    unstable_loads: FxHashSet<Value>,
    /// Its reads of variables that surely see what those held as the round started.
    first_reads: FxHashSet<Value>,
    /// Whether a replay of one of its rounds runs the loops in that again.
    pub replays_inner_loops: bool,
}

/// What is known after a loop has run.
pub(super) struct LoopRun {
    rounds: Known,
    /// The variables that it reads and does not set.
    inputs: Vec<(Var, Known)>,
}

impl LoopPlan {
    /// What a replay takes in place of an instruction's result.
    pub fn saved_as(&self, function: &Function, value: Value) -> Option<Saved> {
        match function[value].op {
            Op::Get(var) if self.first_reads.contains(&value) => Some(Saved::Carried(var)),
            _ => self.unstable_loads.contains(&value).then_some(Saved::Load(value)),
        }
    }
}

pub(super) fn plan_loops(function: &Function, roots: &Roots) -> FxHashMap<Block, LoopPlan> {
    let timeline = Timeline::of(function);
    let mut last_writes = FxHashMap::default();
    function.walk(function.body, &mut |value, op| {
        last_writes
            .extend(roots.at(accessed(function, op)[1]).into_iter().map(|root| (root, timeline.last(value))));
    });
    let unstable_loads = |body: Block| {
        let mut loads = FxHashSet::default();
        function.walk(body, &mut |value, op| {
            if let Op::Load { address, .. } = *op
                && !roots.addresses.is_read_only(address)
                && roots
                    .at(Some(address))
                    .iter()
                    .any(|root| last_writes.get(root) >= Some(&timeline.first(value)))
            {
                loads.insert(value);
            }
        });
        loads
    };
    let mut plans = FxHashMap::default();
    function.walk(function.body, &mut |_, op| {
        let Op::Loop(body, _) = *op else { return };
        let variables = LoopVariables::of(function, body);
        let has_unstable_loop =
            |op: &Op| matches!(*op, Op::Loop(inner, _) if !unstable_loads(inner).is_empty());
        let plan = LoopPlan {
            unstable_loads: unstable_loads(body),
            first_reads: first_reads(function, body, &variables),
            replays_inner_loops: !function.any_op(body, has_unstable_loop),
            variables,
        };
        plans.insert(body, plan);
    });
    plans
}

fn first_reads(function: &Function, body: Block, variables: &LoopVariables) -> FxHashSet<Value> {
    let mut unset = variables.set.clone();
    unset.remove(&PlainLoop::of(function, body).round);
    let mut reads = FxHashSet::default();
    for &value in &function[body] {
        reads.extend(matches!(function[value].op, Op::Get(var) if unset.contains(&var)).then_some(value));
        function.walk_from(value, &mut |_, op| {
            if let Op::Set(var, _) = op {
                unset.remove(var);
            }
        });
    }
    reads
}

impl Reverser<'_> {
    pub(super) fn save(&mut self, body: Block, saved: Saved, value: Value) {
        let ty = self.new.type_of(value);
        let var = self.frames.var(&mut self.new, body, saved, ty);
        self.new.set(var, value);
    }

    pub(super) fn restore(&mut self, body: Block, saved: Saved, ty: Type) -> Value {
        let var = self.frames.var(&mut self.new, body, saved, ty);
        self.new.get(var)
    }

    fn get(&mut self, var: Var) -> Value {
        self.new.get(self.vars[var.index()])
    }

    pub(super) fn sweep_loop(&mut self, body: Block, unroll: Unroll) {
        let variables = &self.plans[&body].variables;
        let set = variables.set.clone();
        let mut inputs: Vec<_> = variables.reads.keys().copied().filter(|var| !set.contains(var)).collect();
        inputs.sort_unstable();
        let inputs = inputs.into_iter().map(|var| (var, self.get(var))).collect::<Vec<_>>();
        let inputs = inputs.into_iter().map(|(var, value)| (var, self.known(value))).collect();
        match self.run.within {
            Within::NoLoop => self.run_loop(body, unroll, Within::Saving(body)),
            Within::Plain => self.run_loop(body, unroll, Within::Plain),
            Within::Saving(outer) if self.plans[&outer].replays_inner_loops => {
                self.run_loop(body, unroll, Within::Plain)
            }
            Within::Restoring(outer) if self.plans[&outer].replays_inner_loops => {
                self.run_loop(body, unroll, Within::Saving(body));
            }
            Within::Saving(outer) => {
                self.run_loop(body, unroll, Within::Saving(body));
                for var in set {
                    let value = self.get(var);
                    self.save(outer, Saved::Output(body, var), value);
                }
            }
            Within::Restoring(outer) => {
                for var in set {
                    let value = self.restore(outer, Saved::Output(body, var), self.old.vars[var.index()]);
                    self.new.set(self.vars[var.index()], value);
                }
            }
        }
        let plain = PlainLoop::of(self.old, body);
        let rounds = match plain.count(self.old) {
            Some(count) => self.primal(count),
            None => self.get(plain.round),
        };
        self.loop_runs.insert(body, LoopRun { rounds: self.known(rounds), inputs });
    }

    fn run_loop(&mut self, body: Block, unroll: Unroll, within: Within) {
        let plain = PlainLoop::of(self.old, body);
        let outer = self.run;
        self.run.within = within;
        let new_body = self.repeat(unroll, |this, new_body| {
            this.opened(|this| {
                if within != Within::Plain {
                    for var in this.plans[&body].variables.set.clone() {
                        let value = this.get(var);
                        this.save(body, Saved::Carried(var), value);
                    }
                }
                this.sweep(plain.head);
                let condition = this.primal(plain.condition);
                this.leave_unless(condition, new_body);
                this.sweep(plain.rest);
            });
        });
        if within != Within::Plain {
            self.frames.pushes_at_end_of(body, new_body, self.plans[&body].replays_inner_loops);
        }
        self.run = outer;
    }

    pub(super) fn reverse_loop(&mut self, body: Block) {
        let Some(LoopRun { mut rounds, inputs }) = self.loop_runs.remove(&body) else { return };
        let outer_vars = self.vars.clone();
        for (var, mut known) in inputs {
            let value = self.recall(&mut known);
            self.vars[var.index()] = self.new.var_with(value);
        }
        for &var in &self.plans[&body].variables.set {
            self.vars[var.index()] = self.new.new_var(self.old.vars[var.index()]);
        }
        let rounds = self.recall(&mut rounds);
        let left = self.new.var_with(rounds);
        let outer_run =
            std::mem::replace(&mut self.run, Run { has_effects: false, within: Within::Restoring(body) });
        self.repeat(Unroll::Auto, |this, new_body| {
            let count = this.new.get(left);
            let zero = this.new.index(0);
            let is_any_left = this.new.compare(Compare::ULt, zero, count);
            this.leave_unless(is_any_left, new_body);
            this.frames.pops_here(body, &this.new);
            let round = this.new.binary_with(Binary::Sub, count, 1);
            this.new.set(left, round);
            this.in_level(body, |this| this.reverse_round(body, round));
        });
        self.run = outer_run;
        self.vars = outer_vars;
    }

    fn reverse_round(&mut self, body: Block, round: Value) {
        let plain = PlainLoop::of(self.old, body);
        let plan = &self.plans[&body];
        let other_reads =
            plan.variables.exposed_reads.iter().filter(|(read, _)| !plan.first_reads.contains(read));
        let mut carried: Vec<_> = other_reads.map(|&(_, var)| var).collect();
        carried.retain(|var| *var != plain.round && plan.variables.set.contains(var));
        carried.sort_unstable();
        carried.dedup();
        for var in plan.variables.local(&self.all_reads) {
            self.level.start_at_zero(Holder::Var(var));
        }
        for var in carried {
            let value = self.restore(body, Saved::Carried(var), self.old.vars[var.index()]);
            self.new.set(self.vars[var.index()], value);
        }
        self.new.set(self.vars[plain.round.index()], round);
        self.sweep(plain.head);
        self.sweep_and_reverse(plain.rest);
    }
}
