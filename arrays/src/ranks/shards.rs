//! What this rank holds of each array, and the local operations that make and move it.

use super::split::{Rows, common, covers, hull, narrowed, split};
use crate::op::{Action, ArrayId, DType, Dims, Function, Operand, Value, View, owned};
use rustc_hash::FxHashMap;

/// This rank's part of an array.
pub struct Shard {
    /// The rows that it has room for: its own and their halos. A temporary has only those that are read here.
    pub window: Rows,
    /// Those rows, in an array of the local engine.
    pub local: View,
    /// For each rank, the rows of its window that are up to date.
    pub current: Vec<Rows>,
}

impl Shard {
    /// A view that lies within the window, as one of the local array.
    pub fn localise(&self, view: &View) -> View {
        let mut view = view.clone();
        if view.len() == 0 {
            view.origin.fill(0);
        } else if let Some(first) = view.origin.first_mut() {
            *first -= self.window.start;
        }
        self.local.through(&view)
    }
}

pub struct Shards {
    pub rank: usize,
    pub ranks: usize,
    pub held: FxHashMap<ArrayId, Shard>,
    /// How many arrays the local engine has been given.
    locals: u64,
}

/// The shape of some rows of an array.
pub fn shape_of(shape: &[usize], rows: &Rows) -> Dims {
    shape.iter().enumerate().map(|(axis, &len)| if axis == 0 { rows.len() } else { len }).collect()
}

/// Some rows of the array that a view is of.
pub fn rows_of(view: &View, rows: &Rows) -> View {
    narrowed(&View::whole(view.array, view.dtype, &view.base), (!view.base.is_empty()).then_some(0), rows)
}

pub fn zeros(new: &View) -> Action {
    let zero = Operand::Value(Value { dtype: new.dtype, bytes: [0; 16] });
    Action::Map { new: new.clone(), function: Function::Cast, operands: vec![zero] }
}

impl Shards {
    pub fn new(rank: usize, ranks: usize) -> Self {
        Self { rank, ranks, held: FxHashMap::default(), locals: 0 }
    }

    pub fn own(&self, view: &View) -> Rows {
        owned(&view.base, self.rank, self.ranks)
    }

    /// Names a new array of the local engine.
    pub fn fresh(&mut self, dtype: DType, shape: &[usize]) -> View {
        self.locals += 1;
        View::whole(ArrayId(self.locals), dtype, shape)
    }

    pub fn localise(&self, view: &View) -> View {
        self.held[&view.array].localise(view)
    }

    /// Notes that each rank has just its own rows of an array, and this one in `local`.
    pub fn keep(&mut self, array: &View, local: View) {
        let shard = Shard { window: self.own(array), local, current: split(&array.base, self.ranks) };
        self.held.insert(array.array, shard);
    }

    /// Makes room for these rows.
    pub fn widen(&mut self, array: &View, rows: &Rows, emit: &mut impl FnMut(Action)) {
        let window = &self.held[&array.array].window;
        if !covers(window, rows) {
            self.move_to(array, hull(window, rows), emit);
        }
    }

    /// Moves a shard to a local array with room for just these rows.
    pub fn move_to(&mut self, array: &View, window: Rows, emit: &mut impl FnMut(Action)) {
        let local = self.fresh(array.dtype, &shape_of(&array.base, &window));
        let Some(shard) = self.held.get_mut(&array.array) else { return };
        let kept = rows_of(array, &common(&shard.window, &window));
        let source = shard.localise(&kept);
        emit(zeros(&local));
        (shard.window, shard.local) = (window, local);
        let old = source.array;
        if kept.len() > 0 {
            emit(Action::Assign { target: shard.localise(&kept), source: Operand::View(source) });
        }
        emit(Action::Free { array: old });
    }

    /// Notes that these rows changed, so other ranks' copies of them are out of date.
    pub fn wrote(&mut self, array: &View, rows: &Rows) {
        let Some(shard) = self.held.get_mut(&array.array) else { return };
        for (rank, current) in shard.current.iter_mut().enumerate() {
            let own = owned(&array.base, rank, self.ranks);
            if !covers(&own, &common(current, rows)) {
                *current = own;
            }
        }
    }
}
