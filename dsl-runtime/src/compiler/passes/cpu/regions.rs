//! Decides where a kernel's instructions run when one CPU thread plays a whole block.
//!
//! Where barriers are uniform, the code between them becomes loops over threads, and the control flow
//! around them runs once for the block (loop fission, as in PoCL). Otherwise, and where threads wait in
//! any other way or are checked, they take turns: each is suspended where it waits, and resumed later.

use crate::compiler::analysis::Uniformity;
use crate::compiler::ir::{Block, Function, Op, Role, Value, Var};
use crate::tree::Primitive;

/// Where an instruction runs.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Place {
    /// Once for the whole block.
    Collective,
    /// In a stretch of code that a thread runs with no other thread in between.
    Stretch(u32),
}

pub(super) struct Plan {
    pub places: Vec<Place>,
    stretches: u32,
    /// The variables that the block's threads have in common.
    pub common: Vec<bool>,
    /// Whether the kernel is split at its barriers.
    pub is_split: bool,
}

impl Plan {
    pub fn of(function: &Function, uniformity: &Uniformity, is_checked: bool) -> Self {
        let blank = |is_split| Self {
            places: vec![Place::Collective; function.instructions.len()],
            stretches: 0,
            common: vec![false; function.vars.len()],
            is_split,
        };
        let mut fission = Fission {
            function,
            uniformity,
            plan: blank(true),
            steering: vec![false; function.instructions.len()],
        };
        let needs_turns = |op: &Op| op.suspends() && !matches!(op, Op::Primitive(Primitive::Barrier, _));
        let takes_turns =
            is_checked || function.role != Role::Kernel || function.any_op(function.body, needs_turns);
        if !takes_turns && uniformity.barriers_are_uniform && fission.split() {
            return fission.plan;
        }
        let mut plan = blank(false);
        plan.new_stretch();
        plan.suspend(function, function.body);
        plan
    }

    fn new_stretch(&mut self) -> Place {
        self.stretches += 1;
        self.last_stretch()
    }

    fn last_stretch(&self) -> Place {
        Place::Stretch(self.stretches - 1)
    }

    /// A new stretch starts after each suspension, and at both ends of a loop that holds one.
    fn suspend(&mut self, function: &Function, block: Block) {
        for &value in &function[block] {
            self.places[value.index()] = self.last_stretch();
            match function[value].op {
                Op::Loop(body, _) if function.any_op(body, Op::suspends) => {
                    self.new_stretch();
                    self.suspend(function, body);
                    self.new_stretch();
                }
                // A call's results arrive as it ends, wherever the thread was suspended.
                Op::Output(whole, _) => self.places[value.index()] = self.places[whole.index()],
                ref op if op.suspends() => _ = self.new_stretch(),
                ref op => op.each_block(|inner| self.suspend(function, inner)),
            }
        }
    }
}

struct Fission<'a> {
    function: &'a Function,
    uniformity: &'a Uniformity,
    plan: Plan,
    /// Barriers, and the control flow that leads the whole block to or past them.
    steering: Vec<bool>,
}

impl Fission<'_> {
    /// Returns whether the kernel can be split.
    fn split(&mut self) -> bool {
        let function = self.function;
        for (index, common) in self.plan.common.iter_mut().enumerate() {
            *common = !self.uniformity.var_varies(Var(index as u32));
        }
        let possible = self.find_steering(function.body);
        if possible {
            self.assign(function.body);
        }
        possible
    }

    /// `block` runs once for all threads. A thread may leave it alone only by jumping to its end.
    fn find_steering(&mut self, block: Block) -> bool {
        let function = self.function;
        function[block].iter().all(|&value| {
            let (mut steers, mut strays, mut sets) = (false, false, Vec::new());
            let mut inner = rustc_hash::FxHashSet::default();
            function.walk_from(value, &mut |part, op| {
                op.each_block(|owned| _ = inner.insert(owned));
                match *op {
                    Op::Break(target) if inner.contains(&target) => {}
                    Op::Break(target) if self.uniformity.is_divergent(part) => strays |= target != block,
                    Op::Break(_) => steers = true,
                    Op::Set(var, _) if part != value => sets.push(var),
                    _ => steers |= op.waits(),
                }
            });
            self.steering[value.index()] = steers;
            if !steers {
                sets.into_iter().for_each(|var| self.plan.common[var.index()] = false);
                return !strays;
            }
            let mut possible = true;
            function[value].op.each_block(|owned| possible &= self.find_steering(owned));
            possible
        })
    }

    fn assign(&mut self, block: Block) {
        let function = self.function;
        let mut open = None;
        for &value in &function[block] {
            let op = &function[value].op;
            if self.steering[value.index()] || matches!(op, Op::Set(var, _) if self.plan.common[var.index()])
            {
                open = None;
                op.each_block(|inner| self.assign(inner));
            } else if !self.can_hoist(value) {
                let place = *open.get_or_insert_with(|| self.plan.new_stretch());
                function.walk_from(value, &mut |part, _| self.plan.places[part.index()] = place);
            }
        }
    }

    /// Whether the instruction can run once, ahead of the stretch that it stands in.
    fn can_hoist(&self, value: Value) -> bool {
        match self.function[value].op {
            Op::Get(var) => self.plan.common[var.index()],
            ref op => {
                self.function.is_speculatable(value)
                    && !self.uniformity.varies(value)
                    && !op.any_operand(|operand| self.plan.places[operand.index()] != Place::Collective)
            }
        }
    }
}
