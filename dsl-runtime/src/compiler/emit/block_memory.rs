//! Where a block's memory lies on the CPU: its shared memory, and the slots of its threads.
//!
//! Memory goes on the stack while there is room, and else in *scratch* memory that the runtime allocates for the block.

use super::Emitter;
use super::data::allocation;
use crate::compiler::abi::scheduler::RED_ZONE;
use crate::compiler::ir::{Extent, Module, Role, Shared};
use rustc_hash::FxHashMap;

/// Memory goes on the stack, where LLVM sees that it aliases nothing, until it has taken this much.
const STACK_BYTES: u64 = 128 << 10;

const MOST_THREADS: u64 = 1024;

/// The memory that a running block needs besides its stack.
#[derive(Clone, Copy, Default)]
pub(crate) struct Scratch {
    pub bytes: u64,
    pub align: u64,
    /// Whether one call runs [`BlockContext::blocks`](crate::compiler::abi::BlockContext::blocks) blocks, as they
    /// need no memory of their own.
    pub serves_rows: bool,
}

/// The memory of a running block, which all the module's functions draw on.
#[derive(Default)]
pub(super) struct BlockMemory {
    pub scratch: Scratch,
    stack_bytes: u64,
    /// Where the shared allocations lie that are in the scratch memory.
    shared: FxHashMap<Shared, u64>,
}

impl BlockMemory {
    /// The stack does not outlast a turn, so none of it is used.
    pub fn for_turns(module: &Module) -> Self {
        let align = module.globals().params.iter().map(|param| param.extent().align).fold(1, u64::max);
        Self { scratch: Scratch { align, ..Scratch::default() }, stack_bytes: STACK_BYTES, ..Self::default() }
    }

    /// Returns whether there was room.
    fn take_stack(&mut self, extent: Extent) -> bool {
        let fits = self.stack_bytes + extent.bytes + extent.align <= STACK_BYTES;
        if fits {
            self.stack_bytes += extent.bytes + extent.align;
        }
        fits
    }

    /// Gives the offset of the memory, which has a `margin` of unused bytes on each side.
    fn take_scratch(&mut self, extent: Extent, margin: u64) -> u64 {
        let start = (self.scratch.bytes + margin).next_multiple_of(extent.align);
        self.scratch.bytes = start + extent.bytes + margin;
        self.scratch.align = self.scratch.align.max(extent.align);
        start
    }
}

impl Emitter<'_> {
    pub(super) fn most_threads(&self) -> u64 {
        self.variant.block.map_or(MOST_THREADS, |block| block.into_iter().map(u64::from).product())
    }

    /// Names memory that the block's threads have in common.
    pub(super) fn block_memory(&mut self, name: &str, extent: Extent) {
        if self.declared.contains(name) {
            return;
        }
        let instruction = if self.unit.memory.take_stack(extent) {
            allocation(extent)
        } else {
            let start = self.unit.memory.take_scratch(extent, 0);
            format!("getelementptr i8, ptr %scratch, i64 {start}")
        };
        self.at_entry(name, &instruction);
    }

    /// Names a shared allocation. For the checker, notes where it lies and leaves room on both sides.
    pub(super) fn shared_memory(&mut self, shared: Shared, extent: Extent) -> String {
        let name = format!("%shared{}", shared.0);
        // The kernel is written last, so it knows whether another function must reach the allocation.
        let is_kernels_own =
            self.function.role == Role::Kernel && !self.unit.memory.shared.contains_key(&shared);
        if is_kernels_own && !self.variant.checked {
            self.block_memory(&name, extent);
            return name;
        }
        let margin = if self.variant.checked { RED_ZONE } else { 0 };
        let memory = &mut self.unit.memory;
        let start = match memory.shared.get(&shared) {
            Some(&start) => start,
            None => memory.take_scratch(extent, margin),
        };
        memory.shared.insert(shared, start);
        if self.variant.checked
            && let Some(map) = &mut self.unit.map
        {
            map.shared[shared.index()] = start..start + extent.bytes;
        }
        self.at_entry(&name, &format!("getelementptr i8, ptr %scratch, i64 {start}"));
        name
    }

    /// The address of the current thread's own memory. Threads that do not interleave reuse one piece.
    pub(super) fn thread_memory(&mut self, name: &str, extent: Extent) -> String {
        if !self.cpu.interleaves {
            self.block_memory(name, extent);
            return name.to_owned();
        }
        let stride = extent.bytes.next_multiple_of(extent.align);
        self.block_memory(name, Extent { bytes: stride * self.most_threads(), ..extent });
        assign!(self, "getelementptr inbounds [{stride} x i8], ptr {name}, i64 %thread{}", self.cpu.suffix())
    }
}
