//! Marks the threads that are running a user's code on a stream's behalf.
//!
//! Such code runs in a driver callback or under the stream's lock, where using a device would deadlock.

use crate::error::{Error, Result};
use std::cell::Cell;

thread_local! {
    static INSIDE: Cell<bool> = const { Cell::new(false) };
}

pub(crate) fn run<R>(code: impl FnOnce() -> R) -> R {
    struct Leave(bool);
    impl Drop for Leave {
        fn drop(&mut self) {
            INSIDE.set(self.0);
        }
    }
    let _leave = Leave(INSIDE.replace(true));
    code()
}

#[inline]
pub(crate) fn is_inside() -> bool {
    INSIDE.get()
}

#[inline]
pub(crate) fn refuse_inside() -> Result<()> {
    if is_inside() {
        return Err(Error::invalid("a device cannot be used from inside `host_work` or `with_raw`"));
    }
    Ok(())
}
