//! What no kernel may exceed. A GPU sets the limits, and the CPU keeps them so that both refuse alike.

use crate::compiler::ir::{Extent, Kernel, Op};
use crate::error::{Error, ErrorKind, Result};
use crate::tree::Bounds;

const SHARED_BYTES: u64 = 48 << 10;
const LOCAL_BYTES: u64 = 511 << 10;
const PARAMETER_BYTES: u64 = 32_764;
/// The shared memory that a grid barrier takes.
const GRID_BARRIER: Extent = Extent { bytes: 8, align: 4 };
/// The passes recurse once for each level.
const NESTING: usize = 4096;

fn at_most(kernel: &Kernel, amount: u64, limit: u64, what: &str) -> Result<()> {
    if amount <= limit {
        return Ok(());
    }
    let message = format!("kernel `{}` needs {amount} {what}, but the limit is {limit}", kernel.name);
    Err(Error::new(ErrorKind::Compile, message))
}

fn total(extents: impl Iterator<Item = Extent>) -> u64 {
    let place = |end: u64, next: Extent| end.checked_next_multiple_of(next.align)?.checked_add(next.bytes);
    { extents }.try_fold(0, place).unwrap_or(u64::MAX)
}

pub(crate) fn shared_bytes(kernel: &Kernel) -> u64 {
    let barrier = kernel.has_grid_barrier().then_some(GRID_BARRIER);
    total(kernel.shared.iter().map(|extent| extent.for_wide_access()).chain(barrier))
}

fn check_bounds(kernel: &Kernel) -> Result<()> {
    let Bounds { max_threads, min_blocks, max_registers } = kernel.demands.bounds;
    let options = [
        ("max_threads", max_threads, 1..=1024),
        ("min_blocks", min_blocks, 1..=32),
        ("max_registers", max_registers, 24..=255),
    ];
    for (option, value, range) in options {
        if let Some(value) = value.filter(|value| !range.contains(value)) {
            let (name, (least, most)) = (&kernel.name, range.into_inner());
            let message =
                format!("kernel `{name}` has `{option} = {value}`, but that must be from {least} to {most}");
            return Err(Error::new(ErrorKind::Compile, message));
        }
    }
    Ok(())
}

pub(crate) fn check_lowered(kernel: &Kernel) -> Result<()> {
    check_bounds(kernel)?;
    at_most(kernel, kernel.depth() as u64, NESTING as u64, "levels of nested blocks")?;
    at_most(kernel, kernel.parameter_layout().1, PARAMETER_BYTES, "bytes of parameters")?;
    at_most(kernel, shared_bytes(kernel), SHARED_BYTES, "bytes of static shared memory")
}

/// Only the slots that the passes have left count.
pub(crate) fn check_optimised(kernel: &Kernel) -> Result<()> {
    let mut used = vec![false; kernel.slots.len()];
    kernel.walk(kernel.body, &mut |_, op| {
        if let Op::SlotAddress(slot) = op {
            used[slot.index()] = true;
        }
    });
    let slots = kernel.slots.iter().zip(used).filter_map(|(&extent, used)| used.then_some(extent));
    at_most(kernel, total(slots), LOCAL_BYTES, "bytes of local memory for each thread")
}
