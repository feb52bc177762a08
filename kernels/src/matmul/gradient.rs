//! The derivatives of a product, which are products themselves.
//!
//! The rule covers only the plain product into dense matrices. All else, from the scales to the strides of
//! `c`, is left to a second kernel, which the tape differentiates as it would a user's.

use std::any::Any;

use terrane::Result;
use terrane::gradient::{self, Rule, Values};
use terrane::prelude::*;

use super::problem::Problem;
use super::shape::{Shape, Strides, first_overlap};
use super::{Matmul, MatmulInput};

/// The elements of scratch memory in which batches put their gradients of a factor that they share.
const MOST_SCRATCH: usize = 1 << 24;

/// `f32` or `f64`.
pub trait Real: Float + MatmulInput<Accumulator = Self> {}

impl Real for f32 {}

impl Real for f64 {}

/// Queues the product, as steps of the tape that is recording.
pub fn record<T: Real, C: Scalar>(
    on: &Stream,
    problem: &Problem<T, C>,
    factors: [&DeviceSlice<T>; 2],
    c: &mut DeviceSlice<C>,
) -> Result<()> {
    let Problem { shape, ref finish, is_plain, is_accumulating, is_tf32, is_tuned } = *problem;
    let Shape { m, n, batches, .. } = shape;
    // The sides of an empty `c` may be too long to multiply.
    let elements = m.saturating_mul(n).saturating_mul(batches);
    let dense = Strides { row: n, batch: if batches > 1 { m.saturating_mul(n) } else { 0 } };
    let product = Product { shape: Shape { c: dense, ..shape }, is_tf32, is_tuned };

    let is_dense = shape.c == dense && c.len() == elements;
    let apply: Apply<T, T> = |on, product, factors, sums| gradient::apply(on, product, factors, sums);
    // The cast succeeds if `C` is `T`.
    if let Some(apply) = <dyn Any>::downcast_ref::<Apply<T, C>>(&apply).filter(|_| is_plain && is_dense) {
        return apply(on, product, &factors, c);
    }
    // SAFETY: the product writes all of it.
    let mut sums = unsafe { Buffer::uninit(on, elements) }?;
    apply(on, product, &factors, &mut sums)?;
    finish_sums::launch(on, elements, is_accumulating, finish, (m, n), shape.c, &sums, c)
}

type Apply<T, C> = fn(&Stream, Product, &[&DeviceSlice<T>], &mut DeviceSlice<C>) -> Result<()>;

#[derive(Clone, Copy)]
struct Product {
    shape: Shape,
    is_tf32: bool,
    is_tuned: bool,
}

impl<T: Real> Rule<T> for Product {
    fn run(&self, on: &Stream, factors: &[&DeviceSlice<T>], c: &mut DeviceSlice<T>) -> Result<()> {
        self.matmul(self.shape).run(on, factors[0], factors[1], c)
    }

    fn backward(
        &self,
        on: &Stream,
        values: &Values<'_, T>,
        d_c: &DeviceSlice<T>,
        d_factors: &mut [Option<&mut DeviceSlice<T>>],
    ) -> Result<()> {
        let shape @ Shape { m, n, k, transpose_a, transpose_b, a, b, c, .. } = self.shape;
        if [m, n, k, shape.batches].contains(&0) {
            return Ok(());
        }
        if let Some(d_a) = &mut d_factors[0] {
            // d_a = d_c bᵀ
            let shape =
                Shape { n: k, k: n, transpose_a: false, transpose_b: !transpose_b, a: c, c: a, ..shape };
            self.gradient(on, shape, [d_c, values.input(1)?], transpose_a, d_a)?;
        }
        if let Some(d_b) = &mut d_factors[1] {
            // d_b = aᵀ d_c
            let shape =
                Shape { m: k, k: m, transpose_a: !transpose_a, transpose_b: false, b: c, c: b, ..shape };
            self.gradient(on, shape, [values.input(0)?, d_c], transpose_b, d_b)?;
        }
        Ok(())
    }

    fn forward(
        &self,
        on: &Stream,
        values: &Values<'_, T>,
        d_factors: &[Option<&DeviceSlice<T>>],
        d_c: &mut DeviceSlice<T>,
    ) -> Result<()> {
        if let Some(d_a) = d_factors[0] {
            self.matmul(self.shape).run(on, d_a, values.input(1)?, d_c)?;
        }
        if let Some(d_b) = d_factors[1] {
            self.matmul(self.shape).accumulate(d_factors[0].is_some()).run(on, values.input(0)?, d_b, d_c)?;
        }
        Ok(())
    }

    fn needs_output(&self) -> bool {
        false
    }
}

impl Product {
    fn matmul<T: Real>(&self, shape: Shape) -> Matmul<T> {
        let Shape { m, n, k, a, b, c, .. } = shape;
        Matmul { is_tf32: self.is_tf32, ..Matmul::new((m, n, k)) }
            .transpose_a(shape.transpose_a)
            .transpose_b(shape.transpose_b)
            .batches(shape.batches)
            .row_strides(a.row, b.row, c.row)
            .batch_strides(a.batch, b.batch, c.batch)
            .tuned(self.is_tuned)
    }

    /// Writes a product, or its transpose, to the zeros of `c`. Where its matrices overlap, they add up.
    fn gradient<T: Real>(
        &self,
        on: &Stream,
        shape: Shape,
        [a, b]: [&DeviceSlice<T>; 2],
        is_transposed: bool,
        c: &mut DeviceSlice<T>,
    ) -> Result<()> {
        let Shape { m, n, k, transpose_a, transpose_b, batches, .. } = shape;
        if is_transposed {
            // (a b)ᵀ = bᵀ aᵀ
            let (transpose_a, transpose_b) = (!transpose_b, !transpose_a);
            let shape = Shape { m: n, n: m, transpose_a, transpose_b, a: shape.b, b: shape.a, ..shape };
            return self.gradient(on, shape, [b, a], false, c);
        }
        if first_overlap(shape.c, batches, [m, n]).is_none() {
            return self.matmul(shape).run(on, a, b, c);
        }

        // Where one batch's terms follow another's in both factors, they make one longer sum.
        let is_stacked = |strides: Strides| strides.batch == k * strides.row;
        if shape.c.batch == 0 && transpose_a && !transpose_b && is_stacked(shape.a) && is_stacked(shape.b) {
            return self.matmul(Shape { k: batches * k, batches: 1, ..shape }).run(on, a, b, c);
        }

        let at_once = (MOST_SCRATCH / (m * n)).max(1);
        for first in (0..batches).step_by(at_once) {
            let batches = at_once.min(batches - first);
            // SAFETY: the product writes all of it.
            let mut parts = unsafe { Buffer::uninit(on, batches * m * n) }?;
            let (a, b) = (a.slice(first * shape.a.batch..), b.slice(first * shape.b.batch..));
            let dense = Strides { row: n, batch: m * n };
            self.matmul(Shape { batches, c: dense, ..shape }).run(on, &a, &b, &mut parts)?;
            let mut c = c.slice_mut(first * shape.c.batch..);
            add_overlapping::launch(on, parts.len(), (m, n), shape.c, &parts, &mut c)?;
        }
        Ok(())
    }
}

/// Where element `i` of some dense matrices belongs among those with `strides`.
#[device]
fn place(i: usize, (m, n): (usize, usize), strides: Strides) -> usize {
    i / n / m * strides.batch + i / n % m * strides.row + i % n
}

#[kernel]
fn finish_sums<T: Float, C: Scalar>(
    #[comptime] is_accumulating: bool,
    finish: impl Fn(T, C, usize, usize) -> C,
    sides: (usize, usize),
    strides: Strides,
    sums: &[T],
    c: &mut [C],
) {
    let i = global_idx().x;
    if i < sums.len() {
        let at = place(i, sides, strides);
        let old = if is_accumulating { c[at] } else { C::ZERO };
        c[at] = finish(sums[i], old, i / sides.1, i % sides.1);
    }
}

#[kernel]
fn add_overlapping<T: Float>(sides: (usize, usize), strides: Strides, parts: &[T], c: &mut [T]) {
    let i = global_idx().x;
    if i < parts.len() {
        atomic::add(&mut c[place(i, sides, strides)], parts[i]);
    }
}
