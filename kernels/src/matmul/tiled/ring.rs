//! A factor of `f64`s on its way through a ring of pages in shared memory, to the tensor cores.
//!
//! A page lies as it does in its matrix, but for the order of each row's groups of four elements. That differs from
//! row to row, so that the lanes that load together have different banks.

use std::slice;

use terrane::prelude::*;

use super::super::mma::{Mma, SHARERS, Terms};
use super::factor::Layout;
use super::run;
use super::tiling::{Axis, Tiling};

/// The pages in a ring.
pub const STAGES: usize = 4;

/// A thread's view of one factor.
#[derive(DeviceType)]
pub struct Ring<'a, T> {
    pub matrix: &'a [T],
    pub layout: Layout,
    /// The index of the matrix's first element.
    pub first: usize,
    /// The distance between its rows.
    pub stride: usize,
    pub lines: usize,
    /// The block's first line.
    pub origin: usize,
    pub axis: Axis,
    pub tiling: Tiling,
    /// The distance between the lines that lanes load together.
    pub spacing: usize,
    pub pages: &'a mut [T],
}

/// The elements in a ring.
#[device]
pub fn size(axis: Axis, tiling: Tiling) -> usize {
    STAGES * axis.lines() * tiling.depth
}

#[device]
impl<T: Mma> Ring<'_, T> {
    fn page_size(&self) -> usize {
        self.axis.lines() * self.tiling.depth
    }

    /// The length of a page's rows.
    fn columns(&self) -> usize {
        if self.layout.is_along_k { self.tiling.depth } else { self.axis.lines() }
    }

    /// Where an element lies in its page.
    fn index(&self, row: usize, column: usize) -> usize {
        let turn = if self.layout.is_along_k { row / self.spacing } else { row };
        row * self.columns() + (column ^ (turn % SHARERS * SHARERS))
    }

    /// The index of a page's first element.
    fn place_of(&self, page: usize) -> usize {
        (page as u32 % STAGES as u32) as usize * self.page_size()
    }

    /// Starts this thread's copies of a page, from the step `start` on. After so many `steps` it is zeros. Past the
    /// last line it is the last again, which reaches only sums that are never stored.
    ///
    /// # Safety
    /// The matrix has those steps. If it lies along `k`, its width divides both numbers.
    pub unsafe fn start(&mut self, page: usize, start: usize, steps: usize) {
        #[unroll]
        for number in 0..self.page_size() / self.layout.width / self.tiling.threads() {
            // SAFETY: the caller's promise.
            unsafe { self.start_copy(number, page, start, steps) };
        }
    }

    /// # Safety
    /// As for [`Ring::start`].
    unsafe fn start_copy(&mut self, number: usize, page: usize, start: usize, steps: usize) {
        let Layout { is_along_k, width } = self.layout;
        let runs = self.columns() / width;
        let first_row = thread_idx().x / runs;
        let column = thread_idx().x % runs * width;
        let down = number * (self.tiling.threads() / runs);

        // Rows this far apart have the same order, so the rest of `down` becomes part of the instruction.
        let period = if is_along_k { SHARERS * self.spacing } else { SHARERS };
        let at = self.place_of(page) + run::aligned(self.index(first_row + down % period, column), width);
        let further = down / period * period * self.columns();
        let to = &mut self.pages[at..][further..][..width];
        let step = if is_along_k { column } else { first_row + down };
        if step >= steps {
            return run::write(to, 0, width, [T::__ZERO; run::WIDEST]);
        }

        let stride = run::aligned(self.stride, width);
        // SAFETY: the line is clamped, and the caller vouches for the step.
        let from = unsafe {
            let matrix = self.matrix.as_ptr().add(run::aligned(self.first, width));
            let from = if is_along_k {
                let line = (self.origin + first_row + down).min(self.lines - 1);
                matrix.add(line * stride + column).add(run::aligned(start, width))
            } else {
                let line = run::aligned((self.origin + column).min(self.lines - 1), width);
                matrix.add(first_row * stride + line).add(start * stride).add(down * stride)
            };
            slice::from_raw_parts(from, width)
        };
        run::start_copy(to, 0, width, from);
    }

    /// This lane's terms of the line `line + offset`, for the instruction that starts at `step`.
    ///
    /// The offset is a multiple of 16, plus less than the spacing, so it does not touch the order of groups. It is a
    /// constant, which is kept apart so that it becomes part of each load's instruction.
    pub fn terms(&self, page: usize, line: usize, offset: usize, step: usize) -> Terms<T> {
        let sharer = warp::lane() % SHARERS;
        let mut terms = [T::__ZERO; 8];
        #[unroll]
        for half in 0..2 {
            let step = step + half * SHARERS;
            let (own, further) = if self.layout.is_along_k {
                (self.index(line, step + sharer), offset * self.columns())
            } else {
                (self.index(sharer, line), step * self.columns() + offset)
            };
            terms[half] = self.pages[self.place_of(page) + own..][further];
        }
        terms
    }
}
