//! Decides where a function's instructions run when one CPU thread plays a whole block.
//!
//! A *region*, or parallel region, is code that a thread runs with no other thread in between. Where barriers are
//! uniform, each region between them becomes a loop over threads, and the control flow around them runs once for
//! the block (loop fission, as in PoCL). Otherwise, and where threads wait in any other way or are checked, they
//! take turns: each is suspended where it waits, and resumed later.

use crate::compiler::analysis::Uniformity;
use crate::compiler::ir::{Block, Function, Op, Role, Value, Var};
use crate::tree::Primitive;
use rustc_hash::FxHashSet;

/// Where an instruction runs.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Placement {
    /// Once for the whole block.
    PerBlock,
    /// Once for each thread, in the region with this number.
    Region(u32),
}

pub(super) struct Plan {
    pub placements: Vec<Placement>,
    region_count: u32,
    /// The variables that the block's threads have in common.
    pub is_block_var: Vec<bool>,
    /// Whether the kernel is split at its barriers.
    pub is_split: bool,
}

impl Plan {
    pub fn of(function: &Function, uniformity: &Uniformity, is_checked: bool) -> Self {
        let blank = |is_split| Self {
            placements: vec![Placement::PerBlock; function.instructions.len()],
            region_count: 0,
            is_block_var: vec![false; function.vars.len()],
            is_split,
        };
        let mut fission = Fission {
            function,
            uniformity,
            plan: blank(true),
            is_block_control: vec![false; function.instructions.len()],
        };
        let needs_turns = |op: &Op| op.suspends() && !matches!(op, Op::Primitive(Primitive::Barrier, _));
        let takes_turns =
            is_checked || function.role != Role::Kernel || function.any_op(function.body, needs_turns);
        if !takes_turns && uniformity.barriers_are_uniform && fission.split() {
            return fission.plan;
        }
        let mut plan = blank(false);
        plan.new_region();
        plan.assign_between_suspensions(function, function.body);
        plan
    }

    fn new_region(&mut self) -> Placement {
        self.region_count += 1;
        self.last_region()
    }

    fn last_region(&self) -> Placement {
        Placement::Region(self.region_count - 1)
    }

    /// A new region starts after each suspension, and at both ends of a loop that contains one.
    fn assign_between_suspensions(&mut self, function: &Function, block: Block) {
        for &value in &function[block] {
            self.placements[value.index()] = self.last_region();
            match function[value].op {
                Op::Loop(body, _) if function.any_op(body, Op::suspends) => {
                    self.new_region();
                    self.assign_between_suspensions(function, body);
                    self.new_region();
                }
                // A call's results arrive as it ends, wherever the thread was suspended.
                Op::Output(whole, _) => self.placements[value.index()] = self.placements[whole.index()],
                ref op if op.suspends() => {
                    self.new_region();
                }
                ref op => op.each_block(|inner| self.assign_between_suspensions(function, inner)),
            }
        }
    }
}

struct Fission<'a> {
    function: &'a Function,
    uniformity: &'a Uniformity,
    plan: Plan,
    /// Barriers, and the control flow that leads the whole block to or past them.
    is_block_control: Vec<bool>,
}

/// What an instruction contains, as seen from its block.
#[derive(Default)]
struct ControlSummary {
    /// Whether it has a barrier, or a `Break` out of it that all threads take together.
    has_block_control: bool,
    /// Whether some threads may break out to beyond the block's end.
    has_divergent_exit: bool,
    /// The variables that are set in its own blocks.
    set_vars: Vec<Var>,
}

impl Fission<'_> {
    /// Returns whether the kernel can be split.
    fn split(&mut self) -> bool {
        let function = self.function;
        for (index, is_block_var) in self.plan.is_block_var.iter_mut().enumerate() {
            *is_block_var = !self.uniformity.var_varies(Var(index as u32));
        }
        let possible = self.find_block_control(function.body);
        if possible {
            self.assign(function.body);
        }
        possible
    }

    /// `block` runs once for all threads. Returns false if a lone thread may jump out to beyond its end.
    fn find_block_control(&mut self, block: Block) -> bool {
        let function = self.function;
        for &value in &function[block] {
            let nested = self.control_within(value, block);
            self.is_block_control[value.index()] = nested.has_block_control;
            if nested.has_block_control {
                let mut possible = true;
                function[value].op.each_block(|inner| possible &= self.find_block_control(inner));
                if !possible {
                    return false;
                }
            } else {
                for var in nested.set_vars {
                    self.plan.is_block_var[var.index()] = false;
                }
                if nested.has_divergent_exit {
                    return false;
                }
            }
        }
        true
    }

    fn control_within(&self, value: Value, block: Block) -> ControlSummary {
        let mut summary = ControlSummary::default();
        let mut inner = FxHashSet::default();
        self.function.walk_from(value, &mut |part, op| {
            op.each_block(|owned| {
                inner.insert(owned);
            });
            match *op {
                Op::Break(target) if inner.contains(&target) => {}
                Op::Break(target) if self.uniformity.is_divergent(part) => {
                    summary.has_divergent_exit |= target != block
                }
                Op::Break(_) => summary.has_block_control = true,
                Op::Set(var, _) if part != value => summary.set_vars.push(var),
                _ => summary.has_block_control |= op.waits(),
            }
        });
        summary
    }

    fn assign(&mut self, block: Block) {
        let function = self.function;
        let mut open = None;
        for &value in &function[block] {
            let op = &function[value].op;
            if self.is_block_control[value.index()]
                || matches!(op, Op::Set(var, _) if self.plan.is_block_var[var.index()])
            {
                open = None;
                op.each_block(|inner| self.assign(inner));
            } else if !self.can_hoist(value) {
                let placement = *open.get_or_insert_with(|| self.plan.new_region());
                function.walk_from(value, &mut |part, _| self.plan.placements[part.index()] = placement);
            }
        }
    }

    /// Whether the instruction can run once, ahead of the region that it stands in.
    fn can_hoist(&self, value: Value) -> bool {
        match self.function[value].op {
            Op::Get(var) => self.plan.is_block_var[var.index()],
            ref op => {
                self.function.is_speculatable(value)
                    && !self.uniformity.varies(value)
                    && !op.any_operand(|operand| self.plan.placements[operand.index()] != Placement::PerBlock)
            }
        }
    }
}
