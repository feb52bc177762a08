//! Room for deep recursion, whatever stack the calling thread has.
//!
//! The compiler recurses as deeply as a kernel nests. So it runs on a large stack, and the lowering moves to a
//! further one when that runs low, as quotes can nest deeper than any one stack holds.

/// The system gives memory only to the pages that are touched.
pub(crate) const STACK_BYTES: usize = 128 << 20;

/// What is kept free for the passes, or for the expressions of one function or quote.
const RED_ZONE_BYTES: usize = 96 << 20;

pub(crate) fn with_room<T>(work: impl FnOnce() -> T) -> T {
    stacker::maybe_grow(RED_ZONE_BYTES, STACK_BYTES, work)
}
