//! Prefix scans, which read and write each element once.

pub(crate) mod chain;

use crate::check::same_length;
use terrane::Result;
use terrane::prelude::*;

/// Sets each `y[i]` to the combination of `x[0]` to `x[i]`.
///
/// `combine` must be associative, with `identity` as its identity. It need not be commutative: its left
/// operand comes from the earlier elements. The grouping depends only on the type and the kind of device, so
/// a scan of floats gives the same bits on every run.
///
/// ```
/// use terrane::prelude::*;
///
/// let device = Device::open()?;
/// let (x, mut y) = (device.upload(&[3, 1, 4, 1])?, device.zeros(4)?);
/// terrane_kernels::inclusive_scan(&device, &x, &mut y, 0, &expr!(|a: u32, b: u32| a + b))?;
/// assert_eq!(y.to_vec()?, [3, 4, 8, 9]);
/// # terrane::Result::Ok(())
/// ```
pub fn inclusive_scan<T: DeviceCopy>(
    on: &impl AsRef<Stream>,
    x: &DeviceSlice<T>,
    y: &mut DeviceSlice<T>,
    identity: T,
    combine: &Expr<fn(T, T) -> T>,
) -> Result<()> {
    same_length("inclusive_scan", ("x", x.len()), ("y", y.len()))?;
    scan(on.as_ref(), Plan::new::<T>(on.as_ref(), true), x, y, identity, combine)
}

/// Sets each `y[i]` to the combination of the elements before `x[i]`, and so `y[0]` to `identity`.
///
/// It is otherwise as [`inclusive_scan()`]. `combine` never sees the last element.
///
/// ```
/// use terrane::prelude::*;
///
/// let device = Device::open()?;
/// let (lengths, mut starts) = (device.upload(&[3, 1, 4, 1])?, device.zeros(4)?);
/// terrane_kernels::exclusive_scan(&device, &lengths, &mut starts, 0, &expr!(|a: u32, b: u32| a + b))?;
/// assert_eq!(starts.to_vec()?, [0, 3, 4, 8]);
/// # terrane::Result::Ok(())
/// ```
pub fn exclusive_scan<T: DeviceCopy>(
    on: &impl AsRef<Stream>,
    x: &DeviceSlice<T>,
    y: &mut DeviceSlice<T>,
    identity: T,
    combine: &Expr<fn(T, T) -> T>,
) -> Result<()> {
    same_length("exclusive_scan", ("x", x.len()), ("y", y.len()))?;
    scan(on.as_ref(), Plan::new::<T>(on.as_ref(), false), x, y, identity, combine)
}

/// A block scans a tile, of which each warp holds some rows in its registers. A row has a short run of
/// elements for each lane.
#[derive(Clone, Copy, Debug, DeviceType)]
pub(crate) struct Plan {
    pub warps: usize,
    pub rows: usize,
    pub is_inclusive: bool,
    pub ticket: bool,
    pub stash: usize,
}

const MOST_ROWS: usize = 16;

impl Plan {
    fn new<T>(stream: &Stream, is_inclusive: bool) -> Self {
        let rows = match size_of::<T>() {
            0..=1 => 2,
            2 => 4,
            size => (128 / size).clamp(1, 8),
        };
        let warps = if stream.device().is_gpu() { 8 } else { 2 };
        Self { warps, rows, is_inclusive, ticket: true, stash: 0 }
    }
}

pub(crate) fn scan<T: DeviceCopy>(
    stream: &Stream,
    plan: Plan,
    x: &DeviceSlice<T>,
    y: &mut DeviceSlice<T>,
    identity: T,
    combine: &Expr<fn(T, T) -> T>,
) -> Result<()> {
    // A run is one 16-byte access where it can be.
    let launch = match const { size_of::<T>() } {
        1 => launch::<T, 16>,
        2 => launch::<T, 8>,
        3..=4 => launch::<T, 4>,
        5..=8 => launch::<T, 2>,
        _ => launch::<T, 1>,
    };
    launch(stream, plan, x, y, identity, combine)
}

fn launch<T: DeviceCopy, const RUN: usize>(
    stream: &Stream,
    plan: Plan,
    x: &DeviceSlice<T>,
    y: &mut DeviceSlice<T>,
    identity: T,
    combine: &Expr<fn(T, T) -> T>,
) -> Result<()> {
    let threads = plan.warps * warp::SIZE;
    let tiles = x.len().div_ceil(threads * plan.rows * RUN);
    let mut chain = chain::new::<T>(stream, tiles)?;
    scan_tiles::launch::<T, RUN>(stream, Grid::new(tiles, threads), plan, x, y, &mut chain, identity, combine)
}

#[kernel(max_registers = 64)]
fn scan_tiles<T: DeviceCopy, const RUN: usize>(
    #[comptime] plan: Plan,
    x: &[T],
    y: &mut [T],
    chain: &mut [u64],
    identity: T,
    combine: impl Fn(T, T) -> T,
) {
    let tile = if plan.ticket { chain::take_tile(&mut chain[0]) } else { block_idx().x };
    let span = plan.rows * warp::SIZE * RUN;
    let start = (tile * plan.warps + warp::index()) * span;
    let place = |row: usize| (row * warp::SIZE + warp::lane()) * RUN;
    // No result includes the last element of an exclusive scan, so it must not cause an overflow.
    let x = &x[..x.len().saturating_sub(usize::from(!plan.is_inclusive))];

    let mut runs = [[identity; RUN]; MOST_ROWS];
    if let Some(whole) = x.get(start..start + span) {
        #[unroll]
        for row in 0..plan.rows {
            runs[row] = wide::load(whole, place(row));
        }
    } else {
        #[unroll]
        for row in 0..plan.rows {
            runs[row] = std::array::from_fn(|i| x.get(start + place(row) + i).map_or(identity, |&it| it));
        }
    }

    let (mut before_run, mut total) = ([identity; MOST_ROWS], identity);
    #[unroll]
    for row in 0..plan.rows {
        let run = runs[row][1..].iter().fold(runs[row][0], |sum, &next| combine(sum, next));
        let (before, row_total) = chain::across_lanes(run, identity, &combine);
        (before_run[row], total) = (combine(total, before), combine(total, row_total));
    }
    let threads = plan.warps * warp::SIZE;
    let befores = shared_slice::<T>(if plan.stash == 1 { plan.rows * threads } else { 0 });
    let all = shared_slice::<T>(if plan.stash == 2 { plan.rows * threads * RUN } else { 0 });
    #[unroll]
    for row in 0..plan.rows {
        if plan.stash == 1 {
            befores[row * threads + thread_idx().x] = before_run[row];
        }
        if plan.stash == 2 {
            runs[row][0] = combine(before_run[row], runs[row][0]);
            before_run[row] = identity;
            wide::store(all, (row * threads + thread_idx().x) * RUN, runs[row]);
        }
    }
    let earlier = chain::before_warp(chain, tile, plan.warps, total, identity, &combine);
    #[unroll]
    for row in 0..plan.rows {
        if plan.stash == 1 {
            before_run[row] = befores[row * threads + thread_idx().x];
        }
        if plan.stash == 2 {
            runs[row] = wide::load(all, (row * threads + thread_idx().x) * RUN);
        }
    }

    #[unroll]
    for row in 0..plan.rows {
        let mut sum = combine(earlier, before_run[row]);
        #[unroll]
        for element in &mut runs[row] {
            let next = combine(sum, *element);
            (*element, sum) = (if plan.is_inclusive { next } else { sum }, next);
        }
    }
    if let Some(whole) = y.get_mut(start..start + span) {
        #[unroll]
        for row in 0..plan.rows {
            wide::store(whole, place(row), runs[row]);
        }
    } else {
        #[unroll]
        for row in 0..plan.rows {
            #[unroll]
            for i in 0..RUN {
                if let Some(element) = y.get_mut(start + place(row) + i) {
                    *element = runs[row][i];
                }
            }
        }
    }
}
