//! What a device is.

use crate::error::{Error, ErrorKind, Result};
use std::fmt;

/// A device's name, size and limits.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Properties {
    /// The GPU's number for [`Device::cuda`](crate::Device::cuda), or `None` for the CPU.
    pub ordinal: Option<usize>,
    /// The product's name.
    pub name: String,
    /// The compute capability, as major and minor. `None` for the CPU.
    pub capability: Option<(u32, u32)>,
    /// The newest CUDA version that the driver supports, as major and minor. `None` for the CPU.
    pub driver_version: Option<(u32, u32)>,
    /// The size of its memory.
    pub memory_bytes: usize,
    /// Its multiprocessors, or the CPU's threads.
    pub multiprocessors: usize,
    /// The most threads that one multiprocessor holds at once.
    pub threads_per_multiprocessor: usize,
    /// The most shared memory that a block can have, static and dynamic together.
    pub shared_bytes_per_block: usize,
    /// Whether device memory can be allocated and freed in a stream's order.
    pub(crate) pools: bool,
    /// Whether the host may touch managed memory while kernels run.
    pub(crate) concurrent_managed: bool,
    /// Whether kernels reach registered host memory at the host's own address.
    pub(crate) sees_registered: bool,
    pub(crate) is_checker: bool,
}

impl Properties {
    /// Fails unless the device has the features of sm_90, given the name of those that are wanted.
    pub(crate) fn require_sm_90(&self, features: &str) -> Result<()> {
        if self.capability >= Some((9, 0)) {
            return Ok(());
        }
        Err(Error::new(
            ErrorKind::Unsupported,
            format!("{features} need sm_90 or later, which {self} is not"),
        ))
    }
}

impl fmt::Display for Properties {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.ordinal.zip(self.capability) {
            Some((ordinal, (major, minor))) => write!(f, "cuda:{ordinal} ({}, sm_{major}{minor})", self.name),
            None if self.is_checker => f.write_str("checker"),
            None => write!(f, "cpu ({} threads)", self.multiprocessors),
        }
    }
}
