//! The gravitational acceleration of each body towards all the others.

use crate::data::Data;
use crate::workload::{Gradient, Workload};
use std::array::from_fn;
use terrane::math::rsqrt;
use terrane::prelude::*;
use terrane::{Result, Tape};

type Vector = [f32; 3];

/// Added to each squared distance, so that a body's pull on itself is zero.
const SOFTENING: f32 = 0.01;
const THREADS: usize = 128;
/// The backward pass by hand shares each body's pairs among this many threads, to fill the GPU.
const PARTS: usize = 8;

#[device]
fn dot(a: Vector, b: Vector) -> f32 {
    a[0] * b[0] + a[1] * b[1] + a[2] * b[2]
}

#[device]
fn difference(a: Vector, b: Vector) -> Vector {
    [a[0] - b[0], a[1] - b[1], a[2] - b[2]]
}

#[kernel(contract)]
fn accelerate(positions: &[Vector], masses: &[f32], accelerations: &mut [Vector]) {
    let i = global_idx().x;
    if i >= positions.len() {
        return;
    }
    let here = positions[i];
    let mut sum = [0.0; 3];
    for j in 0..positions.len() {
        let towards = difference(positions[j], here);
        let nearness = rsqrt(dot(towards, towards) + SOFTENING);
        let pull = masses[j] * nearness * nearness * nearness;
        for axis in 0..3 {
            sum[axis] += pull * towards[axis];
        }
    }
    accelerations[i] = sum;
}

/// A thread takes both directions of each of its body's pairs at once, so it sums in registers. The other
/// bodies pass through shared memory in tiles. Their number is a multiple of the tile's.
#[kernel(contract)]
fn accelerate_backward(
    positions: &[Vector],
    masses: &[f32],
    seeds: &[Vector],
    d_positions: &mut [Vector],
    d_masses: &mut [f32],
) {
    // A position, a mass and a seed, padded for loads of 16 bytes.
    let tile = shared::<[f32; 8 * THREADS]>();
    let (i, t) = (global_idx().x, thread_idx().x);
    let (here, mass, seed) = (positions[i], masses[i], seeds[i]);
    let mut d_position = [0.0; 3];
    let mut d_mass = 0.0;
    for start in (block_idx().y * THREADS..positions.len()).step_by(PARTS * THREADS) {
        let [x, y, z] = positions[start + t];
        let [u, v, w] = seeds[start + t];
        wide::store(tile, 8 * t, [x, y, z, masses[start + t], u, v, w, 0.0]);
        sync_threads();
        for j in 0..THREADS {
            let [x, y, z, other_mass, u, v, w, _] = wide::load(tile, 8 * j);
            let other_seed = [u, v, w];
            let towards = difference([x, y, z], here);
            let nearness = rsqrt(dot(towards, towards) + SOFTENING);
            let square = nearness * nearness;
            let cube = square * nearness;
            let both: Vector = from_fn(|axis| other_mass * seed[axis] - mass * other_seed[axis]);
            let along = 3.0 * square * dot(both, towards);
            for axis in 0..3 {
                d_position[axis] += cube * (along * towards[axis] - both[axis]);
            }
            d_mass -= cube * dot(other_seed, towards);
        }
        sync_threads();
    }
    for (total, share) in d_positions[i].iter_mut().zip(d_position) {
        atomic::add(total, share);
    }
    atomic::add(&mut d_masses[i], d_mass);
}

struct Bodies {
    positions: Buffer<Vector>,
    masses: Buffer<f32>,
    accelerations: Buffer<Vector>,
    d_accelerations: Buffer<Vector>,
    d_positions: Buffer<Vector>,
    d_masses: Buffer<f32>,
}

pub fn make(data: &mut Data) -> crate::Result<Box<dyn Workload>> {
    let count = if data.is_tiny { 2 * THREADS } else { 32_768 };
    Ok(Box::new(Bodies {
        positions: data.vectors("positions", count)?,
        masses: data.floats("masses", count, 0.5, 1.5)?,
        accelerations: data.device.zeros(count)?,
        d_accelerations: data.vectors("d_accelerations", count)?,
        d_positions: data.device.zeros(count)?,
        d_masses: data.device.zeros(count)?,
    }))
}

impl Workload for Bodies {
    fn size(&self) -> String {
        format!("{} bodies", self.masses.len())
    }

    fn record(&mut self, device: &Device) -> Result<Tape> {
        let Self { positions, masses, accelerations, .. } = self;
        Tape::options()
            .with_respect_to(positions)
            .with_respect_to(masses)
            .record(device, |on| accelerate::launch(on, masses.len(), positions, masses, accelerations))
    }

    fn backward(&self, tape: &Tape) -> Result<Vec<Gradient>> {
        let derivatives = tape.seed(&self.accelerations, &self.d_accelerations).backward()?;
        Ok(vec![
            Gradient::Vectors(derivatives.of(&self.positions)?),
            Gradient::Floats(derivatives.of(&self.masses)?),
        ])
    }

    fn backward_by_hand(&mut self, device: &Device) -> Result<()> {
        let Self { positions, masses, d_accelerations, d_positions, d_masses, .. } = self;
        d_positions.fill(device, [0.0; 3])?;
        d_masses.fill(device, 0.0)?;
        let grid = Grid::new((masses.len() / THREADS, PARTS), THREADS);
        accelerate_backward::launch(device, grid, positions, masses, d_accelerations, d_positions, d_masses)
    }

    fn gradients_by_hand(&self) -> Result<Vec<Vec<f32>>> {
        Ok(vec![self.d_positions.to_vec()?.into_flattened(), self.d_masses.to_vec()?])
    }
}
