//! Which loops may be waiting for another thread.

use crate::compiler::ir::{Block, Kernel, Op, Value};
use crate::tree::Primitive;
use rustc_hash::FxHashSet;

/// Whether the loop holds an atomic, a warp operation or inline PTX, and either has no way out or has one
/// that depends on what it learns from other threads. A loop with a plain count does not.
pub(crate) fn waits_for_others(kernel: &Kernel, body: Block) -> bool {
    if !kernel.holds(body, communicates) {
        return false;
    }
    let mut taint = Taint::new(kernel);
    kernel.walk(body, &mut |_, op| op.each_block(|inner| _ = taint.inner.insert(inner)));
    loop {
        let before = taint.size();
        taint.block(body, false);
        if taint.waits || taint.size() == before {
            return taint.waits || !taint.has_way_out;
        }
    }
}

fn communicates(op: &Op) -> bool {
    op.is_convergent() || matches!(op, Op::Primitive(Primitive::Atomic(_) | Primitive::Fence(..), _))
}

/// What within one loop depends on other threads.
struct Taint<'a> {
    kernel: &'a Kernel,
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
    fn new(kernel: &'a Kernel) -> Self {
        let (inner, values, vars, blocks) = Default::default();
        Self { kernel, inner, values, vars, blocks, has_way_out: false, waits: false }
    }

    fn size(&self) -> usize {
        self.values.len() + self.vars.len() + self.blocks.len()
    }

    /// `steered` says whether reaching the block depends on other threads.
    fn block(&mut self, block: Block, steered: bool) {
        let steered = steered || self.blocks.contains(&block);
        let mut faults = false;
        for &value in &self.kernel[block] {
            let op = &self.kernel[value].op;
            let depends = op.any_operand(|operand| self.values.contains(&operand))
                || match *op {
                    Op::Get(var) => self.vars.contains(&var.0),
                    Op::Load { address, .. } => !self.kernel.is_read_only(address),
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
