//! The kernel. A block takes some lines of the large factor and all of the small one. Its warps share out `k`, and
//! then add their sums through shared memory, in order.

use std::array::from_fn;

use terrane::prelude::*;

use super::super::CACHE_LINE_BYTES;
use super::super::mma::{self, Mma, Terms};
use super::super::shape::Strides;
use super::super::sum::{self, add, multiply_add};
use super::factor::{Factor, Layout, MOST_LINES, PIECE_BYTES, Piece, Pieces, piece_terms};

/// The most steps that a warp loads at once.
pub const MOST_DEPTH: usize = 8;

/// How the work is cut. In a *step*, each lane takes one piece of each of its lines.
#[derive(Clone, Copy, Debug, Hash, PartialEq, DeviceType)]
pub struct Plan {
    pub small: Layout,
    pub large: Layout,
    /// Whether warps multiply on tensor cores. If not, each lane holds all lines of the small factor.
    pub has_mma: bool,
    pub warps: usize,
    /// The steps in a *round*. A warp starts all loads of a round before it waits for any.
    pub depth: usize,
}

#[device]
impl Plan {
    /// The lanes in a row that hold the same lines, and so the pieces of a line in a step.
    pub fn sharers(self) -> usize {
        warp::SIZE / self.large.places
    }

    /// The neighbouring pieces that a lane takes in as many steps of a round.
    ///
    /// Where the sharers' pieces fill half a cache line, they take every other piece, and then those between. The first
    /// load fetches the whole cache line in one request, which is faster than two requests for its halves.
    fn neighbours(self) -> usize {
        if 2 * self.sharers() * PIECE_BYTES == CACHE_LINE_BYTES { self.depth.min(2) } else { 1 }
    }

    /// The distance in shared memory between the sums of two lines of the small factor.
    pub fn pitch(self) -> usize {
        self.large.lines() + 1
    }
}

/// What a kernel is generated from.
#[derive(Clone, Copy, Debug, DeviceType)]
pub struct Design {
    pub plan: Plan,
    /// Whether the small factor is `b`, and not `a`.
    pub has_few_columns: bool,
    /// Whether `k` has terms after its last whole round.
    pub has_rest: bool,
    pub is_accumulating: bool,
}

#[derive(Clone, Copy, Debug, DeviceType)]
pub struct Sizes {
    /// Of the small factor, and of the large one.
    pub lines: [usize; 2],
    pub strides: [Strides; 2],
    pub k: usize,
    pub c: Strides,
    /// The batch of the blocks whose `block_idx().z` is zero.
    pub first_batch: usize,
    /// Each `block_idx().y` sums a part of `k`, and has its own matrices in `c`. This is the distance between them.
    pub part_stride: usize,
}

/// A lane's sums. On tensor cores, each four in a column belong to one instruction. Otherwise there is a row for
/// each line of the small factor.
type Sums<S> = [[S; MOST_LINES]; MOST_LINES];

/// # Safety
/// The factors have the lengths and layouts that they are said to have, and no side is zero.
#[device]
pub unsafe fn product<T: Mma, S: Scalar, C: Scalar>(
    design: Design,
    finish: impl Fn(S, C, usize, usize) -> C,
    sizes: Sizes,
    factors: [&[T]; 2],
    c: &mut [C],
) {
    let plan = design.plan;
    let batch = sizes.first_batch + block_idx().z;
    let origin = block_idx().x * plan.large.lines();
    let factor = |side: usize, layout: Layout, origin: usize| Factor {
        matrix: factors[side],
        layout,
        first: batch * sizes.strides[side].batch,
        stride: sizes.strides[side].row,
        lines: sizes.lines[side],
        origin,
        place: warp::lane() / plan.sharers(),
    };
    // SAFETY: the caller's promise.
    let sums = unsafe {
        sum_share::<T, S>(design, &factor(0, plan.small, 0), &factor(1, plan.large, origin), sizes.k)
    };

    let of_warp = plan.small.lines() * plan.pitch();
    let shared = shared_slice::<S>(plan.warps * of_warp);
    publish(plan, &sums, &mut shared[warp::index() * of_warp..][..of_warp]);
    sync_threads();

    let (smalls, larges) = (plan.small.lines(), plan.large.lines());
    for i in (thread_idx().x..smalls * larges).step_by(plan.warps * warp::SIZE) {
        // Neighbouring threads take neighbours in `c`.
        let (small, large) =
            if design.has_few_columns { (i % smalls, i / smalls) } else { (i / larges, i % larges) };
        if small < sizes.lines[0] && origin + large < sizes.lines[1] {
            let (m, row, column) = if design.has_few_columns {
                (sizes.lines[1], origin + large, small)
            } else {
                (sizes.lines[0], small, origin + large)
            };
            let at = block_idx().y * sizes.part_stride + batch * sizes.c.batch + row * sizes.c.row + column;
            let old = if design.is_accumulating { c[at] } else { C::ZERO };
            let mut total = S::ZERO;
            #[unroll]
            for warp in 0..plan.warps {
                total = add(total, shared[warp * of_warp + small * plan.pitch() + large]);
            }
            c[at] = finish(total, old, batch * m + row, column);
        }
    }
}

/// Sums this warp's share of the terms. The warps of all parts take rounds in turn, and then the steps that are left.
///
/// # Safety
/// The factors have `k` terms, and are as [`Factor::load`] asks.
#[device]
unsafe fn sum_share<T: Mma, S: Scalar>(
    design: Design,
    small: &Factor<'_, T>,
    large: &Factor<'_, T>,
    k: usize,
) -> Sums<S> {
    let plan = design.plan;
    let step_terms = plan.sharers() * piece_terms::<T>();
    let sharer = warp::lane() % plan.sharers();
    let neighbours = plan.neighbours();
    let offset = |step: usize| step / neighbours * neighbours * plan.sharers() + step % neighbours;
    let own = block_idx().y * plan.warps + warp::index();
    let all = grid_dim().y * plan.warps;
    let rounds = k / (plan.depth * step_terms);

    let mut sums = [[S::ZERO; MOST_LINES]; MOST_LINES];
    let mut round = own;
    #[unroll(1)]
    while round < rounds {
        let start = round * plan.depth * plan.sharers() + sharer * neighbours;
        let mut loaded = [[[[T::__ZERO; PIECE_BYTES]; MOST_LINES]; 2]; MOST_DEPTH];
        #[unroll]
        for step in 0..plan.depth {
            // SAFETY: the round is whole.
            loaded[step][1] = unsafe { large.load(start, offset(step)) };
        }
        #[unroll]
        for step in 0..plan.depth {
            // SAFETY: as above.
            loaded[step][0] = unsafe { small.load(start, offset(step)) };
        }
        #[unroll]
        for step in 0..plan.depth {
            add_step(plan, &loaded[step][0], &loaded[step][1], &mut sums);
        }
        round += all;
    }
    if design.has_rest {
        // The last warps have had the fewest rounds.
        let mut step = rounds * plan.depth + (all - 1 - own);
        #[unroll(1)]
        while step * step_terms < k {
            let piece = step * plan.sharers() + sharer;
            add_step(plan, &small.load_last(piece, k), &large.load_last(piece, k), &mut sums);
            step += all;
        }
    }
    sums
}

#[device]
fn add_step<T: Mma, S: Scalar>(plan: Plan, small: &Pieces<T>, large: &Pieces<T>, sums: &mut Sums<S>) {
    if plan.has_mma {
        #[unroll]
        for first in (0..piece_terms::<T>()).step_by(mma::terms::<T>()) {
            let terms = |piece: &Piece<T>| -> Terms<T> { from_fn(|i| piece[first + i]) };
            #[unroll]
            for pair in 0..plan.small.each.div_ceil(2) {
                let left = [terms(&small[2 * pair]), terms(&small[2 * pair + 1])];
                #[unroll]
                for j in 0..plan.large.each {
                    let square = from_fn(|i| sums[4 * pair + i][j]);
                    // SAFETY: blocks are whole warps, each of which takes its steps together, and no lane can
                    // fault before its epilogue.
                    let square = unsafe { mma::add_product(square, left, terms(&large[j])) };
                    #[unroll]
                    for i in 0..4 {
                        sums[4 * pair + i][j] = square[i];
                    }
                }
            }
        }
    } else {
        #[unroll]
        for term in 0..piece_terms::<T>() {
            #[unroll]
            for i in 0..plan.small.each {
                #[unroll]
                for j in 0..plan.large.each {
                    sums[i][j] = multiply_add(small[i][term].__widen(), large[j][term].__widen(), sums[i][j]);
                }
            }
        }
    }
}

/// Writes the warp's sums as a matrix, with a row for each line of the small factor.
#[device]
fn publish<S: Scalar>(plan: Plan, sums: &Sums<S>, to: &mut [S]) {
    let (place, sharer) = (warp::lane() / plan.sharers(), warp::lane() % plan.sharers());
    #[unroll]
    for i in 0..plan.small.each {
        let row = plan.small.line(place, i) * plan.pitch();
        #[unroll]
        for j in 0..plan.large.each {
            if plan.has_mma {
                to[row + plan.large.line(2 * sharer, j)] = sums[2 * i][j];
                to[row + plan.large.line(2 * sharer + 1, j)] = sums[2 * i + 1][j];
            } else {
                let total = sum::over_lanes(sums[i][j], plan.sharers());
                if sharer == 0 {
                    to[row + plan.large.line(place, j)] = total;
                }
            }
        }
    }
}
