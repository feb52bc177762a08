//! The memory that a tape takes, and the contents that it keeps of the program's buffers.
//!
//! Contents are copied only when something is about to overwrite them. Until then the buffer itself holds them.

use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};
use std::sync::{Arc, Mutex};

use crate::backend::ALIGN;
use crate::device::Stream;
use crate::error::{Error, ErrorKind, Result};
use crate::memory::{Buffer, SliceHandle};
use crate::sync::lock;

/// Counts the bytes of saved values.
pub(super) struct Ledger {
    held: AtomicUsize,
    peak: AtomicUsize,
    room: usize,
}

/// Some bytes in a ledger, until it is dropped.
pub(super) struct Charge(Arc<Ledger>, usize);

impl Drop for Charge {
    fn drop(&mut self) {
        self.0.held.fetch_sub(self.1, Relaxed);
    }
}

impl Ledger {
    pub fn new(room: usize) -> Arc<Self> {
        Arc::new(Self { held: AtomicUsize::new(0), peak: AtomicUsize::new(0), room })
    }

    pub fn peak(&self) -> usize {
        self.peak.load(Relaxed)
    }

    pub fn free(&self) -> usize {
        self.room.saturating_sub(self.held.load(Relaxed))
    }

    pub fn charge(self: &Arc<Self>, bytes: usize) -> Result<Charge> {
        if bytes > self.free() {
            let message = format!(
                "the tape is out of room for saved values: it needs {bytes} more bytes, and has {} of its {} left; \
                 raise `TapeOptions::room`, name fewer buffers in `with_respect_to`, or turn on `checkpoints`",
                self.free(),
                self.room
            );
            return Err(Error::new(ErrorKind::OutOfMemory, message));
        }
        self.peak.fetch_max(self.held.fetch_add(bytes, Relaxed) + bytes, Relaxed);
        Ok(Charge(self.clone(), bytes))
    }

    /// Memory for saved values, which holds anything.
    pub fn allocate(self: &Arc<Self>, stream: &Stream, bytes: usize) -> Result<Bytes> {
        let charge = self.charge(bytes)?;
        Ok(Bytes { _charge: Some(Arc::new(charge)), ..Bytes::uninit(stream, bytes)? })
    }

    /// The same, aligned just as `address` is. A kernel may test that, and must take the same path on a copy.
    pub fn allocate_like(self: &Arc<Self>, stream: &Stream, address: u64, bytes: usize) -> Result<Bytes> {
        let skipped = address as usize % ALIGN;
        Ok(self.allocate(stream, skipped + bytes)?.part(skipped, bytes))
    }

    pub fn copy_of(self: &Arc<Self>, stream: &Stream, original: &Bytes) -> Result<Bytes> {
        let copy = self.allocate_like(stream, original.handle.address(), original.len())?;
        copy.copy_from(stream, original).map(|()| copy)
    }
}

/// A range of device memory, which it keeps allocated. A clone is the same memory.
#[derive(Clone)]
pub(super) struct Bytes {
    pub handle: SliceHandle<u8>,
    _charge: Option<Arc<Charge>>,
}

impl Bytes {
    pub fn of(handle: SliceHandle<u8>) -> Self {
        Self { handle, _charge: None }
    }

    pub fn uninit(stream: &Stream, bytes: usize) -> Result<Self> {
        // SAFETY: the tape writes it before it lets the host read it.
        let buffer = unsafe { Buffer::<u8>::uninit(stream, bytes) }?;
        Ok(Self::of(SliceHandle::new(&buffer)))
    }

    pub fn zeros(stream: &Stream, bytes: usize) -> Result<Self> {
        let memory = Self::uninit(stream, bytes)?;
        memory.fill(stream, &[0]).map(|()| memory)
    }

    pub fn len(&self) -> usize {
        self.handle.len()
    }

    pub fn part(&self, start: usize, len: usize) -> Self {
        Self { handle: self.handle.part(start, start + len), _charge: self._charge.clone() }
    }

    /// This and the next are for memory that is the tape's own.
    pub fn fill(&self, stream: &Stream, pattern: &[u8]) -> Result<()> {
        self.handle.view_mut().fill_bytes(stream, pattern)
    }

    pub fn copy_from(&self, stream: &Stream, source: &Self) -> Result<()> {
        self.handle.view_mut().copy_from(stream, &source.handle)
    }
}

/// What a range of a buffer held at some step.
#[derive(Clone)]
pub(super) struct Saved(Arc<Mutex<Contents>>);

#[derive(Clone)]
pub(super) struct Contents {
    pub bytes: Bytes,
    /// The allocation's number, while the bytes are still the buffer's own.
    pub borrowed_from: Option<usize>,
}

impl Saved {
    pub fn borrowed(bytes: Bytes, allocation: usize) -> Self {
        Self(Arc::new(Mutex::new(Contents { bytes, borrowed_from: Some(allocation) })))
    }

    pub fn contents(&self) -> Contents {
        lock(&self.0).clone()
    }

    /// Makes the copy, as the buffer is about to change.
    pub fn detach(&self, stream: &Stream, ledger: &Arc<Ledger>) -> Result<()> {
        let mut contents = lock(&self.0);
        *contents = Contents { bytes: ledger.copy_of(stream, &contents.bytes)?, borrowed_from: None };
        Ok(())
    }
}
