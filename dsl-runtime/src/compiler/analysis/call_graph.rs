//! The call graph: which functions call which, and an order in which callees come first.

use crate::compiler::ir::{Function, FunctionId, Module, Op};
use petgraph::graph::{DiGraph, NodeIndex};
use petgraph::visit::{Dfs, Walker};

/// The functions that one calls, once for each call.
pub(crate) fn callees(function: &Function) -> Vec<FunctionId> {
    let mut found = Vec::new();
    function.walk(function.body, &mut |_, op| {
        if let Op::Call { callee, .. } = *op {
            found.push(callee);
        }
    });
    found
}

/// The strongly connected components of the functions that the kernel reaches. Callees come before their callers.
pub(crate) fn components(module: &Module) -> Vec<Vec<FunctionId>> {
    if module.functions.len() == 1 {
        return vec![vec![FunctionId::KERNEL]];
    }
    let mut graph = DiGraph::<(), ()>::default();
    for _ in &module.functions {
        graph.add_node(());
    }
    for (caller, function) in (0..).zip(&module.functions) {
        graph.extend_with_edges(callees(function).into_iter().map(|callee| (caller, callee.0)));
    }
    let mut is_reached = vec![false; module.functions.len()];
    for node in Dfs::new(&graph, NodeIndex::new(FunctionId::KERNEL.index())).iter(&graph) {
        is_reached[node.index()] = true;
    }
    let components = petgraph::algo::kosaraju_scc(&graph).into_iter();
    let reached = components.filter(|nodes| is_reached[nodes[0].index()]);
    reached.map(|nodes| nodes.iter().map(|node| FunctionId(node.index() as u32)).collect()).collect()
}

/// The functions that the kernel reaches, and the kernel last. Without recursion, each comes after its callees.
pub(crate) fn bottom_up(module: &Module) -> Vec<FunctionId> {
    components(module).concat()
}
