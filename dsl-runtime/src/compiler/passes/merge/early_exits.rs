//! Prepares for the slow path a kernel in which some threads end before others wait.
//!
//! The hardware leaves a thread that has ended out of barriers and warp operations. But there only its copy has
//! ended. So barriers need a [`super::drain`]. And each warp keeps a mask of its running lanes, to which its
//! operations are confined.

use super::obstacles::{Waiting, is_warp_operation};
use crate::compiler::ir::{Binary, Block, Builder, Function, Op, Type, Value, Var};
use crate::compiler::passes::explanation::Obstacle;
use crate::compiler::passes::rewrite::{Pass, Rewriter};
use crate::tree::{Primitive, Warp};

pub(super) struct Prepared {
    pub function: Function,
    /// Whether some threads may end while others go on to a barrier.
    pub drains: bool,
}

pub(super) fn prepare(kernel: &Function, block: [u32; 3]) -> Result<Prepared, Obstacle> {
    let in_warps = Waiting::in_warps(kernel, block);
    let in_blocks = Waiting::in_blocks(kernel);
    let drains = in_blocks.divergent_wait().or(in_blocks.lone_exits().next()).is_some();
    if let Some(wait) = in_warps.divergent_wait() {
        return Err(Obstacle::at("only some lanes of a warp may reach a warp operation", kernel, wait));
    }
    let mut pass = Preparer {
        rewriter: Rewriter::new(kernel),
        in_warps: &in_warps,
        drains,
        running: None,
        obstacle: None,
    };
    if in_warps.lone_exits().next().is_some() {
        let new = &mut pass.rewriter.new;
        new.position = kernel.instructions[0].position;
        let running = new.new_var(Type::I32);
        let all = new.constant(u32::MAX.into(), Type::I32);
        let yes = new.constant(1, Type::Bool);
        let present = ballot(new, all, yes);
        new.effect(Op::Set(running, present));
        pass.running = Some(running);
    }
    pass.inline(kernel.body);
    pass.obstacle.map_or(Ok(Prepared { function: pass.rewriter.new.finish(), drains }), Err)
}

fn ballot(new: &mut Builder, lanes: Value, vote: Value) -> Value {
    new.value(Op::Primitive(Primitive::Warp(Warp::Ballot), vec![lanes, vote]), Type::I32)
}

struct Preparer<'a, 'b> {
    rewriter: Rewriter<'a>,
    in_warps: &'b Waiting<'a>,
    drains: bool,
    /// The mask of the running lanes, if some may end early.
    running: Option<Var>,
    obstacle: Option<Obstacle>,
}

impl Preparer<'_, '_> {
    fn refuse(&mut self, reason: &str, value: Value) {
        self.obstacle.get_or_insert(Obstacle::at(reason, self.rewriter.old, value));
    }

    /// The new condition under which a thread gets past an instruction, if that does nothing but end threads.
    fn survival(&mut self, value: Value) -> Option<Value> {
        let old = self.rewriter.old;
        let only_exits = |arm: Block| {
            let ends = old[arm].last().is_some_and(|&last| old[last].op == Op::Exit);
            ends && !old.any_op(arm, |op| op.is_convergent() || matches!(op, Op::Break(_)))
        };
        match old[value].op {
            Op::Check { holds, .. } => Some(self.rewriter.value(holds)),
            Op::If { condition, then, otherwise } if old[then].is_empty() && only_exits(otherwise) => {
                Some(self.rewriter.value(condition))
            }
            Op::If { condition, then, otherwise } if old[otherwise].is_empty() && only_exits(then) => {
                Some(self.rewriter.new.not(self.rewriter.value(condition)))
            }
            _ => None,
        }
    }

    fn with_running_lanes(&mut self, value: Value, running: Var) {
        if self.in_warps.may_wait_after(value)
            && !self.in_warps.uniformity.is_divergent(value)
            && let Some(survives) = self.survival(value)
        {
            let new = &mut self.rewriter.new;
            let before = new.get(running);
            let after = ballot(new, before, survives);
            new.effect(Op::Set(running, after));
            // The exits within it are accounted for.
            self.running = None;
            self.keep(value);
            self.running = Some(running);
            return;
        }
        match self.rewriter.mapped(value) {
            Op::Primitive(primitive @ Primitive::Warp(_), mut operands) => {
                let lanes = self.rewriter.new.get(running);
                operands[0] = self.rewriter.new.binary(Binary::And, operands[0], lanes);
                self.rewriter.emit(value, Op::Primitive(primitive, operands));
            }
            op if is_warp_operation(&op) || self.in_warps.is_lone_exit(value) => {
                self.refuse("some lanes of a warp may end before a warp operation", value);
                self.keep(value);
            }
            op => self.keep_as(value, op),
        }
    }
}

impl<'a> Pass<'a> for Preparer<'a, '_> {
    fn rewriter(&mut self) -> &mut Rewriter<'a> {
        &mut self.rewriter
    }

    fn instruction(&mut self, value: Value) {
        match (&self.rewriter.old[value].op, self.running) {
            (Op::Primitive(Primitive::BarrierCount, _), _) if self.drains => {
                self.refuse("some threads may end before a vote of the block", value);
                self.keep(value);
            }
            (_, Some(running)) => self.with_running_lanes(value, running),
            (_, None) => self.keep(value),
        }
    }
}
