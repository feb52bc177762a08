//! What a compile starts from: the kernel's source, the GPU and launch that it is for, and the user's settings.

mod assumptions;
mod derivative;
mod plan;
mod reachable;
mod request;
pub(super) mod settings;
mod source;
mod target;

pub(crate) use assumptions::Assumptions;
pub(crate) use derivative::{Derivative, DerivativeMode, SliceRole};
pub(crate) use plan::{Merge, Plan};
pub(super) use reachable::Reachable;
pub(crate) use request::{Request, Sample};
pub(crate) use source::{Built, Source};
pub use target::Target;
pub(crate) use target::{Architecture, shared_bytes_per_block};
