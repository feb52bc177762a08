//! What all operations on tiles stand on: the threads' places, their meetings, and their memory.
//!
//! A warp holds 16 rows of a tile, as the sums of `mma` and `wgmma` lie. Of each 16 by 8 block, a lane has two
//! neighbouring elements in each of two rows that are 8 apart. The four lanes that share their rows are a *quad*.

use terrane_macros::{in_launch, intrinsic, twin};

use super::WARP_ROWS;
use crate::lang::intrinsics::{
    intrinsics, offset, refuse, thread_x, threads_x, threads_y, threads_z, transmute, unless,
};
use crate::lang::simt::{self as raw, target_sm};
use crate::tree::DeviceCopy;

intrinsics! {
    [Primitive(Primitive::Tile(TileOp::Together))] fn together() -> ();
    [Primitive(Primitive::Tile(TileOp::Together))] fn agree_on(value: usize) -> ();
    [Primitive(Primitive::Tile(TileOp::Barrier))] fn barrier() -> ();
    [Primitive(Primitive::Tile(TileOp::TakeTurn))] fn take_turn() -> ();
    [Primitive(Primitive::Tile(TileOp::PassTurn))] fn pass_turn() -> ();
    [Primitive(Primitive::Tile(TileOp::Uniform))] fn assume_uniform(value: usize) -> usize;
    [Primitive(Primitive::Tile(TileOp::IsLaunchAligned))] fn is_launch_aligned() -> bool;

    [Simt(Simt::Tile(TileStep::Ring))] fn ring(slot_bytes: usize, slots: usize) -> (*mut u8, usize);
    [Simt(Simt::Tile(TileStep::Outbox))] fn outbox(slot_bytes: usize, slots: usize) -> (*mut u8, usize);
    [Simt(Simt::Tile(TileStep::Barriers))] fn stage_barriers<T>(stages: usize) -> *mut T;
    [Simt(Simt::Tile(TileStep::Counter))] fn counter() -> *mut usize;
    [Simt(Simt::Tile(TileStep::Warp))] fn warp_on_gpu() -> u32;
    [Simt(Simt::Tile(TileStep::DoChores))] fn do_chores(own_loops: usize) -> ();
    [Simt(Simt::Tile(TileStep::IsInLoop))] fn is_in_loop() -> bool;
}

#[intrinsic(Simt(Simt::Tile(TileStep::WithChore)))]
pub fn with_chore<V>(chore: impl FnMut(), work: impl FnOnce() -> V) -> V;

/// The value that the block's first thread passes, which the compiler then knows that all have.
///
/// Tiles need coordinates and conditions that are the same in the whole block. The compiler cannot tell that of what
/// comes from writable memory, a local array, an atomic or a vote. This is a barrier, as `sync_threads` is.
#[in_launch("a tile")]
pub fn uniform(value: usize) -> usize {
    let word: &mut usize = crate::lang::shared();
    wait_for_earlier_round();
    if thread_x() == 0 {
        *word = value;
    }
    together();
    crate::lang::intrinsics::barrier();
    assume_uniform(*word)
}

/// Calls `work`. On sm_90 the block's warpgroups do so one after the other, which changes only the speed.
///
/// Warpgroups that run a loop in step all want the tensor cores at once, and then all leave them idle. With the
/// arithmetic between two products in here, one computes while another multiplies. It is a plain call if `work` may
/// fault, or has a product, a barrier or an atomic. It is no lock.
#[in_launch("a tile")]
pub fn in_turns<V>(work: impl FnOnce() -> V) -> V {
    require_warps();
    together();
    let has_warpgroups = target_sm() == 90 && threads_x() % 128 == 0 && threads_x() > 128;
    if has_warpgroups {
        take_turn();
    }
    let result = work();
    if has_warpgroups {
        pass_turn();
    }
    result
}

/// Goes before writes to new shared memory, which other threads may still be reading from the last round of a loop.
#[twin]
pub fn wait_for_earlier_round() {
    if is_in_loop() { barrier() } else { together() }
}

/// Faults unless the block is one row of threads, in whole warps.
#[twin]
pub fn require_warps() {
    let is_valid = threads_x() % 32 == 0 && threads_y() == 1 && threads_z() == 1;
    require!(is_valid, "tiles need blocks of one dimension, with a multiple of 32 threads");
}

/// Faults unless the block holds tiles of `R` rows.
#[twin]
pub fn require_rows<const R: usize>() {
    refuse(host!(unless(
        R % WARP_ROWS == 0 && R > 0,
        format_args!("a tile's rows must be a multiple of 16, not {R}")
    )));
    require_warps();
    require!(
        threads_x() == 2 * R,
        "tiles of {} rows need blocks of twice as many threads, not {}",
        R,
        threads_x()
    );
}

#[twin]
pub fn lane() -> usize {
    thread_x() % 32
}

#[twin]
pub fn warp() -> usize {
    thread_x() / 32
}

/// The same as [`warp`], in a way that lets the assembler use its uniform registers.
#[twin]
pub fn agreed_warp() -> usize {
    if target_sm() == 0 { warp() } else { warp_on_gpu() as usize % 32 }
}

/// The row of this thread's element, within its warp's.
#[twin]
pub fn row_in_warp(element: usize) -> usize {
    lane() / 4 + element / 2 % 2 * 8
}

#[twin]
pub fn row_of(element: usize) -> usize {
    warp() * WARP_ROWS + row_in_warp(element)
}

#[twin]
pub fn column_of(element: usize) -> usize {
    element / 4 * 8 + lane() % 4 * 2 + element % 2
}

/// Gives the row and the column of each of this thread's elements, in a block that holds `R` rows.
///
/// The compiler cannot move what is computed from them out of a loop, where it would take a register for each element.
#[twin]
pub fn places<const R: usize>() -> impl Fn(usize) -> (usize, usize) {
    let thread: u32;
    ptx!("mov.u32 {}, {};", out(thread), in(thread_x() as u32), options(nomem), else { thread = thread_x() as u32 });
    let thread = (thread as usize).min(2 * R - 1);
    let top = thread / 32 * WARP_ROWS + thread % 32 / 4;
    let left = thread % 4 * 2;
    move |element| (top + element / 2 % 2 * 8, left + (element / 4 * 8 + element % 2))
}

/// A loop whose indices are constants on a GPU, so that the arrays that they index stay in registers.
#[twin]
pub fn unrolled(count: usize, mut body: impl FnMut(usize)) {
    if target_sm() == 0 {
        for index in 0..count {
            body(index);
        }
    } else {
        #[unroll]
        for index in 0..count {
            body(index);
        }
    }
}

/// The `T` that is `index` of them past an address, with no check.
#[twin]
pub fn at<'a, T: DeviceCopy>(start: *const u8, index: usize) -> &'a mut T {
    transmute(offset(start as *const T, index))
}

/// The address of a local value.
#[twin]
pub fn address_of<T>(value: &T) -> *const u8 {
    value as *const T as *const u8
}

#[twin]
pub fn shared_address(place: *const u8) -> u32 {
    let address: u32;
    ptx!("mov.u32 {}, {};", out(address), shared(place), options(pure));
    address
}

/// Orders the lanes' accesses to the tiles' memory. To the passes it is no barrier of the program's.
#[twin]
pub fn sync_warp() {
    ptx!("bar.warp.sync 0xffffffff;", else { raw::sync_lanes(u32::MAX) });
}

/// Lets the copy engine and `wgmma` see what this thread has written to shared memory.
#[twin]
pub fn publish() {
    ptx!("fence.proxy.async.shared::cta;", options(sm_90a), else {});
}
