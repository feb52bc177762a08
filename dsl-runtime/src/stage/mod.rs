//! Kernels that are built at run time, and tuning.

mod built;
mod rehearsal;
mod travel;
mod tuner;

pub use built::{Args, BuiltKernel, KernelBuilder};
pub use travel::{quote_from_bytes, quote_names_variable, quote_to_bytes};
pub use tuner::Tuner;
