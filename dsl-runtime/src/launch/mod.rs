//! Grids, arguments and launches.

use crate::device::Stream;
use crate::error::{Error, ErrorKind, Result};
use crate::memory::DeviceSlice;
use crate::tree::{Body, DeviceCopy};

/// The blocks and threads of a launch.
pub struct Grid;

impl From<usize> for Grid {
    fn from(_: usize) -> Self {
        Self
    }
}

/// A launch's arguments.
#[derive(Default)]
pub struct Arguments<'a>(std::marker::PhantomData<&'a ()>);

#[allow(missing_docs)]
impl<'a> Arguments<'a> {
    pub fn new() -> Self {
        Self::default()
    }
    pub fn value<T: DeviceCopy>(&mut self, _value: &T) {}
    pub fn slice<T: DeviceCopy>(&mut self, _slice: &'a DeviceSlice<T>) {}
    pub fn slice_mut<T: DeviceCopy>(&mut self, _slice: &'a mut DeviceSlice<T>) {}
}

/// Queues a kernel.
pub fn launch(_stream: &Stream, _grid: Grid, _body: Body, _arguments: &mut Arguments<'_>) -> Result<()> {
    Err(Error::new(ErrorKind::Internal, "kernels cannot be launched yet"))
}
