//! From the lowering's IR to the emitter's.
//!
//! LLVM does the general optimising. These passes do what it cannot: they use what is known of the
//! launch, take bounds checks out of hot code, and map a block of threads onto a CPU.

mod audit;
mod dead;
mod guard;
mod hoist;
pub(super) mod limits;
mod narrow;
mod poll;
mod promote;
mod prove;
mod regions;
mod rewrite;
mod simplify;
mod threads;
mod together;
mod unroll;
mod version;
mod yields;

pub(crate) use guard::Guard;

use super::abi::Variant;
use super::analysis::{Launch, Ranges};
use super::input::settings::TestModes;
use super::ir::{Basis, Kernel};
use crate::error::Result;

/// Each round can see through one more level of references to references.
const MOST_ROUNDS: usize = 16;

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Processor {
    Gpu,
    Cpu,
}

pub(super) struct Optimised {
    pub kernel: Kernel,
    pub launch: Launch,
    pub guard: Guard,
    pub modes: TestModes,
}

pub(super) fn optimise(
    kernel: Kernel,
    variant: Variant,
    processor: Processor,
    modes: TestModes,
) -> Result<Optimised> {
    let mut launch = Launch { variant, small_params: Vec::new() };
    let mut kernel = tidy(checked(kernel, "lowering")?, variant)?;
    kernel = fold_ranges(&kernel, &launch, modes)?;
    let mut guard = Guard::default();
    if variant.optimistic {
        guard = hoist::hoist_checks(&mut kernel, &mut launch);
        if modes.audit {
            audit::audit_assumptions(&mut kernel, Basis::LaunchGuard);
        }
        kernel = fold_ranges(&kernel, &launch, modes)?;
    }
    if !variant.checked
        && let Some(mut versioned) = version::version_loops(&kernel, || Ranges::of(&kernel, &launch))
    {
        if modes.audit {
            audit::audit_assumptions(&mut versioned, Basis::LoopGuard);
        }
        kernel = fold_ranges(&checked(versioned, "versioning")?, &launch, modes)?;
    }
    poll::insert_polls(&mut kernel);
    if processor == Processor::Gpu || modes.gpu_passes {
        together::refuse_contained_waits(&kernel)?;
        together::require_whole_warps(&mut kernel);
        unroll::suggest_unrolling(&mut kernel);
        kernel = narrow::narrow(&kernel, &Ranges::of(&kernel, &launch), modes.audit);
        dead::remove_dead(&mut kernel, variant.checked);
    }
    audit::enforce_audits(&mut kernel);
    if processor == Processor::Cpu {
        kernel = threads::loop_over_threads(kernel, variant.checked);
        dead::remove_dead(&mut kernel, variant.checked);
    }
    Ok(Optimised { kernel: checked(kernel, "the last pass")?, launch, guard, modes })
}

fn checked(kernel: Kernel, stage: &str) -> Result<Kernel> {
    if cfg!(debug_assertions) {
        kernel.verify(stage)?;
    }
    Ok(kernel)
}

/// Promotes and simplifies until that stops paying.
fn tidy(mut kernel: Kernel, variant: Variant) -> Result<Kernel> {
    promote::promote(&mut kernel, variant.checked);
    let mut size = kernel.size(kernel.body);
    for _ in 0..MOST_ROUNDS {
        kernel = checked(simplify::simplify(&kernel, None, false), "simplifying")?;
        dead::remove_dead(&mut kernel, variant.checked);
        let before = std::mem::replace(&mut size, kernel.size(kernel.body));
        if !promote::promote(&mut kernel, variant.checked) && size + size / 64 >= before {
            break;
        }
    }
    Ok(kernel)
}

fn fold_ranges(kernel: &Kernel, launch: &Launch, modes: TestModes) -> Result<Kernel> {
    let folded = simplify::simplify(kernel, Some(&Ranges::of(kernel, launch)), modes.audit);
    tidy(checked(folded, "folding ranges")?, launch.variant)
}
