//! Which loops may be waiting for another thread, as a spin lock's does.
//!
//! Such a loop must look out for a fault in that thread, and on the CPU must let it run.

use super::{Addresses, Uniformity};
use crate::compiler::ir::{Block, Effects, Function, Op, Value, Var};
use rustc_hash::FxHashSet;

/// Whether the loop contains an atomic, a warp operation or inline PTX, and either has no exit or has one
/// that depends on what it learns from other threads. A loop with a plain count does not.
pub(crate) fn waits_for_others(function: &Function, addresses: &Addresses, body: Block) -> bool {
    if !function.any_op(body, communicates) {
        return false;
    }
    let mut taint = Taint::new(function, addresses);
    function.walk(body, &mut |_, op| {
        op.each_block(|inner| {
            taint.inner.insert(inner);
        });
    });
    loop {
        let before = taint.size();
        taint.block(body, false);
        if taint.has_tainted_exit || taint.size() == before {
            return taint.has_tainted_exit || !taint.has_exit;
        }
    }
}

/// For a loop that contains a barrier: whether its count may depend on what other threads write. What is uniform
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
        _ => op.each_block(|block| {
            inner.insert(block);
        }),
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
    vars: FxHashSet<Var>,
    /// The inner scopes and loops that are left on such a condition.
    blocks: FxHashSet<Block>,
    has_exit: bool,
    has_tainted_exit: bool,
}

impl<'a> Taint<'a> {
    fn new(function: &'a Function, addresses: &'a Addresses<'a>) -> Self {
        Self {
            function,
            addresses,
            inner: FxHashSet::default(),
            values: FxHashSet::default(),
            vars: FxHashSet::default(),
            blocks: FxHashSet::default(),
            has_exit: false,
            has_tainted_exit: false,
        }
    }

    fn size(&self) -> usize {
        self.values.len() + self.vars.len() + self.blocks.len()
    }

    /// `is_control_tainted` says whether reaching the block depends on other threads.
    fn block(&mut self, block: Block, is_control_tainted: bool) {
        let is_control_tainted = is_control_tainted || self.blocks.contains(&block);
        let mut is_faulting = false;
        for &value in &self.function[block] {
            let op = &self.function[value].op;
            let is_tainted = self.is_tainted(op);
            if is_tainted {
                self.values.insert(value);
            }
            match *op {
                Op::Set(var, _) if is_tainted || is_control_tainted => {
                    self.vars.insert(var);
                }
                Op::Break(target) if self.inner.contains(&target) => {
                    if is_control_tainted {
                        self.blocks.insert(target);
                    }
                }
                Op::BeginFault { .. } => is_faulting = true,
                Op::Exit if is_faulting => {}
                Op::Break(_) | Op::Exit => {
                    self.has_exit = true;
                    self.has_tainted_exit |= is_control_tainted;
                }
                _ => op.each_block(|inner| self.block(inner, is_control_tainted || is_tainted)),
            }
        }
    }

    fn is_tainted(&self, op: &Op) -> bool {
        let is_source = match *op {
            Op::Get(var) => self.vars.contains(&var),
            Op::Load { address, .. } => !self.addresses.is_read_only(address),
            Op::Call { effects, .. } => effects.intersects(Effects::COMMUNICATES | Effects::READS_MEMORY),
            _ => communicates(op),
        };
        is_source || op.any_operand(|operand| self.values.contains(&operand))
    }
}

/// Whether the loop may be waiting for an atomic to change.
pub(crate) fn spins(function: &Function, addresses: &Addresses, body: Block) -> bool {
    function.effects(body).contains(Effects::ATOMIC) && waits_for_others(function, addresses, body)
}

/// Whether the function may wait for another thread by some means other than a barrier or a warp operation.
pub(crate) fn may_spin(function: &Function, addresses: &Addresses) -> bool {
    function.any_op(function.body, |op| match *op {
        Op::Loop(body, _) => spins(function, addresses, body),
        _ => op.effects().contains(Effects::MAY_SPIN),
    })
}
