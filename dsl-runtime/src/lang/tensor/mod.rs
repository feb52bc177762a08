//! Tensor cores and the copies that feed them, as inline PTX with types.

mod barrier;
pub mod cluster;
mod fragment;
mod map;
mod tile;
pub mod warpgroup;

use terrane_macros::in_launch;

pub use barrier::Barrier;
pub use fragment::{Fragment, Half, Sums};
pub use map::{Descriptor, TensorMap, TensorMapMut, wait_for_stores};
pub use tile::{Tile, publish_tiles};

use super::intrinsics::uninit;
use super::simt as raw;
use crate::tree::DeviceCopy;

/// Runs code that may fault where its thread must not end, as while bulk copies are in flight.
///
/// On a GPU, a fault in `work` is recorded and gives `None`, so that the thread can go on to leave with the
/// others. The launch still fails. A barrier or warp operation in `work` is refused when it is compiled.
/// On the CPU, which leaves nothing in flight, the thread ends as usual.
#[in_launch("`contain`")]
pub fn contain<T: DeviceCopy>(work: impl Fn() -> T) -> Option<T> {
    if raw::target_sm() == 0 {
        return Some(work());
    }
    let (mut value, mut has_survived) = (uninit::<T>(), false);
    if raw::contain() {
        value = work();
        has_survived = raw::survive();
    }
    if has_survived { Some(value) } else { None }
}
