//! Keeps the elements that pass a test, in one pass.

use crate::chain;
use crate::check::{one_element, same_length};
use crate::tiles::{Shape, prefetch, take_tile};
use terrane::Result;
use terrane::extend::profile_caller;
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
/// # Ok::<(), terrane::Error>(())
/// ```
#[profile_caller]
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
#[profile_caller]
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
    let shape = Shape { warps, rows: (128 / size_of::<T>().max(1)).clamp(1, most_rows) };
    // Even with no elements, a block must write the count.
    let tiles = x.len().div_ceil(shape.places()).max(1);
    let (grid, mut chain) = (Grid::new(tiles, shape.threads()), chain::new::<usize>(stream, tiles)?);
    select_tiles::launch(stream, grid, shape, x, kept, count, &mut chain, keep)
}

const MOST_ROWS: usize = 32;

#[kernel(max_registers = 48)]
fn select_tiles<T: DeviceCopy>(
    #[comptime] shape: Shape,
    x: &[T],
    kept: &mut [T],
    count: &mut [usize],
    chain: &mut [u64],
    keep: impl Fn(T) -> bool,
) {
    let tile = take_tile(&mut chain[0]);
    prefetch(x, tile * shape.places(), shape.places(), chain::BYTES_AHEAD);
    let span = shape.rows * warp::SIZE;
    let own = x.get((tile * shape.warps + warp::index()) * span..).unwrap_or(&x[..0]);
    let place = |row: usize| row * warp::SIZE + warp::lane();

    // The warp gathers what it keeps in shared memory, so that it can write whole lines. Large elements
    // leave only their places there.
    let is_staged = size_of::<T>() <= 128;
    let staged = shared_slice::<T>(if is_staged { shape.places() } else { 0 });
    let places = shared_slice::<u16>(if is_staged { 0 } else { shape.places() });
    let (first, mut total) = (warp::index() * span, 0u32);
    let mut offer = |row: usize, element: Option<T>| {
        let element = element.filter(|&element| keep(element));
        let keepers = warp::ballot(element.is_some());
        let rank = total + (keepers & !(u32::MAX << warp::lane())).count_ones();
        total += keepers.count_ones();
        // The remainder changes nothing, and spares a check.
        let slot = first + rank as usize % span.next_power_of_two();
        match element {
            Some(element) if is_staged => staged[slot] = element,
            Some(_) => places[slot] = place(row) as u16,
            None => {}
        }
    };
    if let Some(whole) = own.get(..span) {
        let mut elements = [whole[0]; MOST_ROWS];
        #[unroll]
        for row in 0..shape.rows {
            elements[row] = whole[place(row)];
        }
        #[unroll]
        for row in 0..shape.rows {
            offer(row, Some(elements[row]));
        }
    } else {
        #[unroll(1)]
        for row in 0..shape.rows {
            offer(row, own.get(place(row)).copied());
        }
    }

    let total = total as usize;
    let earlier = chain::before_warp(chain, tile, shape.warps, total, 0, |a, b| a + b);
    if tile == grid_dim().x - 1 && thread_idx().x == shape.threads() - 1 {
        count[0] = earlier + total;
    }
    let ours = &mut kept[earlier..][..total];
    for rank in (warp::lane()..total.min(span)).step_by(warp::SIZE) {
        ours[rank] = if is_staged { staged[first + rank] } else { own[usize::from(places[first + rank])] };
    }
}
