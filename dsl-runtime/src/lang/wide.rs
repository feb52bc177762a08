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

use terrane_macros::twin;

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
