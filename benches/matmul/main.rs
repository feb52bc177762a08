//! `matmul` beside cuBLAS.
//!
//! `cargo bench --bench matmul [-- CASE...]` needs a GPU and cuBLAS. A case is a word that chooses among
//! [`CASES`], such as `bf16`, or a whole name: `TYPE-SIDE` or `TYPE-MxNxK`, and then any of `-ta` and `-tb` for
//! transposed operands, `-gelu` and `-tuned`.

mod case;
mod cublas;
#[path = "../support/mod.rs"]
mod support;

use case::Case;
use cublas::{Cublas, Element};
use half::{bf16, f16};
use std::sync::Arc;
use std::time::Duration;
use support::{Random, Result, race, require_close};
use terrane::fast;
use terrane::prelude::*;
use terrane_kernels::Matmul;

const CASES: &[&str] = &[
    "f32-4096",
    "f32-1000",
    "f32-4095",
    "f32-8192x1x8192",
    "f64-4096",
    "f64-1000",
    "bf16-4096",
    "bf16-8192",
    "bf16-1000",
    "bf16-4096-gelu",
];

/// The elements that a thread of the separate kernel takes at once: 16 bytes of halves.
const RUN: usize = 8;

/// The form with `tanh` that networks use. Both sides call this.
#[device]
fn gelu(x: f32) -> f32 {
    let half = 0.5 * x;
    half.mul_add(fast::tanh(x * (x * x).mul_add(0.035_677_41, 0.797_884_6)), half)
}

/// What follows cuBLAS. It works in place, so that much of `c` is still in the cache.
#[kernel]
fn add_bias_and_gelu<T: Scalar>(bias: &[T], c: &mut [T]) {
    let (row, column) = (global_idx().y, RUN * global_idx().x);
    if column < bias.len() {
        let at = RUN * (row * (bias.len() / RUN) + global_idx().x);
        let (mut sums, bias): ([T; RUN], [T; RUN]) = (wide::load(c, at), wide::load(bias, column));
        #[unroll]
        for i in 0..RUN {
            sums[i] = gelu(sums[i].cast::<f32>() + bias[i].cast::<f32>()).cast();
        }
        wide::store(c, at, sums);
    }
}

/// Terrane's time and the peer's.
fn measure<T: Element>(device: &Device, cublas: &Cublas, case: &Case) -> Result<[Duration; 2]> {
    let ((m, n, k), mut random) = (case.shape, Random(1));
    let mut upload = |len, bound: f32| {
        device.upload(&random.floats(len, -bound, bound).into_iter().map(Scalar::cast).collect::<Vec<T>>())
    };
    // The sums come out near 1, where GELU bends.
    let (a, b) = (upload(m * k, 1.0)?, upload(k * n, 3.0 / (k as f32).sqrt())?);
    let bias = Arc::new(upload(n, 1.0)?);
    let (mut found, mut expected) = (device.zeros::<T>(m * n)?, device.zeros::<T>(m * n)?);
    found.fill(device, f32::NAN.cast())?;

    let mut product = Matmul::<T>::new(case.shape)
        .transpose_a(case.transpose_a)
        .transpose_b(case.transpose_b)
        .tuned(case.is_tuned);
    if case.has_gelu {
        if !n.is_multiple_of(RUN) {
            return Err(format!("a case with GELU needs a multiple of {RUN} columns").into());
        }
        product = product.epilogue(&expr!(|sum: T::Accumulator, _row: usize, column: usize| {
            gelu(sum.cast::<f32>() + #bias[column].cast::<f32>()).cast::<T::Accumulator>()
        }));
    }
    let mut peer = || {
        cublas.multiply(case, &a, &b, &mut expected)?;
        if case.has_gelu {
            add_bias_and_gelu::launch(device, Grid::cover((n / RUN, m), (256, 1)), &bias, &mut expected)?;
        }
        Ok(())
    };
    let times = race(device, [&mut || Ok(product.run(device, &a, &b, &mut found)?), &mut peer])?;
    require_close("the product", &found.to_vec()?, &expected.to_vec()?, T::TOLERANCE)?;
    Ok(times)
}

fn chosen() -> Result<Vec<String>> {
    let mut names = Vec::new();
    for word in std::env::args().skip(1).filter(|argument| !argument.starts_with('-')) {
        let before = names.len();
        match Case::parse(&word) {
            Some(_) => names.push(word.clone()),
            None => names.extend(CASES.iter().filter(|name| name.contains(&word)).map(|&name| name.into())),
        }
        if names.len() == before {
            return Err(format!("`{word}` is no case, and no part of one of {CASES:?}").into());
        }
    }
    Ok(if names.is_empty() { CASES.iter().map(|&name| name.into()).collect() } else { names })
}

fn main() -> Result<()> {
    let (names, device) = (chosen()?, Device::cuda(0)?);
    let cublas = Cublas::load(&device)?;
    println!("{device}");
    println!(
        "{:<28}{:>13}{:>9}{:>13}{:>9}{:>7}",
        "case", "Terrane, µs", "TFLOP/s", "cuBLAS, µs", "TFLOP/s", "speed"
    );
    for name in names {
        let case = Case::parse(&name).expect("only cases are chosen");
        let times = match case.element.as_str() {
            "f32" => measure::<f32>(&device, &cublas, &case),
            "f64" => measure::<f64>(&device, &cublas, &case),
            "f16" => measure::<f16>(&device, &cublas, &case),
            "bf16" => measure::<bf16>(&device, &cublas, &case),
            other => Err(format!("`{other}` is not f32, f64, f16 or bf16").into()),
        };
        let [ours, peer] =
            times.map_err(|error| format!("{name}: {error}"))?.map(|time| time.as_secs_f64() * 1e6);
        let (m, n, k) = case.shape;
        let [our_rate, peer_rate] = [ours, peer].map(|time| 2e-6 * (m * n * k) as f64 / time);
        println!("{name:<28}{ours:>13.1}{our_rate:>9.1}{peer:>13.1}{peer_rate:>9.1}{:>7.3}", peer / ours);
    }
    Ok(())
}
