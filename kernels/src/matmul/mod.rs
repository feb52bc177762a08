//! Matrix multiplication.

mod copies;
mod cpu;
mod element;
mod finish;
mod gradient;
mod long;
mod mma;
mod parts;
mod problem;
mod shape;
mod skinny;
mod sum;
mod tensor;
mod tiled;

use std::fmt;
use std::marker::PhantomData;

use terrane::Result;
use terrane::extend::profile_caller;
use terrane::prelude::*;

pub use element::{MatmulElement, MatmulInput};
use finish::{Scales, Steps};
use problem::Problem;
use shape::{Request, Shape};

const CACHE_LINE_BYTES: usize = 128;

/// Queues `c = a * b`, where `a` is `m` by `k`, `b` is `k` by `n` and `c` is `m` by `n`, all row-major.
///
/// [`Matmul`] adds transposed operands, batches, strides, other types, an epilogue and tuning.
///
/// ```
/// let device = terrane::Device::open()?;
/// let a = device.upload(&[1.0f32, 2.0, 3.0, 4.0, 5.0, 6.0])?;
/// let b = device.upload(&[1.0, 0.0, -1.0])?;
/// let mut c = device.zeros(2)?;
/// terrane_kernels::matmul(&device, (2, 1, 3), &a, &b, &mut c)?;
/// assert_eq!(c.to_vec()?, [-2.0, -2.0]);
/// # Ok::<(), terrane::Error>(())
/// ```
#[profile_caller]
pub fn matmul<T: MatmulElement>(
    on: &impl AsRef<Stream>,
    (m, n, k): (usize, usize, usize),
    a: &DeviceSlice<T>,
    b: &DeviceSlice<T>,
    c: &mut DeviceSlice<T>,
) -> Result<()> {
    Matmul::new((m, n, k)).run(on, a, b, c)
}

/// A [`matmul`] with options, from factors of `T` to results of `C`. It holds no operands, and can run many times on any device.
///
/// ```
/// use terrane::prelude::*;
/// use terrane_kernels::Matmul;
///
/// let device = Device::open()?;
/// let inputs = device.upload(&[1.0f32, 2.0, 3.0])?;
/// let weights = device.upload(&[1.0, 1.0, 1.0, 1.0, 0.0, -1.0])?;
/// let bias = device.upload(&[0.5f32, 0.5])?;
/// let mut outputs = device.zeros(2)?;
///
/// let layer = Matmul::new((1, 2, 3))
///     .transpose_b(true)
///     .epilogue(&expr!(|sum: f32, _row: usize, column: usize| (sum + #bias[column]).max(0.0)));
/// layer.run(&device, &inputs, &weights, &mut outputs)?;
/// assert_eq!(outputs.to_vec()?, [6.5, 0.0]);
/// # Ok::<(), terrane::Error>(())
/// ```
#[derive(Clone)]
#[must_use = "nothing is multiplied until `run` is called"]
pub struct Matmul<T: MatmulInput, C = T> {
    request: Request,
    steps: Steps<T::Accumulator>,
    is_tf32: bool,
    is_tuned: bool,
    output: PhantomData<fn() -> C>,
}

impl<T: MatmulInput> Matmul<T> {
    /// The product of an `m` by `k` matrix and a `k` by `n` one.
    pub fn new((m, n, k): (usize, usize, usize)) -> Self {
        Self {
            request: Request::new((m, n, k)),
            steps: Steps { epilogue: None, scaled_epilogue: None, is_accumulating: false },
            is_tf32: false,
            is_tuned: false,
            output: PhantomData,
        }
    }
}

impl<T: MatmulInput, C> Matmul<T, C> {
    /// Says whether `a` holds the transpose of the left factor: `k` rows of `m` elements.
    pub fn transpose_a(mut self, is_transposed: bool) -> Self {
        self.request.transpose_a = is_transposed;
        self
    }

    /// Says whether `b` holds the transpose of the right factor: `n` rows of `k` elements.
    pub fn transpose_b(mut self, is_transposed: bool) -> Self {
        self.request.transpose_b = is_transposed;
        self
    }

    /// Makes it `count` products. Each operand's matrices follow each other, unless
    /// [`batch_strides`](Self::batch_strides) says otherwise.
    pub fn batches(mut self, count: usize) -> Self {
        self.request.batches = count;
        self
    }

    /// Gives the distance from each matrix of an operand to the next, in elements.
    ///
    /// With 0, all products share that factor. The matrices of `c` may interleave, as heads do within a row, but
    /// it is an error if they overlap.
    pub fn batch_strides(mut self, a: usize, b: usize, c: usize) -> Self {
        self.request.batch_strides = Some([a, b, c]);
        self
    }

    /// Gives the distance from each row of an operand, as it is stored, to the next: BLAS's leading dimensions.
    ///
    /// What lies between the rows of `c` is never written.
    pub fn row_strides(mut self, a: usize, b: usize, c: usize) -> Self {
        self.request.row_strides = Some([a, b, c]);
        self
    }

    /// Gives `c` elements of type `D`. Each result is cast to it as by `as`.
    pub fn output<D: Scalar>(self) -> Matmul<T, D> {
        let Self { request, steps, is_tf32, is_tuned, output: _ } = self;
        Matmul { request, steps, is_tf32, is_tuned, output: PhantomData }
    }

    /// Stores `epilogue(sum, row, column)` in place of each sum, in the same kernel.
    ///
    /// It is called once for each element of `c`, in no particular order, before the sum is rounded to `C`. With
    /// batches, the row is `batch * m + row`.
    pub fn epilogue(mut self, epilogue: &Expr<fn(T::Accumulator, usize, usize) -> T::Accumulator>) -> Self {
        self.steps.epilogue = Some(epilogue.clone());
        self
    }

    /// Says whether to add each result, after the epilogue and before it is rounded, to what `c` holds.
    pub fn accumulate(mut self, is_accumulating: bool) -> Self {
        self.steps.is_accumulating = is_accumulating;
        self
    }

    /// Says whether to use the kernel that is measured to be fastest, instead of the default for the shape.
    ///
    /// The first run for a class of shapes compiles and times each candidate, and waits for that.
    /// The [`Tuner`](terrane::Tuner) remembers the winner, also on disk.
    pub fn tuned(mut self, is_tuned: bool) -> Self {
        self.is_tuned = is_tuned;
        self
    }
}

impl<C> Matmul<f32, C> {
    /// Says whether tensor cores may take the product, which keep 10 bits of each factor's fraction (TF32).
    /// Where they are lacking or would not help, all bits are still used.
    pub fn tf32(mut self, is_allowed: bool) -> Self {
        self.is_tf32 = is_allowed;
        self
    }
}

impl<C> Matmul<i8, C> {
    /// Adds an epilogue on floats. A sum passes through [`epilogue`](Self::epilogue) as an integer, becomes an
    /// `f32`, is [scaled](Self::run_scaled), and then passes through this.
    pub fn scaled_epilogue(mut self, epilogue: &Expr<fn(f32, usize, usize) -> f32>) -> Self {
        self.steps.scaled_epilogue = Some(epilogue.clone());
        self
    }
}

impl<T: MatmulInput, C: Scalar> Matmul<T, C> {
    /// Queues the product.
    ///
    /// It is an error if a slice's length differs from that of its shape. With strides, it need only be long
    /// enough.
    #[profile_caller]
    pub fn run(
        &self,
        on: &impl AsRef<Stream>,
        a: &DeviceSlice<T>,
        b: &DeviceSlice<T>,
        c: &mut DeviceSlice<C>,
    ) -> Result<()> {
        let shape = self.request.check([a.len(), b.len(), c.len()])?;
        multiply(on.as_ref(), &self.problem(shape, None), a, b, c)
    }

    /// Queues the product of factors that were quantised: each sum is multiplied by its scales before the epilogue.
    ///
    /// `a_scales` has one element, or one for each of the `m` rows. `b_scales` has one, or one for each of the `n`
    /// columns. With batches, either may also have those of one batch after the other.
    ///
    /// ```
    /// use terrane::prelude::*;
    /// use terrane_kernels::Matmul;
    ///
    /// let device = Device::open()?;
    /// let (a, a_scales) = (device.upload(&[100i8, -20])?, device.upload(&[0.5])?);
    /// let (b, b_scales) = (device.upload(&[1, 2, 3, 4])?, device.upload(&[1.0, 0.25])?);
    /// let mut c = device.zeros(2)?;
    /// Matmul::new((1, 2, 2)).output::<f32>().run_scaled(&device, &a, &a_scales, &b, &b_scales, &mut c)?;
    /// assert_eq!(c.to_vec()?, [20.0, 15.0]);
    /// # Ok::<(), terrane::Error>(())
    /// ```
    #[profile_caller]
    pub fn run_scaled(
        &self,
        on: &impl AsRef<Stream>,
        a: &DeviceSlice<T>,
        a_scales: &DeviceSlice<f32>,
        b: &DeviceSlice<T>,
        b_scales: &DeviceSlice<f32>,
        c: &mut DeviceSlice<C>,
    ) -> Result<()> {
        let shape = self.request.check([a.len(), b.len(), c.len()])?;
        let scales = finish::scales(shape, a_scales, b_scales)?;
        multiply(on.as_ref(), &self.problem(shape, Some(scales)), a, b, c)
    }

    fn problem(&self, shape: Shape, scales: Option<Scales>) -> Problem<T, C> {
        Problem {
            shape,
            is_plain: scales.is_none() && self.steps.are_none(),
            finish: self.steps.quote(scales),
            is_accumulating: self.steps.is_accumulating,
            is_tf32: self.is_tf32,
            is_tuned: self.is_tuned,
        }
    }
}

fn multiply<T: MatmulInput, C: Scalar>(
    on: &Stream,
    problem: &Problem<T, C>,
    a: &DeviceSlice<T>,
    b: &DeviceSlice<T>,
    c: &mut DeviceSlice<C>,
) -> Result<()> {
    let Shape { m, n, k, batches, .. } = problem.shape;
    if let Some(record) = T::__recorder().filter(|_| terrane::gradient::is_recording(on)) {
        return record(on, problem, [a, b], c);
    }
    // The checker is there to check what a GPU would run.
    if !on.device().is_gpu() && !on.device().is_checker() {
        return cpu::multiply(on, problem, a, b, c);
    }
    let has_terms = ![m, n, k, batches].contains(&0);
    if has_terms
        && (skinny::try_multiply(on, problem, a, b, c)? || T::__try_tensor_cores(on, problem, [a, b], c)?)
    {
        return Ok(());
    }
    tiled::multiply(on, problem, a, b, c)
}

impl<T: MatmulInput, C> fmt::Debug for Matmul<T, C> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Matmul")
            .field("shape", &self.request)
            .field("steps", &self.steps)
            .field("is_tf32", &self.is_tf32)
            .field("is_tuned", &self.is_tuned)
            .finish()
    }
}
