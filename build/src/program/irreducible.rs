//! Gives every cycle of blocks a single entry, as a structured loop has.
//!
//! LLVM's jump threading can make a cycle with several. Each edge to one of them then goes to a new header, which
//! takes the number of the block that was meant.

use petgraph::graphmap::DiGraphMap;
use terrane_ir::{Compare, Type};

use crate::ssa::graph::{predecessors, sort_blocks};
use crate::ssa::{BlockId, Builder, Edge, Function, Operand, Terminator};

pub fn make_reducible(function: &mut Function) {
    // Each is a loop's blocks without its header, or the whole function.
    let mut regions = vec![(0..function.blocks.len()).collect::<Vec<_>>()];
    let mut sources = predecessors(function);
    while let Some(region) = regions.pop() {
        for mut cycle in cycles(function, &region) {
            cycle.sort_unstable();
            let is_outside = |block: &BlockId| cycle.binary_search(block).is_err();
            let entries: Vec<_> =
                cycle.iter().copied().filter(|&block| sources[block].iter().any(is_outside)).collect();
            if let [header] = entries[..] {
                cycle.retain(|&block| block != header);
            } else {
                add_header(function, &entries);
                sources = predecessors(function);
            }
            regions.push(cycle);
        }
    }
    sort_blocks(function);
}

/// The strongly connected components of some blocks, if they have more than one block.
fn cycles(function: &Function, region: &[BlockId]) -> Vec<Vec<BlockId>> {
    let mut graph = DiGraphMap::<BlockId, ()>::new();
    for &block in region {
        for edge in
            function.blocks[block].end.edges().iter().filter(|edge| region.binary_search(&edge.to).is_ok())
        {
            graph.add_edge(block, edge.to, ());
        }
    }
    petgraph::algo::kosaraju_scc(&graph).into_iter().filter(|component| component.len() > 1).collect()
}

fn add_header(function: &mut Function, entries: &[BlockId]) {
    let header = function.new_block();
    let types: Vec<_> =
        entries.iter().map(|&entry| function.types_of(&function.blocks[entry].params)).collect();
    for edge in function.blocks.iter_mut().flat_map(|block| block.end.edges_mut()) {
        let Some(meant) = entries.iter().position(|&entry| entry == edge.to) else { continue };
        let mut arguments = vec![Operand::Const(Type::I32, meant as u128)];
        for (index, types) in types.iter().enumerate() {
            if index == meant {
                arguments.append(&mut edge.arguments);
            } else {
                arguments.extend(types.iter().map(|&ty| Operand::Const(ty, 0)));
            }
        }
        *edge = Edge { to: header, arguments };
    }
    let meant = function.new_param(header, Type::I32);
    let mut builder = Builder::at(function, header);
    for (index, (&entry, types)) in entries.iter().zip(types).enumerate() {
        let arguments = types.into_iter().map(|ty| builder.function.new_param(header, ty)).collect();
        let edge = Edge { to: entry, arguments };
        if index + 1 == entries.len() {
            builder.end(Terminator::Jump(edge));
        } else {
            let is_meant = builder.compare(Compare::Eq, meant, Operand::Const(Type::I32, index as u128));
            builder.leave_if(is_meant, edge);
        }
    }
}
