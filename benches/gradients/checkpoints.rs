//! The memory and time of a long wave simulation's gradient with respect to its speeds.

use crate::support::{Random, Result, median, require_close};
use crate::workload::TOLERANCE;
use std::time::{Duration, Instant};
use terrane::Tape;
use terrane::prelude::*;

const TIMED_RUNS: usize = 3;

/// A leapfrog step, which overwrites the heights of the step before with those of the next.
#[kernel]
fn advance(speed: &[f32], now: &[f32], other: &mut [f32], side: usize) {
    let (col, row) = (global_idx().x, global_idx().y);
    if row > 0 && row + 1 < side && col > 0 && col + 1 < side {
        let i = row * side + col;
        let curvature = now[i - side] + now[i + side] + now[i - 1] + now[i + 1] - 4.0 * now[i];
        other[i] = 2.0 * now[i] - other[i] + speed[i] * speed[i] * curvature;
    }
}

struct Wave {
    device: Device,
    side: usize,
    speed: Buffer<f32>,
    start: Buffer<f32>,
    seed: Buffer<f32>,
    now: Buffer<f32>,
    before: Buffer<f32>,
}

struct Run {
    gradient: Vec<f32>,
    /// What the tape says that it held.
    tape_bytes: usize,
    /// Of the simulation and the backward pass, by the host's clock.
    time: Duration,
}

impl Wave {
    fn new(device: &Device, side: usize) -> Result<Self> {
        let mut random = Random(1);
        Ok(Self {
            device: device.clone(),
            side,
            speed: device.upload(&random.floats(side * side, 0.4, 0.6))?,
            start: device.upload(&random.floats(side * side, -1.0, 1.0))?,
            seed: device.upload(&random.floats(side * side, -1.0, 1.0))?,
            now: device.zeros(side * side)?,
            before: device.zeros(side * side)?,
        })
    }

    fn run(&mut self, steps: usize, has_checkpoints: bool) -> Result<Run> {
        let side = self.side;
        let Self { device, speed, start, seed, now, before, .. } = self;
        now.copy_from(device, start)?;
        before.copy_from(device, start)?;
        device.synchronize()?;

        let clock = Instant::now();
        let options = Tape::options().with_respect_to(speed).checkpoints(has_checkpoints);
        let tape = options.record(device, |on| {
            for _ in 0..steps {
                advance::launch(on, Grid::cover((side, side), (32, 8)), speed, now, before, side)?;
                std::mem::swap(now, before);
            }
            Ok(())
        })?;
        let gradient = tape.seed(now, seed).backward()?.of(speed)?;
        device.synchronize()?;
        let time = clock.elapsed();
        Ok(Run { gradient: gradient.to_vec()?, tape_bytes: tape.peak_bytes(), time })
    }

    /// A run with the median time, and how far it lowers the free memory that the driver reports.
    ///
    /// The pool keeps what is freed, so that shows the peak, with the gradients and any fragmentation.
    fn measure(&mut self, steps: usize, has_checkpoints: bool) -> Result<(Run, usize)> {
        self.device.synchronize()?;
        DeviceAllocator::new(&self.device)?.trim()?;
        let free = self.device.memory()?.free;
        let first = self.run(steps, has_checkpoints)?;
        let device_bytes = free.saturating_sub(self.device.memory()?.free);

        let times = (0..TIMED_RUNS).map(|_| Ok(self.run(steps, has_checkpoints)?.time));
        let time = median(times.collect::<Result<_>>()?);
        Ok((Run { time, ..first }, device_bytes))
    }
}

pub fn run(device: &Device, is_tiny: bool) -> Result<()> {
    let mut wave = Wave::new(device, if is_tiny { 20 } else { 1024 })?;
    // These also load the kernels, whose code would count as memory in use.
    compare(&wave.run(50, true)?, &wave.run(50, false)?)?;
    if is_tiny {
        println!("checkpoints: the gradient is the same with and without them");
        return Ok(());
    }

    println!("A wave on {0} × {0} cells:\n", wave.side);
    println!("| Steps | Checkpoints | The tape's MiB | The driver's MiB | ms |\n|---|---|---|---|---|");
    let mut row = |steps: usize, has_checkpoints: bool| -> Result<(Run, usize)> {
        let (run, device_bytes) = wave.measure(steps, has_checkpoints)?;
        let answer = if has_checkpoints { "yes" } else { "no" };
        let millis = run.time.as_secs_f64() * 1e3;
        println!("| {steps} | {answer} | {} | {} | {millis:.1} |", run.tape_bytes >> 20, device_bytes >> 20);
        Ok((run, device_bytes))
    };
    let (plain, _) = row(1000, false)?;
    let (short, short_bytes) = row(1000, true)?;
    let (long, long_bytes) = row(10_000, true)?;

    let by_tape = long.tape_bytes as f64 / short.tape_bytes as f64;
    let by_driver = long_bytes as f64 / short_bytes as f64;
    let cost = short.time.div_duration_f64(plain.time);
    println!(
        "\nTen times the steps take {by_tape:.2}× the memory by the tape, and {by_driver:.2}× by the driver."
    );
    println!("At 1000 steps, checkpoints take {cost:.2}× the time.");
    compare(&short, &plain)
}

fn compare(with: &Run, without: &Run) -> Result<()> {
    require_close("the gradient with checkpoints", &with.gradient, &without.gradient, TOLERANCE)
}
