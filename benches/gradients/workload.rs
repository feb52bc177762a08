//! What each workload provides, and how it is checked and timed.

use crate::support::{BATCH, Result, TURNS, WARM_UP, median, require_close, turn, warm_up};
use std::time::{Duration, Instant};
use terrane::gradient::Derivative;
use terrane::{Device, Tape};

/// The relative error allowed between two gradients, which add up their terms in different orders.
pub const TOLERANCE: f64 = 1e-4;
/// A slow workload takes no more turns after this long.
const TIME_LIMIT: Duration = Duration::from_secs(2);

/// A kernel with its inputs, a random seed for its results, and a backward pass written by hand.
pub trait Workload {
    /// The size, as the table shows it.
    fn size(&self) -> String;

    /// Runs the forward kernel on a tape.
    fn record(&mut self, device: &Device) -> terrane::Result<Tape>;

    /// Queues the tape's backward pass, and gives the gradient of each input.
    fn backward(&self, tape: &Tape) -> terrane::Result<Vec<Gradient>>;

    /// Queues the backward pass written by hand, with any zeroing that it needs.
    fn backward_by_hand(&mut self, device: &Device) -> terrane::Result<()>;

    /// Downloads what that wrote, in the order of [`Workload::backward`].
    fn gradients_by_hand(&self) -> terrane::Result<Vec<Vec<f32>>>;
}

pub enum Gradient {
    Floats(Derivative<f32>),
    Vectors(Derivative<[f32; 3]>),
}

impl Gradient {
    fn download(&self) -> terrane::Result<Vec<f32>> {
        match self {
            Self::Floats(floats) => floats.to_vec(),
            Self::Vectors(vectors) => Ok(vectors.to_vec()?.into_flattened()),
        }
    }
}

/// Gives the tape's gradients, and fails unless they agree with those by hand.
pub fn check(device: &Device, name: &str, workload: &mut dyn Workload) -> Result<Vec<Vec<f32>>> {
    let tape = workload.record(device)?;
    // Each runs twice, so that one which forgets to zero its sums is caught.
    workload.backward(&tape)?;
    let found = workload.backward(&tape)?;
    workload.backward_by_hand(device)?;
    workload.backward_by_hand(device)?;

    let found = found.iter().map(Gradient::download).collect::<terrane::Result<Vec<_>>>()?;
    for (index, (found, expected)) in found.iter().zip(workload.gradients_by_hand()?).enumerate() {
        require_close(&format!("gradient {index} of {name}"), found, &expected, TOLERANCE)?;
    }
    Ok(found)
}

pub struct Times {
    /// The backward pass written by hand.
    pub by_hand: Duration,
    /// The tape's backward pass, with its allocations and zeroing.
    pub backward: Duration,
    /// Recording the forward kernel, and then the tape's backward pass.
    pub whole: Duration,
}

/// The median times by the device's clock. Nothing is in a graph, so a slow host shows in them.
pub fn time(device: &Device, workload: &mut dyn Workload) -> Result<Times> {
    warm_up(WARM_UP, || time_by_hand(device, workload))?;
    warm_up(WARM_UP, || time_whole(device, workload))?;

    let mut by_hand = Vec::new();
    let mut backward = Vec::new();
    let mut whole = Vec::new();
    let clock = Instant::now();
    while whole.len() < TURNS && clock.elapsed() < TIME_LIMIT {
        by_hand.push(time_by_hand(device, workload)?);
        backward.push(time_backward(device, workload)?);
        whole.push(time_whole(device, workload)?);
    }
    Ok(Times { by_hand: median(by_hand), backward: median(backward), whole: median(whole) })
}

fn time_by_hand(device: &Device, workload: &mut dyn Workload) -> Result<Duration> {
    turn(device, &mut || Ok(workload.backward_by_hand(device)?), BATCH)
}

fn time_backward(device: &Device, workload: &mut dyn Workload) -> Result<Duration> {
    let tape = workload.record(device)?;
    turn(device, &mut || Ok(workload.backward(&tape).map(drop)?), BATCH)
}

fn time_whole(device: &Device, workload: &mut dyn Workload) -> Result<Duration> {
    let mut whole = || {
        let tape = workload.record(device)?;
        workload.backward(&tape)?;
        Ok(())
    };
    turn(device, &mut whole, BATCH)
}
