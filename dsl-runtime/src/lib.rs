//! GPU kernels in ordinary, stable Rust, staged at run time.
#![warn(missing_docs)]

extern crate self as terrane;

// Each module imports only from those above it.
mod error;

mod tree;

mod compiler;

mod report;

mod device;

pub mod memory;

mod launch;

pub use compiler::{Code, Target, cache_dir, llvm_path};
pub use device::{Device, Stream};
pub use error::{Error, ErrorKind, Result};
pub use launch::Grid;
pub use memory::DeviceSlice;

/// What most programs need.
pub mod prelude {
    pub use crate::{Device, DeviceSlice, Grid, Stream};
}

/// What the macros' expansions name. Not part of the public interface.
#[doc(hidden)]
pub mod __private {
    pub use crate::launch::{Arguments, launch};
}
