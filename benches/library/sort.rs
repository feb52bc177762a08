//! Sorting beside CUB's radix sort.
//!
//! Each run first copies the unsorted keys back. That copy is timed alone too, and taken off both sides.

use crate::Bench;
use crate::cub::Cub;
use crate::results::require_same;
use crate::support::{Result, race};
use terrane::prelude::*;
use terrane_kernels::{map_in_place, random, sort, sort_by_key};

pub fn run(bench: &mut Bench) -> Result<()> {
    for case in ["sort", "sort_skewed", "sort_by_key"] {
        for len in bench.lengths(case) {
            measure(bench, case, len)?;
        }
    }
    Ok(())
}

fn measure(bench: &mut Bench, case: &str, len: usize) -> Result<()> {
    let (device, has_values) = (bench.device.clone(), case == "sort_by_key");
    let random_bits = |len: usize, seed: u64| -> Result<Buffer<u32>> {
        let mut bits = device.zeros(len)?;
        random::fill_bits(&device, &mut bits, seed, 0)?;
        Ok(bits)
    };
    let (mut unsorted, mut copy) = (random_bits(len, 1)?, device.zeros(len)?);
    if case == "sort_skewed" {
        // One bit in eight is set, so a third of all digits are zero.
        map_in_place(&device, &mut unsorted, &expr!(|v: u32| v & v.rotate_left(11) & v.rotate_left(21)))?;
    }
    let (mut keys, mut their_keys) = (device.zeros(len)?, [device.zeros(len)?, device.zeros(len)?]);
    // Both sides permute their values as often, so they end alike if both are stable.
    let count = if has_values { len } else { 0 };
    let (mut values, mut their_values) =
        (random_bits(count, 2)?, [random_bits(count, 2)?, device.zeros(count)?]);
    let cub = bench.cub()?;

    let mut ours = || {
        keys.copy_from(&device, &unsorted)?;
        Ok(if has_values { sort_by_key(&device, &mut keys, &mut values) } else { sort(&device, &mut keys) }?)
    };
    let mut theirs = |cub: &mut Cub| {
        their_keys[0].copy_from(&device, &unsorted)?;
        if has_values {
            cub.sort_by_key(&mut their_keys, &mut their_values)
        } else {
            cub.sort(&mut their_keys)
        }
    };
    let [ours, theirs, copying] = cub.at_its_best(|cub| {
        race(&device, [&mut ours, &mut || theirs(cub), &mut || Ok(copy.copy_from(&device, &unsorted)?)])
    })?;

    require_same(&device, case, &keys, &their_keys[0])?;
    require_same(&device, case, &values, &their_values[0])?;
    bench.report(case, len, 8 * (len + count), "CUB", [ours - copying, theirs - copying]);
    Ok(())
}
