//! Maps, reductions and the rest of what only memory should limit.
//!
//! A case with no counterpart runs beside a copy or CUB's sum, whose time is scaled to the same bytes.

use crate::Bench;
use crate::results::{STRIDE, sample};
use crate::support::{Result, race, require_close};
use rayon::prelude::*;
use std::time::Duration;
use terrane::prelude::*;
use terrane_kernels::{self as kernels, random};

pub fn run(bench: &mut Bench) -> Result<()> {
    maps(bench)?;
    reductions(bench)?;
    lines(bench)?;
    histogram(bench)
}

fn maps(bench: &Bench) -> Result<()> {
    let (device, line) = (&bench.device, expr!(|v: f32| 2.0 * v + 1.0));
    let [x_at, y_at] = [1, 2].map(|seed| move |i| random::uniform::<f32>(seed, i));
    beside_copy(bench, "map", 2, |x, _, z| kernels::map(device, x, z, &line), |_, i| 2.0 * x_at(i) + 1.0)?;
    beside_copy(
        bench,
        "map_unaligned",
        2,
        |x, _, z| kernels::map(device, &x.slice(1..), &mut z.slice_mut(1..), &line),
        |_, i| if i == 0 { 0.0 } else { 2.0 * x_at(i) + 1.0 },
    )?;
    beside_copy(
        bench,
        "zip_map",
        3,
        |x, y, z| kernels::zip_map(device, x, y, z, &expr!(|a, b| a * b)),
        |_, i| x_at(i) * y_at(i),
    )?;
    beside_copy(
        bench,
        "transpose",
        2,
        |x, _, z| kernels::transpose(device, (x.len().isqrt(), x.len().isqrt()), x, z),
        |len, i| x_at(i % len.isqrt() * len.isqrt() + i / len.isqrt()),
    )?;
    beside_copy(bench, "fill_uniform", 1, |_, _, z| random::fill_uniform(device, z, 1, 0), |_, i| x_at(i))?;
    let normal_at = |_, i| random::normal(1, i);
    beside_copy(bench, "fill_normal", 1, |_, _, z| random::fill_normal(device, z, 1, 0), normal_at)
}

/// `ours` makes `z` from `x` and `y`, and moves this many `slices` in all. `element` is given the length and
/// an index, and says what `z` must have there.
fn beside_copy(
    bench: &Bench,
    case: &str,
    slices: u32,
    ours: impl Fn(&Buffer<f32>, &Buffer<f32>, &mut Buffer<f32>) -> terrane::Result<()>,
    element: impl Fn(usize, usize) -> f32 + Sync,
) -> Result<()> {
    for len in bench.lengths(case) {
        let (device, x, y) = (&bench.device, bench.uniform(len, 1)?, bench.uniform(len, 2)?);
        let (mut z, mut copy) = (device.zeros(len)?, device.zeros(len)?);
        let [time, copying] =
            race(device, [&mut || Ok(ours(&x, &y, &mut z)?), &mut || Ok(copy.copy_from(device, &x)?)])?;
        let found = sample(device, &z)?;
        let expected: Vec<_> = (0..found.len()).into_par_iter().map(|i| element(len, i * STRIDE)).collect();
        require_close(case, &found, &expected, 1e-6)?;
        bench.report(case, len, 4 * slices as usize * len, "copy", [time, copying * slices / 2]);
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
    cub.at_its_best(|cub| race(&device, [&mut || Ok(ours(&device)?), &mut || cub.sum(x, &mut total)]))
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
            let x = bench.input(len)?;
            let found = if case == "arg_max" { x[index.to_vec()?[0]] } else { value.to_vec()?[0] };
            let terms = x.par_iter().map(|&x| f64::from(x));
            let (expected, tolerance) = match case {
                "sum" | "reduce" => (terms.sum(), 1e-6),
                "dot" => (terms.zip(y.to_vec()?).map(|(x, y)| x * f64::from(y)).sum(), 1e-6),
                _ => (terms.reduce(|| 0.0, f64::max), 0.0),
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
            let (x, sums) = (bench.input(len)?, sums.to_vec()?);
            let (between, along) = if case == "reduce_rows" { (side, 1) } else { (1, side) };
            let exact = |line| (0..side).map(|k| f64::from(x[line * between + k * along])).sum::<f64>();
            let (found, expected): (Vec<_>, Vec<_>) = (0..side)
                .into_par_iter()
                .step_by(STRIDE)
                .map(|line| (f64::from(sums[line]), exact(line)))
                .unzip();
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
        bench.input(len)?.iter().for_each(|v| expected[(v * 256.0) as usize] += 1);
        if counts.to_vec()? != expected {
            return Err("histogram is wrong".into());
        }
        bench.report("histogram", len, 4 * len, "CUB's sum", times);
    }
    Ok(())
}
