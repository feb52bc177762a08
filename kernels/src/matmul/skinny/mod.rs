//! Products with few rows or few columns, such as a matrix times a vector, on any GPU.
//!
//! Their time is that of reading the large factor once, or else the latency of a launch and one load. So the factors
//! go straight to registers, many loads at once, and one launch does it all.

mod factor;
mod kernel;
mod plan;

use terrane::prelude::*;
use terrane::{Args, KernelBuilder, Result, Tuner};

use super::finish::unfinished;
use super::problem::{Finish, Problem};
use super::shape::{Shape, Strides};
use super::{MatmulInput, mma, parts};
use factor::piece_terms;
use kernel::{Design, Plan, Sizes};
use plan::{Planner, Side};

/// Queues the product and gives true, or gives false if it is not skinny. No side is zero.
pub fn try_multiply<T: MatmulInput, C: Scalar>(
    on: &Stream,
    problem: &Problem<T, C>,
    a: &DeviceSlice<T>,
    b: &DeviceSlice<T>,
    c: &mut DeviceSlice<C>,
) -> Result<bool> {
    let shape @ Shape { m, n, k, batches, .. } = problem.shape;
    let mut factors = [a, b];
    let mut sides = [side(a, shape.a, !shape.transpose_a, m), side(b, shape.b, shape.transpose_b, n)];
    if n < m {
        factors.reverse();
        sides.reverse();
    }
    let planner = Planner {
        small: sides[0],
        large: sides[1],
        k,
        batches,
        element_bytes: size_of::<T>(),
        sum_bytes: size_of::<T::Accumulator>(),
        has_mma: mma::is_available::<T>(&on.device()),
        multiprocessors: on.device().properties().multiprocessors,
    };
    if !planner.is_skinny() {
        return Ok(false);
    }
    let mut best = planner.best();
    let mut queue = |on: &Stream, &plan: &Plan| {
        Job { shape, factors, plan, parts: planner.parts(plan) }.queue(on, problem, c)
    };
    if problem.is_tuned {
        let class = (std::any::type_name::<T>(), planner.class(), n < m, problem.is_plain);
        let tuner = Tuner::new("terrane-kernels skinny matmul 1").class(class);
        best = *tuner.choose(on, &planner.likeliest(), &mut queue)?;
    }
    queue(on, &best).map(|()| true)
}

fn side<T: MatmulInput>(matrix: &DeviceSlice<T>, strides: Strides, is_along_k: bool, lines: usize) -> Side {
    // A single line without gaps lies along `k`, whichever way it is said to be stored.
    let is_along_k = is_along_k || lines == 1 && strides.row == 1;
    let first = matrix.address() as usize / size_of::<T>();
    let mut multiples = first | strides.batch | piece_terms::<T>();
    if !is_along_k {
        multiples |= lines | strides.row;
    } else if lines > 1 {
        multiples |= strides.row;
    }
    Side { lines, is_along_k, widest: 1 << multiples.trailing_zeros() }
}

struct Job<'a, T> {
    shape: Shape,
    /// The small one, and the large one.
    factors: [&'a DeviceSlice<T>; 2],
    plan: Plan,
    parts: usize,
}

impl<T: MatmulInput> Job<'_, T> {
    fn queue<C: Scalar>(&self, on: &Stream, problem: &Problem<T, C>, c: &mut DeviceSlice<C>) -> Result<()> {
        if self.parts == 1 {
            return self.sum(on, &problem.finish, problem.is_accumulating, self.shape.c, c);
        }
        // SAFETY: the kernel writes each sum of each part.
        unsafe {
            parts::add(on, problem, self.parts, c, |strides, sums| {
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
        of_c: Strides,
        c: &mut DeviceSlice<C>,
    ) -> Result<()> {
        let shape @ Shape { m, n, k, .. } = self.shape;
        let plan = self.plan;
        let has_rest = !k.is_multiple_of(plan.depth * plan.sharers() * piece_terms::<T>());
        let design = Design { plan, has_few_columns: n < m, has_rest, is_accumulating };

        let mut builder = KernelBuilder::new("skinny_matmul").min_blocks(1);
        let sizes = builder.value::<Sizes>();
        let [small, large] = [builder.slice::<T>(), builder.slice::<T>()];
        let results = builder.slice_mut::<C>();
        let kernel = builder.build(&expr! {
            let finish = |sum: T::Accumulator, old: C, row: usize, column: usize| #finish(sum, old, row, column);
            // SAFETY: `Matmul::run` has checked the lengths, and the layouts are worked out from the slices.
            unsafe { kernel::product(#design, finish, #sizes, [#small, #large], #results) };
        });

        let (lines, strides) =
            if n < m { ([n, m], [shape.b, shape.a]) } else { ([m, n], [shape.a, shape.b]) };
        let part_stride = m * n * shape.batches;
        let blocks = lines[1].div_ceil(plan.large.lines());
        shape.batch_groups().try_for_each(|batches| {
            let sizes = Sizes { lines, strides, k, c: of_c, first_batch: batches.start, part_stride };
            let grid = Grid::new((blocks, self.parts, batches.len()), plan.warps * warp::SIZE);
            kernel.launch(
                on,
                grid,
                Args::new().value(sizes).slice(self.factors[0]).slice(self.factors[1]).slice_mut(c),
            )
        })
    }
}
