//! Continues a prompt with GPT-2, always taking the likeliest token, and streams the text.
//!
//!     cargo run --release --features gpt2 --example gpt2 -- "Alan Turing theorized that computers would one day become"
//!
//! A model's folder may come before the prompt. With none, `openai-community/gpt2` is fetched, which takes 550 MB.

mod folder;
mod hub;
mod model;

use folder::Folder;
use model::{Activations, Cache, Config, Gpt2};
use std::io::{ErrorKind, Write};
use std::path::{Path, PathBuf};
use std::process::ExitCode;
use terrane::prelude::*;
use terrane_kernels::arg_max_rows;
use tokenizers::{DecodeOptions, DecodeStream, EncodeOptions};

type Result<T> = std::result::Result<T, Box<dyn std::error::Error + Send + Sync>>;

const USAGE: &str = "usage: gpt2 [--tokens N] [FOLDER] PROMPT

Continues PROMPT by N tokens, or 40. FOLDER holds config.json, tokenizer.json and model.safetensors.
With no folder, openai-community/gpt2 is fetched from Hugging Face. Put `--` before a prompt that starts with `-`.";

struct Options {
    folder: Option<PathBuf>,
    prompt: String,
    tokens: usize,
}

/// `None` asks for the usage.
fn options() -> Result<Option<Options>> {
    use lexopt::prelude::*;
    let mut parser = lexopt::Parser::from_env();
    let mut tokens = 40;
    let mut operands = Vec::new();
    while let Some(argument) = parser.next()? {
        match argument {
            Long("tokens") => tokens = parser.value()?.parse()?,
            Long("help") | Short('h') => return Ok(None),
            Value(operand) => operands.push(operand),
            _ => return Err(argument.unexpected().into()),
        }
    }
    let prompt = operands.pop().ok_or("there is no prompt")?.string()?;
    let folder = operands.pop().map(PathBuf::from);
    if !operands.is_empty() {
        return Err("there are too many arguments; put the prompt in quotes".into());
    }
    if prompt.is_empty() {
        return Err("the prompt is empty".into());
    }
    if folder.is_none() && Path::new(&prompt).join(folder::CONFIG).is_file() {
        return Err(format!("{prompt} is a model's folder, and no prompt follows it").into());
    }
    Ok(Some(Options { folder, prompt, tokens }))
}

/// Gives `emit` up to `count` tokens that follow the prompt, until it says to stop.
fn generate(
    device: &Device,
    model: &Gpt2<f32>,
    config: Config,
    prompt: &[usize],
    count: usize,
    mut emit: impl FnMut(usize) -> Result<bool>,
) -> Result<()> {
    let mut cache = Cache::new(device, config, 1, prompt.len() + count)?;
    let mut token = device.zeros(1)?;

    let mut prefill = Activations::new(device, config, 1, prompt.len())?;
    model.forward(device.as_ref(), &device.upload(prompt)?, &mut cache, &mut prefill)?;
    arg_max_rows(device, (1, config.vocabulary), &prefill.logits, &mut token)?;

    let mut decode = Activations::new(device, config, 1, 1)?;
    let step = device.record(|on| {
        model.forward(on, &token, &mut cache, &mut decode)?;
        arg_max_rows(on, (1, config.vocabulary), &decode.logits, &mut token)
    })?;
    for left in (0..count).rev() {
        if !emit(token.to_vec()?[0])? || left == 0 {
            break;
        }
        step.replay()?;
    }
    Ok(())
}

fn run() -> Result<()> {
    let Some(options) = options().map_err(|error| format!("{error}\n\n{USAGE}"))? else {
        return Ok(writeln!(std::io::stdout(), "{USAGE}")?);
    };
    let device = Device::open()?;
    let folder = Folder::at(&options.folder.map_or_else(|| hub::fetch(&folder::FILES), Ok)?)?;
    let (config, end_of_text) = folder.config()?;
    let tokenizer = folder.tokenizer()?;

    let ids = tokenizer.encode(&*options.prompt, &EncodeOptions::default()).wait()?[0].ids().to_vec();
    let prompt: Vec<usize> = ids.iter().map(|&id| id as usize).collect();
    if prompt.is_empty() || prompt.len() >= config.positions {
        let most = config.positions - 1;
        return Err(
            format!("the prompt has {} tokens, and this model takes 1 to {most}", prompt.len()).into()
        );
    }
    if let Some(id) = prompt.iter().find(|&&id| id >= config.vocabulary) {
        return Err(
            format!("the tokenizer gives the token {id}, but the model has {}", config.vocabulary).into()
        );
    }
    let count = options.tokens.min(config.positions - prompt.len());
    if count < options.tokens {
        eprintln!("note: the model's {} positions leave room for {count} tokens", config.positions);
    }

    let model = folder.model(&device, config)?;
    let mut text = DecodeStream::new(tokenizer, ids, DecodeOptions::default());
    let mut out = std::io::stdout();
    write!(out, "{}", options.prompt)?;
    out.flush()?;
    generate(&device, &model, config, &prompt, count, |token| {
        if Some(token) == end_of_text {
            return Ok(false);
        }
        // A token may end within a character.
        write!(out, "{}", text.step(&[token as u32])?.unwrap_or_default())?;
        out.flush()?;
        Ok(true)
    })?;
    Ok(writeln!(out)?)
}

fn main() -> ExitCode {
    let Err(error) = run() else { return ExitCode::SUCCESS };
    // As with `head`, the reader has seen enough.
    if error.downcast_ref::<std::io::Error>().is_some_and(|error| error.kind() == ErrorKind::BrokenPipe) {
        return ExitCode::SUCCESS;
    }
    eprintln!("error: {error}");
    ExitCode::FAILURE
}
