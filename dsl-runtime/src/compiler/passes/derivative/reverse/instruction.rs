//! The adjoint of each instruction.

use super::Reverser;
use super::adjoints::Holder;
use crate::compiler::ir::{Binary, Block, Builder, Compare, Op, Space, Type, Value};
use crate::compiler::passes::derivative::change::Change;
use crate::compiler::passes::derivative::code::{Emit, has_whole_warps};
use crate::compiler::passes::derivative::partials::{Partial, is_singular, partials, smooth_operands};
use crate::compiler::passes::derivative::shadow::ShadowAccess;
use crate::tree::{AtomicOp, Primitive, Shuffle, Warp};

/// Whether the operation orders the accesses of several threads.
fn orders_memory(op: &Op) -> bool {
    op.waits() || matches!(op, Op::Primitive(Primitive::Warp(Warp::Sync), _))
}

impl Reverser<'_> {
    /// Whether an instruction, or one in its blocks, has an adjoint.
    fn has_adjoint(&self, value: Value) -> bool {
        let mut found = false;
        self.old.walk_from(value, &mut |value, op| {
            found |= orders_memory(op) || self.activity.of_instruction(value)
        });
        found
    }

    /// For code whose results nothing needs but its own reverse. A branch at its end gets both in one.
    pub(super) fn sweep_and_reverse(&mut self, instructions: &[Value]) {
        let Some(last) = instructions.iter().rposition(|&value| self.has_adjoint(value)) else { return };
        let mut swept = &instructions[..=last];
        if let Op::If { .. } = self.old[swept[last]].op {
            swept = &swept[..last];
            self.sweep(swept);
            self.reverse_branch(instructions[last], Self::sweep_and_reverse);
        } else {
            self.sweep(swept);
        }
        self.reverse(swept);
    }

    fn reverse(&mut self, instructions: &[Value]) {
        for &value in instructions.iter().rev() {
            if self.has_adjoint(value) {
                self.new.position = self.old[value].position;
                self.reverse_instruction(value);
            }
        }
    }

    fn reverse_branch(&mut self, value: Value, reverse_arm: fn(&mut Self, &[Value])) {
        let old = self.old;
        let Op::If { condition, then, otherwise } = old[value].op else { return };
        self.hand_over_to(value);
        let condition = self.primal(condition);
        let arm = |arm: Block| move |this: &mut Self| this.in_level(arm, |this| reverse_arm(this, &old[arm]));
        self.branch(condition, arm(then), arm(otherwise));
    }

    fn reverse_instruction(&mut self, value: Value) {
        let old = self.old;
        if let Some((address, content)) = self.activity.write(value) {
            return self.reverse_write(value, address, content);
        }
        match old[value].op {
            Op::If { .. } => self.reverse_branch(value, Self::reverse),
            Op::Loop(body, _) => {
                self.hand_over_to(value);
                self.reverse_loop(body);
            }
            Op::Set(var, content) => {
                if let Some(adjoint) = self.take(Holder::Var(var)) {
                    self.add(Holder::Value(content), adjoint);
                }
            }
            Op::Primitive(Primitive::BarrierCount, _) => {
                self.new.effect(Op::Primitive(Primitive::Barrier, Vec::new()))
            }
            ref op if orders_memory(op) => {
                let op = self.mapped(value);
                self.new.effect(op);
            }
            _ => {
                if let Some(adjoint) = self.take(Holder::Value(value)) {
                    self.reverse_result(value, adjoint);
                }
            }
        }
    }

    /// A store is the end of what the place held before, and an atomic addition is not.
    fn reverse_write(&mut self, value: Value, address: Value, content: Value) {
        let ty = self.old.type_of(content);
        let is_store = matches!(self.old[value].op, Op::Store { .. });
        let adjoint = self.with_shadow(address, ty, |new, shadow, space| {
            let zero = new.constant(0, ty);
            // If several threads store the same value, the swap lets just one of them have the adjoint.
            if is_store && space != Space::Private {
                return Some(new.atomic(AtomicOp::Swap, shadow, zero));
            }
            let adjoint = new.load(shadow, ty);
            if is_store {
                new.store(shadow, zero);
            }
            Some(adjoint)
        });
        let adjoint = Change::of(&mut self.new, adjoint);
        self.add(Holder::Value(content), adjoint);
    }

    fn reverse_result(&mut self, value: Value, adjoint: Change) {
        let old = self.old;
        let ty = old.type_of(value);
        match old[value].op {
            Op::Get(var) => self.add(Holder::Var(var), adjoint),
            Op::Load { address, .. } => {
                let adjoint = adjoint.resolve(&mut self.new);
                self.with_shadow(address, ty, |new, shadow, space| {
                    if space == Space::Private {
                        let before = new.load(shadow, ty);
                        let sum = new.binary(Binary::FAdd, before, adjoint);
                        new.store(shadow, sum);
                    } else {
                        new.atomic(AtomicOp::FAdd, shadow, adjoint);
                    }
                    None
                });
            }
            Op::Primitive(Primitive::Warp(Warp::Shuffle(mode)), ref operands) => {
                let adjoint = adjoint.resolve(&mut self.new);
                let operand = self.primal(operands[2]);
                let sent_back = send_back(&mut self.new, self.block, mode, adjoint, operand);
                let sent_back = Change::of(&mut self.new, sent_back);
                self.add(Holder::Value(operands[1]), sent_back);
            }
            // One product serves both factors of a square.
            Op::Binary(Binary::FMul, root, other) if root == other => {
                let doubled = adjoint.plus(&mut self.new, adjoint);
                let factor = self.primal(root);
                let change = doubled.through(&mut self.new, Partial::Times(factor), ty);
                self.add(Holder::Value(root), change);
            }
            ref op => {
                let adjoint = if is_singular(op) { adjoint.tested_again(&mut self.new) } else { adjoint };
                let mapped = self.mapped(value);
                let result = self.primal(value);
                for (operand, partial) in
                    smooth_operands(op).into_iter().zip(partials(&mut self.new, &mapped, result))
                {
                    if self.activity.of_value(operand) {
                        let change = adjoint.through(&mut self.new, partial, old.type_of(operand));
                        self.add(Holder::Value(operand), change);
                    }
                }
            }
        }
    }
}

/// The transpose of a shuffle: gives each lane the sum of the adjoints of the lanes that read it.
fn send_back(new: &mut Builder, block: [u32; 3], mode: Shuffle, adjoint: Value, operand: Value) -> Value {
    let lane = new.lane(block);
    let source = new.source_lane(mode, lane, operand);
    if new.known(operand).is_none() || !has_whole_warps(block) {
        return collect_from_each_lane(new, lane, source, adjoint);
    }
    let reads_itself = new.compare(Compare::Eq, source, lane);
    let opposite = match mode {
        Shuffle::Xor => return new.shuffle(mode, adjoint, operand),
        Shuffle::Index => {
            let sum = new.warp_sum(adjoint);
            return new.or_zero(reads_itself, sum);
        }
        Shuffle::Up => Shuffle::Down,
        Shuffle::Down => Shuffle::Up,
    };
    let reader = new.source_lane(opposite, lane, operand);
    let has_reader = new.compare(Compare::Ne, reader, lane);
    let received = new.shuffle(opposite, adjoint, operand);
    let received = new.or_zero(has_reader, received);
    let own = new.or_zero(reads_itself, adjoint);
    new.binary(Binary::FAdd, received, own)
}

fn collect_from_each_lane(new: &mut Builder, lane: Value, source: Value, adjoint: Value) -> Value {
    let sum = new.cleared_var(new.type_of(adjoint));
    let everyone = new.truth(true);
    let existing = new.warp(Warp::Ballot, &[everyone], Type::I32);
    let lanes = new.primitive(Primitive::CountOnes, &[existing], Type::I32);
    let first = new.constant(0, Type::I32);
    new.count_up(first, lanes, 1, |new, reader| {
        let its_source = new.shuffle(Shuffle::Index, source, reader);
        let its_adjoint = new.shuffle(Shuffle::Index, adjoint, reader);
        let is_mine = new.compare(Compare::Eq, its_source, lane);
        let term = new.or_zero(is_mine, its_adjoint);
        new.update(sum, Binary::FAdd, term);
    });
    new.get(sum)
}
