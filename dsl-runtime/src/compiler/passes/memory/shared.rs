//! Lets a kernel's shared allocations share memory.
//!
//! One can take the place of another once every thread is done with that: when a barrier lies between the other's
//! live range and its own, and dominates its own. All barriers must be uniform, or threads could meet at two
//! different ones. An allocation whose address escapes may be used by other blocks or by a copy that is under way,
//! and shares with none.
//!
//! If the kernel would not fit otherwise, the barriers that are missing are added. Those could only hold up a
//! thread for which another waits by some other means, so the kernel must have none.

use super::pack::{Arena, Item, pack};
use crate::compiler::analysis::{Analyses, LiveRange, Point, Uniformity, may_spin};
use crate::compiler::ir::{Block, FunctionId, Module, Op, Overlay, Root, Shared, Value};
use crate::compiler::passes::limits;
use crate::tree::Primitive;
use std::collections::BTreeSet;
use std::sync::Arc;

struct Allocation {
    shared: Shared,
    item: Item,
    /// The last barrier that dominates its range, or else the kernel's start.
    barrier: Point,
    /// The last instruction before which such a barrier could stand, and its block.
    entry: Option<(Block, Value)>,
}

/// The checker keeps all allocations apart and must see the races as they are written, so it gets no new barriers.
pub(crate) fn reuse_shared_memory(module: &mut Module, is_checked: bool) {
    if module.globals().shared.len() < 2 {
        return;
    }
    let analyses = Analyses::of(module.kernel());
    let uniformity = Uniformity::of(analyses.function, &analyses.addresses);
    if !uniformity.barriers_are_uniform {
        return;
    }
    let all = (0..module.globals().shared.len() as u32).map(Shared);
    let candidates: Vec<_> = all.filter(|&shared| module.tile_offset(shared).is_none()).collect();
    let allocations: Vec<_> =
        candidates.iter().filter_map(|&shared| analyse_allocation(&analyses, &uniformity, shared)).collect();
    let pack_from = |start: &dyn Fn(&Allocation) -> Point| {
        let item = |allocation: &Allocation| Item {
            range: LiveRange { start: start(allocation), ..allocation.item.range },
            ..allocation.item
        };
        pack(&allocations.iter().map(item).collect::<Vec<_>>())
    };
    let mut arenas = pack_from(&|allocation| allocation.barrier);
    let mut missing = BTreeSet::new();
    let mut extents: Vec<_> = arenas.iter().map(|arena| arena.extent).collect();
    for &shared in &candidates {
        // What the kernel itself does not use is not packed, but still counts.
        if analyses.liveness.memory(Root::Shared(shared)).is_none() {
            extents.push(module.globals().shared[shared.index()]);
        }
    }
    let fits = limits::fits_shared_memory(module, extents.into_iter());
    if !fits && !may_spin(analyses.function, &analyses.addresses) {
        arenas = pack_from(&|allocation| {
            allocation.entry.map_or(allocation.barrier, |(_, value)| analyses.liveness.span(value).start)
        });
        missing = missing_barriers(&arenas, &allocations);
    }
    overlay(module, &arenas, &allocations);
    if !is_checked {
        insert_barriers(module, missing);
    }
}

/// `None` if nothing uses the allocation.
fn analyse_allocation(analyses: &Analyses, uniformity: &Uniformity, shared: Shared) -> Option<Allocation> {
    let Analyses { function, addresses, liveness } = analyses;
    let extent = function.globals.shared[shared.index()].for_wide_access();
    let range = liveness.memory(Root::Shared(shared))?;
    let mut allocation = Allocation { shared, item: Item { extent, range }, barrier: 0, entry: None };
    if addresses.escapes(Root::Shared(shared)) {
        return Some(allocation);
    }
    // Goes down through the blocks that contain the whole range. None is a loop's, as a range covers its loops.
    let mut next = Some(function.body);
    while let Some(block) = next.take() {
        let index = function[block].partition_point(|&value| liveness.span(value).end < range.start);
        let (before, rest) = function[block].split_at(index);
        let is_barrier = |value: Value| matches!(function[value].op, Op::Primitive(Primitive::Barrier, _));
        if let Some(&barrier) = before.iter().rfind(|&&value| is_barrier(value)) {
            allocation.barrier = liveness.span(barrier).start;
        }
        let &first = rest.first()?;
        if !uniformity.is_divergent(first) {
            allocation.entry = Some((block, first));
        }
        if function.contained(&function[first].op).is_none() {
            function[first].op.each_block(|inner| {
                let spans = function[inner].iter().map(|&value| liveness.span(value));
                if spans.reduce(LiveRange::union).is_some_and(|span| span.contains(range)) {
                    next = Some(inner);
                }
            });
        }
    }
    Some(allocation)
}

/// The entries of the allocations that follow another in their arena with no barrier in between.
fn missing_barriers(arenas: &[Arena], allocations: &[Allocation]) -> BTreeSet<(Block, Value)> {
    let mut missing = BTreeSet::new();
    for arena in arenas {
        let mut ends: Vec<_> =
            arena.members.iter().map(|&(index, _)| allocations[index].item.range.end).collect();
        ends.sort_unstable();
        for &(index, _) in &arena.members {
            let Allocation { item, barrier, entry, .. } = allocations[index];
            if (LiveRange { start: barrier, end: item.range.start }).crosses(&ends) {
                missing.extend(entry);
            }
        }
    }
    missing
}

fn overlay(module: &mut Module, arenas: &[Arena], allocations: &[Allocation]) {
    let shared_arenas: Vec<_> = arenas.iter().filter(|arena| arena.members.len() > 1).collect();
    if shared_arenas.is_empty() {
        return;
    }
    let mut globals = module.globals().clone();
    for Arena { extent, members } in shared_arenas {
        let arena = globals.new_shared(*extent);
        for &(index, offset) in members {
            module.shared_overlays.insert(allocations[index].shared, Overlay { arena, offset });
        }
    }
    module.set_globals(Arc::new(globals));
}

fn insert_barriers(module: &mut Module, before: BTreeSet<(Block, Value)>) {
    let kernel = &mut module[FunctionId::KERNEL];
    for block in before.iter().map(|&(block, _)| block).collect::<BTreeSet<_>>() {
        for value in std::mem::take(&mut kernel[block]) {
            if before.contains(&(block, value)) {
                let barrier = Op::Primitive(Primitive::Barrier, Vec::new());
                let barrier = kernel.new_instruction(barrier, None, kernel[value].position);
                kernel[block].push(barrier);
            }
            kernel[block].push(value);
        }
    }
}
