//! Builds the IR's `If`, `Scope` and `Loop`, and joins the values that come out of them.
//!
//! The IR has no phi nodes, so a value crosses a join through variables or a slot. A block that brings one is left
//! open. Once all such blocks are known, so is the type that they share; then each gets its coercion, its stores and
//! its `Break`.

use super::coerce::coerces;
use super::value::{Origin, Val};
use super::{Flow, Lowering, Stop};
use crate::compiler::ir::{Binary, Block, Compare, Op, Type, Unroll, Value};
use crate::compiler::layout::{Layout, Ty};
use crate::tree::Primitive;

/// An edge into a join: the block that it leaves, and the value that it brings.
pub(super) struct End {
    block: Block,
    value: Val,
}

/// A value, or none if control does not get there.
fn settle<T>(flow: Flow<T>) -> Flow<Option<T>> {
    match flow {
        Err(Stop::Diverged) => Ok(None),
        other => other.map(Some),
    }
}

impl Lowering {
    fn inside(&mut self, block: Block, body: impl FnOnce(&mut Self) -> Flow<Val>) -> Flow<Option<End>> {
        let outer = std::mem::replace(&mut self.b.block, block);
        let value = settle(body(self));
        self.b.block = outer;
        Ok(value?.map(|value| End { block, value }))
    }

    /// `if`. A branch that a constant condition rules out is not lowered.
    pub(super) fn choose(
        &mut self,
        condition: Value,
        then: impl FnOnce(&mut Self) -> Flow<Val>,
        otherwise: impl FnOnce(&mut Self) -> Flow<Val>,
    ) -> Flow<Val> {
        match self.b.known(condition) {
            Some(0) => return otherwise(self),
            Some(_) => return then(self),
            None => {}
        }
        let first = self.b.new_block();
        let second = self.b.new_block();
        self.b.effect(Op::If { condition, then: first, otherwise: second });
        let was_contained = self.is_contained;
        self.is_contained |= matches!(self.b.function[condition].op, Op::Primitive(Primitive::Contain, _));
        let first = self.inside(first, then);
        self.is_contained = was_contained;
        // If the first branch diverges, the second needs no block: it is simply what follows.
        let Some(first) = first? else { return otherwise(self) };
        let mut ends = vec![first];
        ends.extend(self.inside(second, otherwise)?);
        self.join(ends, None)
    }

    /// `if` with no `else`.
    pub(super) fn when(&mut self, condition: Value, then: impl FnOnce(&mut Self) -> Flow<()>) -> Flow<()> {
        let then = |this: &mut Self| {
            then(this)?;
            Ok(this.unit())
        };
        self.choose(condition, then, |this| Ok(this.unit()))?;
        Ok(())
    }

    /// `first && second`.
    pub(super) fn both(
        &mut self,
        first: Value,
        second: impl FnOnce(&mut Self) -> Flow<Value>,
    ) -> Flow<Value> {
        let then = |this: &mut Self| {
            let value = second(this)?;
            Ok(this.truth(value))
        };
        let result = self.choose(first, then, |this| Ok(this.boolean(false)))?;
        self.scalar(&result)
    }

    pub(super) fn boolean(&mut self, value: bool) -> Val {
        let value = self.b.constant(value.into(), Type::Bool);
        self.truth(value)
    }

    /// Runs `body`, which gets a target that it can [`break_to`](Self::break_to).
    pub(super) fn scope(&mut self, body: impl FnOnce(&mut Self, usize) -> Flow<Val>) -> Flow<Val> {
        let outer = self.b.block;
        let start = self.b.function[self.b.block].len();
        self.per_function.break_targets.push(Vec::new());
        let last = settle(body(self, self.per_function.break_targets.len() - 1));
        let mut ends = self.per_function.break_targets.pop().unwrap_or_default();
        if let Some(value) = last? {
            ends.push(End { block: outer, value });
        }
        if ends.iter().all(|end| end.block == outer) {
            return ends.pop().map(|end| end.value).ok_or(Stop::Diverged);
        }
        // Most bodies are left only at their end, so the `Scope` is made only now.
        let inner = self.b.new_block();
        self.b.function.blocks[inner.index()] = self.b.function.blocks[outer.index()].split_off(start);
        let latest = self.per_function.break_targets.iter_mut().filter_map(|ends| ends.last_mut());
        for end in ends.iter_mut().chain(latest) {
            if end.block == outer {
                end.block = inner;
            }
        }
        self.b.effect(Op::Scope(inner));
        self.join(ends, Some(inner))
    }

    /// Repeats `body` until it leaves for the target that it gets, or for an outer one.
    pub(super) fn repeat(
        &mut self,
        unroll: Unroll,
        body: impl FnOnce(&mut Self, usize) -> Flow<Val>,
    ) -> Flow<Val> {
        let block = self.b.new_block();
        let target = self.per_function.break_targets.len();
        self.b.effect(Op::Loop(block, unroll));
        self.inlining.loops += 1;
        self.per_function.break_targets.push(Vec::new());
        self.loans.open_loops.push(self.steps);
        let round = self.inside(block, |this| body(this, target));
        self.loans.open_loops.pop();
        let ends = self.per_function.break_targets.pop().unwrap_or_default();
        round?;
        if ends.is_empty() { self.exit() } else { self.join(ends, Some(block)) }
    }

    /// Runs `body` for each index below `count`.
    pub(super) fn count(
        &mut self,
        count: Value,
        body: impl FnOnce(&mut Self, Value) -> Flow<()>,
    ) -> Flow<()> {
        let counter = self.b.new_var(Type::I64);
        let zero = self.index_constant(0);
        self.b.effect(Op::Set(counter, zero));
        self.repeat(Unroll::Auto, |this, done| {
            let index = this.b.get(counter);
            let more = this.b.compare(Compare::ULt, index, count);
            this.choose(more, |this| Ok(this.unit()), |this| this.leave(done, this.unit()))?;
            body(this, index)?;
            let next = this.b.binary_with(Binary::Add, index, 1);
            this.b.effect(Op::Set(counter, next));
            Ok(this.unit())
        })?;
        Ok(())
    }

    /// Ends the current block with a jump to the end of an enclosing scope or loop.
    pub(super) fn leave<T>(&mut self, target: usize, value: Val) -> Flow<T> {
        self.per_function.break_targets[target].push(End { block: self.b.block, value });
        Err(Stop::Diverged)
    }

    /// Ends the thread.
    pub(super) fn exit<T>(&mut self) -> Flow<T> {
        self.b.effect(Op::Exit);
        Err(Stop::Diverged)
    }

    /// Closes blocks, each with a `Break` out of `left` if there is one, and gives their common value.
    fn join(&mut self, ends: Vec<End>, left: Option<Block>) -> Flow<Val> {
        let Some(ty) = ends.iter().map(|end| end.value.ty.clone()).reduce(common_type) else {
            return Err(Stop::Diverged);
        };
        let vars: Vec<_> = ty.leaves.iter().flatten().map(|&(_, scalar)| self.b.new_var(scalar)).collect();
        let outer = self.b.block;
        // The slot's life starts before the construct whose blocks fill it.
        let construct = self.b.function[outer].pop();
        let memory = if ty.leaves.is_none() { Some(self.new_slot(ty.size, ty.align)) } else { None };
        self.b.function[outer].extend(construct);
        for End { block, value } in ends {
            self.b.block = block;
            let value = self.coerce(value, &ty)?;
            match memory {
                Some(address) => self.write(address, &value),
                None => {
                    for (&var, part) in vars.iter().zip(self.leaves(&value)) {
                        self.b.effect(Op::Set(var, part));
                    }
                }
            }
            if let Some(left) = left {
                self.b.effect(Op::Break(left));
            }
        }
        self.b.block = outer;
        Ok(match memory {
            Some(address) => Val::memory(ty, address, Origin::Temporary),
            None => Val::parts(ty, vars.into_iter().map(|var| self.b.get(var)).collect()),
        })
    }
}

/// The type that values of two types both coerce to. References to arrays of two lengths meet at a slice.
fn common_type(a: Ty, b: Ty) -> Ty {
    match a.peeled().element() {
        _ if coerces(&b, &a) => a,
        Some(element) if !coerces(&a, &b) => {
            Layout::pointer(Layout::sequence(element.clone(), None), true, false)
        }
        _ => b,
    }
}
