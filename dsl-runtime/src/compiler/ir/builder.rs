//! Appends instructions to a kernel.

use super::{Block, Instruction, Kernel, Op, Type, Value};
use crate::tree::Position;

pub(crate) struct Builder {
    pub kernel: Kernel,
    /// Where instructions go.
    pub block: Block,
    /// Given to each new instruction.
    pub position: Position,
}

impl Builder {
    pub fn new(name: &str, position: Position) -> Self {
        let kernel = Kernel {
            name: name.to_owned(),
            fast_math: false,
            params: Vec::new(),
            body: Block(0),
            blocks: vec![Vec::new()],
            instructions: Vec::new(),
            vars: Vec::new(),
            slots: Vec::new(),
            shared: Vec::new(),
            constants: Vec::new(),
            sites: Vec::new(),
        };
        Self { kernel, block: Block(0), position }
    }

    /// Appends an instruction with a result. It is folded where it can be, so an earlier value may come back.
    pub fn value(&mut self, op: Op, ty: Type) -> Value {
        self.append(op, Some(ty))
    }

    /// Appends an instruction with no result.
    pub fn effect(&mut self, op: Op) {
        self.append(op, None);
    }

    /// A block that no instruction owns yet.
    pub fn new_block(&mut self) -> Block {
        self.kernel.blocks.push(Vec::new());
        Block(self.kernel.blocks.len() as u32 - 1)
    }

    /// The bits of a value that is a constant.
    pub fn known(&self, value: Value) -> Option<u128> {
        match self.kernel[value].op {
            Op::Const(bits) => Some(bits),
            _ => None,
        }
    }

    fn append(&mut self, op: Op, ty: Option<Type>) -> Value {
        let value = Value(self.kernel.instructions.len() as u32);
        self.kernel.instructions.push(Instruction { op, ty, position: self.position });
        self.kernel.blocks[self.block.0 as usize].push(value);
        value
    }
}
