//! Appends instructions to a kernel.

use super::{Binary, Block, Cast, Compare, Instruction, Kernel, Op, Type, Value, Var};
use crate::tree::Position;
use rustc_hash::FxHashMap;

pub(crate) struct Builder {
    pub kernel: Kernel,
    /// Where instructions go.
    pub block: Block,
    /// Given to each new instruction.
    pub position: Position,
    /// Whether new float operations become [`Op::Relaxed`].
    pub relaxed: bool,
    numbering: Option<Numbering>,
}

/// Value numbering: a pure instruction is not repeated where an equal one is visible.
#[derive(Default)]
struct Numbering {
    values: FxHashMap<(Op, Type), Value>,
    /// The block of each value.
    homes: Vec<Block>,
    /// The blocks that have been left.
    closed: Vec<bool>,
    /// Pure instructions with no operands, which go at the start of the body.
    leaves: Vec<Value>,
}

impl Builder {
    pub fn new(name: &str, position: Position) -> Self {
        let kernel = Kernel {
            name: name.to_owned(),
            fast_math: false,
            demands: Default::default(),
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
        Self { kernel, block: Block(0), position, relaxed: false, numbering: None }
    }

    /// An empty kernel with the parameters, variables, memory and sites of another.
    pub fn like(old: &Kernel, position: Position) -> Self {
        let mut new = Self::new(&old.name, position);
        new.kernel.fast_math = old.fast_math;
        new.kernel.demands.clone_from(&old.demands);
        new.kernel.params.clone_from(&old.params);
        new.kernel.vars.clone_from(&old.vars);
        new.kernel.slots.clone_from(&old.slots);
        new.kernel.shared.clone_from(&old.shared);
        new.kernel.constants.clone_from(&old.constants);
        new.kernel.sites.clone_from(&old.sites);
        new
    }

    /// Makes an empty builder reuse equal values. It must then be told of each block that is left,
    /// through [`Self::leave`], and gives its kernel through [`Self::finish`].
    pub fn numbered(self) -> Self {
        Self { numbering: Some(Numbering::default()), ..self }
    }

    /// Ends the current block for good, and goes on in `outer`. Returns the block that ended.
    pub fn leave(&mut self, outer: Block) -> Block {
        if let Some(numbering) = &mut self.numbering {
            numbering.closed.resize(self.kernel.blocks.len(), false);
            numbering.closed[self.block.index()] = true;
        }
        std::mem::replace(&mut self.block, outer)
    }

    /// Whether a numbered builder has not left the value's block.
    pub fn is_visible(&self, value: Value) -> bool {
        self.numbering.as_ref().is_some_and(|numbering| {
            numbering.closed.get(numbering.homes[value.index()].index()) != Some(&true)
        })
    }

    pub fn finish(mut self) -> Kernel {
        if let Some(numbering) = self.numbering {
            self.kernel.blocks[self.kernel.body.index()].splice(..0, numbering.leaves);
        }
        self.kernel
    }

    /// Appends an instruction with a result. It is folded where it can be, so an earlier value may come back.
    pub fn value(&mut self, op: Op, ty: Type) -> Value {
        let op = self.canonical(op);
        if let Some(folded) = self.fold(&op, ty) {
            return folded;
        }
        let Some(numbering) = self.numbering.as_ref().filter(|_| op.is_pure()) else {
            return self.append(op, Some(ty));
        };
        let key = (op, ty);
        if let Some(&equal) = numbering.values.get(&key).filter(|&&equal| self.is_visible(equal)) {
            return equal;
        }
        let value = self.append(key.0.clone(), Some(ty));
        if let Some(numbering) = &mut self.numbering {
            numbering.values.insert(key, value);
        }
        value
    }

    /// A constant. Bits that the type lacks are dropped.
    pub fn constant(&mut self, bits: u128, ty: Type) -> Value {
        self.value(Op::Const(bits & ty.mask()), ty)
    }

    pub fn binary(&mut self, op: Binary, left: Value, right: Value) -> Value {
        self.value(Op::Binary(op, left, right), self.kernel.type_of(left))
    }

    /// An operation whose right operand is a constant.
    pub fn binary_with(&mut self, op: Binary, left: Value, right: u128) -> Value {
        let right = self.constant(right, self.kernel.type_of(left));
        self.binary(op, left, right)
    }

    pub fn compare(&mut self, op: Compare, left: Value, right: Value) -> Value {
        self.value(Op::Compare(op, left, right), Type::Bool)
    }

    pub fn not(&mut self, condition: Value) -> Value {
        self.binary_with(Binary::Xor, condition, 1)
    }

    pub fn cast(&mut self, cast: Cast, value: Value, ty: Type) -> Value {
        self.value(Op::Cast(cast, value), ty)
    }

    pub fn select(&mut self, condition: Value, then: Value, otherwise: Value) -> Value {
        self.value(Op::Select { condition, then, otherwise }, self.kernel.type_of(then))
    }

    pub fn get(&mut self, var: Var) -> Value {
        self.value(Op::Get(var), self.kernel.vars[var.index()])
    }

    pub fn new_var(&mut self, ty: Type) -> Var {
        self.kernel.vars.push(ty);
        Var(self.kernel.vars.len() as u32 - 1)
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
        self.kernel.known(value)
    }

    fn append(&mut self, op: Op, ty: Option<Type>) -> Value {
        let value = Value(self.kernel.instructions.len() as u32);
        match &mut self.numbering {
            Some(numbering) if op.is_leaf() => {
                numbering.homes.push(self.kernel.body);
                numbering.leaves.push(value);
            }
            numbering => {
                numbering.iter_mut().for_each(|numbering| numbering.homes.push(self.block));
                self.kernel.blocks[self.block.index()].push(value);
            }
        }
        self.kernel.instructions.push(Instruction { op, ty, position: self.position });
        value
    }
}
