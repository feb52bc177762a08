//! Loaded kernels.

use super::Resources;
use crate::compiler::abi::site::Site;
use crate::compiler::ir::Variable;
use crate::compiler::{Explanation, Guard, Metadata};
use crate::error::Result;
use crate::report::Sites;
use crate::sync::lock;
use std::any::Any;
use std::sync::{Arc, Mutex};

/// The size of a launch.
#[derive(Clone, Copy)]
pub(crate) struct Shape {
    pub blocks: [u32; 3],
    pub threads: [u32; 3],
    pub dynamic_shared_bytes: u32,
    /// Whether the blocks must all run at once.
    pub is_cooperative: bool,
    /// How many blocks along x make a cluster.
    pub cluster: u8,
}

/// The dynamic shared memory that fits beside a kernel's own, which the driver may pad to a kibibyte.
pub(crate) fn most_dynamic_shared(declared: usize, available: usize) -> usize {
    available.saturating_sub(declared.next_multiple_of(1024))
}

/// A kernel loaded on one device. It must outlive its launches.
pub(crate) struct Kernel {
    pub number: Numbered,
    pub sites: Arc<Sites>,
    pub shared_bytes: usize,
    /// See [`Metadata::tile_bytes`].
    pub tile_bytes: u32,
    pub parameter_bytes: usize,
    /// Whether it needs a print buffer.
    pub prints: bool,
    pub variables: Vec<Variable>,
    pub is_cooperative: bool,
    pub guard: Guard,
    pub explanation: Explanation,
    /// See [`Metadata::host_values`].
    pub host_values: u128,
    code: Box<dyn LoadedCode>,
}

impl Kernel {
    pub(super) fn new(name: &str, metadata: Metadata, code: impl LoadedCode) -> Self {
        Self {
            number: Numbered::new(),
            prints: metadata.calls_printf || metadata.sites.iter().any(Site::is_print),
            sites: Arc::new(Sites { kernel: name.to_owned(), list: metadata.sites }),
            shared_bytes: metadata.shared_bytes as usize,
            tile_bytes: metadata.tile_bytes as u32,
            parameter_bytes: metadata.parameter_bytes as usize,
            variables: metadata.variables,
            is_cooperative: metadata.is_cooperative,
            guard: metadata.guard,
            explanation: metadata.explanation,
            host_values: metadata.host_values,
            code: Box::new(code),
        }
    }

    /// The static shared memory of the kernel as it was written, and that of its tiles. A launch's dynamic memory must
    /// fit beside them.
    #[inline]
    pub fn written_shared_bytes(&self) -> usize {
        let written = self.explanation.written_shared_bytes.map_or(self.shared_bytes, |bytes| bytes as usize);
        written + self.tile_bytes as usize
    }

    /// The dynamic shared memory that this code needs, if the program asks for so much.
    #[inline]
    pub fn dynamic_shared_bytes(&self, asked: u32) -> u32 {
        if self.explanation.written_shared_bytes.is_some() { 0 } else { asked + self.tile_bytes }
    }

    pub fn resources(&self, shape: Shape) -> Result<Resources> {
        let dynamic_shared_bytes = self.dynamic_shared_bytes(shape.dynamic_shared_bytes);
        self.code
            .resources(Shape { dynamic_shared_bytes, ..shape }, self.shared_bytes + self.tile_bytes as usize)
    }

    /// Absent on the CPU.
    pub fn ptx_hash(&self) -> Option<u128> {
        self.code.ptx_hash()
    }

    /// Spares the thread that drops it the wait for the driver.
    pub fn unload_in_background(&self) {
        self.code.unload_in_background();
    }

    /// Its code, unless another back end loaded it.
    #[inline]
    pub(super) fn code<C: LoadedCode>(&self) -> Option<&C> {
        let code: &dyn Any = &*self.code;
        code.downcast_ref()
    }
}

/// A kernel's code, in the form that its back end launches.
pub(super) trait LoadedCode: Any + Send + Sync {
    fn resources(&self, shape: Shape, shared_bytes: usize) -> Result<Resources>;
    fn ptx_hash(&self) -> Option<u128> {
        None
    }
    fn unload_in_background(&self) {}
}

/// A small number that no other live `Numbered` has, so that a record can name a kernel or a graph in a
/// few bits.
pub(crate) struct Numbered(u32);

/// The next new number, and those that were given back.
static NUMBERS: Mutex<(u32, Vec<u32>)> = Mutex::new((0, Vec::new()));

impl Numbered {
    pub fn new() -> Self {
        let (next, free) = &mut *lock(&NUMBERS);
        Self(free.pop().unwrap_or_else(|| std::mem::replace(next, *next + 1)))
    }

    pub fn get(&self) -> u32 {
        self.0
    }
}

impl Drop for Numbered {
    fn drop(&mut self) {
        lock(&NUMBERS).1.push(self.0);
    }
}
