//! The transpose of a matrix.

use terrane::Result;
use terrane::extend::profile_caller;
use terrane::prelude::*;

use crate::check::has_shape;

const THREADS: usize = 256;

/// Sets `y` to the transpose of the `rows` by `cols` matrix `x`. Both are row-major.
///
/// ```
/// use terrane::prelude::*;
///
/// let device = Device::open()?;
/// let (x, mut y) = (device.upload(&[1, 2, 3, 4, 5, 6])?, device.zeros(6)?);
/// terrane_kernels::transpose(&device, (2, 3), &x, &mut y)?;
/// assert_eq!(y.to_vec()?, [1, 4, 2, 5, 3, 6]);
/// # Ok::<(), terrane::Error>(())
/// ```
#[profile_caller]
pub fn transpose<T: DeviceCopy>(
    on: &impl AsRef<Stream>,
    (rows, cols): (usize, usize),
    x: &DeviceSlice<T>,
    y: &mut DeviceSlice<T>,
) -> Result<()> {
    has_shape("transpose", ("x", x.len()), &[rows, cols])?;
    has_shape("transpose", ("y", y.len()), &[cols, rows])?;
    if rows.min(cols) <= 1 {
        return y.copy_from(on, x);
    }
    let side: usize = match size_of::<T>() {
        ..=4 => 64,
        5..=16 => 32,
        // Such an element fills most of a sector of memory by itself.
        _ => return transpose_each::launch(on, y.len(), rows, cols, x, y),
    };
    // A narrow matrix gets tiles of the same area, but about its own width.
    let short = rows.min(cols).min(side).next_power_of_two();
    let long = side * side / short;
    let (height, width) = if rows < cols { (short, long) } else { (long, short) };
    let grid = Grid::new(rows.div_ceil(height) * cols.div_ceil(width), THREADS);
    transpose_tiles::launch(on, grid, height, width, rows, cols, x, y)
}

#[kernel]
fn transpose_each<T: DeviceCopy>(rows: usize, cols: usize, x: &[T], y: &mut [T]) {
    let i = global_idx().x;
    if i < y.len() {
        y[i] = x[i % rows * cols + i / rows];
    }
}

/// Each block turns a tile in shared memory, so that it both reads and writes along rows.
#[kernel]
fn transpose_tiles<T: DeviceCopy>(
    #[comptime] height: usize,
    #[comptime] width: usize,
    rows: usize,
    cols: usize,
    x: &[T],
    y: &mut [T],
) {
    // The spare columns put what a warp reads in different banks.
    let pitch = width + warp::SIZE.div_ceil(height);
    let tile = shared_slice::<T>(height * pitch);
    let down = rows.div_ceil(height);
    let (top, left) = (block_idx().x % down * height, block_idx().x / down * width);

    #[unroll]
    for step in 0..height * width / THREADS {
        let i = step * THREADS + thread_idx().x;
        let (row, col) = (i / width, i % width);
        // Reading the edge again costs less than a branch between the loads.
        tile[row * pitch + col] = x[(top + row).min(rows - 1) * cols + (left + col).min(cols - 1)];
    }
    sync_threads();
    #[unroll]
    for step in 0..height * width / THREADS {
        let i = step * THREADS + thread_idx().x;
        let (row, col) = (i % height, i / height);
        if top + row < rows && left + col < cols {
            y[(left + col) * rows + top + row] = tile[row * pitch + col];
        }
    }
}
