//! GPU kernels in ordinary, stable Rust, staged at run time.
#![warn(missing_docs)]

extern crate self as terrane;

// Each module imports only from those above it.
mod error;

mod tree;

mod compiler;

pub use error::{Error, Result};

/// What most programs need.
pub mod prelude {}

/// What the macros' expansions name. Not part of the public interface.
#[doc(hidden)]
pub mod __private {}
