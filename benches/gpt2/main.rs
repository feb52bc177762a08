//! GPT-2 124M in `bf16` with random weights, beside a lean PyTorch forward pass. Each side replays a graph.
//! It needs a GPU, and `python3` with PyTorch.
//!
//! `--profile` also prints the time of each of our kernels.

#[path = "../support/mod.rs"]
mod support;

#[path = "../../examples/gpt2/model.rs"]
mod model;

use half::bf16;
use model::{Activations, Cache, Config, Gpt2};
use std::path::Path;
use std::process::{Command, Stdio};
use std::time::Duration;
use support::{Random, Result, WARM_UP, race, require_close, turn, warm_up};
use terrane::prelude::*;
use terrane_kernels::{map_in_place, random};

const CONFIG: Config = Config {
    layers: 12,
    heads: 12,
    width: 768,
    hidden_width: 3072,
    positions: 1024,
    vocabulary: 50257,
    epsilon: 1e-5,
};

/// One pass, which adds `count` tokens to each of `batch` sequences that have `past` already.
struct Case {
    name: &'static str,
    batch: usize,
    past: usize,
    count: usize,
}

const CASES: [Case; 3] = [
    Case { name: "Prefill of 8 × 1024", batch: 8, past: 0, count: 1024 },
    Case { name: "A decode step at batch 1", batch: 1, past: 511, count: 1 },
    Case { name: "A decode step at batch 8", batch: 8, past: 511, count: 1 },
];

/// The relative difference of the two sides' logits. Each rounds to 8 bits some hundred times, at other places.
const TOLERANCE: f64 = 3e-2;

/// Makes the weights as GPT-2 starts them, but with biases, and writes each to a file of its name.
fn random_model(device: &Device, folder: &Path) -> Result<Gpt2<bf16>> {
    let mut files = Vec::new();
    let model = Gpt2::load(CONFIG, &mut |name, shape| {
        let mut tensor = device.zeros::<bf16>(shape.iter().product())?;
        random::fill_normal(device, &mut tensor, files.len() as u64, 0)?;
        let mean =
            Expr::argument(if name.contains("ln_") && name.ends_with("weight") { 1.0f32 } else { 0.0 });
        map_in_place(device, &mut tensor, &expr!(|x: bf16| bf16::from_f32(#mean + 0.02 * x.to_f32())))?;
        files.push((folder.join(name), tensor.to_vec()?));
        Ok(tensor)
    })?;
    for (path, tensor) in files {
        std::fs::write(path, tensor.iter().flat_map(|x| x.to_le_bytes()).collect::<Vec<_>>())?;
    }
    Ok(model)
}

/// Our time for a case, and its logits. Writes the tokens to `tokens_file`, a sequence after the other.
fn ours(
    device: &Device,
    model: &Gpt2<bf16>,
    case: &Case,
    tokens_file: &Path,
) -> Result<(Duration, Vec<f32>)> {
    let &Case { batch, past, count, .. } = case;
    let mut random = Random(1);
    let tokens: Vec<_> =
        (0..batch * (past + count)).map(|_| random.bits() as usize % CONFIG.vocabulary).collect();
    std::fs::write(tokens_file, tokens.iter().flat_map(|token| token.to_le_bytes()).collect::<Vec<_>>())?;
    let (old, new): (Vec<_>, Vec<_>) = tokens.chunks(past + count).map(|row| row.split_at(past)).unzip();

    let mut cache = Cache::new(device, CONFIG, batch, CONFIG.positions)?;
    if past > 0 {
        let mut activations = Activations::new(device, CONFIG, batch, past)?;
        model.forward(device.as_ref(), &device.upload(&old.concat())?, &mut cache, &mut activations)?;
    }
    let new = device.upload(&new.concat())?;
    let mut activations = Activations::new(device, CONFIG, batch, count)?;
    let graph = device.record(|on| {
        cache.rewind(on, past)?;
        model.forward(on, &new, &mut cache, &mut activations)
    })?;

    let mut replay = || Ok(graph.replay()?);
    warm_up(WARM_UP, || turn(device, &mut replay, 1))?;
    let [time] = race(device, [&mut replay])?;
    let logits = activations.logits.to_vec()?.into_iter().map(bf16::to_f32).collect();
    if std::env::args().any(|argument| argument == "--profile") {
        eprintln!("{}\n{}\n", case.name, device.profile(|| graph.replay())?);
    }
    Ok((time, logits))
}

/// PyTorch's time for each case, and its logits.
fn theirs(folder: &Path) -> Result<Vec<(Duration, Vec<f32>)>> {
    let output = Command::new("python3")
        .args(["-c", include_str!("torch_gpt2.py")])
        .args(CASES.map(|Case { batch, past, count, .. }| format!("{batch},{past},{count}")))
        .current_dir(folder)
        .stderr(Stdio::inherit())
        .output()
        .map_err(|error| format!("python3 could not be run: {error}"))?;
    if !output.status.success() {
        return Err("PyTorch's GPT-2 could not be timed".into());
    }
    let result = |(index, seconds): (usize, &str)| {
        let bytes = std::fs::read(folder.join(format!("logits-{index}")))?;
        let logits = bytes.as_chunks().0.iter().map(|&bytes| f32::from_le_bytes(bytes)).collect();
        Ok((Duration::from_secs_f64(seconds.parse()?), logits))
    };
    str::from_utf8(&output.stdout)?.lines().enumerate().map(result).collect()
}

fn main() -> Result<()> {
    let device = Device::cuda(0)?;
    let folder = tempfile::tempdir()?;
    let model = random_model(&device, folder.path())?;
    let mut our_results = Vec::new();
    for (index, case) in CASES.iter().enumerate() {
        our_results.push(ours(&device, &model, case, &folder.path().join(format!("tokens-{index}")))?);
    }
    let their_results = theirs(folder.path())?;

    println!("{device}\n\n| Pass | ms | PyTorch's | Speed |\n|---|---|---|---|");
    for ((case, (ours, logits)), (theirs, expected)) in CASES.iter().zip(our_results).zip(their_results) {
        require_close(case.name, &logits, &expected, TOLERANCE)?;
        let [ours, theirs] = [ours, theirs].map(|time| time.as_secs_f64() * 1e3);
        println!("| {} | {ours:.3} | {theirs:.3} | {:.2}× |", case.name, theirs / ours);
    }
    Ok(())
}
