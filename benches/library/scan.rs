//! Scan and selection beside CUB's.

use crate::Bench;
use crate::results::{STRIDE, require_same, sample};
use crate::support::{Result, race};
use terrane::prelude::*;
use terrane_kernels::{inclusive_scan, select_into};

pub fn run(bench: &mut Bench) -> Result<()> {
    for len in bench.lengths("scan") {
        scan(bench, len)?;
    }
    for len in bench.lengths("select") {
        select(bench, len)?;
    }
    Ok(())
}

fn scan(bench: &mut Bench, len: usize) -> Result<()> {
    let (device, x, add) = (bench.device.clone(), bench.uniform(len, 1)?, expr!(|a: f32, b: f32| a + b));
    let (mut ours, mut theirs, cub) = (device.zeros(len)?, device.zeros(len)?, bench.cub()?);
    let times = cub.at_its_best(|cub| {
        race(
            &device,
            [&mut || Ok(inclusive_scan(&device, &x, &mut ours, 0.0, &add)?), &mut || {
                cub.inclusive_sum(&x, &mut theirs)
            }],
        )
    })?;
    let (mut sum, mut exact) = (0.0, Vec::new());
    for stretch in bench.input(len)?.chunks(STRIDE) {
        exact.push(sum + f64::from(stretch[0]));
        sum += stretch.iter().map(|&next| f64::from(next)).sum::<f64>();
    }
    for (whose, sums, tolerance) in [("our", ours, 1e-5), ("CUB's", theirs, 1e-3)] {
        let is_close = |(&sum, exact): (&f32, &f64)| (f64::from(sum) - exact).abs() <= tolerance * exact;
        if !sample(&device, &sums)?.iter().zip(&exact).all(is_close) {
            return Err(format!("{whose} scan is wrong").into());
        }
    }
    bench.report("scan", len, 8 * len, "CUB", times);
    Ok(())
}

fn select(bench: &mut Bench, len: usize) -> Result<()> {
    let (device, x, keep) = (bench.device.clone(), bench.uniform(len, 1)?, expr!(|v: f32| v < 0.5));
    let (mut ours, mut theirs, cub) = (device.zeros(len)?, device.zeros(len)?, bench.cub()?);
    let (mut our_count, mut their_count) = (device.zeros(1)?, device.zeros(1)?);
    let times = cub.at_its_best(|cub| {
        race(
            &device,
            [&mut || Ok(select_into(&device, &x, &mut ours, &mut our_count, &keep)?), &mut || {
                cub.select_below_half(&x, &mut theirs, &mut their_count)
            }],
        )
    })?;
    let count = their_count.to_vec()?[0];
    require_same(&device, "count", &our_count, &their_count)?;
    require_same(&device, "selection", &ours.slice(..count), &theirs.slice(..count))?;
    bench.report("select", len, 4 * (len + count), "CUB", times);
    Ok(())
}
