//! Appends instructions to a function, and folds those that it can.

use std::rc::Rc;

use terrane_ir::{Binary, Cast, Compare, Type};

use super::{
    BlockId, Edge, FALSE, Function, Instruction, Location, Op, Opcode, Operand, Terminator, fold, word,
};

pub struct Builder<'a> {
    pub function: &'a mut Function,
    /// Where instructions go.
    pub block: BlockId,
    /// Given to each new instruction.
    pub location: Option<Rc<Location>>,
}

impl<'a> Builder<'a> {
    pub fn at(function: &'a mut Function, block: BlockId) -> Self {
        Self { function, block, location: None }
    }

    pub fn type_of(&self, operand: Operand) -> Type {
        self.function.type_of(operand)
    }

    pub fn push(&mut self, instruction: Instruction) {
        self.function.blocks[self.block].instructions.push(instruction);
    }

    /// Appends an instruction as it is, and gives its results.
    pub fn append(&mut self, op: Op, operands: Vec<Operand>, types: &[Type]) -> Vec<Operand> {
        let results: Vec<_> = types.iter().map(|&ty| self.function.new_value(ty)).collect();
        let given = results.iter().copied().map(Operand::Value).collect();
        self.push(Instruction { op, operands, results, location: self.location.clone() });
        given
    }

    pub fn value(&mut self, opcode: Opcode, operands: &[Operand], ty: Type) -> Operand {
        fold(&opcode, operands, ty)
            .unwrap_or_else(|| self.append(Op::Basic(opcode), operands.to_vec(), &[ty])[0])
    }

    pub fn effect(&mut self, opcode: Opcode, operands: &[Operand]) {
        self.append(Op::Basic(opcode), operands.to_vec(), &[]);
    }

    pub fn binary(&mut self, op: Binary, left: Operand, right: Operand) -> Operand {
        self.value(Opcode::Binary(op), &[left, right], self.type_of(left))
    }

    /// An operation whose right operand is a constant.
    pub fn binary_with(&mut self, op: Binary, left: Operand, right: u128) -> Operand {
        let ty = self.type_of(left);
        self.binary(op, left, Operand::Const(ty, right & ty.mask()))
    }

    pub fn compare(&mut self, op: Compare, left: Operand, right: Operand) -> Operand {
        self.value(Opcode::Compare(op), &[left, right], Type::Bool)
    }

    pub fn not(&mut self, condition: Operand) -> Operand {
        self.binary_with(Binary::Xor, condition, 1)
    }

    pub fn select(&mut self, condition: Operand, then: Operand, otherwise: Operand) -> Operand {
        self.value(Opcode::Select, &[condition, then, otherwise], self.type_of(then))
    }

    pub fn cast(&mut self, cast: Cast, operand: Operand, ty: Type) -> Operand {
        self.value(Opcode::Cast(cast), &[operand], ty)
    }

    /// An integer at another size. `extension` is the cast that widens it.
    pub fn resize(&mut self, operand: Operand, ty: Type, extension: Cast) -> Operand {
        match self.type_of(operand).bits().cmp(&ty.bits()) {
            std::cmp::Ordering::Less => self.cast(extension, operand, ty),
            std::cmp::Ordering::Equal => operand,
            std::cmp::Ordering::Greater => self.cast(Cast::Truncate, operand, ty),
        }
    }

    /// The bits of any scalar, as an integer.
    pub fn bits_of(&mut self, operand: Operand) -> Operand {
        match self.type_of(operand) {
            Type::F32 => self.cast(Cast::Bits, operand, Type::I32),
            Type::F64 | Type::Ptr => self.cast(Cast::Bits, operand, Type::I64),
            _ => operand,
        }
    }

    /// The address that lies `bytes` past another.
    pub fn offset(&mut self, base: Operand, bytes: u64) -> Operand {
        self.value(Opcode::Offset { stride: 1 }, &[base, word(bytes)], Type::Ptr)
    }

    /// Ends the block.
    pub fn end(&mut self, end: Terminator) {
        self.function.blocks[self.block].end = end;
    }

    /// Leaves by `edge` if the condition holds, and otherwise goes on in a new block.
    pub fn leave_if(&mut self, condition: Operand, edge: Edge) {
        let next = self.function.new_block();
        self.end(Terminator::Branch(condition, [edge, Edge::to(next)]));
        self.block = next;
    }

    /// Ends the block with a fault.
    pub fn fault(&mut self, template: &str, values: &[Operand]) {
        self.effect(Opcode::Check(template.to_owned()), &[&[FALSE], values].concat());
        self.end(Terminator::Exit);
    }
}
