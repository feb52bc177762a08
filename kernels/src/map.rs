//! Functions of each element.

use terrane::Result;
use terrane::extend::profile_caller;
use terrane::prelude::*;

use crate::check::same_length;

/// Sets each `y[i]` to `f(x[i])`.
///
/// ```
/// use terrane::prelude::*;
///
/// let device = Device::open()?;
/// let mut halves = device.zeros(3)?;
/// terrane_kernels::map(&device, &device.upload(&[1, 2, 3])?, &mut halves, &expr!(|v: u8| v as f32 / 2.0))?;
/// assert_eq!(halves.to_vec()?, [0.5, 1.0, 1.5]);
/// # Ok::<(), terrane::Error>(())
/// ```
#[profile_caller]
pub fn map<T: DeviceCopy, U: DeviceCopy>(
    on: &impl AsRef<Stream>,
    x: &DeviceSlice<T>,
    y: &mut DeviceSlice<U>,
    f: &Expr<fn(T) -> U>,
) -> Result<()> {
    same_length("map", ("x", x.len()), ("y", y.len()))?;
    let (grid, is_wide) = plan::<U>(on, y.len());
    map_each::launch(on, grid, is_wide, f, x, y)
}

/// Sets each `x[i]` to `f(x[i])`.
#[profile_caller]
pub fn map_in_place<T: DeviceCopy>(
    on: &impl AsRef<Stream>,
    x: &mut DeviceSlice<T>,
    f: &Expr<fn(T) -> T>,
) -> Result<()> {
    let (grid, is_wide) = plan::<T>(on, x.len());
    map_each_in_place::launch(on, grid, is_wide, f, x)
}

/// Sets each `z[i]` to `f(x[i], y[i])`.
#[profile_caller]
pub fn zip_map<T: DeviceCopy, U: DeviceCopy, V: DeviceCopy>(
    on: &impl AsRef<Stream>,
    x: &DeviceSlice<T>,
    y: &DeviceSlice<U>,
    z: &mut DeviceSlice<V>,
    f: &Expr<fn(T, U) -> V>,
) -> Result<()> {
    same_length("zip_map", ("x", x.len()), ("y", y.len()))?;
    same_length("zip_map", ("x", x.len()), ("z", z.len()))?;
    let (grid, is_wide) = plan::<V>(on, z.len());
    map_pairs::launch(on, grid, is_wide, f, x, y, z)
}

/// Sets each `y[i]` to `f(x[i], y[i])`.
#[profile_caller]
pub fn zip_map_in_place<T: DeviceCopy, U: DeviceCopy>(
    on: &impl AsRef<Stream>,
    x: &DeviceSlice<T>,
    y: &mut DeviceSlice<U>,
    f: &Expr<fn(T, U) -> U>,
) -> Result<()> {
    same_length("zip_map_in_place", ("x", x.len()), ("y", y.len()))?;
    let (grid, is_wide) = plan::<U>(on, y.len());
    map_pairs_in_place::launch(on, grid, is_wide, f, x, y)
}

const THREADS: usize = 256;

/// The groups of four elements that a thread writes. With under 16 bytes, too few are in flight.
const fn fours<T>() -> usize {
    match size_of::<T>() {
        1 => 4,
        2 => 2,
        _ => 1,
    }
}

/// The grid, and whether a thread takes groups of four. Under a tape it takes one element, so that the derivative's
/// accesses are coalesced.
fn plan<T>(on: &impl AsRef<Stream>, len: usize) -> (Grid, bool) {
    let is_wide = !terrane::gradient::is_recording(on);
    let threads = if is_wide { len.div_ceil(4 * fours::<T>()) } else { len };
    (Grid::cover(threads, THREADS), is_wide)
}

/// Writes this thread's share of `out`. `four` and `one` are given `out` and an index, and make the elements
/// that start there.
#[device]
fn write_share<T: DeviceCopy>(
    is_wide: bool,
    out: &mut [T],
    four: impl Fn(&[T], usize) -> [T; 4],
    one: impl Fn(&[T], usize) -> T,
) {
    if !is_wide {
        let i = global_idx().x;
        if i < out.len() {
            out[i] = one(out, i);
        }
        return;
    }
    let fours = const { fours::<T>() };
    let start = |k: usize| 4 * ((block_idx().x * fours + k) * THREADS + thread_idx().x);
    if start(fours - 1) + 4 <= out.len() {
        // No load could pass a store to the same slice, so all the loads come first.
        let values: [_; 4] = std::array::from_fn(|k| (k < fours).then(|| four(out, start(k))));
        #[unroll]
        for k in 0..fours {
            wide::store(out, start(k), values[k].unwrap());
        }
        return;
    }
    #[unroll(1)]
    for k in 0..4 * fours {
        let i = start(k / 4) + k % 4;
        if i < out.len() {
            out[i] = one(out, i);
        }
    }
}

#[device]
fn zip_four<T: DeviceCopy, U: DeviceCopy, V>(x: &[T], y: &[U], at: usize, f: impl Fn(T, U) -> V) -> [V; 4] {
    let (x, y): ([T; 4], [U; 4]) = (wide::load(x, at), wide::load(y, at));
    std::array::from_fn(|k| f(x[k], y[k]))
}

#[kernel]
fn map_each<T: DeviceCopy, U: DeviceCopy>(
    #[comptime] is_wide: bool,
    f: impl Fn(T) -> U,
    x: &[T],
    y: &mut [U],
) {
    write_share(is_wide, y, |_, at| wide::load(x, at).map(&f), |_, i| f(x[i]));
}

#[kernel]
fn map_each_in_place<T: DeviceCopy>(#[comptime] is_wide: bool, f: impl Fn(T) -> T, x: &mut [T]) {
    write_share(is_wide, x, |x, at| wide::load(x, at).map(&f), |x, i| f(x[i]));
}

#[kernel]
fn map_pairs<T: DeviceCopy, U: DeviceCopy, V: DeviceCopy>(
    #[comptime] is_wide: bool,
    f: impl Fn(T, U) -> V,
    x: &[T],
    y: &[U],
    z: &mut [V],
) {
    write_share(is_wide, z, |_, at| zip_four(x, y, at, &f), |_, i| f(x[i], y[i]));
}

#[kernel]
fn map_pairs_in_place<T: DeviceCopy, U: DeviceCopy>(
    #[comptime] is_wide: bool,
    f: impl Fn(T, U) -> U,
    x: &[T],
    y: &mut [U],
) {
    write_share(is_wide, y, |y, at| zip_four(x, y, at, &f), |y, i| f(x[i], y[i]));
}
