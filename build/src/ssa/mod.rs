//! Functions as graphs of blocks in SSA form: the shape between LLVM's IR and a program.
//!
//! Types and opcodes are already the program's. A block has parameters in place of phis. An [`Operand::Global`] here
//! names a symbol, which may be a function, and there are no variables.

mod builder;
mod dead;
mod fold;
pub mod graph;
mod simplify;

pub use builder::Builder;
pub use fold::fold;
pub use simplify::simplify;
pub use terrane_ir::program::{Opcode, Operand};

use std::rc::Rc;

use terrane_ir::{Extent, Type};

pub type Value = u32;
pub type BlockId = usize;
/// A function or a static, by its number in [`Symbols`](crate::llvm::Symbols).
pub type Symbol = u32;

pub const FALSE: Operand = Operand::Const(Type::Bool, 0);
pub const TRUE: Operand = Operand::Const(Type::Bool, 1);

/// An `I64`.
pub fn word(value: u64) -> Operand {
    Operand::Const(Type::I64, value.into())
}

#[derive(Clone)]
pub struct Function {
    /// The type of each value.
    pub values: Vec<Type>,
    pub slots: Vec<Extent>,
    pub results: Vec<Type>,
    /// The first is the entry. Its parameters are the arguments, and no edge leads to it.
    pub blocks: Vec<Block>,
}

#[derive(Clone, Default)]
pub struct Block {
    pub params: Vec<Value>,
    pub instructions: Vec<Instruction>,
    pub end: Terminator,
}

#[derive(Clone)]
pub struct Instruction {
    pub op: Op,
    pub operands: Vec<Operand>,
    pub results: Vec<Value>,
    pub location: Option<Rc<Location>>,
}

#[derive(Clone, PartialEq)]
pub enum Op {
    /// Any but a call.
    Basic(Opcode),
    /// The first operand is the callee.
    Call,
    /// A call of a helper that accesses memory.
    Atomic(u32),
    /// Stands for an access to this address and number of bytes, which something else makes. Only guards heed it.
    Touch,
    /// Gives the offset of an address in its allocation, and that allocation's size.
    FindBounds,
    /// What no device can do, in words that follow the function's name: "uses a thread-local".
    Refuse(String),
}

#[derive(Clone, Default)]
pub enum Terminator {
    Jump(Edge),
    Branch(Operand, [Edge; 2]),
    Return(Vec<Operand>),
    /// Follows a check that always fails, or a refusal.
    Exit,
    /// Follows a call that never returns, or stands where rustc's rules say that control never gets.
    #[default]
    Unreachable,
}

#[derive(Clone)]
pub struct Edge {
    pub to: BlockId,
    pub arguments: Vec<Operand>,
}

/// A place in the source, and the calls that it was inlined through.
pub struct Location {
    pub function: Rc<str>,
    pub file: Rc<str>,
    pub line: u32,
    pub column: u32,
    pub caller: Option<Rc<Location>>,
}

impl Location {
    /// From the innermost outwards.
    pub fn frames(&self) -> impl Iterator<Item = &Self> {
        std::iter::successors(Some(self), |frame| frame.caller.as_deref())
    }
}

impl Function {
    pub fn new(results: Vec<Type>) -> Self {
        Self { values: Vec::new(), slots: Vec::new(), results, blocks: vec![Block::default()] }
    }

    pub fn new_value(&mut self, ty: Type) -> Value {
        self.values.push(ty);
        self.values.len() as Value - 1
    }

    pub fn new_block(&mut self) -> BlockId {
        self.blocks.push(Block::default());
        self.blocks.len() - 1
    }

    pub fn new_param(&mut self, block: BlockId, ty: Type) -> Operand {
        let value = self.new_value(ty);
        self.blocks[block].params.push(value);
        Operand::Value(value)
    }

    /// Gives its address.
    pub fn new_slot(&mut self, extent: Extent) -> Operand {
        self.slots.push(extent);
        Operand::Slot(self.slots.len() as u32 - 1, 0)
    }

    pub fn type_of(&self, operand: Operand) -> Type {
        match operand {
            Operand::Value(value) | Operand::Variable(value) => self.values[value as usize],
            Operand::Const(ty, _) => ty,
            Operand::Slot(..) | Operand::Global(..) => Type::Ptr,
        }
    }

    pub fn types_of(&self, values: &[Value]) -> Vec<Type> {
        values.iter().map(|&value| self.values[value as usize]).collect()
    }

    pub fn argument_types(&self) -> Vec<Type> {
        self.types_of(&self.blocks[0].params)
    }

    pub fn instructions(&self) -> impl Iterator<Item = &Instruction> {
        self.blocks.iter().flat_map(|block| &block.instructions)
    }

    pub fn instructions_mut(&mut self) -> impl Iterator<Item = &mut Instruction> {
        self.blocks.iter_mut().flat_map(|block| &mut block.instructions)
    }

    pub fn each_operand(&mut self, mut visit: impl FnMut(&mut Operand)) {
        for block in &mut self.blocks {
            block.instructions.iter_mut().flat_map(|it| &mut it.operands).for_each(&mut visit);
            block.end.each_operand(&mut visit);
        }
    }
}

impl Instruction {
    /// The function that it calls, if that is known.
    pub fn callee(&self) -> Option<Symbol> {
        match (&self.op, self.operands.first()) {
            (Op::Call, Some(&Operand::Global(symbol, 0))) => Some(symbol),
            _ => None,
        }
    }
}

impl Terminator {
    pub fn edges(&self) -> &[Edge] {
        match self {
            Self::Jump(edge) => std::slice::from_ref(edge),
            Self::Branch(_, edges) => edges,
            Self::Return(_) | Self::Exit | Self::Unreachable => &[],
        }
    }

    pub fn edges_mut(&mut self) -> &mut [Edge] {
        match self {
            Self::Jump(edge) => std::slice::from_mut(edge),
            Self::Branch(_, edges) => edges,
            Self::Return(_) | Self::Exit | Self::Unreachable => &mut [],
        }
    }

    /// Its operands but for the arguments of its edges.
    pub fn own_operands(&self) -> &[Operand] {
        match self {
            Self::Branch(condition, _) => std::slice::from_ref(condition),
            Self::Return(results) => results,
            Self::Jump(_) | Self::Exit | Self::Unreachable => &[],
        }
    }

    pub fn each_operand(&mut self, mut visit: impl FnMut(&mut Operand)) {
        match self {
            Self::Branch(condition, _) => visit(condition),
            Self::Return(results) => results.iter_mut().for_each(&mut visit),
            Self::Jump(_) | Self::Exit | Self::Unreachable => {}
        }
        self.edges_mut().iter_mut().flat_map(|edge| &mut edge.arguments).for_each(visit);
    }
}

impl Edge {
    /// To a block with no parameters.
    pub fn to(block: BlockId) -> Self {
        Self { to: block, arguments: Vec::new() }
    }
}
