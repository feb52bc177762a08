//! The kernel behind all reductions but that of columns. A whole slice is a matrix of one row.
//!
//! A team reduces a row, or a part of a long one; a second launch then reduces the parts. Only the shape and
//! the types decide how operands are grouped, so floats come out the same on every run and every device.

use std::array;

use terrane::Result;
use terrane::prelude::*;

use crate::team::Team;

/// The wide loads that a thread makes before it uses any, and the elements that those are.
const LOADS: usize = 4;
const SHARE: usize = 4 * LOADS;

const MOST_THREADS: usize = 256;

/// Rows are cut until there are this many parts, which fill any GPU and take one block one round.
const ENOUGH_PARTS: usize = MOST_THREADS * SHARE;

/// A row of up to this length takes one block less time than a second launch would.
const SHORT: usize = 4 * MOST_THREADS * SHARE;

/// A thread's running total drifts as it grows, so a part ends after this many rounds.
const MOST_ROUNDS: usize = 32;

/// How to combine totals of type `A`, and make a result of the last.
pub(crate) struct Reduction<'a, A: DeviceCopy, R: DeviceCopy> {
    pub identity: A,
    pub combine: &'a Expr<fn(A, A) -> A>,
    /// Lets each thread keep a total of its own until the end.
    pub is_commutative: bool,
    pub finish: &'a Expr<fn(A) -> R>,
}

pub(crate) fn unchanged<T: DeviceCopy>() -> Expr<fn(T) -> T> {
    expr!(|value: T| value)
}

/// The term that is the element itself.
pub(crate) fn element<T: DeviceCopy>() -> Expr<fn(usize, T, T) -> T> {
    expr!(|_: usize, value: T, _: T| value)
}

impl<A: DeviceCopy, R: DeviceCopy> Reduction<'_, A, R> {
    /// Sets each of `results` from `term(column, x, y)` over a row of `cols`.
    ///
    /// A term of one slice is given it twice, and the loads that it ignores are dropped.
    pub fn of_rows<T: DeviceCopy, U: DeviceCopy>(
        &self,
        on: &Stream,
        cols: usize,
        (x, y): (&DeviceSlice<T>, &DeviceSlice<U>),
        term: &Expr<fn(usize, T, U) -> A>,
        results: &mut DeviceSlice<R>,
    ) -> Result<()> {
        let rows = results.len();
        let cut = Cut::new(rows, cols);
        if cut.parts == 1 {
            return self.of_parts(on, cut, (x, y), term, results);
        }
        let Self { identity, combine, is_commutative, .. } = *self;
        let partial = Reduction { identity, combine, is_commutative, finish: &unchanged() };
        // SAFETY: the first launch writes all of it.
        let mut totals = unsafe { Buffer::uninit(on, rows * cut.parts) }?;
        partial.of_parts(on, cut, (x, y), term, &mut totals)?;
        self.of_rows(on, cut.parts, (&totals, &totals), &element(), results)
    }

    fn of_parts<T: DeviceCopy, U: DeviceCopy>(
        &self,
        on: &Stream,
        cut: Cut,
        (x, y): (&DeviceSlice<T>, &DeviceSlice<U>),
        term: &Expr<fn(usize, T, U) -> A>,
        results: &mut DeviceSlice<R>,
    ) -> Result<()> {
        let Self { identity, combine, is_commutative, finish } = *self;
        let (grid, plan) = (cut.team.grid(results.len()), (cut.team, is_commutative));
        reduce_parts::launch(on, grid, plan, term, combine, finish, identity, cut, x, y, results)
    }
}

/// Each row of `cols` is cut into `parts`, which take a team this many `rounds` each.
#[derive(Clone, Copy, DeviceType)]
struct Cut {
    team: Team,
    cols: usize,
    parts: usize,
    rounds: usize,
}

impl Cut {
    fn new(rows: usize, cols: usize) -> Self {
        // One team for whole slices of any length means one kernel to compile.
        let team = Team::new(if rows == 1 { SHORT } else { cols }, SHARE, MOST_THREADS);
        let wanted = if cols <= SHORT { 1 } else { (ENOUGH_PARTS / rows.max(1)).max(1) };
        let rounds = cols.div_ceil(team.threads * SHARE).div_ceil(wanted).clamp(1, MOST_ROUNDS);
        Self { team, cols, parts: cols.div_ceil(rounds * team.threads * SHARE).max(1), rounds }
    }
}

#[kernel]
#[allow(clippy::too_many_arguments, reason = "quotes and slices cannot share a struct")]
fn reduce_parts<T: DeviceCopy, U: DeviceCopy, A: DeviceCopy, R: DeviceCopy>(
    #[comptime] plan: (Team, bool),
    term: impl Fn(usize, T, U) -> A,
    combine: impl Fn(A, A) -> A,
    finish: impl Fn(A) -> R,
    identity: A,
    cut: Cut,
    x: &[T],
    y: &[U],
    results: &mut [R],
) {
    let (team, is_commutative) = plan;
    if team.index() >= results.len() {
        return;
    }
    let (row, part) =
        if cut.parts == 1 { (team.index(), 0) } else { (team.index() / cut.parts, team.index() % cut.parts) };
    let start = team.start_of(row, cut.cols);
    let (x, y) = (&x[start..][..cut.cols], &y[start..][..cut.cols]);

    // A crew takes one run of the part. To keep the order, it pools its totals after each `piece` of adjacent
    // loads, and so is at most a warp, which needs no barrier. Pieces of over 32 bytes load slowly.
    let crew = if is_commutative { team.threads } else { team.threads.min(warp::SIZE) };
    let piece = if is_commutative { 1 } else { const { adjacent_loads(size_of::<T>()) } };
    let (place, span) = (team.member() % crew, crew * SHARE);
    let offset = |load: usize| 4 * ((load / piece * crew + place) * piece + load % piece);
    let pooled =
        |own: A| if is_commutative || crew == 1 { own } else { warp::group(crew).reduce(own, &combine) };

    let mut at = (part * team.threads + team.member()) / crew * cut.rounds * span;
    let end = (at + cut.rounds * span).min(cut.cols);
    let mut total = identity;
    #[unroll(1)]
    while at < end {
        let (x, y) = (&x[at..], &y[at..]);
        let fours: [A; LOADS] = if span <= x.len() {
            let xs: [[T; 4]; LOADS] = array::from_fn(|load| wide::load(x, offset(load)));
            let ys: [[U; 4]; LOADS] = array::from_fn(|load| wide::load(y, offset(load)));
            array::from_fn(|load| {
                fold(4, &combine, |k| term(at + offset(load) + k, xs[load][k], ys[load][k]))
            })
        } else {
            let checked = |i: usize| if i < x.len() { term(at + i, x[i], y[i]) } else { identity };
            array::from_fn(|load| fold(4, &combine, |k| checked(offset(load) + k)))
        };
        #[unroll]
        for index in 0..LOADS / piece {
            total = combine(total, pooled(fold(piece, &combine, |k| fours[index * piece + k])));
        }
        at += span;
    }

    if is_commutative || crew < team.threads {
        total = team.reduce(if is_commutative || place == 0 { total } else { identity }, &combine);
    }
    if team.member() == 0 {
        results[team.index()] = finish(total);
    }
}

/// Whether a reduction in order groups elements of the two types in the same way.
pub(super) const fn are_grouped_alike<T, U>() -> bool {
    adjacent_loads(size_of::<T>()) == adjacent_loads(size_of::<U>())
}

const fn adjacent_loads(element_bytes: usize) -> usize {
    match element_bytes {
        ..=2 => 4,
        3..=4 => 2,
        _ => 1,
    }
}

/// Combines a known number of terms, at least one.
#[device]
fn fold<A>(count: usize, combine: impl Fn(A, A) -> A, term: impl Fn(usize) -> A) -> A {
    let mut total = term(0);
    #[unroll]
    for k in 1..count {
        total = combine(total, term(k));
    }
    total
}
