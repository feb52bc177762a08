//! Thread merging, or coarsening: one thread of the GPU runs several *copies*, each a logical thread of the program.
//!
//! The copies' instructions are interleaved. So more loads are in flight, neighbouring accesses can be joined, and
//! what the copies have in common is done once. A merged kernel has this shape:
//!
//! ```text
//! fast path:  all copies at once, expecting what holds for nearly every thread     (interior, jam)
//!             if an expectation fails, which is before any effect: go to the slow path
//! slow path:  for each copy in turn: the kernel as it was                          (in_turn)
//! ```
//!
//! It is sound because each logical thread runs its own instructions in their order, with its own variables and
//! memory, and with the same threads beside it in its warp and block. Only the schedule differs, and a program may
//! not rely on that. [`obstacles`] rules out the kernels that do.

mod copies;
mod dependence;
mod drain;
mod early_exits;
mod in_turn;
mod interior;
mod jam;
mod model;
mod obstacles;
mod points;
mod profile;
mod storage;

pub(super) use obstacles::relies_on_schedule;

use super::cleanup::{dead, promote, simplify};
use super::explanation::{Explanation, Obstacle};
use super::gpu::{live_lanes, unroll};
use super::questions::Questions;
use crate::compiler::analysis::{Analyses, Interval, Launch, Ranges};
use crate::compiler::input::{Merge, Sample};
use crate::compiler::ir::{Builder, Function, FunctionId, Module, Op, Param, Type, WARP_TILE};
use copies::{Copies, LogicalGrid};
use dependence::Dependence;
use interior::{Interior, Setting};
use jam::Jam;
use model::Model;
use obstacles::Cooperation;
use profile::Profile;
use std::sync::Arc;
use storage::Storage;

/// With no merging, a larger kernel is not split into interior and edge, as that doubles its code.
const MOST_SPLIT_INSTRUCTIONS: usize = 600;

/// Who picks the factors.
#[derive(Clone, Copy)]
pub(super) enum Choice {
    Model,
    Plan(Merge),
    /// A test mode, in which nothing is held back for not paying.
    Forced(Merge),
}

pub(super) struct Merger<'a, 'b> {
    pub module: &'a mut Module,
    pub launch: &'a mut Launch,
    pub questions: &'a mut Questions<'b>,
    pub explanation: &'a mut Explanation,
    pub sample: &'a Sample,
    pub audits: bool,
}

impl Merger<'_, '_> {
    /// Returns whether the kernel has changed.
    pub fn run(mut self, choice: Choice) -> bool {
        match self.try_to_merge(choice) {
            Ok(()) => true,
            Err(obstacle) => {
                self.explanation.obstacle = Some(obstacle);
                self.explanation.has_interior
            }
        }
    }

    fn try_to_merge(&mut self, choice: Choice) -> Result<(), Obstacle> {
        let cooperation = obstacles::of_kernel(self.module, self.launch)?;
        let is_forced = matches!(choice, Choice::Forced(_));
        if self.launch.is_sparse && matches!(choice, Choice::Model) {
            return Err(Obstacle::new("its grid is too small to fill the GPU"));
        }
        let restarts_late = !cooperation.is_any();
        let setting =
            Setting { sample: self.sample, cooperation, restarts_late, is_forced, audits: self.audits };
        let mut interior = self.interior(setting);
        let mut for_copies = interior::restart_on_faults(&interior.function, restarts_late);
        let mut dependence = Dependence::of(self.module, &for_copies, Copies::PROBE);
        if interior::may_restart_after_effect(&for_copies, &dependence) {
            interior = self.interior(Setting { restarts_late: false, ..setting });
            for_copies = interior.function.clone();
            dependence = Dependence::of(self.module, &for_copies, Copies::PROBE);
        }
        let merged = self.merge(&for_copies, &dependence, interior.has_edge, cooperation, choice);
        let fast = interior.function;
        let is_worth_splitting =
            is_forced || interior.decides_in_loop && fast.size(fast.body) <= MOST_SPLIT_INSTRUCTIONS;
        let is_split = merged.is_ok() || is_worth_splitting;
        self.explanation.has_interior = is_split && interior.decides_any;
        if merged.is_err() && self.explanation.has_interior {
            let kernel = self.module.kernel().clone();
            self.assemble(Merge::NONE, &fast, &kernel, cooperation);
        }
        merged
    }

    fn merge(
        &mut self,
        fast: &Function,
        dependence: &Dependence,
        has_edge: bool,
        cooperation: Cooperation,
        choice: Choice,
    ) -> Result<(), Obstacle> {
        let slow = early_exits::prepare(self.module.kernel(), self.sample.threads)?;
        let cooperation = Cooperation { drains: slow.drains, ..cooperation };
        obstacles::of_fast_path(fast, dependence, self.sample.threads)?;
        let profile = Profile::of(self.module, fast, dependence, self.launch, self.sample);
        let [width, height, _] = self.sample.threads;
        let can_tile = !cooperation.in_warps
            && width > WARP_TILE[0]
            && width % WARP_TILE[0] == 0
            && height % WARP_TILE[1] == 0;
        self.module.has_tiled_warps =
            can_tile && (profile.gains_by_tiles() || matches!(choice, Choice::Forced(_)));
        self.explanation.has_tiled_warps = self.module.has_tiled_warps;

        let ranking = Model { profile: &profile, sample: self.sample, has_edge }.rank(cooperation);
        let merge = match choice {
            Choice::Plan(merge) if ranking.contains(merge) => merge,
            // Constants may have unrolled the kernel too far for the plan.
            Choice::Model | Choice::Plan(_) => ranking.first_choice,
            Choice::Forced(merge) => cooperation.nearest_possible(merge),
        };
        self.explanation.other_merges = ranking.alternatives(merge);
        if merge == Merge::NONE {
            return Err(Obstacle::new("merging does not pay"));
        }
        obstacles::of_factors(&profile, cooperation, merge)?;
        if matches!(choice, Choice::Model) {
            // A grid of another shape gets a choice of its own.
            for (axis, covered) in merge.blocks_in_one().into_iter().enumerate().filter(|(_, it)| *it > 1) {
                self.questions.has_blocks(Some(axis), covered.into());
            }
        }
        self.assemble(merge, fast, &slow.function, cooperation);
        self.explanation.plan.merge = merge;
        // The assembler would rather keep many warps than the loads of all the copies in flight.
        if profile.loads_in_long_loop && self.launch.unroll_scale >= 0 {
            self.launch.allow_registers(self.sample);
        }
        Ok(())
    }

    fn interior(&mut self, setting: Setting) -> Interior {
        let interior = Interior::of(self.module.kernel(), self.launch, self.questions, setting);
        let mut function = self.simplified(&interior.function);
        // The model should see a short loop as it will run, and an array that it indexes as the variables it becomes.
        if unroll::unroll_wholly(&mut function, self.launch, self.audits) {
            function = simplify::simplify(&function, None, false);
            dead::remove_dead(&mut function, false);
            promote::promote(&mut function, false);
            function = self.simplified(&function);
        }
        Interior { function, ..interior }
    }

    fn simplified(&self, function: &Function) -> Function {
        let mut function = simplify::simplify(function, None, false);
        let ranges = Ranges::of(&Analyses::of(&function), self.launch);
        function = simplify::simplify(&function, Some(&ranges), self.audits);
        live_lanes::fold_ballots(&mut function, self.launch, self.audits);
        function = simplify::simplify(&function, None, false);
        dead::remove_dead(&mut function, false);
        function
    }

    /// Replaces the kernel with its two paths.
    fn assemble(&mut self, merge: Merge, fast: &Function, slow: &Function, cooperation: Cooperation) {
        let copies = Copies::new(merge);
        let position = slow.instructions[0].position;
        let mut new = Builder::like(self.module.kernel(), position).numbered();
        let logical = self.logical_blocks();
        let first_param = new.function.globals.params.len() as u32;
        if merge != Merge::NONE {
            new.globals_mut().params.extend([Param::Scalar(Type::I32); 3]);
        }
        let grid = LogicalGrid::new(&mut new, merge, self.sample.threads, logical, first_param);
        let mut storage = Storage::new(self.module.shared_overlays.clone());

        let body = new.block;
        let fast_path = new.new_block();
        new.block = fast_path;
        let is_whole = grid.is_whole_group(&mut new);
        jam::break_unless(&mut new, is_whole, fast_path);
        let dependence = Dependence::of(self.module, fast, copies);
        let threads = copies.all().map(|copy| grid.constant_thread(&mut new, copy)).collect();
        Jam::new(&mut new, fast, &dependence, &mut storage, &grid, threads).run_as_fast_path(fast_path);
        new.leave(body);
        new.effect(Op::Scope(fast_path));
        in_turn::run_in_turn(&mut new, slow, &mut storage, &grid, cooperation);

        self.module.shared_overlays = storage.into_shared_overlays(&mut new);
        let kernel = new.finish();
        let globals = Arc::clone(&kernel.globals);
        self.module[FunctionId::KERNEL] = kernel;
        self.module.set_globals(globals);
        self.module.is_merged = merge != Merge::NONE;
        let covered = merge.blocks_in_one().map(u64::from);
        self.launch.blocks = Some([0, 1, 2].map(|axis| Interval {
            low: logical[axis].low.div_ceil(covered[axis]),
            high: logical[axis].high.div_ceil(covered[axis]),
        }));
    }

    fn logical_blocks(&self) -> [Interval; 3] {
        copies::AXES.map(|axis| self.launch.blocks_along(axis))
    }
}
