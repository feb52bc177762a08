//! A factor's way from global memory to the fragments of the product by `mma`.

use terrane::prelude::*;
use terrane::tensor::{Fragment, Half, Tile};

use super::tiles::{PIECE, SIDE};
use crate::matmul::shape::corner;

/// The threads that copy a tile together.
pub const THREADS: usize = 128;
/// The rows that they copy at once.
const ROWS: usize = THREADS / PIECE;

/// What is known of a factor when the kernel is compiled.
#[derive(Clone, Copy, DeviceType)]
pub struct Layout {
    /// Whether its terms run down its columns.
    pub is_transposed: bool,
    /// Whether its stride is whole pieces, which spares its copies their tests of alignment.
    pub is_whole: bool,
}

/// A factor. Its lines are the rows or the columns of the product.
#[derive(DeviceType)]
pub struct Operand<'a, T> {
    matrix: &'a [T],
    layout: Layout,
    lines: usize,
    terms: usize,
    stride: usize,
}

#[device]
impl<'a, T: Half> Operand<'a, T> {
    pub fn new(matrix: &'a [T], layout: Layout, lines: usize, terms: usize, stride: usize) -> Self {
        let stride = if layout.is_whole { stride / PIECE * PIECE } else { stride };
        Operand { matrix, layout, lines, terms, stride }
    }

    /// Starts to fill a tile from this line and term on, with zeros past the matrix's edges.
    pub fn start_any(&self, tile: &mut Tile<T>, line: usize, term: usize) {
        let [rows, cols] = corner(self.layout.is_transposed, self.lines, self.terms);
        let [top, left] = corner(self.layout.is_transposed, line, term);
        let (piece, col) = (thread_idx().x % PIECE, left + thread_idx().x % PIECE * PIECE);
        #[unroll(1)]
        for row in (thread_idx().x / PIECE..SIDE).step_by(ROWS) {
            let (to, row) = (tile.piece_mut(row, piece), top + row);
            if row < rows && col + PIECE <= cols {
                wide::start_copy::<T, PIECE>(to, 0, self.matrix, row * self.stride + col);
            } else {
                let is_inside = |i| row < rows && col + i < cols;
                let element =
                    |i| if is_inside(i) { self.matrix[row * self.stride + (col + i)] } else { T::ZERO };
                wide::store::<T, PIECE>(to, 0, std::array::from_fn(element));
            }
        }
    }

    /// The same where the matrix has all 64 terms. Past the last line it takes the last again, which needs no
    /// branch and reaches only sums that are never stored.
    ///
    /// # Safety
    /// The matrix has those terms, and each of its rows is as long as the stride.
    pub unsafe fn start_whole(&self, tile: &mut Tile<T>, line: usize, term: usize) {
        let Layout { is_transposed, is_whole } = self.layout;
        if is_transposed && !is_whole {
            return self.start_any(tile, line, term);
        }
        let piece = thread_idx().x % PIECE;
        #[unroll]
        for round in 0..SIDE / ROWS {
            let row = thread_idx().x / PIECE + round * ROWS;
            let start = if is_transposed {
                (term + row) * self.stride + (line / PIECE + piece).min(self.stride / PIECE - 1) * PIECE
            } else {
                (line + row).min(self.lines - 1) * self.stride + piece * PIECE + term
            };
            // SAFETY: the line is clamped, and the caller vouches for the terms.
            let from = unsafe { std::slice::from_raw_parts(self.matrix.as_ptr().add(start), PIECE) };
            wide::start_copy::<T, PIECE>(tile.piece_mut(row, piece), 0, from, 0);
        }
    }

    /// A quarter of the terms of each of a tile's lines.
    pub fn fragments(&self, tile: &Tile<T>, quarter: usize) -> [Fragment<T>; 4] {
        let load = |line| match self.layout.is_transposed {
            true => Fragment::load_transposed(tile, [quarter, line]),
            false => Fragment::load(tile, [line, quarter]),
        };
        [load(0), load(1), load(2), load(3)]
    }
}
