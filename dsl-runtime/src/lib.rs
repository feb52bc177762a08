//! GPU kernels in ordinary, stable Rust, staged at run time.
#![warn(missing_docs)]

extern crate self as terrane;

// Each module imports only from those above it.
mod error;

mod sync;

mod tree;

mod compiler;

mod report;

mod backend;

mod device;

pub mod memory;

mod launch;

pub mod extend;

pub use backend::Properties;
pub use compiler::{Code, Target, cache_dir, llvm_path};
pub use device::{Device, Event, Graph, Stream};
pub use error::{Error, ErrorKind, Fault, Result};
pub use launch::{Extent, Grid};
pub use memory::{Buffer, DeviceSlice};

/// What most programs need.
pub mod prelude {
    pub use crate::memory::{DeviceAllocator, GrowingAllocator, ManagedAllocator, PinnedAllocator};
    pub use crate::{Buffer, Device, DeviceSlice, Grid, Stream, Target};
}

/// What the macros' expansions name. Not part of the public interface.
#[doc(hidden)]
pub mod __private {
    pub use crate::launch::{Arguments, launch};
}
