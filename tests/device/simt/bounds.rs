//! Launch bounds, and what a kernel takes of its device.

use super::assert_refused;
use crate::harness::Test;
use terrane::Result;
use terrane::prelude::*;

pub fn tests() -> Vec<Test> {
    tests![
        blocks_keep_within_the_bound,
        bounds_reach_the_ptx,
        impossible_bounds_are_refused,
        #[gpu]
        a_register_limit_trades_spills_for_occupancy,
    ]
}

const THREADS: usize = 96;

#[kernel(max_threads = THREADS, min_blocks = 4)]
fn bounded(out: &mut [usize]) {
    if global_idx().x < out.len() {
        out[global_idx().x] = block_dim().x * shared::<[u8; 100]>().len();
    }
}

#[kernel(max_threads = 16)]
fn under_a_warp() {}

fn blocks_keep_within_the_bound(device: &Device) -> Result<()> {
    assert_refused(under_a_warp::launch(device, 8), &["max_threads = 16", "`Grid::cover`"]);
    under_a_warp::launch(device, Grid::cover(8, 16))?;
    let mut out = device.zeros(1000)?;
    bounded::launch(device, 1000, &mut out)?;
    assert_eq!(out.to_vec()?, [THREADS * 100; 1000]);
    assert_refused(bounded::launch(device, Grid::new(1, (7, 14)), &mut out), &["max_threads = 96"]);
    let resources = bounded::resources(device, Grid::new(1, 64))?;
    assert!(resources.shared_bytes == 100 && resources.resident_blocks >= 4, "{resources:?}");
    Ok(())
}

/// Keeps 64 values alive across a loop.
#[device]
fn churn(x: &mut [f32], rounds: usize) {
    let mut values: [f32; 64] = wide::load(x, 64 * global_idx().x);
    for _ in 0..rounds {
        #[unroll]
        for i in 0..64 {
            values[i] = values[i] * 0.5 + values[(i + 1) % 64];
        }
    }
    wide::store(x, 64 * global_idx().x, values);
}

#[kernel]
fn free(x: &mut [f32], rounds: usize) {
    churn(x, rounds);
}

#[kernel(max_registers = 32)]
fn limited(x: &mut [f32], rounds: usize) {
    churn(x, rounds);
}

fn bounds_reach_the_ptx(_: &Device) -> Result<()> {
    let code = bounded::compile(Target::sm(90))?;
    assert!(code.ptx().contains(".maxntid 96") && code.ptx().contains(".minnctapersm 4"), "{}", code.ptx());
    assert!(limited::compile(Target::sm(90))?.ptx().contains(".maxnreg 32"));
    Ok(())
}

#[kernel(max_registers = 300)]
fn impossible() {}

fn impossible_bounds_are_refused(device: &Device) -> Result<()> {
    assert_refused(impossible::launch(device, 1), &["max_registers = 300", "from 24 to 255"]);
    Ok(())
}

fn a_register_limit_trades_spills_for_occupancy(device: &Device) -> Result<()> {
    let grid = Grid::new(1, 256);
    let (roomy, tight) = (free::resources(device, grid)?, limited::resources(device, grid)?);
    assert!(roomy.registers > 64 && roomy.local_bytes == 0 && roomy.occupancy < 1.0, "{roomy:?}");
    assert!(tight.registers <= 32 && tight.spill_bytes > 0 && tight.occupancy == 1.0, "{tight:?}");
    let [mut a, mut b] = [device.upload(&[1.0; 1 << 14])?, device.upload(&[1.0; 1 << 14])?];
    free::launch(device, grid, &mut a, 3)?;
    limited::launch(device, grid, &mut b, 3)?;
    assert_eq!(a.to_vec()?, b.to_vec()?);
    Ok(())
}
