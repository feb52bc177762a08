//! The algorithms that GPU programs reach for, written in Terrane. All of them also run on the CPU.
//!
//! ```
//! use terrane::prelude::*;
//! use terrane_kernels::{inclusive_scan, sort, sum};
//!
//! let device = Device::open()?;
//! let (mut x, mut y) = (device.upload(&[3u32, 1, 4, 1])?, device.zeros(4)?);
//! sort(&device, &mut x)?;
//! inclusive_scan(&device, &x, &mut y, 0, &expr!(|a: u32, b: u32| a + b))?;
//! assert_eq!(y.to_vec()?, [1, 2, 5, 9]);
//! assert_eq!(sum(&device, &x)?, 9);
//! # Ok::<(), terrane::Error>(())
//! ```
//!
//! | For | See |
//! |---|---|
//! | Functions of each element | [`map()`], [`zip_map()`] |
//! | Reductions | [`reduce()`], [`map_reduce()`], [`reduce_rows()`], [`sum()`], [`dot()`], [`arg_max()`] |
//! | Scans and selection | [`inclusive_scan()`], [`exclusive_scan()`], [`select()`] |
//! | Ordering and counting | [`sort()`], [`sort_by_key()`], [`histogram()`] |
//! | Matrices | [`matmul()`], [`transpose()`] |
//! | Each row of a matrix | [`softmax()`], [`layer_norm()`], [`rms_norm()`], [`arg_max_rows()`], [`top_k()`] |
//! | Attention | [`Attention`] |
//! | Fourier transforms | [`Fft`] |
//! | Your own kernels | [`block`], [`random`] |
//!
//! # Conventions
//!
//! A function takes the device or stream, the shape, the inputs, the outputs, and then the operators, which
//! are [quotes](terrane::expr!). Matrices are row-major. Slices may be empty, or views at any offset.
//!
//! Work is queued. A function that returns a value waits for it; its `_into` form leaves it on the device.
//!
//! # Gradients
//!
//! A [`Tape`](terrane::Tape) differentiates the maps, sums, scans of sums, softmax, norms, transpose and matrix
//! products of `f32` and `f64`. The gradient of any other function is right, or an error.
//!
//! # Errors
//!
//! Lengths that do not fit each other are an [`InvalidInput`](terrane::ErrorKind::InvalidInput) error that
//! gives both, and nothing is written. A fault in an operator, such as an overflow, is reported when the host
//! next waits, and poisons the outputs.
#![warn(missing_docs)]
#![allow(
    clippy::needless_range_loop,
    reason = "a loop over a count unrolls, which keeps its arrays in registers"
)]
#![allow(clippy::type_complexity, reason = "a quote's signature reads best in full")]

pub mod block;
pub mod random;

mod attention;
mod chain;
mod check;
mod complex;
mod fft;
mod histogram;
mod map;
mod matmul;
mod norm;
mod number;
mod reduce;
mod rule;
mod scan;
mod select;
mod share;
mod softmax;
mod sort;
mod team;
mod tiles;
mod top_k;
mod transpose;

pub use attention::{Attention, AttentionElement, HeadStrides};
pub use complex::Complex;
pub use fft::Fft;
pub use histogram::histogram;
pub use map::{map, map_in_place, zip_map, zip_map_in_place};
pub use matmul::{Matmul, MatmulElement, MatmulInput, matmul};
pub use norm::{layer_norm, rms_norm};
pub use reduce::{arg_max, arg_max_into, arg_max_rows};
pub use reduce::{dot, dot_into, max, max_into, min, min_into, sum, sum_into};
pub use reduce::{map_reduce, map_reduce_into, reduce, reduce_columns, reduce_into, reduce_rows};
pub use scan::{exclusive_scan, inclusive_scan};
pub use select::{select, select_into};
pub use softmax::softmax;
pub use sort::{SortKey, sort, sort_by_key};
pub use top_k::top_k;
pub use transpose::transpose;
