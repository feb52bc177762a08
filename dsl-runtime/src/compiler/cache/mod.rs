//! The disk cache of compiled kernels. It has two levels, which share one [`Store`].
//!
//! - [`KernelCache`] is keyed by the program's build and the kernel's source. A hit skips the whole compiler.
//! - LLVM's output is keyed by its input. A hit skips only LLVM, but it also serves a program that was built again.

mod kernels;
mod key;
mod store;

pub(super) use kernels::KernelCache;
pub(super) use key::llvm_key;
pub(crate) use store::Store;
