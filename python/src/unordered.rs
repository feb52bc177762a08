//! A call's arguments on a GPU whose owners do not work in the order of its stream, and what each needs afterwards.

use crate::devices::Gpu;
use crate::owned::Shared;
use dlpark::AllocationDeleter;
use std::sync::Arc;
use terrane::Result;
use terrane::memory::AdoptedStream;

#[derive(Default)]
pub(crate) struct Unordered {
    /// This module's buffers. Terrane's later work on them must wait for the call's.
    pub owned: Vec<Arc<Shared>>,
    /// JAX's arrays. It never writes one, but would reuse its memory.
    pub immutable: Vec<AllocationDeleter>,
    /// Those of a library that may read or write them at once. The host must wait.
    pub unknown: Vec<AllocationDeleter>,
}

impl Unordered {
    pub fn is_empty(&self) -> bool {
        self.owned.is_empty() && self.immutable.is_empty() && self.unknown.is_empty()
    }

    /// The stream has all the call's work, whose faults this leaves for a later call.
    pub fn guard(&mut self, gpu: &Gpu, stream: &AdoptedStream) -> Result<()> {
        self.owned.iter().try_for_each(|shared| shared.lend(stream))?;
        if !self.unknown.is_empty() {
            return stream.as_ref().event()?.wait();
        }
        if !self.immutable.is_empty() {
            gpu.hold(stream.as_ref().event()?, std::mem::take(&mut self.immutable));
        }
        Ok(())
    }
}
