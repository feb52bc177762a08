//! What a compile starts from: the kernel's source, the GPU that it is for, and the user's settings.

mod reachable;
pub(super) mod settings;
mod source;
mod target;

pub(super) use reachable::Reachable;
pub(crate) use source::{Built, Source};
pub(crate) use target::Architecture;
pub use target::Target;
