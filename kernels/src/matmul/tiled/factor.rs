//! The way of one factor from global memory, through shared memory, to the threads that multiply it.
//!
//! Both factors are seen alike. A *line* is a row of `a` or a column of `b`, and a *step* is a place along `k`.

use terrane::prelude::*;

use super::run::{self, Run};
use super::tiling::{Axis, MOST_LINES, MOST_RUNS, Tiling};

/// How a matrix lies in global memory.
#[derive(Clone, Copy, Debug, Hash, DeviceType)]
pub struct Layout {
    /// Whether the steps of a line are neighbours, or else the lines at a step.
    pub is_along_k: bool,
    /// Divides the address of each of the matrix's rows.
    pub width: usize,
}

/// The steps of a line that neighbouring threads fetch. With more, their stores would meet in a bank.
const SLAB: usize = 8;

/// What a thread has fetched for the next page.
pub type Fetched<T> = [Run<T>; MOST_RUNS];

/// A thread's view of one factor.
#[derive(DeviceType)]
pub struct Factor<'a, T, S> {
    matrix: &'a [T],
    layout: Layout,
    lines: usize,
    steps: usize,
    /// The block's first line.
    origin: usize,
    axis: Axis,
    tiling: Tiling,
    /// Two pages, each the block's lines at `depth` steps. One is filled while the other is read.
    pages: &'a mut [S],
}

#[device]
impl<'a, T: Scalar, S: Float> Factor<'a, T, S> {
    pub fn new(
        matrix: &'a [T],
        layout: Layout,
        (lines, steps): (usize, usize),
        origin: usize,
        axis: Axis,
        tiling: Tiling,
    ) -> Self {
        let pages = shared_slice(2 * tiling.depth * axis.pitch());
        Factor { matrix, layout, lines, steps, origin, axis, tiling, pages }
    }

    /// Calls `visit` with the number, the line and the step of each run that this thread moves.
    fn each_run(layout: Layout, axis: Axis, tiling: Tiling, mut visit: impl FnMut(usize, usize, usize)) {
        let (width, lines, threads) = (layout.width, axis.lines(), tiling.threads());
        let (runs, slab) = (lines * tiling.depth / width, SLAB.min(tiling.depth));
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

    /// The run at this line of the block, so many `pages` after this step.
    ///
    /// Past the matrix's edge it is the last one again. That needs no branch, and reaches only sums that are
    /// never stored.
    fn read(&self, line: usize, step: usize, pages: usize) -> Run<T> {
        let (lines, steps, line, width) = (self.lines, self.steps, self.origin + line, self.layout.width);
        let depth = self.tiling.depth;
        let index = if self.layout.is_along_k {
            line.min(lines - 1) * (steps / width) + step / width + pages * (depth / width)
        } else {
            step * (lines / width) + (line / width).min(lines / width - 1) + pages * (depth * (lines / width))
        };
        run::read(self.matrix, index, width)
    }

    /// Starts to fetch the page that starts so many `pages` after the step `start`.
    pub fn fetch(&self, start: usize, pages: usize, fetched: &mut Fetched<T>) {
        Self::each_run(self.layout, self.axis, self.tiling, |number, line, step| {
            fetched[number] = self.read(line, start + step, pages);
        });
    }

    /// Fetches the page that ends at the step `end`. If that is too early for a whole one, the rest is zeros.
    pub fn fetch_until(&self, end: usize) -> Fetched<T> {
        let start = end.saturating_sub(self.tiling.depth);
        let mut fetched = [[T::ZERO; run::WIDEST]; MOST_RUNS];
        Self::each_run(self.layout, self.axis, self.tiling, |number, line, step| {
            let step = start + step;
            if step < end {
                fetched[number] = self.read(line, step, 0);
            }
        });
        fetched
    }

    /// Stores what was fetched in a page.
    pub fn share(&mut self, fetched: &Fetched<T>, page: usize) {
        let (pitch, width) = (self.axis.pitch(), self.layout.width);
        let page = &mut self.pages[page * self.tiling.depth * pitch..];
        Self::each_run(self.layout, self.axis, self.tiling, |number, line, step| {
            let at = step * pitch + line;
            let run: Run<S> = fetched[number].map(|element| element.cast());
            if self.layout.is_along_k {
                #[unroll]
                for i in 0..width {
                    page[at + i * pitch] = run[i];
                }
            } else {
                run::write(page, at / width, width, run);
            }
        });
    }

    /// The elements at one step of a page, for the lines of the thread with this place on the axis.
    pub fn column(&self, page: usize, step: usize, place: usize) -> [S; MOST_LINES] {
        let (axis, width) = (self.axis, self.axis.width::<S>());
        let own = &self.pages[page * self.tiling.depth * axis.pitch() + place * width..];
        let mut column = [S::ZERO; MOST_LINES];
        #[unroll]
        for number in 0..axis.each / width {
            let run = run::read(own, step * (axis.pitch() / width) + number * axis.threads, width);
            #[unroll]
            for i in 0..width {
                column[number * width + i] = run[i];
            }
        }
        column
    }
}
