//! What a tape must know of a kernel, whichever derivative it takes: how changes flow between its slices.

use super::flow::{Channel, FlowGraph, Node};
use super::interface::slice_params;
use super::linearity::RefusedEdge;
use super::roots::Roots;
use super::{Refusal, log};
use crate::compiler::analysis::LoopContents;
use crate::compiler::ir::{Module, Op, Root, Variable};
use crate::compiler::lower::FloatNotes;
use crate::tree::Primitive;

pub(crate) struct Summary {
    /// Where the address of each slice lies in the parameter block. Its length follows.
    pub offsets: Vec<usize>,
    /// Their slices come last.
    pub variables: Vec<Variable>,
    /// What a writable slice keeps of itself is not among them.
    pub flows: Vec<Flow>,
    /// Present if the kernel has no derivative at all. All that it reads then flows to all that it writes.
    pub refusal: Option<Refusal>,
    /// How many entries each thread writes to the log, outside loops and in one round of them.
    pub log_entries: [usize; 2],
    pub is_cooperative: bool,
}

/// A slice's number, and one of its channels.
pub(crate) type Port = (usize, Channel);

/// A change of one port as the kernel starts can change another as it ends.
#[derive(Clone, Copy)]
pub(crate) struct Flow {
    pub from: Port,
    pub to: Port,
    pub refusal: Option<Refusal>,
}

/// The first thing in a lowered kernel that no derivative can even run again.
pub(super) fn whole_refusal(module: &Module) -> Option<Refusal> {
    use Primitive::{Contain, HasFaulted, Survive, Tile};
    let mut found = None;
    for function in &module.functions {
        function.walk(function.body, &mut |value, op| {
            let cause = match op {
                Op::Primitive(Tile(_), _) => "a kernel with tiles",
                Op::Primitive(Contain | Survive | HasFaulted, _) => "a kernel that handles faults itself",
                Op::Assembly(assembly, _) if assembly.reads_tensor_map => "a kernel with a tensor map",
                Op::Assembly(assembly, _) if assembly.jumps => "inline PTX that may loop or end the thread",
                _ => return,
            };
            found.get_or_insert(Refusal { position: function[value].position, cause });
        });
    }
    let position = module.kernel().first_position();
    found.or(module.demands.tiles.as_ref().map(|_| Refusal { position, cause: "a kernel with tiles" }))
}

impl Summary {
    pub(super) fn refused(module: &Module, refusal: Refusal) -> Self {
        Self {
            offsets: Vec::new(),
            variables: module.demands.variables.clone(),
            flows: Vec::new(),
            refusal: Some(refusal),
            log_entries: [0; 2],
            is_cooperative: module.has_grid_barrier(),
        }
    }

    /// Of a module that has been prepared.
    pub(super) fn of(module: &Module, notes: &FloatNotes, faulty_rules: &[RefusedEdge]) -> Self {
        let kernel = module.kernel();
        let roots = Roots::of(kernel);
        let mut graph = FlowGraph::of(kernel, &roots, notes);
        for edge in faulty_rules {
            graph.add(Node::Value(edge.from), Node::Value(edge.to), Some(edge.refusal));
        }
        let params = slice_params(kernel);
        let ports: Vec<Port> =
            (0..params.len()).flat_map(|slice| Channel::BOTH.map(|it| (slice, it))).collect();
        let node = |(slice, channel): Port| Node::Memory(Root::Param(params[slice]), channel);
        let is_written =
            |&&(slice, _): &&Port| !roots.addresses.is_read_only_root(Root::Param(params[slice]));
        let mut flows = Vec::new();
        for &from in &ports {
            let varied = graph.varied_by([node(from)]);
            let refused = graph.refused_by(&varied);
            for &to in ports.iter().filter(is_written) {
                if from != to && varied.contains(&node(to)) {
                    flows.push(Flow { from, to, refusal: None });
                }
                flows.extend(refused.get(&node(to)).map(|&refusal| Flow {
                    from,
                    to,
                    refusal: Some(refusal),
                }));
            }
        }
        let (offsets, _) = module.parameter_layout();
        let mut loops = Vec::new();
        kernel.walk(kernel.body, &mut |_, op| {
            if let Op::Loop(body, _) = *op {
                loops.push(LoopContents::of(kernel, body));
            }
        });
        let mut log_entries = [0; 2];
        for value in log::logged_values(kernel) {
            let is_in_loop = loops.iter().any(|contents| contents.defines(value));
            log_entries[usize::from(is_in_loop)] += kernel.type_of(value).bytes().div_ceil(8) as usize;
        }
        Self {
            offsets: params.iter().map(|&param| offsets[param as usize] as usize).collect(),
            variables: module.demands.variables.clone(),
            flows,
            refusal: None,
            log_entries,
            is_cooperative: module.has_grid_barrier(),
        }
    }
}
