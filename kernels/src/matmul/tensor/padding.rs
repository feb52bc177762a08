//! Copies of matrices whose rows are not aligned for wide copies, with rows that are.

use terrane::prelude::*;
use terrane::{ErrorKind, Result};

use super::tiles::{PIECE, SIDE};

/// The elements of a row that a warp copies.
const RUN: usize = 8 * warp::SIZE;

/// Whether each row starts on a multiple of 16 bytes.
pub fn is_aligned<T>(matrix: &DeviceSlice<T>, cols: usize) -> bool {
    cols.is_multiple_of(PIECE) && matrix.address().is_multiple_of(16)
}

/// A factor, or a copy of it, and the distance between its rows.
#[derive(Clone, Copy)]
pub struct Rows<'a, T> {
    pub elements: &'a DeviceSlice<T>,
    pub stride: usize,
}

impl<'a, T: Scalar> Rows<'a, T> {
    /// Copies the matrix if there is room for that.
    pub fn of(
        on: &Stream,
        matrix: &'a DeviceSlice<T>,
        cols: usize,
        room: Option<&'a mut Padded<T>>,
    ) -> Result<Self> {
        let Some(copy) = room else { return Ok(Self { elements: matrix, stride: cols }) };
        copy_rows::launch(on, copy.threads(), copy.size, matrix, cols, &mut copy.elements, copy.stride)?;
        Ok(Self { elements: &copy.elements, stride: copy.stride })
    }

    pub fn is_aligned(self) -> bool {
        is_aligned(self.elements, self.stride)
    }

    /// Whether each row starts a cache line.
    pub fn has_whole_lines(self) -> bool {
        self.stride.is_multiple_of(SIDE) && self.elements.address().is_multiple_of(128)
    }
}

/// Room for a matrix, with rows of whole cache lines.
pub struct Padded<T> {
    pub elements: Buffer<T>,
    pub stride: usize,
    size: [usize; 2],
}

impl<T: Scalar> Padded<T> {
    /// `None` if the matrix is aligned already, or memory is too short for a copy.
    pub fn for_matrix(
        on: &Stream,
        matrix: &DeviceSlice<T>,
        [rows, cols]: [usize; 2],
    ) -> Result<Option<Self>> {
        if is_aligned(matrix, cols) {
            return Ok(None);
        }
        let stride = cols.next_multiple_of(SIDE);
        // SAFETY: only kernels read it.
        match unsafe { Buffer::uninit(on, rows * stride) } {
            Err(error) if error.kind() == ErrorKind::OutOfMemory => Ok(None),
            elements => Ok(Some(Self { elements: elements?, stride, size: [rows, cols] })),
        }
    }

    pub fn copy_to(&self, on: &Stream, matrix: &mut DeviceSlice<T>) -> Result<()> {
        copy_rows::launch(on, self.threads(), self.size, &self.elements, self.stride, matrix, self.size[1])
    }

    fn threads(&self) -> usize {
        self.size[0] * self.size[1].div_ceil(RUN) * warp::SIZE
    }
}

#[kernel]
fn copy_rows<T: Scalar>(
    [rows, cols]: [usize; 2],
    from: &[T],
    from_stride: usize,
    to: &mut [T],
    to_stride: usize,
) {
    let (run, runs) = (global_idx().x / warp::SIZE, cols.div_ceil(RUN));
    let (row, first) = (run / runs, run % runs * RUN + warp::lane());
    if row < rows {
        #[unroll]
        for round in 0..RUN / warp::SIZE {
            let col = first + round * warp::SIZE;
            if col < cols {
                to[row * to_stride + col] = from[row * from_stride + col];
            }
        }
    }
}
