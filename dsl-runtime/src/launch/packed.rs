//! Launches whose arguments a tape has kept, and the way by which it gets them.

use super::{Arguments, Grid, SourceKey, kernels, queue, spliced, variable_slices};
use crate::backend::Shape;
use crate::compiler::Source;
use crate::device::observer::{self, Event, Launch, Observer, Work};
use crate::device::{Claim, Mode, Stream};
use crate::error::Result;
use crate::memory::DeviceSlice;
use std::any::TypeId;
use std::panic::Location;

/// Shows a launch to an observer, which then has it queued.
#[cold]
pub(super) fn observe(
    observer: &dyn Observer,
    stream: &Stream,
    (grid, shape): (Grid, Shape),
    body: TypeId,
    arguments: &mut Arguments<'_>,
    source: &dyn Fn() -> Source,
) -> Result<()> {
    drop(spliced::lock_borrows(&mut arguments.borrows, &arguments.claims)?);
    let claims = arguments.claims.clone();
    let params = arguments.bytes.clone();
    let variant = super::variant(shape, arguments);
    let shaping = arguments.shaping;
    let variables = || {
        let mut with_shared = Arguments { bytes: params.clone(), ..Arguments::new() };
        with_shared.note_dynamic_shared(shape.dynamic_shared_bytes);
        let launch = super::Launch { shape: &shape, params: &with_shared.bytes };
        let entry = kernels::find(stream.context(), SourceKey { body, shaping }, variant, launch, source)?;
        variable_slices(stream, &entry.kernel.variables)
    };
    let launch = Launch { body, shaping, source, shape, params: &params, variables: &variables };
    let event = Event {
        stream: Some(stream),
        work: Work::Launch(&launch),
        claims: &claims,
        location: arguments.location,
    };
    let mut run = || queue(stream, grid, body, arguments, source);
    observer::with_observer(None, || observer.observe(&event, &mut run))
}

/// A parameter block that is put together again.
pub(crate) struct PackedArguments<'a>(Arguments<'a>);

impl<'a> PackedArguments<'a> {
    /// `shaping` tells the source from every other with the same body.
    pub fn new(params: &[u8], shaping: u128, location: &'static Location<'static>) -> Self {
        Self(Arguments { bytes: params.into(), shaping, location, ..Arguments::new() })
    }

    /// Has the slice whose address lies at `offset` be this memory, or none. Its length stays.
    pub fn set_slice(&mut self, offset: usize, memory: Option<(&'a DeviceSlice<u8>, Mode)>) -> Result<()> {
        let address = memory.map_or(0, |(slice, _)| slice.address());
        self.0.bytes[offset..][..8].copy_from_slice(&address.to_ne_bytes());
        self.0.addresses |= address;
        self.0.lengths |= slice_len(&self.0.bytes, offset);
        let claim: Option<Claim<'a>> = memory.map(|(slice, mode)| slice.kernel_claim(mode)).transpose()?;
        self.0.claims.extend(claim);
        Ok(())
    }

    pub fn push_slice(&mut self, len: u64, memory: Option<(&'a DeviceSlice<u8>, Mode)>) -> Result<()> {
        self.0.value(&[0, len]);
        self.set_slice(self.0.bytes.len() - 16, memory)
    }

    pub fn push_number(&mut self, number: u64) {
        self.0.value(&number);
    }

    pub fn launch(mut self, stream: &Stream, shape: Shape, body: TypeId, source: &Source) -> Result<()> {
        let size = |[x, y, z]: [u32; 3]| (x as usize, y as usize, z as usize);
        let grid = Grid::new(size(shape.blocks), size(shape.threads))
            .shared_bytes(shape.dynamic_shared_bytes as usize)
            .cluster(shape.cluster.into());
        let grid = if shape.is_cooperative { grid.cooperative() } else { grid };
        let source = || source.clone();
        queue(stream, grid, body, &mut self.0, &source).map_err(|error| super::name_kernel(error, &source))
    }
}

/// The length of the slice whose address lies at `offset` in a parameter block.
pub(crate) fn slice_len(params: &[u8], offset: usize) -> u64 {
    params[offset + 8..].first_chunk().copied().map_or(0, u64::from_ne_bytes)
}
