//! What a block of memory knows of other libraries' captures, so that their replays compute what a plain run would.

use super::claim::Mode;
use crate::error::{Error, Result};
use std::cell::Cell;
use std::sync::atomic::Ordering::{AcqRel, Acquire, Relaxed, Release};
use std::sync::atomic::{AtomicBool, AtomicU32, AtomicU64};

thread_local! {
    /// The number of this thread's innermost adoption of a stream that is being captured, or zero.
    static OPEN_CAPTURE: Cell<u64> = const { Cell::new(0) };
}

/// Stands for one such adoption.
pub(super) struct CaptureScope {
    number: u64,
    outer: u64,
}

impl CaptureScope {
    pub fn enter() -> Self {
        static MADE: AtomicU64 = AtomicU64::new(1);
        let number = MADE.fetch_add(1, Relaxed);
        Self { number, outer: OPEN_CAPTURE.replace(number) }
    }

    /// On the thread that entered it.
    pub fn leave(&self) {
        OPEN_CAPTURE.set(self.outer);
    }
}

#[derive(Default)]
pub(crate) struct CaptureMarks {
    is_captured: AtomicBool,
    /// How many open captures write the memory.
    writes: AtomicU32,
    /// The scope in which it was allocated, until that scope's graph overwrites all of it.
    born_in: AtomicU64,
}

impl CaptureMarks {
    /// For memory that was allocated just now.
    #[inline]
    pub fn note_allocation(&self) {
        self.born_in.store(OPEN_CAPTURE.get(), Relaxed);
    }

    /// Whether another library's graph may use the memory. Its replays cannot be refused, so the memory must stay.
    pub fn is_captured(&self) -> bool {
        self.is_captured.load(Acquire)
    }

    /// Notes a use by the scope's graph, or refuses it.
    pub(super) fn admit(&self, scope: &CaptureScope, mode: Mode) -> Result<()> {
        match mode {
            Mode::Replace => self.born_in.store(0, Relaxed),
            Mode::Update if self.born_in.load(Relaxed) == scope.number => {
                return Err(Error::invalid(
                    "a new buffer that was filled outside the capture is updated in it, so each replay would start \
                     from the one before; make it with the captured stream's own `zeros` or `upload`",
                ));
            }
            Mode::Read | Mode::Update | Mode::Overwrite => {}
        }
        self.is_captured.store(true, Release);
        Ok(())
    }

    pub(super) fn begin_write(&self) {
        self.writes.fetch_add(1, AcqRel);
    }

    pub(super) fn end_write(&self) {
        self.writes.fetch_sub(1, AcqRel);
    }

    /// Work that runs now would not see what only a replay writes.
    #[inline]
    pub(super) fn refuse_live_use(&self) -> Result<()> {
        if self.writes.load(Acquire) > 0 {
            return Err(Error::invalid(
                "memory that a capture borrows or writes cannot be used on another stream",
            ));
        }
        Ok(())
    }
}
