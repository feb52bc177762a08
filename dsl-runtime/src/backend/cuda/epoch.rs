//! Per-thread memos of what the driver said about contexts.
//!
//! A context's address can be reused once it is released or reset, so each of those ends the global
//! epoch, and a memo counts only in the epoch in which it was made. A hit takes no lock.

// From the parent, so that a test can build this file on loom's atomics.
use super::AtomicU64;
use std::cell::Cell;
use std::sync::atomic::Ordering::{AcqRel, Acquire};

/// The low half counts the changes that are under way, and the high half those that have ended.
pub(super) struct Epoch(AtomicU64);

const UNDER_WAY: u64 = u32::MAX as u64;

impl Epoch {
    pub const fn new(zero: AtomicU64) -> Self {
        Self(zero)
    }

    /// Runs something that releases or resets a context. No memo hits or is made meanwhile: another
    /// thread may be handed the old address before `change` returns.
    pub fn change(&self, change: impl FnOnce()) {
        self.0.fetch_add(1, AcqRel);
        change();
        self.0.fetch_add(UNDER_WAY, AcqRel);
    }
}

/// One thread's latest answer to one question.
pub(super) struct Memo<K, V>(Cell<Option<(u64, K, V)>>);

impl<K: Copy + PartialEq, V: Copy> Memo<K, V> {
    pub const fn new() -> Self {
        Self(Cell::new(None))
    }

    #[inline]
    pub fn get<E>(&self, epoch: &Epoch, key: K, ask: impl FnOnce() -> Result<V, E>) -> Result<V, E> {
        // Read before asking: read after, it could be the epoch that followed the answer's end.
        let before = epoch.0.load(Acquire);
        if let Some((_, _, value)) = self.0.get().filter(|memo| (memo.0, memo.1) == (before, key)) {
            return Ok(value);
        }
        let value = ask()?;
        if before & UNDER_WAY == 0 && epoch.0.load(Acquire) == before {
            self.0.set(Some((before, key, value)));
        }
        Ok(value)
    }
}
