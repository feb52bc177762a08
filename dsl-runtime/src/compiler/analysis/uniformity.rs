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
        let uniformity = Self {
            varying: vec![false; count],
            varying_vars: vec![false; function.vars.len()],
            divergent: vec![false; count],
            barriers_are_uniform: true,
        };
        let has_divergent_exit = vec![false; function.blocks.len()];
        let divergence_depth = usize::from(function.role != Role::Kernel);
        let mut solver = DivergenceSolver {
            function,
            addresses,
            uniformity,
            has_divergent_exit,
            enclosing: Vec::new(),
            divergence_depth,
            needs_another_walk: true,
        };
        let mut walks = 0;
        while solver.needs_another_walk {
            solver.needs_another_walk = false;
            if walks == MOST_WALKS {
                solver.divergence_depth = 1;
                solver.uniformity.varying_vars.fill(true);
            }
            solver.block(function.body);
            walks += 1;
        }
        solver.uniformity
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

struct DivergenceSolver<'a> {
    function: &'a Function,
    addresses: &'a Addresses<'a>,
    uniformity: Uniformity,
    /// The scopes and loops that some threads have left before the others.
    has_divergent_exit: Vec<bool>,
    /// The enclosing scopes and loops, and whether each is a loop.
    enclosing: Vec<(Block, bool)>,
    /// How many enclosing constructs make this point divergent.
    divergence_depth: usize,
    needs_another_walk: bool,
}

impl DivergenceSolver<'_> {
    fn block(&mut self, block: Block) {
        for &value in &self.function[block] {
            self.instruction(value);
        }
    }

    fn instruction(&mut self, value: Value) {
        let op = &self.function[value].op;
        let divergent = self.divergence_depth > 0;
        let varies_itself = match *op {
            Op::Get(var) => self.uniformity.var_varies(var),
            Op::Load { address, .. } => !self.addresses.is_read_only(address),
            _ => op.effects().contains(Effects::PER_THREAD),
        };
        let varies = varies_itself || op.any_operand(|operand| self.uniformity.varies(operand));
        self.uniformity.varying[value.index()] = varies;
        self.uniformity.divergent[value.index()] = divergent;
        // A barrier within a call is divergent, as all of a called function is.
        if op.waits() && (divergent || matches!(op, Op::Call { .. })) {
            self.uniformity.barriers_are_uniform = false;
        }
        match *op {
            Op::Set(var, _) if varies || divergent => {
                self.needs_another_walk |= !self.uniformity.var_varies(var);
                self.uniformity.varying_vars[var.index()] = true;
            }
            Op::If { .. } => {
                self.divergence_depth += usize::from(varies);
                op.each_block(|arm| self.block(arm));
                self.divergence_depth -= usize::from(varies);
            }
            Op::Break(target) if divergent => self.mark_divergent_exit(target),
            _ => op.each_block(|inner| self.scope_or_loop(inner, matches!(op, Op::Loop(..)))),
        }
    }

    /// A loop with a divergent exit is divergent from its head, and a scope only from the `Break` on.
    fn scope_or_loop(&mut self, block: Block, is_loop: bool) {
        if !is_loop {
            self.has_divergent_exit[block.index()] = false;
        }
        self.divergence_depth += usize::from(self.has_divergent_exit[block.index()]);
        self.enclosing.push((block, is_loop));
        self.block(block);
        self.enclosing.pop();
        self.divergence_depth -= usize::from(self.has_divergent_exit[block.index()]);
    }

    /// Marks each scope and loop that a divergent `Break` leaves.
    fn mark_divergent_exit(&mut self, target: Block) {
        for &(block, is_loop) in self.enclosing.iter().rev() {
            if !self.has_divergent_exit[block.index()] {
                self.has_divergent_exit[block.index()] = true;
                self.divergence_depth += 1;
                self.needs_another_walk |= is_loop;
            }
            if block == target {
                break;
            }
        }
    }
}
