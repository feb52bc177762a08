//! The sides of a product, where its matrices lie, and the checks that they fit their slices.

use std::ops::Range;

use terrane::Result;
use terrane::prelude::*;

use crate::check::{has_shape, invalid};

/// The most blocks that a grid has along z.
const MOST_BATCHES_IN_A_LAUNCH: usize = 65_535;

/// Each of `batches` matrices of `c` is `m` rows of `n` elements, each the sum of `k` products.
#[derive(Clone, Copy, Debug, DeviceType)]
pub struct Shape {
    pub m: usize,
    pub n: usize,
    pub k: usize,
    /// `a` is `k` rows of `m` elements, and not `m` rows of `k`.
    pub transpose_a: bool,
    /// `b` is `n` rows of `k` elements, and not `k` rows of `n`.
    pub transpose_b: bool,
    pub batches: usize,
    pub a: Strides,
    pub b: Strides,
    /// No two elements of `c` have the same place.
    pub c: Strides,
}

/// The distances between an operand's rows, as it is stored, and between its matrices, in elements.
#[derive(Clone, Copy, Debug, PartialEq, DeviceType)]
pub struct Strides {
    /// At least the length of a row, and exactly that if there is only one.
    pub row: usize,
    /// Zero if there is only one matrix, or they are empty.
    pub batch: usize,
}

/// A factor's row and column for a line and a term. Its lines are the rows or the columns of the product.
#[device]
pub fn corner(has_terms_down: bool, line: usize, term: usize) -> [usize; 2] {
    if has_terms_down { [term, line] } else { [line, term] }
}

impl Shape {
    /// Whether there is one matrix of `a`, `b` and `c`, and each is the whole of a slice of these lengths.
    pub fn is_one_dense_product(self, lengths: [usize; 3]) -> bool {
        let Self { m, n, k, batches, .. } = self;
        batches == 1 && lengths == [m * k, k * n, m * n]
    }

    /// The batches, in groups that one launch can take along its grid's z. If `c` is empty there is one group,
    /// whose launch has no blocks but still checks its arguments.
    pub fn batch_groups(self) -> impl Iterator<Item = Range<usize>> {
        let batches = if self.m == 0 || self.n == 0 { 0 } else { self.batches };
        let starts = (0..batches.max(1)).step_by(MOST_BATCHES_IN_A_LAUNCH);
        starts.map(move |start| start..batches.min(start + MOST_BATCHES_IN_A_LAUNCH))
    }
}

/// A shape as its user gave it.
#[derive(Clone, Copy, Debug)]
pub struct Request {
    pub sides: (usize, usize, usize),
    pub transpose_a: bool,
    pub transpose_b: bool,
    pub batches: usize,
    /// Of `a`, `b` and `c`.
    pub row_strides: Option<[usize; 3]>,
    pub batch_strides: Option<[usize; 3]>,
}

impl Request {
    pub fn new(sides: (usize, usize, usize)) -> Self {
        Self {
            sides,
            transpose_a: false,
            transpose_b: false,
            batches: 1,
            row_strides: None,
            batch_strides: None,
        }
    }

    /// Fails unless slices of these lengths hold `a`, `b` and `c`.
    pub fn check(&self, lengths: [usize; 3]) -> Result<Shape> {
        let Self { sides: (m, n, k), transpose_a, transpose_b, batches, .. } = *self;
        let a = self.strides(0, lengths[0], if transpose_a { [k, m] } else { [m, k] })?;
        let b = self.strides(1, lengths[1], if transpose_b { [n, k] } else { [k, n] })?;
        let c = self.strides(2, lengths[2], [m, n])?;
        if let Some(batch) = first_overlap(c, batches, [m, n]) {
            return Err(invalid(format!(
                "matmul: matrices 0 and {batch} of `c` overlap, with the shape {:?}, a batch stride of {} and a \
                 row stride of {}",
                [batches, m, n],
                c.batch,
                c.row
            )));
        }
        Ok(Shape { m, n, k, transpose_a, transpose_b, batches, a, b, c })
    }

    fn strides(&self, operand: usize, len: usize, [rows, columns]: [usize; 2]) -> Result<Strides> {
        let name = ["a", "b", "c"][operand];
        let with_batches = [self.batches, rows, columns];
        let shape = if self.batches == 1 { &with_batches[1..] } else { &with_batches[..] };
        if self.row_strides.is_none() && self.batch_strides.is_none() {
            has_shape("matmul", (name, len), shape)?;
        }
        if shape.contains(&0) {
            return Ok(Strides { row: columns, batch: 0 });
        }

        let row = self.row_strides.map_or(columns, |strides| strides[operand]);
        if row < columns && rows > 1 {
            return Err(invalid(format!(
                "matmul: the row stride of `{name}` is {row}, but its rows have {columns} elements"
            )));
        }
        let batch = match self.batch_strides {
            _ if self.batches == 1 => 0,
            Some(strides) => strides[operand],
            None => rows.saturating_mul(row.max(columns)),
        };
        let row = if rows == 1 { columns } else { row };
        let span = |count: usize, stride: usize| (count - 1).checked_mul(stride);
        let end = || span(self.batches, batch)?.checked_add(span(rows, row)?)?.checked_add(columns);
        let needed = match end() {
            Some(needed) if needed <= len => return Ok(Strides { row, batch }),
            Some(needed) => needed.to_string(),
            None => "more than a usize can count".into(),
        };
        let strides = &[batch, row, 1][with_batches.len() - shape.len()..];
        Err(invalid(format!(
            "matmul: `{name}` has {len} elements, but the shape {shape:?} with the strides {strides:?} needs {needed}"
        )))
    }
}

/// The first matrix that shares an element with matrix 0. They all lie alike, so with none such no two overlap.
pub fn first_overlap(strides: Strides, batches: usize, [rows, columns]: [usize; 2]) -> Option<usize> {
    if batches == 0 || rows == 0 || columns == 0 {
        return None;
    }
    let end = (rows - 1) * strides.row + columns;
    (1..batches).take_while(|batch| batch * strides.batch < end).find(|batch| {
        // The matrix's first row must lie in the gap after a row of matrix 0.
        let column = batch * strides.batch % strides.row;
        column < columns || column + columns > strides.row
    })
}
