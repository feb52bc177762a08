//! The algorithms that GPU programs reach for, written in Terrane. All of them also run on the CPU.
#![warn(missing_docs)]

mod check;
mod matmul;

pub use matmul::{Matmul, MatmulElement, matmul};
mod complex;
mod fft;

pub use complex::Complex;
pub use fft::Fft;
