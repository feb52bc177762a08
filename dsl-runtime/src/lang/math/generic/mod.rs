//! The algorithms that both precisions share. This folder is compiled once for each, and takes `Real`,
//! its integer types and its coefficients from the module that includes it.

mod algebraic;
mod arithmetic;
mod error_function;
mod exponential;
mod inverse_trigonometric;
mod logarithm;
mod power;
mod trigonometric;

pub use algebraic::*;
pub use arithmetic::*;
pub use error_function::*;
pub use exponential::*;
pub use inverse_trigonometric::*;
pub use logarithm::*;
pub use power::*;
pub use trigonometric::*;

// Not the method, which a `fast_math` kernel approximates.
pub use crate::lang::intrinsics::sqrt;

use super::*;
