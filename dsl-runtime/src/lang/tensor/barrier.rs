//! Barriers in shared memory that also count bytes.

use terrane_macros::{DeviceType, in_launch};

use super::tile::shared_address;
use crate::lang::simt::has_faulted;

/// An `mbarrier`, for sm_90 and later. It lies in shared memory, and goes through phases 0, 1, 2 and so on.
///
/// A phase ends when it has had its number of arrivals, and all the bytes that they told it to expect.
///
/// # Safety
/// For every method: the barrier is in shared memory. Each use but [`Barrier::init`] follows that and then a
/// barrier of the block, or of the cluster if other blocks use it. No phase has more arrivals than its number,
/// or expects 2^20 bytes or more.
#[derive(Clone, Copy, Debug, DeviceType)]
pub struct Barrier(u64);

#[in_launch("a barrier")]
impl Barrier {
    /// Starts phase 0. Each phase needs this many arrivals, from 1 to 2^20 − 1. One thread calls it.
    ///
    /// # Safety
    /// See [`Barrier`].
    pub unsafe fn init(&mut self, arrivals: usize) {
        ptx!(
            "mbarrier.init.shared::cta.b64 [{}], {};",
            "fence.mbarrier_init.release.cluster;",
            "fence.proxy.async.shared::cta;",
            shared(&*self), in(arrivals as u32), options(sm_90),
        );
    }

    /// Arrives, without waiting.
    ///
    /// # Safety
    /// See [`Barrier`].
    pub unsafe fn arrive(&self) {
        ptx!("mbarrier.arrive.shared::cta.b64 _, [{}];", shared(self), options(sm_90));
    }

    /// Arrives, and has the phase also wait for copies of this many bytes.
    ///
    /// # Safety
    /// See [`Barrier`].
    pub unsafe fn arrive_expecting(&self, bytes: usize) {
        ptx!(
            "mbarrier.arrive.expect_tx.shared::cta.b64 _, [{}], {};",
            shared(self), in(bytes as u32), options(sm_90),
        );
    }

    /// Arrives at the same barrier of the cluster's block of this rank. It hands over a tile that this block has
    /// done with, but does not make this block's writes visible there.
    ///
    /// # Safety
    /// See [`Barrier`]. That block exists, and does not end before a later [`cluster::sync`](super::cluster::sync).
    pub unsafe fn arrive_in(&self, rank: usize) {
        let remote: u32;
        ptx!(
            "mapa.shared::cluster.u32 {}, {}, {};",
            out(remote), in(shared_address(self)), in(rank as u32), options(pure, sm_90),
        );
        ptx!("mbarrier.arrive.shared::cluster.b64 _, [{}];", in(remote), options(sm_90));
    }

    /// Waits for the end of a phase, which is the current one or the one before. Only its lowest bit counts, so
    /// in phase 0 an odd number does not wait. It gives up if a fault has ended a thread of the launch.
    ///
    /// # Safety
    /// See [`Barrier`].
    pub unsafe fn wait(&self, phase: usize) {
        // Each round of the outer loop looks for a fault in global memory, so it must be rare.
        loop {
            let has_ended: bool;
            ptx!(
                "mbarrier.try_wait.parity.shared::cta.b64 {ended}, [{barrier}], {parity};",
                "{{ .reg .u32 tries; .reg .pred more;",
                "@{ended} bra done;",
                "mov.u32 tries, 0;",
                "again: mbarrier.try_wait.parity.shared::cta.b64 {ended}, [{barrier}], {parity};",
                "add.u32 tries, tries, 1;",
                "setp.lt.and.u32 more, tries, 256, !{ended};",
                "@more bra again;",
                "done: }}",
                ended = out(has_ended), barrier = shared(self), parity = in(phase as u32 & 1), options(sm_90),
            );
            // With a way for the thread to end here, the assembler would run a warpgroup's products one by one.
            if has_ended || has_faulted() {
                break;
            }
        }
    }
}
