//! Loads and stores of several elements at once.
//!
//! They work at any index. On a GPU, 16, 8 or 4 bytes move in one instruction where their address is a
//! multiple of that, and element by element elsewhere. A buffer starts on such a multiple, so an index like
//! `4 * i` needs no test when the kernel runs.
//!
//! ```
//! use terrane::prelude::*;
//!
//! #[kernel]
//! fn double(x: &mut [f32]) {
//!     let at = 4 * global_idx().x;
//!     let [a, b, c, d] = wide::load(x, at);
//!     wide::store(x, at, [2.0 * a, 2.0 * b, 2.0 * c, 2.0 * d]);
//! }
//! ```

use terrane_macros::{in_launch, twin};

use super::intrinsics::{add_overflows, offset, slice_len, transmute, wrapping_add};
use super::simt as raw;
use crate::tree::DeviceCopy;

/// The `N` elements from `start` on.
///
/// # Panics
/// If they are not all in the slice. In a kernel that is a fault.
#[track_caller]
pub fn load<T: DeviceCopy, const N: usize>(slice: &[T], start: usize) -> [T; N] {
    let part = &slice[start..][..N];
    std::array::from_fn(|index| part[index])
}

#[twin]
pub fn load<T: DeviceCopy, const N: usize>(slice: &[T], start: usize) -> [T; N] {
    raw::load_wide(part::<T, N>(slice, start))
}

/// Writes `N` elements from `start` on.
///
/// # Panics
/// If they do not all fit the slice. In a kernel that is a fault.
#[track_caller]
pub fn store<T: DeviceCopy, const N: usize>(slice: &mut [T], start: usize, values: [T; N]) {
    slice[start..][..N].copy_from_slice(&values);
}

#[twin]
pub fn store<T: DeviceCopy, const N: usize>(slice: &mut [T], start: usize, values: [T; N]) {
    raw::store_wide(part::<T, N>(slice, start), values)
}

/// Starts to copy the `N` elements of `from` at `start` into `to` at `at`. Until [`wait_for_copies`] has seen
/// the copy end, those of `to` hold any value.
///
/// From sm_80 on, 4, 8 or 16 aligned bytes go from global to shared memory in the background (`cp.async`).
/// Any other copy is made at once. It faults if either range is not all in its slice.
///
/// ```
/// use terrane::prelude::*;
///
/// #[kernel]
/// fn reverse(x: &[f32], y: &mut [f32]) {
///     let (staged, t) = (shared::<[f32; 128]>(), thread_idx().x);
///     wide::start_copy::<f32, 4>(staged, 4 * t, x, 4 * t);
///     wide::commit_copies();
///     wide::wait_for_copies::<0>();
///     sync_threads();
///     y[t] = staged[127 - t];
/// }
/// assert!(reverse::compile(Target::sm(80))?.ptx().contains("cp.async.cg"));
/// # Ok::<(), terrane::Error>(())
/// ```
#[in_launch("an asynchronous copy")]
pub fn start_copy<T: DeviceCopy, const N: usize>(to: &mut [T], at: usize, from: &[T], start: usize) {
    let (from, to) = (part::<T, N>(from, start), part::<T, N>(to, at));
    if raw::target_sm() >= 80 && raw::is_shared(to) && raw::is_global(from) && is_word(to) && is_word(from) {
        // Only 16 bytes can bypass the first-level cache.
        let (bytes, cache) =
            host!((size_of::<[T; N]>(), if size_of::<[T; N]>() == 16 { "cg" } else { "ca" }));
        ptx!(
            "cp.async.{}.shared.global [{}], [{}], {};",
            const(cache), shared(to), global(from), const(bytes), options(sm_80),
        );
    } else {
        raw::store_wide(to, raw::load_wide(from));
    }
}

/// Makes one group of the copies that this thread has started since its last group. It may be empty.
#[in_launch("an asynchronous copy")]
pub fn commit_copies() {
    ptx!("cp.async.commit_group;", options(sm_80), else {});
}

/// Waits for this thread's groups of copies, except the latest `PENDING`. Other threads see the elements
/// after a barrier that follows.
#[in_launch("an asynchronous copy")]
pub fn wait_for_copies<const PENDING: usize>() {
    ptx!("cp.async.wait_group {};", const(PENDING), options(sm_80), else {});
}

/// Whether a GPU can move the value in one access.
#[twin]
fn is_word<T>(address: *const T) -> bool {
    match host!(size_of::<T>()) {
        4 => raw::is_aligned_to_4(address),
        8 => raw::is_aligned_to_8(address),
        16 => raw::is_aligned_to_16(address),
        _ => false,
    }
}

#[twin]
fn part<T: DeviceCopy, const N: usize>(slice: &[T], start: usize) -> *mut [T; N] {
    let (end, len) = (wrapping_add(start, N), slice_len(slice));
    require!(
        !add_overflows(start, N),
        "range start index {} out of range for slice of length {}",
        start,
        len
    );
    require!(end <= len, "range end index {} out of range for slice of length {}", end, len);
    transmute(offset(slice.as_ptr(), start))
}
