//! The copy engine of sm_90 (TMA), and the barriers on which its loads end.

use terrane_macros::{DeviceType, twin};

use super::LINE_BYTES;
use super::block::{address_of, lane, sync_warp, unrolled};
use super::element::Element;
use super::window::Window;
use crate::lang::intrinsics::{offset, threads_x};

/// No side of a matrix that the engine moves is longer. Its coordinates are `i32`s, with room for a tile past the edge.
pub const MOST_COORDINATE: usize = 1 << 30;

/// What hands one stage of a pipeline back and forth. The compiler's `emit::tiles` knows its layout.
#[derive(Clone, Copy, DeviceType)]
#[repr(C)]
pub struct StageBarriers {
    /// A phase ends when the stage has been filled.
    full: u64,
    /// A phase ends when each warp has done with it.
    free: u64,
    /// Zero until the engine is first asked to fill it, and then 2 plus the parity of the latest such phase.
    last_load: u32,
}

/// Only thread 0 calls the methods that start a stage or fill it.
///
/// Whole warps wait. A loop in just one lane would keep the assembler from using its uniform registers afterwards.
#[twin]
impl StageBarriers {
    /// Waits for a load that nobody has taken.
    pub fn drain(&self) {
        if self.last_load != 0 {
            self.wait_until_full(self.last_load & 1);
        }
    }

    /// Starts phase 0. If it `is_reused`, it has been drained.
    pub fn start(&mut self, is_reused: bool) {
        if is_reused && self.last_load != 0 {
            ptx!(
                "mbarrier.inval.shared::cta.b64 [{}]; mbarrier.inval.shared::cta.b64 [{}];",
                shared(&self.full),
                shared(&self.free),
                options(sm_90a),
            );
            self.last_load = 0;
        }
        ptx!(
            "mbarrier.init.shared::cta.b64 [{}], 1; mbarrier.init.shared::cta.b64 [{}], {};",
            shared(&self.full), shared(&self.free), in(threads_x() as u32 / 32), options(sm_90a),
        );
    }

    /// Has the phase of this parity end once so many bytes have come.
    pub fn expect(&mut self, bytes: usize, parity: u32) {
        // After a plain store to a constant address, the assembler would not use its uniform registers in this loop.
        ptx!("st.shared.u32 [{}], {};", shared(&mut self.last_load), in(2 | parity), options(sm_90a));
        ptx!(
            "mbarrier.arrive.expect_tx.shared::cta.b64 _, [{}], {};",
            shared(&self.full), in(bytes as u32), options(sm_90a),
        );
    }

    pub fn load<T: Element, const R: usize, const C: usize>(
        &self,
        window: &Window<'_, T, R, C>,
        start: *const u8,
    ) {
        let width = host!(LINE_BYTES / size_of::<T>());
        unrolled(C / width, |panel| {
            ptx!(
                "cp.async.bulk.tensor.4d.shared::cluster.global.mbarrier::complete_tx::bytes [{}], [{}, {}], [{}];",
                shared(offset(start, panel * R * LINE_BYTES)), in(window.descriptor.address()),
                in(window.coordinates(0, panel * width)), shared(&self.full), options(sm_90a),
            );
        });
    }

    pub fn wait_until_full(&self, parity: u32) {
        wait(address_of(&self.full), parity);
    }

    pub fn wait_until_free(&self, parity: u32) {
        wait(address_of(&self.free), parity);
    }

    /// The whole warp calls it.
    pub fn release(&self) {
        sync_warp();
        if lane() == 0 {
            ptx!("mbarrier.arrive.shared::cta.b64 _, [{}];", shared(&self.free), options(sm_90a));
        }
    }
}

/// It need not look out for faults: whoever it waits for has already passed the place where it acts.
#[twin]
fn wait(barrier: *const u8, parity: u32) {
    ptx!(
        "{{ .reg .pred over; again: mbarrier.try_wait.parity.shared::cta.b64 over, [{}], {}; @!over bra again; }}",
        shared(barrier), in(parity), options(sm_90a),
    );
}

#[twin]
pub fn prefetch<T: Element, const R: usize, const C: usize>(window: &Window<'_, T, R, C>) {
    let width = host!(LINE_BYTES / size_of::<T>());
    unrolled(C.div_ceil(width), |panel| {
        ptx!(
            "cp.async.bulk.prefetch.tensor.4d.L2.global [{}, {}];",
            in(window.descriptor.address()), in(window.coordinates(0, panel * width)), options(sm_90a),
        );
    });
}

/// Starts to store a warp's 16 rows of one panel, from a row and a column of the window on. The whole warp calls it.
#[twin]
pub fn store<T: Element, const R: usize, const C: usize>(
    window: &Window<'_, T, R, C>,
    row: usize,
    column: usize,
    start: *const u8,
) {
    if lane() == 0 {
        ptx!(
            "cp.async.bulk.tensor.4d.global.shared::cta.bulk_group [{}, {}], [{}];",
            in(window.descriptor.address()), in(window.coordinates(row, column)), shared(start), options(sm_90a),
        );
    }
}

/// Makes one group of this thread's stores since its last. It may be empty.
#[twin]
pub fn commit_stores() {
    ptx!("cp.async.bulk.commit_group;", options(sm_90a), else {});
}

/// Waits until this thread's groups of stores, but for the latest `pending`, have read their shared memory.
#[twin]
pub fn wait_for_reads(pending: usize) {
    ptx!("cp.async.bulk.wait_group.read {};", const(pending), options(sm_90a), else {});
}

/// Waits until this thread's stores are complete.
#[twin]
pub fn wait_for_stores() {
    ptx!("cp.async.bulk.wait_group 0;", options(sm_90a), else {});
}
