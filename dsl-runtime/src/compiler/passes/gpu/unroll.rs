//! Unrolls the loops for which LLVM chooses a poor count on a GPU.

use crate::compiler::analysis::{Affine, Analyses, Counters, Index, Launch, LoopContents, Ranges, Stride};
use crate::compiler::ir::{Block, Cast, Function, Op, Unroll};
use std::ops::RangeInclusive;

/// LLVM unrolls a shorter loop at least as often by itself, and a longer one gains little.
const COSTS: RangeInclusive<usize> = 18..=64;
const TIMES: u32 = 4;

pub(crate) fn suggest_unrolling(function: &mut Function, launch: &Launch) {
    if !function.any_op(function.body, |op| matches!(op, Op::Loop(_, Unroll::Auto))) {
        return;
    }
    let analyses = Analyses::of(function);
    let counters = Counters::of(&analyses, &Ranges::of(&analyses, launch));
    let affine = Affine::of(function, &analyses.addresses, &counters);
    let heuristic = UnrollHeuristic { analyses: &analyses, affine: &affine };
    let mut loops = Vec::new();
    function.walk(function.body, &mut |value, op| {
        if let Op::Loop(body, Unroll::Auto) = *op
            && heuristic.should_unroll(body)
        {
            loops.push((value, body));
        }
    });
    for (value, body) in loops {
        function[value].op = Op::Loop(body, Unroll::By(TIMES));
    }
}

struct UnrollHeuristic<'a> {
    analyses: &'a Analyses<'a>,
    affine: &'a Affine<'a>,
}

impl UnrollHeuristic<'_> {
    /// A count would keep LLVM from unrolling a loop wholly, so that must be out of the question.
    fn should_unroll(&self, body: Block) -> bool {
        let function = self.analyses.function;
        let mut cost = 0;
        let mut exits = 0;
        let mut is_plain = true;
        function.walk(body, &mut |_, op| match op {
            Op::Get(_) | Op::Set(..) | Op::Assume(_) | Op::Audit(..) => {}
            Op::Cast(Cast::ZeroExtend | Cast::Truncate, _) => {}
            Op::Break(_) | Op::Exit | Op::Check { .. } => exits += 1,
            Op::Loop(..) | Op::Call { .. } => is_plain = false,
            _ if op.is_convergent() => is_plain = false,
            _ => cost += 1,
        });
        if !is_plain || exits != 1 {
            return false;
        }
        // LLVM unrolls a short loop eight times. With two loads in each round four times is faster, unless
        // they are a stride apart: those miss the cache, so it pays to have more under way.
        let is_short_pair = cost < *COSTS.start() && self.reads_two_arrays(body) && !self.has_stride(body);
        (COSTS.contains(&cost) || is_short_pair)
            && counts_to_unknown(function, body)
            && !self.analyses.addresses.indexes_slots(body)
    }

    fn reads_two_arrays(&self, body: Block) -> bool {
        let mut arrays = Vec::new();
        self.analyses.function.walk(body, &mut |_, op| {
            if let Op::Load { address, .. } = *op {
                arrays.push(self.analyses.addresses.roots(address));
            }
        });
        arrays.iter().any(|array| *array != arrays[0])
    }

    /// Whether an address has the loop's counter times a number that is not a constant, as `a[k * n]` has.
    fn has_stride(&self, body: Block) -> bool {
        let contents = LoopContents::of(self.analyses.function, body);
        let is_own = |index| matches!(index, Index::Counter(var, _) if contents.sets(var));
        self.analyses.function.any_op(body, |op| match *op {
            Op::Load { address, .. } | Op::Store { address, .. } => {
                self.affine.form(address).stride(is_own) == Stride::Symbolic
            }
            _ => false,
        })
    }
}

/// Whether the loop starts by comparing a variable with an integer from outside that is not a constant.
fn counts_to_unknown(function: &Function, body: Block) -> bool {
    let test = function[body].iter().find_map(|&value| match function[value].op {
        Op::If { condition, then, otherwise }
            if function.never_falls_through(then) || function.never_falls_through(otherwise) =>
        {
            Some(condition)
        }
        _ => None,
    });
    let Some(&Op::Compare(_, a, b)) = test.map(|test| &function[test].op) else { return false };
    [(a, b), (b, a)].into_iter().any(|(counter, limit)| {
        matches!(function[counter].op, Op::Get(_))
            && function.type_of(limit).is_integer()
            && function.known(limit).is_none()
            && !function[body].contains(&limit)
    })
}
