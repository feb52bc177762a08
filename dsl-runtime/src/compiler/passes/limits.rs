//! What no kernel may exceed. A GPU sets the limits, and the CPU keeps them so that both refuse alike.

use crate::compiler::analysis::call_graph;
use crate::compiler::ir::{Extent, Function, FunctionId, Module, Shared};
use crate::error::{Error, ErrorKind, Result};
use crate::tree::Bounds;

pub(super) const SHARED_BYTES: u64 = 48 << 10;
const LOCAL_BYTES: u64 = 511 << 10;
const PARAMETER_BYTES: u64 = 32_764;

/// The shared memory that a grid barrier takes.
const GRID_BARRIER: Extent = Extent { bytes: 8, align: 4 };

/// The passes recurse once for each level.
const NESTING: usize = 4096;

pub(crate) fn check_lowered(module: &Module) -> Result<()> {
    check_bounds(module)?;
    let depth = module.functions.iter().map(Function::depth).fold(0, usize::max);
    at_most(module, depth as u64, NESTING as u64, "levels of nested blocks")?;
    at_most(module, module.parameter_layout().1, PARAMETER_BYTES, "bytes of parameters")
}

/// Only the slots that the passes have left count.
pub(super) fn check_optimised(module: &Module) -> Result<()> {
    at_most(module, shared_bytes(module), SHARED_BYTES, "bytes of static shared memory")?;
    at_most(module, local_bytes(module), LOCAL_BYTES, "bytes of local memory for each thread")
}

pub(crate) fn shared_bytes(module: &Module) -> u64 {
    let allocations = (0..).map(Shared).zip(&module.globals().shared);
    let arenas = allocations.filter(|&(shared, _)| {
        !module.shared_overlays.contains_key(&shared) && module.tile_offset(shared).is_none()
    });
    shared_total(module, arenas.map(|(_, &extent)| extent))
}

pub(super) fn fits_shared_memory(module: &Module, allocations: impl Iterator<Item = Extent>) -> bool {
    shared_total(module, allocations) <= SHARED_BYTES
}

fn shared_total(module: &Module, allocations: impl Iterator<Item = Extent>) -> u64 {
    let barrier = module.has_grid_barrier().then_some(GRID_BARRIER);
    total(allocations.map(Extent::for_wide_access).chain(barrier))
}

/// The most that the slots of a chain of calls need.
fn local_bytes(module: &Module) -> u64 {
    let mut needs = vec![0u64; module.functions.len()];
    for id in call_graph::bottom_up(module) {
        let function = &module[id];
        let own = total(function.used_arenas().iter().map(|arena| function.slots[arena.index()]));
        let deepest =
            call_graph::callees(function).iter().map(|callee| needs[callee.index()]).fold(0, u64::max);
        needs[id.index()] = own.saturating_add(deepest);
    }
    needs[FunctionId::KERNEL.index()]
}

fn total(mut extents: impl Iterator<Item = Extent>) -> u64 {
    let place = |end: u64, next: Extent| end.checked_next_multiple_of(next.align)?.checked_add(next.bytes);
    extents.try_fold(0, place).unwrap_or(u64::MAX)
}

fn at_most(module: &Module, amount: u64, limit: u64, what: &str) -> Result<()> {
    if amount <= limit {
        return Ok(());
    }
    let message = format!("kernel `{}` needs {amount} {what}, but the limit is {limit}", module.name);
    Err(Error::new(ErrorKind::Compile, message))
}

fn check_bounds(module: &Module) -> Result<()> {
    let Bounds { max_threads, min_blocks, max_registers, stack_bytes } = module.demands.bounds;
    let options = [
        ("max_threads", max_threads, 1..=1024),
        ("min_blocks", min_blocks, 1..=32),
        ("max_registers", max_registers, 24..=255),
        ("stack_bytes", stack_bytes, 1..=LOCAL_BYTES as usize),
    ];
    for (option, value, range) in options {
        if let Some(value) = value.filter(|value| !range.contains(value)) {
            let (least, most) = range.into_inner();
            let message = format!(
                "kernel `{}` has `{option} = {value}`, but that must be from {least} to {most}",
                module.name
            );
            return Err(Error::new(ErrorKind::Compile, message));
        }
    }
    Ok(())
}
