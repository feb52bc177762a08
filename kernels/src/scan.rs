//! Prefix scans, which read and write each element once.

use crate::chain;
use crate::check::same_length;
use crate::rule::{Linear, is_recorded, is_sum, tabulate};
use crate::tiles::{Shape, prefetch, take_tile};
use terrane::extend::profile_caller;
use terrane::prelude::*;
use terrane::{DynamicShared, Result};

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
/// # Ok::<(), terrane::Error>(())
/// ```
#[profile_caller]
pub fn inclusive_scan<T: DeviceCopy>(
    on: &impl AsRef<Stream>,
    x: &DeviceSlice<T>,
    y: &mut DeviceSlice<T>,
    identity: T,
    combine: &Expr<fn(T, T) -> T>,
) -> Result<()> {
    same_length("inclusive_scan", ("x", x.len()), ("y", y.len()))?;
    scan(on.as_ref(), true, x, y, identity, combine)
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
/// # Ok::<(), terrane::Error>(())
/// ```
#[profile_caller]
pub fn exclusive_scan<T: DeviceCopy>(
    on: &impl AsRef<Stream>,
    x: &DeviceSlice<T>,
    y: &mut DeviceSlice<T>,
    identity: T,
    combine: &Expr<fn(T, T) -> T>,
) -> Result<()> {
    same_length("exclusive_scan", ("x", x.len()), ("y", y.len()))?;
    scan(on.as_ref(), false, x, y, identity, combine)
}

/// What a kernel is compiled for. Each place of the tile has a short run of elements.
#[derive(Clone, Copy, Debug, DeviceType)]
struct Plan {
    shape: Shape,
    is_inclusive: bool,
}

fn scan<T: DeviceCopy>(
    stream: &Stream,
    is_inclusive: bool,
    x: &DeviceSlice<T>,
    y: &mut DeviceSlice<T>,
    identity: T,
    combine: &Expr<fn(T, T) -> T>,
) -> Result<()> {
    if is_recorded!(stream, T) && is_sum(identity, combine) {
        return running_sums(is_inclusive, identity, combine).record(stream, x, y);
    }
    // A run is one 16-byte access where it can be.
    let launch = match const { size_of::<T>() } {
        1 => launch::<T, 16>,
        2 => launch::<T, 8>,
        3..=4 => launch::<T, 4>,
        5..=8 => launch::<T, 2>,
        _ => launch::<T, 1>,
    };
    launch(stream, is_inclusive, x, y, identity, combine)
}

/// The adjoint of a scan of sums is the same scan, from the other end.
fn running_sums<T: DeviceCopy>(is_inclusive: bool, zero: T, plus: &Expr<fn(T, T) -> T>) -> Linear<T> {
    let plus = plus.clone();
    let sums = move |on: &Stream, x: &DeviceSlice<T>, y: &mut DeviceSlice<T>| {
        scan(on, is_inclusive, x, y, zero, &plus)
    };
    let reversed = |x: &DeviceSlice<T>| expr!(|i: usize| #x[#x.len() - 1 - i]);
    Linear {
        function: Box::new(sums.clone()),
        adjoint: Box::new(move |on, d_y, d_x| {
            // SAFETY: the scan writes all of it.
            let mut from_end = unsafe { Buffer::uninit(on, d_y.len()) }?;
            tabulate(on, d_x, &reversed(d_y))?;
            sums(on, d_x, &mut from_end)?;
            tabulate(on, d_x, &reversed(&from_end))
        }),
    }
}

const MOST_ROWS: usize = 8;

/// Large elements get fewer warps, so that a tile fits the shared memory of any GPU.
const TILE_BYTES: usize = 32 << 10;

fn launch<T: DeviceCopy, const RUN: usize>(
    stream: &Stream,
    is_inclusive: bool,
    x: &DeviceSlice<T>,
    y: &mut DeviceSlice<T>,
    identity: T,
    combine: &Expr<fn(T, T) -> T>,
) -> Result<()> {
    // A narrow element still takes a whole register.
    let run_bytes = RUN * size_of::<T>().max(4);
    let most_warps = if stream.device().is_gpu() { 8 } else { 2 };
    let shape = Shape {
        warps: (TILE_BYTES / (warp::SIZE * run_bytes)).clamp(1, most_warps),
        rows: (16 * MOST_ROWS / run_bytes).clamp(1, MOST_ROWS),
    };
    let tiles = x.len().div_ceil(shape.places() * RUN);
    let mut chain = chain::new::<T>(stream, tiles)?;
    let grid = Grid::new(tiles, shape.threads()).shared_bytes(shape.places() * RUN * size_of::<T>());
    let plan = Plan { shape, is_inclusive };
    scan_tiles::launch::<T, RUN>(stream, grid, plan, x, y, &mut chain, identity, combine)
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
    let (shape, tile) = (plan.shape, take_tile(&mut chain[0]));
    prefetch(x, tile * shape.places() * RUN, shape.places() * RUN, chain::BYTES_AHEAD);
    let span = shape.rows * warp::SIZE * RUN;
    let start = (tile * shape.warps + warp::index()) * span;
    let place = |row: usize| (row * warp::SIZE + warp::lane()) * RUN;
    // No result includes the last element of an exclusive scan, so it must not cause an overflow.
    let x = &x[..x.len().saturating_sub(usize::from(!plan.is_inclusive))];
    let parked = &mut DynamicShared::take().slice::<T>(shape.places() * RUN)[warp::index() * span..][..span];

    // While the block waits for earlier tiles, its own lies in shared memory, of which there is more to spare
    // than of registers. A run is parked as terms that need only be added up from the warp's prefix.
    let mut total = identity;
    let mut park = |row: usize, run: [T; RUN]| {
        let sum = run[1..].iter().fold(run[0], |sum, &next| combine(sum, next));
        let (in_row, row_total) = chain::across_lanes(sum, identity, &combine);
        let before = combine(total, in_row);
        total = combine(total, row_total);
        let terms: [T; RUN] = std::array::from_fn(|i| match (plan.is_inclusive, i) {
            (true, 0) => combine(before, run[0]),
            (true, _) => run[i],
            (false, 0) => before,
            (false, _) => run[i - 1],
        });
        wide::store(parked, place(row), terms);
    };
    if let Some(whole) = x.get(start..start + span) {
        let mut runs = [[identity; RUN]; MOST_ROWS];
        #[unroll]
        for row in 0..shape.rows {
            runs[row] = wide::load(whole, place(row));
        }
        #[unroll]
        for row in 0..shape.rows {
            park(row, runs[row]);
        }
    } else {
        #[unroll(1)]
        for row in 0..shape.rows {
            park(row, std::array::from_fn(|i| x.get(start + place(row) + i).map_or(identity, |&it| it)));
        }
    }
    let earlier = chain::before_warp(chain, tile, shape.warps, total, identity, &combine);

    let finish = |row: usize| {
        let mut sum = earlier;
        wide::load::<T, RUN>(parked, place(row)).map(|term| {
            sum = combine(sum, term);
            sum
        })
    };
    if let Some(whole) = y.get_mut(start..start + span) {
        #[unroll]
        for row in 0..shape.rows {
            wide::store(whole, place(row), finish(row));
        }
    } else {
        #[unroll(1)]
        for row in 0..shape.rows {
            #[unroll]
            for (i, sum) in finish(row).into_iter().enumerate() {
                if let Some(element) = y.get_mut(start + place(row) + i) {
                    *element = sum;
                }
            }
        }
    }
}
