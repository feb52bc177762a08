//! Writes the kernel's own code, for the first time or as a replay, and makes its values available to the reverse code.

use super::Reverser;
use super::stack::Saved;
use crate::compiler::ir::{Block, Effects, Function, Op, Value, Var};
use crate::compiler::passes::derivative::activity::Activity;
use crate::compiler::passes::derivative::code::Emit;
use crate::compiler::passes::derivative::shadow::{ShadowAccess, Shadows};

/// A new value, and the block that it is visible in.
#[derive(Clone, Copy)]
pub(super) struct Known {
    value: Value,
    block: Block,
    /// Holds it after that block has ended.
    export: Option<Var>,
}

/// How the kernel's code is being written.
#[derive(Clone, Copy)]
pub(super) struct Run {
    /// False in a replay, which writes no memory and so waits at no barrier.
    pub has_effects: bool,
    pub within: Within,
}

/// What the innermost loop does with the values that cannot be replayed.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Within {
    NoLoop,
    /// A loop that is not reversed from this run.
    Plain,
    Saving(Block),
    Restoring(Block),
}

impl Run {
    pub const FIRST: Self = Self { has_effects: true, within: Within::NoLoop };
}

impl Reverser<'_> {
    pub(super) fn known(&self, value: Value) -> Known {
        Known { value, block: self.new.block, export: None }
    }

    pub(super) fn define(&mut self, old: Value, new: Value) {
        self.values.insert(old, self.known(new));
    }

    /// The value, here. If its block has ended, that now leaves it in a variable.
    pub(super) fn recall(&mut self, known: &mut Known) -> Value {
        if self.open.contains(&known.block) {
            return known.value;
        }
        let export = *known.export.get_or_insert_with(|| {
            let here = std::mem::replace(&mut self.new.block, known.block);
            let export = self.new.var_with(known.value);
            self.new.block = here;
            export
        });
        self.new.get(export)
    }

    /// An old instruction's operation, on values that can be used here.
    pub(super) fn mapped(&mut self, value: Value) -> Op {
        match self.old[value].op.map_operands(|operand| self.primal(operand)) {
            Op::Get(var) => Op::Get(self.vars[var.index()]),
            Op::Set(var, content) => Op::Set(self.vars[var.index()], content),
            op => op,
        }
    }

    pub(super) fn sweep(&mut self, instructions: &[Value]) {
        instructions.iter().for_each(|&value| self.sweep_instruction(value));
    }

    fn sweep_instruction(&mut self, value: Value) {
        let old = self.old;
        let op = &old[value].op;
        self.new.position = old[value].position;
        let is_left_out = !self.run.has_effects
            && match *op {
                Op::Check { site, .. } => self.sweep_only.contains(&site),
                _ => {
                    op.effects().contains(Effects::WRITES_MEMORY)
                        || op.is_convergent() && old[value].ty.is_none()
                }
            };
        match (op, self.run.within) {
            _ if is_left_out => {}
            (&Op::If { condition, then, otherwise }, _) => {
                let condition = self.primal(condition);
                let arm = |arm: Block| move |this: &mut Self| this.opened(|this| this.sweep(&old[arm]));
                self.branch(condition, arm(then), arm(otherwise));
            }
            (&Op::Loop(body, unroll), _) => self.sweep_loop(body, unroll),
            (_, Within::Restoring(body)) if let Some(saved) = self.plans[&body].saved_as(old, value) => {
                let restored = self.restore(body, saved, old.type_of(value));
                self.define(value, restored);
            }
            _ => {
                let op = self.mapped(value);
                let Some(ty) = old[value].ty else { return self.new.effect(op) };
                let result = self.new.value(op, ty);
                self.define(value, result);
                if let Within::Saving(body) = self.run.within
                    && let Some(saved @ Saved::Load(_)) = self.plans[&body].saved_as(old, value)
                {
                    self.save(body, saved, result);
                }
            }
        }
    }
}

impl<'a> ShadowAccess<'a> for Reverser<'a> {
    fn old(&self) -> &'a Function {
        self.old
    }

    fn activity(&self) -> &'a Activity<'a> {
        self.activity
    }

    fn shadows(&self) -> &Shadows {
        &self.shadows
    }

    /// Indices, addresses and conditions are computed again, so that the analyses see their form.
    fn primal(&mut self, old: Value) -> Value {
        let mut known = self.values[&old];
        let instruction = &self.old[old];
        let ty = self.old.type_of(old);
        let is_computed_again = instruction.op.is_leaf()
            || instruction.op.is_pure()
                && !ty.is_float()
                && !instruction.op.any_operand(|operand| self.old.type_of(operand).is_float());
        if is_computed_again && !self.open.contains(&known.block) {
            let op = crate::stack::with_room(|| self.mapped(old));
            let value = self.new.value(op, ty);
            self.define(old, value);
            return value;
        }
        let value = self.recall(&mut known);
        self.values.insert(old, known);
        value
    }
}
