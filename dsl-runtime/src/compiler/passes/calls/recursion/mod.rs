//! Turns recursion into a loop with a stack of its own.
//!
//! A GPU's own stack has one size for the whole context, and overflowing it ends the context. So the functions of
//! a cycle of calls become one state machine, whose stack is an ordinary slot. Running out of it is then an ordinary
//! check, at the same depth on every device, and no later pass need know of recursion.
//!
//! ```text
//! loop { if state == 0 { return } else if state == 1 { .. } else .. }
//! ```
//!
//! Only the constructs that contain a recursive call are cut into states. A call pushes a [`StackFrame`] and goes to
//! the callee's first state; a return goes to the state that the frame names.

mod flatten;
mod frame;
mod machine;

use crate::compiler::abi::site::Site;
use crate::compiler::analysis::{Analyses, call_graph};
use crate::compiler::ir::{Builder, Extent, Function, FunctionId, Module, Op, Type};
use crate::error::Result;
use flatten::flatten_member;
use frame::StackFrame;
use machine::{CycleMember, State, StateMachine, VarPool, write_loop};
use rustc_hash::FxHashMap;

/// Unless the kernel says otherwise, a stack holds this many of its largest frame, within these limits.
const DEFAULT_FRAMES: u64 = 32;
const LEAST_DEFAULT_BYTES: u64 = 16 << 10;
const MOST_DEFAULT_BYTES: u64 = 256 << 10;

/// Returns whether there was any recursion.
pub(crate) fn remove_recursion(module: &mut Module) -> Result<bool> {
    let mut has_recursion = false;
    for cycle in call_graph::components(module) {
        if !call_graph::callees(&module[cycle[0]]).iter().any(|callee| cycle.contains(callee)) {
            continue;
        }
        has_recursion = true;
        let others = (0..).zip(&module.functions).filter(|&(id, _)| !cycle.contains(&FunctionId(id)));
        let called: Vec<_> = others.flat_map(|(_, function)| call_graph::callees(function)).collect();
        let mut sites = std::mem::take(&mut module.sites);
        let mut machines = Vec::new();
        for &entry in cycle.iter().filter(|id| called.contains(id)) {
            machines.push((entry, state_machine(module, &cycle, entry, &mut sites)?));
        }
        module.sites = sites;
        for (entry, machine) in machines {
            module[entry] = machine;
        }
    }
    Ok(has_recursion)
}

/// A function with the signature of `entry` that does all that a call of it does.
fn state_machine(
    module: &Module,
    cycle: &[FunctionId],
    entry: FunctionId,
    sites: &mut Vec<Site>,
) -> Result<Function> {
    let old = &module[entry];
    let position = old.instructions[0].position;
    let signature = Function {
        arguments: old.arguments.clone(),
        results: old.results.clone(),
        ..Function::new(&old.name, old.role, old.globals.clone())
    };
    let mut new = Builder::within(signature, position);
    let mut states = vec![new.new_block()];
    let mut members = FxHashMap::default();
    let mut passed = VarPool::default();
    for &id in cycle {
        let start = State(states.len() as u32);
        members.insert(id, analyse_member(&module[id], cycle, &mut new, &mut passed, start));
        states.push(new.new_block());
    }
    let stack_extent = stack_extent(members.values(), module.demands.bounds.stack_bytes);
    let mut machine = StateMachine {
        states,
        state: new.new_var(Type::I32),
        dispatch: new.new_block(),
        stack: new.new_slot(stack_extent),
        stack_extent,
        top: new.new_var(Type::I64),
        locals: VarPool::default(),
    };
    for &id in cycle {
        new = flatten_member(module, id, &members, &mut machine, sites, new)?;
    }
    new.position = position;
    write_loop(&mut new, &machine, &members[&entry]);
    Ok(new.function)
}

fn analyse_member(
    function: &Function,
    cycle: &[FunctionId],
    new: &mut Builder,
    passed: &mut VarPool,
    start: State,
) -> CycleMember {
    let analyses = Analyses::of(function);
    let mut calls = Vec::new();
    function.walk(function.body, &mut |value, op| {
        if matches!(op, Op::Call { callee, .. } if cycle.contains(callee)) {
            calls.push(analyses.liveness.span(value).start);
        }
    });
    CycleMember {
        frame: StackFrame::of(&analyses, &calls),
        liveness: analyses.liveness,
        calls,
        start,
        arguments: passed.take_anew(new, &function.arguments),
        results: passed.take_anew(new, &function.results),
    }
}

fn stack_extent<'a>(members: impl Iterator<Item = &'a CycleMember> + Clone, wanted: Option<usize>) -> Extent {
    let align = members.clone().map(|member| member.frame.extent.align).fold(1, u64::max);
    let largest = members.map(|member| member.frame.extent.bytes).fold(0, u64::max);
    let largest = largest.checked_next_multiple_of(align).unwrap_or(u64::MAX);
    let default = largest.saturating_mul(DEFAULT_FRAMES).clamp(LEAST_DEFAULT_BYTES, MOST_DEFAULT_BYTES);
    Extent { bytes: wanted.map_or(default, |bytes| bytes as u64).max(largest), align }
}
