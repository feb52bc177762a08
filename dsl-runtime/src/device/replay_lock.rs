//! Keeps a graph's replays and the host's use of a block of memory apart.
//!
//! A launch borrows its buffers, so the compiler does this for it. A graph holds no borrow, and nor does a
//! quote, so a launch that reads a slice through a quote counts as a replay here.

use crate::error::{Error, Result};
use crate::sync::{read, write};
use std::sync::atomic::Ordering::{AcqRel, Acquire, Release};
use std::sync::atomic::{AtomicBool, AtomicU64, AtomicUsize};
use std::sync::{RwLock, RwLockReadGuard, RwLockWriteGuard};

#[derive(Default)]
pub(crate) struct ReplayLock {
    /// The host holds it shared while it copies or moves the memory, and a replay alone while it is queued.
    lock: RwLock<()>,
    has_moved: AtomicBool,
    is_dropped: AtomicBool,
    generation: AtomicU64,
    shared_loans: AtomicUsize,
    mutable_loans: AtomicUsize,
    /// How many recordings that write the memory are open.
    recordings: AtomicUsize,
}

/// How often a buffer has changed its length, or been dropped. Its earlier slices are then out of date.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) struct Generation(pub u64);

/// While it lasts, replays wait.
pub(crate) struct HostGuard<'a> {
    owner: &'a ReplayLock,
    _shared: RwLockReadGuard<'a, ()>,
}

/// The host's borrow of the memory. While it lasts, replays that conflict with it are refused.
pub(crate) struct Loan<'a>(&'a AtomicUsize);

impl ReplayLock {
    pub fn lock_for_host(&self) -> HostGuard<'_> {
        HostGuard { owner: self, _shared: read(&self.lock) }
    }

    /// Keeps the host out while a replay is queued, if one is allowed.
    pub(super) fn lock_for_replay(&self, writes: bool) -> Result<RwLockWriteGuard<'_, ()>> {
        let guard = write(&self.lock);
        if self.has_moved.load(Acquire) {
            return Err(Error::invalid(
                "the graph cannot replay: one of its buffers has moved, or was only borrowed",
            ));
        }
        if self.mutable_loans.load(Acquire) > 0 || writes && self.shared_loans.load(Acquire) > 0 {
            return Err(Error::invalid(
                "the graph cannot replay while one of its buffers is borrowed by the host",
            ));
        }
        Ok(guard)
    }

    /// As [`ReplayLock::lock_for_replay`], for a quote that reads a slice of this generation.
    pub fn lock_for_quote(&self, generation: Generation) -> Result<RwLockWriteGuard<'_, ()>> {
        let guard = write(&self.lock);
        if self.has_moved.load(Acquire) || generation != self.generation() {
            return Err(Error::invalid(
                "a quote reads a slice whose buffer has since been dropped, resized or moved to other memory, or \
                 whose loan has ended; make the quote again, or splice an `Arc<Buffer>` for it to keep",
            ));
        }
        if self.mutable_loans.load(Acquire) > 0 {
            return Err(Error::invalid("a quote reads a buffer that the host has borrowed for writing"));
        }
        Ok(guard)
    }

    /// Whether the memory is no longer its buffer's, or its loan has ended.
    pub fn has_moved(&self) -> bool {
        self.has_moved.load(Acquire)
    }

    pub fn is_lent_for_writing(&self) -> bool {
        self.mutable_loans.load(Acquire) > 0
    }

    /// Whether the memory has outlived its buffer.
    pub fn is_dropped(&self) -> bool {
        self.is_dropped.load(Acquire)
    }

    #[inline]
    pub fn end_last_generation(&self) {
        self.end_generation();
        self.is_dropped.store(true, Release);
    }

    pub fn generation(&self) -> Generation {
        Generation(self.generation.load(Acquire))
    }

    /// Only the buffer calls this, when it is borrowed mutably, so no two calls race.
    #[inline]
    pub fn end_generation(&self) {
        self.generation.store(self.generation.load(Acquire) + 1, Release);
    }

    pub(super) fn begin_recording(&self) {
        self.recordings.fetch_add(1, AcqRel);
    }

    pub(super) fn end_recording(&self) {
        self.recordings.fetch_sub(1, AcqRel);
    }

    /// What a recording writes is not there yet, so the host must not read it or write after it.
    pub fn refuse_recorded(&self) -> Result<()> {
        if self.recordings.load(Acquire) > 0 {
            return Err(Error::invalid(
                "the host cannot use a buffer while work that writes it is being recorded into a graph",
            ));
        }
        Ok(())
    }
}

impl<'a> HostGuard<'a> {
    /// Refuses every later replay, as the memory does not hold its buffer's contents any more.
    pub fn set_moved(&self) {
        self.owner.has_moved.store(true, Release);
    }

    /// Turns the guard into a borrow, which may last as long as the user likes.
    pub fn lend(self, is_mutable: bool) -> Loan<'a> {
        let loans = if is_mutable { &self.owner.mutable_loans } else { &self.owner.shared_loans };
        loans.fetch_add(1, AcqRel);
        Loan(loans)
    }
}

impl Drop for Loan<'_> {
    fn drop(&mut self) {
        self.0.fetch_sub(1, AcqRel);
    }
}
