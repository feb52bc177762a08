//! Runs the passes that arrange a kernel's code for a launch on a GPU.

use super::fill::Fill;
use super::gpu::{coalesce, quotients, strides};
use super::memory::{accumulate, forward};
use super::merge::{Choice, Merger, relies_on_schedule};
use super::{Passes, limits, specialise};
use crate::compiler::analysis::Launch;
use crate::compiler::input::{Merge, Plan, Sample};
use crate::compiler::ir::{Function, FunctionId, Op};
use crate::error::Result;

/// A larger kernel would take too long to compile again and again.
const MOST_TUNED_INSTRUCTIONS: usize = 20_000;
const MOST_UNROLL_SCALE: i8 = 4;

impl Passes<'_> {
    fn on_kernel(&mut self, name: &str, pass: impl FnOnce(&Function, &Launch) -> Function) -> Result<()> {
        self.module[FunctionId::KERNEL] = pass(self.module.kernel(), &self.launch);
        self.finish(name)
    }

    pub(super) fn specialise(&mut self, sample: &Sample, plan: Option<&Plan>) -> Result<()> {
        // How many blocks run at once depends on the registers, which must then be what `resources` says.
        if relies_on_schedule(&self.module) || self.module.size() > MOST_TUNED_INSTRUCTIONS {
            return Ok(());
        }
        if self.module.demands.tiles.is_some() {
            return Ok(());
        }
        self.fill = Fill::ask(&mut self.questions);
        if self.fill <= Fill::Sparse {
            self.launch.allow_registers(sample);
        }
        if self.fill > Fill::Sparse || self.modes.merge.is_some() {
            let written = limits::shared_bytes(&self.module);
            let is_fixed = specialise::fix_dynamic_shared(&mut self.module, &mut self.questions);
            self.explanation.written_shared_bytes = is_fixed.map(|()| written);
        }
        let words = specialise::words(&self.module);
        let mut plan = Plan { merge: Merge::NONE, ..plan.cloned().unwrap_or_default() };
        if self.modes.constants {
            plan.constants.clone_from(&words);
            plan.has_constant_grid = true;
        }
        specialise::specialise(&mut self.module, &mut plan, &mut self.launch, &mut self.questions);
        self.launch.unroll_scale = plan.unroll_scale.clamp(-MOST_UNROLL_SCALE, MOST_UNROLL_SCALE);
        // More loads in flight need more registers than the assembler would take by itself.
        if self.launch.unroll_scale > 0 {
            self.launch.resident_blocks = Some(sample.sparse_blocks_per_multiprocessor());
        }
        self.explanation.is_tunable = true;
        self.explanation.has_loops = self.module.any_op(|op| matches!(op, Op::Loop(..)));
        self.explanation.words = words;
        let is_changed = !plan.constants.is_empty();
        self.explanation.plan = plan;
        self.finish("specialise")?;
        if is_changed { self.clean_up() } else { Ok(()) }
    }

    pub(super) fn merge(&mut self, sample: &Sample, plan: Option<&Plan>) -> Result<()> {
        if self.explanation.is_tunable {
            self.on_kernel("accumulate", |kernel, _| accumulate::promote_accumulators(kernel))?;
            self.clean_up()?;
            self.use_live_lanes()?;
        }
        let gains_by_alignment = match self.fill {
            Fill::Tiny => self.modes.merge.is_some(),
            Fill::Sparse => self.explanation.has_loops || self.modes.merge.is_some(),
            Fill::Filled => true,
        };
        if self.explanation.is_tunable && gains_by_alignment {
            strides::ask_about_strides(self.module.kernel(), &mut self.launch, &mut self.questions);
        }
        let written = limits::shared_bytes(&self.module);
        let choice = match (self.modes.merge, plan) {
            (Some(merge), _) => Choice::Forced(merge),
            (None, Some(plan)) => Choice::Plan(plan.merge),
            (None, None) => Choice::Model,
        };
        let Self { module, launch, questions, explanation, modes, .. } = self;
        let merger = Merger { module, launch, questions, explanation, sample, audits: modes.audit };
        if !merger.run(choice) {
            return Ok(());
        }
        self.finish("merge")?;
        if self.module.is_merged {
            self.explanation.written_shared_bytes.get_or_insert(written);
        }
        self.fold_ranges()?;
        self.on_kernel("quotients", quotients::share_quotients)?;
        self.on_kernel("forward", |kernel, _| forward::forward_loads(kernel))?;
        self.join_accesses()?;
        self.clean_up()
    }

    pub(super) fn join_accesses(&mut self) -> Result<()> {
        let audits = self.modes.audit;
        self.on_kernel("coalesce", |kernel, launch| coalesce::coalesce(kernel, launch, audits))?;
        self.on_kernel("forward", |kernel, _| forward::forward_loads(kernel))?;
        self.remove_dead()
    }
}
