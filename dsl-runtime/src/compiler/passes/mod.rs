//! From the lowering's IR to the emitter's.
//!
//! LLVM does the general optimising. These passes do what it cannot: they lay out memory, use what is known of
//! the launch, take bounds checks out of hot code, and map a block of threads onto a CPU.

mod adapt;
mod audit;
mod calls;
mod checks;
mod cleanup;
mod cpu;
pub(super) mod derivative;
mod entry_test;
mod explanation;
mod fill;
mod gpu;
mod guard;
pub(super) mod limits;
mod memory;
mod merge;
mod poll;
mod questions;
mod rewrite;
mod specialise;
mod tiles;

pub(super) use entry_test::test_guard_at_entry;
pub(crate) use explanation::{Explanation, Obstacle};
pub(crate) use guard::{Guard, Step};

use super::analysis::{Analyses, Launch, Ranges};
use super::input::Request;
use super::input::settings::TestModes;
use super::ir::{Basis, Function, FunctionId, Module};
use crate::error::Result;
use calls::{recursion, split, summarise};
use checks::{hoist, version};
use cleanup::{dead, promote, simplify};
use fill::Fill;
use gpu::{live_lanes, narrow, unroll, whole_warps};
use questions::Questions;

/// Each round of cleaning up can see through one more level of references to references.
const MOST_ROUNDS: usize = 16;

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Processor {
    Gpu,
    Cpu,
}

pub(super) struct Optimised {
    pub module: Module,
    pub launch: Launch,
    pub guard: Guard,
    pub explanation: Explanation,
    pub modes: TestModes,
    /// Whether LLVM is to run its own passes.
    pub needs_llvm_passes: bool,
}

/// Is shown the module after each pass, with the pass's name.
pub(super) type Observer<'a> = &'a mut dyn FnMut(&str, &Module);

pub(super) fn optimise(
    module: Module,
    request: &Request,
    processor: Processor,
    modes: TestModes,
    observer: Observer,
) -> Result<Optimised> {
    let variant = request.variant;
    let has_register_limit = module.demands.bounds.max_registers.is_some();
    let launch = Launch { variant, has_register_limit, ..Launch::default() };
    let questions = Questions::new(request.sample.as_ref());
    let explanation = Explanation::default();
    let mut passes = Passes { module, launch, questions, fill: Fill::Filled, explanation, modes, observer };
    let is_for_gpu = processor == Processor::Gpu || modes.gpu_passes;
    passes.finish("lower")?;
    let has_tiles = passes.module.demands.tiles.is_some();
    tiles::memory::fit_rings(&mut passes.module, variant)?;
    passes.clean_up()?;
    if has_tiles {
        tiles::uniform::require_uniform(&mut passes.module)?;
        passes.finish("uniform")?;
    }
    passes.lay_out_memory()?;
    let sample = request.sample.as_ref().filter(|_| is_for_gpu && variant.adapts);
    if let Some(sample) = sample {
        passes.specialise(sample, request.plan.as_ref())?;
    }
    passes.hoist_checks()?;
    if let Some(sample) = sample {
        passes.merge(sample, request.plan.as_ref())?;
    }
    passes.version_loops()?;
    if is_for_gpu && !variant.checked {
        passes.use_live_lanes()?;
    }
    passes.on_module("poll", poll::insert_polls)?;
    if has_tiles {
        passes.on_module("guards", tiles::guards::insert_guards)?;
        passes.on_module("turns", tiles::turns::take_turns)?;
    }
    if is_for_gpu {
        passes.prepare_for_gpu()?;
    }
    audit::enforce_audits(&mut passes.module);
    limits::check_optimised(&passes.module)?;
    // The checker would not know the bounds of an array that is passed between the parts of a function. Its calls
    // take most of a checked kernel's time anyway, so LLVM just leaves a large one as it is.
    let is_too_large = variant.checked && passes.module.functions.iter().any(split::is_too_large_for_cpu);
    // A GPU would pass tiles between the parts in local memory.
    let has_tiles_on_gpu = has_tiles && processor == Processor::Gpu;
    if !variant.checked && !has_tiles_on_gpu {
        passes.on_module("split", |module| split::split_large_functions(module, processor, modes.split))?;
    }
    if processor == Processor::Cpu {
        passes.prepare_for_cpu()?;
    }
    let Passes { mut module, launch, questions, explanation, .. } = passes;
    summarise::summarise_calls(&mut module);
    module.verify("the last pass")?;
    // An audit tests Terrane's passes, and on the CPU LLVM's would take most of its time.
    let is_audit_on_cpu = modes.audit && processor == Processor::Cpu;
    let needs_llvm_passes = !is_too_large && !is_audit_on_cpu;
    Ok(Optimised { module, launch, guard: questions.into_guard(), explanation, modes, needs_llvm_passes })
}

struct Passes<'a> {
    module: Module,
    launch: Launch,
    questions: Questions<'a>,
    fill: Fill,
    explanation: Explanation,
    modes: TestModes,
    observer: Observer<'a>,
}

impl Passes<'_> {
    /// Verifies the module in a debug build, and shows it to the observer.
    fn finish(&mut self, name: &str) -> Result<()> {
        if cfg!(debug_assertions) {
            self.module.verify(name)?;
        }
        (self.observer)(name, &self.module);
        Ok(())
    }

    /// Runs a pass that relies on the effects of calls.
    fn on_module(&mut self, name: &str, pass: impl FnOnce(&mut Module)) -> Result<()> {
        summarise::summarise_calls(&mut self.module);
        pass(&mut self.module);
        self.finish(name)
    }

    fn on_functions(&mut self, name: &str, mut pass: impl FnMut(&mut Function, &Launch)) -> Result<()> {
        for function in &mut self.module.functions {
            pass(function, &self.launch);
        }
        self.finish(name)
    }

    /// Promotes, simplifies and removes dead code until that stops paying.
    fn clean_up(&mut self) -> Result<()> {
        let mut size = self.module.size();
        self.promote()?;
        for _ in 0..MOST_ROUNDS {
            self.on_functions("simplify", |function, _| {
                *function = simplify::simplify(function, None, false);
            })?;
            self.remove_dead()?;
            let before = size;
            size = self.module.size();
            let has_shrunk = size + size / 64 < before;
            let has_promoted = self.promote()?;
            if !has_promoted && !has_shrunk {
                break;
            }
        }
        Ok(())
    }

    /// Returns whether anything was promoted.
    fn promote(&mut self) -> Result<bool> {
        let mut is_any = false;
        self.on_functions("promote", |function, launch| {
            is_any |= promote::promote(function, launch.variant.checked);
        })?;
        Ok(is_any)
    }

    fn remove_dead(&mut self) -> Result<()> {
        self.on_functions("dead", |function, launch| dead::remove_dead(function, launch.variant.checked))
    }

    /// This comes before anything that depends on the launch, so that all launches need the same memory.
    fn lay_out_memory(&mut self) -> Result<()> {
        let is_checked = self.launch.variant.checked;
        summarise::summarise_calls(&mut self.module);
        self.on_functions("copies", |function, _| memory::copies::remove_temporaries(function, is_checked))?;
        self.on_functions("local", |function, _| memory::local::reuse_local_memory(function))?;
        let has_recursion = recursion::remove_recursion(&mut self.module)?;
        self.module.functions.iter_mut().for_each(memory::local::remove_lifetime_starts);
        if has_recursion {
            self.finish("recursion")?;
            self.clean_up()?;
        }
        self.on_module("shared", |module| memory::shared::reuse_shared_memory(module, is_checked))
    }

    fn hoist_checks(&mut self) -> Result<()> {
        self.fold_ranges()?;
        if self.launch.variant.optimistic {
            hoist::hoist_checks(&mut self.module[FunctionId::KERNEL], &mut self.launch, &mut self.questions);
            self.finish("hoist")?;
            self.audit_assumptions(Basis::LaunchGuard);
            self.fold_ranges()?;
        }
        self.explanation.checks = explanation::checks(&self.module);
        Ok(())
    }

    fn version_loops(&mut self) -> Result<()> {
        if !self.launch.variant.checked {
            let mut is_any = false;
            self.on_functions("version", |function, launch| {
                is_any |= version::version_loops(function, launch);
            })?;
            if is_any {
                self.audit_assumptions(Basis::LoopGuard);
                self.fold_ranges()?;
            }
        }
        Ok(())
    }

    /// This comes after the checks have been moved, as one that stays can end a single lane.
    fn use_live_lanes(&mut self) -> Result<()> {
        let audits = self.modes.audit;
        summarise::summarise_calls(&mut self.module);
        if live_lanes::fold_ballots(&mut self.module[FunctionId::KERNEL], &self.launch, audits) {
            self.finish("ballots")?;
            self.clean_up()?;
        }
        if live_lanes::widen_masks(&mut self.module[FunctionId::KERNEL], &self.launch) {
            self.finish("masks")?;
            self.remove_dead()?;
        }
        Ok(())
    }

    fn audit_assumptions(&mut self, basis: Basis) {
        if self.modes.audit {
            for function in &mut self.module.functions {
                audit::audit_assumptions(function, basis);
            }
        }
    }

    fn fold_ranges(&mut self) -> Result<()> {
        let audits = self.modes.audit;
        self.on_functions("ranges", |function, launch| {
            let ranges = Ranges::of(&Analyses::of(function), launch);
            *function = simplify::simplify(function, Some(&ranges), audits);
        })?;
        self.clean_up()
    }

    fn prepare_for_gpu(&mut self) -> Result<()> {
        let audits = self.modes.audit;
        whole_warps::refuse_contained_waits(&self.module)?;
        self.on_module("whole_warps", whole_warps::require_whole_warps)?;
        self.unroll("unroll_wholly", unroll::unroll_wholly)?;
        self.unroll("unroll_partly", unroll::unroll_partly)?;
        if self.explanation.is_tunable {
            self.join_accesses()?;
        }
        self.on_functions("narrow", |function, launch| {
            let ranges = Ranges::of(&Analyses::of(function), launch);
            *function = narrow::narrow(function, &ranges, audits);
        })?;
        self.remove_dead()
    }

    /// The checker would take a load that is made ahead of its round for the program's own.
    fn unroll(&mut self, name: &str, pass: fn(&mut Function, &Launch, bool) -> bool) -> Result<()> {
        let audits = self.modes.audit;
        let mut is_any = false;
        if !self.launch.variant.checked {
            self.on_functions(name, |function, launch| is_any |= pass(function, launch, audits))?;
        }
        if is_any {
            self.clean_up()?;
            self.fold_ranges()?;
        }
        Ok(())
    }

    fn prepare_for_cpu(&mut self) -> Result<()> {
        let is_checked = self.launch.variant.checked;
        self.on_module("yields", |module| cpu::yields::insert_yields(module, is_checked))?;
        summarise::summarise_calls(&mut self.module);
        self.on_functions("threads", |function, _| cpu::threads::loop_over_threads(function, is_checked))?;
        self.remove_dead()
    }
}
