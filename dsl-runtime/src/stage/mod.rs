//! Kernels that are built at run time, tuning, and bundles.

mod built;

pub use built::{Args, BuiltKernel, KernelBuilder};
