//! The dispatch on a node of the tree, and the expressions that name or assign a place.
//!
//! Every node is lowered as a place first, and read only if its value is wanted. So `a.b[i]` copies one element,
//! and not all of `a`.

use super::value::{Origin, RustValue};
use super::{Flow, Local, Lowering};
use crate::compiler::ir::{Compare, Value};
use crate::compiler::layout::{Identity, Kind, Layout};
use crate::tree::{Body, Fact, FactId, LocalId, Node, NodeId};

/// Most calls are inlined, so a small program can ask for a vast kernel.
const MOST_STEPS: usize = 2_000_000;

/// The variable that a node of `body` names, if it names one.
pub(super) fn local_in(body: Body, id: NodeId) -> Option<LocalId> {
    match body.tree.nodes[id as usize] {
        Node::Local(local) => Some(local),
        Node::ResolvedLocal(fact) if let Fact::Local(local) = body.facts[fact as usize] => Some(local),
        _ => None,
    }
}

impl Lowering {
    pub(super) fn node(&self, id: NodeId) -> Node {
        self.frame().body.tree.nodes[id as usize]
    }

    pub(super) fn value(&mut self, id: NodeId) -> Flow<RustValue> {
        let place = self.place(id, false)?;
        Ok(self.read(place))
    }

    pub(super) fn values(&mut self, ids: &[NodeId]) -> Flow<Vec<RustValue>> {
        ids.iter().map(|&id| self.value(id)).collect()
    }

    pub(super) fn scalar_value(&mut self, id: NodeId) -> Flow<Value> {
        let place = self.place(id, false)?;
        self.scalar(&place)
    }

    pub(super) fn count_step(&mut self) -> Flow<()> {
        self.steps += 1;
        if self.steps > MOST_STEPS {
            self.stop_inlining_recursion()?;
            return self.refuse(format!("with its calls inlined, it has more than {MOST_STEPS} expressions"));
        }
        Ok(())
    }

    /// Lowers a node without reading it. A place that `is_mutated` uses `IndexMut`.
    pub(super) fn place(&mut self, id: NodeId, is_mutated: bool) -> Flow<RustValue> {
        self.set_position(id);
        self.count_step()?;
        let place = match self.node(id) {
            Node::Local(_) | Node::ResolvedLocal(_) => self.variable(id),
            Node::Splice(index) => self.splice(index),
            Node::Field(base, name) => {
                let base = self.place(base, is_mutated)?;
                let base = self.auto_deref(base)?;
                self.field(&base, 0, name)
            }
            Node::Index { base, index, brackets, callees } => {
                self.index_expression([id, brackets], base, index, callees, is_mutated)
            }
            Node::Deref(pointer) => self.deref_expression(pointer, is_mutated),
            node @ (Node::If { .. } | Node::Match { .. } | Node::Labelled { .. } | Node::Array { .. }) => {
                self.rvalue(id, node).map(|value| self.round_products(value))
            }
            node => self.rvalue(id, node),
        };
        self.set_position(id);
        place
    }

    /// `*pointer`.
    fn deref_expression(&mut self, pointer: NodeId, is_mutated: bool) -> Flow<RustValue> {
        let pointer = self.place(pointer, is_mutated)?;
        self.deref(&pointer)
    }

    /// Lowers a node that names no place.
    fn rvalue(&mut self, id: NodeId, node: Node) -> Flow<RustValue> {
        match node {
            Node::Bool(value) => Ok(self.bool_constant(value)),
            Node::Number { value, ty } => {
                let ty = self.ty(ty)?;
                self.number(value, ty)
            }
            Node::CastNumber { value, target } => self.cast_number(value, target),
            Node::Constant(fact) if !matches!(self.fact(fact), Fact::Constructor(_)) => {
                self.host_constant(fact)
            }
            Node::Function(fact) | Node::Constant(fact) => {
                let body = self.callee(fact)?;
                let ty = Layout::callable(Identity::Function(body), []);
                Ok(RustValue::from_leaves(ty, Vec::new()))
            }
            Node::Construct { ty, variant, fields, base } => self.construct(ty, variant, fields, base),
            Node::Array { ty, items } => self.array(ty, items),
            Node::Repeat { ty, item } => self.repeat_expression(ty, item),
            Node::Closure(closure) => self.closure(id, closure),
            Node::Borrow { mutable, raw, place } => {
                let place = self.place(place, mutable)?;
                let reference = self.borrow(&place, mutable)?;
                Ok(RustValue { ty: Layout::pointer(place.ty, mutable, raw), ..reference })
            }
            Node::Unary { op, operand, callee } => self.unary(id, op, operand, callee),
            Node::Binary { op, left, right, callee } => self.binary(id, op, [left, right], callee),
            Node::Compare { op, left, right, callee } => self.comparison(id, op, [left, right], callee),
            Node::Update { op, place, value, callee, order } => {
                self.compound_assignment(id, op, [place, value], callee, order)
            }
            Node::Cast { value, ty } => {
                let value = self.value(value)?;
                let ty = self.ty(ty)?;
                self.cast(value, &ty)
            }
            Node::Coerce { value, ty } => {
                let Fact::Pointers(pointers) = self.fact(ty) else {
                    return self.bug("a fact has no pointers");
                };
                let value = self.value(value)?;
                self.coerce_to_pointers(value, pointers())
            }
            Node::Assign { place, value } => self.assign(place, value),
            Node::Call { callee, args } => {
                let callee = self.callee(callee)?;
                let args = self.values(args)?;
                self.call_at(id, callee, args)
            }
            Node::Method { callee, receiver, args } => self.method(id, callee, receiver, args),
            Node::CallValue { callee, args } => self.call_value(id, callee, args),
            Node::Declare { symbol, variable } => self.declare_symbol(symbol, variable),
            Node::Assert { holds, message, values } => self.assertion(id, holds, message, values),
            Node::Report { to, format, args } => self.report(id, to, format, args),
            Node::Printf { format, args } => self.printf(id, format, args),
            node => self.control_flow(id, node),
        }
    }

    pub(super) fn local_at(&self, id: NodeId) -> Option<LocalId> {
        local_in(self.frame().body, id)
    }

    fn variable(&mut self, id: NodeId) -> Flow<RustValue> {
        match self.local_at(id).map(|local| &self.frame().locals[local as usize]) {
            Some(Local::Bound(place)) => Ok(place.clone()),
            _ => self.bug("a variable is read before it is set"),
        }
    }

    fn assign(&mut self, place: NodeId, value: NodeId) -> Flow<RustValue> {
        let value = self.value(value)?;
        self.note_assignment(place);
        match self.local_at(place) {
            Some(local) => self.set_local(local, value)?,
            None => {
                let place = self.place(place, true)?;
                self.set(&place, value)?;
            }
        }
        Ok(self.unit())
    }

    /// Assigns to a variable. One that was declared with no value gets its memory now.
    pub(super) fn set_local(&mut self, local: LocalId, value: RustValue) -> Flow<()> {
        let place = match self.frame().locals[local as usize].clone() {
            Local::Bound(place) => place,
            Local::Pending(ty) => {
                let ty = ty.unwrap_or_else(|| value.ty.clone());
                RustValue::in_memory(ty.clone(), self.new_slot(ty.size, ty.align), Origin::Variable)
            }
        };
        self.frame_mut().locals[local as usize] = Local::Bound(place.clone());
        self.set(&place, value)
    }

    pub(super) fn set(&mut self, place: &RustValue, value: RustValue) -> Flow<()> {
        let value = self.coerce(value, &place.ty)?;
        let address = self.address_mut(place)?;
        self.write(address, &value);
        Ok(())
    }

    fn index_expression(
        &mut self,
        [id, brackets]: [NodeId; 2],
        base: NodeId,
        index: NodeId,
        callees: FactId,
        is_mutated: bool,
    ) -> Flow<RustValue> {
        let base = self.place(base, is_mutated)?;
        let index = self.value(index)?;
        self.set_position(id);
        let is_array_or_slice = base.ty.without_references().element().is_some();
        if is_array_or_slice && matches!(index.ty.kind, Kind::Int { signed: false }) {
            let mut base = self.auto_deref(base)?;
            // An element of a literal is promoted with it, whichever element it is.
            if !is_mutated && let Some(address) = self.promoted_address(&base) {
                base = RustValue::in_memory(base.ty, address, Origin::Immutable);
            }
            let index = self.scalar(&index)?;
            let len = self.len(&base)?;
            let holds = self.builder.compare(Compare::ULt, index, len);
            self.check(holds, "index out of bounds: the len is {} but the index is {}", vec![len, index])?;
            return self.element(&base, index);
        }
        let Fact::Index(shared, mutable) = self.fact(callees) else { return self.bug("a fact is no index") };
        let callee = if is_mutated { mutable() } else { Some(shared()) };
        let Some(callee) = callee else {
            return self.refuse(format!(
                "the `IndexMut` of `{:?}` is not marked `#[device]`",
                base.ty.without_references()
            ));
        };
        let receiver = self.receiver(base, callee)?;
        let element = self.call_at(brackets, callee, vec![receiver, index])?;
        self.deref(&element)
    }
}
