//! Takes atomics out of a backward kernel, or makes them fewer.
//!
//! | File | Applies to |
//! |---|---|
//! | `gather` | Elementwise kernels and stencils |
//! | `exclusive` | A load or a store whose element no other thread or round uses |
//! | `postpone` | Several loops that add to the same elements |
//! | `spread` | A short slice that all blocks add to |
//! | `sums` | An element that a whole loop, warp or block adds to |
//! | `rotate` | A loop in which all lanes add to the same element in each round |
//!
//! Each changes only the order in which an adjoint's terms are added, which atomics leave open anyway.

mod exclusive;
mod gather;
mod polynomial;
mod postpone;
mod rotate;
mod spread;
mod sums;

use rustc_hash::{FxHashMap, FxHashSet};

use super::code::has_whole_warps;
use super::interface::Parameters;
use super::prepare::clean_up;
use super::prune::accessed;
use super::roots::Roots;
use crate::compiler::analysis::{CountedLoop, LoopExit};
use crate::compiler::input::Derivative;
use crate::compiler::ir::{Builder, Function, Op, Param, Root, Type, Value};
use crate::tree::{AtomicOp, Primitive};

pub(super) fn avoid_atomics(
    old: &Function,
    derivative: &Derivative,
    parameters: &mut Parameters,
    uses_warps: bool,
) -> Function {
    let gathered = derivative.may_gather.then(|| gather::gather(old, derivative, parameters)).flatten();
    let mut function = gathered.unwrap_or_else(|| {
        // A term can be computed again only once a load has taken the place of its swap.
        let loading = exclusive::replace_atomics(old, derivative, parameters);
        let Some(mut postponed) = postpone::postpone_additions(&loading, parameters) else { return loading };
        clean_up(&mut postponed);
        exclusive::replace_atomics(&postponed, derivative, parameters)
    });
    clean_up(&mut function);
    function = spread::spread_over_copies(&function, parameters);
    let block = Some(derivative.block).filter(|&block| uses_warps && has_whole_warps(block));
    function = sums::sum_before_adding(&function, parameters, block);
    if let Some(block) = block {
        function = rotate::rotate_loops(&function, parameters, block);
        function = sums::sum_over_warps(&function, block);
    }
    function
}

/// What the reverse code does to an adjoint in memory.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Update {
    /// The adjoint of a load.
    Add(Value),
    /// That of a store.
    Take,
    /// That of an atomic addition.
    Peek,
}

#[derive(Clone, Copy)]
struct Access {
    instruction: Value,
    address: Value,
    update: Update,
}

/// The accesses to the adjoint of each slice that has one, by the slice's number.
fn adjoint_accesses(function: &Function, parameters: &Parameters) -> Vec<(usize, Vec<Access>)> {
    let roots = Roots::of(function);
    let mut by_root = FxHashMap::<Root, Vec<Access>>::default();
    function.walk(function.body, &mut |instruction, op| {
        let [read, written] = accessed(function, op);
        let Some(address) = read.or(written) else { return };
        let update = match op {
            Op::Primitive(Primitive::Atomic(atomic), operands) if atomic.op == AtomicOp::FAdd => {
                Update::Add(operands[1])
            }
            _ if written.is_some() => Update::Take,
            _ => Update::Peek,
        };
        for root in roots.at(Some(address)) {
            by_root.entry(root).or_default().push(Access { instruction, address, update });
        }
    });
    parameters
        .derivatives()
        .filter_map(|(slice, param)| Some((slice, by_root.remove(&Root::Param(param))?)))
        .collect()
}

/// The additions to the adjoints that the kernel does nothing but add to. They can be put off until it ends.
fn free_additions(function: &Function, parameters: &Parameters) -> FxHashMap<Value, (Value, Value)> {
    let addition = |access: &Access| match access.update {
        Update::Add(term) => Some((access.instruction, (access.address, term))),
        Update::Take | Update::Peek => None,
    };
    let slices = adjoint_accesses(function, parameters).into_iter();
    slices
        .filter_map(|(_, accesses)| accesses.iter().map(addition).collect::<Option<Vec<_>>>())
        .flatten()
        .collect()
}

/// Whether an instruction can be computed anywhere that its operands can, with the same result.
fn is_movable(function: &Function, value: Value) -> bool {
    match function[value].op {
        Op::Offset { .. } => true,
        Op::Load { address, .. } => {
            let base = &function[function.split_address(address).0].op;
            matches!(*base, Op::Param(param) if matches!(function.globals.params[param as usize], Param::Bytes(_)))
        }
        _ => function.is_speculatable(value) && !function.type_of(value).is_float(),
    }
}

/// The values that can be computed from the parameters, and from the instructions that `is_given` accepts.
fn computable_from(function: &Function, is_given: impl Fn(Value, &Op) -> bool) -> FxHashSet<Value> {
    let mut found = FxHashSet::default();
    function.walk(function.body, &mut |value, op| {
        let is_per_block = matches!(
            op,
            Op::Primitive(Primitive::ThreadIdx(_) | Primitive::BlockIdx(_), _) | Op::SlotAddress(_)
        );
        if is_given(value, op)
            || !is_per_block && is_movable(function, value) && !op.any_operand(|it| !found.contains(&it))
        {
            found.insert(value);
        }
    });
    found
}

/// The exit that the count decides, in a loop whose counter goes down by one until it is zero, as those of the reverse code do.
fn countdown_exit(counted: &CountedLoop) -> Option<LoopExit> {
    let function = counted.function;
    let count = &counted.count;
    let counts_down = !count.rises()
        && !count.includes_limit
        && count.tested == count.counter.get
        && function.type_of(count.tested) == Type::I64
        && [count.counter.amount, count.limit].map(|it| function.known(it)) == [Some(1), Some(0)];
    let [exit] = count.exits[..] else { return None };
    counts_down.then_some(exit)
}

fn is_block_index(op: &Op) -> bool {
    matches!(op, Op::Primitive(Primitive::BlockIdx(_), _))
}

/// Computes an old value anew. `known` has the copies of the values that it starts from, and gets the rest.
fn compute(old: &Function, new: &mut Builder, value: Value, known: &mut FxHashMap<Value, Value>) -> Value {
    if let Some(&copy) = known.get(&value) {
        return copy;
    }
    let op =
        crate::stack::with_room(|| old[value].op.map_operands(|operand| compute(old, new, operand, known)));
    let copy = new.value(op, old.type_of(value));
    known.insert(value, copy);
    copy
}
