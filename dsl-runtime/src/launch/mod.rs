//! Grids, arguments, and the launch itself.

mod aliases;
mod arguments;
mod explain;
mod export;
mod grid;
mod kernels;
mod packed;
mod resources;
mod spliced;
mod staged;
mod tensor_map;
mod tiles;
mod tuning;
mod variables;

pub use aliases::{Argument, Referent, Writable};
pub use arguments::{Arguments, Counterpart, HasCounterpart};
pub(crate) use explain::explain_source;
pub use explain::{Explanation, NamedArgument, Remark, TuningState, explain};
pub use export::{compile, compile_for};
pub(crate) use export::{compile_source, compile_source_for};
pub use grid::{Extent, Grid};
pub(crate) use packed::{PackedArguments, slice_len};
pub use resources::resources;
pub use spliced::quote_snapshot;
pub use staged::{quote_of, quote_parameter_bytes};
pub use tensor_map::TensorMapArgs;
pub use tiles::{Layout, TilesArgs};
pub(crate) use variables::variable_slices;
pub use variables::{Constant, Global};

use crate::backend::{Kernel, Shape, Stopwatch};
use crate::compiler::abi::Variant;
use crate::compiler::{Merge, Source};
use crate::device::observer::Work;
use crate::device::{Stream, observer};
use crate::error::{Error, ErrorKind, Result};
use crate::tree::{Body, Quote};
use arguments::SMALL;
use kernels::SourceKey;
use std::any::TypeId;
use std::panic::Location;
use std::sync::Arc;
use tuning::{Choice, Launch, Trial};

/// Queues the kernel `body`, whose parameters `arguments` match. Compiles it first if need be.
/// Only then does it ask for `shaping`, the values that `arguments` has the hash of.
#[inline]
#[track_caller]
pub fn launch(
    stream: &Stream,
    grid: Grid,
    body: Body,
    arguments: &mut Arguments<'_>,
    shaping: &dyn Fn() -> Vec<(usize, Quote)>,
) -> Result<()> {
    arguments.max_threads = body.tree.options.bounds.max_threads;
    launch_source(stream, grid, body.id, arguments, &|| Source::written(body, shaping()))
}

#[track_caller]
pub(crate) fn launch_source(
    stream: &Stream,
    grid: Grid,
    body: TypeId,
    arguments: &mut Arguments<'_>,
    source: &dyn Fn() -> Source,
) -> Result<()> {
    arguments.location = Location::caller();
    queue(stream, grid, body, arguments, source).map_err(|error| name_kernel(error, source))
}

#[cold]
fn name_kernel(error: Error, source: &dyn Fn() -> Source) -> Error {
    match error.kind() {
        ErrorKind::InvalidInput => Error::invalid(format!("cannot launch `{}`: {error}", source().name())),
        _ => error,
    }
}

#[inline]
fn queue(
    stream: &Stream,
    grid: Grid,
    body: TypeId,
    arguments: &mut Arguments<'_>,
    source: &dyn Fn() -> Source,
) -> Result<()> {
    let context = stream.context();
    arguments.refusal.take().map_or(Ok(()), Err)?;
    grid.require_cluster(context.backend.properties())?;
    let Some(mut shape) = grid.within(arguments.max_threads)?.shape()? else {
        arguments.claims.iter().try_for_each(|claim| context.require_same(claim.context, "a buffer"))?;
        return observer::observed(Some(stream), Work::Nothing, &arguments.claims, || {
            context.backend.check()
        });
    };
    if !observer::is_absent()
        && let Some(observer) =
            observer::begin_work(Some(stream), false, &arguments.claims, arguments.location)
    {
        return packed::observe(&*observer, stream, (grid, shape), body, arguments, source);
    }
    let key = SourceKey { body, shaping: arguments.shaping };
    let variant = variant(shape, arguments);
    arguments.note_dynamic_shared(shape.dynamic_shared_bytes);
    let entry =
        kernels::find(context, key, variant, Launch { shape: &shape, params: &arguments.bytes }, source)?;
    let kernel = &entry.kernel;
    grid.require_shared(kernel.written_shared_bytes(), context.backend.properties().shared_bytes_per_block)?;
    if shape.is_cooperative || kernel.is_cooperative {
        shape.is_cooperative = true;
        resources::require_resident(kernel, shape)?;
    }
    let _guards = match arguments.borrows.is_empty() {
        true => None,
        false => Some(spliced::lock_borrows(&mut arguments.borrows, &arguments.claims)?),
    };
    let launch = Launch { shape: &shape, params: &arguments.bytes };
    let choice = match &entry.tuning {
        Some(tuning) => tuning.choose(stream, launch, source),
        None => Choice::Untuned,
    };
    let chosen = match choice {
        Choice::Untuned => kernel,
        Choice::Winner(winner) => winner,
        Choice::Trial(trial) => return submit_trial(stream, trial, kernel, shape, arguments),
    };
    submit(stream, chosen, shape, arguments, None)
}

/// A candidate that cannot be launched is nothing to the caller, so the model's code then stands in.
#[cold]
fn submit_trial(
    stream: &Stream,
    trial: Trial,
    model: &Arc<Kernel>,
    shape: Shape,
    arguments: &mut Arguments<'_>,
) -> Result<()> {
    let given_bytes = arguments.bytes.len();
    match submit(stream, &trial.kernel, shape, arguments, trial.stopwatch.as_deref()) {
        Err(_) if !Arc::ptr_eq(&trial.kernel, model) => {
            arguments.bytes.truncate(given_bytes);
            submit(stream, model, shape, arguments, None)
        }
        outcome => outcome,
    }
}

/// Adds the hidden arguments that this code takes, and queues it. Its guard holds.
#[inline(always)]
fn submit(
    stream: &Stream,
    kernel: &Arc<Kernel>,
    shape: Shape,
    arguments: &mut Arguments<'_>,
    stopwatch: Option<&Stopwatch>,
) -> Result<()> {
    let submit = |arguments: &mut Arguments<'_>| {
        let mut shape = shape;
        let merge = kernel.explanation.plan.merge;
        if merge != Merge::NONE {
            arguments.value(&shape.blocks);
            shape.blocks = merge.grid(shape.blocks);
        }
        shape.dynamic_shared_bytes = kernel.dynamic_shared_bytes(shape.dynamic_shared_bytes);
        if arguments.bytes.len() != kernel.parameter_bytes {
            let (name, wanted, given) = (&kernel.sites.kernel, kernel.parameter_bytes, arguments.bytes.len());
            return Err(Error::new(
                ErrorKind::Internal,
                format!("`{name}` takes {wanted} bytes of arguments, not {given}"),
            ));
        }
        // SAFETY: the macro packed the arguments for this body, and the variant describes them and the shape.
        unsafe {
            stream.launch(
                &arguments.claims,
                kernel,
                shape,
                &mut arguments.bytes,
                stopwatch,
                arguments.location,
            )
        }
    };
    match kernel.variables.is_empty() {
        true => submit(arguments),
        false => variables::with_variables(stream, &kernel.variables, arguments, submit),
    }
}

#[inline(always)]
fn variant(shape: Shape, arguments: &Arguments<'_>) -> Variant {
    let threads_along = |axis: usize| u64::from(shape.blocks[axis]) * u64::from(shape.threads[axis]);
    let most_threads = threads_along(0).max(threads_along(1)).max(threads_along(2));
    Variant {
        block: Some(shape.threads),
        aligned: arguments.addresses.is_multiple_of(16),
        small: arguments.lengths < SMALL && most_threads < SMALL,
        optimistic: true,
        adapts: !shape.is_cooperative && shape.cluster <= 1,
        checked: false,
    }
}
