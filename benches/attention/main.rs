//! Attention in `bf16`, beside PyTorch's default `scaled_dot_product_attention`.
//!
//! `cargo bench --bench attention [-- SET...]` needs a GPU, and `python3` with PyTorch. The sets are `example`,
//! `library` and `decode`. The two sides take turns, and each turn replays a graph of several runs.

#[path = "../../examples/attention/kernel.rs"]
mod example;
#[path = "../support/mod.rs"]
mod support;

use half::bf16;
use std::io::{BufRead, BufReader, Write};
use std::process::{ChildStdin, ChildStdout, Command, Stdio};
use std::time::Duration;
use support::{Result, TURNS, geometric_mean, median, require_close, turn};
use terrane::prelude::*;
use terrane::tile::Layout;
use terrane_kernels::{Attention, random};

/// The runs in a graph.
const RUNS: u32 = 5;

#[derive(Clone, Copy, Debug)]
struct Case {
    batches: usize,
    heads: usize,
    key_heads: usize,
    queries: usize,
    keys: usize,
    size: usize,
    is_causal: bool,
}

fn cases(set: &str) -> Result<Vec<Case>> {
    let square = |batches, heads, length, size, is_causal| Case {
        batches,
        heads,
        key_heads: heads,
        queries: length,
        keys: length,
        size,
        is_causal,
    };
    let step = |batches, heads, key_heads, keys, size| Case {
        key_heads,
        queries: 1,
        ..square(batches, heads, keys, size, false)
    };
    Ok(match set {
        "example" => vec![square(8, 12, 1024, 64, true), square(2, 12, 8192, 64, true)],
        // As in FlashAttention's papers: 16k tokens, in rows of 2,048 elements.
        "library" => {
            let kinds = [(64, false), (64, true), (128, false), (128, true)];
            let lengths = |(size, is_causal)| {
                (0..5).map(move |step| square(16 >> step, 2048 / size, 1024 << step, size, is_causal))
            };
            kinds.into_iter().flat_map(lengths).collect()
        }
        "decode" => vec![
            step(1, 12, 12, 512, 64),
            step(8, 12, 12, 512, 64),
            step(1, 32, 8, 16_384, 128),
            step(32, 32, 8, 2048, 128),
        ],
        _ => return Err(format!("`{set}` is not example, library or decode").into()),
    })
}

struct Peer(ChildStdin, BufReader<ChildStdout>);

impl Peer {
    fn turn(&mut self, case: Case) -> Result<Duration> {
        let Case { batches, heads, key_heads, queries, keys, size, is_causal } = case;
        writeln!(self.0, "{batches} {heads} {key_heads} {queries} {keys} {size} {}", u8::from(is_causal))?;
        let mut seconds = String::new();
        self.1.read_line(&mut seconds)?;
        Ok(Duration::from_secs_f64(seconds.trim().parse().map_err(|_| "PyTorch gave no time")?))
    }
}

/// Terrane's time and the peer's.
fn measure(device: &Device, peer: &mut Peer, set: &str, case: Case) -> Result<[Duration; 2]> {
    let Case { batches, heads, key_heads, queries, keys, size, is_causal } = case;
    let normal = |seed, rows| {
        let mut tensor = device.zeros::<bf16>(batches * rows * size)?;
        random::fill_normal(device, &mut tensor, seed, 0).map(|()| tensor)
    };
    let [q, k, v] = [normal(1, heads * queries)?, normal(2, key_heads * keys)?, normal(3, key_heads * keys)?];
    let mut out = device.zeros(q.len())?;
    let lengths = device.upload(&vec![keys as u32; batches])?;
    let attention = Attention::new((queries, keys, size))
        .batches(batches)
        .heads(heads)
        .key_heads(key_heads)
        .causal(is_causal);
    let layout = Layout::new(queries, size).batches([batches, heads]);
    let mut run = |on: &Stream| match set {
        "example" => {
            let grid = example::grid([batches, heads], queries);
            example::attention::launch(
                on,
                grid,
                layout.of(&q)?,
                layout.of(&k)?,
                layout.of(&v)?,
                layout.of_mut(&mut out)?,
            )
        }
        "decode" => attention.decode(on, &q, &k, &v, &lengths, &mut out),
        _ => attention.run(on, &q, &k, &v, &mut out),
    };
    let graph = device.record(|on| (0..RUNS).try_for_each(|_| run(on)))?;
    let mut samples = [Vec::new(), Vec::new()];
    for _ in 0..TURNS {
        samples[0].push(turn(device, &mut || Ok(graph.replay()?), 1)? / RUNS);
        samples[1].push(peer.turn(case)?);
    }
    check(case, [&q, &k, &v], &out)?;
    Ok(samples.map(median))
}

/// Compares a few rows with the formula.
fn check(case: Case, [q, k, v]: [&Buffer<bf16>; 3], out: &Buffer<bf16>) -> Result<()> {
    let Case { heads, key_heads, queries, keys, size, .. } = case;
    let rows = |tensor: &Buffer<bf16>, first: usize, count: usize| -> Result<Vec<f64>> {
        Ok(tensor.slice(first * size..(first + count) * size).to_vec()?.into_iter().map(f64::from).collect())
    };
    let all = q.len() / size;
    for row in [0, all / 3 + 1, all / 7 * 5, all - 1] {
        let seen = if case.is_causal { row % queries + 1 } else { keys };
        let first_key = row / queries / (heads / key_heads) * keys;
        let (query, keys, values) = (rows(q, row, 1)?, rows(k, first_key, seen)?, rows(v, first_key, seen)?);
        let score =
            |key: &[f64]| key.iter().zip(&query).map(|(a, b)| a * b).sum::<f64>() / (size as f64).sqrt();
        let weights: Vec<f64> = keys.chunks(size).map(|key| score(key).exp()).collect();
        let total: f64 = weights.iter().sum();
        let mean = |column| {
            weights
                .iter()
                .zip(values.chunks(size))
                .map(|(weight, value): (_, &[f64])| weight * value[column])
                .sum::<f64>()
                / total
        };
        require_close("the attention", &rows(out, row, 1)?, &Vec::from_iter((0..size).map(mean)), 8e-3)?;
    }
    Ok(())
}

fn main() -> Result<()> {
    let mut sets: Vec<String> =
        std::env::args().skip(1).filter(|argument| !argument.starts_with('-')).collect();
    if sets.is_empty() {
        sets = ["example", "library", "decode"].map(String::from).into();
    }
    let device = Device::cuda(0)?;
    let mut python = Command::new("python3")
        .args(["-c", include_str!("torch_attention.py")])
        .stdin(Stdio::piped())
        .stdout(Stdio::piped())
        .spawn()?;
    let mut peer =
        Peer(python.stdin.take().ok_or("no pipe")?, BufReader::new(python.stdout.take().ok_or("no pipe")?));
    println!("{device}");
    for set in sets {
        println!(
            "{set}: batches x heads/key heads x queries x keys x size; µs of Terrane and PyTorch; TFLOP/s; speed"
        );
        let mut speeds = Vec::new();
        for case in cases(&set)? {
            let Case { batches, heads, key_heads, queries, keys, size, is_causal } = case;
            let [ours, theirs] =
                measure(&device, &mut peer, &set, case)?.map(|time| time.as_secs_f64() * 1e6);
            let name = format!(
                "{batches} x {heads}/{key_heads} x {queries} x {keys} x {size}{}",
                if is_causal { " causal" } else { "" }
            );
            let rate =
                (batches * heads * queries * keys * size) as f64 * if is_causal { 2e-6 } else { 4e-6 } / ours;
            println!("{name:<42}{ours:>9.1}{theirs:>9.1}{rate:>7.0}{:>7.3}", theirs / ours);
            speeds.push(theirs / ours);
        }
        println!("{:<67}{:>7.3}", "geometric mean", geometric_mean(&speeds));
    }
    drop(peer);
    python.wait()?;
    Ok(())
}
