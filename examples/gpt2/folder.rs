//! A model's folder, as Hugging Face lays it out: `config.json`, `tokenizer.json` and `model.safetensors`.

use crate::model::{Config, Gpt2, RUN};
use half::{bf16, f16};
use safetensors::{Dtype, SafeTensors};
use serde::Deserialize;
use std::fmt::Display;
use std::path::{Path, PathBuf};
use terrane::{Device, Error, ErrorKind, Result};
use tokenizers::Tokenizer;

pub const CONFIG: &str = "config.json";
const TOKENIZER: &str = "tokenizer.json";
const WEIGHTS: &str = "model.safetensors";
pub const FILES: [&str; 3] = [CONFIG, TOKENIZER, WEIGHTS];

pub struct Folder {
    config: PathBuf,
    tokenizer: PathBuf,
    weights: PathBuf,
}

/// What `config.json` says. An optional key has the default that transformers gives it.
#[derive(Deserialize)]
struct ConfigFile {
    n_layer: usize,
    n_head: usize,
    n_embd: usize,
    n_inner: Option<usize>,
    n_positions: usize,
    vocab_size: usize,
    layer_norm_epsilon: Option<f64>,
    eos_token_id: Option<usize>,
    model_type: Option<String>,
    activation_function: Option<String>,
    scale_attn_weights: Option<bool>,
    scale_attn_by_inverse_layer_idx: Option<bool>,
    tie_word_embeddings: Option<bool>,
}

fn bad_file(path: &Path, cause: impl Display) -> Error {
    Error::new(ErrorKind::InvalidInput, format!("cannot use {}: {cause}", path.display()))
}

impl Folder {
    pub fn at(path: &Path) -> Result<Self> {
        if !path.is_dir() {
            return Err(bad_file(
                path,
                "it is not a folder; if it is part of the prompt, put that in quotes",
            ));
        }
        Ok(Self { config: path.join(CONFIG), tokenizer: path.join(TOKENIZER), weights: path.join(WEIGHTS) })
    }

    /// The model's shape, and the token that ends a text.
    pub fn config(&self) -> Result<(Config, Option<usize>)> {
        let path = &self.config;
        let text = std::fs::read_to_string(path).map_err(|error| bad_file(path, error))?;
        let without_mark = text.trim_start_matches('\u{feff}');
        let file: ConfigFile = serde_json::from_str(without_mark).map_err(|error| bad_file(path, error))?;
        Ok((file.check().map_err(|cause| bad_file(path, cause))?, file.eos_token_id))
    }

    pub fn tokenizer(&self) -> Result<Tokenizer> {
        tokenizers::from_file(&self.tokenizer).map_err(|error| bad_file(&self.tokenizer, error))
    }

    pub fn model(&self, device: &Device, config: Config) -> Result<Gpt2<f32>> {
        let path = &self.weights;
        let bytes = std::fs::read(path).map_err(|error| bad_file(path, error))?;
        let tensors = SafeTensors::deserialize(&bytes).map_err(|error| bad_file(path, error))?;
        if find(&tensors, &format!("h.{}.ln_1.weight", config.layers)).is_some() {
            return Err(bad_file(path, format!("it has more layers than the {} of {CONFIG}", config.layers)));
        }
        Gpt2::load(config, &mut |name, shape| {
            device.upload(&elements(&tensors, name, shape).map_err(|cause| bad_file(path, cause))?)
        })
    }
}

impl ConfigFile {
    fn check(&self) -> Result<Config, String> {
        if let Some(other) = self.model_type.as_deref().filter(|&name| name != "gpt2") {
            return Err(format!("its `model_type` is `{other}`, not `gpt2`"));
        }
        let is_known = |name: &str| matches!(name, "gelu_new" | "gelu_fast" | "gelu_pytorch_tanh");
        if let Some(other) = self.activation_function.as_deref().filter(|name| !is_known(name)) {
            return Err(format!("its `activation_function` is `{other}`, not `gelu_new`"));
        }
        for (key, value, supported) in [
            ("scale_attn_weights", self.scale_attn_weights, true),
            ("scale_attn_by_inverse_layer_idx", self.scale_attn_by_inverse_layer_idx, false),
            ("tie_word_embeddings", self.tie_word_embeddings, true),
        ] {
            if value.is_some_and(|value| value != supported) {
                return Err(format!("its `{key}` must be {supported}"));
            }
        }
        let config = Config {
            layers: self.n_layer,
            heads: self.n_head,
            width: self.n_embd,
            hidden_width: self.n_inner.unwrap_or(self.n_embd.saturating_mul(4)),
            positions: self.n_positions,
            vocabulary: self.vocab_size,
            epsilon: self.layer_norm_epsilon.unwrap_or(1e-5),
        };
        for (key, size) in [
            ("n_head", config.heads),
            ("n_embd", config.width),
            ("n_inner", config.hidden_width),
            ("n_positions", config.positions),
            ("vocab_size", config.vocabulary),
        ] {
            if size == 0 || u32::try_from(size).is_err() {
                return Err(format!("its `{key}` cannot be {size}"));
            }
        }
        if !config.width.is_multiple_of(config.heads) || !config.width.is_multiple_of(RUN) {
            return Err(format!(
                "its `n_embd`, {}, must be a multiple of `n_head` and of {RUN}",
                config.width
            ));
        }
        Ok(config)
    }
}

/// transformers saves a model that has a head with a prefix on its names.
fn find<'a>(tensors: &SafeTensors<'a>, name: &str) -> Option<safetensors::tensor::TensorView<'a>> {
    tensors.tensor(name).or_else(|_| tensors.tensor(&format!("transformer.{name}"))).ok()
}

fn elements(tensors: &SafeTensors<'_>, name: &str, shape: &[usize]) -> Result<Vec<f32>, String> {
    let tensor = find(tensors, name).ok_or_else(|| format!("it has no tensor `{name}`"))?;
    if tensor.shape() != shape {
        return Err(format!("`{name}` has the shape {:?}, but {CONFIG} makes it {shape:?}", tensor.shape()));
    }
    let bytes = tensor.data();
    match tensor.dtype() {
        Dtype::F32 => Ok(decode(bytes, f32::from_le_bytes)),
        Dtype::F16 => Ok(decode(bytes, |bytes| f16::from_le_bytes(bytes).to_f32())),
        Dtype::BF16 => Ok(decode(bytes, |bytes| bf16::from_le_bytes(bytes).to_f32())),
        other => Err(format!("`{name}` holds {other}, not F32, F16 or BF16")),
    }
}

fn decode<const N: usize>(bytes: &[u8], element: impl Fn([u8; N]) -> f32) -> Vec<f32> {
    bytes.as_chunks().0.iter().map(|&bytes| element(bytes)).collect()
}
