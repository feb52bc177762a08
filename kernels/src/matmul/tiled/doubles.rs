//! The kernel for `f64` on the tensor cores of sm_90.
//!
//! A warp is eight threads down and four across, and each instruction adds to a square of four sums in every lane.
//! A warp loads its operands eight steps early, even across the barrier. It starts all its copies of
//! a page together, as each group of copies stalls it.

use terrane::DynamicShared;
use terrane::prelude::*;

use super::super::mma::{self, LINES, Mma, SHARERS, Terms};
use super::kernel::{Design, Sizes, Work, sum_pages};
use super::patch::Sums;
use super::results::store;
use super::ring::{self, Ring, STAGES};
use super::tiling::{MOST_LINES, Tiling};

/// The steps along `k` that one instruction takes.
const STEPS: usize = 2 * SHARERS;

/// The most squares that a thread sums along a side.
const MOST_SQUARES: usize = MOST_LINES / 2;

pub fn shared_bytes(tiling: Tiling) -> usize {
    (ring::size(tiling.rows, tiling) + ring::size(tiling.columns, tiling)) * size_of::<f64>()
}

/// A thread's place among the rows and the columns of its block's threads.
#[device]
fn place(tiling: Tiling, thread: usize) -> [usize; 2] {
    let (warp, lane) = (thread / warp::SIZE, thread % warp::SIZE);
    let warps_across = tiling.columns.threads / SHARERS;
    [warp / warps_across * LINES + lane / SHARERS, warp % warps_across * SHARERS + lane % SHARERS]
}

/// # Safety
/// As for [`product`](super::kernel::product). `T` is `f64`, `k` is at least a page, and the block has its
/// [`shared_bytes`].
#[device]
pub unsafe fn product<T: Mma, S: Scalar, C: Scalar>(
    design: Design,
    finish: impl Fn(S, C, usize, usize) -> C,
    sizes: Sizes,
    a: &[T],
    b: &[T],
    c: &mut [C],
) {
    let tiling @ Tiling { rows, columns, depth, .. } = design.tiling;
    let Sizes { shape, first_page, .. } = sizes;
    let work @ Work { batch, top, left, first, .. } = Work::of_block(tiling, sizes);
    let mut memory = DynamicShared::take();
    let mut a = Ring {
        matrix: a,
        layout: design.a,
        first: batch * shape.a.batch,
        stride: shape.a.row,
        lines: shape.m,
        origin: top,
        axis: rows,
        tiling,
        spacing: 2,
        pages: memory.slice(ring::size(rows, tiling)),
    };
    let mut b = Ring {
        matrix: b,
        layout: design.b,
        first: batch * shape.b.batch,
        stride: shape.b.row,
        lines: shape.n,
        origin: left,
        axis: columns,
        tiling,
        spacing: 1,
        pages: memory.slice(ring::size(columns, tiling)),
    };

    // Past the end of `k` it is the last page again. That needs no branch, and is never multiplied.
    let start_of_later = |page: usize| (first_page + (page - 1) * depth).min(shape.k - depth);
    #[unroll(1)]
    for page in first..first + STAGES - 1 {
        let (start, steps) = if page == 0 { (0, first_page) } else { (start_of_later(page), depth) };
        // SAFETY: the page ends within `k`. Widths divide `k` and the depth.
        unsafe { start_page(&mut a, &mut b, page, start, steps) };
    }
    wait_for_page();

    let [y, x] = place(tiling, thread_idx().x);
    let load_lefts = |a: &Ring<'_, T>, page: usize, step: usize, i: usize| {
        let terms = |lower: usize| a.terms(page, 2 * y, i * rows.threads + lower, step);
        [terms(0), terms(1)]
    };
    let load_rights = |b: &Ring<'_, T>, page: usize, step: usize| {
        let line = x / SHARERS * LINES + y % LINES;
        let mut rights: [Terms<T>; MOST_SQUARES] = [[T::__ZERO; 8]; MOST_SQUARES];
        #[unroll]
        for j in (0..columns.each).step_by(2) {
            rights[j / 2] = b.terms(page, line, j * columns.threads, step);
        }
        rights
    };
    let mut next_lefts = [[[T::__ZERO; 8]; 2]; MOST_SQUARES];
    next_lefts[0] = load_lefts(&a, first, 0, 0);
    let mut next_rights = load_rights(&b, first, 0);
    #[unroll]
    for i in (2..rows.each).step_by(2) {
        next_lefts[i / 2] = load_lefts(&a, first, 0, i);
    }

    let sums = sum_pages(design, work, |sums: &mut Sums<S>, page: usize| {
        #[unroll]
        for step in (0..depth).step_by(STEPS) {
            let (lefts, rights) = (next_lefts, next_rights);
            let (next_page, next_step) = (page + (step + STEPS) / depth, (step + STEPS) % depth);
            if next_step == 0 {
                wait_for_page();
            }
            #[unroll]
            for i in (0..rows.each).step_by(2) {
                next_lefts[i / 2] = load_lefts(&a, next_page, next_step, i);
                if i == 0 {
                    next_rights = load_rights(&b, next_page, next_step);
                }
                if step == 0 && i == rows.each / 2 {
                    let later = page + STAGES - 1;
                    // SAFETY: as above.
                    unsafe { start_page(&mut a, &mut b, later, start_of_later(later), depth) };
                }
                #[unroll]
                for j in (0..columns.each).step_by(2) {
                    let square = [sums[i][j], sums[i][j + 1], sums[i + 1][j], sums[i + 1][j + 1]];
                    // SAFETY: blocks are whole warps, and no lane can fault or leave before its epilogue.
                    let square = unsafe { mma::add_product(square, lefts[i / 2], rights[j / 2]) };
                    [sums[i][j], sums[i][j + 1], sums[i + 1][j], sums[i + 1][j + 1]] = square;
                }
            }
        }
    });
    wide::wait_for_copies::<0>();
    store(design, finish, sizes, work, |thread| place(tiling, thread), &sums, c);
}

/// Waits for the oldest page that is on its way. The stage before it is then free.
#[device]
fn wait_for_page() {
    wide::wait_for_copies::<{ STAGES - 2 }>();
    sync_threads();
}

/// Starts to copy a page of both factors, as one group.
///
/// # Safety
/// As for [`Ring::start`].
#[device]
unsafe fn start_page<T: Mma>(
    a: &mut Ring<'_, T>,
    b: &mut Ring<'_, T>,
    page: usize,
    start: usize,
    steps: usize,
) {
    // SAFETY: the caller's promise.
    unsafe {
        a.start(page, start, steps);
        b.start(page, start, steps);
    }
    wide::commit_copies();
}
