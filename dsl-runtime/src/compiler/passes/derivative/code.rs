//! Short ways to write the IR of a derivative.

use std::sync::atomic::Ordering;

use crate::compiler::ir::{
    Binary, Block, Builder, Cast, Compare, Function, Op, Type, Unroll, Value, Var, evaluate,
};
use crate::compiler::layout::integer;
use crate::tree::{Atomic, AtomicOp, Axis, Position, Primitive, Scope, Shuffle, Warp};

pub(super) const AXES: [Axis; 3] = [Axis::X, Axis::Y, Axis::Z];
pub(super) const LANES: u32 = 32;

/// Whatever holds a builder, and so can write control flow.
pub(super) trait Emit: Sized {
    fn builder(&mut self) -> &mut Builder;

    /// Fills a block that no instruction owns yet.
    fn block(&mut self, fill: impl FnOnce(&mut Self)) -> Block {
        let inner = self.builder().new_block();
        let outer = std::mem::replace(&mut self.builder().block, inner);
        crate::stack::with_room(|| fill(self));
        self.builder().leave(outer)
    }

    fn branch(&mut self, condition: Value, then: impl FnOnce(&mut Self), otherwise: impl FnOnce(&mut Self)) {
        let then = self.block(then);
        let otherwise = self.block(otherwise);
        self.builder().effect(Op::If { condition, then, otherwise });
    }

    fn when(&mut self, condition: Value, then: impl FnOnce(&mut Self)) {
        self.branch(condition, then, |_| {});
    }

    /// A loop. `round` gets its block, for [`Self::leave_unless`].
    fn repeat(&mut self, unroll: Unroll, round: impl FnOnce(&mut Self, Block)) -> Block {
        let body = self.block(|this| {
            let body = this.builder().block;
            round(this, body);
        });
        self.builder().effect(Op::Loop(body, unroll));
        body
    }

    fn leave_unless(&mut self, condition: Value, body: Block) {
        self.branch(condition, |_| {}, |this| this.builder().effect(Op::Break(body)));
    }

    /// Runs `round` for each number from `start` on, in steps, while it is below `end`.
    fn count_up(&mut self, start: Value, end: Value, step: u32, round: impl FnOnce(&mut Self, Value)) {
        let counter = self.builder().var_with(start);
        self.repeat(Unroll::Auto, |this, body| {
            let index = this.builder().get(counter);
            let is_within = this.builder().compare(Compare::ULt, index, end);
            this.leave_unless(is_within, body);
            round(this, index);
            let next = this.builder().binary_with(Binary::Add, index, step.into());
            this.builder().set(counter, next);
        });
    }
}

impl Emit for Builder {
    fn builder(&mut self) -> &mut Builder {
        self
    }
}

/// Implements [`Emit`] for a pass, given the path to its builder.
macro_rules! emits_through {
    ($pass:ty, $($field:ident).+) => {
        impl $crate::compiler::passes::derivative::code::Emit for $pass {
            fn builder(&mut self) -> &mut $crate::compiler::ir::Builder {
                &mut self.$($field).+
            }
        }
    };
}
pub(super) use emits_through;

impl Function {
    /// For code that belongs to no line. A kernel that does nothing has no position at all.
    pub(super) fn first_position(&self) -> Position {
        self.instructions.first().map_or(Position { file: "", line: 0, column: 0 }, |first| first.position)
    }
}

impl Builder {
    pub(super) fn type_of(&self, value: Value) -> Type {
        self.function.type_of(value)
    }

    pub(super) fn index(&mut self, number: u64) -> Value {
        self.constant(number.into(), Type::I64)
    }

    pub(super) fn truth(&mut self, truth: bool) -> Value {
        self.constant(truth.into(), Type::Bool)
    }

    pub(super) fn float(&mut self, number: f64, ty: Type) -> Value {
        self.constant(evaluate::float_bits(number, ty), ty)
    }

    pub(super) fn set(&mut self, var: Var, value: Value) {
        self.effect(Op::Set(var, value));
    }

    pub(super) fn clear(&mut self, var: Var) {
        let zero = self.constant(0, self.function.vars[var.index()]);
        self.set(var, zero);
    }

    pub(super) fn var_with(&mut self, value: Value) -> Var {
        let var = self.new_var(self.type_of(value));
        self.set(var, value);
        var
    }

    pub(super) fn cleared_var(&mut self, ty: Type) -> Var {
        let var = self.new_var(ty);
        self.clear(var);
        var
    }

    /// Applies an operation to a variable and a value, in place.
    pub(super) fn update(&mut self, var: Var, op: Binary, value: Value) {
        let old = self.get(var);
        let new = self.binary(op, old, value);
        self.set(var, new);
    }

    /// `a * b + c`, for integers.
    pub(super) fn mul_add(&mut self, a: Value, b: Value, c: Value) -> Value {
        let product = self.binary(Binary::Mul, a, b);
        self.binary(Binary::Add, product, c)
    }

    pub(super) fn negate(&mut self, value: Value) -> Value {
        self.value(Op::FNeg(value), self.type_of(value))
    }

    /// True for a NaN too.
    pub(super) fn is_nonzero(&mut self, value: Value) -> Value {
        let ty = self.type_of(value);
        let zero = self.constant(0, ty);
        self.compare(if ty.is_float() { Compare::FNe } else { Compare::Ne }, value, zero)
    }

    pub(super) fn or_zero(&mut self, condition: Value, value: Value) -> Value {
        let zero = self.constant(0, self.type_of(value));
        self.select(condition, value, zero)
    }

    /// An integer at another width, without its sign.
    pub(super) fn resize(&mut self, value: Value, ty: Type) -> Value {
        let narrows = self.type_of(value).bits() > ty.bits();
        self.cast(if narrows { Cast::Truncate } else { Cast::ZeroExtend }, value, ty)
    }

    pub(super) fn primitive(&mut self, primitive: Primitive, operands: &[Value], ty: Type) -> Value {
        self.value(Op::Primitive(primitive, operands.to_vec()), ty)
    }

    pub(super) fn element(&mut self, base: Value, index: Value, stride: u64) -> Value {
        self.value(Op::Offset { base, index, stride }, Type::Ptr)
    }

    pub(super) fn load(&mut self, address: Value, ty: Type) -> Value {
        self.value(Op::Load { address, align: ty.bytes() }, ty)
    }

    pub(super) fn store(&mut self, address: Value, value: Value) {
        self.effect(Op::Store { address, value, align: self.type_of(value).bytes() });
    }

    /// A relaxed update.
    pub(super) fn atomic(&mut self, op: AtomicOp, address: Value, value: Value) -> Value {
        let atomic = Atomic { op, ordering: Ordering::Relaxed, scope: Scope::Device };
        self.primitive(Primitive::Atomic(atomic), &[address, value], self.type_of(value))
    }

    /// A scalar's bits, as integers of one type.
    pub(super) fn split_into_words(&mut self, value: Value, word: Type) -> Vec<Value> {
        let ty = self.type_of(value);
        let bits = match integer(ty.bytes()) {
            Some(whole) if !ty.is_integer() => self.cast(Cast::Bits, value, whole),
            _ => value,
        };
        let shifts = (0..ty.bits()).step_by(word.bits() as usize);
        let parts: Vec<_> = shifts.map(|shift| self.binary_with(Binary::LShr, bits, shift.into())).collect();
        parts.into_iter().map(|part| self.resize(part, word)).collect()
    }

    /// The scalar whose words `next` gives in turn.
    pub(super) fn join_words(
        &mut self,
        ty: Type,
        word: Type,
        mut next: impl FnMut(&mut Self) -> Value,
    ) -> Value {
        let whole = integer(ty.bytes()).filter(|_| !ty.is_integer()).unwrap_or(ty);
        let mut bits = self.constant(0, whole);
        for shift in (0..ty.bits()).step_by(word.bits() as usize) {
            let part = next(self);
            let part = self.resize(part, whole);
            let part = self.binary_with(Binary::Shl, part, shift.into());
            bits = self.binary(Binary::Or, part, bits);
        }
        self.cast(Cast::Bits, bits, ty)
    }

    /// This thread's place in a block of this size, counting along x first.
    pub(super) fn thread_in_block(&mut self, block: [u32; 3]) -> Value {
        let mut place = self.index(0);
        for (axis, size) in AXES.into_iter().zip(block).rev().filter(|&(_, size)| size > 1) {
            let size = self.index(size.into());
            let index = self.primitive(Primitive::ThreadIdx(axis), &[], Type::I64);
            place = self.mul_add(place, size, index);
        }
        place
    }

    /// The same in the grid.
    pub(super) fn thread_in_grid(&mut self, block: [u32; 3]) -> Value {
        let mut place = self.index(0);
        for axis in AXES.into_iter().rev() {
            let size = self.primitive(Primitive::GridDim(axis), &[], Type::I64);
            let index = self.primitive(Primitive::BlockIdx(axis), &[], Type::I64);
            place = self.mul_add(place, size, index);
        }
        let size = self.index(threads_of(block).into());
        let thread = self.thread_in_block(block);
        self.mul_add(place, size, thread)
    }

    /// In 32 bits.
    pub(super) fn lane(&mut self, block: [u32; 3]) -> Value {
        let thread = self.thread_in_block(block);
        let lane = self.binary_with(Binary::URem, thread, LANES.into());
        self.resize(lane, Type::I32)
    }

    /// An operation of the whole warp.
    pub(super) fn warp(&mut self, op: Warp, operands: &[Value], ty: Type) -> Value {
        let mut all = vec![self.constant(u32::MAX.into(), Type::I32)];
        all.extend(operands);
        self.primitive(Primitive::Warp(op), &all, ty)
    }

    pub(super) fn shuffle(&mut self, mode: Shuffle, value: Value, operand: Value) -> Value {
        self.warp(Warp::Shuffle(mode), &[value, operand], self.type_of(value))
    }

    /// The sum of a float over a warp that has all its lanes.
    pub(super) fn warp_sum(&mut self, mut value: Value) -> Value {
        for step in 0..LANES.ilog2() {
            let bit = self.constant(1 << step, Type::I32);
            let other = self.shuffle(Shuffle::Xor, value, bit);
            value = self.binary(Binary::FAdd, value, other);
        }
        value
    }

    /// The lane that a shuffle reads.
    pub(super) fn source_lane(&mut self, mode: Shuffle, lane: Value, operand: Value) -> Value {
        let operand = self.binary_with(Binary::URem, operand, LANES.into());
        let moved = match mode {
            Shuffle::Index => return operand,
            Shuffle::Xor => return self.binary(Binary::Xor, lane, operand),
            Shuffle::Up => self.binary(Binary::Sub, lane, operand),
            Shuffle::Down => self.binary(Binary::Add, lane, operand),
        };
        let lanes = self.constant(LANES.into(), Type::I32);
        let exists = self.compare(Compare::ULt, moved, lanes);
        self.select(exists, moved, lane)
    }
}

pub(super) fn threads_of(block: [u32; 3]) -> u32 {
    block.iter().product()
}

pub(super) fn has_whole_warps(block: [u32; 3]) -> bool {
    threads_of(block).is_multiple_of(LANES)
}
