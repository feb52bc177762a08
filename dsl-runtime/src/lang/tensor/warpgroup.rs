//! What 128 threads do together on sm_90a: products of whole tiles (`wgmma`), which run in the background.
//!
//! A warpgroup is four warps in a row, of which the first has an index that is a multiple of four.
//!
//! # Safety
//! For every unsafe function here: all 128 threads call it together, with the same tiles and options, and none
//! has returned or faulted. Code that may fault belongs in [`contain`](super::contain).

use terrane_macros::{in_launch, twin};

use super::tile::shared_address;
use super::{Half, Sums, Tile};
use crate::lang::intrinsics::{refuse, unless};
use crate::lang::warp;

/// The threads in a warpgroup.
pub const SIZE: usize = 128;

/// This warpgroup's place in its block. The whole warp calls it.
#[in_launch("a warpgroup")]
pub fn index() -> usize {
    // The shuffle tells the assembler that the lanes agree, so that it can use its uniform registers.
    warp::shuffle(warp::index() as u32 / 4, 0) as usize % 8
}

/// Waits for the warpgroup's threads. What they wrote before is then visible to them all.
///
/// # Safety
/// See [the module](self).
#[in_launch("a warpgroup")]
pub unsafe fn sync() {
    ptx!("bar.sync {}, 128;", in(1 + warp::index() as u32 / 4), options(sm_90a));
}

/// Starts to add the product of `left` and the transpose of `right` to `sums`, as [`Sums::add_product`] does.
///
/// `left` is 64 by 64, and `right` is 1 to 4 tiles that are stacked to `64 * N` by 64. If an operand's flag in
/// `transposed` is set, each of its tiles holds its transpose. Warp `w` has rows `16 * w` on of the result, and
/// `sums[i][j]` are its columns `64 * i + 16 * j` on.
///
/// # Safety
/// See [the module](self). The tiles are in shared memory, and nothing writes them until [`wait`] or [`finish`]
/// has seen the product end. Until [`finish`], `sums` is a local variable that only this function touches.
#[in_launch("a warpgroup")]
pub unsafe fn start_product<T: Half, const N: usize>(
    sums: &mut [[Sums; 4]; N],
    left: &Tile<T>,
    right: &[Tile<T>; N],
    transposed: [bool; 2],
) {
    refuse(host!(unless(1 <= N && N <= 4, format_args!("a product takes 1 to 4 tiles on the right"))));
    ptx!("wgmma.fence.sync.aligned;", options(sm_90a));
    let (left, right) = (shared_address(left), shared_address(right));
    #[unroll]
    for step in 0..4 {
        ptx!(
            "wgmma.mma_async.sync.aligned.m64n{n}k16.f32.{t}.{t} {d}, {a}, {b}, 1, 1, 1, {ta}, {tb};",
            n = const(64 * N), t = const(T::__PTX), d = inout(*sums),
            a = in(operand(left, transposed[0], step)), b = in(operand(right, transposed[1], step)),
            ta = const(transposed[0]), tb = const(transposed[1]),
            options(sm_90a),
        );
    }
    ptx!("wgmma.commit_group.sync.aligned;", options(sm_90a));
}

/// The matrix descriptor for 16 of the 64 terms. It counts in pieces of 16 bytes.
#[twin]
fn operand(address: u32, is_transposed: bool, step: u32) -> u64 {
    const TILE: u32 = 512;
    const EIGHT_ROWS: u32 = 64;
    const SWIZZLE_128_BYTES: u32 = 1 << 30;
    let start = address % (1 << 18) / 16 + step * if is_transposed { 2 * EIGHT_ROWS } else { 2 };
    (start + (TILE << 16)) as u64 | ((EIGHT_ROWS | SWIZZLE_128_BYTES) as u64) << 32
}

/// Waits for the warpgroup's products, except the latest `PENDING`. Their tiles can then be written again.
///
/// # Safety
/// See [the module](self).
#[in_launch("a warpgroup")]
pub unsafe fn wait<const PENDING: usize>() {
    ptx!("wgmma.wait_group.sync.aligned {};", const(PENDING), options(sm_90a));
}

/// Waits for all the warpgroup's products, after which `sums` can be used.
///
/// # Safety
/// See [the module](self).
#[in_launch("a warpgroup")]
pub unsafe fn finish<const N: usize>(sums: &mut [[Sums; 4]; N]) {
    ptx!("wgmma.wait_group.sync.aligned 0;", inout(*sums), options(sm_90a));
}

/// Lowers each thread's registers to `COUNT`, so that another warpgroup of the block can take the rest.
///
/// # Safety
/// See [the module](self). `COUNT` is a multiple of 8, from 24 to the number that the threads have. The kernel has
/// `min_blocks` or `max_registers`, which set the number that they start with.
#[in_launch("a warpgroup")]
pub unsafe fn give_up_registers<const COUNT: usize>() {
    ptx!("setmaxnreg.dec.sync.aligned.u32 {};", const(COUNT), options(sm_90a));
}

/// Raises each thread's registers to `COUNT`, waiting until the block has that many to spare.
///
/// # Safety
/// As for [`give_up_registers`], with `COUNT` from the number that the threads have to 256. Others give up enough.
#[in_launch("a warpgroup")]
pub unsafe fn take_registers<const COUNT: usize>() {
    ptx!("setmaxnreg.inc.sync.aligned.u32 {};", const(COUNT), options(sm_90a));
}
