//! Questions about instructions, and walks over them.

use super::{Binary, Block, Cast, Compare, Effects, Function, Op, Type, Value};
use crate::tree::Primitive;

/// Calls `$visit` with a reference to each operand, shared or mutable as `$op` is.
macro_rules! each_operand {
    ($op:expr, $visit:expr) => {
        match $op {
            Op::Const(_)
            | Op::Param(_)
            | Op::Argument(_)
            | Op::SlotAddress(_)
            | Op::SharedAddress(_)
            | Op::ConstantAddress(_)
            | Op::Get(_)
            | Op::Scope(_)
            | Op::Loop(..)
            | Op::Break(_)
            | Op::Exit
            | Op::Poll
            | Op::Yield { .. }
            | Op::EachThread(_) => {}
            Op::FNeg(a)
            | Op::Cast(_, a)
            | Op::Load { address: a, .. }
            | Op::Set(_, a)
            | Op::LifetimeStart(a)
            | Op::Output(a, _)
            | Op::If { condition: a, .. }
            | Op::BeginFault { bytes: a, .. }
            | Op::BeginPrint { bytes: a, .. }
            | Op::Assume(a)
            | Op::Audit(a, _) => $visit(a),
            Op::Binary(_, a, b)
            | Op::Relaxed(_, a, b)
            | Op::Compare(_, a, b)
            | Op::Overflows(_, a, b)
            | Op::Offset { base: a, index: b, .. }
            | Op::Store { address: a, value: b, .. }
            | Op::Copy { to: a, from: b, .. }
            | Op::Printf { format: a, arguments: b } => {
                $visit(a);
                $visit(b);
            }
            Op::Select { condition, then, otherwise } => {
                $visit(condition);
                $visit(then);
                $visit(otherwise);
            }
            Op::Primitive(_, values)
            | Op::Call { arguments: values, .. }
            | Op::Return(values)
            | Op::Assembly(_, values)
            | Op::Outside { arguments: values, .. } => values.into_iter().for_each($visit),
            Op::Check { holds, values, .. } => {
                $visit(holds);
                values.into_iter().for_each($visit);
            }
        }
    };
}

impl Op {
    pub fn each_operand(&self, mut visit: impl FnMut(Value)) {
        let mut visit = |operand: &Value| visit(*operand);
        each_operand!(self, visit);
    }

    pub fn any_operand(&self, mut test: impl FnMut(Value) -> bool) -> bool {
        let mut found = false;
        self.each_operand(|operand| found = found || test(operand));
        found
    }

    /// The same operation on other operands.
    pub fn map_operands(&self, mut map: impl FnMut(Value) -> Value) -> Self {
        let mut op = self.clone();
        let mut visit = |operand: &mut Value| *operand = map(*operand);
        each_operand!(&mut op, visit);
        op
    }

    /// Whether nothing can follow it in its block.
    pub fn ends_block(&self) -> bool {
        matches!(self, Self::Break(_) | Self::Return(_) | Self::Exit)
    }

    /// Calls `visit` with each block that the instruction owns.
    pub fn each_block(&self, mut visit: impl FnMut(Block)) {
        match *self {
            Self::If { then, otherwise, .. } => {
                visit(then);
                visit(otherwise);
            }
            Self::Scope(block) | Self::Loop(block, _) | Self::EachThread(block) => visit(block),
            _ => {}
        }
    }

    /// The same operation, owning other blocks.
    pub fn map_blocks(mut self, mut map: impl FnMut(Block) -> Block) -> Self {
        match &mut self {
            Self::If { then, otherwise, .. } => [*then, *otherwise] = [*then, *otherwise].map(map),
            Self::Scope(block) | Self::Loop(block, _) | Self::EachThread(block) => *block = map(*block),
            _ => {}
        }
        self
    }
}

impl Function {
    /// The type of an instruction's result. One with no result, which no operand is, reads as `Bool`.
    pub fn type_of(&self, value: Value) -> Type {
        self[value].ty.unwrap_or(Type::Bool)
    }

    /// The bits of a value that is a constant.
    pub fn known(&self, value: Value) -> Option<u128> {
        match self[value].op {
            Op::Const(bits) => Some(bits),
            _ => None,
        }
    }

    /// Visits an instruction and then all that it holds, in the order of the text.
    pub fn walk_from(&self, value: Value, visit: &mut impl FnMut(Value, &Op)) {
        let op = &self[value].op;
        visit(value, op);
        op.each_block(|block| self.walk(block, visit));
    }

    /// Visits every instruction in a block, nested ones included, in the order of the text.
    pub fn walk(&self, block: Block, visit: &mut impl FnMut(Value, &Op)) {
        for &value in &self[block] {
            self.walk_from(value, visit);
        }
    }

    /// Whether any instruction in the block, at any depth, passes the test.
    pub fn any_op(&self, block: Block, test: impl Fn(&Op) -> bool) -> bool {
        let mut found = false;
        self.walk(block, &mut |_, op| found = found || test(op));
        found
    }

    /// Those of all the instructions in the block, at any depth.
    pub fn effects(&self, block: Block) -> Effects {
        let mut effects = Effects::empty();
        self.walk(block, &mut |_, op| effects |= op.effects());
        effects
    }

    /// The arm within which a fault does not end the thread, if the operation has one.
    pub fn contained(&self, op: &Op) -> Option<Block> {
        let Op::If { condition, then, .. } = *op else { return None };
        matches!(self[condition].op, Op::Primitive(Primitive::Contain, _)).then_some(then)
    }

    /// How many instructions the block holds, at any depth.
    pub fn size(&self, block: Block) -> usize {
        let mut size = 0;
        self.walk(block, &mut |_, _| size += 1);
        size
    }

    /// How deeply blocks nest. Uses no recursion.
    pub fn depth(&self) -> usize {
        let (mut deepest, mut pending) = (0, vec![(self.body, 1)]);
        while let Some((block, depth)) = pending.pop() {
            deepest = deepest.max(depth);
            for &value in &self[block] {
                self[value].op.each_block(|inner| pending.push((inner, depth + 1)));
            }
        }
        deepest
    }

    /// Whether control plainly never reaches the block's end.
    pub fn never_falls_through(&self, block: Block) -> bool {
        self[block].last().is_some_and(|&last| match self[last].op {
            Op::Break(_) | Op::Exit => true,
            Op::If { then, otherwise, .. } => {
                self.never_falls_through(then) && self.never_falls_through(otherwise)
            }
            _ => false,
        })
    }

    /// Whether the instruction is pure, and has a defined result wherever its operands are visible.
    pub fn is_speculatable(&self, value: Value) -> bool {
        use Binary::{AShr, LShr, SDiv, SRem, Shl, UDiv, URem};
        let ty = self.type_of(value);
        match self[value].op {
            Op::Binary(UDiv | URem | SDiv | SRem, _, by) => {
                self.known(by).is_some_and(|by| by != 0 && by != ty.mask())
            }
            Op::Binary(Shl | LShr | AShr, _, by) => self.known(by).is_some_and(|by| by < ty.bits().into()),
            Op::Offset { .. } => false,
            ref op => op.is_pure(),
        }
    }

    /// Whether the instruction is pure, and any copy of it gives the same number. LLVM may round each copy of a
    /// relaxed or approximate operation in its own way, and choose anew the sign of a zero or the bits of a NaN.
    pub fn is_reproducible(&self, value: Value) -> bool {
        use Primitive::{Abs, Ceil, Floor, Fma, RoundTiesEven, Sqrt, Trunc};
        match self[value].op {
            Op::Relaxed(..) => false,
            Op::Primitive(Sqrt | Abs | Floor | Ceil | Trunc | RoundTiesEven | Fma, _) => true,
            Op::Primitive(..) if self.type_of(value).is_float() => false,
            Op::Cast(Cast::Bits, source) => !self.type_of(source).is_float(),
            ref op => op.is_pure(),
        }
    }

    /// Whether the value is a `Bool` turned round.
    pub fn is_negation(&self, value: Value) -> bool {
        matches!(self[value].op, Op::Binary(Binary::Xor, _, one) if self.known(one) == Some(1))
            && self.type_of(value) == Type::Bool
    }

    /// The two values of which this one is the unsigned minimum.
    pub fn minimum(&self, value: Value) -> Option<[Value; 2]> {
        let Op::Select { condition, then, otherwise } = self[value].op else { return None };
        matches!(self[condition].op, Op::Compare(Compare::ULt | Compare::ULe, a, b) if (a, b) == (then, otherwise))
            .then_some([then, otherwise])
    }
}
