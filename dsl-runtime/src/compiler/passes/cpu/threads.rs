//! Wraps a kernel in loops over threads for the CPU, following a [`Plan`].
//!
//! What a thread carries from one stretch of code to another is computed again if that is cheap, and
//! otherwise kept in a slot, of which each thread has its own.

use super::regions::{Place, Plan};
use crate::compiler::analysis::{Analyses, Liveness, Uniformity};
use crate::compiler::ir::{Block, Extent, Function, Op, Role, Slot, Type, Value, Var};
use crate::compiler::passes::rewrite::{Pass, Rewriter};

/// A value that takes more instructions than this to compute again is kept instead.
const MOST_RECOMPUTED: u32 = 24;

/// A called function runs within its caller's loop, so it only needs to keep what it carries past a suspension.
pub(crate) fn loop_over_threads(function: &mut Function, is_checked: bool) {
    if function.any_op(function.body, Op::suspends) {
        *function = split(function, is_checked);
    } else if function.role == Role::Kernel
        && let Some(position) = function.instructions.first().map(|first| first.position)
    {
        let each = function.new_instruction(Op::EachThread(function.body), None, position);
        let body = function.new_block();
        function[body].push(each);
        function.body = body;
    }
}

fn split(old: &Function, is_checked: bool) -> Function {
    let analyses = Analyses::of(old);
    let uniformity = Uniformity::of(old, &analyses.addresses);
    let mut pass = Threads {
        rewriter: Rewriter::plain(old),
        plan: Plan::of(old, &uniformity, is_checked),
        spills: vec![None; old.instructions.len()],
        var_slots: vec![None; old.vars.len()],
    };
    pass.spill_values(&uniformity);
    pass.spill_vars(&analyses.liveness);
    if pass.plan.is_split {
        pass.collective(old.body);
    } else if old.role == Role::Kernel {
        let body = pass.nested(old.body);
        pass.rewriter.new.effect(Op::EachThread(body));
    } else {
        pass.inline(old.body);
    }
    pass.rewriter.new.finish()
}

/// Where a value waits for its uses in other stretches.
#[derive(Clone, Copy)]
enum Spill {
    /// All threads agree on it.
    Common(Var),
    Own(Slot),
}

struct Threads<'a> {
    rewriter: Rewriter<'a>,
    plan: Plan,
    spills: Vec<Option<Spill>>,
    var_slots: Vec<Option<Slot>>,
}

impl Threads<'_> {
    fn place(&self, value: Value) -> Place {
        self.plan.places[value.index()]
    }

    fn new_slot(&mut self, ty: Type) -> Slot {
        self.rewriter.new.new_slot(Extent { bytes: ty.bytes(), align: ty.bytes() })
    }

    fn spill_values(&mut self, uniformity: &Uniformity) {
        let old = self.rewriter.old;
        let mut costs = vec![0u32; old.instructions.len()];
        old.walk(old.body, &mut |value, op| {
            // An index that was checked in one stretch must be the same in the next.
            // A call that resumes passes no arguments.
            let can_repeat = old.is_reproducible(value) && !matches!(op, Op::Argument(_));
            let mut cost = if can_repeat { 1 } else { u32::MAX };
            op.each_operand(|operand| {
                let own = costs[operand.index()];
                cost = cost.saturating_add(own);
                let crosses = self.place(operand) != self.place(value);
                if crosses && own > MOST_RECOMPUTED && self.spills[operand.index()].is_none() {
                    let ty = old.type_of(operand);
                    self.spills[operand.index()] =
                        Some(match self.plan.is_split && !uniformity.varies(operand) {
                            true => Spill::Common(self.rewriter.new.new_var(ty)),
                            false => Spill::Own(self.new_slot(ty)),
                        });
                }
            });
            costs[value.index()] = if self.place(value) == Place::Collective { 0 } else { cost };
        });
    }

    /// A variable needs a slot unless each thread is done with it before the next thread runs.
    fn spill_vars(&mut self, liveness: &Liveness) {
        let old = self.rewriter.old;
        let mut stretch_starts = Vec::new();
        let mut last = Place::Collective;
        old.walk(old.body, &mut |value, _| {
            if self.place(value) != Place::Collective && self.place(value) != last {
                last = self.place(value);
                stretch_starts.push(liveness.span(value).start);
            }
        });
        for (index, &ty) in old.vars.iter().enumerate() {
            let Some(range) = liveness.var(Var(index as u32)) else { continue };
            let next = stretch_starts.partition_point(|&start| start <= range.start);
            if stretch_starts.get(next).is_some_and(|&start| start <= range.end) && !self.plan.common[index] {
                self.var_slots[index] = Some(self.new_slot(ty));
            }
        }
    }

    fn load(&mut self, slot: Slot, ty: Type) -> Value {
        let address = self.rewriter.new.value(Op::SlotAddress(slot), Type::Ptr);
        self.rewriter.new.value(Op::Load { address, align: ty.bytes() }, ty)
    }

    fn store(&mut self, slot: Slot, value: Value) {
        let new = &mut self.rewriter.new;
        let address = new.value(Op::SlotAddress(slot), Type::Ptr);
        new.effect(Op::Store { address, value, align: new.function.type_of(value).bytes() });
    }

    /// An old value, for use at `place`.
    fn fetch(&mut self, value: Value, place: Place) -> Value {
        if [place, Place::Collective].contains(&self.place(value)) {
            return self.rewriter.value(value);
        }
        let old = self.rewriter.old;
        match self.spills[value.index()] {
            Some(Spill::Common(var)) => self.rewriter.new.get(var),
            Some(Spill::Own(slot)) => self.load(slot, old.type_of(value)),
            None => {
                let op = old[value].op.map_operands(|operand| self.fetch(operand, place));
                self.rewriter.new.value(op, old.type_of(value))
            }
        }
    }

    /// Rewrites a block that runs once for all threads into the current block.
    fn collective(&mut self, block: Block) {
        let (old, outer) = (self.rewriter.old, self.rewriter.new.block);
        let mut open: Option<Block> = None;
        for &value in &old[block] {
            if self.place(value) != Place::Collective {
                let stretch = *open.get_or_insert_with(|| self.rewriter.new.new_block());
                // Within a stretch, only a lone thread breaks out of this block, and no stretch follows.
                self.rewriter.retarget(block, stretch);
                self.rewriter.new.block = stretch;
                self.instruction(value);
                self.rewriter.new.block = outer;
                self.rewriter.retarget(block, outer);
                continue;
            }
            if let Some(stretch) = open.take_if(|_| old[value].ty.is_none()) {
                self.rewriter.new.effect(Op::EachThread(stretch));
            }
            if !old[value].op.waits() {
                self.instruction(value);
            }
        }
        if let Some(stretch) = open {
            self.rewriter.new.effect(Op::EachThread(stretch));
        }
    }
}

impl<'a> Pass<'a> for Threads<'a> {
    fn rewriter(&mut self) -> &mut Rewriter<'a> {
        &mut self.rewriter
    }

    fn instruction(&mut self, value: Value) {
        let (old, place) = (self.rewriter.old, self.place(value));
        self.rewriter.new.position = old[value].position;
        match old[value].op.map_operands(|operand| self.fetch(operand, place)) {
            Op::Get(var) if let Some(slot) = self.var_slots[var.index()] => {
                let content = self.load(slot, old.type_of(value));
                self.rewriter.define(value, content);
            }
            Op::Set(var, content) if let Some(slot) = self.var_slots[var.index()] => {
                self.store(slot, content)
            }
            op if place == Place::Collective => self.steer(value, op),
            op => self.keep_as(value, op),
        }
        match self.spills[value.index()] {
            Some(Spill::Common(var)) => self.rewriter.new.effect(Op::Set(var, self.rewriter.value(value))),
            Some(Spill::Own(slot)) => self.store(slot, self.rewriter.value(value)),
            None => {}
        }
    }
}

impl Threads<'_> {
    fn steer(&mut self, value: Value, op: Op) {
        let op = match op {
            Op::Break(target) => Op::Break(self.rewriter.target(target)),
            op => op.map_blocks(|block| {
                let outer = self.rewriter.enter(block);
                self.collective(block);
                self.rewriter.new.leave(outer)
            }),
        };
        self.rewriter.emit(value, op);
    }
}
