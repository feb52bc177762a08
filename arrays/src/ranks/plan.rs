//! Turns a batch into this rank's operations and exchanges.
//!
//! Where the exchanges fall depends only on the batch, so it is the same on every rank. Each makes the local
//! engine run what it has put off, so it is moved back to where the fewest temporaries are alive.

use super::demand::{Demand, Division, Reading, SMALL_BYTES, row_len};
use super::exchange::Exchange;
use super::pending::{Batch, Kind, Task, cheapest, cut_costs};
use super::shards::{Shard, Shards, rows_of, shape_of, zeros};
use super::split::{Part, Rows, around, bytes, covers, hull, indices_in, narrowed, walker};
use crate::op::{Action, ArrayId, Axis, Counter, Op, Operand, Site, View, owned};
use rustc_hash::FxHashMap;
use std::collections::BTreeMap;

/// What a rank does for a batch.
pub struct Plan {
    /// What prepares the arrays, and then what each task became.
    pub steps: Vec<Vec<Op>>,
    /// What follows some of the steps, and so comes before the task of that index.
    pub exchanges: BTreeMap<usize, Exchange>,
}

struct Planner<'a> {
    shards: &'a mut Shards,
    plan: Plan,
    costs: Vec<i128>,
    /// For each array that the batch has written, the first cut after that.
    written: FxHashMap<ArrayId, usize>,
    /// The task in hand, and the local arrays that only it uses.
    at: usize,
    site: Site,
    scratch: Vec<ArrayId>,
}

impl Plan {
    /// `site` is blamed for what belongs to no task.
    pub fn of(batch: Batch, shards: &mut Shards, site: Site) -> Self {
        let Demand { divisions, room } = Demand::of(&batch, shards.ranks);
        let (rank, costs) = (shards.rank, cut_costs(&batch.tasks));
        let plan = Self { steps: vec![Vec::new()], exchanges: BTreeMap::new() };
        let mut planner =
            Planner { shards, plan, costs, written: FxHashMap::default(), at: 0, site, scratch: Vec::new() };

        let mut last_uses = FxHashMap::default();
        for (at, task) in batch.tasks.iter().enumerate() {
            task.arrays().for_each(|array| _ = last_uses.insert(array, at));
            planner.site = task.site;
            task.sources().for_each(|source| planner.widen(source, &room[&source.array][rank]));
        }
        let mut ends = vec![Vec::new(); batch.tasks.len()];
        for &array in &batch.freed {
            match last_uses.get(&array) {
                Some(&last) => ends[last].push(array),
                None => planner.free(array),
            }
        }
        for (at, ((task, division), ends)) in batch.tasks.into_iter().zip(divisions).zip(ends).enumerate() {
            (planner.at, planner.site) = (at, task.site);
            planner.plan.steps.push(Vec::new());
            let target = task.target.clone();
            planner.task(task, &division);
            planner.widen(&target, &room[&target.array][rank]);
            planner.written.insert(target.array, at + 1);
            std::mem::take(&mut planner.scratch)
                .into_iter()
                .for_each(|array| planner.emit(Action::Free { array }));
            ends.into_iter().for_each(|array| planner.free(array));
        }
        planner.plan
    }

    fn emitter(&mut self, site: Site) -> impl FnMut(Action) {
        move |action| self.steps.last_mut().expect("a plan starts with a step").push(Op { site, action })
    }
}

impl Planner<'_> {
    fn emit(&mut self, action: Action) {
        self.plan.emitter(self.site)(action);
    }

    fn widen(&mut self, array: &View, rows: &Rows) {
        if self.shards.held.contains_key(&array.array) {
            self.shards.widen(array, rows, &mut self.plan.emitter(self.site));
        }
    }

    fn free(&mut self, array: ArrayId) {
        if let Some(shard) = self.shards.held.remove(&array) {
            self.emit(Action::Free { array: shard.local.array });
        }
    }

    fn task(&mut self, task: Task, Division { part, reads }: &Division) {
        let (rank, Task { kind, target, operands, .. }) = (self.shards.rank, task);
        let (own, mut reads) = (&part.indices[rank], reads.iter());
        let operands = operands.into_iter().map(|operand| match operand {
            Operand::View(view) => {
                Operand::View(self.read(&view, reads.next().expect("each source is read")))
            }
            Operand::Counter(Counter { start, steps }) => {
                let skipped = part.axis.map_or(0, |axis| steps[axis] * own.start as isize);
                Operand::Counter(Counter { start: start.wrapping_add_signed(skipped), steps })
            }
            value => value,
        });
        let mut operands: Vec<_> = operands.collect();
        if let Kind::Assign = kind {
            if !own.is_empty() {
                let target = self.shards.localise(&part.view(&target, rank));
                self.emit(Action::Assign { target, source: operands.remove(0) });
            }
            let rows = (0..self.shards.ranks).fold(0..0, |rows, rank| hull(&rows, &part.rows(&target, rank)));
            return self.shards.wrote(&target, &rows);
        }
        let local = self.make(kind, &target, own, operands);
        self.shards
            .held
            .insert(target.array, Shard { window: own.clone(), local, current: part.indices.clone() });
    }

    /// Computes some rows of a new array from local operands.
    fn make(&mut self, kind: Kind, target: &View, rows: &Rows, operands: Vec<Operand>) -> View {
        let shape = shape_of(&target.base, rows);
        let is_partial = matches!(kind, Kind::Partial(..));
        let new = self.shards.fresh(target.dtype, &shape[usize::from(is_partial)..]);
        let mut local = new.clone();
        if is_partial {
            local.axes.insert(0, Axis::repeat(1));
        }
        let source = |place: usize| match &operands[place] {
            Operand::View(view) => view.clone(),
            _ => unreachable!("only elementwise operations take other operands than views"),
        };
        let action = match kind {
            _ if rows.is_empty() || new.len() == 0 => zeros(&new),
            Kind::Map(function) => Action::Map { new, function, operands },
            Kind::Reduce(reduction, axis) | Kind::Partial(reduction, axis) => {
                Action::Reduce { new, reduction, source: source(0), axis }
            }
            Kind::Matmul => Action::Matmul { new, left: source(0), right: source(1) },
            Kind::Fft { inverse } if shape.len() > 1 => Action::Fft { new, source: source(0), inverse },
            Kind::Fft { inverse } => {
                let all = self.temporary(target, &target.base);
                self.emit(Action::Fft { new: all.clone(), source: source(0), inverse });
                Action::Reshape { new, source: rows_of(&all, rows) }
            }
            Kind::Reshape if source(0).len() == new.len() => Action::Reshape { new, source: source(0) },
            Kind::Reshape => {
                let source = source(0);
                let skipped = rows.start * row_len(&target.base) % row_len(&source.shape());
                let flat = self.temporary(target, &[source.len()]);
                self.emit(Action::Reshape { new: flat.clone(), source });
                Action::Reshape { source: rows_of(&flat, &(skipped..skipped + new.len())), new }
            }
            Kind::Assign => unreachable!("an assignment makes no array"),
        };
        self.emit(action);
        local
    }

    fn temporary(&mut self, like: &View, shape: &[usize]) -> View {
        let view = self.shards.fresh(like.dtype, shape);
        self.scratch.push(view.array);
        view
    }

    /// This rank's part of a source, once the elements are here. It means nothing if the part is empty.
    fn read(&mut self, view: &View, Reading { part, is_near }: &Reading) -> View {
        let current = &self.shards.held[&view.array].current;
        let is_here = |rank: usize| covers(&current[rank], &part.rows(view, rank));
        if !(0..self.shards.ranks).all(is_here) {
            if *is_near {
                self.refresh_halos(view, part);
            } else if let Some(fetched) = self.fetch(view, part) {
                return fetched;
            }
        }
        let own = part.view(view, self.shards.rank);
        if part.indices[self.shards.rank].is_empty() && own.len() > 0 {
            own
        } else {
            self.shards.localise(&own)
        }
    }

    /// Where an array travels for the task in hand. What takes little memory joins an earlier exchange.
    fn cut_for(&mut self, array: ArrayId, is_light: bool) -> usize {
        let first = self.written.get(&array).copied().unwrap_or(0);
        let earlier = self.plan.exchanges.range(first..).next_back().filter(|_| is_light);
        earlier.map_or_else(|| cheapest(&self.costs, first, self.at), |(&cut, _)| cut)
    }

    fn refresh_halos(&mut self, view: &View, part: &Part) {
        let cut = self.cut_for(view.array, true);
        let exchange = self.plan.exchanges.entry(cut).or_insert_with(|| Exchange::new(self.site));
        let mut current = self.shards.held[&view.array].current.clone();
        for (rank, current) in current.iter_mut().enumerate() {
            let wanted = hull(current, &part.rows(view, rank));
            for rows in around(&wanted, current).iter().filter(|rows| !rows.is_empty()) {
                let halo = rows_of(view, rows);
                exchange.ship(self.shards, &halo, rank, || self.shards.localise(&halo));
            }
            *current = wanted;
        }
        self.shards.held.entry(view.array).and_modify(|shard| shard.current = current);
    }

    /// Has each rank that lacks some of its part collect all of it. Gives this rank's, if it is one of them.
    fn fetch(&mut self, view: &View, part: &Part) -> Option<View> {
        let cut = self.cut_for(view.array, bytes(view) <= SMALL_BYTES);
        let mut exchange = self.plan.exchanges.remove(&cut).unwrap_or_else(|| Exchange::new(self.site));
        let (axis, mut fetched) = (walker(view), None);
        for rank in 0..self.shards.ranks {
            if covers(&self.shards.held[&view.array].current[rank], &part.rows(view, rank)) {
                continue;
            }
            let wanted = part.view(view, rank);
            let mut distinct = wanted.clone();
            distinct.axes.iter_mut().filter(|axis| axis.step == 0).for_each(|axis| axis.len = 1);
            let all = 0..axis.map_or(1, |axis| distinct.axes[axis].len);
            let own = indices_in(&distinct, &owned(&view.base, rank, self.shards.ranks));

            let is_mine = rank == self.shards.rank;
            let room = if is_mine { self.temporary(view, &distinct.shape()) } else { distinct.clone() };
            for indices in around(&all, &own).iter().filter(|indices| !indices.is_empty()) {
                let target = || narrowed(&room, axis, indices);
                exchange.ship(self.shards, &narrowed(&distinct, axis, indices), rank, target);
            }
            if is_mine {
                exchange.preparations.push(zeros(&room));
                if !own.is_empty() {
                    let source = Operand::View(self.shards.localise(&narrowed(&distinct, axis, &own)));
                    exchange
                        .preparations
                        .push(Action::Assign { target: narrowed(&room, axis, &own), source });
                }
                let axes = room.axes.iter().zip(&wanted.axes);
                let axes =
                    axes.map(|(&held, read)| if read.step == 0 { Axis::repeat(read.len) } else { held });
                fetched = Some(View { axes: axes.collect(), ..room });
            }
        }
        self.plan.exchanges.insert(cut, exchange);
        fetched
    }
}
