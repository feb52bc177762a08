//! Which values are the same, and which instructions run together, for a block's live threads.
//!
//! A thread that has exited no longer counts, so an `Exit` never makes what follows divergent. All of a called
//! function is divergent, as any threads may call it.

use super::Addresses;
use crate::compiler::ir::{Block, Effects, Function, Op, Role, Value, Var};

/// After this many walks nothing is assumed of any variable or loop.
const MOST_WALKS: usize = 16;

pub(crate) struct Uniformity {
    varying: Vec<bool>,
    varying_vars: Vec<bool>,
    divergent: Vec<bool>,
    /// Whether all live threads reach each barrier together.
    pub barriers_are_uniform: bool,
}

impl Uniformity {
    pub fn of(function: &Function, addresses: &Addresses) -> Self {
        let count = function.instructions.len();
        let found = Self {
            varying: vec![false; count],
            varying_vars: vec![false; function.vars.len()],
            divergent: vec![false; count],
            barriers_are_uniform: true,
        };
        let scattered = vec![false; function.blocks.len()];
        let reasons = usize::from(function.role != Role::Kernel);
        let mut walker =
            Walker { function, addresses, found, scattered, open: Vec::new(), reasons, stale: true };
        let mut walks = 0;
        while std::mem::take(&mut walker.stale) {
            if walks == MOST_WALKS {
                walker.reasons = 1;
                walker.found.varying_vars.fill(true);
            }
            walker.block(function.body);
            walks += 1;
        }
        walker.found
    }

    /// Whether threads may hold different values.
    pub fn varies(&self, value: Value) -> bool {
        self.varying[value.index()]
    }

    pub fn var_varies(&self, var: Var) -> bool {
        self.varying_vars[var.index()]
    }

    /// Whether some live threads may run the instruction without the others.
    pub fn is_divergent(&self, value: Value) -> bool {
        self.divergent[value.index()]
    }
}

struct Walker<'a> {
    function: &'a Function,
    addresses: &'a Addresses<'a>,
    found: Uniformity,
    /// The scopes and loops that some threads have left before the others.
    scattered: Vec<bool>,
    /// The enclosing scopes and loops, and whether each is a loop.
    open: Vec<(Block, bool)>,
    /// How many enclosing constructs make this point divergent.
    reasons: usize,
    stale: bool,
}

impl Walker<'_> {
    fn block(&mut self, block: Block) {
        for &value in &self.function[block] {
            self.instruction(value);
        }
    }

    fn instruction(&mut self, value: Value) {
        let op = &self.function[value].op;
        let divergent = self.reasons > 0;
        let varies = op.any_operand(|operand| self.found.varies(operand))
            || match *op {
                Op::Get(var) => self.found.var_varies(var),
                Op::Load { address, .. } => !self.addresses.is_read_only(address),
                _ => op.effects().contains(Effects::PER_THREAD),
            };
        self.found.varying[value.index()] = varies;
        self.found.divergent[value.index()] = divergent;
        let hides_barrier = divergent || matches!(op, Op::Call { .. });
        self.found.barriers_are_uniform &= !(op.waits() && hides_barrier);
        match *op {
            Op::Set(var, _) if varies || divergent => {
                self.stale |= !std::mem::replace(&mut self.found.varying_vars[var.index()], true);
            }
            Op::If { .. } => {
                self.reasons += usize::from(varies);
                op.each_block(|arm| self.block(arm));
                self.reasons -= usize::from(varies);
            }
            Op::Break(target) if divergent => self.scatter(target),
            _ => op.each_block(|inner| self.breakable(inner, matches!(op, Op::Loop(..)))),
        }
    }

    /// A loop is divergent from its head once it is scattered; a scope only from the `Break` on.
    fn breakable(&mut self, block: Block, is_loop: bool) {
        self.scattered[block.index()] &= is_loop;
        self.reasons += usize::from(self.scattered[block.index()]);
        self.open.push((block, is_loop));
        self.block(block);
        self.open.pop();
        self.reasons -= usize::from(self.scattered[block.index()]);
    }

    fn scatter(&mut self, target: Block) {
        for &(block, is_loop) in self.open.iter().rev() {
            if !std::mem::replace(&mut self.scattered[block.index()], true) {
                self.reasons += 1;
                self.stale |= is_loop;
            }
            if block == target {
                break;
            }
        }
    }
}
