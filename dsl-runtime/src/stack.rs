//! Room for deep recursion, whatever stack the calling thread has.
//!
//! The compiler recurses as deeply as a kernel nests. So it runs on a large stack, and the lowering moves to a
//! further one when that runs low, as quotes can nest deeper than any one stack holds.

use std::cell::Cell;

use corosensei::stack::{DefaultStack, Stack};

/// The system gives memory only to the pages that are touched.
pub(crate) const STACK_BYTES: usize = 128 << 20;

/// What is kept free for the passes, or for the expressions of one function or quote.
const RED_ZONE_BYTES: usize = 96 << 20;

thread_local! {
    /// The lowest address of the stack of ours that this thread is on, or zero.
    static LIMIT: Cell<usize> = const { Cell::new(0) };
}

/// Puts the outer stack's limit back, also after a panic.
struct OuterLimit(usize);

impl Drop for OuterLimit {
    fn drop(&mut self) {
        LIMIT.set(self.0);
    }
}

pub(crate) fn with_room<T>(work: impl FnOnce() -> T) -> T {
    let limit = LIMIT.get();
    let free = std::ptr::from_ref(&limit).addr().wrapping_sub(limit);
    if limit != 0 && free >= RED_ZONE_BYTES {
        return work();
    }
    let stack = DefaultStack::new(STACK_BYTES).expect("there is address space for a stack");
    let _outer = OuterLimit(LIMIT.replace(stack.limit().get()));
    corosensei::on_stack(stack, work)
}
