//! How changes flow through a kernel: a graph of its values, its variables and its memory.
//!
//! An edge is smooth, or else has a [`Refusal`]. Integers are in the graph too, as they may carry the bits of a float.
//! A comparison, an index and a conversion to an integer end a flow: their derivative is zero wherever it exists.

use rustc_hash::{FxHashMap, FxHashSet};

use super::Refusal;
use super::partials::smooth_operands;
use super::roots::Roots;
use super::volatile::{INLINE_PTX, LINKED_CODE, Volatility};
use crate::compiler::analysis::Addresses;
use crate::compiler::ir::{Cast, Function, Op, Root, Space, Type, Value, Var};
use crate::compiler::lower::FloatNotes;
use crate::tree::{AtomicOp, Primitive, Warp};

const TO_BITS: &str = "the bits of a float, or a conversion to a half";
const FROM_BITS: &str = "a float that is rebuilt from its bits, or from a half";
const PUN: &str = "memory that is read as another type than it was written as";
const UNALIGNED: &str = "a float that is not aligned";
const ATOMIC_RESULT: &str = "the value that an atomic returns, which depends on the order of the threads";
const ATOMIC_UPDATE: &str = "an atomic on floats other than `add` and `sub`";
const INCLUDED: &str = "included code";

/// Memory holds floats and integers apart.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) enum Channel {
    Floats,
    Integers,
}

impl Channel {
    pub const BOTH: [Self; 2] = [Self::Floats, Self::Integers];

    fn of(ty: Type) -> Self {
        if ty.is_float() { Self::Floats } else { Self::Integers }
    }
}

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub(super) enum Node {
    Value(Value),
    Var(Var),
    Memory(Root, Channel),
}

type Edges = FxHashMap<Node, Vec<(Node, Option<Refusal>)>>;

#[derive(Default)]
pub(super) struct FlowGraph {
    successors: Edges,
    predecessors: Edges,
}

impl FlowGraph {
    pub fn of(function: &Function, roots: &Roots, notes: &FloatNotes) -> Self {
        let addresses = &roots.addresses;
        let mut builder = GraphBuilder {
            graph: Self::default(),
            function,
            addresses,
            volatility: Volatility::of(function, addresses),
            notes,
            roots,
            types: FxHashMap::default(),
            current: Value(0),
        };
        function.walk(function.body, &mut |value, op| builder.instruction(value, op));
        builder.graph
    }

    pub fn add(&mut self, from: Node, to: Node, refusal: Option<Refusal>) {
        self.successors.entry(from).or_default().push((to, refusal));
        self.predecessors.entry(to).or_default().push((from, refusal));
    }

    /// All that a change of the sources reaches along smooth edges, themselves included.
    pub fn varied_by(&self, sources: impl IntoIterator<Item = Node>) -> FxHashSet<Node> {
        smoothly_reachable(&self.successors, sources)
    }

    /// All that reaches the results along smooth edges.
    pub fn useful_for(&self, results: impl IntoIterator<Item = Node>) -> FxHashSet<Node> {
        smoothly_reachable(&self.predecessors, results)
    }

    /// All that a change of `varied` reaches through a refusal, each with one of those.
    pub fn refused_by(&self, varied: &FxHashSet<Node>) -> FxHashMap<Node, Refusal> {
        let edges_of = |node: &Node| self.successors.get(node).into_iter().flatten();
        let first = varied.iter().flat_map(edges_of);
        let mut pending: Vec<_> = first.filter_map(|&(node, refusal)| Some((node, refusal?))).collect();
        // The earliest is taken first.
        pending
            .sort_by_key(|(_, refusal)| std::cmp::Reverse((refusal.position.line, refusal.position.column)));
        let mut refused = FxHashMap::default();
        while let Some((node, refusal)) = pending.pop() {
            if refused.contains_key(&node) {
                continue;
            }
            refused.insert(node, refusal);
            // Taking a float's bits does no harm by itself, so the next refusal is the one to name.
            let name = |next: Option<Refusal>| next.filter(|_| refusal.cause == TO_BITS).unwrap_or(refusal);
            pending.extend(edges_of(&node).map(|&(next, own)| (next, name(own))));
        }
        refused
    }
}

fn smoothly_reachable(edges: &Edges, starts: impl IntoIterator<Item = Node>) -> FxHashSet<Node> {
    let mut pending: Vec<_> = starts.into_iter().collect();
    let mut reached = FxHashSet::default();
    while let Some(node) = pending.pop() {
        if reached.insert(node) {
            let smooth = edges.get(&node).into_iter().flatten().filter(|(_, refusal)| refusal.is_none());
            pending.extend(smooth.map(|&(next, _)| next));
        }
    }
    reached
}

struct GraphBuilder<'a> {
    graph: FlowGraph,
    function: &'a Function,
    addresses: &'a Addresses<'a>,
    volatility: Volatility<'a>,
    notes: &'a FloatNotes,
    roots: &'a Roots<'a>,
    /// If there are type puns, the first type that each allocation was seen to hold.
    types: FxHashMap<Root, Type>,
    current: Value,
}

impl GraphBuilder<'_> {
    fn refusal(&self, cause: &'static str) -> Option<Refusal> {
        Some(Refusal { position: self.function[self.current].position, cause })
    }

    fn edge(&mut self, from: Node, to: Node, refusal: Option<Refusal>) {
        let carries_nothing = |node| matches!(node, Node::Value(value) if matches!(self.function.type_of(value), Type::Bool | Type::Ptr));
        if refusal.is_none() && (carries_nothing(from) || carries_nothing(to)) {
            return;
        }
        let refusal = if self.is_included() { self.refusal(INCLUDED) } else { refusal };
        self.graph.add(from, to, refusal);
    }

    fn is_included(&self) -> bool {
        self.notes.included_calls.contains(&self.function[self.current].position)
    }

    fn instruction(&mut self, value: Value, op: &Op) {
        self.current = value;
        let function = self.function;
        let result = Node::Value(value);
        let ty = function.type_of(value);
        match *op {
            Op::Get(var) => self.edge(Node::Var(var), result, None),
            Op::Set(var, content) => self.edge(Node::Value(content), Node::Var(var), None),
            Op::Load { address, align } => {
                let refusal = self.access_refusal(address, ty, align);
                self.read(address, ty, result, refusal);
            }
            Op::Store { address, value, align } => {
                let ty = function.type_of(value);
                let refusal = self.access_refusal(address, ty, align);
                self.write(Node::Value(value), address, ty, refusal);
            }
            Op::Copy { to, from, .. } => {
                for source in self.places(from, Type::I8) {
                    self.write(source, to, Type::I8, None);
                }
            }
            Op::Primitive(Primitive::Atomic(atomic), ref operands) => self.atomic(atomic.op, operands),
            Op::Primitive(Primitive::Warp(Warp::Shuffle(_)) | Primitive::Graft, ref operands) => {
                self.edge(Node::Value(operands[1]), result, None);
            }
            Op::Assembly(ref assembly, _) => {
                self.foreign(op, INLINE_PTX, assembly.touches_memory && !assembly.is_pure)
            }
            Op::Outside { .. } => self.foreign(op, LINKED_CODE, true),
            Op::Output(whole, _) => {
                self.current = whole;
                self.edge(Node::Value(whole), result, self.refusal(INLINE_PTX));
            }
            Op::Cast(Cast::FloatToSigned | Cast::FloatToUnsigned, _) => {}
            Op::Cast(_, source) if function.type_of(source).is_float() != ty.is_float() => {
                self.edge(
                    Node::Value(source),
                    result,
                    self.refusal(if ty.is_float() { FROM_BITS } else { TO_BITS }),
                );
            }
            _ if ty.is_float() => {
                smooth_operands(op)
                    .into_iter()
                    .for_each(|operand| self.edge(Node::Value(operand), result, None));
            }
            _ if op.is_pure() => op.each_operand(|operand| self.edge(Node::Value(operand), result, None)),
            _ => {}
        }
    }

    fn access_refusal(&self, address: Value, ty: Type, align: u64) -> Option<Refusal> {
        if !ty.is_float() {
            return None;
        }
        let unaligned = self.refusal(UNALIGNED).filter(|_| align < ty.bytes());
        self.volatility.of_memory(address).or(unaligned)
    }

    /// The nodes of the memory that an access may touch.
    fn places(&mut self, address: Value, ty: Type) -> Vec<Node> {
        let mut roots = self.roots.at(Some(address));
        roots.retain(|&root| root != Root::Unknown);
        if self.notes.has_type_puns {
            roots.iter().for_each(|&root| self.note_type(root, ty));
        }
        roots.into_iter().map(|root| Node::Memory(root, Channel::of(ty))).collect()
    }

    /// Joins the channels of an allocation that holds several types.
    fn note_type(&mut self, root: Root, ty: Type) {
        let declared = match root {
            Root::Param(param) => self.notes.element_types.get(&param).map_or(&[][..], Vec::as_slice),
            _ => &[],
        };
        let first = *self.types.entry(root).or_insert(ty);
        if first != ty || declared.iter().any(|&declared| declared != ty) {
            let [floats, integers] = Channel::BOTH.map(|channel| Node::Memory(root, channel));
            self.edge(floats, integers, self.refusal(PUN));
            // No float of a slice that is only read can be overwritten by an integer.
            if !self.addresses.is_read_only_root(root) {
                self.edge(integers, floats, self.refusal(PUN));
            } else if ty.is_float() {
                self.edge(integers, Node::Value(self.current), self.refusal(PUN));
            }
        }
    }

    fn read(&mut self, address: Value, ty: Type, result: Node, refusal: Option<Refusal>) {
        for place in self.places(address, ty) {
            self.edge(place, result, refusal);
        }
    }

    /// A write that is refused also spoils what the memory held, as its adjoint is not cleared.
    fn write(&mut self, source: Node, address: Value, ty: Type, refusal: Option<Refusal>) {
        for place in self.places(address, ty) {
            if matches!(place, Node::Memory(root, _) if self.addresses.is_read_only_root(root)) {
                continue;
            }
            self.edge(source, place, refusal);
            if ty.is_float() && (refusal.is_some() || self.is_included()) {
                self.edge(place, place, refusal);
            }
        }
    }

    fn atomic(&mut self, op: AtomicOp, operands: &[Value]) {
        let function = self.function;
        let result = Node::Value(self.current);
        let address = operands[0];
        let ty = function.type_of(operands.get(1).copied().unwrap_or(self.current));
        let mut types = vec![ty];
        // The lowering exchanges a float by its bits.
        if op == AtomicOp::CompareExchange && self.may_hold_floats(address) {
            types.extend(
                [(Type::I32, Type::F32), (Type::I64, Type::F64)]
                    .iter()
                    .filter(|it| it.0 == ty)
                    .map(|it| it.1),
            );
        }
        for ty in types {
            let update = match op {
                _ if !ty.is_float() => None,
                AtomicOp::FAdd => self.volatility.of_memory(address),
                _ => self.refusal(ATOMIC_UPDATE),
            };
            self.read(address, ty, result, self.refusal(ATOMIC_RESULT).filter(|_| ty.is_float()));
            for &operand in &operands[1..] {
                self.write(Node::Value(operand), address, ty, update);
            }
        }
    }

    fn may_hold_floats(&self, address: Value) -> bool {
        self.addresses.roots(address).iter().any(|&root| match root {
            Root::Param(param) if self.function.space_of(root) == Space::Global => {
                self.notes.element_types.get(&param).is_none_or(|types| types.iter().any(|ty| ty.is_float()))
            }
            _ => true,
        })
    }

    fn foreign(&mut self, op: &Op, cause: &'static str, touches_memory: bool) {
        let whole = Node::Value(self.current);
        let refusal = self.refusal(cause);
        op.each_operand(|operand| self.edge(Node::Value(operand), whole, refusal));
        if !touches_memory {
            return;
        }
        for &root in &self.roots.escaped {
            for channel in Channel::BOTH {
                self.edge(Node::Memory(root, channel), whole, refusal);
                if !self.addresses.is_read_only_root(root) {
                    self.edge(whole, Node::Memory(root, channel), refusal);
                }
            }
        }
    }
}
