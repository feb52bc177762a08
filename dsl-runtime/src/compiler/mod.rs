//! From a kernel's twin to PTX or machine code. Never touches a device.
//!
//! It reads only `tree`, but for the slopes of the maths functions, which a derivative's lowering takes from `lang`.
//!
//! [`pipeline`] holds the entry points, and runs the stages in order.

pub(crate) mod abi;
mod analysis;
mod bundle;
mod cache;
mod emit;
mod input;
pub(crate) mod ir;
mod layout;
mod llvm;
mod lower;
mod output;
mod passes;
pub(crate) mod patch;
mod pipeline;
#[cfg(test)]
mod tests;

pub(crate) use bundle::names_variable;
pub use bundle::{Bundle, Code};
pub(crate) use cache::Store;
pub use input::Target;
pub use input::settings::cache_dir;
pub(crate) use input::settings::{TuningMode, prints_profile, test_modes, tuning_mode};
pub(crate) use input::{Assumptions, Built, Merge, Plan, Request, Sample, Source, shared_bytes_per_block};
pub(crate) use input::{Derivative, DerivativeMode, SliceRole};
pub(crate) use llvm::delay_exit;
pub use llvm::{link_llvm, llvm_path};
pub(crate) use output::{Compiled, GpuCode, HostCode, Metadata};
pub use output::{Parameter, ParameterKind};
pub(crate) use passes::derivative::{Channel, Extra, Flow, Interface, Length, Port, Refusal, Summary, Usage};
pub(crate) use passes::{Explanation, Guard};
pub(crate) use pipeline::{export, for_cpu, for_gpu, for_gpu_uncached, interface_of, stores_sum, summarise};
