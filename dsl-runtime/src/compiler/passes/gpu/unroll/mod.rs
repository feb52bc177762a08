//! Unrolls loops for a GPU, where a thread is fast only if it has many loads in flight.
//!
//! [`whole`] replaces a short loop with its rounds. [`partial`] puts a loop of several rounds before a longer one,
//! and [`batch`] starts those rounds' loads together.
//!
//! Both leave to LLVM a loop that the program has marked `#[unroll]`, and all that is in it. They also leave one in
//! which threads wait for each other, or which calls, prints or has inline PTX with effects.

mod batch;
mod cost;
mod partial;
mod whole;

pub(crate) use partial::unroll_partly;
pub(crate) use whole::{unroll_chosen, unroll_wholly};

use crate::compiler::ir::{Block, Effects, Function, Op, Value};
use rustc_hash::FxHashSet;

/// Each of the two passes may add this many instructions to a function, or as many as it has if that is more.
const LEAST_BUDGET: usize = 8000;

fn budget(function: &Function) -> usize {
    LEAST_BUDGET.max(function.size(function.body))
}

/// Whether a loop's rounds may be copied, and leave it only by a `Check` or by the exits that pass a test.
fn is_plain(function: &Function, body: Block, is_known_exit: impl Fn(Value) -> bool) -> bool {
    let mut inner_blocks = FxHashSet::default();
    let mut is_plain = true;
    for &value in function[body].iter().filter(|&&value| !is_known_exit(value)) {
        function.walk_from(value, &mut |_, op| {
            op.each_block(|inner| {
                inner_blocks.insert(inner);
            });
            is_plain &= match op {
                Op::Break(target) => inner_blocks.contains(target),
                Op::Check { .. } | Op::Audit(..) | Op::Assume(_) | Op::Loop(..) => true,
                _ => !op.effects().intersects(
                    Effects::CONVERGENT
                        | Effects::SIDE_EFFECT
                        | Effects::MAY_FAULT
                        | Effects::MAY_EXIT
                        | Effects::JUMPS,
                ),
            };
        });
    }
    is_plain
}
