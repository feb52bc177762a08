//! Chooses the tiles and the grid for a problem, and launches it.

use half::{bf16, f16};
use terrane::Result;
use terrane::prelude::*;
use terrane::tile::{Element, Factor};

use super::kernel::attend;
use super::single::{self, Teams};
use super::work::{Options, Order, Work};
use super::{Tensor, parts};

pub const MOST_HEAD_SIZE: usize = 128;

/// A part of the keys has at least this many steps, or joining the parts would cost more than they gain.
const LEAST_PART_STEPS: usize = 4;

/// Fewer parts than this do not pay for the second kernel.
const LEAST_PARTS: usize = 3;

/// With fewer keys, causal tiles of 256 queries and large heads lose more on hidden keys than they gain.
const LEAST_TALL_KEYS: usize = 4096;

/// Operands that have been checked against their slices.
pub struct Problem<'a, T> {
    pub(super) inputs: [&'a DeviceSlice<T>; 3],
    pub(super) lengths: Option<&'a DeviceSlice<u32>>,
    pub(super) q: Tensor,
    pub(super) k: Tensor,
    pub(super) v: Tensor,
    pub(super) out: Tensor,
    pub(super) is_causal: bool,
    pub(super) scale: f32,
}

/// Where a kernel writes. With parts, each is a head of its own, and each of its rows has statistics.
pub struct Output<'a, O> {
    pub(super) tensor: Tensor,
    pub(super) elements: &'a mut DeviceSlice<O>,
    pub(super) statistics: &'a mut DeviceSlice<[f32; 2]>,
}

/// What [`Attention`](super::Attention) takes: `f32`, and the half crate's `f16` and `bf16`.
pub trait AttentionElement: Scalar + Sealed {}

pub trait Sealed: Sized {
    fn __attend(on: &Stream, problem: &Problem<'_, Self>, out: &mut DeviceSlice<Self>) -> Result<()>;
}

impl AttentionElement for f32 {}

impl Sealed for f32 {
    fn __attend(on: &Stream, problem: &Problem<'_, Self>, out: &mut DeviceSlice<Self>) -> Result<()> {
        let problem = &problem.with_heads_as_rows();
        if problem.has_single_queries() {
            single_queries(on, problem, out)
        } else if problem.head_size() <= 64 {
            narrow::<_, 32, 32, 64>(on, problem, out)
        } else {
            narrow::<_, 32, 32, 128>(on, problem, out)
        }
    }
}

macro_rules! halves {
    ($($half:ty)*) => {$(
        impl AttentionElement for $half {}

        impl Sealed for $half {
            fn __attend(on: &Stream, problem: &Problem<'_, Self>, out: &mut DeviceSlice<Self>) -> Result<()> {
                attend_halves(on, &problem.with_heads_as_rows(), out)
            }
        }
    )*};
}
halves!(f16 bf16);

fn attend_halves<T: Factor<Sum = f32> + Scalar>(
    on: &Stream,
    problem: &Problem<'_, T>,
    out: &mut DeviceSlice<T>,
) -> Result<()> {
    let is_small = problem.head_size() <= 64;
    if problem.has_single_queries() {
        single_queries(on, problem, out)
    } else if is_small && problem.fills(&on.device(), 256) {
        launch::<T, T, 256, 128, 64>(on, problem, 1, Output::whole(problem, out, &mut on.zeros(0)?))
    } else if is_small {
        narrow::<T, 64, 128, 64>(on, problem, out)
    } else if problem.suits_tall_tiles() && problem.fills(&on.device(), 256) {
        launch::<T, T, 256, 64, 128>(on, problem, 1, Output::whole(problem, out, &mut on.zeros(0)?))
    } else if problem.fills(&on.device(), 128) {
        launch::<T, T, 128, 128, 128>(on, problem, 1, Output::whole(problem, out, &mut on.zeros(0)?))
    } else {
        narrow::<T, 64, 64, 128>(on, problem, out)
    }
}

impl<'a, T> Output<'a, T> {
    fn whole(
        problem: &Problem<'_, T>,
        elements: &'a mut DeviceSlice<T>,
        none: &'a mut DeviceSlice<[f32; 2]>,
    ) -> Self {
        Self { tensor: problem.out, elements, statistics: none }
    }
}

impl<T> Problem<'_, T> {
    fn head_size(&self) -> usize {
        self.q.shape[3]
    }

    fn queries(&self) -> usize {
        self.q.shape[2]
    }

    fn keys(&self) -> usize {
        self.k.shape[2]
    }

    /// The heads that share their keys.
    fn group(&self) -> usize {
        self.q.shape[1] / self.k.shape[1].max(1)
    }

    /// The tiles of so many queries, in all heads.
    fn tiles(&self, rows: usize) -> usize {
        let [batches, heads, queries, _] = self.q.shape;
        if self.q.shape.contains(&0) { 0 } else { batches * heads * queries.div_ceil(rows) }
    }

    /// Whether wide tiles of so many rows, one on each multiprocessor of an sm_90, are two thirds full on average.
    fn fills(&self, device: &Device, rows: usize) -> bool {
        let device = device.properties();
        let room = self.tiles(rows).next_multiple_of(device.multiprocessors) * rows;
        device.capability == Some((9, 0)) && 3 * self.tiles(1) > 2 * room
    }

    fn suits_tall_tiles(&self) -> bool {
        !self.is_causal || self.keys() >= LEAST_TALL_KEYS
    }

    /// What makes a score an exponent of two.
    pub(super) fn binary_scale(&self) -> f32 {
        self.scale * std::f32::consts::LOG2_E
    }

    fn has_single_queries(&self) -> bool {
        let strides = [self.q, self.k, self.v, self.out]
            .map(|Tensor { strides, .. }| strides.batch | strides.head | strides.row);
        let has_whole_runs =
            strides.into_iter().chain([self.head_size()]).all(|size| size.is_multiple_of(single::RUN));
        self.queries() == 1 && self.keys() > 0 && self.tiles(1) > 0 && has_whole_runs
    }

    /// With one query, the heads of a group become the rows of one tile, so that their keys are read once.
    fn with_heads_as_rows(&self) -> Self {
        if self.queries() != 1 || self.group() == 0 {
            return Self { ..*self };
        }
        let [q, out] = [self.q, self.out].map(|tensor| tensor.heads_as_rows(self.group()));
        Self { q, out, is_causal: false, ..*self }
    }
}

/// Into how many parts to cut the keys, of which a block takes `step` at once, so that the blocks fill the device.
fn count_parts<T>(on: &Stream, problem: &Problem<'_, T>, blocks: usize, step: usize) -> usize {
    let device = on.device();
    // The checker is there to check what a GPU would run.
    let multiprocessors = if device.is_checker() { 8 } else { device.properties().multiprocessors };
    let parts = (2 * multiprocessors).checked_div(blocks).unwrap_or(1).min(problem.keys() / step);
    if parts < LEAST_PARTS { 1 } else { parts }
}

/// Calls `whole` if there is one part. Otherwise it calls `in_parts` with scratch memory, and joins the results.
fn with_output<T: Scalar>(
    on: &Stream,
    problem: &Problem<'_, T>,
    parts: usize,
    out: &mut DeviceSlice<T>,
    whole: impl FnOnce(Output<'_, T>) -> Result<()>,
    in_parts: impl FnOnce(Output<'_, f32>) -> Result<()>,
) -> Result<()> {
    if parts == 1 {
        return whole(Output::whole(problem, out, &mut on.zeros(0)?));
    }
    let [batches, heads, rows, columns] = problem.out.shape;
    let all_rows = batches * heads * parts * rows;
    // SAFETY: the first kernel writes each element, and only the second reads them.
    let (mut results, mut statistics) =
        unsafe { (Buffer::uninit(on, all_rows * columns)?, Buffer::uninit(on, all_rows)?) };
    let tensor = Tensor::dense([batches, heads * parts, rows, columns]);
    in_parts(Output { tensor, elements: &mut results, statistics: &mut statistics })?;
    parts::join(on, problem.binary_scale(), &results, &statistics, problem.out, out)
}

fn single_queries<T: Scalar>(on: &Stream, problem: &Problem<'_, T>, out: &mut DeviceSlice<T>) -> Result<()> {
    // Wide blocks end soonest. Many narrow ones keep more loads in flight, and on a CPU each thread costs time.
    let is_sparse = on.device().is_gpu() && problem.tiles(1) <= on.device().properties().multiprocessors;
    let teams = Teams::new(problem.head_size(), if is_sparse { 1024 / size_of::<T>() } else { 64 });
    let parts = count_parts(on, problem, problem.tiles(1), teams.keys());
    let whole = |output: Output<'_, T>| single::launch(on, problem, teams, 1, output);
    with_output(on, problem, parts, out, whole, |output| single::launch(on, problem, teams, parts, output))
}

/// With small tiles, which suit few queries and any GPU.
fn narrow<T: Factor<Sum = f32> + Scalar, const R: usize, const K: usize, const D: usize>(
    on: &Stream,
    problem: &Problem<'_, T>,
    out: &mut DeviceSlice<T>,
) -> Result<()> {
    let parts = count_parts(on, problem, problem.tiles(R), LEAST_PART_STEPS * K);
    let whole = |output: Output<'_, T>| launch::<T, T, R, K, D>(on, problem, 1, output);
    with_output(on, problem, parts, out, whole, |output| {
        launch::<T, f32, R, K, D>(on, problem, parts, output)
    })
}

fn launch<T: Factor<Sum = f32> + Scalar, O: Element, const R: usize, const K: usize, const D: usize>(
    on: &Stream,
    problem: &Problem<'_, T>,
    parts: usize,
    Output { tensor, elements: out, statistics }: Output<'_, O>,
) -> Result<()> {
    let items = problem.tiles(R) * parts;
    // Several narrow blocks share a multiprocessor, and hide each other's starts.
    let blocks = if R > 64 { items.min(on.device().properties().multiprocessors) } else { items };
    let pairs = items.div_ceil(2);
    let order = if !problem.is_causal || blocks == items {
        Order::ByHead
    } else if 16 * pairs >= 15 * pairs.next_multiple_of(blocks) && pairs >= blocks {
        Order::InPairs
    } else {
        Order::LongestFirst
    };
    // Wide tiles take all the shared memory. With no stage of their own, queries stay in registers.
    let (query_stages, stages) = match (R, D) {
        (256, 64) => (2, 4),
        (256, _) => (1, 4),
        (128, _) => (0, 3),
        _ => (1, 2),
    };
    let work = Work {
        items: items as u32,
        heads: problem.q.shape[1] as u32,
        all_heads: problem.q.shape[0].wrapping_mul(problem.q.shape[1]) as u32,
        group: problem.group() as u32,
        queries: problem.queries() as u32,
        keys: problem.keys() as u32,
        tiles: problem.queries().div_ceil(R) as u32,
        parts: parts as u32,
        order,
    };
    let options = Options {
        is_causal: problem.is_causal,
        has_lengths: problem.lengths.is_some(),
        has_parts: parts > 1,
        has_large_values: T::MAX.cast::<f32>() > f16::MAX.to_f32(),
        stages,
        query_stages,
    };
    let no_lengths = on.zeros(0)?;
    let [q, k, v] = problem.inputs;
    attend::launch::<T, O, R, K, D>(
        on,
        Grid::new(blocks, 2 * R),
        options,
        work,
        problem.binary_scale(),
        problem.q.layout().of(q)?,
        problem.k.layout().of(k)?,
        problem.v.layout().of(v)?,
        problem.lengths.unwrap_or(&no_lengths),
        tensor.layout().of_mut(out)?,
        statistics,
    )
}
