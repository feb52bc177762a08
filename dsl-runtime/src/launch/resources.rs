//! What a launch would take of its device.

use super::kernels::{self, SourceKey};
use super::{Arguments, Grid, variant};
use crate::backend::{Kernel, Resources, Shape};
use crate::compiler::Source;
use crate::compiler::abi::Variant;
use crate::device::Stream;
use crate::error::{Error, Result};
use crate::tree::{Body, Quote};

/// The resources of the code that the usual launch of `body` runs: one whose slices are aligned, shorter
/// than 2^31 and long enough. That is the code as it was written, with no threads merged.
pub fn resources(stream: &Stream, grid: Grid, body: Body, shaping: Vec<(usize, Quote)>) -> Result<Resources> {
    let context = stream.context();
    grid.require_cluster(context.backend.properties())?;
    let shape = grid.within(body.tree.options.bounds.max_threads)?.shape()?;
    let shape = shape.ok_or_else(|| Error::invalid("a grid with no blocks takes no resources"))?;
    let mut arguments = Arguments::new();
    shaping.iter().for_each(|(_, quote)| arguments.code(quote));
    let key = SourceKey { body: body.id, shaping: arguments.shaping };
    let variant = Variant { adapts: false, ..variant(shape, &arguments) };
    let kernel = kernels::for_usual_launch(context, key, variant, || Source::written(body, shaping.clone()))?;
    grid.require_shared(kernel.written_shared_bytes(), context.backend.properties().shared_bytes_per_block)?;
    kernel.resources(shape)
}

#[cold]
pub(super) fn require_resident(kernel: &Kernel, shape: Shape) -> Result<()> {
    let blocks: usize = shape.blocks.iter().map(|&size| size as usize).product();
    let most = kernel.resources(shape)?.resident_blocks;
    if blocks <= most {
        return Ok(());
    }
    Err(Error::invalid(format!(
        "the {blocks} blocks of a cooperative launch must run at once, but this device holds {most} of them"
    )))
}
