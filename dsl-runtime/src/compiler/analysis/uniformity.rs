//! Which values are the same, and which instructions run together, for the live threads of a block, of a warp, or
//! of a group within a warp.
//!
//! A thread that has exited no longer counts, so an `Exit` never makes what follows divergent. All of a called
//! function is divergent, as any threads may call it.

use super::Addresses;
use super::lane_bits::{Groups, LaneBits, WARP, group_width};
use crate::compiler::ir::{Block, Effects, Function, Op, Role, Value, Var};
use crate::tree::{Primitive, TileOp, Warp};

/// After this many walks nothing is assumed of any variable or loop.
const MOST_WALKS: usize = 16;

bitflags::bitflags! {
    /// What may have happened to the lanes of a group before they reach an instruction.
    #[derive(Clone, Copy, PartialEq, Eq)]
    struct History: u8 {
        /// Some have ended, or never started, and others have not.
        const LOST_LANES = 1 << 0;
        /// Some have waited for other threads where the rest did not. Warp operations meet in the order in which each
        /// lane runs them, so lanes may now meet at different instructions.
        const OUT_OF_STEP = 1 << 1;
    }
}

pub(crate) struct Uniformity {
    bits: Vec<LaneBits>,
    histories: Vec<History>,
    varying_vars: Vec<bool>,
    divergent: Vec<bool>,
    /// Whether all live threads reach each barrier together.
    pub barriers_are_uniform: bool,
}

impl Uniformity {
    /// Among the threads of a block.
    pub fn of(function: &Function, addresses: &Addresses) -> Self {
        Self::solve(function, addresses, None)
    }

    /// Among the lanes of each warp, in blocks of this size.
    pub fn within_warps(function: &Function, addresses: &Addresses, block: Option<[u32; 3]>) -> Self {
        Self::solve(function, addresses, Some(Groups { width: WARP, block }))
    }

    /// Among each aligned group of `width` lanes, a power of two.
    pub fn within_groups(
        function: &Function,
        addresses: &Addresses,
        block: Option<[u32; 3]>,
        width: u32,
    ) -> Self {
        if width == WARP {
            return Self::within_warps(function, addresses, block);
        }
        Self::solve(function, addresses, Some(Groups { width, block }))
    }

    fn solve(function: &Function, addresses: &Addresses, groups: Option<Groups>) -> Self {
        let count = function.instructions.len();
        let uniformity = Self {
            bits: vec![LaneBits::UNIFORM; count],
            histories: vec![History::all(); count],
            varying_vars: vec![false; function.vars.len()],
            divergent: vec![false; count],
            barriers_are_uniform: true,
        };
        let has_divergent_exit = vec![false; function.blocks.len()];
        let divergence_depth = usize::from(function.role != Role::Kernel);
        let mut solver = DivergenceSolver {
            function,
            addresses,
            groups,
            uniformity,
            has_divergent_exit,
            history: History::empty(),
            loop_histories: vec![History::empty(); function.blocks.len()],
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
            solver.history =
                if groups.is_some_and(Groups::are_full) { History::empty() } else { History::LOST_LANES };
            solver.block(function.body);
            walks += 1;
        }
        solver.uniformity
    }

    /// Whether threads may hold different values.
    pub fn varies(&self, value: Value) -> bool {
        self.bits[value.index()].varies()
    }

    pub fn var_varies(&self, var: Var) -> bool {
        self.varying_vars[var.index()]
    }

    /// Whether some live threads may run the instruction without the others.
    pub fn is_divergent(&self, value: Value) -> bool {
        self.divergent[value.index()]
    }

    /// Whether the live lanes run the instruction together, so that at a warp operation they meet only each other.
    pub fn is_converged(&self, value: Value) -> bool {
        !self.is_divergent(value) && !self.histories[value.index()].contains(History::OUT_OF_STEP)
    }

    /// Whether, besides, a warp or group that runs the instruction has all its lanes.
    pub fn has_all_lanes(&self, value: Value) -> bool {
        !self.is_divergent(value) && self.histories[value.index()].is_empty()
    }
}

struct DivergenceSolver<'a> {
    function: &'a Function,
    addresses: &'a Addresses<'a>,
    /// Absent for a whole block.
    groups: Option<Groups>,
    uniformity: Uniformity,
    history: History,
    /// What each loop's earlier rounds may have done.
    loop_histories: Vec<History>,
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
        self.uniformity.divergent[value.index()] = divergent;
        self.uniformity.histories[value.index()] = self.history;
        let bits = self.bits(value);
        self.uniformity.bits[value.index()] = bits;
        let varies = bits.varies();
        if let Some(groups) = self.groups {
            self.history |= self.consequences(value, groups);
        }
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
                let before = self.history;
                op.each_block(|arm| {
                    let after_other = std::mem::replace(&mut self.history, before);
                    self.block(arm);
                    self.history |= after_other;
                });
                self.divergence_depth -= usize::from(varies);
            }
            Op::Break(target) if divergent => self.mark_divergent_exit(target),
            _ => op.each_block(|inner| self.scope_or_loop(inner, matches!(op, Op::Loop(..)))),
        }
    }

    fn bits(&self, value: Value) -> LaneBits {
        let op = &self.function[value].op;
        if let Some(groups) = self.groups {
            if let Some(bits) = groups.bits(self.function, value, &self.uniformity.bits) {
                return bits;
            }
            if self.uniformity.is_converged(value) && self.is_broadcast(op, groups) {
                return LaneBits::UNIFORM;
            }
        }
        if matches!(op, Op::Primitive(Primitive::Tile(TileOp::Uniform), _)) {
            return LaneBits::UNIFORM;
        }
        let varies_itself = match *op {
            Op::Get(var) => self.uniformity.var_varies(var),
            Op::Load { address, .. } => !self.addresses.is_read_only(address),
            _ => op.effects().contains(Effects::PER_THREAD),
        };
        let varies = varies_itself || op.any_operand(|operand| self.uniformity.varies(operand));
        if varies { LaneBits::VARYING } else { LaneBits::UNIFORM }
    }

    /// Whether a warp operation gives one result to all the lanes of a group that run it together.
    fn is_broadcast(&self, op: &Op, groups: Groups) -> bool {
        let Op::Primitive(Primitive::Warp(op), ref operands) = *op else { return false };
        let is_vote = match op {
            Warp::Ballot | Warp::Any | Warp::All => true,
            // A shuffle from a lane that has ended may give each lane something else.
            Warp::Shuffle(_) | Warp::MatchAny | Warp::Sync => false,
        };
        is_vote && group_width(self.function, operands[0]).is_some_and(|width| width >= groups.width)
    }

    /// What an instruction may do to the lanes of a group, not counting the instructions in its blocks.
    fn consequences(&self, value: Value, groups: Groups) -> History {
        let op = &self.function[value].op;
        let is_divergent = self.uniformity.is_divergent(value);
        let (loses_lanes, falls_out_of_step) = match *op {
            Op::Check { holds, .. } => (is_divergent || self.uniformity.varies(holds), false),
            Op::Exit => (is_divergent, false),
            Op::Primitive(Primitive::Warp(_), ref operands) => {
                // Operations with different masks never meet.
                let is_narrower =
                    group_width(self.function, operands[0]).is_some_and(|width| width < groups.width);
                let is_shared = !is_divergent && !self.uniformity.varies(operands[0]);
                (false, !is_narrower && !is_shared)
            }
            Op::Assembly(ref assembly, _) => {
                (assembly.jumps, assembly.synchronises && (is_divergent || assembly.jumps))
            }
            // A callee may do either, whether or not the call is divergent.
            Op::Call { effects, .. } => {
                (effects.intersects(Effects::MAY_EXIT | Effects::CONVERGENT), op.is_convergent())
            }
            Op::Outside { .. } => (true, true),
            _ => (op.effects().contains(Effects::MAY_EXIT), is_divergent && op.is_convergent()),
        };
        let mut history = History::empty();
        history.set(History::LOST_LANES, loses_lanes);
        history.set(History::OUT_OF_STEP, falls_out_of_step);
        history
    }

    /// A loop with a divergent exit is divergent from its head, and a scope only from the `Break` on.
    fn scope_or_loop(&mut self, block: Block, is_loop: bool) {
        if !is_loop {
            self.has_divergent_exit[block.index()] = false;
        }
        self.divergence_depth += usize::from(self.has_divergent_exit[block.index()]);
        self.enclosing.push((block, is_loop));
        self.history |= self.loop_histories[block.index()];
        let at_head = self.history;
        self.block(block);
        if is_loop && self.history != at_head {
            self.loop_histories[block.index()] = self.history;
            self.needs_another_walk = true;
        }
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
