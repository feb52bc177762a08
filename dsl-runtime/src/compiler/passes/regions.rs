//! Decides where a kernel's instructions run when one CPU thread plays a whole block.
//!
//! Where barriers are uniform, the code between them becomes loops over threads, and the control flow
//! around them runs once for the block (loop fission, as in PoCL). Otherwise, and where threads wait in
//! any other way or are checked, they take turns: each is suspended where it waits, and resumed later.

use crate::compiler::analysis::Uniformity;
use crate::compiler::ir::{Block, Kernel, Op, Value, Var};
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
    /// For each stretch, whether a thread can run it more than once.
    pub repeats: Vec<bool>,
    /// The variables that the block's threads have in common.
    pub common: Vec<bool>,
    /// Whether the kernel is split at its barriers.
    pub is_split: bool,
}

impl Plan {
    pub fn of(kernel: &Kernel, uniformity: &Uniformity, is_checked: bool) -> Self {
        let blank = |is_split| Self {
            places: vec![Place::Collective; kernel.instructions.len()],
            repeats: Vec::new(),
            common: vec![false; kernel.vars.len()],
            is_split,
        };
        let mut fission = Fission {
            kernel,
            uniformity,
            plan: blank(true),
            steering: vec![false; kernel.instructions.len()],
        };
        let needs_turns = |op: &Op| op.suspends() && !matches!(op, Op::Primitive(Primitive::Barrier, _));
        let takes_turns = is_checked || kernel.holds(kernel.body, needs_turns);
        if !takes_turns && uniformity.barriers_are_uniform && fission.split() {
            return fission.plan;
        }
        let mut plan = blank(false);
        plan.new_stretch(false);
        plan.suspend(kernel, kernel.body, false);
        plan
    }

    fn new_stretch(&mut self, repeats: bool) -> Place {
        self.repeats.push(repeats);
        self.last_stretch()
    }

    fn last_stretch(&self) -> Place {
        Place::Stretch(self.repeats.len() as u32 - 1)
    }

    /// A new stretch starts after each suspension, and at both ends of a loop that holds one.
    fn suspend(&mut self, kernel: &Kernel, block: Block, repeats: bool) {
        for &value in &kernel[block] {
            self.places[value.index()] = self.last_stretch();
            match kernel[value].op {
                Op::Loop(body, _) if kernel.holds(body, Op::suspends) => {
                    self.new_stretch(true);
                    self.suspend(kernel, body, true);
                    self.new_stretch(repeats);
                }
                ref op if op.suspends() => _ = self.new_stretch(repeats),
                ref op => op.each_block(|inner| self.suspend(kernel, inner, repeats)),
            }
        }
    }
}

struct Fission<'a> {
    kernel: &'a Kernel,
    uniformity: &'a Uniformity,
    plan: Plan,
    /// Barriers, and the control flow that leads the whole block to or past them.
    steering: Vec<bool>,
}

impl Fission<'_> {
    /// Returns whether the kernel can be split.
    fn split(&mut self) -> bool {
        let kernel = self.kernel;
        for (index, common) in self.plan.common.iter_mut().enumerate() {
            *common = !self.uniformity.var_varies(Var(index as u32));
        }
        let possible = self.find_steering(kernel.body);
        if possible {
            self.assign(kernel.body, false);
        }
        possible
    }

    /// `block` runs once for all threads. A thread may leave it alone only by jumping to its end.
    fn find_steering(&mut self, block: Block) -> bool {
        let kernel = self.kernel;
        kernel[block].iter().all(|&value| {
            let (mut steers, mut strays, mut sets) = (false, false, Vec::new());
            let mut inner = rustc_hash::FxHashSet::default();
            kernel.walk_from(value, &mut |part, op| {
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
            kernel[value].op.each_block(|owned| possible &= self.find_steering(owned));
            possible
        })
    }

    fn assign(&mut self, block: Block, repeats: bool) {
        let kernel = self.kernel;
        let mut open = None;
        for &value in &kernel[block] {
            let op = &kernel[value].op;
            if self.steering[value.index()] || matches!(op, Op::Set(var, _) if self.plan.common[var.index()])
            {
                open = None;
                op.each_block(|inner| self.assign(inner, repeats || matches!(op, Op::Loop(..))));
            } else if !self.can_hoist(value) {
                let place = *open.get_or_insert_with(|| self.plan.new_stretch(repeats));
                kernel.walk_from(value, &mut |part, _| self.plan.places[part.index()] = place);
            }
        }
    }

    /// Whether the instruction can run once, ahead of the stretch that it stands in.
    fn can_hoist(&self, value: Value) -> bool {
        match self.kernel[value].op {
            Op::Get(var) => self.plan.common[var.index()],
            ref op => {
                self.kernel.is_speculatable(value)
                    && !self.uniformity.varies(value)
                    && !op.any_operand(|operand| self.plan.places[operand.index()] != Place::Collective)
            }
        }
    }
}
