//! The kernel: each thread keeps a patch of sums in registers, and adds an outer product to it at each step.

use terrane::prelude::*;

use super::factor::{Factor, Layout};
use super::run;
use super::tiling::{MOST_LINES, Tiling};

type Sums<S> = [[S; MOST_LINES]; MOST_LINES];

/// What a kernel is generated from.
#[derive(Clone, Copy, Debug, DeviceType)]
pub struct Design {
    pub tiling: Tiling,
    pub a: Layout,
    pub b: Layout,
    /// Divides the address of each row of `c`.
    pub c_width: usize,
}

/// The sizes of a launch. `k` is cut into a first page, which may be short, and whole ones.
#[derive(Clone, Copy, Debug, DeviceType)]
pub struct Sizes {
    pub m: usize,
    pub n: usize,
    pub k: usize,
    pub first_page: usize,
    pub later_pages: usize,
    /// The pages that one block sums. Each `block_idx().y` has its own, and its own matrix in `c`.
    pub pages_per_part: usize,
}

#[device]
pub fn product<T: Scalar, S: Float, C: Scalar>(
    design: Design,
    epilogue: impl Fn(S, usize, usize) -> S,
    sizes: Sizes,
    a: &[T],
    b: &[T],
    c: &mut [C],
) {
    let (tiling, Sizes { m, n, k, first_page, later_pages, pages_per_part }) = (design.tiling, sizes);
    let Tiling { rows, columns, depth, .. } = tiling;
    let across = n.div_ceil(columns.lines());
    let (top, left) = (block_idx().x / across * rows.lines(), block_idx().x % across * columns.lines());
    let mut a = Factor::<T, S>::new(a, design.a, (m, k), top, rows, tiling);
    let mut b = Factor::<T, S>::new(b, design.b, (n, k), left, columns, tiling);
    let (y, x) = tiling.place();

    // Only the first page can be short, so the loop never tests for the end of `k`.
    let first = block_idx().y * pages_per_part;
    let (last, end) = (later_pages.min(first + (pages_per_part - 1)), first_page + first * depth);
    let mut a_fetched = a.fetch_until(end);
    let mut b_fetched = b.fetch_until(end);
    a.share(&a_fetched, first % 2);
    b.share(&b_fetched, first % 2);
    if first < last {
        a.fetch(first_page, first, &mut a_fetched);
        b.fetch(first_page, first, &mut b_fetched);
    }
    sync_threads();

    let mut sums: Sums<S> = [[S::ZERO; MOST_LINES]; MOST_LINES];
    let (mut a_next, mut b_next) = (a.column(first % 2, 0, y), b.column(first % 2, 0, x));
    for page in first..last + 1 {
        #[unroll]
        for step in 1..depth + 1 {
            // Each step's factors are loaded a step early, even across the barrier.
            let (from_a, from_b) = (a_next, b_next);
            let page = if step == depth { page + 1 } else { page };
            if step == depth {
                a.share(&a_fetched, page % 2);
                b.share(&b_fetched, page % 2);
                // At the top of the loop, the assembler would move these loads down to their first use.
                if page < last {
                    a.fetch(first_page, page, &mut a_fetched);
                    b.fetch(first_page, page, &mut b_fetched);
                }
                sync_threads();
            }
            a_next = a.column(page % 2, step % depth, y);
            b_next = b.column(page % 2, step % depth, x);
            add_outer_product(tiling, &from_a, &from_b, &mut sums);
        }
    }

    let width = design.c_width.min(columns.width::<S>());
    #[unroll]
    for i in 0..rows.each {
        #[unroll]
        for j in (0..columns.each).step_by(width) {
            let (row, column) = (top + rows.line::<S>(y, i), left + columns.line::<S>(x, j));
            if row < m && column < n {
                let mut run = [C::ZERO; run::WIDEST];
                #[unroll]
                for offset in 0..width {
                    run[offset] = epilogue(sums[i][j + offset], row, column + offset).cast();
                }
                run::write(c, (block_idx().y * m + row) * (n / width) + column / width, width, run);
            }
        }
    }
}

/// Goes down one column and up the next, so that each product shares a factor with the one before. The GPU
/// then reuses that operand, and reads fewer registers of one bank at once.
#[device]
fn add_outer_product<S: Float>(tiling: Tiling, a: &[S; MOST_LINES], b: &[S; MOST_LINES], sums: &mut Sums<S>) {
    let rows = tiling.rows.each;
    #[unroll]
    for j in 0..tiling.columns.each {
        #[unroll]
        for turn in 0..rows {
            let i = if j % 2 == 0 { turn } else { rows - 1 - turn };
            sums[i][j] = a[i].mul_add(b[j], sums[i][j]);
        }
    }
}
