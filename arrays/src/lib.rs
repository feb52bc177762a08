//! Deferred arrays that fuse into Terrane kernels.
#![warn(missing_docs)]

mod op;
mod report;

pub use report::{Launch, Operation, Statistics};
