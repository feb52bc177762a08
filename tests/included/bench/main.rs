//! Existing code beside the same algorithms in marked code, on a GPU.
//!
//! `cargo bench -p terrane-included --features crates` prints each time, and how fast the existing code is beside its
//! peer. `--tiny` runs the same on any device, at a size that only checks the results.

#[path = "../../../benches/support/mod.rs"]
mod support;

mod path_tracer;
mod sha256;
mod svd;

use std::time::Duration;

use terrane::Device;

use support::{Result, WARM_UP, Work, race, turn, warm_up};

terrane::include_module!(crates);
terrane::include_module!(decomposition);

/// Each result is compared with the peer's, and one in this many with the host's.
const CHECKED_EVERY: usize = 101;

pub struct Bench {
    device: Device,
    is_tiny: bool,
}

impl Bench {
    fn size(&self, full: usize) -> usize {
        if self.is_tiny { 32 } else { full }
    }

    fn compare(&self, name: &str, goal: f64, mut contenders: [Work<'_>; 2]) -> Result<()> {
        if self.is_tiny {
            return contenders.into_iter().try_for_each(|work| work());
        }
        for work in &mut contenders {
            warm_up(WARM_UP, || turn(&self.device, *work, 1))?;
        }
        let [existing, peer] = race(&self.device, contenders)?;
        let ratio = peer.div_duration_f64(existing);
        let micros = |time: Duration| time.as_secs_f64() * 1e6;
        let verdict = if ratio < goal { "MISSED" } else { "met" };
        println!(
            "{name:<42} {:>9.1} µs, peer {:>9.1} µs: {ratio:.2}x (goal {goal}, {verdict})",
            micros(existing),
            micros(peer)
        );
        Ok(())
    }
}

fn main() -> Result<()> {
    let bench =
        Bench { device: Device::open()?, is_tiny: std::env::args().any(|argument| argument == "--tiny") };
    println!("{}", bench.device);
    sha256::run(&bench)?;
    svd::run(&bench)?;
    path_tracer::run(&bench)
}
