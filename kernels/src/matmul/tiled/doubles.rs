//! The kernel for `f64` on the tensor cores of sm_90.
//!
//! A warp is eight threads down and four across, and each instruction adds to a square of four sums in every lane.
//! The work on a page is cut into *turns*: a row of such squares, for eight steps along `k`. Each turn loads the
//! operands of the next, so that the tensor cores do not wait for them.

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
    let copies = a.copies() + b.copies();
    #[unroll(1)]
    for page in first..first + STAGES - 1 {
        let (start, steps) = if page == 0 { (0, first_page) } else { (start_of_later(page), depth) };
        #[unroll]
        for number in 0..copies {
            // SAFETY: the page ends within `k`. Widths divide `k` and the depth.
            unsafe { start_copy(&mut a, &mut b, number, page, start, steps) };
        }
        wide::commit_copies();
    }
    wait_for_page();

    let [y, x] = place(tiling, thread_idx().x);
    let pairs = rows.each / 2;
    let turns = depth / STEPS * pairs;
    let lefts = |a: &Ring<'_, T>, page: usize, turn: usize| {
        let terms = |lower: usize| {
            a.terms(page % STAGES, 2 * y, turn % pairs * 2 * rows.threads + lower, turn / pairs * STEPS)
        };
        [terms(0), terms(1)]
    };
    let rights = |b: &Ring<'_, T>, page: usize, turn: usize| {
        let line = x / SHARERS * LINES + y % LINES;
        let mut rights: [Terms<T>; MOST_LINES / 2] = [[T::__ZERO; 8]; MOST_LINES / 2];
        #[unroll]
        for j in (0..columns.each).step_by(2) {
            rights[j / 2] = b.terms(page % STAGES, line, j * columns.threads, turn / pairs * STEPS);
        }
        rights
    };
    let (mut next_lefts, mut next_rights) = (lefts(&a, first, 0), rights(&b, first, 0));
    let sums = sum_pages(design, work, |sums: &mut Sums<S>, page: usize| {
        let later = page + STAGES - 1;
        #[unroll]
        for turn in 0..turns {
            let (now_lefts, now_rights) = (next_lefts, next_rights);
            let (next_page, next_turn) = (page + (turn + 1) / turns, (turn + 1) % turns);
            if next_turn == 0 {
                wide::commit_copies();
                wait_for_page();
            }
            next_lefts = lefts(&a, next_page, next_turn);
            if next_turn % pairs == 0 {
                next_rights = rights(&b, next_page, next_turn);
            }
            // Each group of copies stalls the warp, so they start together.
            if turn == 0 {
                #[unroll]
                for number in 0..copies {
                    // SAFETY: as above.
                    unsafe { start_copy(&mut a, &mut b, number, later, start_of_later(later), depth) };
                }
            }
            let i = turn % pairs * 2;
            #[unroll]
            for j in (0..columns.each).step_by(2) {
                let square = [sums[i][j], sums[i][j + 1], sums[i + 1][j], sums[i + 1][j + 1]];
                // SAFETY: blocks are whole warps, and no lane can fault or leave before its epilogue.
                let square = unsafe { mma::add_product(square, now_lefts, now_rights[j / 2]) };
                [sums[i][j], sums[i][j + 1], sums[i + 1][j], sums[i + 1][j + 1]] = square;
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

/// One of a page's copies, of which those of `a` come first.
///
/// # Safety
/// As for [`Ring::start_copy`].
#[device]
unsafe fn start_copy<T: Mma>(
    a: &mut Ring<'_, T>,
    b: &mut Ring<'_, T>,
    number: usize,
    page: usize,
    start: usize,
    steps: usize,
) {
    // SAFETY: the caller's promise.
    unsafe {
        if number < a.copies() {
            a.start_copy(number, page % STAGES, start, steps);
        } else {
            b.start_copy(number - a.copies(), page % STAGES, start, steps);
        }
    }
}
