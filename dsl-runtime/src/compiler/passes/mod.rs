//! From the lowering's IR to the emitter's.
//!
//! LLVM does the general optimising. These passes do what it cannot: they use what is known of the
//! launch, take bounds checks out of hot code, and map a block of threads onto a CPU.

mod dead;
mod poll;
mod promote;
mod regions;
mod rewrite;
mod simplify;
mod threads;

use super::abi::Variant;
use super::analysis::{Launch, Ranges};
use super::ir::Kernel;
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
}

pub(super) fn optimise(kernel: Kernel, variant: Variant, processor: Processor) -> Result<Optimised> {
    let launch = Launch { variant, small_params: Vec::new() };
    let mut kernel = tidy(checked(kernel, "lowering")?)?;
    kernel = tidy(fold_ranges(&kernel, &launch)?)?;
    poll::insert_polls(&mut kernel);
    if processor == Processor::Cpu {
        kernel = threads::loop_over_threads(kernel);
    }
    dead::remove_dead(&mut kernel);
    Ok(Optimised { kernel: checked(kernel, "the last pass")?, launch })
}

fn checked(kernel: Kernel, stage: &str) -> Result<Kernel> {
    if cfg!(debug_assertions) {
        kernel.verify(stage)?;
    }
    Ok(kernel)
}

/// Promotes and simplifies until that stops paying.
fn tidy(mut kernel: Kernel) -> Result<Kernel> {
    promote::promote(&mut kernel);
    let mut size = kernel.size(kernel.body);
    for _ in 0..MOST_ROUNDS {
        kernel = checked(simplify::simplify(&kernel, None), "simplifying")?;
        dead::remove_dead(&mut kernel);
        let before = std::mem::replace(&mut size, kernel.size(kernel.body));
        if !promote::promote(&mut kernel) && size >= before {
            break;
        }
    }
    Ok(kernel)
}

fn fold_ranges(kernel: &Kernel, launch: &Launch) -> Result<Kernel> {
    checked(simplify::simplify(kernel, Some(&Ranges::of(kernel, launch))), "folding ranges")
}
