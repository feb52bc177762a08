//! A square sparse matrix in compressed rows (CSR) times a vector, with a warp for each row.

use crate::data::Data;
use crate::support::Random;
use crate::workload::{Gradient, Workload};
use terrane::prelude::*;
use terrane::{Result, Tape};

const WARP: usize = 32;
/// The fewest and the most entries in a row.
const SHORTEST: usize = 16;
const LONGEST: usize = 112;

#[kernel]
fn multiply(starts: &[u32], columns: &[u32], values: &[f32], x: &[f32], y: &mut [f32]) {
    let row = global_idx().x / WARP;
    if row >= y.len() {
        return;
    }
    let mut sum = 0.0;
    for entry in (starts[row] as usize + warp::lane()..starts[row + 1] as usize).step_by(WARP) {
        sum += values[entry] * x[columns[entry] as usize];
    }
    let sum = warp::sum(sum);
    if warp::lane() == 0 {
        y[row] = sum;
    }
}

/// One pass over the matrix gives both gradients. The transposed product scatters into `d_x`.
#[kernel]
fn multiply_backward(
    starts: &[u32],
    columns: &[u32],
    values: &[f32],
    x: &[f32],
    d_y: &[f32],
    d_values: &mut [f32],
    d_x: &mut [f32],
) {
    let row = global_idx().x / WARP;
    if row >= d_y.len() {
        return;
    }
    let seed = d_y[row];
    for entry in (starts[row] as usize + warp::lane()..starts[row + 1] as usize).step_by(WARP) {
        let column = columns[entry] as usize;
        let value = values[entry];
        d_values[entry] = seed * x[column];
        atomic::add(&mut d_x[column], seed * value);
    }
}

struct Product {
    starts: Buffer<u32>,
    columns: Buffer<u32>,
    values: Buffer<f32>,
    x: Buffer<f32>,
    y: Buffer<f32>,
    d_y: Buffer<f32>,
    d_values: Buffer<f32>,
    d_x: Buffer<f32>,
}

/// Where each row starts, and the columns of the entries. A row's columns ascend, and span the whole width.
fn random_pattern(random: &mut Random, rows: usize) -> (Vec<u32>, Vec<u32>) {
    let mut starts = vec![0];
    let mut columns = Vec::new();
    for _ in 0..rows {
        let len = SHORTEST + random.bits() as usize % (LONGEST - SHORTEST + 1);
        let band = rows / len;
        columns.extend((0..len).map(|entry| (entry * band + random.bits() as usize % band) as u32));
        starts.push(columns.len() as u32);
    }
    (starts, columns)
}

pub fn make(data: &mut Data) -> crate::Result<Box<dyn Workload>> {
    let rows = if data.is_tiny { 250 } else { 1 << 19 };
    let (starts, columns) = random_pattern(&mut data.random, rows);
    Ok(Box::new(Product {
        starts: data.indices("starts", &starts)?,
        columns: data.indices("columns", &columns)?,
        values: data.floats("values", columns.len(), -1.0, 1.0)?,
        x: data.floats("x", rows, -1.0, 1.0)?,
        y: data.device.zeros(rows)?,
        d_y: data.floats("d_y", rows, -1.0, 1.0)?,
        d_values: data.device.zeros(columns.len())?,
        d_x: data.device.zeros(rows)?,
    }))
}

impl Workload for Product {
    fn size(&self) -> String {
        format!("{} rows, {} entries", self.y.len(), self.values.len())
    }

    fn record(&mut self, device: &Device) -> Result<Tape> {
        let Self { starts, columns, values, x, y, .. } = self;
        Tape::options()
            .with_respect_to(values)
            .with_respect_to(x)
            .record(device, |on| multiply::launch(on, y.len() * WARP, starts, columns, values, x, y))
    }

    fn backward(&self, tape: &Tape) -> Result<Vec<Gradient>> {
        let derivatives = tape.seed(&self.y, &self.d_y).backward()?;
        Ok(vec![Gradient::Floats(derivatives.of(&self.values)?), Gradient::Floats(derivatives.of(&self.x)?)])
    }

    fn backward_by_hand(&mut self, device: &Device) -> Result<()> {
        let Self { starts, columns, values, x, d_y, d_values, d_x, .. } = self;
        d_x.fill(device, 0.0)?;
        multiply_backward::launch(device, d_y.len() * WARP, starts, columns, values, x, d_y, d_values, d_x)
    }

    fn gradients_by_hand(&self) -> Result<Vec<Vec<f32>>> {
        Ok(vec![self.d_values.to_vec()?, self.d_x.to_vec()?])
    }
}
