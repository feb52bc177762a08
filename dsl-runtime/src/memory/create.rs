//! The ways to make a buffer.

use super::allocator::Allocator;
use super::buffer::Buffer;
use super::bytes::require_zeroable;
use super::storage::Origin;
use crate::device::observer::{self, Work};
use crate::device::{Device, Stream};
use crate::error::Result;
use crate::tree::DeviceCopy;
use std::sync::Arc;

impl<T: DeviceCopy> Buffer<T> {
    /// An empty buffer with room for `capacity` elements.
    pub fn with_capacity_in(capacity: usize, allocator: &(impl Allocator + Clone)) -> Result<Self> {
        Self::allocate(
            capacity,
            Origin::Allocator(Arc::new(allocator.clone())),
            allocator.device().as_ref().downgrade(),
        )
    }

    /// An empty buffer with room for `capacity` elements in device memory.
    /// The work that it does by itself, such as growing, goes to this stream. The buffer does not keep
    /// the stream alive, and afterwards uses the device's default one.
    pub fn with_capacity(on: &impl AsRef<Stream>, capacity: usize) -> Result<Self> {
        Self::allocate(capacity, Origin::Pool, on.as_ref().downgrade())
    }

    /// A buffer in device memory of `len` elements that nothing has written, for results and scratch.
    /// In a graph it counts as unwritten at the start of each replay.
    ///
    /// # Safety
    /// The host reads no element before it is written. A kernel that does gets an unspecified value.
    pub unsafe fn uninit(on: &impl AsRef<Stream>, len: usize) -> Result<Self> {
        let mut buffer = Self::with_capacity(on, len)?;
        buffer.append(len, |_| Ok(()))?;
        let stream = on.as_ref();
        if stream.is_recording() || observer::of_work(Some(stream)).is_some() {
            let claims = [buffer.claim(buffer.overwrite())?];
            // SAFETY: there is no work to cover.
            observer::observed(Some(stream), Work::Fill(&[]), &claims, || unsafe {
                stream.transfer(&claims, &[])
            })?;
        }
        Ok(buffer)
    }

    /// A buffer that holds copies of `values`.
    pub fn from_slice_in(values: &[T], allocator: &(impl Allocator + Clone)) -> Result<Self> {
        Self::with_capacity_in(values.len(), allocator)?.holding(values)
    }

    /// A buffer of `len` elements whose bytes are zero, which must be a valid `T`.
    pub fn zeros_in(len: usize, allocator: &(impl Allocator + Clone)) -> Result<Self> {
        Self::with_capacity_in(len, allocator)?.zeroed(len)
    }

    fn holding(mut self, values: &[T]) -> Result<Self> {
        self.extend_from_slice(values).map(|()| self)
    }

    fn zeroed(mut self, len: usize) -> Result<Self> {
        require_zeroable::<T>()?;
        let home = self.storage().home.clone();
        self.append(len, |all| all.fill_bytes(&home.or_default(), &[0])).map(|()| self)
    }
}

impl Stream {
    /// A buffer in device memory that holds copies of `values`.
    /// In [another library's graph](Device::adopt) it gets them again in each replay.
    pub fn upload<T: DeviceCopy>(&self, values: &[T]) -> Result<Buffer<T>> {
        let original = Buffer::with_capacity(self, values.len())?.holding(values)?;
        if !self.is_captured() {
            return Ok(original);
        }
        let mut copy = Buffer::with_capacity(self, values.len())?;
        copy.append(values.len(), |all| all.copy_from(self, &original)).map(|()| copy)
    }

    /// A buffer in device memory of `len` elements whose bytes are zero, which must be a valid `T`.
    /// In a graph it is zeroed again by each replay.
    pub fn zeros<T: DeviceCopy>(&self, len: usize) -> Result<Buffer<T>> {
        let mut buffer = Buffer::with_capacity(self, len)?.zeroed(len)?;
        if self.is_recording() {
            buffer.fill_bytes(self, &[0])?;
        }
        Ok(buffer)
    }
}

impl Device {
    /// A buffer in device memory that holds copies of `values`.
    pub fn upload<T: DeviceCopy>(&self, values: &[T]) -> Result<Buffer<T>> {
        self.as_ref().upload(values)
    }

    /// A buffer in device memory of `len` elements whose bytes are zero, which must be a valid `T`.
    pub fn zeros<T: DeviceCopy>(&self, len: usize) -> Result<Buffer<T>> {
        self.as_ref().zeros(len)
    }
}
