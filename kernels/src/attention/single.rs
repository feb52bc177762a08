//! The kernel for one query of each head, with keys of its own. Each key is used once, so tensor cores have nothing to
//! gain, and what counts is that all the loads are soon in flight.
//!
//! A few neighbouring lanes share each key and its value. Each such *team* keeps a softmax of its own keys, and the block
//! joins those at the end.

use terrane::Result;
use terrane::fast::exp2;
use terrane::prelude::*;

use super::plan::{Output, Problem};
use super::{HeadStrides, Tensor};

/// The elements of a head that one lane holds.
pub const RUN: usize = 8;

/// The keys that a team loads at once.
const KEYS: usize = 8;

/// How the block's threads are arranged.
#[derive(Clone, Copy, DeviceType)]
pub struct Teams {
    /// The lanes of each, a power of two.
    lanes: usize,
    threads: usize,
}

impl Teams {
    pub fn new(head_size: usize, threads: usize) -> Self {
        Self { lanes: head_size.div_ceil(RUN).next_power_of_two(), threads }
    }
}

#[device]
impl Teams {
    /// The keys that the block takes in one step.
    pub fn keys(self) -> usize {
        self.threads / self.lanes * KEYS
    }
}

/// Values that are weighted relative to the greatest of their scores.
#[derive(Clone, Copy, DeviceType)]
struct Weighted {
    most: f32,
    total: f32,
    sums: [f32; RUN],
}

#[device]
impl Weighted {
    /// The same, relative to a score that is no less.
    fn relative_to(self, most: f32, scale: f32) -> Self {
        let factor = exp2((self.most - base(most)) * scale);
        Weighted { most, total: self.total * factor, sums: self.sums.map(|sum| sum * factor) }
    }
}

/// What scores are measured from. With no key so far, their weights are then zero and not NaN.
#[device]
fn base(most: f32) -> f32 {
    if most == f32::NEG_INFINITY { 0.0 } else { most }
}

/// The head's size, and each stride, is a multiple of [`RUN`].
pub fn launch<T: Scalar, O: Scalar>(
    on: &Stream,
    problem: &Problem<'_, T>,
    teams: Teams,
    parts: usize,
    output: Output<'_, O>,
) -> Result<()> {
    let [batches, heads, _, size] = problem.q.shape;
    let no_lengths = on.zeros(0)?;
    let [q, k, v] = problem.inputs;
    attend_one::launch(
        on,
        Grid::new((batches * heads, parts), teams.threads),
        teams,
        size,
        [problem.q, problem.k, problem.v, output.tensor].map(in_runs),
        (heads, problem.k.shape[2], problem.binary_scale()),
        q,
        k,
        v,
        problem.lengths.unwrap_or(&no_lengths),
        output.elements,
        output.statistics,
    )
}

/// Its strides, counted in runs. The kernel's indices are then seen to be aligned.
fn in_runs(tensor: Tensor) -> HeadStrides {
    let HeadStrides { batch, head, row } = tensor.strides;
    HeadStrides { batch: batch / RUN, head: head / RUN, row: row / RUN }
}

/// A block for each head along x, and for each part of its keys along y.
#[kernel]
#[allow(clippy::too_many_arguments, reason = "they are attention's")]
fn attend_one<T: Scalar, O: Scalar>(
    #[comptime] teams: Teams,
    #[comptime] size: usize,
    strides: [HeadStrides; 4],
    (heads, room, scale): (usize, usize, f32),
    q: &[T],
    k: &[T],
    v: &[T],
    lengths: &[u32],
    out: &mut [O],
    statistics: &mut [[f32; 2]],
) {
    let batch = block_idx().x / heads;
    let head = block_idx().x % heads;
    let length = if lengths.is_empty() { room } else { lengths[batch] as usize };
    assert!(length <= room, "attention: a length of {length} is past the cache's {room} rows");
    // Spare lanes read the head's last run again, and leave it out of the scores.
    let run = thread_idx().x % teams.lanes;
    let column = run * RUN;
    let load = |tensor: &[T], strides: HeadStrides, row: usize| -> [T; RUN] {
        wide::load(
            tensor,
            RUN * (batch * strides.batch + head * strides.head + row * strides.row + run.min(size / RUN - 1)),
        )
    };
    let query = load(q, strides[0], 0).map(|element| element.cast::<f32>());

    let last = length.saturating_sub(1).min(room - 1);
    let mut own = Weighted { most: f32::NEG_INFINITY, total: 0.0, sums: [0.0; RUN] };
    #[unroll(1)]
    for first in (block_idx().y * teams.keys()..length).step_by(grid_dim().y * teams.keys()) {
        let row = |index: usize| first + index * (teams.threads / teams.lanes) + thread_idx().x / teams.lanes;
        let keys: [[T; RUN]; KEYS] = std::array::from_fn(|index| load(k, strides[1], row(index).min(last)));
        let values: [[T; RUN]; KEYS] = std::array::from_fn(|index| load(v, strides[2], row(index).min(last)));
        let scores: [f32; KEYS] = std::array::from_fn(|index| {
            let score =
                across(if column < size { dot(query, keys[index]) } else { 0.0 }, 1, teams.lanes, |a, b| {
                    a + b
                });
            if row(index) < length { score } else { f32::NEG_INFINITY }
        });
        own = own.relative_to(scores.into_iter().fold(own.most, |a, b| a.max(b)), scale);
        #[unroll]
        for index in 0..KEYS {
            let weight = exp2((scores[index] - base(own.most)) * scale);
            own.total += weight;
            own.sums = std::array::from_fn(|element| {
                weight.mul_add(values[index][element].cast(), own.sums[element])
            });
        }
    }

    let Some(all) = join(teams, own, scale) else { return };
    let head = head * grid_dim().y + block_idx().y;
    if column < size {
        let results = all.sums.map(|sum| if all.total == 0.0 { O::ZERO } else { (sum / all.total).cast() });
        wide::store(out, RUN * (batch * strides[3].batch + head * strides[3].head + run), results);
    }
    if column == 0 && !statistics.is_empty() {
        statistics[block_idx().x * grid_dim().y + block_idx().y] = [all.most, all.total];
    }
}

#[device]
fn dot<T: Scalar>(query: [f32; RUN], key: [T; RUN]) -> f32 {
    let mut sum = 0.0;
    #[unroll]
    for element in 0..RUN {
        sum = query[element].mul_add(key[element].cast(), sum);
    }
    sum
}

/// Combines the values of the lanes that are `least`, twice that, and so on apart, below `limit`.
#[device]
fn across(mut value: f32, least: usize, limit: usize, combine: impl Fn(f32, f32) -> f32) -> f32 {
    #[unroll]
    for bit in 0..warp::SIZE.ilog2() {
        if (least..limit).contains(&(1 << bit)) {
            value = combine(value, warp::shuffle_xor(value, 1 << bit));
        }
    }
    value
}

/// Joins a warp's teams.
#[device]
fn join_in_warp(teams: Teams, own: Weighted, scale: f32) -> Weighted {
    let own = own.relative_to(across(own.most, teams.lanes, warp::SIZE, |a, b| a.max(b)), scale);
    let add_up = |value: f32| across(value, teams.lanes, warp::SIZE, |a, b| a + b);
    Weighted { most: own.most, total: add_up(own.total), sums: own.sums.map(add_up) }
}

/// Gives the first team the results of all.
#[device]
fn join(teams: Teams, own: Weighted, scale: f32) -> Option<Weighted> {
    let warps = teams.threads / warp::SIZE;
    let of_warps = shared_slice::<Weighted>(warps * teams.lanes);
    let of_warp = join_in_warp(teams, own, scale);
    if warp::lane() < teams.lanes {
        of_warps[warp::index() * teams.lanes + warp::lane()] = of_warp;
    }
    sync_threads();
    if warp::index() > 0 {
        return None;
    }
    let mut own = Weighted { most: f32::NEG_INFINITY, total: 0.0, sums: [0.0; RUN] };
    #[unroll]
    for round in 0..of_warps.len().div_ceil(warp::SIZE) {
        if let Some(other) = of_warps.get(round * warp::SIZE + warp::lane()) {
            let most = own.most.max(other.most);
            let [a, b] = [own, *other].map(|part| part.relative_to(most, scale));
            own = Weighted {
                most,
                total: a.total + b.total,
                sums: std::array::from_fn(|i| a.sums[i] + b.sums[i]),
            };
        }
    }
    let all = join_in_warp(teams, own, scale);
    (warp::lane() < teams.lanes).then_some(all)
}
