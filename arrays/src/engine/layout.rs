//! Lays a group's indices out for the device: the order of its axes, and the share of each thread.

use super::group::{Group, Source};
use crate::kernel::{LANES, RUN, Stride, THREADS, TILE, Team, Walk};
use crate::op::{ArrayId, Counter, Dims};
use terrane::Device;

/// Above this weight a thread takes one element at a time, since the kernel is not waiting for memory.
const MOST_UNROLLED_WEIGHT: usize = 64;
/// A CPU's threads are loops, so a block needs only enough of them to be worth scheduling.
const CPU_THREADS: usize = 8;
/// Enough warps to fill a large GPU twice.
const ENOUGH_WARPS: usize = 1 << 14;

/// The places that a load, a store or a counter visits.
pub struct Access {
    /// `None` for a counter.
    pub array: Option<ArrayId>,
    pub places: Counter,
}

pub struct Layout {
    /// The lengths of the axes, which are as few as the accesses allow.
    pub axes: Dims,
    /// Those of the nodes, in order, and then those of the stores.
    pub accesses: Vec<Access>,
    pub walk: Walk,
    /// The elements of each fold's result, those that are reduced into one, and those in a part of that.
    pub results: usize,
    pub reduced: usize,
    pub part_len: usize,
}

impl Layout {
    /// `others` are the kernel's groups, this one among them.
    pub fn new(group: &Group, others: &[Group], device: &Device) -> Self {
        let of_nodes = group.nodes.iter().filter_map(|node| match &node.source {
            Source::Load(view) => Some(Access { array: Some(view.array), places: view.places() }),
            Source::Count(counter) => Some(Access { array: None, places: counter.clone() }),
            _ => None,
        });
        let of_stores =
            group.stores.iter().map(|(view, _)| Access { array: Some(view.array), places: view.places() });
        let accesses: Vec<Access> = of_nodes.chain(of_stores).collect();

        // The access that is to move through memory in order: a store, or else a load that is not broadcast.
        let moving: Dims = (0..group.shape.len()).filter(|&axis| group.shape[axis] != 1).collect();
        let is_full = |access: &&Access| {
            access.array.is_some() && moving.iter().all(|&axis| access.places.steps[axis] != 0)
        };
        let leader = accesses.iter().rev().find(is_full).map(|access| access.places.steps.clone());
        let step = |axis: usize| leader.as_ref().map_or(0, |steps| steps[axis].unsigned_abs());
        let fastest = moving.iter().copied().rev().min_by_key(|&axis| step(axis));

        let is_reduced = |axis: &usize| group.folds.is_empty() || group.axis.is_none_or(|only| only == *axis);
        let (mut free, kept): (Dims, Dims) = moving.iter().copied().partition(is_reduced);
        free.sort_by_key(|&axis| std::cmp::Reverse(step(axis)));
        let is_gpu = is_gpu_like(device);
        let is_light = others.iter().all(|group| group.weight() <= MOST_UNROLLED_WEIGHT);
        let (lanes, is_alone) = (if is_light { LANES } else { 1 }, others.len() == 1);
        let is_tiled = is_gpu
            && is_light
            && is_alone
            && group.folds.is_empty()
            && order_for_tiles(&mut free, &group.shape, &accesses);
        let size = |axes: &Dims| axes.iter().map(|&axis| group.shape[axis]).product();
        let (results, reduced) = (size(&kept), size(&free));
        let mut layout =
            Self { axes: Dims::new(), accesses, walk: Walk::Runs, results, reduced, part_len: 0 };
        let kept = layout.merge(&group.shape, &kept, &free);

        if group.folds.is_empty() {
            // Groups share what they read only if a block takes the same count of elements in each.
            let wide = layout.wide(group, lanes).filter(|&wide| is_alone || wide == Walk::Wide(lanes));
            layout.walk = match (is_gpu, is_tiled) {
                (false, _) => Walk::Runs,
                (true, true) => Walk::Tiles,
                (true, false) => wide.unwrap_or(Walk::Spread(lanes)),
            };
            return layout;
        }
        let is_along_memory = kept == 0 || fastest.as_ref().is_some_and(is_reduced);
        let wants_warp = kept == 0 || (reduced >= 32 && (is_along_memory || results < 32));
        let team = if is_gpu && wants_warp { Team::Warp } else { Team::Thread };
        layout.walk = Walk::Reduce { kept, team, lanes };
        // Short parts keep rounding errors small, and a column's cache lines until its neighbours use them.
        layout.part_len = match team {
            Team::Warp => (results * reduced / ENOUGH_WARPS).next_power_of_two().clamp(1 << 10, 1 << 16),
            Team::Thread if is_along_memory => 1 << 10,
            Team::Thread => 64,
        };
        layout
    }

    /// Takes the axes in this order, and joins neighbours that every access crosses as one. Gives how many
    /// `kept` became. At least one axis follows those.
    fn merge(&mut self, shape: &[usize], kept: &[usize], free: &[usize]) -> usize {
        let are_one = |&outer: &usize, &inner: &usize| {
            let joins = |steps: &[isize]| steps[outer] == steps[inner].wrapping_mul(shape[inner] as isize);
            self.accesses.iter().all(|access| joins(&access.places.steps))
        };
        let mut runs: Dims<&[usize]> = kept.chunk_by(are_one).collect();
        let kept = runs.len();
        runs.extend(free.chunk_by(are_one));
        runs.extend(free.is_empty().then_some(free));
        self.axes = runs.iter().map(|run| run.iter().map(|&axis| shape[axis]).product()).collect();
        for Access { places, .. } in &mut self.accesses {
            places.steps = runs.iter().map(|run| run.last().map_or(1, |&axis| places.steps[axis])).collect();
        }
        kept
    }

    /// A walk with accesses of up to 16 bytes, if all are contiguous and aligned.
    fn wide(&self, group: &Group, lanes: usize) -> Option<Walk> {
        let loaded =
            group.nodes.iter().filter(|node| matches!(node.source, Source::Load(_))).map(|node| node.dtype);
        let widest =
            loaded.chain(group.stores.iter().map(|(view, _)| view.dtype)).map(|dtype| dtype.size()).max()?;
        let lanes = lanes.min(16 / widest);
        let suits = |Access { array, places }: &Access| match places.steps[..] {
            [0] => true,
            [1] => places.start.is_multiple_of(lanes),
            [_] => array.is_none(),
            _ => false,
        };
        (lanes > 1 && self.accesses.iter().all(suits)).then_some(Walk::Wide(lanes))
    }

    pub fn len(&self) -> usize {
        self.results * self.reduced
    }

    /// How many partial results make one.
    pub fn parts(&self) -> usize {
        self.reduced.div_ceil(self.part_len.max(1)).max(1)
    }

    /// The runs in a row, and in all.
    pub fn runs(&self) -> (usize, usize) {
        let columns = self.axes[self.axes.len() - 1];
        (columns.div_ceil(RUN), self.len() / columns * columns.div_ceil(RUN))
    }

    /// The tiles along the last axis, and along the one before.
    pub fn tiles(&self) -> [usize; 2] {
        [1, 2].map(|back| self.axes[self.axes.len() - back].div_ceil(TILE))
    }

    /// The threads that it needs, and those in a block.
    pub fn threads(&self, device: &Device) -> (usize, usize) {
        match self.walk {
            Walk::Wide(lanes) | Walk::Spread(lanes) => {
                (self.len().div_ceil(lanes * THREADS) * THREADS, THREADS)
            }
            Walk::Tiles => {
                let planes = &self.axes[..self.axes.len() - 2];
                (planes.iter().chain(&self.tiles()).product::<usize>() * THREADS, THREADS)
            }
            Walk::Runs => (self.runs().1, CPU_THREADS),
            Walk::Reduce { team: Team::Warp, .. } => (self.results * self.parts() * 32, THREADS),
            Walk::Reduce { .. } => (self.results * self.parts(), if device.is_gpu() { THREADS } else { 32 }),
        }
    }

    /// Whether an access stays within `len` elements.
    pub fn fits(&self, places: &Counter, len: usize) -> bool {
        let reaches =
            places.steps.iter().zip(&self.axes).map(|(&step, &len)| step as i128 * (len as i128 - 1));
        let start = places.start as i128;
        let (low, high) =
            reaches.fold((start, start), |(low, high), reach| (low + reach.min(0), high + reach.max(0)));
        self.len() == 0 || (low >= 0 && high < len as i128)
    }
}

/// If a load is contiguous along another long axis than the last of `order`, puts that one next to last.
/// The two are never merged, since the load crosses the outer one in the shorter steps.
fn order_for_tiles(order: &mut Dims, shape: &[usize], accesses: &[Access]) -> bool {
    let is_long = |axis: usize| shape[axis] >= TILE / 2;
    let Some((&last, outer)) = order.split_last().filter(|(last, _)| is_long(**last)) else { return false };
    let crosses = |axis: usize, Access { array, places }: &Access| {
        array.is_some() && places.steps[axis].abs() == 1 && places.steps[last].abs() > 1
    };
    let found =
        outer.iter().position(|&axis| is_long(axis) && accesses.iter().any(|access| crosses(axis, access)));
    let end = outer.len();
    found.map(|at| order[at..end].rotate_left(1)).is_some()
}

/// The checker runs what a GPU would.
pub fn is_gpu_like(device: &Device) -> bool {
    device.is_gpu() || device.is_checker()
}

pub fn strides(places: &Counter) -> Dims<Stride> {
    let stride = |step: &isize| match step {
        0 => Stride::Zero,
        1 => Stride::One,
        _ => Stride::Any,
    };
    places.steps.iter().map(stride).collect()
}
