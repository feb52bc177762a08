//! Has a block's warpgroups take turns at the sections that `tile::in_turns` marks, where that cannot deadlock.
//!
//! Warpgroup `g` waits at named barrier `g + 1`, and the one whose turn is before its own arrives there. The last goes
//! first, so the first lags. That one refills the pipelines, and so finds that the others have done with each stage.
//!
//! The whole block reaches each section, as for any operation on tiles. If no thread can end or wait for another warp
//! inside one, each warpgroup that enters also leaves, and lets the next one in. Any other section just runs.

use super::statement;
use crate::compiler::ir::{Block, Effects, Function, Module, Op, Value};
use crate::tree::{Primitive, TileOp};

/// `pmevent` only pokes a profiler's counter. The assembler moves no arithmetic across it.
const TAKE: &str = "{ .reg .u32 own; mov.u32 own, %tid.x; shr.u32 own, own, 7; add.u32 own, own, 1; \
                    bar.sync own, 256; pmevent 0; }";
const PASS: &str = "{ .reg .pred is_first; .reg .u32 next; mov.u32 next, %tid.x; setp.lt.u32 is_first, next, 128; \
                    @is_first mov.u32 next, %ntid.x; shr.u32 next, next, 7; pmevent 0; bar.arrive next, 256; }";
/// The first warpgroup passes as if it had just had a turn.
const START: &str = "{ .reg .pred is_first; .reg .u32 next; mov.u32 next, %tid.x; setp.lt.u32 is_first, next, 128; \
                     mov.u32 next, %ntid.x; shr.u32 next, next, 7; @is_first bar.arrive next, 256; }";

pub(crate) fn take_turns(module: &mut Module) {
    let kernel = &mut module.functions[0];
    // A program's own named barriers may have the same numbers.
    let has_own_barriers =
        kernel.any_op(kernel.body, |op| matches!(op, Op::Assembly(it, _) if it.is_barrier));
    let mut has_turns = false;
    for block in (0..kernel.blocks.len() as u32).map(Block) {
        let mut values = kernel[block].clone();
        let markers =
            Vec::from_iter((0..values.len()).filter(|&index| marker(&kernel[values[index]].op).is_some()));
        for pair in markers.windows(2) {
            let (take, pass) = (values[pair[0]], values[pair[1]]);
            let is_section = [take, pass].map(|value| marker(&kernel[value].op))
                == [Some(TileOp::TakeTurn), Some(TileOp::PassTurn)];
            if is_section && !has_own_barriers && always_ends(kernel, &values[pair[0] + 1..pair[1]]) {
                values[pair[0]] = statement(kernel, TAKE, kernel[take].position);
                values[pair[1]] = statement(kernel, PASS, kernel[pass].position);
                has_turns = true;
            }
        }
        kernel[block] = values.into_iter().filter(|&value| marker(&kernel[value].op).is_none()).collect();
    }
    if has_turns {
        let body = kernel.body;
        let position = kernel[kernel[body][0]].position;
        let start = statement(kernel, START, position);
        kernel[body].insert(0, start);
    }
}

fn marker(op: &Op) -> Option<TileOp> {
    match *op {
        Op::Primitive(Primitive::Tile(marker @ (TileOp::TakeTurn | TileOp::PassTurn)), _) => Some(marker),
        _ => None,
    }
}

/// Whether a warp that starts these instructions comes out at their end, whatever other warps do.
fn always_ends(kernel: &Function, section: &[Value]) -> bool {
    let obstacles = Effects::WAITS_FOR_BLOCK | Effects::MAY_SPIN | Effects::ATOMIC | Effects::MAY_EXIT;
    let mut inner_blocks = Vec::new();
    let mut pending = section.to_vec();
    while let Some(value) = pending.pop() {
        let op = &kernel[value].op;
        let leaves = match op {
            Op::Break(target) => !inner_blocks.contains(target),
            Op::Assembly(assembly, _) => assembly.jumps || assembly.synchronises,
            op => matches!(op, Op::Return(_)),
        };
        if leaves || op.effects().intersects(obstacles) {
            return false;
        }
        op.each_block(|block| {
            inner_blocks.push(block);
            pending.extend(&kernel[block]);
        });
    }
    true
}
