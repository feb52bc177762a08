//! The operations that wait to be planned, and where a batch of them may be cut.

use super::split::walker;
use crate::op::{ArrayId, Axis, Dims, Function, Operand, Reduction, Site, View};
use rustc_hash::{FxHashMap, FxHashSet};

/// So many operations make a batch, if no result is asked for sooner.
const BATCH: usize = 256;

/// An operation on whole arrays that needs nothing from the host.
pub struct Task {
    pub site: Site,
    pub kind: Kind,
    /// The array that it makes, or the view that it assigns to.
    pub target: View,
    pub operands: Vec<Operand>,
}

pub enum Kind {
    Map(Function),
    Assign,
    /// Along an axis, or all. One that would cross ranks becomes a `Partial`, and a `Reduce` of that.
    Reduce(Reduction, Option<usize>),
    /// Each rank reduces what it owns, along an axis or all, into its one row of the target.
    Partial(Reduction, Option<usize>),
    Reshape,
    Matmul,
    Fft {
        inverse: bool,
    },
}

impl Task {
    pub fn sources(&self) -> impl Iterator<Item = &View> {
        self.operands.iter().filter_map(|operand| match operand {
            Operand::View(view) => Some(view),
            _ => None,
        })
    }

    pub fn arrays(&self) -> impl Iterator<Item = ArrayId> {
        self.sources().chain([&self.target]).map(|view| view.array)
    }
}

/// Tasks to plan together.
pub struct Batch {
    pub tasks: Vec<Task>,
    /// The arrays that no later operation names.
    pub freed: FxHashSet<ArrayId>,
}

#[derive(Default)]
pub struct Pending {
    tasks: Vec<Task>,
    /// Reductions of the ranks' partial results. Each waits until its result is used, so that the partial
    /// reductions of one expression still fuse, and their results travel together.
    combinations: Vec<Task>,
    partials: u64,
    /// Kept apart from the tasks, since ranks may drop their handles in different orders.
    pub dropped: FxHashSet<ArrayId>,
}

impl Pending {
    pub fn is_full(&self) -> bool {
        self.tasks.len() >= BATCH
    }

    pub fn push(&mut self, mut task: Task, ranks: usize) {
        let is_used = |combination: &mut Task| task.arrays().any(|array| array == combination.target.array);
        self.tasks.extend(self.combinations.extract_if(.., is_used));
        match (&task.kind, &mut task.operands[..]) {
            // A rank takes whole indices of the first axis, so that should be one that divides.
            (Kind::Reshape, [Operand::View(source)]) => source.axes.retain(|axis| axis.len != 1),
            (&Kind::Reduce(reduction, axis), [Operand::View(source)]) => {
                let axis = axis.filter(|_| source.axes.len() > 1);
                if axis.is_none() || axis == walker(source) {
                    if walker(source).is_none() {
                        // Gives the ranks that do not hold it an axis to have none of.
                        source.axes.insert(0, Axis::repeat(1));
                    }
                    task.kind = Kind::Partial(reduction, axis);
                    task.target = self.partials_of(task.target, reduction, task.site, ranks);
                }
            }
            _ => {}
        }
        self.tasks.push(task);
    }

    /// An array with a row for each rank's partial result, which will be combined into `target`.
    fn partials_of(&mut self, target: View, reduction: Reduction, site: Site, ranks: usize) -> View {
        // A session counts its arrays up from zero.
        self.partials += 1;
        let shape: Dims = [ranks].iter().chain(&target.base).copied().collect();
        let partials = View::whole(ArrayId(self.partials.wrapping_neg()), target.dtype, &shape);
        self.dropped.insert(partials.array);
        let operands = vec![Operand::View(partials.clone())];
        self.combinations.push(Task { site, kind: Kind::Reduce(reduction, Some(0)), target, operands });
        partials
    }

    /// Takes all the tasks, or else most of them, up to where a cut parts the least. `dropped` are the arrays
    /// that every rank has dropped.
    pub fn take(&mut self, is_all: bool, mut dropped: FxHashSet<ArrayId>) -> Batch {
        self.tasks.append(&mut self.combinations);
        let len = self.tasks.len();
        // An array that is made near the end may have readers that are yet to come.
        let cut = if is_all { len } else { cheapest(&cut_costs(&self.tasks), len / 2, len * 3 / 4) };
        let later = self.tasks.split_off(cut);
        later.iter().flat_map(Task::arrays).for_each(|array| _ = dropped.remove(&array));
        self.dropped.retain(|array| !dropped.contains(array));
        Batch { tasks: std::mem::replace(&mut self.tasks, later), freed: dropped }
    }
}

/// For a cut before each task and after the last, the elements that it would keep from being fused.
pub fn cut_costs(tasks: &[Task]) -> Vec<i128> {
    let mut last_uses = FxHashMap::default();
    let mut costs = vec![0; tasks.len() + 1];
    for (at, task) in tasks.iter().enumerate().rev() {
        if matches!(task.kind, Kind::Map(_))
            && let Some(last) = last_uses.get(&task.target.array)
        {
            costs[at + 1] += task.target.len() as i128;
            costs[last + 1] -= task.target.len() as i128;
        }
        task.arrays().for_each(|array| _ = last_uses.entry(array).or_insert(at));
    }
    (1..costs.len()).for_each(|at| costs[at] += costs[at - 1]);
    costs
}

/// The latest of the cheapest cuts in `first..=last`.
pub fn cheapest(costs: &[i128], first: usize, last: usize) -> usize {
    (first..=last).rev().min_by_key(|&at| costs[at]).unwrap_or(last)
}
