//! Scaled dot-product attention.

mod kernel;
mod parts;
mod plan;
mod single;
mod softmax;
mod work;

use terrane::Result;
use terrane::extend::profile_caller;
use terrane::prelude::*;
use terrane::tile::{Element, Layout};

use crate::check::{has_shape, invalid};
pub use plan::AttentionElement;
use plan::{MOST_HEAD_SIZE, Problem};

/// The kernel counts rows and tiles in 32 bits.
const MOST_COUNT: usize = 1 << 30;

/// The distances between a tensor's rows, heads and sequences, in elements.
#[derive(Clone, Copy, Debug, PartialEq, Eq, DeviceType)]
pub struct HeadStrides {
    /// From one sequence of the batch to the next.
    pub batch: usize,
    /// From one head to the next.
    pub head: usize,
    /// From one position of a sequence to the next.
    pub row: usize,
}

/// `softmax(q * kᵀ * scale) * v` for each head of each sequence, in one pass. It holds no operands.
///
/// Each tensor is `[batches, heads, rows, head_size]` with no gaps, unless it is given strides.
///
/// ```
/// use terrane::prelude::*;
/// use terrane_kernels::Attention;
///
/// let device = Device::open()?;
/// let (q, k) = (device.zeros::<f32>(2)?, device.zeros(2)?);
/// let (v, mut out) = (device.upload(&[1.0, 3.0])?, device.zeros(2)?);
/// Attention::new((2, 2, 1)).causal(true).run(&device, &q, &k, &v, &mut out)?;
/// assert_eq!(out.to_vec()?, [1.0, 2.0]);
/// # Ok::<(), terrane::Error>(())
/// ```
#[derive(Clone, Copy, Debug)]
#[must_use = "nothing is computed until `run` or `decode` is called"]
pub struct Attention {
    queries: usize,
    keys: usize,
    head_size: usize,
    batches: usize,
    heads: usize,
    key_heads: Option<usize>,
    is_causal: bool,
    scale: Option<f32>,
    /// Of `q`, `k`, `v` and `out`.
    strides: Option<[HeadStrides; 4]>,
}

impl Attention {
    /// One head of one sequence, with so many rows of `q`, rows of `k` and `v`, and elements in a row, up to 128.
    pub fn new((queries, keys, head_size): (usize, usize, usize)) -> Self {
        Self {
            queries,
            keys,
            head_size,
            batches: 1,
            heads: 1,
            key_heads: None,
            is_causal: false,
            scale: None,
            strides: None,
        }
    }

    /// Sets the number of sequences.
    pub fn batches(self, batches: usize) -> Self {
        Self { batches, ..self }
    }

    /// Sets the number of heads.
    pub fn heads(self, heads: usize) -> Self {
        Self { heads, ..self }
    }

    /// Gives `k` and `v` fewer heads. Each then serves `heads / key_heads` neighbouring heads of `q`.
    pub fn key_heads(self, key_heads: usize) -> Self {
        Self { key_heads: Some(key_heads), ..self }
    }

    /// Says whether a query sees only the keys up to its own position. The queries are the last positions, so the
    /// last query sees every key.
    pub fn causal(self, is_causal: bool) -> Self {
        Self { is_causal, ..self }
    }

    /// Sets the factor of the scores, which is positive. By default it is one over the root of the head's size.
    pub fn scale(self, scale: f32) -> Self {
        Self { scale: Some(scale), ..self }
    }

    /// Says how the slices hold their tensors. A slice then need only be long enough.
    pub fn strides(self, q: HeadStrides, k: HeadStrides, v: HeadStrides, out: HeadStrides) -> Self {
        Self { strides: Some([q, k, v, out]), ..self }
    }

    /// Queues the attention. A query that sees no key gets zeros.
    #[profile_caller]
    pub fn run<T: AttentionElement>(
        &self,
        on: &impl AsRef<Stream>,
        q: &DeviceSlice<T>,
        k: &DeviceSlice<T>,
        v: &DeviceSlice<T>,
        out: &mut DeviceSlice<T>,
    ) -> Result<()> {
        T::__attend(on.as_ref(), &self.problem([q, k, v], None, out)?, out)
    }

    /// The same over a cache with room for `keys` rows, of which sequence `b` has the first `lengths[b]`.
    ///
    /// The lengths count the queries' own keys. They are read on the device, so one graph serves every step. The rest
    /// of the cache is not read. A length past `keys` is a fault.
    #[profile_caller]
    pub fn decode<T: AttentionElement>(
        &self,
        on: &impl AsRef<Stream>,
        q: &DeviceSlice<T>,
        k: &DeviceSlice<T>,
        v: &DeviceSlice<T>,
        lengths: &DeviceSlice<u32>,
        out: &mut DeviceSlice<T>,
    ) -> Result<()> {
        has_shape("attention", ("lengths", lengths.len()), &[self.batches])?;
        T::__attend(on.as_ref(), &self.problem([q, k, v], Some(lengths), out)?, out)
    }

    fn problem<'a, T: Element>(
        &self,
        inputs: [&'a DeviceSlice<T>; 3],
        lengths: Option<&'a DeviceSlice<u32>>,
        out: &DeviceSlice<T>,
    ) -> Result<Problem<'a, T>> {
        let Self { queries, keys, head_size, batches, heads, .. } = *self;
        let key_heads = self.key_heads.unwrap_or(heads);
        let scale = self.scale.unwrap_or((head_size.max(1) as f32).sqrt().recip());
        let refuse = |why: String| Err(invalid(format!("attention: {why}")));
        if head_size > MOST_HEAD_SIZE {
            return refuse(format!("a head has at most {MOST_HEAD_SIZE} elements, not {head_size}"));
        } else if !heads.is_multiple_of(key_heads) {
            return refuse(format!("{heads} heads cannot share {key_heads} heads of keys evenly"));
        } else if !(scale > 0.0 && (scale * std::f32::consts::LOG2_E).is_finite()) {
            return refuse(format!("the scale must be positive and finite, not {scale}"));
        } else if keys.max(batches.saturating_mul(heads).saturating_mul(queries)) > MOST_COUNT {
            return refuse(format!("the keys of a head, and the queries of all, are at most {MOST_COUNT}"));
        }
        let q = self.tensor(0, inputs[0].len(), heads, queries)?;
        let k = self.tensor(1, inputs[1].len(), key_heads, keys)?;
        let v = self.tensor(2, inputs[2].len(), key_heads, keys)?;
        let out = self.tensor(3, out.len(), heads, queries)?;
        if out.layout().may_overlap() {
            return refuse(format!("the elements of `out` overlap, with {:?}", out.strides));
        }
        Ok(Problem { inputs, lengths, q, k, v, out, is_causal: self.is_causal, scale })
    }

    /// Fails unless a slice of `len` elements holds it.
    fn tensor(&self, which: usize, len: usize, heads: usize, rows: usize) -> Result<Tensor> {
        let name = ["q", "k", "v", "out"][which];
        let shape = [self.batches, heads, rows, self.head_size];
        let Some(strides) = self.strides.map(|all| all[which]) else {
            return has_shape("attention", (name, len), &shape).map(|()| Tensor::dense(shape));
        };
        let tensor = Tensor { shape, strides };
        if tensor.layout().span().is_none_or(|span| span > len) {
            let why =
                format!("`{name}` has {len} elements, too few for the shape {shape:?} with {strides:?}");
            return Err(invalid(format!("attention: {why}")));
        }
        Ok(tensor)
    }
}

#[derive(Clone, Copy)]
struct Tensor {
    /// The batches, heads, rows and columns.
    shape: [usize; 4],
    strides: HeadStrides,
}

impl Tensor {
    fn dense(shape @ [_, heads, rows, cols]: [usize; 4]) -> Self {
        let head = rows.saturating_mul(cols);
        Self { shape, strides: HeadStrides { batch: heads.saturating_mul(head), head, row: cols } }
    }

    fn layout(self) -> Layout {
        let [batches, heads, rows, cols] = self.shape;
        let HeadStrides { batch, head, row } = self.strides;
        Layout::new(rows, cols).row_stride(row).batches([batches, heads]).batch_strides([batch, head])
    }

    /// For a tensor with one row in each head: makes each `group` of heads the rows of one.
    fn heads_as_rows(self, group: usize) -> Self {
        let [batches, heads, _, cols] = self.shape;
        let HeadStrides { batch, head, .. } = self.strides;
        let strides = HeadStrides { batch, head: head.saturating_mul(group), row: head };
        Self { shape: [batches, heads / group, group, cols], strides }
    }
}
