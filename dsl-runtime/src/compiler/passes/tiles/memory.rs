//! Gives each of the tiles' rings as many slots as the GPU has room for, up to the number that it asked for.
//!
//! The library computes the same with any number, so this changes only speed.

use crate::compiler::abi::Variant;
use crate::compiler::input::shared_bytes_per_block;
use crate::compiler::ir::{FunctionId, Module, Op, Ring, TILE_ALIGN, TileMemory};
use crate::compiler::passes::limits;
use crate::error::{Error, ErrorKind, Result};
use crate::tree::{Primitive, TileOp};
use std::sync::Arc;

/// What the driver keeps of a multiprocessor's shared memory for each block.
const RESERVED_BYTES: u64 = 1024;

/// The CPU takes what any GPU could.
const ROOMIEST_GPU: u32 = 90;

pub(crate) fn fit_rings(module: &mut Module, variant: Variant) -> Result<()> {
    let Some(mut memory) = module.demands.tiles.clone() else { return Ok(()) };
    let limit = shared_bytes_per_block(memory.capability.unwrap_or(ROOMIEST_GPU));
    let barrier_bytes = memory.barriers.map_or(0, |table| module.globals().shared[table.index()].bytes);
    let static_bytes = limits::shared_bytes(module).min(limits::SHARED_BYTES);
    let other_bytes = barrier_bytes.next_multiple_of(TILE_ALIGN) + static_bytes.next_multiple_of(TILE_ALIGN);

    // The size of the program's own dynamic memory is not known yet, so it gets what stores could do without.
    if let Some(outbox) = memory.outbox
        && module.any_op(|op| matches!(op, Op::Primitive(Primitive::DynamicShared(_), _)))
    {
        memory.rings[outbox].slots = 1;
    }
    let blocks = module.demands.bounds.min_blocks.unwrap_or(1) as u64;
    let share = (limit + RESERVED_BYTES) / blocks - RESERVED_BYTES;
    shrink(&mut memory, share.saturating_sub(other_bytes));

    let needed = ring_bytes(&memory.rings) + other_bytes;
    if needed > limit {
        let gpu = memory.capability.map_or("any GPU".to_owned(), |capability| format!("sm_{capability}"));
        let message = format!(
            "kernel `{}` needs {needed} bytes of shared memory with one stage in each pipeline, but the limit on \
             {gpu} is {limit}: use smaller tiles",
            module.name
        );
        return Err(Error::new(ErrorKind::Compile, message));
    }
    apply(module, memory, variant);
    Ok(())
}

fn ring_bytes(rings: &[Ring]) -> u64 {
    rings.iter().map(|ring| ring.slot_bytes * ring.slots).sum()
}

/// Takes slots from the outbox first, and then from whichever pipeline has most.
fn shrink(memory: &mut TileMemory, room: u64) {
    while ring_bytes(&memory.rings) > room {
        let outbox = memory.outbox;
        let spare = memory.rings.iter_mut().enumerate().filter(|(_, ring)| ring.slots > 1);
        let Some((_, ring)) = spare.max_by_key(|(index, ring)| (outbox == Some(*index), ring.slots)) else {
            return;
        };
        ring.slots -= 1;
    }
}

/// Sizes the allocations, and makes constants of what the library asked about.
fn apply(module: &mut Module, memory: TileMemory, variant: Variant) {
    let mut globals = module.globals().clone();
    for ring in &memory.rings {
        globals.shared[ring.shared.index()].bytes = ring.slot_bytes * ring.slots;
    }
    module.set_globals(Arc::new(globals));

    let kernel = &mut module[FunctionId::KERNEL];
    let mut answers = Vec::new();
    kernel.walk(kernel.body, &mut |value, op| match op {
        Op::Primitive(Primitive::Tile(TileOp::Slots), ring) => {
            answers.extend(kernel.known(ring[0]).map(|index| (value, memory.rings[index as usize].slots)));
        }
        Op::Primitive(Primitive::Tile(TileOp::IsLaunchAligned), _) => {
            answers.push((value, variant.aligned.into()))
        }
        _ => {}
    });
    for (value, answer) in answers {
        kernel[value].op = Op::Const(answer.into());
    }
    module.demands.tiles = Some(memory);
}
