//! The way of one factor from global memory, through shared memory, to the threads that multiply it.
//!
//! Both factors are seen alike. A *line* is a row of `a` or a column of `b`, and a *step* is a place along `k`.

use std::mem::size_of;
use std::slice;

use terrane::prelude::*;
use terrane::target_sm;

use super::super::element::Widen;
use super::run::{self, Run};
use super::tiling::{Axis, MOST_LINES, MOST_RUNS, Tiling};

/// How a matrix lies in global memory.
#[derive(Clone, Copy, Debug, Hash, DeviceType)]
pub struct Layout {
    /// Whether the steps of a line are neighbours, or else the lines at a step.
    pub is_along_k: bool,
    /// Divides the address of each of the matrix's rows, and their length with its padding.
    pub width: usize,
}

/// How much of a line neighbouring threads store. With more, their stores would meet in a bank.
const SLAB_BYTES: usize = 32;

/// What a thread has fetched for the next page.
pub type Fetched<T> = [Run<T>; MOST_RUNS];

pub type Column<S> = [S; MOST_LINES];

/// A thread's view of one factor.
#[derive(DeviceType)]
pub struct Factor<'a, T, S> {
    matrix: &'a [T],
    layout: Layout,
    lines: usize,
    /// The distance between the matrix's rows.
    stride: usize,
    /// The index of its first element.
    first: usize,
    /// The block's first line.
    origin: usize,
    axis: Axis,
    tiling: Tiling,
    /// Two pages, each the block's lines at `depth` steps. One is filled while the other is read.
    pages: &'a mut [S],
}

#[device]
impl<'a, T: Widen, S: Scalar> Factor<'a, T, S> {
    pub fn new(
        matrix: &'a [T],
        layout: Layout,
        lines: usize,
        [first, stride]: [usize; 2],
        origin: usize,
        axis: Axis,
        tiling: Tiling,
    ) -> Self {
        let pages = shared_slice(2 * tiling.depth * axis.pitch());
        Factor { matrix, layout, lines, stride, first, origin, axis, tiling, pages }
    }

    /// Calls `visit` with the number, the line and the step of each run that this thread moves.
    fn each_run(layout: Layout, axis: Axis, tiling: Tiling, mut visit: impl FnMut(usize, usize, usize)) {
        let (width, lines, threads) = (layout.width, axis.lines(), tiling.threads());
        let (runs, slab) = (lines * tiling.depth / width, SLAB_BYTES / size_of::<S>());
        #[unroll]
        for number in 0..runs.div_ceil(threads) {
            let run = number * threads + thread_idx().x;
            if run < runs {
                if layout.is_along_k {
                    let (piece, within) = (run / (slab / width), run % (slab / width));
                    visit(number, piece % lines, piece / lines * slab + within * width);
                } else {
                    visit(number, run % (lines / width) * width, run / (lines / width));
                }
            }
        }
    }

    /// The run at this line of the block and the step `start + step + pages * depth`.
    ///
    /// Past the last line it is the last run again. That needs no branch, and reaches only sums that are never
    /// stored.
    ///
    /// # Safety
    /// The matrix has that step, and its width divides `start` if it lies along `k`.
    unsafe fn run(&self, line: usize, start: usize, step: usize, pages: usize) -> &'a [T] {
        let Layout { is_along_k, width } = self.layout;
        let line = (self.origin + line).min(self.lines - 1);
        let stride = run::aligned(self.stride, width);
        let (line_start, step_stride, start) = if is_along_k {
            (line * stride, 1, run::aligned(start, width))
        } else {
            (run::aligned(line, width), stride, start)
        };
        // SAFETY: the line is clamped, and the caller vouches for the step. A check here would be free only
        // until some check of the epilogue cannot be made on the host, which brings all the others back.
        unsafe {
            let own = self
                .matrix
                .as_ptr()
                .add(run::aligned(self.first, width) + line_start + (start + step) * step_stride);
            slice::from_raw_parts(own.add(pages * (self.tiling.depth * step_stride)), width)
        }
    }

    /// Whether runs go straight to shared memory, which spares the registers that they would wait in.
    fn is_direct(&self) -> bool {
        let has_copies = target_sm() >= 80 || target_sm() == 0;
        self.tiling.is_direct && has_copies && !self.layout.is_along_k && size_of::<T>() == size_of::<S>()
    }

    /// Fills the first of a block's pages, which ends at the step `end`. If that is too early for a whole
    /// page, the rest is zeros.
    ///
    /// # Safety
    /// `end` is at most `k`, and a multiple of the width if the matrix lies along `k`.
    pub unsafe fn fill(&mut self, page: usize, end: usize) -> Fetched<T> {
        let start = end.saturating_sub(self.tiling.depth);
        let mut fetched = [[T::__ZERO; run::WIDEST]; MOST_RUNS];
        Self::each_run(self.layout, self.axis, self.tiling, |number, line, step| {
            if start + step < end {
                // SAFETY: the step is below `end`.
                fetched[number] = run::read(unsafe { self.run(line, start, step, 0) }, 0, self.layout.width);
            }
        });
        self.store(page, &fetched);
        fetched
    }

    /// Starts to fetch the page after this one. No thread may still be reading the one before.
    ///
    /// # Safety
    /// Page 0 ends at the step `start`, which `fill` would take, and the matrix has the whole of the next page.
    pub unsafe fn start_after(&mut self, page: usize, start: usize, fetched: &mut Fetched<T>) {
        let (pitch, width) = (self.axis.pitch(), self.layout.width);
        Self::each_run(self.layout, self.axis, self.tiling, |number, line, step| {
            // SAFETY: as the caller promises.
            let run = unsafe { self.run(line, start, step, page) };
            if self.is_direct() {
                // SAFETY: a type that is as large as its accumulator is that type.
                let run = unsafe { slice::from_raw_parts(run.as_ptr().cast::<S>(), width) };
                run::start_copy(self.page(page + 1), (step * pitch + line) / width, width, run);
            } else {
                fetched[number] = run::read(run, 0, width);
            }
        });
    }

    /// Ends this thread's part in fetching a page, which can be read after the next barrier.
    pub fn finish(&mut self, page: usize, fetched: &Fetched<T>) {
        if self.is_direct() {
            wide::commit_copies();
            wide::wait_for_copies::<0>();
        } else {
            self.store(page, fetched);
        }
    }

    fn page(&mut self, page: usize) -> &mut [S] {
        let len = self.tiling.depth * self.axis.pitch();
        &mut self.pages[page % 2 * len..][..len]
    }

    fn store(&mut self, page: usize, fetched: &Fetched<T>) {
        let (layout, axis, tiling) = (self.layout, self.axis, self.tiling);
        let (page, pitch, width) = (self.page(page), axis.pitch(), layout.width);
        Self::each_run(layout, axis, tiling, |number, line, step| {
            let at = step * pitch + line;
            let run: Run<S> = fetched[number].map(|element| element.__widen());
            if layout.is_along_k {
                #[unroll]
                for i in 0..width {
                    page[at + i * pitch] = run[i];
                }
            } else {
                run::write(page, at / width, width, run);
            }
        });
    }

    /// The lines of the thread with this place, at one step of a page.
    ///
    /// The step is a constant, which is kept apart from the rest of the index so that it becomes
    /// part of each load's instruction.
    pub fn column(&self, page: usize, place: usize, step: usize) -> Column<S> {
        let Axis { threads, each } = self.axis;
        let (pitch, width) = (self.axis.pitch(), self.axis.width::<S>());
        let start = page % 2 * self.tiling.depth * pitch + place * width;
        let len = (self.tiling.depth - 1) * pitch + (each - width) * threads + width;
        let own = &self.pages[start..][..len];
        let mut column = [S::ZERO; MOST_LINES];
        #[unroll]
        for number in 0..each / width {
            let run = run::read(own, step * (pitch / width) + number * threads, width);
            #[unroll]
            for i in 0..width {
                column[number * width + i] = run[i];
            }
        }
        column
    }
}
