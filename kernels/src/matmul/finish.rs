//! Makes one quote of all that happens to a sum on its way to `c`.

use terrane::Result;
use terrane::prelude::*;

use super::problem::Finish;
use super::shape::Shape;
use super::sum::is_integer;
use crate::check::invalid;

/// Takes a sum, its row and its column.
pub type Epilogue<S> = Expr<fn(S, usize, usize) -> S>;

/// The scales of `a` and of `b` for an element's row and column.
pub type Scales = [Expr<fn(usize, usize) -> f32>; 2];

/// What a user has asked for, with sums of type `S`.
#[derive(Clone, Debug)]
pub struct Steps<S> {
    pub epilogue: Option<Epilogue<S>>,
    /// Only for sums of integers, once they are floats.
    pub scaled_epilogue: Option<Epilogue<f32>>,
    pub is_accumulating: bool,
}

impl<S: Scalar> Steps<S> {
    pub fn are_none(&self) -> bool {
        self.epilogue.is_none() && self.scaled_epilogue.is_none() && !self.is_accumulating
    }

    pub fn quote<C: Scalar>(&self, scales: Option<Scales>) -> Finish<S, C> {
        let epilogue = self.epilogue.clone().unwrap_or_else(unchanged);
        if !is_integer::<S>() || scales.is_none() && self.scaled_epilogue.is_none() {
            return self.stored(scaled(scales, epilogue));
        }
        let rest = scaled(scales, self.scaled_epilogue.clone().unwrap_or_else(unchanged));
        self.stored(expr!(|sum: S, row: usize, column: usize| {
            #rest(#epilogue(sum, row, column).cast::<f32>(), row, column)
        }))
    }

    /// Casts what `value` gives. The old element is added first, in a type that holds both.
    fn stored<V: Scalar, C: Scalar>(&self, value: Expr<fn(S, usize, usize) -> V>) -> Finish<S, C> {
        let has_integer = is_integer::<V>() || is_integer::<C>();
        let store: Expr<fn(V, C) -> C> = if !self.is_accumulating {
            expr!(|new: V, _old: C| new.cast::<C>())
        } else if is_integer::<V>() && is_integer::<C>() {
            expr!(|new: V, old: C| old.cast::<i128>().wrapping_add(new.cast::<i128>()).cast::<C>())
        } else if has_integer || size_of::<V>().max(size_of::<C>()) > size_of::<f32>() {
            expr!(|new: V, old: C| (old.cast::<f64>() + new.cast::<f64>()).cast::<C>())
        } else {
            expr!(|new: V, old: C| (old.cast::<f32>() + new.cast::<f32>()).cast::<C>())
        };
        expr!(|sum: S, old: C, row: usize, column: usize| #store(#value(sum, row, column), old))
    }
}

/// The epilogue that does nothing.
pub fn unchanged<S: Scalar>() -> Epilogue<S> {
    expr!(|sum: S, _row: usize, _column: usize| sum)
}

/// What a kernel finishes with if it sums only a part of `k`.
pub fn unfinished<S: Scalar>() -> Finish<S, S> {
    expr!(|sum: S, _old: S, _row: usize, _column: usize| sum)
}

fn scaled<S: Scalar>(scales: Option<Scales>, epilogue: Epilogue<S>) -> Epilogue<S> {
    let Some([of_a, of_b]) = scales else { return epilogue };
    expr!(|sum: S, row: usize, column: usize| {
        #epilogue(sum * #of_a(row, column).cast::<S>() * #of_b(row, column).cast::<S>(), row, column)
    })
}

/// Fails unless there is one scale, one for each row of `a` or column of `b`, or one for each in every batch.
pub fn scales(shape: Shape, of_a: &DeviceSlice<f32>, of_b: &DeviceSlice<f32>) -> Result<Scales> {
    let Shape { m, n, batches, .. } = shape;
    let refuse = |name: &str, len: usize, count: usize, lines: &str| {
        let or_more =
            if batches == 1 { String::new() } else { format!(", or as many for each of {batches} batches") };
        invalid(format!(
            "matmul: `{name}` has {len} elements, but must have 1, or one for each of {count} {lines}{or_more}"
        ))
    };
    let rows = Expr::argument(m);
    let columns = Expr::argument(n);
    let for_row = match of_a.len() {
        1 => expr!(|_row: usize, _column: usize| #of_a[0]),
        len if Some(len) == batches.checked_mul(m) => expr!(|row: usize, _column: usize| #of_a[row]),
        len if len == m => expr!(|row: usize, _column: usize| #of_a[row % #rows]),
        len => return Err(refuse("a_scales", len, m, "rows")),
    };
    let for_column = match of_b.len() {
        1 => expr!(|_row: usize, _column: usize| #of_b[0]),
        len if len == n => expr!(|_row: usize, column: usize| #of_b[column]),
        len if Some(len) == batches.checked_mul(n) => {
            expr!(|row: usize, column: usize| #of_b[row / #rows * #columns + column])
        }
        len => return Err(refuse("b_scales", len, n, "columns")),
    };
    Ok([for_row, for_column])
}
