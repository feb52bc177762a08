//! The functions of each row beside PyTorch, which `python3` runs once ours have been timed.
//!
//! Each side replays a graph of several calls, so that launching costs neither anything. Each call has inputs
//! and outputs of its own, so that a large matrix is not found in the cache.

use crate::Bench;
use crate::support::{Result, race, require_close};
use half::bf16;
use std::process::{Command, Stdio};
use std::time::Duration;
use terrane::prelude::*;
use terrane_kernels::{arg_max_rows, layer_norm, random, rms_norm, softmax, top_k};

const CALLS: usize = 16;
const EPSILON: f64 = 1e-5;

/// The function, the type, the shape, and how many elements of each row it selects.
const CASES: [(&str, &str, (usize, usize), usize); 23] = [
    ("softmax", "f32", (8192, 4096), 0),
    ("softmax", "bf16", (8192, 4096), 0),
    ("softmax", "bf16", (8, 50_257), 0),
    ("layer_norm", "f32", (8192, 768), 0),
    ("layer_norm", "f32", (8192, 4096), 0),
    ("layer_norm", "bf16", (8192, 768), 0),
    ("layer_norm", "bf16", (8192, 4096), 0),
    ("layer_norm", "bf16", (1, 768), 0),
    ("layer_norm", "bf16", (8, 768), 0),
    ("rms_norm", "bf16", (8192, 768), 0),
    ("rms_norm", "bf16", (8192, 4096), 0),
    ("rms_norm", "bf16", (8, 4096), 0),
    ("arg_max_rows", "bf16", (1, 50_257), 1),
    ("arg_max_rows", "bf16", (8, 50_257), 1),
    ("arg_max_rows", "f32", (65_536, 64), 1),
    ("arg_max_rows", "f32", (8192, 1000), 1),
    ("top_k", "bf16", (1, 50_257), 50),
    ("top_k", "bf16", (8, 50_257), 1),
    ("top_k", "bf16", (8, 50_257), 64),
    ("top_k", "f32", (8, 50_257), 1000),
    ("top_k", "f32", (8, 50_257), 10_000),
    ("top_k", "f32", (65_536, 64), 8),
    ("top_k", "f32", (8192, 1000), 5),
];

pub fn run(bench: &Bench) -> Result<()> {
    let cases: Vec<_> = CASES.into_iter().filter(|case| bench.is_chosen(case.0)).collect();
    if cases.is_empty() {
        return Ok(());
    }
    let ours = cases.iter().map(|&(function, element, shape, k)| match element {
        "f32" => time::<f32>(&bench.device, function, shape, k),
        _ => time::<bf16>(&bench.device, function, shape, k),
    });
    let ours = ours.collect::<Result<Vec<_>>>()?;
    let arguments = cases
        .iter()
        .map(|(function, element, (rows, cols), k)| format!("{function},{element},{rows},{cols},{k}"));
    let output = Command::new("python3")
        .args(["-c", include_str!("rows.py")])
        .args(arguments)
        .stderr(Stdio::inherit())
        .output()?;
    if !output.status.success() {
        return Err("PyTorch could not be timed".into());
    }

    println!("\n| Case | Type | Shape | µs | GB/s | PyTorch's µs | Speed |\n|---|---|---|---|---|---|---|");
    let theirs = str::from_utf8(&output.stdout)?.lines();
    for (((function, element, (rows, cols), k), (time, bytes)), seconds) in
        cases.into_iter().zip(ours).zip(theirs)
    {
        let of = if function == "top_k" { format!(" of {k}") } else { String::new() };
        let ours = time.as_secs_f64() * 1e6;
        let theirs = seconds.parse::<f64>()? * 1e6;
        let rate = bytes as f64 / ours / 1e3;
        let speed = theirs / ours;
        println!(
            "| `{function}`{of} | `{element}` | {rows} × {cols} | {ours:.2} | {rate:.0} | {theirs:.2} | {speed:.2}× |"
        );
    }
    Ok(())
}

/// The time of one call, and the bytes of the matrices that it reads and writes.
fn time<T: Float>(
    device: &Device,
    function: &str,
    shape: (usize, usize),
    k: usize,
) -> Result<(Duration, usize)> {
    let (rows, cols) = shape;
    let normal = |len: usize, seed: usize| -> Result<Buffer<T>> {
        let mut x = device.zeros(len)?;
        random::fill_normal(device, &mut x, seed as u64, 0)?;
        Ok(x)
    };
    let weight = normal(cols, CALLS)?;
    let bias = normal(cols, CALLS + 1)?;
    let written = rows * if k == 0 { cols } else { k };
    let calls = (0..CALLS)
        .map(|seed| Ok((normal(rows * cols, seed)?, device.zeros(written)?, device.zeros(rows * k)?)));
    let mut calls: Vec<(Buffer<T>, Buffer<T>, Buffer<usize>)> = calls.collect::<Result<_>>()?;
    let graph = device.record(|stream| {
        calls.iter_mut().try_for_each(|(x, y, indices)| match function {
            "softmax" => softmax(stream, shape, x, y),
            "layer_norm" => layer_norm(stream, shape, x, &weight, &bias, y, EPSILON),
            "rms_norm" => rms_norm(stream, shape, x, &weight, y, EPSILON),
            "arg_max_rows" => arg_max_rows(stream, shape, x, indices),
            _ => top_k(stream, shape, x, k, y, indices),
        })
    })?;
    let [time] = race(device, [&mut || Ok(graph.replay()?)])?;

    let (x, y, indices) = &calls[CALLS - 1];
    let doubles =
        |x: &DeviceSlice<T>| -> Result<Vec<f64>> { Ok(x.to_vec()?.into_iter().map(T::cast).collect()) };
    for row in (0..rows).step_by(rows.div_ceil(16)) {
        let x = doubles(&x.slice(row * cols..(row + 1) * cols))?;
        if k == 0 {
            let expected = mapped(function, &x, &doubles(&weight)?, &doubles(&bias)?);
            let tolerance = if size_of::<T>() == 2 { 4e-3 } else { 1e-6 };
            require_close(function, &doubles(&y.slice(row * cols..(row + 1) * cols))?, &expected, tolerance)?;
        } else if indices.slice(row * k..(row + 1) * k).to_vec()? != descending_order(&x)[..k] {
            return Err(format!("{function} is wrong in row {row}").into());
        }
    }
    Ok((time / CALLS as u32, (x.len() + y.len()) * size_of::<T>()))
}

/// What a softmax or a norm makes of a row.
fn mapped(function: &str, x: &[f64], weight: &[f64], bias: &[f64]) -> Vec<f64> {
    if function == "softmax" {
        let sum: f64 = x.iter().map(|x| x.exp()).sum();
        return x.iter().map(|x| x.exp() / sum).collect();
    }
    let is_centred = function == "layer_norm";
    let mean = if is_centred { x.iter().sum::<f64>() / x.len() as f64 } else { 0.0 };
    let variance = x.iter().map(|x| (x - mean).powi(2)).sum::<f64>() / x.len() as f64;
    let scaled = |col: usize| (x[col] - mean) / (variance + EPSILON).sqrt() * weight[col];
    (0..x.len()).map(|col| if is_centred { scaled(col) + bias[col] } else { scaled(col) }).collect()
}

fn descending_order(x: &[f64]) -> Vec<usize> {
    let mut order: Vec<usize> = (0..x.len()).collect();
    order.sort_by(|&a, &b| x[b].total_cmp(&x[a]));
    order
}
