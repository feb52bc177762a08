//! Calls to LLVM's intrinsics and to linked modules.

use terrane_macros::{intrinsic, library};

use crate::tree::DeviceType;

#[intrinsic(CallOutside)]
fn call_outside<R: DeviceType, A: DeviceType>(_name: &str, _arguments: A) -> R {
    super::intrinsics::on_host("a call to LLVM code")
}

/// Calls an LLVM or NVVM intrinsic, or a function of a module that [`link_llvm`](crate::link_llvm) was given.
///
/// The name is a constant, and `arguments` a tuple. Each argument and the result is a number, a `bool`, a raw
/// pointer or a reference that has no length; the result may be `()`. A name that is unknown or that the target
/// lacks, and types that do not match, are errors when the kernel is compiled.
///
/// ```
/// use terrane::call_llvm;
/// use terrane::prelude::*;
///
/// #[kernel]
/// fn multiprocessor(out: &mut [u32]) {
///     // SAFETY: it only reads a register.
///     out[block_idx().x] = unsafe { call_llvm("llvm.nvvm.read.ptx.sreg.smid", ()) };
/// }
/// assert!(multiprocessor::compile(Target::sm(90))?.ptx().contains("%smid"));
/// # Ok::<(), terrane::Error>(())
/// ```
///
/// # Safety
/// The arguments are ones that the function takes. It leaves only valid values, and touches only memory
/// that the caller could.
#[library]
pub unsafe fn call_llvm<R: DeviceType, A: DeviceType>(name: &str, arguments: A) -> R {
    call_outside(name, arguments)
}
