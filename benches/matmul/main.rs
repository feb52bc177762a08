//! `matmul` beside cuBLAS.
//!
//! `cargo bench --bench matmul [-- CASE...]` needs a GPU and cuBLAS. A case is a word that chooses among
//! [`CASES`], such as `bf16`, or a whole name: `TYPE-SIDE`, `TYPE-MxNxK` or `TYPE-BATCHESofMxNxK`, and then any of
//! `-ta` and `-tb` for transposed operands, `-gelu`, `-add` to accumulate, `-cold` and `-tuned`.

mod capture;
mod case;
mod cublas;
mod element;
#[path = "../support/mod.rs"]
mod support;

use capture::Captured;
use case::Case;
use cublas::{Cublas, Product};
use element::Element;
use half::{bf16, f16};
use std::ffi::c_void;
use std::time::Duration;
use support::{Random, Result, race, require_close};
use terrane::extend::Access;
use terrane::prelude::*;
use terrane::{F8E4M3, fast};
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
    "bf16-4096-add",
    "tf32-4096-tb",
    "i8-4096-tb",
    "e4m3-4096-tb",
    "bf16-96of1024x1024x64-tb",
    "bf16-96of1024x64x1024",
    "bf16-512of128",
    "bf16-8x768x3072-tb",
    "bf16-8x768x3072",
    "bf16-1x50257x768-tb",
    "bf16-1x50257x768",
    "bf16-16x4096x4096-tb",
    "bf16-16x4096x4096",
    // GPT-2's layers, for a step of decoding and for 8 prompts of 1024 tokens.
    "bf16-8x2304x768-tb-cold",
    "bf16-8x768x3072-tb-add-cold",
    "bf16-8192x2304x768-tb",
    "bf16-8192x768x768-tb-add",
    "bf16-8192x3072x768-tb-gelu",
    "bf16-8192x768x3072-tb-add",
];

/// The products in a graph, unless it takes more to go through all copies of `b`.
const RUNS_IN_A_GRAPH: usize = 20;

/// What the copies of `b` take together in a cold case: several times an H100's cache.
const COLD_BYTES: usize = 240 << 20;

/// How far TF32's results may lie from others, which may not have rounded their factors alike.
const TF32_TOLERANCE: f64 = 2e-3;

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

/// What both sides read.
struct Inputs<T: Element> {
    a: Buffer<T>,
    /// One copy, or many if the case is cold.
    bs: Vec<Buffer<T>>,
    scales: [Buffer<f32>; 2],
    bias: Buffer<T::Output>,
    old: Vec<T::Output>,
}

impl<T: Element> Inputs<T> {
    fn random(device: &Device, case: &Case) -> Result<Self> {
        let mut random = Random(1);
        let lengths = case.lengths();
        // The sums come out near 1, where GELU bends.
        let bounds = [1.0, 3.0 / (case.shape.2 as f32).sqrt()];
        let ranges = bounds.map(|bound| T::RANGE.unwrap_or(bound));
        let [a, b] = [0, 1].map(|side| {
            Vec::from_iter(
                random.floats(lengths[side], -ranges[side], ranges[side]).into_iter().map(T::from_f32),
            )
        });
        let [a_scale, b_scale] = [0, 1].map(|side| device.upload(&[bounds[side] / ranges[side]]));
        let copies = if case.is_cold { COLD_BYTES.div_ceil(size_of_val(&b[..])) } else { 1 };
        let mut outputs = |len| Vec::from_iter(random.floats(len, -1.0, 1.0).into_iter().map(Scalar::cast));
        Ok(Self {
            a: device.upload(&a)?,
            bs: (0..copies).map(|_| device.upload(&b)).collect::<Result<_, _>>()?,
            scales: [a_scale?, b_scale?],
            bias: device.upload(&outputs(case.shape.1))?,
            old: if case.is_accumulating { outputs(lengths[2]) } else { vec![f32::NAN.cast(); lengths[2]] },
        })
    }

    /// The copy of `b` for each product in a graph.
    fn bs_in_a_graph(&self) -> impl Iterator<Item = &Buffer<T>> {
        self.bs.iter().cycle().take(RUNS_IN_A_GRAPH.next_multiple_of(self.bs.len()))
    }

    fn run(
        &self,
        on: &Stream,
        product: &Matmul<T, T::Output>,
        b: &Buffer<T>,
        c: &mut Buffer<T::Output>,
    ) -> terrane::Result<()> {
        if T::has_scales() {
            product.run_scaled(on, &self.a, &self.scales[0], b, &self.scales[1], c)
        } else {
            product.run(on, &self.a, b, c)
        }
    }
}

/// Orders a peer's work as a write of `c`. Its inputs never change.
fn raw<C: Scalar, R>(
    device: &Device,
    c: &mut Buffer<C>,
    work: impl FnOnce(*mut c_void) -> Result<R>,
) -> Result<R> {
    device.as_ref().with_raw(&[Access::write(c)], |stream| Ok(work(stream)))?
}

/// Terrane's time, and that of the fastest peer.
fn measure<T: Element>(
    device: &Device,
    cublas: &Cublas,
    case: &Case,
    product: Matmul<T>,
) -> Result<[Duration; 2]> {
    let inputs = Inputs::<T>::random(device, case)?;
    let mut product = product
        .output::<T::Output>()
        .batches(case.batches)
        .transpose_a(case.transpose_a)
        .transpose_b(case.transpose_b)
        .accumulate(case.is_accumulating)
        .tuned(case.is_tuned);
    if case.has_gelu {
        if !case.shape.1.is_multiple_of(RUN) || case.is_accumulating || case.is_cold {
            return Err(
                format!("GELU needs a multiple of {RUN} columns, and neither `-add` nor `-cold`").into()
            );
        }
        let bias = &inputs.bias;
        product = product.epilogue(&expr!(|sum: T::Accumulator, _row: usize, column: usize| {
            gelu(sum.cast::<f32>() + #bias[column].cast::<f32>()).cast::<T::Accumulator>()
        }));
    }
    let peers = cublas.products::<T>(case, inputs.scales.each_ref().map(|scale| scale.address()))?;
    let times = peers.iter().map(|peer| race_with(device, case, &inputs, &product, peer));
    let times = times.collect::<Result<Vec<_>>>()?;
    Ok(times.into_iter().min_by_key(|[_, peer]| *peer).expect("there is a peer"))
}

fn race_with<T: Element>(
    device: &Device,
    case: &Case,
    inputs: &Inputs<T>,
    product: &Matmul<T, T::Output>,
    peer: &Product,
) -> Result<[Duration; 2]> {
    let mut found = device.upload(&inputs.old)?;
    let mut expected = device.upload(&inputs.old)?;
    let (a_at, c_at) = (inputs.a.address(), expected.address());
    let run_ours = |c: &mut Buffer<T::Output>| Ok(inputs.run(device.as_ref(), product, &inputs.bs[0], c)?);
    let run_peer = |c: &mut Buffer<T::Output>| {
        let addresses = [a_at, inputs.bs[0].address(), c_at];
        raw(device, c, |_| peer(addresses))?;
        if case.has_gelu {
            let (m, n, _) = case.shape;
            add_bias_and_gelu::launch(
                device,
                Grid::cover((n / RUN, case.batches * m), (256, 1)),
                &inputs.bias,
                c,
            )?;
        }
        Ok(())
    };
    run_ours(&mut found)?;
    run_peer(&mut expected)?;
    let tolerance = if case.is_tf32() { TF32_TOLERANCE } else { T::TOLERANCE };
    require_close("the product", &found.to_vec()?, &expected.to_vec()?, tolerance)?;
    if !case.is_in_graphs() {
        return race(device, [&mut || run_ours(&mut found), &mut || run_peer(&mut expected)]);
    }

    let ours = device.record(|stream| {
        inputs.bs_in_a_graph().try_for_each(|b| inputs.run(stream, product, b, &mut found))
    })?;
    let addresses = Vec::from_iter(inputs.bs_in_a_graph().map(|b| [a_at, b.address(), c_at]));
    let theirs = raw(device, &mut expected, |stream| {
        Captured::new(stream, || addresses.iter().copied().try_for_each(peer))
    })?;
    let times = race(
        device,
        [&mut || Ok(ours.replay()?), &mut || raw(device, &mut expected, |stream| theirs.launch(stream))],
    )?;
    Ok(times.map(|time| time / addresses.len() as u32))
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
        "{:<32}{:>13}{:>9}{:>13}{:>9}{:>7}",
        "case", "Terrane, µs", "TFLOP/s", "cuBLAS, µs", "TFLOP/s", "speed"
    );
    for name in names {
        let case = Case::parse(&name).expect("only cases are chosen");
        let times = match case.element.as_str() {
            "f32" => measure::<f32>(&device, &cublas, &case, Matmul::new(case.shape)),
            "tf32" => measure::<f32>(&device, &cublas, &case, Matmul::new(case.shape).tf32(true)),
            "f64" => measure::<f64>(&device, &cublas, &case, Matmul::new(case.shape)),
            "f16" => measure::<f16>(&device, &cublas, &case, Matmul::new(case.shape)),
            "bf16" => measure::<bf16>(&device, &cublas, &case, Matmul::new(case.shape)),
            "i8" => measure::<i8>(&device, &cublas, &case, Matmul::new(case.shape)),
            "e4m3" => measure::<F8E4M3>(&device, &cublas, &case, Matmul::new(case.shape)),
            other => Err(format!("`{other}` is not f32, tf32, f64, f16, bf16, i8 or e4m3").into()),
        };
        let [ours, peer] =
            times.map_err(|error| format!("{name}: {error}"))?.map(|time| time.as_secs_f64() * 1e6);
        let [our_rate, peer_rate] = [ours, peer].map(|time| 2e-6 * case.multiply_adds() as f64 / time);
        println!("{name:<32}{ours:>13.2}{our_rate:>9.1}{peer:>13.2}{peer_rate:>9.1}{:>7.3}", peer / ours);
    }
    Ok(())
}
