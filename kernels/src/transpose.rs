//! The transpose of a matrix.

use terrane::Result;
use terrane::extend::profile_caller;
use terrane::prelude::*;

use crate::check::has_shape;
use crate::rule::{Linear, is_recorded};

pub(crate) const THREADS: usize = 256;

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
    if is_recorded!(on, T) {
        let rule = Linear {
            function: Box::new(move |on, x, y| transpose(on, (rows, cols), x, y)),
            adjoint: Box::new(move |on, d_y, d_x| transpose(on, (cols, rows), d_y, d_x)),
        };
        return rule.record(on.as_ref(), x, y);
    }
    // Such an element fills most of a sector of memory by itself.
    if size_of::<T>() > 16 {
        return transpose_each::launch(on, y.len(), rows, cols, x, y);
    }
    let turn = Turn::new::<T>(rows, cols);
    transpose_tiles::launch(on, Grid::new(turn.tiles([rows, cols]), THREADS), turn, rows, cols, x, y)
}

#[kernel]
fn transpose_each<T: DeviceCopy>(rows: usize, cols: usize, x: &[T], y: &mut [T]) {
    let i = global_idx().x;
    if i < y.len() {
        y[i] = x[i % rows * cols + i / rows];
    }
}

#[kernel]
fn transpose_tiles<T: DeviceCopy>(#[comptime] turn: Turn, rows: usize, cols: usize, x: &[T], y: &mut [T]) {
    turn.tile(block_idx().x, [rows, cols], x, cols, y, rows);
}

/// The tiles that blocks turn in shared memory, so that they both read and write along rows.
#[derive(Clone, Copy, DeviceType)]
pub(crate) struct Turn {
    height: usize,
    width: usize,
}

impl Turn {
    pub fn new<T>(rows: usize, cols: usize) -> Self {
        let side: usize = if size_of::<T>() <= 4 { 64 } else { 32 };
        // A narrow matrix gets tiles of the same area, but about its own width.
        let short = rows.min(cols).min(side).next_power_of_two();
        let long = side * side / short;
        if rows < cols { Self { height: short, width: long } } else { Self { height: long, width: short } }
    }
}

#[device]
impl Turn {
    pub fn tiles(self, [rows, cols]: [usize; 2]) -> usize {
        rows.div_ceil(self.height) * cols.div_ceil(self.width)
    }

    /// Has a block of [`THREADS`] threads transpose one tile of `x`. `self` is a constant.
    pub fn tile<T: DeviceCopy>(
        self,
        index: usize,
        [rows, cols]: [usize; 2],
        x: &[T],
        x_stride: usize,
        y: &mut [T],
        y_stride: usize,
    ) {
        let Self { height, width } = self;
        // The spare columns put what a warp reads in different banks.
        let pitch = width + warp::SIZE.div_ceil(height);
        let tile = shared_slice::<T>(height * pitch);
        let down = rows.div_ceil(height);
        let (top, left) = (index % down * height, index / down * width);

        #[unroll]
        for step in 0..height * width / THREADS {
            let i = step * THREADS + thread_idx().x;
            let (row, col) = (i / width, i % width);
            // Reading the edge again costs less than a branch between the loads.
            tile[row * pitch + col] = x[(top + row).min(rows - 1) * x_stride + (left + col).min(cols - 1)];
        }
        sync_threads();
        #[unroll]
        for step in 0..height * width / THREADS {
            let i = step * THREADS + thread_idx().x;
            let (row, col) = (i % height, i / height);
            if top + row < rows && left + col < cols {
                y[(left + col) * y_stride + top + row] = tile[row * pitch + col];
            }
        }
    }
}
