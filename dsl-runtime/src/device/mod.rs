//! Devices, streams and events.

use crate::error::Result;

/// A queue of work on a device.
#[derive(Clone)]
pub struct Stream;

/// A GPU, or the CPU.
#[derive(Clone)]
pub struct Device(Stream);

impl Device {
    /// Opens the device that `TERRANE_DEVICE` names.
    pub fn open() -> Result<Self> {
        Ok(Self(Stream))
    }

    /// Whether this is a GPU.
    pub fn is_gpu(&self) -> bool {
        false
    }

    /// Waits for all work.
    pub fn synchronize(&self) -> Result<()> {
        Ok(())
    }
}

impl AsRef<Stream> for Device {
    fn as_ref(&self) -> &Stream {
        &self.0
    }
}
