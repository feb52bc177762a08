//! The transpose of a matrix.

use terrane::Result;
use terrane::prelude::*;

use crate::check::has_shape;

const THREADS: usize = 256;

/// With fewer rows or columns, tiles are mostly empty, and the cache gathers the accesses as well.
const NARROW: usize = 16;

/// Sets `y` to the transpose of the `rows` by `cols` matrix `x`. Both are row-major.
///
/// ```
/// use terrane::prelude::*;
///
/// let device = Device::open()?;
/// let (x, mut y) = (device.upload(&[1, 2, 3, 4, 5, 6])?, device.zeros(6)?);
/// terrane_kernels::transpose(&device, (2, 3), &x, &mut y)?;
/// assert_eq!(y.to_vec()?, [1, 4, 2, 5, 3, 6]);
/// # terrane::Result::Ok(())
/// ```
pub fn transpose<T: DeviceCopy>(
    on: &impl AsRef<Stream>,
    (rows, cols): (usize, usize),
    x: &DeviceSlice<T>,
    y: &mut DeviceSlice<T>,
) -> Result<()> {
    has_shape("transpose", ("x", x.len()), &[rows, cols])?;
    has_shape("transpose", ("y", y.len()), &[cols, rows])?;
    // A larger element is whole sectors of memory by itself.
    if rows.min(cols) < NARROW || size_of::<T>() > 32 {
        let threads = if x.is_empty() { 0 } else { rows.max(cols) * rows.min(cols).div_ceil(NARROW) };
        return transpose_strips::launch(on, threads, rows, cols, x, y);
    }
    let side = if size_of::<T>() <= 4 { 64 } else { 32 };
    let grid = Grid::new(rows.div_ceil(side) * cols.div_ceil(side), (side, THREADS / side));
    transpose_tiles::launch(on, grid, side, rows, cols, x, y)
}

/// Each thread copies up to `NARROW` elements across the shorter axis.
#[kernel]
fn transpose_strips<T: DeviceCopy>(rows: usize, cols: usize, x: &[T], y: &mut [T]) {
    let (long, short) = (rows.max(cols), rows.min(cols));
    let (first, along) = (global_idx().x / long * NARROW, global_idx().x % long);
    for across in first..short.min(first + NARROW) {
        let (row, col) = if rows < cols { (across, along) } else { (along, across) };
        y[col * rows + row] = x[row * cols + col];
    }
}

/// Each block turns a square in shared memory, so that it both reads and writes along rows.
#[kernel]
fn transpose_tiles<T: DeviceCopy>(#[comptime] side: usize, rows: usize, cols: usize, x: &[T], y: &mut [T]) {
    // The spare column puts a column's elements in different banks.
    let tile = shared_slice::<T>(side * (side + 1));
    let down = rows.div_ceil(side);
    let (top, left) = (block_idx().x % down * side, block_idx().x / down * side);
    let (lane, lines) = (thread_idx().x, THREADS / side);

    #[unroll]
    for step in 0..side / lines {
        let line = step * lines + thread_idx().y;
        // Reading the edge again costs less than a branch between the loads.
        let (row, col) = ((top + line).min(rows - 1), (left + lane).min(cols - 1));
        tile[line * (side + 1) + lane] = x[row * cols + col];
    }
    sync_threads();
    #[unroll]
    for step in 0..side / lines {
        let line = step * lines + thread_idx().y;
        let (row, col) = (top + lane, left + line);
        if row < rows && col < cols {
            y[col * rows + row] = tile[lane * (side + 1) + line];
        }
    }
}
