//! The slow path: a loop that runs the whole kernel for one copy after another.

use super::copies::LogicalGrid;
use super::dependence::Dependence;
use super::drain::{Drain, barrier};
use super::jam::{Jam, break_unless};
use super::obstacles::Cooperation;
use super::storage::Storage;
use crate::compiler::input::Merge;
use crate::compiler::ir::{Binary, Builder, Compare, Function, Op, Type, Unroll};

pub(super) fn run_in_turn(
    new: &mut Builder,
    kernel: &Function,
    storage: &mut Storage,
    grid: &LogicalGrid,
    cooperation: Cooperation,
) {
    let dependence = Dependence::none(kernel);
    if grid.merge == Merge::NONE {
        let thread = grid.constant_thread(new, 0);
        return Jam::new(new, kernel, &dependence, storage, grid, vec![thread]).run_within(None, None);
    }
    let counter = new.new_var(Type::I64);
    let zero = new.constant(0, Type::I64);
    new.effect(Op::Set(counter, zero));
    let outer = new.block;
    let round = new.new_block();
    new.block = round;
    let copy = new.get(counter);
    let count = new.constant(grid.merge.copies().into(), Type::I64);
    let is_left = new.compare(Compare::ULt, copy, count);
    break_unless(new, is_left, round);

    let drain = cooperation.drains.then(|| Drain::start(new));
    let scope = new.new_block();
    new.block = scope;
    let thread = grid.thread(new, copy);
    let exists = grid.contains(new, thread);
    break_unless(new, exists, scope);
    Jam::new(new, kernel, &dependence, storage, grid, vec![thread]).run_within(Some(scope), drain);
    new.leave(round);
    new.effect(Op::Scope(scope));

    // The next logical block takes over the shared memory and the barrier.
    if let Some(drain) = drain {
        drain.finish(new);
    } else if cooperation.in_blocks {
        barrier(new);
    }
    let next = new.binary_with(Binary::Add, copy, 1);
    new.effect(Op::Set(counter, next));
    new.leave(outer);
    new.effect(Op::Loop(round, Unroll::By(1)));
}
