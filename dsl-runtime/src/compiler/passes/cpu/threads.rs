//! Wraps a kernel in loops over threads for the CPU, following a [`Plan`].
//!
//! What a thread carries from one region to another is computed again if that is cheap, and
//! otherwise kept in a slot, of which each thread has its own.

use super::regions::{Placement, Plan};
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
    let mut pass = ThreadLooper {
        rewriter: Rewriter::plain(old),
        plan: Plan::of(old, &uniformity, is_checked),
        spills: vec![None; old.instructions.len()],
        var_slots: vec![None; old.vars.len()],
    };
    pass.spill_values(&uniformity);
    pass.spill_vars(&analyses.liveness);
    if pass.plan.is_split {
        pass.per_block(old.body);
    } else if old.role == Role::Kernel {
        let body = pass.nested(old.body);
        pass.rewriter.new.effect(Op::EachThread(body));
    } else {
        pass.inline(old.body);
    }
    pass.rewriter.new.finish()
}

/// Where a value waits for its uses in other regions.
#[derive(Clone, Copy)]
enum Spill {
    /// All threads agree on it.
    Uniform(Var),
    PerThread(Slot),
}

struct ThreadLooper<'a> {
    rewriter: Rewriter<'a>,
    plan: Plan,
    spills: Vec<Option<Spill>>,
    var_slots: Vec<Option<Slot>>,
}

impl ThreadLooper<'_> {
    fn placement(&self, value: Value) -> Placement {
        self.plan.placements[value.index()]
    }

    fn new_slot(&mut self, ty: Type) -> Slot {
        self.rewriter.new.new_slot(Extent { bytes: ty.bytes(), align: ty.bytes() })
    }

    fn spill_values(&mut self, uniformity: &Uniformity) {
        let old = self.rewriter.old;
        let mut costs = vec![0u32; old.instructions.len()];
        old.walk(old.body, &mut |value, op| {
            // An index that was checked in one region must be the same in the next.
            // A call that resumes passes no arguments.
            let can_repeat = old.is_reproducible(value) && !matches!(op, Op::Argument(_));
            let mut cost = if can_repeat { 1 } else { u32::MAX };
            op.each_operand(|operand| {
                let own = costs[operand.index()];
                cost = cost.saturating_add(own);
                let crosses = self.placement(operand) != self.placement(value);
                if crosses && own > MOST_RECOMPUTED && self.spills[operand.index()].is_none() {
                    let ty = old.type_of(operand);
                    let spill = if self.plan.is_split && !uniformity.varies(operand) {
                        Spill::Uniform(self.rewriter.new.new_var(ty))
                    } else {
                        Spill::PerThread(self.new_slot(ty))
                    };
                    self.spills[operand.index()] = Some(spill);
                }
            });
            costs[value.index()] = if self.placement(value) == Placement::PerBlock { 0 } else { cost };
        });
    }

    /// A variable needs a slot unless each thread is done with it before the next thread runs.
    fn spill_vars(&mut self, liveness: &Liveness) {
        let old = self.rewriter.old;
        let mut region_starts = Vec::new();
        let mut last = Placement::PerBlock;
        old.walk(old.body, &mut |value, _| {
            if self.placement(value) != Placement::PerBlock && self.placement(value) != last {
                last = self.placement(value);
                region_starts.push(liveness.span(value).start);
            }
        });
        for (index, &ty) in old.vars.iter().enumerate() {
            let Some(range) = liveness.var(Var(index as u32)) else { continue };
            let next = region_starts.partition_point(|&start| start <= range.start);
            if region_starts.get(next).is_some_and(|&start| start <= range.end)
                && !self.plan.is_block_var[index]
            {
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

    /// An old value, for use at `placement`.
    fn fetch(&mut self, value: Value, placement: Placement) -> Value {
        if [placement, Placement::PerBlock].contains(&self.placement(value)) {
            return self.rewriter.value(value);
        }
        let old = self.rewriter.old;
        match self.spills[value.index()] {
            Some(Spill::Uniform(var)) => self.rewriter.new.get(var),
            Some(Spill::PerThread(slot)) => self.load(slot, old.type_of(value)),
            None => {
                let op = old[value].op.map_operands(|operand| self.fetch(operand, placement));
                self.rewriter.new.value(op, old.type_of(value))
            }
        }
    }

    /// Keeps an instruction that runs once for all threads, as do the blocks that it owns.
    fn keep_per_block(&mut self, value: Value, op: Op) {
        let op = match op {
            Op::Break(target) => Op::Break(self.rewriter.target(target)),
            op => op.map_blocks(|block| {
                let outer = self.rewriter.enter(block);
                self.per_block(block);
                self.rewriter.new.leave(outer)
            }),
        };
        self.rewriter.emit(value, op);
    }

    /// Rewrites a block that runs once for all threads into the current block.
    fn per_block(&mut self, block: Block) {
        let old = self.rewriter.old;
        let outer = self.rewriter.new.block;
        let mut open: Option<Block> = None;
        for &value in &old[block] {
            if self.placement(value) != Placement::PerBlock {
                let region = *open.get_or_insert_with(|| self.rewriter.new.new_block());
                // Within a region, only a lone thread breaks out of this block, and no region follows.
                self.rewriter.retarget(block, region);
                self.rewriter.new.block = region;
                self.instruction(value);
                self.rewriter.new.block = outer;
                self.rewriter.retarget(block, outer);
                continue;
            }
            // An instruction with a result is hoisted ahead of the open region, and any other ends that.
            if old[value].ty.is_none()
                && let Some(region) = open.take()
            {
                self.rewriter.new.effect(Op::EachThread(region));
            }
            if !old[value].op.waits() {
                self.instruction(value);
            }
        }
        if let Some(region) = open {
            self.rewriter.new.effect(Op::EachThread(region));
        }
    }
}

impl<'a> Pass<'a> for ThreadLooper<'a> {
    fn rewriter(&mut self) -> &mut Rewriter<'a> {
        &mut self.rewriter
    }

    fn instruction(&mut self, value: Value) {
        let old = self.rewriter.old;
        let placement = self.placement(value);
        self.rewriter.new.position = old[value].position;
        match old[value].op.map_operands(|operand| self.fetch(operand, placement)) {
            Op::Get(var) if let Some(slot) = self.var_slots[var.index()] => {
                let content = self.load(slot, old.type_of(value));
                self.rewriter.define(value, content);
            }
            Op::Set(var, content) if let Some(slot) = self.var_slots[var.index()] => {
                self.store(slot, content);
            }
            op if placement == Placement::PerBlock => self.keep_per_block(value, op),
            op => self.keep_as(value, op),
        }
        match self.spills[value.index()] {
            Some(Spill::Uniform(var)) => self.rewriter.new.effect(Op::Set(var, self.rewriter.value(value))),
            Some(Spill::PerThread(slot)) => self.store(slot, self.rewriter.value(value)),
            None => {}
        }
    }
}
