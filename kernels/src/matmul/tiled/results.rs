//! The way of a block's sums from its registers to `c`.

use terrane::prelude::*;

use super::super::shape::Shape;
use super::kernel::{Design, Sizes, Work};
use super::patch::Sums;
use super::run::{self, Run};
use super::tiling::Tiling;

/// The most that [`store`] takes.
pub fn shared_bytes(tiling: Tiling) -> usize {
    tiling.threads() * 16
}

/// Finishes the sums and writes them. `place` gives a thread's place among the block's rows and columns of threads.
///
/// Where a thread's run of sums cannot be written at once, the lanes of a warp first trade theirs through shared
/// memory. Neighbouring lanes then write neighbouring elements, and not a part of each sector in turn.
#[device]
pub fn store<S: Scalar, C: Scalar>(
    design: Design,
    finish: impl Fn(S, C, usize, usize) -> C,
    sizes: Sizes,
    work: Work,
    place: impl Fn(usize) -> [usize; 2],
    sums: &Sums<S>,
    c: &mut [C],
) {
    let tiling @ Tiling { rows, columns, .. } = design.tiling;
    let Sizes { shape: shape @ Shape { m, n, .. }, part_stride, .. } = sizes;
    let run_width = columns.width::<S>();
    let width = design.c_width.min(run_width);
    let first_run = (block_idx().y * part_stride + work.batch * shape.c.batch) / width;

    // Writes `width` sums that lie `offset` after the sum `[i][j]` of a thread.
    let mut write = |sums: Run<S>, thread: usize, [i, j]: [usize; 2], offset: usize| {
        let [y, x] = place(thread);
        let row = work.top + rows.line::<S>(y, i);
        let column = work.left + columns.line::<S>(x, j) + offset;
        if row < m && column + width <= n {
            let index = first_run + row * (shape.c.row / width) + column / width;
            let mut run =
                if design.is_accumulating { run::read(c, index, width) } else { [C::ZERO; run::WIDEST] };
            #[unroll]
            for at in 0..width {
                run[at] = finish(sums[at], run[at], work.batch * m + row, column + at);
            }
            run::write(c, index, width, run);
        }
    };

    let is_traded = width < run_width;
    let traded = shared_slice::<S>(if is_traded { tiling.threads() * run_width } else { 0 });
    let thread = thread_idx().x;
    #[unroll]
    for i in 0..rows.each {
        #[unroll]
        for j in (0..columns.each).step_by(run_width) {
            let own: Run<S> = std::array::from_fn(|at| sums[i][j + at % run_width]);
            if is_traded {
                warp::sync();
                run::write(traded, thread, run_width, own);
                warp::sync();
                let turns = run_width / width;
                #[unroll]
                for turn in 0..turns {
                    let index = (warp::index() * turns + turn) * warp::SIZE + warp::lane();
                    write(run::read(traded, index, width), index / turns, [i, j], index % turns * width);
                }
            } else {
                write(own, thread, [i, j], 0);
            }
        }
    }
}
