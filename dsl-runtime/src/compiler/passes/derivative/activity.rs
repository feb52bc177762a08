//! Activity analysis. Something is *active* if it depends on the inputs that vary, and a result that matters depends
//! on it. Only active values, variables and memory get a derivative.

use rustc_hash::FxHashSet;

use super::flow::{Channel, FlowGraph, Node};
use super::roots::Roots;
use crate::compiler::input::SliceRole;
use crate::compiler::ir::{Function, Op, Root, Value, Var};
use crate::compiler::lower::FloatNotes;
use crate::tree::{AtomicOp, Primitive};

pub(super) struct Activity<'a> {
    function: &'a Function,
    pub memory: Roots<'a>,
    active: FxHashSet<Node>,
}

impl<'a> Activity<'a> {
    /// `slices` has the parameter of each role.
    pub fn of(function: &'a Function, notes: &FloatNotes, slices: &[u32], roles: &[SliceRole]) -> Self {
        let memory = Roots::of(function);
        let graph = FlowGraph::of(function, &memory, notes);
        let floats_of = |is_wanted: &dyn Fn(Root, &SliceRole) -> bool| -> Vec<Node> {
            let roots = slices.iter().map(|&param| Root::Param(param)).zip(roles);
            let wanted = roots.filter(|&(root, role)| is_wanted(root, role));
            wanted.map(|(root, _)| Node::Memory(root, Channel::Floats)).collect()
        };
        let mut active = graph.varied_by(floats_of(&|_, role| role.is_varied));
        let useful = graph
            .useful_for(floats_of(&|root, role| role.is_useful && !memory.addresses.is_read_only_root(root)));
        active.retain(|node| useful.contains(node));
        Self { function, memory, active }
    }

    pub fn of_value(&self, value: Value) -> bool {
        self.active.contains(&Node::Value(value))
    }

    pub fn of_var(&self, var: Var) -> bool {
        self.active.contains(&Node::Var(var))
    }

    pub fn of_root(&self, root: Root) -> bool {
        self.active.contains(&Node::Memory(root, Channel::Floats))
    }

    /// The active allocations that an address may be in.
    pub fn roots(&self, address: Value) -> Vec<Root> {
        self.memory.at(Some(address)).into_iter().filter(|&root| self.of_root(root)).collect()
    }

    /// The address and the value of a store or an atomic addition of a float to active memory.
    pub fn write(&self, value: Value) -> Option<(Value, Value)> {
        let (address, content) = match self.function[value].op {
            Op::Store { address, value, .. } => (address, value),
            Op::Primitive(Primitive::Atomic(atomic), ref operands) if atomic.op == AtomicOp::FAdd => {
                (operands[0], operands[1])
            }
            _ => return None,
        };
        let is_active = self.function.type_of(content).is_float() && !self.roots(address).is_empty();
        is_active.then_some((address, content))
    }

    /// Whether the instruction itself has a part in the derivative.
    pub fn of_instruction(&self, value: Value) -> bool {
        let sets_active = matches!(self.function[value].op, Op::Set(var, _) if self.of_var(var));
        sets_active || self.of_value(value) || self.write(value).is_some()
    }

    /// The active allocations, in order.
    pub fn all_roots(&self) -> Vec<Root> {
        let roots = self.active.iter().filter_map(|node| match *node {
            Node::Memory(root, Channel::Floats) => Some(root),
            _ => None,
        });
        let mut roots: Vec<_> = roots.collect();
        roots.sort_unstable();
        roots
    }
}
