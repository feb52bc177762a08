//! The twins of num-traits' traits. Each is named `Device` and then the same, and implies the twins of its supertraits.
//!
//! A default method here does what the crate's does, as a user's `impl` gets both. A trait with no code that a kernel
//! runs is implemented for every type that has its supertraits' twins.

mod basic;
mod cast;
mod float;
pub mod functions;
mod integer;
mod operations;

pub use basic::*;
pub use cast::*;
pub use float::*;
pub use integer::*;
pub use operations::*;

/// The traits that have twins here.
pub mod originals {
    pub use ::num_traits::float::FloatCore;
    pub use ::num_traits::ops::overflowing::{OverflowingAdd, OverflowingMul, OverflowingSub};
    pub use ::num_traits::*;
}

/// What each file of this folder uses.
mod common {
    pub use terrane_macros::twin;

    pub use super::originals as original;
    pub use crate::lang::intrinsics::{self as raw, convert};
    pub use crate::lang::number::{Builtin, Int, Operand};
    pub use crate::lang::twins::*;
    pub use crate::tree::DeviceType;

    /// One of the language's own numbers, or a half.
    pub use crate::Scalar as Primitive;

    pub fn is_float<T: Primitive>() -> bool {
        Primitive::cast::<T>(0.5) != T::ZERO
    }
}
