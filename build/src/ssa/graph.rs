//! The order of a function's blocks, and the edges into each.

use super::{BlockId, Function};

/// The blocks that the entry reaches. Each comes before its successors, except along an edge that closes a cycle.
pub fn reverse_postorder(function: &Function) -> Vec<BlockId> {
    let mut order = Vec::new();
    let mut is_seen = vec![false; function.blocks.len()];
    let mut stack = vec![(0, 0)];
    while let Some((block, taken)) = stack.pop() {
        // The last edge goes first, so that the first successor comes first in the order.
        let Some(edge) = function.blocks[block].end.edges().iter().rev().nth(taken) else {
            order.push(block);
            continue;
        };
        stack.push((block, taken + 1));
        if !std::mem::replace(&mut is_seen[edge.to], true) {
            stack.push((edge.to, 0));
        }
    }
    order.reverse();
    order
}

/// For each block, where each edge into it comes from.
pub fn predecessors(function: &Function) -> Vec<Vec<BlockId>> {
    let mut predecessors = vec![Vec::new(); function.blocks.len()];
    for (from, block) in function.blocks.iter().enumerate() {
        for edge in block.end.edges() {
            predecessors[edge.to].push(from);
        }
    }
    predecessors
}

/// Numbers the blocks in reverse postorder, and drops those that the entry does not reach.
pub fn sort_blocks(function: &mut Function) {
    let order = reverse_postorder(function);
    let mut numbers = vec![0; function.blocks.len()];
    for (number, &block) in order.iter().enumerate() {
        numbers[block] = number;
    }
    function.blocks = order.iter().map(|&block| std::mem::take(&mut function.blocks[block])).collect();
    for edge in function.blocks.iter_mut().flat_map(|block| block.end.edges_mut()) {
        edge.to = numbers[edge.to];
    }
}
