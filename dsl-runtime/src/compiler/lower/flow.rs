//! Builds the IR's `If`, `Scope` and `Loop`, and joins the values that come out of them.
//!
//! The IR has no phi nodes, so a value crosses a join through variables or a slot. A block that brings one is left
//! open. Once all such blocks are known, so is the type that they share; then each gets its coercion, its stores and
//! its `Break`.

use super::coerce::coerces;
use super::value::{Origin, RustValue};
use super::{Flow, Lowering, Stop};
use crate::compiler::ir::{Binary, Block, Compare, Op, Type, Unroll, Value};
use crate::compiler::layout::{Layout, Ty};
use crate::tree::Primitive;

/// An edge into a join: the block that it leaves, and the value that it brings.
pub(super) struct Edge {
    block: Block,
    value: RustValue,
}

/// A value, or none if control does not get there.
fn catch_divergence<T>(flow: Flow<T>) -> Flow<Option<T>> {
    match flow {
        Err(Stop::Diverged) => Ok(None),
        other => other.map(Some),
    }
}

impl Lowering {
    fn in_block(
        &mut self,
        block: Block,
        body: impl FnOnce(&mut Self) -> Flow<RustValue>,
    ) -> Flow<Option<Edge>> {
        let outer = std::mem::replace(&mut self.builder.block, block);
        let value = catch_divergence(body(self));
        self.builder.block = outer;
        Ok(value?.map(|value| Edge { block, value }))
    }

    /// `if`. A branch that a constant condition rules out is not lowered.
    pub(super) fn if_else(
        &mut self,
        condition: Value,
        then: impl FnOnce(&mut Self) -> Flow<RustValue>,
        otherwise: impl FnOnce(&mut Self) -> Flow<RustValue>,
    ) -> Flow<RustValue> {
        match self.builder.known(condition) {
            Some(0) => return otherwise(self),
            Some(_) => return then(self),
            None => {}
        }
        let first = self.builder.new_block();
        let second = self.builder.new_block();
        self.builder.effect(Op::If { condition, then: first, otherwise: second });
        let was_contained = self.is_contained;
        self.is_contained |=
            matches!(self.builder.function[condition].op, Op::Primitive(Primitive::Contain, _));
        let first = self.in_block(first, then);
        self.is_contained = was_contained;
        // If the first branch diverges, the second needs no block: it is simply what follows.
        let Some(first) = first? else { return otherwise(self) };
        let mut edges = vec![first];
        edges.extend(self.in_block(second, otherwise)?);
        self.join(edges, None)
    }

    /// `if` with no `else`.
    pub(super) fn if_then(&mut self, condition: Value, then: impl FnOnce(&mut Self) -> Flow<()>) -> Flow<()> {
        let then = |this: &mut Self| {
            then(this)?;
            Ok(this.unit())
        };
        self.if_else(condition, then, |this| Ok(this.unit()))?;
        Ok(())
    }

    /// `first && second`.
    pub(super) fn short_circuit_and(
        &mut self,
        first: Value,
        second: impl FnOnce(&mut Self) -> Flow<Value>,
    ) -> Flow<Value> {
        let then = |this: &mut Self| {
            let value = second(this)?;
            Ok(this.bool_value(value))
        };
        let result = self.if_else(first, then, |this| Ok(this.bool_constant(false)))?;
        self.scalar(&result)
    }

    pub(super) fn bool_constant(&mut self, value: bool) -> RustValue {
        let value = self.builder.constant(value.into(), Type::Bool);
        self.bool_value(value)
    }

    /// Runs `body`, which gets a target for [`Self::break_to`].
    pub(super) fn scope(
        &mut self,
        body: impl FnOnce(&mut Self, usize) -> Flow<RustValue>,
    ) -> Flow<RustValue> {
        let outer = self.builder.block;
        let start = self.builder.function[self.builder.block].len();
        self.per_function.break_targets.push(Vec::new());
        let last = catch_divergence(body(self, self.per_function.break_targets.len() - 1));
        let mut edges = self.per_function.break_targets.pop().unwrap_or_default();
        if let Some(value) = last? {
            edges.push(Edge { block: outer, value });
        }
        if edges.iter().all(|edge| edge.block == outer) {
            return edges.pop().map(|edge| edge.value).ok_or(Stop::Diverged);
        }
        // Most bodies are left only at their end, so the `Scope` is made only now.
        let inner = self.builder.new_block();
        self.builder.function.blocks[inner.index()] =
            self.builder.function.blocks[outer.index()].split_off(start);
        let latest = self.per_function.break_targets.iter_mut().filter_map(|edges| edges.last_mut());
        for edge in edges.iter_mut().chain(latest) {
            if edge.block == outer {
                edge.block = inner;
            }
        }
        self.builder.effect(Op::Scope(inner));
        self.join(edges, Some(inner))
    }

    /// Repeats `body` until it leaves for the target that it gets, or for an outer one.
    pub(super) fn build_loop(
        &mut self,
        unroll: Unroll,
        body: impl FnOnce(&mut Self, usize) -> Flow<RustValue>,
    ) -> Flow<RustValue> {
        let block = self.builder.new_block();
        let target = self.per_function.break_targets.len();
        self.builder.effect(Op::Loop(block, unroll));
        self.inlining.loops += 1;
        self.per_function.break_targets.push(Vec::new());
        self.loans.open_loops.push(self.steps);
        let iteration = self.in_block(block, |this| body(this, target));
        self.loans.open_loops.pop();
        let edges = self.per_function.break_targets.pop().unwrap_or_default();
        iteration?;
        if edges.is_empty() { self.exit() } else { self.join(edges, Some(block)) }
    }

    /// Runs `body` for each index below `count`.
    pub(super) fn counted_loop(
        &mut self,
        count: Value,
        body: impl FnOnce(&mut Self, Value) -> Flow<()>,
    ) -> Flow<()> {
        let counter = self.builder.new_var(Type::I64);
        let zero = self.index_constant(0);
        self.builder.effect(Op::Set(counter, zero));
        self.build_loop(Unroll::Auto, |this, done| {
            let index = this.builder.get(counter);
            let more = this.builder.compare(Compare::ULt, index, count);
            this.if_else(more, |this| Ok(this.unit()), |this| this.break_to(done, this.unit()))?;
            body(this, index)?;
            let next = this.builder.binary_with(Binary::Add, index, 1);
            this.builder.effect(Op::Set(counter, next));
            Ok(this.unit())
        })?;
        Ok(())
    }

    /// Ends the current block with a jump to the end of an enclosing scope or loop.
    pub(super) fn break_to<T>(&mut self, target: usize, value: RustValue) -> Flow<T> {
        self.per_function.break_targets[target].push(Edge { block: self.builder.block, value });
        Err(Stop::Diverged)
    }

    /// Ends the thread.
    pub(super) fn exit<T>(&mut self) -> Flow<T> {
        self.builder.effect(Op::Exit);
        Err(Stop::Diverged)
    }

    /// Closes blocks, each with a `Break` out of `break_from` if there is one, and gives their common value.
    fn join(&mut self, edges: Vec<Edge>, break_from: Option<Block>) -> Flow<RustValue> {
        let Some(ty) = edges.iter().map(|edge| edge.value.ty.clone()).reduce(common_type) else {
            return Err(Stop::Diverged);
        };
        let vars: Vec<_> =
            ty.leaves.iter().flatten().map(|&(_, scalar)| self.builder.new_var(scalar)).collect();
        let outer = self.builder.block;
        // The slot's life starts before the construct whose blocks fill it.
        let construct = self.builder.function[outer].pop();
        let memory = if ty.leaves.is_none() { Some(self.new_slot(ty.size, ty.align)) } else { None };
        self.builder.function[outer].extend(construct);
        for Edge { block, value } in edges {
            self.builder.block = block;
            let value = self.coerce(value, &ty)?;
            match memory {
                Some(address) => self.write(address, &value),
                None => {
                    for (&var, part) in vars.iter().zip(self.leaves(&value)) {
                        self.builder.effect(Op::Set(var, part));
                    }
                }
            }
            if let Some(break_from) = break_from {
                self.builder.effect(Op::Break(break_from));
            }
        }
        self.builder.block = outer;
        Ok(match memory {
            Some(address) => RustValue::in_memory(ty, address, Origin::Temporary),
            None => RustValue::from_leaves(ty, vars.into_iter().map(|var| self.builder.get(var)).collect()),
        })
    }
}

/// The type that values of two types both coerce to. References to arrays of two lengths meet at a slice.
fn common_type(a: Ty, b: Ty) -> Ty {
    if coerces(&b, &a) {
        return a;
    }
    match a.without_references().element() {
        Some(element) if !coerces(&a, &b) => {
            Layout::pointer(Layout::sequence(element.clone(), None), true, false)
        }
        _ => b,
    }
}
