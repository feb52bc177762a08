//! The product on any GPU, with plain fused multiply-adds, or for `f64` with the tensor cores of sm_90.
//!
//! One kernel serves every shape: it is generated for a tiling, the operands' layouts and the epilogue. Where
//! `c` has too few tiles to fill the GPU, blocks sum parts of `k`, and a second kernel adds those in order.

mod doubles;
mod factor;
mod kernel;
mod padding;
mod patch;
mod plan;
mod results;
mod ring;
mod run;
mod tiling;

use terrane::prelude::*;
use terrane::{Args, KernelBuilder, Result, Tuner};

use super::MatmulInput;
use super::finish::unfinished;
use super::long::{STRETCH, is_long};
use super::problem::{Finish, Problem};
use super::shape::{Shape, Strides};
use super::{mma, parts};
use factor::Layout;
use kernel::{Design, Sizes};
use padding::Padded;
use plan::{Plan, Planner};

pub fn multiply<T: MatmulInput, C: Scalar>(
    on: &Stream,
    problem: &Problem<T, C>,
    a: &DeviceSlice<T>,
    b: &DeviceSlice<T>,
    c: &mut DeviceSlice<C>,
) -> Result<()> {
    let shape @ Shape { m, n, k, .. } = problem.shape;
    let layouts = [layout(a, shape.a, !shape.transpose_a, m, k), layout(b, shape.b, shape.transpose_b, n, k)];
    let Some(Padded { shape, copies }) = Padded::if_worthwhile(on, shape, layouts, [a, b])? else {
        return multiply_as_laid_out(on, problem, shape, layouts, [a, b], c);
    };
    let layouts = layouts.map(|layout| Layout { width: run::WIDEST, ..layout });
    let factors = [copies[0].as_deref().unwrap_or(a), copies[1].as_deref().unwrap_or(b)];
    multiply_as_laid_out(on, problem, shape, layouts, factors, c)
}

/// The factors have this shape, and not that of the problem.
fn multiply_as_laid_out<T: MatmulInput, C: Scalar>(
    on: &Stream,
    problem: &Problem<T, C>,
    shape: Shape,
    layouts: [Layout; 2],
    [a, b]: [&DeviceSlice<T>; 2],
    c: &mut DeviceSlice<C>,
) -> Result<()> {
    let Shape { m, n, k, batches, .. } = shape;
    let device = on.device();
    let planner = Planner {
        multiprocessors: device.properties().multiprocessors,
        has_mma: size_of::<T>() == size_of::<f64>() && mma::is_available::<T>(&device),
        shared_bytes: device.properties().shared_bytes_per_block,
        sum_bytes: size_of::<T::Accumulator>(),
        has_factor_along_k: layouts.iter().any(|layout| layout.is_along_k),
        is_narrow: layouts.iter().any(|layout| layout.width < run::widest::<T>()),
    };
    if [m, n, batches].contains(&0) {
        // The other sides may be too long to plan for.
        let empty = Shape { m: 0, n: 0, k: 0, ..shape };
        return Job { shape: empty, layouts, plan: planner.best(empty), a, b }.queue(on, problem, c);
    }
    let mut queue = |on: &Stream, &plan: &Plan| Job { shape, layouts, plan, a, b }.queue(on, problem, c);
    if problem.is_tuned && k > 0 {
        let class = plan::class_of(shape);
        let sides = (class.m, class.n, class.k, class.transpose_a, class.transpose_b);
        let mut tuner = Tuner::new("terrane-kernels matmul 1");
        tuner = tuner.class((std::any::type_name::<T>(), sides, layouts, !problem.is_plain));
        if batches > 1 {
            tuner = tuner.class(class.batches);
        }
        let best = *tuner.choose(on, &planner.likeliest(class), &mut queue)?;
        return queue(on, &best);
    }
    queue(on, &planner.best(shape))
}

fn layout<T: DeviceCopy>(
    matrix: &DeviceSlice<T>,
    strides: Strides,
    is_along_k: bool,
    lines: usize,
    steps: usize,
) -> Layout {
    Layout { is_along_k, width: width(matrix, strides, if is_along_k { steps } else { lines }) }
}

/// The widest run that is aligned in each of the matrix's rows, and divides them.
fn width<T: DeviceCopy>(matrix: &DeviceSlice<T>, strides: Strides, row_length: usize) -> usize {
    let first = matrix.address() as usize / size_of::<T>();
    1 << (run::widest::<T>() | first | strides.row | strides.batch | row_length).trailing_zeros()
}

struct Job<'a, T> {
    shape: Shape,
    layouts: [Layout; 2],
    plan: Plan,
    a: &'a DeviceSlice<T>,
    b: &'a DeviceSlice<T>,
}

impl<T: MatmulInput> Job<'_, T> {
    fn queue<C: Scalar>(&self, on: &Stream, problem: &Problem<T, C>, c: &mut DeviceSlice<C>) -> Result<()> {
        let parts = self.plan.parts(self.shape.k);
        if parts == 1 {
            return self.sum(on, &problem.finish, problem.is_accumulating, self.shape.c, c);
        }
        // SAFETY: the kernel writes each sum of each part.
        unsafe {
            parts::add(on, problem, parts, c, |strides, sums| {
                self.sum(on, &unfinished(), false, strides, sums)
            })
        }
    }

    /// Writes the matrices of each part to `c`, one part after the other.
    fn sum<C: Scalar>(
        &self,
        on: &Stream,
        finish: &Finish<T::Accumulator, C>,
        is_accumulating: bool,
        strides: Strides,
        c: &mut DeviceSlice<C>,
    ) -> Result<()> {
        let shape @ Shape { m, n, k, .. } = Shape { c: strides, ..self.shape };
        let [a, b] = self.layouts;
        let pages_per_part = self.plan.pages_per_part(k);
        let mut tiling = self.plan.tiling;
        // A block loads a step past its last page. If that is also its first, no direct copy has written there.
        tiling.is_direct &= self.plan.pages_in_last_part(k) > 1;
        let is_long = is_long::<T::Accumulator>(k) && pages_per_part > STRETCH / tiling.depth;
        let design = Design { tiling, a, b, c_width: width(c, strides, n), is_long, is_accumulating };

        let mut builder = KernelBuilder::new("matmul").min_blocks(tiling.blocks);
        let sizes = builder.value::<Sizes>();
        let [a, b] = [builder.slice::<T>(), builder.slice::<T>()];
        let results = builder.slice_mut::<C>();
        let kernel = builder.build(&expr! {
            let finish = |sum: T::Accumulator, old: C, row: usize, column: usize| #finish(sum, old, row, column);
            // SAFETY: `Matmul::run` has checked the lengths, and the rest is worked out here.
            unsafe {
                if #(tiling.has_mma) {
                    doubles::product(#design, finish, #sizes, #a, #b, #results);
                } else {
                    kernel::product(#design, finish, #sizes, #a, #b, #results);
                }
            }
        });

        let later_pages = tiling.pages(k) - 1;
        let first_page = k - later_pages * tiling.depth;
        let part_stride = m * n * shape.batches;
        let shared_bytes = if tiling.has_mma { doubles::shared_bytes(tiling) } else { 0 };
        shape.batch_groups().try_for_each(|batches| {
            let first_batch = batches.start;
            let sizes = Sizes { shape, first_batch, first_page, later_pages, pages_per_part, part_stride };
            let grid = Grid::new((tiling.tiles(m, n), self.plan.parts(k), batches.len()), tiling.threads());
            kernel.launch(
                on,
                grid.shared_bytes(shared_bytes),
                Args::new().value(sizes).slice(self.a).slice(self.b).slice_mut(c),
            )
        })
    }
}
