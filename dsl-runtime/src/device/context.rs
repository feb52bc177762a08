//! What all openings of one device share.
//!
//! A [`Context`] lives as long as anything made on it. A [`Lease`] lives as long as a user's handle, and
//! empties the cache when it goes, so what the cache holds cannot keep the context open.

use super::cache::Cache;
use super::ledger::Mailbox;
use crate::backend::{Backend, cpu::Cpu, cuda::Cuda};
use crate::error::{Error, Result};
use crate::sync::lock;
use std::sync::atomic::AtomicUsize;
use std::sync::{Arc, Mutex, Weak};

pub(crate) struct Context {
    pub backend: Arc<dyn Backend>,
    pub cache: Cache,
    /// The bytes in live blocks of the built-in allocators.
    pub in_use: AtomicUsize,
    /// From streams that are gone: pinned memory is slow to get, and freeing it waits for the device.
    pub(super) spare_mailboxes: Mutex<Vec<Mailbox>>,
}

pub(super) struct Lease(pub Arc<Context>);

struct Opened {
    gpu: Option<usize>,
    context: Weak<Context>,
    lease: Weak<Lease>,
}

static OPENED: Mutex<Vec<Opened>> = Mutex::new(Vec::new());

impl Lease {
    /// `None` stands for the CPU.
    pub fn take(gpu: Option<usize>) -> Result<Arc<Self>> {
        let mut opened = lock(&OPENED);
        let known = opened.iter().find(|opened| opened.gpu == gpu);
        if let Some(lease) = known.and_then(|known| known.lease.upgrade()) {
            return Ok(lease);
        }
        let context = match known.and_then(|known| known.context.upgrade()) {
            Some(context) => context,
            None => Arc::new(Context::open(gpu)?),
        };
        let lease = Arc::new(Self(context));
        opened.retain(|opened| opened.gpu != gpu);
        opened.push(Opened { gpu, context: Arc::downgrade(&lease.0), lease: Arc::downgrade(&lease) });
        Ok(lease)
    }
}

impl Drop for Lease {
    fn drop(&mut self) {
        // Foreign resources expect their context to be current. A lost one cannot be, but they still go.
        if self.0.backend.bound(&mut || self.0.cache.clear()).is_err() {
            self.0.cache.clear();
        }
    }
}

impl Context {
    fn open(gpu: Option<usize>) -> Result<Self> {
        let backend: Arc<dyn Backend> = match gpu {
            Some(ordinal) => Arc::new(Cuda::open(ordinal)?),
            None => Arc::new(Cpu::new()),
        };
        Ok(Self { backend, cache: Cache::default(), in_use: 0.into(), spare_mailboxes: Mutex::default() })
    }

    /// Refuses to mix `what`, which belongs to `other`, with this device's work.
    #[inline]
    pub fn require_same(&self, other: &Self, what: &str) -> Result<()> {
        if std::ptr::eq(self, other) {
            return Ok(());
        }
        let (ours, theirs) = (self.backend.properties(), other.backend.properties());
        Err(Error::invalid(format!(
            "{what} belongs to another device, {theirs}, and cannot be used on {ours}"
        )))
    }

    /// Runs `work` with the context current on this thread.
    pub fn bound<R>(&self, work: impl FnOnce() -> Result<R>) -> Result<R> {
        let (mut work, mut outcome) = (Some(work), None);
        self.backend.bound(&mut || outcome = work.take().map(|work| work()))?;
        outcome.unwrap_or_else(|| unreachable!("`bound` calls its work when it succeeds"))
    }
}
