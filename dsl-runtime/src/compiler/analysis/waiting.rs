//! Which loops may be waiting for another thread.

use super::{Addresses, Uniformity};
use crate::compiler::ir::{Block, Effects, Function, Op, Value};
use rustc_hash::FxHashSet;

/// Whether the loop holds an atomic, a warp operation or inline PTX, and either has no way out or has one
/// that depends on what it learns from other threads. A loop with a plain count does not.
pub(crate) fn waits_for_others(function: &Function, addresses: &Addresses, body: Block) -> bool {
    if !function.any_op(body, communicates) {
        return false;
    }
    let mut taint = Taint::new(function, addresses);
    function.walk(body, &mut |_, op| op.each_block(|inner| _ = taint.inner.insert(inner)));
    loop {
        let before = taint.size();
        taint.block(body, false);
        if taint.waits || taint.size() == before {
            return taint.waits || !taint.has_way_out;
        }
    }
}

/// For a loop that holds a barrier: whether its count may depend on what other threads write. What is uniform
/// does not, as it comes from read-only data alone.
pub(crate) fn waits_at_barriers(function: &Function, uniformity: &Uniformity, body: Block) -> bool {
    let mut exits = Vec::new();
    let mut inner = FxHashSet::default();
    let mut is_faulting = false;
    function.walk(body, &mut |value, op| match *op {
        Op::BeginFault { .. } => is_faulting = true,
        // The `Exit` that ends a fault waits for nobody.
        Op::Exit if is_faulting => is_faulting = false,
        Op::Exit => exits.push(value),
        Op::Break(target) if !inner.contains(&target) => exits.push(value),
        _ => op.each_block(|block| _ = inner.insert(block)),
    });
    exits.is_empty() || exits.iter().any(|&exit| uniformity.is_divergent(exit))
}

fn communicates(op: &Op) -> bool {
    op.effects().intersects(Effects::COMMUNICATES)
}

/// What within one loop depends on other threads.
struct Taint<'a> {
    function: &'a Function,
    addresses: &'a Addresses<'a>,
    /// The blocks inside the loop.
    inner: FxHashSet<Block>,
    values: FxHashSet<Value>,
    vars: FxHashSet<u32>,
    /// The inner scopes and loops that are left on such a condition.
    blocks: FxHashSet<Block>,
    has_way_out: bool,
    waits: bool,
}

impl<'a> Taint<'a> {
    fn new(function: &'a Function, addresses: &'a Addresses<'a>) -> Self {
        let (inner, values, vars, blocks) = Default::default();
        Self { function, addresses, inner, values, vars, blocks, has_way_out: false, waits: false }
    }

    fn size(&self) -> usize {
        self.values.len() + self.vars.len() + self.blocks.len()
    }

    /// `steered` says whether reaching the block depends on other threads.
    fn block(&mut self, block: Block, steered: bool) {
        let steered = steered || self.blocks.contains(&block);
        let mut faults = false;
        for &value in &self.function[block] {
            let op = &self.function[value].op;
            let depends = op.any_operand(|operand| self.values.contains(&operand))
                || match *op {
                    Op::Get(var) => self.vars.contains(&var.0),
                    Op::Load { address, .. } => !self.addresses.is_read_only(address),
                    Op::Call { effects, .. } => {
                        effects.intersects(Effects::COMMUNICATES | Effects::READS_MEMORY)
                    }
                    _ => communicates(op),
                };
            if depends {
                self.values.insert(value);
            }
            match *op {
                Op::Set(var, _) if depends || steered => _ = self.vars.insert(var.0),
                Op::Break(target) if self.inner.contains(&target) => {
                    self.blocks.extend(steered.then_some(target));
                }
                Op::BeginFault { .. } => faults = true,
                Op::Exit if faults => {}
                Op::Break(_) | Op::Exit => (self.has_way_out, self.waits) = (true, self.waits || steered),
                _ => op.each_block(|inner| self.block(inner, steered || depends)),
            }
        }
    }
}
