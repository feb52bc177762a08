//! What the host asks about a kernel's derivatives before it launches them. None of it needs LLVM.

use super::guarded;
use crate::compiler::input::{Derivative, Source, Target};
use crate::compiler::lower::{self, Lowered, Outlining};
use crate::compiler::passes::derivative::{self, Interface, Summary};
use crate::error::Result;

/// `target` is absent for the CPU, here and below.
fn lower_kernel(source: &Source, target: Option<Target>) -> Result<Lowered> {
    let options =
        lower::Options { target, outlining: Outlining::Never, is_checked: false, is_for_derivative: true };
    lower::lower(source, options)
}

/// A derivative of the source's kernel, in place of what the lowering gives.
pub(super) fn lower_derivative(
    source: &Source,
    wanted: &Derivative,
    target: Option<Target>,
    uses_warps: bool,
) -> Result<(Lowered, Interface)> {
    let lowered = lower_kernel(source, target)?;
    let (module, interface) = derivative::differentiate(lowered.module, &lowered.floats, wanted, uses_warps)?;
    Ok((Lowered { module, ..lowered }, interface))
}

pub(crate) fn summarise(source: &Source, launch: &Derivative, target: Option<Target>) -> Result<Summary> {
    guarded(|| {
        let lowered = lower_kernel(source, target)?;
        derivative::summarise(lowered.module, &lowered.floats, launch)
    })
}

pub(crate) fn interface_of(
    source: &Source,
    wanted: &Derivative,
    target: Option<Target>,
) -> Result<Interface> {
    guarded(|| Ok(lower_derivative(source, wanted, target, false)?.1))
}

/// Whether a kernel does nothing but store the sum of its two float parameters.
pub(crate) fn stores_sum(source: &Source) -> bool {
    guarded(|| Ok(derivative::stores_sum(lower_kernel(source, None)?.module))).unwrap_or(false)
}
