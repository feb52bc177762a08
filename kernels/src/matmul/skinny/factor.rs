//! A factor's way from global memory straight to a lane's registers.
//!
//! A *line* is a row of `a` or a column of `b`. A lane holds a few lines, and of each a *piece*: 16 bytes of
//! neighbouring terms.

use std::mem::size_of;
use std::slice;

use terrane::prelude::*;

use super::super::element::Widen;

pub const PIECE_BYTES: usize = 16;

/// The most lines that a lane holds.
pub const MOST_LINES: usize = 8;

/// The elements past [`piece_terms`] are never used, and cost nothing.
pub type Piece<T> = [T; PIECE_BYTES];

pub type Pieces<T> = [Piece<T>; MOST_LINES];

#[device]
pub fn piece_terms<T: Widen>() -> usize {
    PIECE_BYTES / size_of::<T>()
}

/// How a warp shares out a factor's lines, and how they lie in memory. Each number is a power of two.
#[derive(Clone, Copy, Debug, Hash, PartialEq, DeviceType)]
pub struct Layout {
    /// Whether the terms of a line are neighbours, or else the lines at a term.
    pub is_along_k: bool,
    /// The neighbours that one load takes.
    pub width: usize,
    /// How many places a warp has. Lanes with the same place hold the same lines.
    pub places: usize,
    /// The lines of each place.
    pub each: usize,
}

#[device]
impl Layout {
    /// The lines of a block.
    pub fn lines(self) -> usize {
        self.places * self.each
    }

    /// The block's line that is the `index`th of this place. The places take runs of neighbours in turn.
    pub fn line(self, place: usize, index: usize) -> usize {
        let run = if self.is_along_k { 1 } else { self.width };
        (index / run * self.places + place % self.places) * run + index % run
    }
}

/// A lane's view of one factor.
#[derive(DeviceType)]
pub struct Factor<'a, T> {
    pub matrix: &'a [T],
    pub layout: Layout,
    /// The index of the matrix's first element.
    pub first: usize,
    /// The distance between its rows.
    pub stride: usize,
    pub lines: usize,
    /// The block's first line.
    pub origin: usize,
    pub place: usize,
}

#[device]
impl<T: Widen> Factor<'_, T> {
    /// The lane's `index`th line, which starts a run of `run` lines. Past the last run it is the last again. That
    /// needs no branch, and reaches only sums that are never stored.
    fn line(&self, index: usize, run: usize) -> usize {
        (self.origin + self.layout.line(self.place, index)).min(self.lines - run)
    }

    /// The piece `start + offset` of each of the lane's lines. The offset is a constant, which is kept apart so that
    /// it can become part of each load's instruction.
    ///
    /// # Safety
    /// The matrix has all those terms. Its width divides its stride and its first index, and also its lines unless
    /// it lies along `k`.
    pub unsafe fn load(&self, start: usize, offset: usize) -> Pieces<T> {
        let Layout { is_along_k, width, each, .. } = self.layout;
        let terms = piece_terms::<T>();
        // So the compiler sees that each run is aligned.
        let whole = |elements: usize| elements / width * width;
        let term_stride = if is_along_k { 1 } else { whole(self.stride) };
        let mut pieces = [[T::__ZERO; PIECE_BYTES]; MOST_LINES];
        #[unroll]
        for number in 0..each * terms / width {
            let (index, term, line_start) = if is_along_k {
                let index = number / (terms / width);
                (index, number % (terms / width) * width, self.line(index, 1) * whole(self.stride))
            } else {
                let index = number % (each / width) * width;
                (index, number / (each / width), whole(self.line(index, width)))
            };
            // SAFETY: the line is clamped, and the caller vouches for the terms.
            let run = read(unsafe {
                let line = self.matrix.as_ptr().add(whole(self.first) + line_start);
                let at = line.add(start * terms * term_stride).add((offset * terms + term) * term_stride);
                slice::from_raw_parts(at, width)
            });
            #[unroll]
            for i in 0..width {
                if is_along_k {
                    pieces[index][term + i] = run[i];
                } else {
                    pieces[index + i][term] = run[i];
                }
            }
        }
        pieces
    }

    /// The same one by one, with zeros from the term `k` on.
    pub fn load_last(&self, piece: usize, k: usize) -> Pieces<T> {
        let (line_stride, term_stride) =
            if self.layout.is_along_k { (self.stride, 1) } else { (1, self.stride) };
        let mut pieces = [[T::__ZERO; PIECE_BYTES]; MOST_LINES];
        #[unroll]
        for i in 0..piece_terms::<T>() {
            let term = piece * piece_terms::<T>() + i;
            #[unroll]
            for index in 0..self.layout.each {
                let element = self.matrix
                    [self.first + self.line(index, 1) * line_stride + term.min(k - 1) * term_stride];
                pieces[index][i] = if term < k { element } else { T::__ZERO };
            }
        }
        pieces
    }
}

/// One load, of a slice whose length is known when the kernel is compiled.
#[device]
fn read<T: Widen>(run: &[T]) -> Piece<T> {
    match run.len() {
        1 => [run[0]; PIECE_BYTES],
        2 => read_exactly::<T, 2>(run),
        4 => read_exactly::<T, 4>(run),
        8 => read_exactly::<T, 8>(run),
        _ => wide::load(run, 0),
    }
}

#[device]
fn read_exactly<T: Widen, const N: usize>(run: &[T]) -> Piece<T> {
    let run: [T; N] = wide::load(run, 0);
    std::array::from_fn(|i| run[i % N])
}
