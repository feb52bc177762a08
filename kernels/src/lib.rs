//! The algorithms that GPU programs reach for, written in Terrane. All of them also run on the CPU.
#![warn(missing_docs)]

pub mod block;
pub mod random;

mod check;
mod complex;
mod fft;
mod matmul;

pub use complex::Complex;
pub use fft::Fft;
pub use matmul::{Matmul, MatmulElement, matmul};
