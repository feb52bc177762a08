//! Room for deep recursion, whatever stack the calling thread has.
//!
//! The compiler recurses as deeply as a kernel nests. So it runs on a stack of its own, and the lowering moves to a
//! further one when that runs low, as quotes can nest deeper than any one stack holds.

use std::cell::Cell;

use corosensei::stack::{DefaultStack, Stack};

use crate::error::{Error, ErrorKind, Result};

/// The system gives memory only to the pages that are touched.
pub(crate) const STACK_BYTES: usize = 128 << 20;
/// What is kept free for the expressions of one function or quote.
const RED_ZONE_BYTES: usize = 96 << 20;

thread_local! {
    /// The address below which the stack is low. A thread's own stack always is.
    static LOW_MARK: Cell<usize> = const { Cell::new(usize::MAX) };
}

/// Whether recursion should go on with [`on_new_stack`].
pub(crate) fn is_low() -> bool {
    let marker = 0u8;
    std::ptr::from_ref(std::hint::black_box(&marker)).addr() < LOW_MARK.get()
}

/// Runs `work` in this thread, on a stack of [`STACK_BYTES`].
pub(crate) fn on_new_stack<T>(work: impl FnOnce() -> T) -> Result<T> {
    struct Restore(usize);
    impl Drop for Restore {
        fn drop(&mut self) {
            LOW_MARK.set(self.0);
        }
    }
    let stack = DefaultStack::new(STACK_BYTES).map_err(|error| {
        Error::new(ErrorKind::OutOfMemory, format!("there is no memory for the compiler's stack: {error}"))
    })?;
    let _restore = Restore(LOW_MARK.replace(stack.limit().get() + RED_ZONE_BYTES));
    Ok(corosensei::on_stack(stack, work))
}
