//! Keeps the elements that pass a test, in one pass.

use crate::check::{one_element, same_length};
use crate::scan::chain;
use terrane::Result;
use terrane::prelude::*;

/// Copies the elements of `x` that `keep` accepts to the start of `kept`, in order, and says how many.
///
/// `kept` is as long as `x`, and the rest of it stays as it was. `keep` is called once for each element. The
/// host waits for the count; [`select_into()`] does not.
///
/// ```
/// use terrane::prelude::*;
///
/// let device = Device::open()?;
/// let (x, mut kept) = (device.upload(&[3, 1, 4, 1, 5])?, device.zeros(5)?);
/// let count = terrane_kernels::select(&device, &x, &mut kept, &expr!(|v: u32| v > 2))?;
/// kept.truncate(count);
/// assert_eq!(kept.to_vec()?, [3, 4, 5]);
/// # terrane::Result::Ok(())
/// ```
pub fn select<T: DeviceCopy>(
    on: &impl AsRef<Stream>,
    x: &DeviceSlice<T>,
    kept: &mut DeviceSlice<T>,
    keep: &Expr<fn(T) -> bool>,
) -> Result<usize> {
    same_length("select", ("x", x.len()), ("kept", kept.len()))?;
    // SAFETY: the kernel writes it, unless a fault spoils it.
    let mut count = unsafe { Buffer::uninit(on, 1) }?;
    select_into(on, x, kept, &mut count, keep)?;
    Ok(count.to_vec()?[0])
}

/// As [`select()`], but it leaves the count in the one element of `count`, and the host does not wait.
pub fn select_into<T: DeviceCopy>(
    on: &impl AsRef<Stream>,
    x: &DeviceSlice<T>,
    kept: &mut DeviceSlice<T>,
    count: &mut DeviceSlice<usize>,
    keep: &Expr<fn(T) -> bool>,
) -> Result<()> {
    same_length("select_into", ("x", x.len()), ("kept", kept.len()))?;
    one_element("select_into", ("count", count.len()))?;
    let stream = on.as_ref();
    let (warps, most_rows) = if stream.device().is_gpu() { (8, MOST_ROWS) } else { (2, 8) };
    let rows = (128 / size_of::<T>().max(1)).clamp(1, most_rows);
    // Even with no elements, a block must write the count.
    let tiles = x.len().div_ceil(warps * rows * warp::SIZE).max(1);
    let (grid, mut chain) = (Grid::new(tiles, warps * warp::SIZE), chain::new::<usize>(stream, tiles)?);
    select_tiles::launch(stream, grid, warps, rows, x, kept, count, &mut chain, keep)
}

/// A lane has one element of each row, and a bit for it in a `u32`.
const MOST_ROWS: usize = 32;

#[kernel]
fn select_tiles<T: DeviceCopy>(
    #[comptime] warps: usize,
    #[comptime] rows: usize,
    x: &[T],
    kept: &mut [T],
    count: &mut [usize],
    chain: &mut [u64],
    keep: impl Fn(T) -> bool,
) {
    if x.is_empty() {
        if thread_idx().x == 0 {
            count[0] = 0;
        }
        return;
    }
    let tile = chain::take_tile(&mut chain[0]);
    let span = rows * warp::SIZE;
    let start = (tile * warps + warp::index()) * span;
    let place = |row: usize| row * warp::SIZE + warp::lane();

    let (mut elements, mut passed) = ([x[0]; MOST_ROWS], 0u32);
    if let Some(whole) = x.get(start..start + span) {
        #[unroll]
        for row in 0..rows {
            elements[row] = whole[place(row)];
        }
        #[unroll]
        for row in 0..rows {
            passed |= u32::from(keep(elements[row])) << row;
        }
    } else {
        #[unroll]
        for row in 0..rows {
            if let Some(&element) = x.get(start + place(row)) {
                elements[row] = element;
                passed |= u32::from(keep(element)) << row;
            }
        }
    }

    let total = warp::sum(passed.count_ones()) as usize;
    let earlier = chain::before_warp(chain, tile, warps, total, 0, |a, b| a + b);
    if tile == grid_dim().x - 1 && thread_idx().x == block_dim().x - 1 {
        count[0] = earlier + total;
    }

    let (ours, mut next) = (&mut kept[earlier..][..total], 0);
    #[unroll]
    for row in 0..rows {
        let is_kept = passed >> row & 1 != 0;
        let keepers = warp::ballot(is_kept);
        let place = next + (keepers & !(u32::MAX << warp::lane())).count_ones();
        if is_kept && let Some(slot) = ours.get_mut(place as usize) {
            *slot = elements[row];
        }
        next += keepers.count_ones();
    }
}
