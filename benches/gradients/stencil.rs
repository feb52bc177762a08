//! A step of the heat equation: a five-point stencil, with the edge held fixed.

use crate::data::Data;
use crate::workload::{Gradient, Workload};
use terrane::prelude::*;
use terrane::{Result, Tape};

const RATE: f32 = 0.2;

#[device]
fn is_inside(row: usize, col: usize, side: usize) -> bool {
    row > 0 && row + 1 < side && col > 0 && col + 1 < side
}

#[kernel]
fn diffuse(heat: &[f32], next: &mut [f32], side: usize) {
    let (col, row) = (global_idx().x, global_idx().y);
    if row >= side || col >= side {
        return;
    }
    let i = row * side + col;
    next[i] = if is_inside(row, col, side) {
        (1.0 - 4.0 * RATE) * heat[i] + RATE * (heat[i - side] + heat[i + side] + heat[i - 1] + heat[i + 1])
    } else {
        heat[i]
    };
}

/// Each cell gathers from those that read it, so there are no atomics and nothing to zero.
#[kernel]
fn diffuse_backward(d_next: &[f32], d_heat: &mut [f32], side: usize) {
    let (col, row) = (global_idx().x, global_idx().y);
    if row >= side || col >= side {
        return;
    }
    let i = row * side + col;
    if row > 1 && row + 2 < side && col > 1 && col + 2 < side {
        let around = d_next[i - side] + d_next[i + side] + d_next[i - 1] + d_next[i + 1];
        d_heat[i] = (1.0 - 4.0 * RATE) * d_next[i] + RATE * around;
        return;
    }
    let from = |row, col| if is_inside(row, col, side) { d_next[row * side + col] } else { 0.0 };
    let vertical = from(row.saturating_sub(1), col) + from(row + 1, col);
    let horizontal = from(row, col.saturating_sub(1)) + from(row, col + 1);
    let own_share = if is_inside(row, col, side) { 1.0 - 4.0 * RATE } else { 1.0 };
    d_heat[i] = own_share * d_next[i] + RATE * (vertical + horizontal);
}

struct Stencil {
    side: usize,
    heat: Buffer<f32>,
    next: Buffer<f32>,
    d_next: Buffer<f32>,
    d_heat: Buffer<f32>,
}

pub fn make(data: &mut Data) -> crate::Result<Box<dyn Workload>> {
    let side = if data.is_tiny { 37 } else { 4096 };
    Ok(Box::new(Stencil {
        side,
        heat: data.floats("heat", side * side, 0.0, 1.0)?,
        next: data.device.zeros(side * side)?,
        d_next: data.floats("d_next", side * side, -1.0, 1.0)?,
        d_heat: data.device.zeros(side * side)?,
    }))
}

impl Stencil {
    fn grid(&self) -> Grid {
        Grid::cover((self.side, self.side), (32, 8))
    }
}

impl Workload for Stencil {
    fn size(&self) -> String {
        format!("{0} × {0}", self.side)
    }

    fn record(&mut self, device: &Device) -> Result<Tape> {
        Tape::options()
            .with_respect_to(&self.heat)
            .record(device, |on| diffuse::launch(on, self.grid(), &self.heat, &mut self.next, self.side))
    }

    fn backward(&self, tape: &Tape) -> Result<Vec<Gradient>> {
        let derivatives = tape.seed(&self.next, &self.d_next).backward()?;
        Ok(vec![Gradient::Floats(derivatives.of(&self.heat)?)])
    }

    fn backward_by_hand(&mut self, device: &Device) -> Result<()> {
        diffuse_backward::launch(device, self.grid(), &self.d_next, &mut self.d_heat, self.side)
    }

    fn gradients_by_hand(&self) -> Result<Vec<Vec<f32>>> {
        Ok(vec![self.d_heat.to_vec()?])
    }
}
