//! Which rows each rank computes and reads, worked out from a batch's last task to its first.
//!
//! An elementwise result is computed wherever it is read nearby, and a temporary only there. So a stencil's
//! temporaries never travel and still fuse: only the halos of its stored inputs do.

use super::pending::{Batch, Kind, Task};
use super::split::{Part, Rows, bytes, covers, hull, split, walker};
use crate::op::{ArrayId, View, owned};
use rustc_hash::FxHashMap;

/// A halo may be this many rows deep, or an eighth of a rank's share if that is more.
const HALO_ROWS: usize = 4;

/// A rank that reads all of an array up to this size keeps its copy until the array is written.
pub const SMALL_BYTES: usize = 1 << 20;

/// How the ranks share a task.
pub struct Division {
    /// Of the target.
    pub part: Part,
    /// For each source.
    pub reads: Vec<Reading>,
}

pub struct Reading {
    pub part: Part,
    /// Whether each rank should hold the rows that it reads beside its own. If not, it fetches just the
    /// elements, into a temporary.
    pub is_near: bool,
}

pub struct Demand {
    /// For each task.
    pub divisions: Vec<Division>,
    /// For each array that the batch names, the rows that each rank needs room for.
    pub room: FxHashMap<ArrayId, Vec<Rows>>,
}

impl Demand {
    pub fn of(batch: &Batch, ranks: usize) -> Self {
        let mut demand = Self { divisions: Vec::new(), room: FxHashMap::default() };
        for task in batch.tasks.iter().rev() {
            let Task { target, kind, .. } = task;
            let is_temporary = matches!(kind, Kind::Map(_)) && batch.freed.contains(&target.array);
            let room = demand.widen(target, ranks, |rank| {
                if is_temporary { 0..0 } else { owned(&target.base, rank, ranks) }
            });
            let axis = (!target.base.is_empty()).then_some(0);
            let part = match kind {
                Kind::Map(_) => Part { axis, indices: room.to_vec() },
                Kind::Assign => Part::of_owners(target, ranks),
                _ => Part { axis, indices: split(&target.base, ranks) },
            };
            let reads = task.sources().enumerate().map(|(place, source)| {
                let part = source_part(task, &part, place, source);
                let is_near = is_near(source, &part);
                demand.widen(source, ranks, |rank| {
                    if is_near { part.rows(source, rank) } else { owned(&source.base, rank, ranks) }
                });
                Reading { part, is_near }
            });
            let reads = reads.collect();
            demand.divisions.push(Division { part, reads });
        }
        demand.divisions.reverse();
        demand
    }

    fn widen(&mut self, view: &View, ranks: usize, rows: impl Fn(usize) -> Rows) -> &[Rows] {
        let room = self.room.entry(view.array).or_insert_with(|| vec![0..0; ranks]);
        room.iter_mut().enumerate().for_each(|(rank, room)| *room = hull(room, &rows(rank)));
        room
    }
}

/// What each rank reads of a task's source, given what it makes of the target.
fn source_part(task: &Task, made: &Part, place: usize, source: &View) -> Part {
    match task.kind {
        Kind::Matmul if place == 1 => made.undivided(),
        Kind::Fft { .. } if source.axes.len() < 2 => made.undivided(),
        Kind::Map(_) | Kind::Assign | Kind::Matmul | Kind::Fft { .. } => made.clone(),
        Kind::Reduce(_, axis) => {
            Part { axis: made.axis.map(|_| usize::from(axis == Some(0))), ..made.clone() }
        }
        Kind::Partial(..) => {
            let mut part = Part::of_owners(source, made.indices.len());
            if source.base.is_empty() {
                part.indices[1..].fill(0..0);
            }
            Part { axis: part.axis.or(Some(0)), ..part }
        }
        Kind::Reshape => {
            let (from, to) = (row_len(&source.shape()).max(1), row_len(&task.target.base));
            let holding = |rows: &Rows| match rows.len() * to {
                0 => 0..0,
                _ => rows.start * to / from..(rows.end * to).div_ceil(from),
            };
            Part {
                axis: (!source.axes.is_empty()).then_some(0),
                indices: made.indices.iter().map(holding).collect(),
            }
        }
    }
}

/// The elements in a row of an array of this shape.
pub fn row_len(shape: &[usize]) -> usize {
    shape.iter().skip(1).product()
}

fn is_near(view: &View, part: &Part) -> bool {
    let ranks = part.indices.len();
    let rows = view.base.first().copied().unwrap_or(1);
    // Any other division reads a few columns of each row, and a halo has them all.
    let is_shift = part.axis.is_none() || part.axis == walker(view);
    let depth = if is_shift { HALO_ROWS.max(rows / ranks / 8) } else { 0 };
    let is_halo = |rank| {
        let own = owned(&view.base, rank, ranks);
        covers(&(own.start.saturating_sub(depth)..own.end.saturating_add(depth)), &part.rows(view, rank))
    };
    let is_copy = |rank: usize| {
        let is_undivided =
            |axis: usize| view.axes[axis].step == 0 || part.indices[rank].len() == view.axes[axis].len;
        part.indices[rank].is_empty()
            || (part.axis.is_none_or(is_undivided) && part.rows(view, rank) == (0..rows))
    };
    let is_small = || bytes(&View::whole(view.array, view.dtype, &view.base)) <= SMALL_BYTES;
    (0..ranks).all(is_halo) || ((0..ranks).all(is_copy) && is_small())
}
