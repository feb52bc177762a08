//! Builds a new function from an old one, instruction by instruction.
//!
//! Most passes work this way and not in place, so that the builder folds and numbers whatever they change.

use crate::compiler::ir::{Block, Builder, Function, Op, Value};
use crate::tree::Position;

pub(super) struct Rewriter<'a> {
    pub old: &'a Function,
    pub new: Builder,
    /// The latest copy of each old value and block.
    values: Vec<Value>,
    blocks: Vec<Block>,
}

impl<'a> Rewriter<'a> {
    /// A rewriter that reuses equal values.
    pub fn new(old: &'a Function) -> Self {
        let plain = Self::plain(old);
        Self { new: plain.new.numbered(), ..plain }
    }

    pub fn plain(old: &'a Function) -> Self {
        Self::into(old, Builder::like(old, Position { file: "", line: 0, column: 0 }))
    }

    /// A rewriter that appends to a function with variables and slots of its own.
    pub fn into(old: &'a Function, new: Builder) -> Self {
        Self {
            old,
            new,
            values: vec![Value(u32::MAX); old.instructions.len()],
            blocks: vec![Block(u32::MAX); old.blocks.len()],
        }
    }

    pub fn value(&self, old: Value) -> Value {
        self.values[old.index()]
    }

    /// The copy of an old value, if there is one that can be used here.
    pub fn visible_value(&self, old: Value) -> Option<Value> {
        Some(self.value(old)).filter(|&new| new != Value(u32::MAX) && self.new.is_visible(new))
    }

    pub fn define(&mut self, old: Value, new: Value) {
        self.values[old.index()] = new;
    }

    /// Where a `Break` of an old block now goes.
    pub fn target(&self, old: Block) -> Block {
        self.blocks[old.index()]
    }

    pub fn retarget(&mut self, old: Block, new: Block) {
        self.blocks[old.index()] = new;
    }

    /// Starts the copy of a block. Returns the block to go back to with [`Builder::leave`].
    pub fn enter(&mut self, old: Block) -> Block {
        let outer = self.enter_fresh();
        self.retarget(old, self.new.block);
        outer
    }

    /// The same for a block that copies none.
    pub fn enter_fresh(&mut self) -> Block {
        let inner = self.new.new_block();
        std::mem::replace(&mut self.new.block, inner)
    }

    /// Appends `op`, whose operands and blocks are new, as the copy of an old instruction.
    pub fn emit(&mut self, old: Value, op: Op) {
        self.new.position = self.old[old].position;
        match self.old[old].ty {
            Some(ty) => {
                let new = self.new.value(op, ty);
                self.define(old, new);
            }
            None => self.new.effect(op),
        }
    }

    /// An old instruction's operation on the copies of its operands.
    pub fn mapped(&self, old: Value) -> Op {
        self.old[old].op.map_operands(|operand| self.value(operand))
    }
}

/// A rewrite that keeps the function's structure unless it says otherwise.
pub(super) trait Pass<'a>: Sized {
    fn rewriter(&mut self) -> &mut Rewriter<'a>;

    fn instruction(&mut self, value: Value);

    /// Rewrites a block's instructions into the current block.
    fn inline(&mut self, block: Block) {
        let old = self.rewriter().old;
        for &value in &old[block] {
            self.rewriter().new.position = old[value].position;
            self.instruction(value);
        }
    }

    /// Rewrites a block into a new one.
    fn nested(&mut self, block: Block) -> Block {
        let outer = self.rewriter().enter(block);
        self.inline(block);
        self.rewriter().new.leave(outer)
    }

    /// Keeps an instruction, and rewrites the blocks that it owns.
    fn keep(&mut self, value: Value) {
        let op = self.rewriter().mapped(value);
        self.keep_as(value, op);
    }

    /// The same, given its operation with new operands but old blocks.
    fn keep_as(&mut self, value: Value, op: Op) {
        let op = match op {
            Op::Break(target) => Op::Break(self.rewriter().target(target)),
            op => op.map_blocks(|block| self.nested(block)),
        };
        self.rewriter().emit(value, op);
    }
}
