//! Floats: their trait, and their functions built from correctly rounded operations.
//!
//! The few that start from a GPU's approximation do not depend on its error. That makes the results the same on every device, and needs no maths library there.
#![expect(clippy::duplicate_mod, reason = "`generic` is compiled once for each precision")]

pub(super) mod double;
#[warn(missing_docs)]
pub mod fast;
mod float;
#[cfg(feature = "half-2")]
mod half;
pub(super) mod single;
pub(crate) mod slopes;
pub mod special;

pub use float::{Float, FloatConstants};
