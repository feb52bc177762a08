//! Small waves in a closed square basin, with its side, the wave speed and the depth all one.
//!
//! The grid is staggered: heights lie at the centres of cells and flows on their edges, half a step earlier.

use std::f64::consts::PI;
use terrane::{Float, Result, Scalar};
use terrane_arrays::{Array, NewAxis, Number, Real, Session, s};

/// The distance that a wave travels in a step, in cells. The scheme is stable up to 1/√2.
const COURANT: f64 = 0.5;
/// The wave numbers of the standing wave that it starts with.
const DOWN: f64 = 2.0 * PI;
const ACROSS: f64 = 3.0 * PI;

pub struct Basin<T> {
    pub height: Array<T>,
    /// The flows along each axis. Those through the walls stay zero.
    down: Array<T>,
    across: Array<T>,
    cells: usize,
    steps: usize,
}

impl<T: Number + Real + Float> Basin<T> {
    pub fn new(session: &Session, cells: usize) -> Result<Self> {
        let zeros = |rows, columns| Array::zeros(session, (rows, columns));
        let (height, down, across) = (zeros(cells, cells), zeros(cells + 1, cells), zeros(cells, cells + 1));
        let mut basin = Self { height, down, across, cells, steps: 0 };
        basin.height.assign(basin.exact_height())?;

        let (centres, edges) = (basin.places(cells, 0.5), basin.places(cells - 1, 1.0));
        let frequency = DOWN.hypot(ACROSS);
        let swing = (frequency * -0.5 * COURANT / cells as f64).sin() / frequency;
        let down = outer((&edges * DOWN).sin(), (&centres * ACROSS).cos()) * (DOWN * swing);
        let across = outer((&centres * DOWN).cos(), (&edges * ACROSS).sin()) * (ACROSS * swing);
        basin.down.slice_mut(s![1..-1, ..]).assign(down.cast::<T>())?;
        basin.across.slice_mut(s![.., 1..-1]).assign(across.cast::<T>())?;
        Ok(basin)
    }

    pub fn step(&mut self) {
        let Self { height, down, across, .. } = self;
        let courant: T = COURANT.cast();
        let (mut inner_down, mut inner_across) =
            (down.slice_mut(s![1..-1, ..]), across.slice_mut(s![.., 1..-1]));
        inner_down -= (height.slice(s![1.., ..]) - height.slice(s![..-1, ..])) * courant;
        inner_across -= (height.slice(s![.., 1..]) - height.slice(s![.., ..-1])) * courant;
        let outflow = (down.slice(s![1.., ..]) - down.slice(s![..-1, ..]))
            + (across.slice(s![.., 1..]) - across.slice(s![.., ..-1]));
        *height -= outflow * courant;
        self.steps += 1;
    }

    pub fn time(&self) -> f64 {
        self.steps as f64 * COURANT / self.cells as f64
    }

    /// The root of the mean square of the heights' errors.
    pub fn error(&self) -> Result<f64> {
        (&self.height - self.exact_height()).cast::<f64>().powi(2).mean().sqrt().item()
    }

    fn exact_height(&self) -> Array<T> {
        let centres = self.places(self.cells, 0.5);
        let shape = outer((&centres * DOWN).cos(), (&centres * ACROSS).cos());
        (shape * (DOWN.hypot(ACROSS) * self.time()).cos()).cast()
    }

    /// `count` coordinates a cell apart, from `first` cells on.
    fn places(&self, count: usize, first: f64) -> Array<f64> {
        (Array::arange(self.height.session(), 0.0, count as f64, 1.0) + first) / self.cells as f64
    }
}

fn outer(column: Array<f64>, row: Array<f64>) -> Array<f64> {
    column.slice(s![.., NewAxis]) * row
}
