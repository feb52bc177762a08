//! Copies of whole tiles between global and shared memory, by the GPU's copy engine (TMA).

use terrane_macros::{DeviceType, in_launch};

use super::{Barrier, Tile};
use crate::lang::{Scalar, simt as raw};

/// The size of the driver's description of a matrix, and 16 bytes more, in words.
const SPACING: usize = 18;

/// The driver's description of a matrix, as a kernel's parameter.
///
/// The engine reads it at a multiple of 64 bytes, but a parameter is sure of only 16. So there are four
/// copies, each 16 bytes further from such a multiple, and the kernel picks the one that is on it.
#[derive(Clone, Copy, Debug, DeviceType)]
#[repr(C, align(16))]
pub struct Descriptor([[u64; SPACING]; 4]);

impl Descriptor {
    pub fn new(words: [u64; 16]) -> Self {
        Self([std::array::from_fn(|index| words.get(index).copied().unwrap_or(0)); 4])
    }
}

#[in_launch("a tensor map")]
impl Descriptor {
    pub(crate) fn address(&self) -> usize {
        let first = self.0.as_ptr() as usize;
        first.wrapping_add(first.wrapping_neg() % 64 / 16 * (8 * SPACING))
    }
}

/// A kernel's parameter: a matrix from which tiles are loaded, for sm_90 and later. The launch takes a
/// [`TensorMapArgs`](crate::tensor::TensorMapArgs).
#[derive(Clone, Copy, Debug, DeviceType)]
pub struct TensorMap<'a, T> {
    descriptor: &'a Descriptor,
    _elements: &'a [T],
}

/// The same for a matrix to which tiles are stored.
#[derive(Debug, DeviceType)]
pub struct TensorMapMut<'a, T> {
    descriptor: &'a Descriptor,
    _elements: &'a mut [T],
}

#[in_launch("a tensor map")]
impl<T: Scalar> TensorMap<'_, T> {
    /// Starts to fill a tile with the elements from `[row, col]` on, and zeros past the matrix's edges.
    /// When they have come, the barrier counts the tile's 8192 bytes. One thread calls it.
    ///
    /// # Safety
    /// The tile is in shared memory, and the barrier is used as [`Barrier`] says. Both coordinates are below
    /// 2^31, and `col` is on a multiple of 16 bytes. The block does not end before that phase has.
    pub unsafe fn load(&self, tile: &mut Tile<T>, [row, col]: [usize; 2], barrier: &Barrier) {
        // On sm_120 a load into `.shared::cluster` is a system call, which takes gigabytes of device memory.
        if raw::target_sm() >= 100 {
            ptx!(
                "cp.async.bulk.tensor.2d.shared::cta.global.mbarrier::complete_tx::bytes [{}], [{}, {}], [{}];",
                shared(&*tile), in(self.descriptor.address()), in([col as u32, row as u32]), shared(barrier),
                options(sm_90, ptx_8_6),
            );
        } else {
            ptx!(
                "cp.async.bulk.tensor.2d.shared::cluster.global.mbarrier::complete_tx::bytes",
                "[{}], [{}, {}], [{}];",
                shared(&*tile), in(self.descriptor.address()), in([col as u32, row as u32]), shared(barrier),
                options(sm_90),
            );
        }
    }

    /// As [`TensorMap::load`], into the same tile and barrier of each of the cluster's blocks whose bit is set
    /// in `ranks`. The elements are read once.
    ///
    /// # Safety
    /// The same, for each of those blocks, all of which exist.
    pub unsafe fn multicast(
        &self,
        tile: &mut Tile<T>,
        [row, col]: [usize; 2],
        barrier: &Barrier,
        ranks: u16,
    ) {
        ptx!(
            "cp.async.bulk.tensor.2d.shared::cluster.global.mbarrier::complete_tx::bytes.multicast::cluster",
            "[{}], [{}, {}], [{}], {};",
            shared(&*tile), in(self.descriptor.address()), in([col as u32, row as u32]), shared(barrier),
            in(ranks), options(sm_90a),
        );
    }
}

#[in_launch("a tensor map")]
impl<T: Scalar> TensorMapMut<'_, T> {
    /// Starts to store a tile from `[row, col]` on, leaving out what lies past the matrix's edges. One thread
    /// calls it, once the tile's writers have called [`publish_tiles`](super::publish_tiles).
    ///
    /// # Safety
    /// The tile is in shared memory. Both coordinates are below 2^31, and `col` is on a multiple of 16 bytes.
    /// The thread does not end before [`wait_for_stores`] has seen the tile read.
    pub unsafe fn store(&mut self, [row, col]: [usize; 2], tile: &Tile<T>) {
        ptx!(
            "cp.async.bulk.tensor.2d.global.shared::cta.bulk_group [{}, {}], [{}];",
            "cp.async.bulk.commit_group;",
            in(self.descriptor.address()), in([col as u32, row as u32]), shared(tile), options(sm_90),
        );
    }
}

/// Waits until this thread's [stores](TensorMapMut::store), except the latest `PENDING`, have read their
/// tiles, which can then be written again. The matrix is complete when the kernel ends.
#[in_launch("a tensor map")]
pub fn wait_for_stores<const PENDING: usize>() {
    ptx!("cp.async.bulk.wait_group.read {};", const(PENDING), options(sm_90));
}
