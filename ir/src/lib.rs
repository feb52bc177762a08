//! What `terrane` and `terrane-build` agree on. It is no public interface: depend on those instead.
//!
//! That is the scalar part of Terrane's IR, and the [`program`] into which `terrane-build` translates a function
//! of an included module.

pub mod evaluate;
pub mod message;
mod operations;
pub mod program;
mod scalar;

pub use operations::{Binary, Cast, Compare, Overflow};
pub use scalar::{Extent, Type};
