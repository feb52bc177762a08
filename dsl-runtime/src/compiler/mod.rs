//! From a kernel's twin to PTX or machine code. Reads only `tree`, and never touches a device.

pub(crate) mod abi;
mod analysis;
mod bundle;
mod cache;
mod code;
mod emit;
mod export;
mod input;
pub(crate) mod ir;
mod layout;
mod linked;
mod llvm;
mod lower;
mod passes;
mod patch;
mod pipeline;
#[cfg(test)]
mod tests;
mod thread;

pub use bundle::Bundle;
pub(crate) use bundle::names_variable;
pub(crate) use cache::Note;
pub(crate) use code::{GpuCode, HostCode};
pub use export::{Code, Parameter, ParameterKind};
pub use input::Target;
pub use input::settings::cache_dir;
pub(crate) use input::{Built, Source};
pub use linked::link_llvm;
pub(crate) use passes::Guard;

use crate::error::Result;
use crate::tree::{Body, Quote};
use abi::Variant;
use pipeline::Reuse;
use std::path::PathBuf;
use thread::on_big_stack;

/// Compiles a kernel for reading, to fit any launch.
pub fn compile(body: Body, shaping: Vec<(usize, Quote)>, target: Target) -> Result<Code> {
    compile_source(&Source::written(body, shaping), target)
}

pub(crate) fn compile_source(source: &Source, target: Target) -> Result<Code> {
    on_big_stack(|| {
        let lowered = lower::lower(source, lower::Options::new(Some(target)))?;
        let wanted = bundle::Wanted::new(bundle::Fingerprints::of(source), &lowered);
        let kernel = lowered.module;
        let parameters = export::parameters(&kernel);
        let (code, nvvm_ir) = pipeline::gpu(kernel, Variant::default(), target, Reuse::Allowed)?;
        Ok(Code { nvvm_ir, parameters, entry: bundle::Entry::new(source, &wanted, code), wanted })
    })
}

/// Compiles a kernel for a GPU, or finds it in a bundle or in the disk cache.
pub(crate) fn gpu(source: &Source, variant: Variant, target: Target) -> Result<GpuCode> {
    on_big_stack(|| bundle::or_compile(source, target, || ptx(source, variant, target, Reuse::Allowed)))
}

/// As [`gpu`], but replaces what the disk cache holds. For an entry that the driver refused.
pub(crate) fn gpu_afresh(source: &Source, variant: Variant, target: Target) -> Result<GpuCode> {
    on_big_stack(|| ptx(source, variant, target, Reuse::Refused))
}

fn ptx(source: &Source, variant: Variant, target: Target, reuse: Reuse) -> Result<GpuCode> {
    Ok(pipeline::gpu(
        lower::lower(source, lower::Options::new(Some(target)))?.module,
        variant,
        target,
        reuse,
    )?
    .0)
}

/// Compiles a kernel for this machine's CPU, and loads it.
pub(crate) fn host(source: &Source, variant: Variant) -> Result<HostCode> {
    for target in input::settings::dumped_targets()? {
        gpu(source, variant, target)?;
    }
    let outlining = if input::settings::test_modes()?.split {
        lower::Outlining::Eagerly
    } else {
        lower::Outlining::WhereItPays
    };
    let options = lower::Options { is_checked: variant.checked, outlining, target: None };
    on_big_stack(|| pipeline::host(lower::lower(source, options)?.module, variant))
}

/// The LLVM library that compiles kernels. Loads it, if that has not happened yet.
pub fn llvm_path() -> Result<PathBuf> {
    Ok(llvm::Llvm::get()?.path().to_owned())
}
