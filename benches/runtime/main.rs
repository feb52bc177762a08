//! The runtime's costs beside the driver's own, in one run: launches, graphs, allocation, growth and
//! transfers.
//!
//! `cargo bench --bench runtime`

mod launches;
mod memory;

use cudarc::driver::CudaContext;
use std::time::Instant;
use terrane::Device;

type Result<T> = std::result::Result<T, Box<dyn std::error::Error>>;

/// The median times, in microseconds, of two trials that time themselves and take turns.
fn race(
    rounds: usize,
    mut ours: impl FnMut() -> Result<f64>,
    mut peer: impl FnMut() -> Result<f64>,
) -> Result<[f64; 2]> {
    let mut times = [Vec::new(), Vec::new()];
    for _ in 0..=rounds {
        times[0].push(ours()?);
        times[1].push(peer()?);
    }
    Ok(times.map(|mut times| {
        // The first round warms up.
        let times = &mut times[1..];
        times.sort_by(f64::total_cmp);
        times[times.len() / 2]
    }))
}

fn timed(work: impl FnOnce() -> Result<()>) -> Result<f64> {
    let start = Instant::now();
    work().map(|()| start.elapsed().as_secs_f64() * 1e6)
}

/// `goal` is the least speed, as a multiple of the peer's.
fn report(what: &str, peer_name: &str, [ours, peer]: [f64; 2], goal: f64) {
    let speed = peer / ours;
    let verdict = if speed >= goal { "" } else { "  MISSED" };
    println!(
        "{what:<30}{ours:>11.2} µs  {peer_name:<24}{peer:>11.2} µs  {speed:>6.2}x  goal {goal:.2}x{verdict}"
    );
}

fn main() -> Result<()> {
    let device = Device::open()?;
    let Some(ordinal) = device.properties().ordinal else {
        println!("These benchmarks compare with the CUDA driver, and need a GPU.");
        return Ok(());
    };
    println!("On {device}. Median times, and Terrane's speed as a multiple of the peer's.");
    let stream = CudaContext::new(ordinal)?.new_stream()?;
    launches::launch(&device, &stream)?;
    launches::graph(&device)?;
    memory::allocate(&device, &stream)?;
    memory::grow(&device)?;
    memory::transfer(&device)
}
