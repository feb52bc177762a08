//! A thread's place in its grid, and what the threads of a block share.

use terrane_macros::{DeviceType, library};

use super::intrinsics as raw;
use crate::tree::DeviceCopy;

/// An index or a size in three dimensions.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, DeviceType)]
pub struct Dim3 {
    /// The dimension along which the threads of a warp lie.
    pub x: usize,
    /// The second dimension.
    pub y: usize,
    /// The third dimension.
    pub z: usize,
}

/// This thread's index within its block.
///
/// Like the other functions of a launch, it panics if it is called on the host.
#[library]
pub fn thread_idx() -> Dim3 {
    Dim3 { x: raw::thread_x(), y: raw::thread_y(), z: raw::thread_z() }
}

/// This block's index within the grid.
#[library]
pub fn block_idx() -> Dim3 {
    Dim3 { x: raw::block_x(), y: raw::block_y(), z: raw::block_z() }
}

/// The size of a block, in threads.
#[library]
pub fn block_dim() -> Dim3 {
    Dim3 { x: raw::threads_x(), y: raw::threads_y(), z: raw::threads_z() }
}

/// The size of the grid, in blocks.
#[library]
pub fn grid_dim() -> Dim3 {
    Dim3 { x: raw::blocks_x(), y: raw::blocks_y(), z: raw::blocks_z() }
}

/// This thread's index within the grid: `block_idx() * block_dim() + thread_idx()`.
#[library]
pub fn global_idx() -> Dim3 {
    let (block, size, thread) = (block_idx(), block_dim(), thread_idx());
    Dim3 { x: block.x * size.x + thread.x, y: block.y * size.y + thread.y, z: block.z * size.z + thread.z }
}

/// The size of the grid, in threads.
#[library]
pub fn global_dim() -> Dim3 {
    let (blocks, size) = (grid_dim(), block_dim());
    Dim3 { x: blocks.x * size.x, y: blocks.y * size.y, z: blocks.z * size.z }
}

/// Memory that the threads of a block share. It holds any value until it is written.
///
/// Each call in the source, as reached through each chain of calls, is one allocation. So the rounds of a
/// loop share one, and a helper that is called twice has two.
///
/// ```
/// use terrane::prelude::*;
///
/// #[kernel]
/// fn reverse(x: &mut [u32]) {
///     let (tile, i) = (shared::<[u32; 4]>(), thread_idx().x);
///     tile[i] = x[i];
///     sync_threads();
///     x[i] = tile[3 - i];
/// }
///
/// let device = Device::open()?;
/// let mut x = device.upload(&[1, 2, 3, 4])?;
/// reverse::launch(&device, Grid::new(1, 4), &mut x)?;
/// assert_eq!(x.to_vec()?, [4, 3, 2, 1]);
/// # Ok::<(), terrane::Error>(())
/// ```
#[library]
pub fn shared<'a, T: DeviceCopy>() -> &'a mut T {
    raw::shared_memory()
}

/// As [`shared`], for `len` elements. The length must be known when the kernel is compiled: it is worked
/// out from constants, `#[comptime]` parameters and spliced values, with no `mut` variable.
#[library]
pub fn shared_slice<'a, T: DeviceCopy>(len: usize) -> &'a mut [T] {
    raw::shared_elements(len)
}

/// Waits until each thread of the block has got here or returned. What they wrote before is then visible.
#[library]
pub fn sync_threads() {
    raw::barrier();
}
