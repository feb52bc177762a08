//! The compiler's entry points. Each takes a source through a bundle, the disk cache, or all the stages.

pub(super) mod cpu;
mod derivative;
mod environment;
pub(super) mod gpu;
mod stages;

pub(crate) use derivative::{interface_of, stores_sum, summarise};
pub(super) use environment::Environment;

use std::panic::{AssertUnwindSafe, catch_unwind};

use super::bundle::{self, Code};
use super::input::settings::dumped_targets;
use super::input::{Request, Sample, Source, Target};
use super::output::{Compiled, GpuCode, HostCode};
use crate::error::{Error, ErrorKind, Result};
use crate::stack;

/// Compiles a kernel for any launch that meets the target's assumptions. Its block is within a GPU's limits.
/// A target that assumes indices in bounds comes with an example.
pub(crate) fn export(source: &Source, target: Target, example: Option<Sample>) -> Result<Code> {
    guarded(|| {
        let compiled = gpu::export(&Environment::new()?, source, target, example)?;
        Code::new(source, target.assumptions, compiled)
    })
}

/// Compiles a kernel for a GPU, or finds it in a bundle or in the disk cache.
pub(crate) fn for_gpu(source: &Source, request: &Request, target: Target) -> Result<Compiled<GpuCode>> {
    guarded(|| {
        bundle::find_or_compile(source, request, target, || {
            gpu::compile(&Environment::new()?, source, request, target)
        })
    })
}

/// Compiles a kernel for a GPU, and replaces what the disk cache holds. For an entry that the driver refused.
pub(crate) fn for_gpu_uncached(
    source: &Source,
    request: &Request,
    target: Target,
) -> Result<Compiled<GpuCode>> {
    guarded(|| gpu::compile(&Environment::new()?.without_cache_reads(), source, request, target))
}

/// Compiles a kernel for this machine's CPU, or finds it in the disk cache, and loads it.
pub(crate) fn for_cpu(source: &Source, request: &Request) -> Result<Compiled<HostCode>> {
    for target in dumped_targets()? {
        let sample = request.sample.as_ref().map(Sample::on_large_gpu);
        for_gpu(source, &Request { sample, ..request.clone() }, target)?;
    }
    guarded(|| cpu::compile(&Environment::new()?, source, request))
}

/// Runs `work` with room for its recursion, and makes an error of a panic.
fn guarded<T>(work: impl FnOnce() -> Result<T>) -> Result<T> {
    let outcome = catch_unwind(AssertUnwindSafe(|| stack::with_room(work)));
    outcome.map_err(|_| Error::new(ErrorKind::Internal, "a bug in Terrane: the compiler panicked"))?
}
