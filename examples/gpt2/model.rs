//! GPT-2's forward pass, in `f32` or a half. `benches/gpt2` times this same file.
//!
//! Nothing here waits for the device or reads from it, so a pass can be recorded in a graph. The sequences'
//! lengths are on the device too, so one graph serves every step of decoding.

use terrane::extend::profile_caller;
use terrane::prelude::*;
use terrane::{Result, fast, wide};
use terrane_kernels::{
    Attention, AttentionElement, HeadStrides, Matmul, MatmulElement, layer_norm, map_in_place, transpose,
};

/// A type of weights and activations. Sums are always `f32`.
pub trait Element: Float + AttentionElement + MatmulElement<Accumulator = f32> {}

impl<T: Float + AttentionElement + MatmulElement<Accumulator = f32>> Element for T {}

#[derive(Clone, Copy)]
pub struct Config {
    pub layers: usize,
    pub heads: usize,
    /// The elements of a token's state. It is a multiple of `heads`, and of [`RUN`].
    pub width: usize,
    /// The same between the two halves of a layer's perceptron.
    pub hidden_width: usize,
    pub positions: usize,
    pub vocabulary: usize,
    pub epsilon: f64,
}

/// Gives the tensor with a name and a shape of OpenAI's checkpoints.
pub type Load<'a, T> = &'a mut dyn FnMut(&str, &[usize]) -> Result<Buffer<T>>;

pub struct Gpt2<T> {
    config: Config,
    token_embeddings: Buffer<T>,
    position_embeddings: Buffer<T>,
    layers: Vec<Layer<T>>,
    final_norm: Norm<T>,
}

struct Layer<T> {
    attention_norm: Norm<T>,
    qkv: Linear<T>,
    attention_output: Linear<T>,
    perceptron_norm: Norm<T>,
    widen: Linear<T>,
    narrow: Linear<T>,
}

/// What the model keeps of a batch of sequences.
pub struct Cache<T> {
    batch: usize,
    /// The most tokens in a sequence.
    capacity: usize,
    lengths: Buffer<u32>,
    /// For each layer, a row for each sequence and position, of the token's keys and then its values.
    layers: Vec<Buffer<T>>,
}

/// The memory of a pass that adds `count` tokens to each sequence. All but `logits` has a row for each token.
pub struct Activations<T> {
    count: usize,
    residual: Buffer<T>,
    normed: Buffer<T>,
    qkv: Buffer<T>,
    attended: Buffer<T>,
    hidden: Buffer<T>,
    /// For each sequence, the score of each token that could come next.
    pub logits: Buffer<T>,
}

impl<T: Element> Gpt2<T> {
    pub fn load(config: Config, load: Load<'_, T>) -> Result<Self> {
        let Config { width, hidden_width, .. } = config;
        let mut load_layer = |layer: usize| {
            Ok(Layer {
                attention_norm: Norm::load(&format!("h.{layer}.ln_1"), config, load)?,
                qkv: Linear::load(&format!("h.{layer}.attn.c_attn"), width, 3 * width, load)?,
                attention_output: Linear::load(&format!("h.{layer}.attn.c_proj"), width, width, load)?,
                perceptron_norm: Norm::load(&format!("h.{layer}.ln_2"), config, load)?,
                widen: Linear::load(&format!("h.{layer}.mlp.c_fc"), width, hidden_width, load)?,
                narrow: Linear::load(&format!("h.{layer}.mlp.c_proj"), hidden_width, width, load)?,
            })
        };
        let layers = (0..config.layers).map(&mut load_layer).collect::<Result<_>>()?;
        Ok(Self {
            config,
            token_embeddings: load("wte.weight", &[config.vocabulary, width])?,
            position_embeddings: load("wpe.weight", &[config.positions, width])?,
            layers,
            final_norm: Norm::load("ln_f", config, load)?,
        })
    }

    /// Adds `tokens` to the sequences, a row of them to each, and queues the logits of what follows.
    pub fn forward(
        &self,
        on: &Stream,
        tokens: &DeviceSlice<usize>,
        cache: &mut Cache<T>,
        activations: &mut Activations<T>,
    ) -> Result<()> {
        let Config { heads, width, vocabulary, .. } = self.config;
        let Activations { count, residual, normed, qkv, attended, hidden, logits } = activations;
        let step = Step { count: *count, capacity: cache.capacity, width };

        let added = Expr::argument(step.count as u32);
        map_in_place(on, &mut cache.lengths, &expr!(|length: u32| length + #added))?;
        let lengths = &cache.lengths;
        let runs = residual.len() / RUN;
        embed::launch(
            on,
            runs,
            step,
            lengths,
            tokens,
            &self.token_embeddings,
            &self.position_embeddings,
            residual,
        )?;

        let attention = step.attention(cache.batch, heads);
        for (layer, keys_and_values) in self.layers.iter().zip(&mut cache.layers) {
            layer.attention_norm.run(on, residual, normed)?;
            layer.qkv.run(on, normed, &unchanged(), qkv)?;
            remember::launch(on, 2 * runs, step, lengths, qkv, keys_and_values)?;
            attention.decode(on, qkv, keys_and_values, &keys_and_values.slice(width..), lengths, attended)?;
            layer.attention_output.add_to(on, attended, residual)?;

            layer.perceptron_norm.run(on, residual, normed)?;
            layer.widen.run(on, normed, &expr!(|x| gelu::<T>(x)), hidden)?;
            layer.narrow.add_to(on, hidden, residual)?;
        }

        self.final_norm.run(on, residual, normed)?;
        let last_tokens = normed.slice((step.count - 1) * width..);
        Matmul::new((cache.batch, vocabulary, width))
            .transpose_b(true)
            .row_strides(step.count * width, width, vocabulary)
            .run(on, &last_tokens, &self.token_embeddings, logits)
    }
}

impl<T: Element> Cache<T> {
    /// Empty sequences.
    pub fn new(device: &Device, config: Config, batch: usize, capacity: usize) -> Result<Self> {
        let layers = (0..config.layers).map(|_| device.zeros(batch * capacity * 2 * config.width));
        Ok(Self { batch, capacity, lengths: device.zeros(batch)?, layers: layers.collect::<Result<_>>()? })
    }

    /// Forgets all but the first `length` tokens of each sequence.
    #[allow(dead_code, reason = "only the benchmark repeats a pass")]
    pub fn rewind(&mut self, on: &Stream, length: usize) -> Result<()> {
        self.lengths.fill(on, length as u32)
    }
}

impl<T: Element> Activations<T> {
    pub fn new(device: &Device, config: Config, batch: usize, count: usize) -> Result<Self> {
        let rows_of = |width: usize| device.zeros(batch * count * width);
        Ok(Self {
            count,
            residual: rows_of(config.width)?,
            normed: rows_of(config.width)?,
            qkv: rows_of(3 * config.width)?,
            attended: rows_of(config.width)?,
            hidden: rows_of(config.hidden_width)?,
            logits: device.zeros(batch * config.vocabulary)?,
        })
    }
}

struct Norm<T> {
    weight: Buffer<T>,
    bias: Buffer<T>,
    epsilon: f64,
}

impl<T: Element> Norm<T> {
    fn load(name: &str, config: Config, load: Load<'_, T>) -> Result<Self> {
        let weight = load(&format!("{name}.weight"), &[config.width])?;
        let bias = load(&format!("{name}.bias"), &[config.width])?;
        Ok(Self { weight, bias, epsilon: config.epsilon })
    }

    #[profile_caller]
    fn run(&self, on: &Stream, x: &DeviceSlice<T>, y: &mut DeviceSlice<T>) -> Result<()> {
        let width = self.weight.len();
        layer_norm(on, (x.len() / width, width), x, &self.weight, &self.bias, y, self.epsilon)
    }
}

struct Linear<T> {
    /// A row for each output. A product of few rows reads that layout fastest.
    weight: Buffer<T>,
    bias: Buffer<T>,
}

impl<T: Element> Linear<T> {
    fn load(name: &str, inputs: usize, outputs: usize, load: Load<'_, T>) -> Result<Self> {
        let stored = load(&format!("{name}.weight"), &[inputs, outputs])?;
        let device = stored.device();
        let mut weight = device.zeros(stored.len())?;
        transpose(&device, (inputs, outputs), &stored, &mut weight)?;
        Ok(Self { weight, bias: load(&format!("{name}.bias"), &[outputs])? })
    }

    /// `y = activation(x * weight + bias)`, in one kernel.
    #[profile_caller]
    fn run(
        &self,
        on: &Stream,
        x: &DeviceSlice<T>,
        activation: &Activation,
        y: &mut DeviceSlice<T>,
    ) -> Result<()> {
        self.product(x, activation).run(on, x, &self.weight, y)
    }

    /// `y += x * weight + bias`, in one kernel.
    #[profile_caller]
    fn add_to(&self, on: &Stream, x: &DeviceSlice<T>, y: &mut DeviceSlice<T>) -> Result<()> {
        self.product(x, &unchanged()).accumulate(true).run(on, x, &self.weight, y)
    }

    fn product(&self, x: &DeviceSlice<T>, activation: &Activation) -> Matmul<T> {
        let bias = &self.bias;
        let inputs = self.weight.len() / bias.len();
        let epilogue =
            expr!(|sum: f32, _row: usize, column: usize| #activation(sum + #bias[column].cast::<f32>()));
        Matmul::new((x.len() / inputs, bias.len(), inputs)).transpose_b(true).epilogue(&epilogue)
    }
}

type Activation = Expr<fn(f32) -> f32>;

fn unchanged() -> Activation {
    expr!(|x| x)
}

/// GPT-2's activation, for a result that becomes a `T`. A half is too coarse to show the error of a fast `tanh`.
#[device]
fn gelu<T: Float>(x: f32) -> f32 {
    const SQRT_2_OVER_PI: f32 = 0.797_884_6;
    let inner = x * (x * x).mul_add(0.044_715 * SQRT_2_OVER_PI, SQRT_2_OVER_PI);
    let tanh = if const { size_of::<T>() == 2 } { fast::tanh(inner) } else { inner.tanh() };
    let half_x = 0.5 * x;
    half_x.mul_add(tanh, half_x)
}

/// The elements that a thread of the kernels below moves, with one wide load.
pub const RUN: usize = 8;

/// The shape of one pass.
#[derive(Clone, Copy, DeviceType)]
struct Step {
    /// The new tokens of each sequence.
    count: usize,
    capacity: usize,
    width: usize,
}

impl Step {
    /// Reads the queries where their product left them, and the keys and values in the cache.
    fn attention(self, batch: usize, heads: usize) -> Attention {
        let Self { count, capacity, width } = self;
        let head = width / heads;
        let strides = |rows: usize, row: usize| HeadStrides { batch: rows * row, head, row };
        let cached = strides(capacity, 2 * width);
        Attention::new((count, capacity, head)).batches(batch).heads(heads).causal(true).strides(
            strides(count, 3 * width),
            cached,
            cached,
            strides(count, width),
        )
    }

    /// The sequence of the new token in this row of the activations, and its position there.
    #[device]
    fn place(self, row: usize, lengths: &[u32]) -> (usize, usize) {
        let sequence = row / self.count;
        (sequence, lengths[sequence] as usize - self.count + row % self.count)
    }
}

/// Starts each token's row as the sum of its embedding and its position's.
#[kernel]
fn embed<T: Float>(
    step: Step,
    lengths: &[u32],
    tokens: &[usize],
    token_embeddings: &[T],
    position_embeddings: &[T],
    residual: &mut [T],
) {
    let start = RUN * global_idx().x;
    if start < residual.len() {
        let (row, column) = (start / step.width, start % step.width);
        let (_, position) = step.place(row, lengths);
        let of_token: [T; RUN] = wide::load(token_embeddings, tokens[row] * step.width + column);
        let of_position: [T; RUN] = wide::load(position_embeddings, position * step.width + column);
        wide::store::<T, RUN>(residual, start, std::array::from_fn(|i| of_token[i] + of_position[i]));
    }
}

/// Copies the new tokens' keys and values to their places in the cache.
#[kernel]
fn remember<T: Float>(step: Step, lengths: &[u32], qkv: &[T], cache: &mut [T]) {
    let start = RUN * global_idx().x;
    let (row, column) = (start / (2 * step.width), start % (2 * step.width));
    if row < lengths.len() * step.count {
        let (sequence, position) = step.place(row, lengths);
        assert!(position < step.capacity, "the cache is full");
        let run: [T; RUN] = wide::load(qkv, (3 * row + 1) * step.width + column);
        wide::store(cache, (sequence * step.capacity + position) * 2 * step.width + column, run);
    }
}
