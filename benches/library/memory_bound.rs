//! Maps, reductions and the rest of what only memory should limit.
//!
//! A case with no counterpart runs beside a copy or CUB's sum, whose time is scaled to the same bytes.

use crate::Bench;
use crate::support::{Result, race, require_close};
use std::time::Duration;
use terrane::prelude::*;
use terrane_kernels as kernels;

pub fn run(bench: &mut Bench) -> Result<()> {
    maps(bench)?;
    reductions(bench)?;
    lines(bench)?;
    histogram(bench)
}

/// The elements that are checked, where the host would take long over all.
fn sample(len: usize) -> impl Iterator<Item = usize> {
    (0..len).step_by(257).chain([len - 1])
}

type Map = fn(&Device, &DeviceSlice<f32>, &DeviceSlice<f32>, &mut DeviceSlice<f32>) -> terrane::Result<()>;
type Element = fn(&[f32], &[f32], usize) -> f32;

fn maps(bench: &mut Bench) -> Result<()> {
    let cases: [(&str, usize, Map, Element); 6] = [
        (
            "map",
            2,
            |on, x, _, z| kernels::map(on, x, z, &expr!(|v| 2.0 * v + 1.0)),
            |x, _, i| 2.0 * x[i] + 1.0,
        ),
        (
            "map_unaligned",
            2,
            |on, x, _, z| kernels::map(on, &x.slice(1..), &mut z.slice_mut(1..), &expr!(|v| 2.0 * v + 1.0)),
            |x, _, i| if i == 0 { 0.0 } else { 2.0 * x[i] + 1.0 },
        ),
        (
            "zip_map",
            3,
            |on, x, y, z| kernels::zip_map(on, x, y, z, &expr!(|a, b| a * b)),
            |x, y, i| x[i] * y[i],
        ),
        (
            "transpose",
            2,
            |on, x, _, z| kernels::transpose(on, (x.len().isqrt(), x.len().isqrt()), x, z),
            |x, _, i| x[i % x.len().isqrt() * x.len().isqrt() + i / x.len().isqrt()],
        ),
        (
            "fill_uniform",
            1,
            |on, _, _, z| kernels::random::fill_uniform(on, z, 3, 0),
            |_, _, i| kernels::random::uniform(3, i),
        ),
        (
            "fill_normal",
            1,
            |on, _, _, z| kernels::random::fill_normal(on, z, 3, 0),
            |_, _, i| kernels::random::normal(3, i),
        ),
    ];
    for (case, slices, ours, element) in cases {
        for len in bench.lengths(case) {
            let (device, x, y) = (&bench.device, bench.uniform(len, 1)?, bench.uniform(len, 2)?);
            let (mut z, mut copy) = (device.zeros(len)?, device.zeros(len)?);
            let [time, copying] = race(
                device,
                [&mut || Ok(ours(device, &x, &y, &mut z)?), &mut || Ok(copy.copy_from(device, &x)?)],
            )?;
            let (x, y, z) = (x.to_vec()?, y.to_vec()?, z.to_vec()?);
            let (found, expected): (Vec<_>, Vec<_>) = sample(len).map(|i| (z[i], element(&x, &y, i))).unzip();
            require_close(case, &found, &expected, 1e-6)?;
            bench.report(case, len, 4 * slices * len, "copy", [time, copying * slices as u32 / 2]);
        }
    }
    Ok(())
}

/// The times of `ours` and of CUB's sum of `x`.
fn beside_sum(
    bench: &mut Bench,
    x: &DeviceSlice<f32>,
    mut ours: impl FnMut(&Device) -> terrane::Result<()>,
) -> Result<[Duration; 2]> {
    let (device, cub) = (bench.device.clone(), bench.cub()?);
    let mut total = device.zeros(1)?;
    race(&device, [&mut || Ok(ours(&device)?), &mut || cub.sum(x, &mut total)])
}

fn reductions(bench: &mut Bench) -> Result<()> {
    let add = expr!(|a: f32, b: f32| a + b);
    for case in ["sum", "reduce", "dot", "max", "arg_max"] {
        for len in bench.lengths(case) {
            let (x, y) = (bench.uniform(len, 1)?, bench.uniform(len, 2)?);
            let (mut value, mut index) = (bench.device.zeros(1)?, bench.device.zeros(1)?);
            let [time, summing] = beside_sum(bench, &x, |on| match case {
                "sum" => kernels::sum_into(on, &x, &mut value),
                "reduce" => kernels::reduce_into(on, &x, &mut value, 0.0, &add),
                "dot" => kernels::dot_into(on, &x, &y, &mut value),
                "max" => kernels::max_into(on, &x, &mut value),
                _ => kernels::arg_max_into(on, &x, &mut index),
            })?;
            let x = x.to_vec()?;
            let found = if case == "arg_max" { x[index.to_vec()?[0]] } else { value.to_vec()?[0] };
            let terms = x.into_iter().map(f64::from);
            let (expected, tolerance) = match case {
                "sum" | "reduce" => (terms.sum(), 1e-6),
                "dot" => (terms.zip(y.to_vec()?).map(|(x, y)| x * f64::from(y)).sum(), 1e-6),
                _ => (terms.fold(0.0, f64::max), 0.0),
            };
            require_close(case, &[found.into()], &[expected], tolerance)?;
            let slices = if case == "dot" { 2 } else { 1 };
            bench.report(case, len, 4 * slices * len, "CUB's sum", [time, summing * slices as u32]);
        }
    }
    Ok(())
}

/// The rows and the columns of a square.
fn lines(bench: &mut Bench) -> Result<()> {
    let add = expr!(|a: f32, b: f32| a + b);
    for case in ["reduce_rows", "reduce_columns"] {
        for len in bench.lengths(case) {
            let (side, x) = (len.isqrt(), bench.uniform(len, 1)?);
            let mut sums = bench.device.zeros(side)?;
            let times = beside_sum(bench, &x, |on| match case {
                "reduce_rows" => kernels::reduce_rows(on, (side, side), &x, &mut sums, 0.0, &add),
                _ => kernels::reduce_columns(on, (side, side), &x, &mut sums, 0.0, &add),
            })?;
            let (x, sums) = (x.to_vec()?, sums.to_vec()?);
            let (between, along) = if case == "reduce_rows" { (side, 1) } else { (1, side) };
            let exact = |line| (0..side).map(|k| f64::from(x[line * between + k * along])).sum::<f64>();
            let (found, expected): (Vec<_>, Vec<_>) =
                sample(side).map(|line| (f64::from(sums[line]), exact(line))).unzip();
            require_close(case, &found, &expected, 1e-6)?;
            bench.report(case, len, 4 * len, "CUB's sum", times);
        }
    }
    Ok(())
}

fn histogram(bench: &mut Bench) -> Result<()> {
    let bin = expr!(|v: f32| (v * 256.0) as usize);
    for len in bench.lengths("histogram") {
        let (x, mut counts) = (bench.uniform(len, 1)?, bench.device.zeros(256)?);
        let times = beside_sum(bench, &x, |on| kernels::histogram(on, &x, &mut counts, &bin))?;
        let mut expected = [0; 256];
        x.to_vec()?.into_iter().for_each(|v| expected[(v * 256.0) as usize] += 1);
        if counts.to_vec()? != expected {
            return Err("histogram is wrong".into());
        }
        bench.report("histogram", len, 4 * len, "CUB's sum", times);
    }
    Ok(())
}
