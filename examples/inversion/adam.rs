//! Adam: gradient descent with momentum, in which each cell's step is scaled by the size of its gradients.

use crate::body::{self, BACKGROUND, CONTRAST};
use terrane::Result;
use terrane::prelude::*;

/// About how far a speed moves in a round.
const STEP: f32 = 0.004;
/// How much of the running means of the gradient and of its square each round keeps.
const MEAN_DECAY: f32 = 0.7;
const SQUARE_DECAY: f32 = 0.99;

#[derive(Clone, Copy, DeviceType)]
struct Moments {
    mean: f32,
    square: f32,
}

#[kernel]
fn descend(gradient: &[f32], moments: &mut [Moments], speed: &mut [f32], side: usize, round: i32) {
    let cell = global_idx().x;
    let (x, y) = body::place(cell, side);
    if cell >= speed.len() || x.hypot(y) > body::RADIUS {
        return;
    }
    let Moments { mean, square } = &mut moments[cell];
    *mean = MEAN_DECAY * *mean + (1.0 - MEAN_DECAY) * gradient[cell];
    *square = SQUARE_DECAY * *square + (1.0 - SQUARE_DECAY) * gradient[cell] * gradient[cell];

    // The means start at zero, which these divisions make up for.
    let direction = *mean / (1.0 - MEAN_DECAY.powi(round));
    let size = (*square / (1.0 - SQUARE_DECAY.powi(round))).sqrt();
    let moved = speed[cell] - STEP * direction / (size + 1e-12);
    speed[cell] = moved.clamp(BACKGROUND - 2.0 * CONTRAST, BACKGROUND + 2.0 * CONTRAST);
}

pub struct Adam {
    side: usize,
    round: i32,
    moments: Buffer<Moments>,
}

impl Adam {
    pub fn new(device: &Device, side: usize) -> Result<Self> {
        Ok(Self { side, round: 0, moments: device.zeros(side * side)? })
    }

    /// Moves the speeds of the cells where the body may lie.
    pub fn step(
        &mut self,
        device: &Device,
        gradient: &DeviceSlice<f32>,
        speed: &mut DeviceSlice<f32>,
    ) -> Result<()> {
        self.round += 1;
        descend::launch(device, speed.len(), gradient, &mut self.moments, speed, self.side, self.round)
    }
}
