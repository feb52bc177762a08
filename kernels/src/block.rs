//! Reductions and scans among the threads of a block, for use inside kernels.
//!
//! They take a block of any size and shape, and count its threads along x first. `combine` must be
//! associative, and need not be commutative: its left operand comes from the earlier threads. The grouping
//! depends only on the block's size.
//!
//! Each is a barrier, and can be called back to back and in a loop. Each place that calls one takes shared
//! memory for 32 values. Every thread of the block must make the call, so one with nothing to add passes the
//! identity. It is a fault if a thread has returned.
//!
//! ```
//! use terrane::prelude::*;
//! use terrane_kernels::block;
//!
//! #[kernel]
//! fn subtract_least(x: &mut [u32]) {
//!     let i = thread_idx().x;
//!     x[i] -= block::reduce(x[i], |a, b| a.min(b));
//! }
//!
//! let device = Device::open()?;
//! let mut x = device.upload(&[5, 3, 9])?;
//! subtract_least::launch(&device, Grid::new(1, 3), &mut x)?;
//! assert_eq!(x.to_vec()?, [2, 0, 6]);
//! # Ok::<(), terrane::Error>(())
//! ```

use terrane::prelude::*;

const MOST_WARPS: usize = 1024 / warp::SIZE;

/// Combines the values of all the block's threads, and gives each of them the result.
#[device]
pub fn reduce<T: DeviceCopy>(value: T, combine: impl Fn(T, T) -> T) -> T {
    across_warps(warp::reduce(value, &combine), &combine).1
}

/// Combines the values of the threads up to this one, its own included.
#[device]
pub fn inclusive_scan<T: DeviceCopy>(value: T, combine: impl Fn(T, T) -> T) -> T {
    let in_warp = warp::inclusive_scan(value, &combine);
    let (earlier_warps, _) = across_warps(in_warp, &combine);
    if warp::index() == 0 { in_warp } else { combine(earlier_warps, in_warp) }
}

/// Combines the values of the threads before this one. The first thread gets `identity`.
#[device]
pub fn exclusive_scan<T: DeviceCopy>(value: T, identity: T, combine: impl Fn(T, T) -> T) -> T {
    exclusive_scan_and_total(value, identity, combine).0
}

/// [`exclusive_scan()`] and the whole block's total, for the cost of the first.
#[device]
pub fn exclusive_scan_and_total<T: DeviceCopy>(value: T, identity: T, combine: impl Fn(T, T) -> T) -> (T, T) {
    let in_warp = warp::inclusive_scan(value, &combine);
    let earlier_lanes = warp::shuffle_up(in_warp, 1);
    let (earlier_warps, total) = across_warps(in_warp, &combine);
    let before = match (warp::index(), warp::lane()) {
        (0, 0) => identity,
        (0, _) => earlier_lanes,
        (_, 0) => earlier_warps,
        _ => combine(earlier_warps, earlier_lanes),
    };
    (before, total)
}

/// Takes each warp's total from its last lane. Gives the total of the warps before this one, which means
/// nothing in the first, and that of all.
#[device]
fn across_warps<T: DeviceCopy>(warp_total: T, combine: impl Fn(T, T) -> T) -> (T, T) {
    let totals = shared::<[T; MOST_WARPS]>();
    let threads = block_dim().x * block_dim().y * block_dim().z;
    if warp::lane() == warp::SIZE - 1 || warp::index() * warp::SIZE + warp::lane() == threads - 1 {
        totals[warp::index()] = warp_total;
    }
    let present = sync_threads_count(true);
    assert!(present == threads, "a block's reduction or scan needs all {threads} threads, but has {present}");

    let (mut before, mut total) = (totals[0], totals[0]);
    #[unroll]
    for other in 1..threads.div_ceil(warp::SIZE) {
        if other == warp::index() {
            before = total;
        }
        total = combine(total, totals[other]);
    }
    // The next round of a loop writes the same memory.
    sync_threads();
    (before, total)
}
