//! The kernel: each thread keeps a patch of sums in registers, and adds an outer product to it at each step.

use terrane::prelude::*;

use super::super::element::Widen;
use super::super::long::{STRETCH, carry};
use super::super::shape::Shape;
use super::factor::{Factor, Layout};
use super::patch::{self, Sums};
use super::results::store;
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

/// What one block does.
#[derive(Clone, Copy, DeviceType)]
pub struct Work {
    pub batch: usize,
    pub top: usize,
    pub left: usize,
    /// Its first and last pages.
    pub first: usize,
    pub last: usize,
}

#[device]
impl Work {
    pub fn of_block(tiling: Tiling, sizes: Sizes) -> Work {
        let across = sizes.shape.n.div_ceil(tiling.columns.lines());
        let first = block_idx().y * sizes.pages_per_part;
        Work {
            batch: sizes.first_batch + block_idx().z,
            top: block_idx().x / across * tiling.rows.lines(),
            left: block_idx().x % across * tiling.columns.lines(),
            first,
            last: sizes.later_pages.min(first + (sizes.pages_per_part - 1)),
        }
    }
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
    let Sizes { shape, first_page, .. } = sizes;
    let tiling @ Tiling { rows, columns, depth, .. } = design.tiling;
    let work @ Work { batch, top, left, first, last } = Work::of_block(tiling, sizes);
    let mut a =
        Factor::<T, S>::new(a, design.a, shape.m, [batch * shape.a.batch, shape.a.row], top, rows, tiling);
    let mut b = Factor::<T, S>::new(
        b,
        design.b,
        shape.n,
        [batch * shape.b.batch, shape.b.row],
        left,
        columns,
        tiling,
    );
    let [y, x] = patch::place(tiling, thread_idx().x);

    // Only the first page can be short, so the loop never tests for the end of `k`.
    let end = first_page + first * depth;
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

    let (mut a_next, mut b_next) = (a.column(first, y, 0), b.column(first, x, 0));
    let sums = sum_pages(design, work, |sums: &mut Sums<S>, page: usize| {
        #[unroll]
        for step in 1..depth + 1 {
            // Each step's factors are loaded a step early, even across the barrier.
            let (from_a, from_b) = (a_next, b_next);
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
            a_next = a.column(page, y, step % depth);
            b_next = b.column(page, x, step % depth);
            patch::add_product(tiling, &from_a, &from_b, sums);
        }
    });
    store(design, finish, sizes, work, |thread| patch::place(tiling, thread), &sums, c);
}

/// What `add_page` makes of zeros and each of the block's pages.
#[device]
pub fn sum_pages<S: Scalar>(
    design: Design,
    work: Work,
    mut add_page: impl FnMut(&mut Sums<S>, usize),
) -> Sums<S> {
    let Tiling { rows, columns, depth, .. } = design.tiling;
    let end = work.last + 1;
    let mut sums: Sums<S> = [[S::ZERO; MOST_LINES]; MOST_LINES];
    if !design.is_long {
        for page in work.first..end {
            add_page(&mut sums, page);
        }
        return sums;
    }
    let mut totals = sums;
    for start in (work.first..end).step_by(STRETCH / depth) {
        for page in start..end.min(start + STRETCH / depth) {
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
    totals
}
