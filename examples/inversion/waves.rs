//! The simulation. Nothing in it knows of gradients.
//!
//! Sources and receivers stand in a ring around the body. Each source fires a shot into a grid of its own, and
//! all the receivers listen to each shot.

use crate::body::BACKGROUND;
use std::f32::consts::{PI, TAU};
use std::fmt;
use terrane::prelude::*;
use terrane::{Matrix, Result, Volume};

const SHOTS: usize = 5;
const RECEIVERS: usize = 48;
/// The ring's radius, in units of the grid's side.
const RING: f32 = 0.36;
/// The width of the border that soaks up the waves, in the same units.
const BORDER: f32 = 0.125;

/// The row and column of a cell.
type Cell = [usize; 2];

/// The share of a wave that a step takes away. It rises from zero across the border.
#[device]
fn damping(row: usize, col: usize, side: usize) -> f32 {
    let width = BORDER * side as f32;
    let to_edge = row.min(col).min(side - 1 - row.max(col)) as f32;
    let depth = (1.0 - to_edge / width).max(0.0);
    depth * depth * 3.0 / width
}

/// A leapfrog step of the wave equation, which overwrites the pressures of the step before with the next.
#[kernel]
fn advance(speed: &[f32], sources: &[Cell], pulse: f32, now: &[f32], other: &mut [f32], side: usize) {
    let (col, row, shot) = (global_idx().x, global_idx().y, global_idx().z);
    if row == 0 || row + 1 >= side || col == 0 || col + 1 >= side {
        return;
    }
    let speed = Matrix::new(speed, side, side)[[row, col]];
    let now = Volume::new(now, SHOTS, side, side);
    let mut other = Volume::new_mut(other, SHOTS, side, side);

    let here = now[[shot, row, col]];
    let vertical = now[[shot, row - 1, col]] + now[[shot, row + 1, col]];
    let horizontal = now[[shot, row, col - 1]] + now[[shot, row, col + 1]];
    let push = if sources[shot] == [row, col] { pulse } else { 0.0 };
    let acceleration = speed * speed * (vertical + horizontal - 4.0 * here) + push;
    let loss = damping(row, col, side);
    other[[shot, row, col]] =
        (2.0 * here - (1.0 - loss) * other[[shot, row, col]] + acceleration) / (1.0 + loss);
}

/// Notes the pressure at each receiver, in each shot.
#[kernel]
fn listen(pressure: &[f32], receivers: &[Cell], signals: &mut [f32], side: usize) {
    let i = global_idx().x;
    if i < signals.len() {
        let [row, col] = receivers[i % RECEIVERS];
        signals[i] = Volume::new(pressure, SHOTS, side, side)[[i / RECEIVERS, row, col]];
    }
}

pub struct Scanner {
    side: usize,
    /// The pulse's period, in steps.
    period: f32,
    steps: usize,
    sources: Buffer<Cell>,
    receivers: Buffer<Cell>,
}

impl Scanner {
    pub fn new(device: &Device, side: usize) -> Result<Self> {
        let wavelength = (side as f32 / 7.0).max(5.0);
        let period = wavelength / BACKGROUND;
        // Long enough for the whole pulse to cross the ring.
        let steps = (2.0 * period + 2.0 * RING * side as f32 / BACKGROUND) as usize;
        let sources = device.upload(&ring(SHOTS, side))?;
        let receivers = device.upload(&ring(RECEIVERS, side))?;
        Ok(Self { side, period, steps, sources, receivers })
    }

    pub fn side(&self) -> usize {
        self.side
    }

    /// The length of all the signals together.
    pub fn samples(&self) -> usize {
        self.steps * SHOTS * RECEIVERS
    }

    /// Fires the shots through a field of speeds, and writes the signals of one step after another.
    pub fn simulate(
        &self,
        on: &Stream,
        speed: &DeviceSlice<f32>,
        signals: &mut DeviceSlice<f32>,
    ) -> Result<()> {
        let side = self.side;
        let grid = Grid::cover((side, side, SHOTS), (16, 8));
        let mut now = on.zeros(SHOTS * side * side)?;
        let mut before = on.zeros(SHOTS * side * side)?;
        for step in 0..self.steps {
            advance::launch(on, grid, speed, &self.sources, self.pulse(step), &now, &mut before, side)?;
            std::mem::swap(&mut now, &mut before);
            let mut heard = signals.slice_mut(step * SHOTS * RECEIVERS..(step + 1) * SHOTS * RECEIVERS);
            listen::launch(on, heard.len(), &now, &self.receivers, &mut heard, side)?;
        }
        Ok(())
    }

    /// Ricker's wavelet, which peaks after one period.
    fn pulse(&self, step: usize) -> f32 {
        let square = (PI * (step as f32 / self.period - 1.0)).powi(2);
        (1.0 - 2.0 * square) * (-square).exp()
    }
}

impl fmt::Display for Scanner {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Self { side, steps, .. } = self;
        write!(formatter, "{SHOTS} shots and {RECEIVERS} receivers, {steps} steps of {side} x {side} cells")
    }
}

/// Cells that are evenly spaced around the ring.
fn ring(count: usize, side: usize) -> Vec<Cell> {
    let cell = |index: usize| {
        let (sin, cos) = (TAU * index as f32 / count as f32).sin_cos();
        [cos, sin].map(|offset| ((0.5 + RING * offset) * side as f32) as usize)
    };
    (0..count).map(cell).collect()
}
