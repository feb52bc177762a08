//! Keeps the threads that are left from going on with tiles once one of their block has ended.
//!
//! Tensor cores are undefined for a part of a warpgroup, and a pipeline would wait for ever for a thread that has gone.
//! So wherever some threads may have ended since the last operation, the block counts its threads before the next. If any
//! are missing, the rest fault together. A launch reports only its first fault.
//!
//! No count is needed after all the threads of a block have ended at one place, even if they do so at different times.
//! A thread waits only for what others do earlier in the program than where it is, and they have all done that.

use super::statement;
use crate::compiler::abi::site::Site;
use crate::compiler::analysis::{Addresses, Uniformity};
use crate::compiler::ir::{Block, Cast, Compare, Effects, Function, Module, Op, SiteId, Type, Value};
use crate::tree::{Axis, Primitive, TileOp, Warp};
use rustc_hash::{FxHashMap, FxHashSet};
use std::sync::atomic::Ordering;

pub(crate) fn insert_guards(module: &mut Module) {
    let Some(memory) = &module.demands.tiles else { return };
    let stores_in_background = memory.outbox.is_some() && memory.capability == Some(90);
    let kernel = &mut module.functions[0];
    let uniformity = Uniformity::of(kernel, &Addresses::of(kernel));
    let mut planner = Planner {
        kernel,
        uniformity,
        counts: FxHashSet::default(),
        whole_exits: FxHashSet::default(),
        exits: FxHashMap::default(),
    };
    planner.block(kernel.body, true);
    let Planner { counts, whole_exits, .. } = planner;
    let has_products =
        kernel.any_op(kernel.body, |op| matches!(op, Op::Assembly(it, _) if it.is_for_warpgroup));

    for block in (0..kernel.blocks.len() as u32).map(Block) {
        for value in std::mem::take(&mut kernel[block]) {
            if counts.contains(&value) {
                count_threads(kernel, &mut module.sites, block, value);
            }
            if has_products && whole_exits.contains(&value) {
                wait_for_products(kernel, block, value);
            }
            if stores_in_background && orders_memory(&kernel[value].op) {
                let wait = statement(
                    kernel,
                    "cp.async.bulk.wait_group 0; fence.proxy.async;",
                    kernel[value].position,
                );
                kernel[block].push(wait);
            }
            match kernel[value].op {
                Op::Primitive(Primitive::Tile(TileOp::Together), _) => continue,
                Op::Primitive(ref mut primitive @ Primitive::Tile(TileOp::Barrier), _) => {
                    *primitive = Primitive::Barrier;
                }
                _ => {}
            }
            kernel[block].push(value);
        }
    }
}

fn needs_block(op: &Op) -> bool {
    matches!(op, Op::Primitive(Primitive::Tile(TileOp::Together | TileOp::Barrier), _))
}

struct Planner<'a> {
    kernel: &'a Function,
    uniformity: Uniformity,
    /// The instructions before which the block counts its threads.
    counts: FxHashSet<Value>,
    /// The checks and faults at which the whole block leaves together.
    whole_exits: FxHashSet<Value>,
    /// Whether the block is whole on every way out of a scope or a loop that has been seen.
    exits: FxHashMap<Block, bool>,
}

impl Planner<'_> {
    /// Takes and gives whether the block is *whole*: no thread can have ended without the others since the last count.
    fn block(&mut self, block: Block, mut is_whole: bool) -> bool {
        for &value in &self.kernel[block] {
            is_whole = self.instruction(value, is_whole);
        }
        is_whole
    }

    fn instruction(&mut self, value: Value, is_whole: bool) -> bool {
        match self.kernel[value].op {
            ref op if needs_block(op) => self.make_whole(value, is_whole),
            ref op if self.kernel.contained(op).is_some() => is_whole,
            Op::If { then, otherwise, .. } => self.block(then, is_whole) & self.block(otherwise, is_whole),
            Op::Scope(body) => self.block(body, is_whole) & self.exits.remove(&body).unwrap_or(true),
            Op::Loop(body, _) => self.whole_loop(value, body, is_whole),
            Op::Break(target) => {
                *self.exits.entry(target).or_insert(true) &= is_whole;
                true
            }
            Op::Check { .. } | Op::BeginFault { .. }
                if !self.uniformity.is_divergent(value) && !self.ends_some_threads(value) =>
            {
                if is_whole {
                    self.whole_exits.insert(value)
                } else {
                    self.whole_exits.remove(&value)
                };
                is_whole
            }
            _ => is_whole && !self.ends_some_threads(value),
        }
    }

    fn make_whole(&mut self, before: Value, is_whole: bool) -> bool {
        if !is_whole {
            self.counts.insert(before);
        }
        true
    }

    fn whole_loop(&mut self, value: Value, body: Block, mut is_whole: bool) -> bool {
        if !self.kernel.any_op(body, needs_block) {
            let mut loses_threads = false;
            self.kernel.walk(body, &mut |inner, _| loses_threads |= self.ends_some_threads(inner));
            is_whole &= !loses_threads;
            self.block(body, is_whole);
        } else {
            // One count before the loop may spare one in each round.
            self.make_whole(value, is_whole);
            if !self.block(body, true) {
                self.block(body, false);
            }
        }
        self.exits.remove(&body).unwrap_or(true)
    }

    /// Whether the instruction itself can end some threads and not others.
    fn ends_some_threads(&self, value: Value) -> bool {
        let is_divergent = self.uniformity.is_divergent(value);
        match self.kernel[value].op {
            Op::Check { holds, .. } => is_divergent || self.uniformity.varies(holds),
            Op::Exit => is_divergent,
            ref op => op.effects().contains(Effects::MAY_EXIT),
        }
    }
}

/// Appends the count to `block`.
fn count_threads(kernel: &mut Function, sites: &mut Vec<Site>, block: Block, before: Value) {
    let position = kernel[before].position;
    let site = SiteId::add(
        sites,
        Site::fixed(position, "tiles need all the threads of their block, but some have returned"),
    );
    let mut append = |op, ty| {
        let value = kernel.new_instruction(op, ty, position);
        kernel[block].push(value);
        value
    };
    let vote = append(Op::Const(1), Some(Type::Bool));
    let present = append(Op::Primitive(Primitive::BarrierCount, vec![vote]), Some(Type::I32));
    let threads = append(Op::Primitive(Primitive::BlockDim(Axis::X), Vec::new()), Some(Type::I64));
    let threads = append(Op::Cast(Cast::Truncate, threads), Some(Type::I32));
    let holds = append(Op::Compare(Compare::Eq, present, threads), Some(Type::Bool));
    append(Op::Check { holds, site, values: Vec::new() }, None);
}

/// Whether the program may count on this to order a tile's store before another thread's access.
fn orders_memory(op: &Op) -> bool {
    match op {
        Op::Primitive(Primitive::Tile(_), _) => false,
        Op::Primitive(Primitive::Warp(warp), _) => *warp == Warp::Sync,
        Op::Primitive(Primitive::Atomic(atomic), _) => atomic.ordering != Ordering::Relaxed,
        Op::Assembly(assembly, _) => assembly.is_barrier,
        Op::Call { effects, .. } => effects.intersects(Effects::COMMUNICATES),
        _ => op.effects().intersects(Effects::WAITS_FOR_BLOCK | Effects::FENCE),
    }
}

/// Appends a wait that runs if the check or fault that follows ends the block.
///
/// If there were a way out with a product in flight, the assembler would run every product one instruction at a time.
/// Where only some threads leave it must, as this wait needs whole warps.
fn wait_for_products(kernel: &mut Function, block: Block, before: Value) {
    let position = kernel[before].position;
    let mut wait = statement(kernel, "wgmma.wait_group.sync.aligned 0;", position);
    if let Op::Check { holds, .. } = kernel[before].op {
        let [then, otherwise] = [kernel.new_block(), kernel.new_block()];
        kernel[otherwise].push(wait);
        wait = kernel.new_instruction(Op::If { condition: holds, then, otherwise }, None, position);
    }
    kernel[block].push(wait);
}
