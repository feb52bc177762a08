//! Chains of iterators beside hand-written loops that compute the same bits.
//!
//! `cargo bench --bench iterators` needs a GPU.

mod kernels;
#[path = "../support/mod.rs"]
mod support;

use support::{Random, Result};
use terrane::prelude::*;

const BLOCK: usize = 256;
const TABLE: usize = 512;

type Floats = DeviceSlice<f32>;
type Launch = fn(&Device, Grid, &Floats, &Floats, &mut Floats) -> terrane::Result<()>;

struct Case {
    name: &'static str,
    launches: [Launch; 2],
    outputs: usize,
    threads: usize,
}

macro_rules! cases {
    ($($($name:ident)*: $outputs:expr, $threads:expr;)*) => {
        [$($(Case {
            name: stringify!($name),
            launches: [
                |on, grid, x, table, out| kernels::$name::chain::launch(on, grid, x, table, out),
                |on, grid, x, table, out| kernels::$name::by_hand::launch(on, grid, x, table, out),
            ],
            outputs: $outputs,
            threads: $threads,
        },)*)*]
    };
}

/// The first two are bound by memory, and the others by the instructions in their loops.
const CASES: [Case; 11] = cases! {
    grid_stride zip_skip_step: 1 << 26, 1 << 20;
    zip_map_sum rev_fold filter_count enumerate_reduce chunks_sum windows_count inclusive position
        skip_take: 1 << 22, 1 << 22;
};

fn main() -> Result<()> {
    let (device, mut random) = (Device::cuda(0)?, Random(1));
    println!("{device}\n{:<18}{:>14}{:>14}{:>8}", "kernel", "chain, µs", "by hand, µs", "speed");
    let x = device.upload(&random.floats((1 << 26) + TABLE, -1.0, 1.0))?;
    let table = device.upload(&random.floats(TABLE, -1.0, 1.0))?;
    for Case { name, launches: [chain, by_hand], outputs, threads } in CASES {
        let grid = Grid::new(threads / BLOCK, BLOCK);
        let (mut found, mut expected) = (device.zeros(outputs)?, device.zeros(outputs)?);
        let mut chain = || Ok(chain(&device, grid, &x, &table, &mut found)?);
        let mut by_hand = || Ok(by_hand(&device, grid, &x, &table, &mut expected)?);
        let times = support::race(&device, [&mut chain, &mut by_hand])?;
        support::require_close(name, &found.to_vec()?, &expected.to_vec()?, 0.0)?;
        let [chain, by_hand] = times.map(|time| time.as_secs_f64() * 1e6);
        println!("{name:<18}{chain:>14.1}{by_hand:>14.1}{:>7.3}×", by_hand / chain);
    }
    Ok(())
}
