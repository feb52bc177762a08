//! Gives each call the effects of its callee, and drops the functions that nothing calls.
//!
//! The other passes see one function at a time, and know of a call only what these effects say.

use crate::compiler::analysis::{Addresses, call_graph, may_spin};
use crate::compiler::ir::{Effects, Function, FunctionId, Module, Op, Root, Type};

/// A recursive call keeps every effect.
pub(crate) fn summarise_calls(module: &mut Module) {
    if module.functions.len() == 1 {
        return;
    }
    let components = call_graph::components(module);
    let mut summaries = vec![Effects::all(); module.functions.len()];
    for &id in components.iter().flatten() {
        for instruction in &mut module[id].instructions {
            if let Op::Call { callee, effects, .. } = &mut instruction.op {
                *effects = summaries.get(callee.index()).copied().unwrap_or(Effects::all());
            }
        }
        if id != FunctionId::KERNEL {
            summaries[id.index()] = summary(&module[id]);
        }
    }
    keep_only(module, components.concat());
}

/// What a caller can notice of a function.
fn summary(function: &Function) -> Effects {
    let addresses = Addresses::of(function);
    let mut effects = Effects::empty();
    function.walk(function.body, &mut |_, op| {
        let is_local = |address| addresses.roots(address).iter().all(|root| matches!(root, Root::Slot(_)));
        effects |= match *op {
            // The caller's own analyses follow what it passes.
            Op::Argument(_) | Op::SlotAddress(_) => Effects::empty(),
            Op::Load { address, .. } if addresses.is_read_only(address) || is_local(address) => {
                Effects::empty()
            }
            Op::Store { address, .. } if is_local(address) => Effects::empty(),
            Op::Cast(_, operand) if function.type_of(operand) == Type::Ptr => Effects::PER_THREAD,
            Op::Load { .. } | Op::Copy { .. } => op.effects() | Effects::PER_THREAD,
            _ => op.effects(),
        };
    });
    effects.set(Effects::MAY_SPIN, may_spin(function, &addresses));
    effects.set(Effects::CAPTURES, addresses.escapes(Root::Argument));
    effects - Effects::LOCAL
}

fn keep_only(module: &mut Module, mut kept: Vec<FunctionId>) {
    if kept.len() == module.functions.len() {
        return;
    }
    kept.sort_unstable();
    let mut ids = (0..).map(FunctionId);
    module.functions.retain(|_| ids.next().is_some_and(|id| kept.binary_search(&id).is_ok()));
    for instruction in module.functions.iter_mut().flat_map(|function| &mut function.instructions) {
        // Only a call that is in no block any more can name a function that has gone.
        if let Op::Call { callee, .. } = &mut instruction.op
            && let Ok(index) = kept.binary_search(callee)
        {
            *callee = FunctionId(index as u32);
        }
    }
}
