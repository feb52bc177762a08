//! Allocators, buffers and transfers.

/// Elements in a device's memory.
pub struct DeviceSlice<T>(std::marker::PhantomData<T>, [()]);
