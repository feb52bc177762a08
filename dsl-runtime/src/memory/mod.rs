//! Allocators, buffers and transfers.
//!
//! A [`Buffer`] owns a block from an [`Allocator`], and its views borrow it. Every use of the block by a
//! stream is tracked, so it goes back to its allocator only after the last one, wherever it is dropped.

mod adopted;
mod allocator;
mod block;
mod buffer;
mod builtin;
mod bytes;
mod copy;
mod create;
mod foreign;
mod growing;
mod handle;
mod host;
mod pinning;
mod slice;
mod staging;
mod storage;
mod transfer;

pub use adopted::AdoptedStream;
pub use allocator::Allocator;
pub use block::{AllocatorId, Block};
pub use buffer::Buffer;
pub use builtin::{DeviceAllocator, ManagedAllocator, MemoryUse, PinnedAllocator};
#[cfg(feature = "cudarc-0-19")]
pub(crate) use bytes::require_always_valid;
pub use foreign::Foreign;
pub use growing::GrowingAllocator;
pub(crate) use handle::SliceHandle;
pub use host::{HostView, HostViewMut};
pub use slice::{DeviceSlice, View, ViewMut};
pub use transfer::Route;
