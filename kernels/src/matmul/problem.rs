//! What is to be multiplied, as every kernel sees it.

use terrane::prelude::*;

use super::MatmulInput;
use super::shape::Shape;

pub type Accumulator<T> = <T as MatmulInput>::Accumulator;

/// Takes a sum, the old element of `c`, its row and its column, and gives the new element.
pub type Finish<S, C> = Expr<fn(S, C, usize, usize) -> C>;

/// A product whose operands have been checked against its shape.
pub struct Problem<T: MatmulInput, C = T> {
    pub shape: Shape,
    /// Does the scales, the epilogue, the accumulation and the cast. A kernel calls it once for each element of
    /// `c`, and for nothing past its edges. The row is `batch * m + row`. It may fault.
    pub finish: Finish<Accumulator<T>, C>,
    /// Whether `finish` only casts the sum.
    pub is_plain: bool,
    /// Whether `finish` uses the old element. If not, a kernel passes zero and does not read `c`.
    pub is_accumulating: bool,
    /// Whether factors of `f32` may be rounded to TF32.
    pub is_tf32: bool,
    /// Whether to choose among the kernels by timing them.
    pub is_tuned: bool,
}
