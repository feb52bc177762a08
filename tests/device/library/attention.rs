//! Attention, beside its formula in `f64`.

use crate::harness::Test;
use half::{bf16, f16};
use terrane::Result;
use terrane::prelude::*;
use terrane_kernels::{Attention, AttentionElement, HeadStrides};

pub fn tests() -> Vec<Test> {
    tests![
        awkward_sizes,
        over_a_cache,
        rising_scores,
        huge_values,
        the_checker_finds_nothing,
        #[gpu]
        wide_tiles_of_small_heads,
        #[gpu]
        wide_tiles_of_large_heads,
        #[gpu]
        tall_tiles_of_large_heads,
        #[gpu]
        narrow_tiles,
        #[gpu]
        steps_over_a_cache,
        #[gpu]
        prompts_over_a_cache,
        #[gpu]
        huge_scores,
        #[gpu]
        a_graph_follows_the_lengths,
        a_key_of_minus_infinity_is_hidden,
        bad_input_is_refused,
    ]
}

#[derive(Clone, Debug)]
struct Case {
    /// Queries, keys and the head's size.
    sizes: (usize, usize, usize),
    batches: usize,
    /// Of queries and of keys.
    heads: [usize; 2],
    is_causal: bool,
    lengths: Option<Vec<u32>>,
    /// If there is one, heads lie side by side in a row, with this gap after each.
    gap: Option<usize>,
    /// The bound on the queries' and keys' elements.
    size: f32,
    /// What each key's first element gains over the key before.
    rise: f32,
}

impl Case {
    fn new(sizes: (usize, usize, usize), batches: usize, heads: [usize; 2], is_causal: bool) -> Self {
        Self { sizes, batches, heads, is_causal, lengths: None, gap: None, size: 2.0, rise: 0.0 }
    }

    fn strides(&self, heads: usize, rows: usize) -> HeadStrides {
        let width = self.sizes.2 + self.gap.unwrap_or(0);
        let batch = heads * rows * width;
        match self.gap {
            Some(_) => HeadStrides { batch, head: width, row: heads * width },
            None => HeadStrides { batch, head: rows * width, row: width },
        }
    }

    fn keys_of(&self, batch: usize) -> usize {
        self.lengths.as_ref().map_or(self.sizes.1, |lengths| lengths[batch] as usize)
    }

    /// Whatever is not to be read is NaN.
    fn tensor<T: Scalar>(
        &self,
        seed: u64,
        heads: usize,
        rows: usize,
        used: impl Fn(usize) -> usize,
        size: f32,
    ) -> Vec<T> {
        let (strides, mut random) = (self.strides(heads, rows), fastrand::Rng::with_seed(seed));
        let mut tensor = vec![f32::NAN.cast(); self.batches * strides.batch];
        for (batch, head) in (0..self.batches * heads).map(|index| (index / heads, index % heads)) {
            for row in 0..used(batch) {
                let start = batch * strides.batch + head * strides.head + row * strides.row;
                tensor[start..][..self.sizes.2].fill_with(|| ((2.0 * random.f32() - 1.0) * size).cast());
            }
        }
        tensor
    }

    fn check<T: AttentionElement>(&self, device: &Device, tolerance: f64) -> Result<()> {
        let ((queries, keys, width), [heads, key_heads]) = (self.sizes, self.heads);
        let q: Vec<T> = self.tensor(1, heads, queries, |_| queries, self.size);
        let mut k: Vec<T> = self.tensor(2, key_heads, keys, |batch| self.keys_of(batch), self.size);
        let v: Vec<T> = self.tensor(3, key_heads, keys, |batch| self.keys_of(batch), 1.0);
        let (of_q, of_k) = (self.strides(heads, queries), self.strides(key_heads, keys));
        for (head, key) in (0..self.batches * key_heads * keys).map(|index| (index / keys, index % keys)) {
            let first = &mut k[head / key_heads * of_k.batch + head % key_heads * of_k.head + key * of_k.row];
            *first = (first.cast::<f32>() + key as f32 * self.rise).cast();
        }
        let mut attention =
            Attention::new(self.sizes).batches(self.batches).heads(heads).key_heads(key_heads);
        if self.gap.is_some() {
            attention = attention.strides(of_q, of_k, of_k, of_q);
        }
        let attention = attention.causal(self.is_causal);
        let inputs = [device.upload(&q)?, device.upload(&k)?, device.upload(&v)?];
        let mut out = device.upload(&vec![T::MAX; q.len()])?;
        match &self.lengths {
            Some(lengths) => attention.decode(
                device,
                &inputs[0],
                &inputs[1],
                &inputs[2],
                &device.upload(lengths)?,
                &mut out,
            )?,
            None => attention.run(device, &inputs[0], &inputs[1], &inputs[2], &mut out)?,
        }
        let out = out.to_vec()?;
        let rows = self.batches * heads * queries;
        assert_eq!(out.iter().filter(|&&value| value != T::MAX).count(), rows * width, "{self:?}");

        // Large cases check an odd stride of rows.
        for index in (0..rows).step_by((rows * keys / 10_000) | 1) {
            let (batch, head, query) = (index / queries / heads, index / queries % heads, index % queries);
            let start = batch * of_q.batch + head * of_q.head + query * of_q.row;
            let key_start =
                |key: usize| batch * of_k.batch + head / (heads / key_heads) * of_k.head + key * of_k.row;
            let all = self.keys_of(batch);
            let seen = if self.is_causal { (all + query + 1).saturating_sub(queries) } else { all };
            let dot = |key: usize| {
                (0..width)
                    .map(|i| q[start + i].cast::<f64>() * k[key_start(key) + i].cast::<f64>())
                    .sum::<f64>()
            };
            let scores = Vec::from_iter((0..seen).map(|key| dot(key) / (width as f64).sqrt()));
            let most = scores.iter().copied().fold(f64::MIN, f64::max);
            let weights = Vec::from_iter(scores.iter().map(|score| (score - most).exp()));
            let total = weights.iter().sum::<f64>().max(1.0);
            for i in 0..width {
                let sum: f64 = (0..seen).map(|key| weights[key] * v[key_start(key) + i].cast::<f64>()).sum();
                let (found, expected) = (out[start + i].cast::<f64>(), sum / total);
                assert!(
                    (found - expected).abs() <= tolerance,
                    "{found} for {expected} in row {index} of {self:?}"
                );
            }
        }
        Ok(())
    }
}

fn awkward_sizes(device: &Device) -> Result<()> {
    Case::new((45, 70, 40), 2, [2, 1], true).check::<f32>(device, 2e-6)?;
    Case::new((40, 3, 64), 1, [1, 1], true).check::<f32>(device, 2e-6)?;
    Case::new((3, 0, 8), 1, [1, 1], true).check::<f32>(device, 0.0)?;
    Case::new((0, 5, 8), 1, [1, 1], true).check::<f32>(device, 0.0)?;
    Case::new((3, 5, 8), 1, [0, 0], true).check::<f32>(device, 0.0)?;
    Case { gap: Some(3), ..Case::new((9, 67, 128), 1, [2, 2], false) }.check::<bf16>(device, 8e-3)
}

fn over_a_cache(device: &Device) -> Result<()> {
    let lengths = Some(vec![33, 0, 100]);
    Case { lengths: lengths.clone(), ..Case::new((1, 100, 24), 3, [2, 2], true) }
        .check::<f16>(device, 1e-3)?;
    Case { lengths, gap: Some(0), ..Case::new((1, 100, 64), 3, [6, 2], true) }.check::<f32>(device, 2e-6)
}

/// Each query has its own slope, so some rows change their base at each step, some now and then, and some never.
/// With 1,600 keys there are parts to join.
fn rising_scores(device: &Device) -> Result<()> {
    Case { rise: 0.25, ..Case::new((20, 400, 8), 1, [1, 1], false) }.check::<f16>(device, 1e-3)?;
    Case { rise: 0.02, ..Case::new((5, 1600, 8), 1, [1, 1], true) }.check::<f16>(device, 1e-3)
}

/// The last key's weight is about 150 times the first's, and comes a step later. The others have none.
fn huge_values(device: &Device) -> Result<()> {
    let huge = bf16::from_f32(2f32.powi(126));
    let mut k = [bf16::from_f32(-200.0); 129];
    k[0] = bf16::ZERO;
    k[128] = bf16::from_f32(5.0);
    let q = device.upload(&[bf16::ONE; 2])?;
    let k = device.upload(&k)?;
    let v = device.upload(&[huge; 129])?;
    let mut out = device.zeros(2)?;
    Attention::new((2, 129, 1)).run(device, &q, &k, &v, &mut out)?;
    for found in out.to_vec()? {
        assert!((found.to_f32() / huge.to_f32() - 1.0).abs() <= 8e-3, "{found} for {huge}");
    }
    Ok(())
}

/// The keys are cut into parts, of which the last is empty.
fn the_checker_finds_nothing(_: &Device) -> Result<()> {
    Case { lengths: Some(vec![70]), ..Case::new((1, 200, 64), 1, [1, 1], true) }
        .check::<f32>(&Device::checker()?, 2e-6)?;
    Case { lengths: Some(vec![97]), ..Case::new((2, 400, 16), 1, [1, 1], true) }
        .check::<f32>(&Device::checker()?, 2e-6)
}

/// On sm_90 these fill wide tiles. With 132 multiprocessors, the causal ones go in pairs and longest first.
fn wide_tiles_of_small_heads(device: &Device) -> Result<()> {
    for (keys, batches, is_causal) in [(129, 15, false), (700, 35, true), (900, 25, true), (300, 8, true)] {
        Case::new((700, keys, 16), batches, [5, 1], is_causal).check::<bf16>(device, 8e-3)?;
    }
    Case { gap: Some(1), ..Case::new((500, 500, 51), 5, [12, 12], true) }.check::<f16>(device, 1e-3)
}

fn wide_tiles_of_large_heads(device: &Device) -> Result<()> {
    for (keys, batches, is_causal) in [(129, 5, false), (700, 11, true), (900, 13, true)] {
        Case::new((700, keys, 72), batches, [4, 1], is_causal).check::<bf16>(device, 8e-3)?;
    }
    Case { gap: Some(1), ..Case::new((250, 250, 127), 5, [12, 12], true) }.check::<f16>(device, 1e-3)
}

fn tall_tiles_of_large_heads(device: &Device) -> Result<()> {
    for (keys, batches, is_causal) in [(129, 31, false), (4100, 22, true), (4200, 21, true)] {
        let case = Case::new((700, keys, 72), batches, [4, 1], is_causal);
        Case { rise: 0.1, ..case }.check::<bf16>(device, 8e-3)?;
    }
    let lengths = Some(vec![4100, 1, 0, 256, 611]);
    Case { lengths, ..Case::new((250, 4100, 128), 5, [48, 1], true) }.check::<bf16>(device, 8e-3)?;
    Case { gap: Some(1), ..Case::new((250, 250, 127), 10, [24, 12], false) }.check::<f16>(device, 1e-3)
}

fn narrow_tiles(device: &Device) -> Result<()> {
    for (width, is_causal) in [(64, false), (128, true)] {
        for (queries, keys) in [(130, 130), (5, 9000)] {
            Case::new((queries, keys, width), 1, [8, 2], is_causal).check::<bf16>(device, 8e-3)?;
        }
    }
    Case::new((200, 300, 128), 2, [3, 3], true).check::<f32>(device, 3e-6)
}

fn steps_over_a_cache(device: &Device) -> Result<()> {
    for room in [700, 4000] {
        let lengths = Some(vec![room, 1, 0, 256, 611]);
        let case = Case { lengths, gap: Some(0), ..Case::new((1, room as usize, 128), 5, [16, 2], true) };
        case.check::<bf16>(device, 8e-3)?;
        Case { heads: [2, 2], ..case }.check::<bf16>(device, 8e-3)?;
    }
    Ok(())
}

fn prompts_over_a_cache(device: &Device) -> Result<()> {
    [(16, 48), (72, 24)].into_iter().try_for_each(|(width, heads)| {
        let lengths = Some(vec![700, 1, 0, 256, 611]);
        let case = Case::new((250, 700, width), 5, [heads, 2], true);
        Case { lengths, gap: Some(0), ..case }.check::<bf16>(device, 8e-3)
    })
}

/// A fused multiply-add in the exponent would overflow the weights.
fn huge_scores(device: &Device) -> Result<()> {
    Case { size: 60_000.0, ..Case::new((300, 300, 64), 4, [8, 8], true) }.check::<f16>(device, 1e-3)
}

fn a_graph_follows_the_lengths(device: &Device) -> Result<()> {
    let keys = 5000;
    let (q, k, mut out) = (device.zeros::<f32>(1)?, device.zeros(keys)?, device.zeros(1)?);
    let v = device.upload(&Vec::from_iter((0..keys).map(|key| key as f32)))?;
    let mut lengths = device.zeros(1)?;
    let graph =
        device.record(|on| Attention::new((1, keys, 1)).decode(on, &q, &k, &v, &lengths, &mut out))?;
    for length in [1, 4097, 33] {
        lengths.fill(device, length)?;
        graph.replay()?;
        assert!((out.to_vec()?[0] - (length - 1) as f32 / 2.0).abs() < 1e-2);
    }
    Ok(())
}

/// At this size a team of the kernel for one query has a spare lane.
fn a_key_of_minus_infinity_is_hidden(device: &Device) -> Result<()> {
    let q = device.upload(&[1.0; 24])?;
    let k = device.upload([[1.0; 24], [f32::NEG_INFINITY; 24]].as_flattened())?;
    let v = device.upload([[3.0; 24], [5.0; 24]].as_flattened())?;
    let mut out = device.zeros(24)?;
    Attention::new((1, 2, 24)).run(device, &q, &k, &v, &mut out)?;
    assert_eq!(out.to_vec()?, [3.0; 24]);
    Ok(())
}

fn bad_input_is_refused(device: &Device) -> Result<()> {
    let (x, mut out) = (device.zeros::<f32>(64)?, device.zeros(64)?);
    let base = Attention::new((2, 2, 16)).heads(2);
    let strides = |row| HeadStrides { batch: 0, head: 32, row };
    let cases = [
        (Attention::new((1, 1, 129)), "at most 128"),
        (base.key_heads(0), "2 heads cannot share 0"),
        (base.key_heads(1), "`k` has 64 elements"),
        (base.scale(-1.0), "positive"),
        (base.scale(f32::NAN), "positive"),
        (base.batches(usize::MAX), "at most"),
        (base.strides(strides(16), strides(16), strides(17), strides(16)), "`v` has 64 elements, too few"),
        (base.strides(strides(16), strides(16), strides(16), strides(8)), "overlap"),
    ];
    for (attention, cause) in cases {
        let error = attention.run(device, &x, &x, &x, &mut out).expect_err(cause).to_string();
        assert!(error.contains(cause), "{error}");
    }
    base.decode(device, &x, &x, &x, &device.upload(&[3])?, &mut out)?;
    let error = device.synchronize().expect_err("the length is too great").to_string();
    assert!(error.contains("a length of 3 is past the cache's 2 rows"), "{error}");
    Ok(())
}
