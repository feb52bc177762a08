//! Layer normalisation, as a kernel of one's own with a warp for each row.

use crate::data::Data;
use crate::workload::{Gradient, Workload};
use std::array::from_fn;
use terrane::math::rsqrt;
use terrane::prelude::*;
use terrane::{Result, Tape};

const EPSILON: f32 = 1e-5;
const COLS: usize = 1024;
const WARP: usize = 32;
/// The backward pass by hand has a thread for every four columns.
const THREADS: usize = COLS / 4;

#[kernel]
fn normalise(x: &[f32], weight: &[f32], bias: &[f32], y: &mut [f32], rows: usize, cols: usize) {
    let row = global_idx().x / WARP;
    if row >= rows {
        return;
    }
    let start = row * cols;

    let mut sum = 0.0;
    for col in (warp::lane()..cols).step_by(WARP) {
        sum += x[start + col];
    }
    let mean = warp::sum(sum) / cols as f32;

    let mut squares = 0.0;
    for col in (warp::lane()..cols).step_by(WARP) {
        let centred = x[start + col] - mean;
        squares += centred * centred;
    }
    let scale = rsqrt(warp::sum(squares) / cols as f32 + EPSILON);

    for col in (warp::lane()..cols).step_by(WARP) {
        y[start + col] = (x[start + col] - mean) * scale * weight[col] + bias[col];
    }
}

/// The means of two rows, of which each thread of the block holds four elements.
///
/// Another barrier must come before the same call is reached again.
#[device]
fn row_means(a: [f32; 4], b: [f32; 4]) -> [f32; 2] {
    let partial = shared::<[[f32; 2]; THREADS / WARP]>();
    let sums = [warp::sum(a.iter().sum::<f32>()), warp::sum(b.iter().sum::<f32>())];
    if warp::lane() == 0 {
        partial[warp::index()] = sums;
    }
    sync_threads();
    from_fn(|which| partial.iter().map(|sums| sums[which]).sum::<f32>() / COLS as f32)
}

/// Reads each element once. A block takes many rows, and sums its share of the parameters' gradients in
/// registers.
#[kernel(contract)]
fn normalise_backward(
    x: &[f32],
    weight: &[f32],
    d_y: &[f32],
    d_x: &mut [f32],
    d_weight: &mut [f32],
    d_bias: &mut [f32],
) {
    let col = 4 * thread_idx().x;
    let weight: [f32; 4] = wide::load(weight, col);
    let mut weight_sums = [0.0; 4];
    let mut bias_sums = [0.0; 4];
    for row in (block_idx().x..x.len() / COLS).step_by(grid_dim().x) {
        let values: [f32; 4] = wide::load(x, row * COLS + col);
        let seeds: [f32; 4] = wide::load(d_y, row * COLS + col);
        let d_normal: [f32; 4] = from_fn(|k| seeds[k] * weight[k]);
        let [mean, mean_d_normal] = row_means(values, d_normal);
        let centred = values.map(|value| value - mean);
        let [variance, covariance] =
            row_means(centred.map(|value| value * value), from_fn(|k| centred[k] * d_normal[k]));
        let scale = rsqrt(variance + EPSILON);
        let slope = covariance * scale * scale;
        let d_values: [f32; 4] = from_fn(|k| scale * (d_normal[k] - mean_d_normal - slope * centred[k]));
        wide::store(d_x, row * COLS + col, d_values);
        for k in 0..4 {
            weight_sums[k] += seeds[k] * centred[k] * scale;
            bias_sums[k] += seeds[k];
        }
    }
    for k in 0..4 {
        atomic::add(&mut d_weight[col + k], weight_sums[k]);
        atomic::add(&mut d_bias[col + k], bias_sums[k]);
    }
}

struct LayerNorm {
    rows: usize,
    /// As many blocks of the backward pass by hand as the device runs at once.
    blocks: usize,
    /// The rows, the weights and the biases.
    inputs: [Buffer<f32>; 3],
    y: Buffer<f32>,
    d_y: Buffer<f32>,
    d_inputs: [Buffer<f32>; 3],
}

pub fn make(data: &mut Data) -> crate::Result<Box<dyn Workload>> {
    let rows = if data.is_tiny { 11 } else { 32_768 };
    let resources = normalise_backward::resources(&data.device, Grid::new(rows, THREADS))?;
    Ok(Box::new(LayerNorm {
        rows,
        blocks: if data.is_tiny { 3 } else { resources.resident_blocks },
        inputs: [
            data.floats("x", rows * COLS, -1.0, 2.0)?,
            data.floats("weight", COLS, 0.5, 1.5)?,
            data.floats("bias", COLS, -1.0, 1.0)?,
        ],
        y: data.device.zeros(rows * COLS)?,
        d_y: data.floats("d_y", rows * COLS, -1.0, 1.0)?,
        d_inputs: [data.device.zeros(rows * COLS)?, data.device.zeros(COLS)?, data.device.zeros(COLS)?],
    }))
}

impl Workload for LayerNorm {
    fn size(&self) -> String {
        format!("{} × {COLS}", self.rows)
    }

    fn record(&mut self, device: &Device) -> Result<Tape> {
        let rows = self.rows;
        let Self { inputs: [x, weight, bias], y, .. } = self;
        Tape::options()
            .with_respect_to(x)
            .with_respect_to(weight)
            .with_respect_to(bias)
            .record(device, |on| normalise::launch(on, rows * WARP, x, weight, bias, y, rows, COLS))
    }

    fn backward(&self, tape: &Tape) -> Result<Vec<Gradient>> {
        let derivatives = tape.seed(&self.y, &self.d_y).backward()?;
        self.inputs.iter().map(|input| derivatives.of(input).map(Gradient::Floats)).collect()
    }

    fn backward_by_hand(&mut self, device: &Device) -> Result<()> {
        let grid = Grid::new(self.blocks, THREADS);
        let Self { inputs: [x, weight, _], d_y, d_inputs: [d_x, d_weight, d_bias], .. } = self;
        d_weight.fill(device, 0.0)?;
        d_bias.fill(device, 0.0)?;
        normalise_backward::launch(device, grid, x, weight, d_y, d_x, d_weight, d_bias)
    }

    fn gradients_by_hand(&self) -> Result<Vec<Vec<f32>>> {
        self.d_inputs.iter().map(|gradient| gradient.to_vec()).collect()
    }
}
