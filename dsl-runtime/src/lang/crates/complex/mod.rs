//! num-complex's `Complex<T>`, for any `T` whose number traits are device code.

mod algebra;
mod elementary;
mod operators;

use ::num_complex::Complex;
use terrane_macros::foreign;

#[foreign]
#[derive(Clone, PartialEq)]
struct Complex<T> {
    re: T,
    im: T,
}

pub mod methods {
    pub use super::algebra::{
        ComplexClasses as _, ComplexNew as _, ComplexNorm as _, ComplexOfNum as _, ComplexOfSigned as _,
    };
    pub use super::elementary::{ComplexBases as _, ComplexOfFloat as _};
}

/// The twins of the crate's free functions.
pub mod functions {
    use super::common::*;

    #[twin]
    pub fn c32<T: DeviceInto<f32>>(re: T, im: T) -> Complex<f32> {
        Complex { re: T::into(re), im: T::into(im) }
    }

    #[twin]
    pub fn c64<T: DeviceInto<f64>>(re: T, im: T) -> Complex<f64> {
        Complex { re: T::into(re), im: T::into(im) }
    }
}

/// What each file of this folder uses.
mod common {
    pub use ::num_complex::Complex;
    pub use terrane_macros::twin;

    pub use crate::lang::crates::num_traits::*;
    pub use crate::lang::intrinsics::convert;
    pub use crate::lang::twins::*;

    /// What arithmetic asks of the parts.
    pub trait Part: DeviceNum + Clone {}

    impl<T: DeviceNum + Clone> Part for T {}

    /// A part that has a negative.
    pub trait SignedPart: Part + std::ops::Neg<Output = Self> + DeviceNeg {}

    impl<T: Part + std::ops::Neg<Output = T> + DeviceNeg> SignedPart for T {}
}
