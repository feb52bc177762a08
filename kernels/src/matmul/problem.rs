//! What is to be multiplied, as every path sees it.

use terrane::prelude::*;

use super::MatmulElement;

pub type Accumulator<T> = <T as MatmulElement>::Accumulator;

/// Takes a sum, its row and its column.
pub type Epilogue<T> = Expr<fn(Accumulator<T>, usize, usize) -> Accumulator<T>>;

/// `c` is `m` rows of `n` elements, each the sum of `k` products.
#[derive(Clone, Copy, Debug, Hash, DeviceType)]
pub struct Shape {
    pub m: usize,
    pub n: usize,
    pub k: usize,
    /// `a` is `k` rows of `m` elements, and not `m` rows of `k`.
    pub transpose_a: bool,
    /// `b` is `n` rows of `k` elements, and not `k` rows of `n`.
    pub transpose_b: bool,
}

#[derive(Clone)]
pub struct Problem<T: MatmulElement> {
    pub shape: Shape,
    pub epilogue: Option<Epilogue<T>>,
    /// Whether to choose among the kernels by timing them.
    pub is_tuned: bool,
}

impl<T: MatmulElement> Problem<T> {
    /// What to call once for each element of `c`, and for nothing past its edges.
    pub fn epilogue(&self) -> Epilogue<T> {
        self.epilogue.clone().unwrap_or_else(unchanged)
    }
}

/// The epilogue that does nothing.
pub fn unchanged<S: Float>() -> Expr<fn(S, usize, usize) -> S> {
    expr!(|sum: S, _row: usize, _column: usize| sum)
}
