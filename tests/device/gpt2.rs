//! The model of the example `gpt2`, at a small and awkward size, beside plain Rust.

#[path = "../../examples/gpt2/model.rs"]
mod model;

use crate::harness::Test;
use model::{Activations, Cache, Config, Gpt2};
use std::collections::HashMap;
use terrane::{Device, Result};

pub fn tests() -> Vec<Test> {
    tests![prefill_and_decoding_give_the_logits_of_plain_rust]
}

const CONFIG: Config =
    Config { layers: 2, heads: 3, width: 24, hidden_width: 37, positions: 9, vocabulary: 11, epsilon: 1e-5 };

struct Weights(HashMap<String, Vec<f32>>);

fn dot(a: &[f32], b: &[f32]) -> f32 {
    a.iter().zip(b).map(|(a, b)| a * b).sum()
}

fn add(x: &mut [f32], y: &[f32]) {
    x.iter_mut().zip(y).for_each(|(x, y)| *x += y);
}

impl Weights {
    fn of(&self, layer: &str) -> [&[f32]; 2] {
        ["weight", "bias"].map(|part| &*self.0[&format!("{layer}.{part}")])
    }

    fn row(&self, table: &str, index: usize) -> &[f32] {
        &self.0[table][index * CONFIG.width..][..CONFIG.width]
    }

    fn norm(&self, layer: &str, x: &[f32]) -> Vec<f32> {
        let [weight, bias] = self.of(layer);
        let mean = x.iter().sum::<f32>() / x.len() as f32;
        let variance = x.iter().map(|x| (x - mean).powi(2)).sum::<f32>() / x.len() as f32;
        (0..x.len()).map(|i| (x[i] - mean) / (variance + 1e-5).sqrt() * weight[i] + bias[i]).collect()
    }

    fn linear(&self, layer: &str, x: &[f32]) -> Vec<f32> {
        let [weight, bias] = self.of(layer);
        let product = |j: usize| (0..x.len()).map(|i| x[i] * weight[i * bias.len() + j]).sum::<f32>();
        (0..bias.len()).map(|j| product(j) + bias[j]).collect()
    }

    /// Of the token that follows `tokens`.
    fn logits(&self, tokens: &[usize]) -> Vec<f32> {
        let mut seen = vec![Vec::new(); CONFIG.layers];
        let mut x = Vec::new();
        for (position, &token) in tokens.iter().enumerate() {
            x = self.row("wte.weight", token).to_vec();
            add(&mut x, self.row("wpe.weight", position));
            for (layer, seen) in seen.iter_mut().enumerate() {
                let name = |part: &str| format!("h.{layer}.{part}");
                seen.push(self.linear(&name("attn.c_attn"), &self.norm(&name("ln_1"), &x)));
                add(&mut x, &self.linear(&name("attn.c_proj"), &attend(seen)));
                let hidden = self.linear(&name("mlp.c_fc"), &self.norm(&name("ln_2"), &x));
                add(
                    &mut x,
                    &self.linear(&name("mlp.c_proj"), &hidden.into_iter().map(gelu).collect::<Vec<_>>()),
                );
            }
        }
        let x = self.norm("ln_f", &x);
        (0..CONFIG.vocabulary).map(|token| dot(&x, self.row("wte.weight", token))).collect()
    }
}

fn gelu(x: f32) -> f32 {
    x / 2.0 * (1.0 + (std::f32::consts::FRAC_2_PI.sqrt() * (x + 0.044715 * x.powi(3))).tanh())
}

/// For the last of these rows of queries, keys and values.
fn attend(rows: &[Vec<f32>]) -> Vec<f32> {
    let size = CONFIG.width / CONFIG.heads;
    let element = |column: usize| {
        let head = column / size * size;
        let query = &rows[rows.len() - 1][head..][..size];
        let weight = |row: &[f32]| (dot(query, &row[CONFIG.width + head..]) / (size as f32).sqrt()).exp();
        let total: f32 = rows.iter().map(|row| weight(row)).sum();
        rows.iter().map(|row| weight(row) / total * row[2 * CONFIG.width + column]).sum()
    };
    (0..CONFIG.width).map(element).collect()
}

fn prefill_and_decoding_give_the_logits_of_plain_rust(device: &Device) -> Result<()> {
    let mut random = fastrand::Rng::with_seed(1);
    let mut weights = Weights(HashMap::new());
    let model = Gpt2::load(CONFIG, &mut |name, shape| {
        let tensor: Vec<f32> = (0..shape.iter().product()).map(|_| random.f32() - 0.5).collect();
        device.upload(weights.0.entry(name.to_owned()).or_insert(tensor))
    })?;
    let sequences = [[3, 1, 4, 1, 5, 9, 2], [10, 0, 7, 7, 8, 6, 5]];
    let check = |activations: &Activations<f32>, length: usize| -> Result<()> {
        let expected = sequences.iter().flat_map(|tokens| weights.logits(&tokens[..length]));
        for (found, expected) in activations.logits.to_vec()?.into_iter().zip(expected) {
            assert!((found - expected).abs() < 1e-4, "after {length} tokens: {found}, not {expected}");
        }
        Ok(())
    };

    let mut cache = Cache::new(device, CONFIG, 2, 7)?;
    let mut prefill = Activations::new(device, CONFIG, 2, 5)?;
    let prompts = device.upload(&[&sequences[0][..5], &sequences[1][..5]].concat())?;
    model.forward(device.as_ref(), &prompts, &mut cache, &mut prefill)?;
    check(&prefill, 5)?;

    let mut tokens = device.zeros(2)?;
    let mut decode = Activations::new(device, CONFIG, 2, 1)?;
    let step = device.record(|on| model.forward(on, &tokens, &mut cache, &mut decode))?;
    for position in 5..7 {
        tokens.copy_from_slice(&sequences.map(|tokens| tokens[position]))?;
        step.replay()?;
        check(&decode, position + 1)?;
    }
    step.replay()?;
    assert!(decode.logits.to_vec().unwrap_err().to_string().contains("the cache is full"));
    while device.synchronize().is_err() {}
    Ok(())
}
