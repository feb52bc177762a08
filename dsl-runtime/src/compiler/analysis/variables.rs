//! Which variables are set before anything else touches them.

use crate::compiler::ir::{Block, Kernel, Op, Value};

/// For each variable, the `Set` that comes first and dominates every other access, if there is one.
pub(crate) fn initialisers(kernel: &Kernel) -> Vec<Option<Value>> {
    let mut states = vec![State::Unseen; kernel.vars.len()];
    scan(kernel, kernel.body, &mut states, &mut vec![false; kernel.blocks.len()]);
    states
        .into_iter()
        .map(|state| if let State::Set(first, _) = state { Some(first) } else { None })
        .collect()
}

#[derive(Clone, Copy)]
enum State {
    Unseen,
    Set(Value, Block),
    MaybeUnset,
}

fn scan(kernel: &Kernel, block: Block, states: &mut [State], open: &mut [bool]) {
    open[block.index()] = true;
    for &value in &kernel[block] {
        let op = &kernel[value].op;
        if let Op::Get(var) | Op::Set(var, _) = op {
            let state = &mut states[var.index()];
            *state = match (*state, op) {
                (State::Unseen, Op::Set(..)) => State::Set(value, block),
                (State::Set(_, home), _) if open[home.index()] => *state,
                _ => State::MaybeUnset,
            };
        }
        op.each_block(|inner| scan(kernel, inner, states, open));
    }
    open[block.index()] = false;
}
