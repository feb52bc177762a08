//! Copies of matrices that do not lie as a kernel needs them. Each row of a copy starts a cache line.

use terrane::prelude::*;
use terrane::{ErrorKind, Result};

use super::CACHE_LINE_BYTES;
use super::element::Widen;
use super::shape::{Shape, Strides, corner};
use crate::transpose::{self, Turn};

/// The elements of a row that a warp copies.
const SPAN: usize = 8 * warp::SIZE;

/// A batch of matrices in a slice.
#[derive(Clone, Copy)]
pub struct Matrices<'a, T> {
    pub elements: &'a DeviceSlice<T>,
    pub strides: Strides,
    pub batches: usize,
    /// The rows and columns of each, as it is stored.
    pub size: [usize; 2],
}

/// Matrices in scratch memory.
pub struct Scratch<T> {
    pub elements: Buffer<T>,
    pub strides: Strides,
}

impl<T: DeviceCopy> Scratch<T> {
    /// `None` if memory is too short.
    ///
    /// # Safety
    /// Only kernels read it, and they use no element that was not written.
    pub unsafe fn new(on: &Stream, matrices: usize, [rows, columns]: [usize; 2]) -> Result<Option<Self>> {
        let row = columns.next_multiple_of(CACHE_LINE_BYTES / size_of::<T>());
        let strides = Strides { row, batch: if matrices == 1 { 0 } else { rows * row } };
        // SAFETY: the caller's promise.
        match unsafe { Buffer::uninit(on, matrices.saturating_mul(rows * row)) } {
            Err(error) if error.kind() == ErrorKind::OutOfMemory => Ok(None),
            elements => Ok(Some(Self { elements: elements?, strides })),
        }
    }
}

impl<'a, T: Widen> Matrices<'a, T> {
    /// The two factors of a product.
    pub fn factors(shape: Shape, [a, b]: [&'a DeviceSlice<T>; 2]) -> [Self; 2] {
        let Shape { m, n, k, batches, .. } = shape;
        [
            Self { elements: a, strides: shape.a, batches, size: corner(shape.transpose_a, m, k) },
            Self { elements: b, strides: shape.b, batches, size: corner(!shape.transpose_b, n, k) },
        ]
    }

    /// The elements and strides of its copy, if there is one.
    pub fn or_copy(self, copy: &'a Option<Scratch<T>>) -> Self {
        copy.as_ref().map_or(self, |copy| Self { elements: &copy.elements, strides: copy.strides, ..self })
    }

    /// Whether each row starts on a multiple of so many bytes.
    pub fn is_aligned(&self, bytes: usize) -> bool {
        let strides = (self.strides.row | self.strides.batch) * size_of::<T>();
        (self.elements.address() as usize | strides).is_multiple_of(bytes)
    }

    /// A matrix that all batches share is copied once.
    fn distinct(&self) -> usize {
        if self.strides.batch == 0 { 1 } else { self.batches }
    }

    /// A copy with so many rows, and zeros below and beside each matrix. It is `None` if memory is too short.
    pub fn padded(&self, on: &Stream, rows: usize) -> Result<Option<Scratch<T>>> {
        // SAFETY: the kernel writes each element.
        let Some(mut copy) = (unsafe { Scratch::new(on, self.distinct(), [rows, self.size[1]])? }) else {
            return Ok(None);
        };
        self.copy_to(on, &mut copy.elements, [rows, copy.strides.row])?;
        Ok(Some(copy))
    }

    /// Fills matrices of this size that have no gaps.
    pub fn copy_to(&self, on: &Stream, to: &mut DeviceSlice<T>, size: [usize; 2]) -> Result<()> {
        let threads = self.distinct() * size[0] * size[1].div_ceil(SPAN) * warp::SIZE;
        pad::launch(on, threads, self.elements, self.strides, self.size, to, size)
    }

    /// A copy of each matrix's transpose. It is `None` if memory is too short.
    pub fn transposed(&self, on: &Stream) -> Result<Option<Scratch<T>>> {
        let [rows, columns] = self.size;
        // SAFETY: the kernel writes each matrix, and a product reads nothing beside them.
        let Some(mut copy) = (unsafe { Scratch::new(on, self.distinct(), [columns, rows])? }) else {
            return Ok(None);
        };
        let turn = Turn::new::<T>(rows, columns);
        let grid = Grid::new(self.distinct() * turn.tiles(self.size), transpose::THREADS);
        let strides = [self.strides, copy.strides];
        transpose_each::launch(on, grid, turn, self.size, strides, self.elements, &mut copy.elements)?;
        Ok(Some(copy))
    }
}

/// Copies matrices into larger ones, with zeros below and beside them.
#[kernel]
fn pad<T: Widen>(
    from: &[T],
    strides: Strides,
    [rows, columns]: [usize; 2],
    to: &mut [T],
    [to_rows, to_columns]: [usize; 2],
) {
    let span = global_idx().x / warp::SIZE;
    let spans = to_columns.div_ceil(SPAN);
    let to_row = span / spans;
    let first = span % spans * SPAN + warp::lane();
    let (matrix, row) = (to_row / to_rows, to_row % to_rows);
    if to_row * to_columns < to.len() {
        let start = matrix * strides.batch + row * strides.row;
        let elements: [T; SPAN / warp::SIZE] = std::array::from_fn(|i| {
            let column = first + i * warp::SIZE;
            if row < rows && column < columns { from[start + column] } else { T::__ZERO }
        });
        #[unroll]
        for i in 0..elements.len() {
            let column = first + i * warp::SIZE;
            if column < to_columns {
                to[to_row * to_columns + column] = elements[i];
            }
        }
    }
}

#[kernel]
fn transpose_each<T: DeviceCopy>(
    #[comptime] turn: Turn,
    size: [usize; 2],
    [of_from, of_to]: [Strides; 2],
    from: &[T],
    to: &mut [T],
) {
    let (matrix, tile) = (block_idx().x / turn.tiles(size), block_idx().x % turn.tiles(size));
    let from = &from[matrix * of_from.batch..];
    turn.tile(tile, size, from, of_from.row, &mut to[matrix * of_to.batch..], of_to.row);
}
