//! The kernel: each thread keeps a patch of sums in registers, and adds an outer product to it at each step.

use terrane::prelude::*;

use super::super::element::Widen;
use super::super::long::{STRETCH, carry};
use super::super::shape::Shape;
use super::factor::{Factor, Layout};
use super::patch::{Patch, Sums};
use super::run;
use super::tiling::{MOST_LINES, Tiling};

/// What a kernel is generated from.
#[derive(Clone, Copy, Debug, DeviceType)]
pub struct Design {
    pub tiling: Tiling,
    pub a: Layout,
    pub b: Layout,
    /// Divides the address and the length of each row of `c`.
    pub c_width: usize,
    /// Whether a block sums its part of `k` by stretches.
    pub is_long: bool,
    pub is_accumulating: bool,
}

/// The sizes of a launch. `k` is cut into a first page, which may be short, and whole ones.
#[derive(Clone, Copy, Debug, DeviceType)]
pub struct Sizes {
    pub shape: Shape,
    /// The batch of the blocks whose `block_idx().z` is zero.
    pub first_batch: usize,
    pub first_page: usize,
    pub later_pages: usize,
    /// The pages that one block sums. Each `block_idx().y` has its own, and its own matrices in `c`.
    pub pages_per_part: usize,
    /// The distance between those.
    pub part_stride: usize,
}

/// # Safety
/// `a` and `b` have the lengths and layouts that they are said to have, and the grid and the pages fit the sizes.
#[device]
pub unsafe fn product<T: Widen, S: Scalar, C: Scalar>(
    design: Design,
    finish: impl Fn(S, C, usize, usize) -> C,
    sizes: Sizes,
    a: &[T],
    b: &[T],
    c: &mut [C],
) {
    let Sizes { shape, first_batch, first_page, later_pages, pages_per_part, part_stride } = sizes;
    let Shape { m, n, .. } = shape;
    let tiling = design.tiling;
    let batch = first_batch + block_idx().z;
    let Tiling { rows, columns, depth, .. } = tiling;
    let across = n.div_ceil(columns.lines());
    let (top, left) = (block_idx().x / across * rows.lines(), block_idx().x % across * columns.lines());
    let mut a = Factor::<T, S>::new(a, design.a, m, [batch * shape.a.batch, shape.a.row], top, rows, tiling);
    let mut b =
        Factor::<T, S>::new(b, design.b, n, [batch * shape.b.batch, shape.b.row], left, columns, tiling);
    let patch = Patch::new::<S>(tiling);

    // Only the first page can be short, so the loop never tests for the end of `k`.
    let first = block_idx().y * pages_per_part;
    let (last, end) = (later_pages.min(first + (pages_per_part - 1)), first_page + first * depth);
    // SAFETY: no part is empty, so its first page ends within `k`. Widths divide `k` and the depth.
    let (mut a_fetched, mut b_fetched) = unsafe { (a.fill(first, end), b.fill(first, end)) };
    if first < last {
        // SAFETY: there is a later page.
        unsafe {
            a.start_after(first, first_page, &mut a_fetched);
            b.start_after(first, first_page, &mut b_fetched);
        }
    }
    sync_threads();

    let mut sums: Sums<S> = [[S::ZERO; MOST_LINES]; MOST_LINES];
    let (mut a_next, mut b_next) = (a.column(first, patch.of_a, 0), b.column(first, patch.of_b, 0));
    let mut add_page = |sums: &mut Sums<S>, page: usize| {
        #[unroll]
        for round in 1..depth / patch.of_a.steps + 1 {
            // Each step's factors are loaded a step early, even across the barrier.
            let (step, from_a, from_b) = (round * patch.of_a.steps, a_next, b_next);
            let page = if step == depth { page + 1 } else { page };
            if step == depth {
                a.finish(page, &a_fetched);
                b.finish(page, &b_fetched);
                let more = if tiling.is_pinned {
                    sync_threads_any(page < last)
                } else {
                    sync_threads();
                    page < last
                };
                // At the top of the loop, the assembler would move these loads down to their first use.
                if more {
                    // SAFETY: there is a later page.
                    unsafe {
                        a.start_after(page, first_page, &mut a_fetched);
                        b.start_after(page, first_page, &mut b_fetched);
                    }
                }
            }
            a_next = a.column(page, patch.of_a, step % depth);
            b_next = b.column(page, patch.of_b, step % depth);
            patch.add_product(&from_a, &from_b, sums);
        }
    };
    if design.is_long {
        let mut totals: Sums<S> = [[S::ZERO; MOST_LINES]; MOST_LINES];
        for start in (first..last + 1).step_by(STRETCH / depth) {
            for page in start..(last + 1).min(start + STRETCH / depth) {
                add_page(&mut sums, page);
            }
            #[unroll]
            for i in 0..rows.each {
                #[unroll]
                for j in 0..columns.each {
                    carry(&mut totals[i][j], &mut sums[i][j]);
                }
            }
        }
        sums = totals;
    } else {
        for page in first..last + 1 {
            add_page(&mut sums, page);
        }
    }

    let width = design.c_width.min(columns.width::<S>());
    let first_run = (block_idx().y * part_stride + batch * shape.c.batch) / width;
    #[unroll]
    for i in 0..rows.each {
        #[unroll]
        for j in (0..columns.each).step_by(width) {
            let (row, column) = (top + rows.line::<S>(patch.y, i), left + columns.line::<S>(patch.x, j));
            if row < m && column + width <= n {
                let index = first_run + row * (shape.c.row / width) + column / width;
                let mut run =
                    if design.is_accumulating { run::read(c, index, width) } else { [C::ZERO; run::WIDEST] };
                #[unroll]
                for offset in 0..width {
                    run[offset] = finish(sums[i][j + offset], run[offset], batch * m + row, column + offset);
                }
                run::write(c, index, width, run);
            }
        }
    }
}
