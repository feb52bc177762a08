//! From a kernel's twin to PTX or machine code. Reads only `tree`, and never touches a device.

pub(crate) mod abi;
mod code;
pub(crate) mod ir;
mod lower;
pub(crate) mod site;
mod target;

pub use code::Code;
pub(crate) use code::{GpuCode, HostCode};
pub use target::Target;

use crate::error::{Error, ErrorKind, Result};
use crate::tree::Body;
use abi::Variant;
use std::path::PathBuf;

/// Everything that shapes a kernel's code, before a launch is known.
#[derive(Clone)]
pub(crate) struct Source {
    pub body: Body,
}

fn unfinished<T>() -> Result<T> {
    Err(Error::new(ErrorKind::Internal, "the compiler cannot emit code yet"))
}

/// Compiles a kernel for reading, to fit any launch.
pub fn compile(_body: Body, _target: Target) -> Result<Code> {
    unfinished()
}

/// Compiles a kernel for a GPU, or finds it in the disk cache.
pub(crate) fn gpu(_source: &Source, _variant: Variant, _target: Target) -> Result<GpuCode> {
    unfinished()
}

/// As [`gpu`], but replaces what the disk cache holds. For an entry that the driver refused.
pub(crate) fn gpu_afresh(_source: &Source, _variant: Variant, _target: Target) -> Result<GpuCode> {
    unfinished()
}

/// Compiles a kernel for this machine's CPU, and loads it.
pub(crate) fn host(_source: &Source, _variant: Variant) -> Result<HostCode> {
    unfinished()
}

/// The LLVM library that compiles kernels. Loads it, if that has not happened yet.
pub fn llvm_path() -> Result<PathBuf> {
    unfinished()
}

/// The folder that holds compiled kernels between runs, or `None` if there is no disk cache.
pub fn cache_dir() -> Result<Option<PathBuf>> {
    unfinished()
}
