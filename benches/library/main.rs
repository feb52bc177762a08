//! The kernel library beside CUB, PyTorch and the device's own copy. It needs a GPU.
//!
//! Arguments choose cases: `sum` runs it at each size, and `sum-28` at 2^28 elements. With none, all run.

#[path = "../support/mod.rs"]
mod support;

mod cub;
mod memory_bound;
mod results;
mod rows;
mod scan;
mod sort;

use cub::Cub;
use std::cell::{Cell, OnceCell};
use std::time::Duration;
use support::Result;
use terrane::{Buffer, Device};
use terrane_kernels::random;

/// The numbers of elements that each case runs at.
const LENGTHS: [usize; 2] = [1 << 20, 1 << 28];

pub struct Bench {
    pub device: Device,
    /// Each argument, and whether it has named a case.
    chosen: Vec<(String, Cell<bool>)>,
    cub: Option<Cub>,
    input: OnceCell<Vec<f32>>,
}

impl Bench {
    /// Whether the arguments ask for `name`.
    pub fn is_chosen(&self, name: &str) -> bool {
        let naming = self.chosen.iter().filter(|(chosen, _)| chosen == name);
        naming.clone().for_each(|(_, is_known)| is_known.set(true));
        naming.count() > 0 || self.chosen.is_empty()
    }

    /// The lengths at which the arguments ask for `case`.
    pub fn lengths(&self, case: &str) -> Vec<usize> {
        let is_chosen =
            |len: &usize| self.is_chosen(case) | self.is_chosen(&format!("{case}-{}", len.ilog2()));
        LENGTHS.into_iter().filter(is_chosen).collect()
    }

    pub fn cub(&mut self) -> Result<&mut Cub> {
        let cub = self.cub.take().map_or_else(|| Cub::load(&self.device), Ok)?;
        Ok(self.cub.insert(cub))
    }

    /// Random numbers in `0.0..1.0`.
    pub fn uniform(&self, len: usize, seed: u64) -> Result<Buffer<f32>> {
        let mut x = self.device.zeros(len)?;
        random::fill_uniform(&self.device, &mut x, seed, 0)?;
        Ok(x)
    }

    /// The host's copy of `uniform(len, 1)`, which is most cases' input.
    pub fn input(&self, len: usize) -> Result<&[f32]> {
        if let Some(longest) = self.input.get() {
            return Ok(&longest[..len]);
        }
        let longest = self.uniform(LENGTHS[1], 1)?.to_vec()?;
        Ok(&self.input.get_or_init(|| longest)[..len])
    }

    /// Prints a row of the table. `bytes` is the least that the work must read and write.
    pub fn report(&self, case: &str, len: usize, bytes: usize, peer: &str, times: [Duration; 2]) {
        let [ours, theirs] = times.map(|time| time.as_secs_f64() * 1e6);
        let (size, rate, speed) = (len.ilog2(), bytes as f64 / ours / 1e3, theirs / ours);
        println!("| {case} | 2^{size} | {ours:.1} | {rate:.0} | {peer} | {theirs:.1} | {speed:.3}× |");
    }
}

fn main() -> Result<()> {
    let names = std::env::args().skip(1).filter(|argument| !argument.starts_with("--"));
    let chosen = names.map(|name| (name, Cell::new(false))).collect();
    let mut bench = Bench { device: Device::cuda(0)?, chosen, cub: None, input: OnceCell::new() };
    println!("{}\n", bench.device);
    println!("| Case | Elements | µs | GB/s | Peer | Its µs | Speed |\n|---|---|---|---|---|---|---|");
    memory_bound::run(&mut bench)?;
    scan::run(&mut bench)?;
    sort::run(&mut bench)?;
    rows::run(&bench)?;
    match bench.chosen.iter().find(|(_, is_known)| !is_known.get()) {
        Some((name, _)) => Err(format!("there is no case `{name}`").into()),
        None => Ok(()),
    }
}
