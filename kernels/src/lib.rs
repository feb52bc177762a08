//! The algorithms that GPU programs reach for, written in Terrane. All of them also run on the CPU.
#![warn(missing_docs)]

pub mod block;
pub mod random;

mod check;
mod complex;
mod fft;
mod histogram;
mod map;
mod matmul;
mod reduce;
mod scan;
mod select;
mod softmax;
mod sort;
mod team;
mod transpose;

pub use complex::Complex;
pub use fft::Fft;
pub use histogram::histogram;
pub use map::{map, map_in_place, zip_map, zip_map_in_place};
pub use matmul::{Matmul, MatmulElement, matmul};
pub use reduce::{arg_max, arg_max_into, dot, dot_into, max, max_into, min, min_into, sum, sum_into};
pub use reduce::{map_reduce, map_reduce_into, reduce, reduce_columns, reduce_into, reduce_rows};
pub use scan::{exclusive_scan, inclusive_scan};
pub use select::{select, select_into};
pub use softmax::softmax;
pub use sort::{SortKey, sort, sort_by_key};
pub use transpose::transpose;
