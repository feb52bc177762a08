//! Kernels that are built at run time, and tuning.

mod built;
mod rehearsal;
mod tuner;

pub use built::{Args, BuiltKernel, KernelBuilder};
pub use tuner::Tuner;
