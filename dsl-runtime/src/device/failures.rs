//! Work that failed, and which of a stream's failures the program has yet to hear of.

use super::queue::Ticket;
use crate::error::{Error, ErrorKind};
use crate::output::warn;
use crate::report::{Entry, Sites, take_host_error};
use std::collections::VecDeque;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::sync::{Arc, Mutex};

/// The most failures that wait for `synchronize` one by one. Later ones are only counted.
const MOST_UNDELIVERED: usize = 256;

/// Where host work leaves its errors.
pub(super) type HostErrors = Arc<Mutex<Vec<(Ticket, Error)>>>;

pub(super) struct Failure {
    cause: Cause,
    /// Whether any call has returned it.
    is_reported: AtomicBool,
}

enum Cause {
    Error(Error),
    /// A kernel's record. Its text may need the user's `Display`, which must not run under a stream's lock.
    Record {
        bytes: Box<[u8]>,
        sites: Option<Arc<Sites>>,
    },
}

impl Failure {
    pub fn new(error: Error) -> Arc<Self> {
        Arc::new(Self { cause: Cause::Error(error), is_reported: false.into() })
    }

    /// The failure that a fault slot records.
    pub fn recorded(slot: &[u8], sites: Option<Arc<Sites>>) -> Arc<Self> {
        let entry = Entry::parse(slot);
        if let Some(error) = entry.and_then(take_host_error) {
            return Self::new(error);
        }
        let bytes = slot[..entry.map_or(0, |entry| entry.bytes())].into();
        Arc::new(Self { cause: Cause::Record { bytes, sites }, is_reported: false.into() })
    }

    /// For when no call is left to return it. The caller holds no stream's lock.
    pub fn warn_if_unreported(&self) {
        if !self.is_reported.load(Relaxed) {
            warn(&format!("nobody collected this error: {}", self.report()));
        }
    }

    /// The error, for a call to return. The caller holds no stream's lock.
    pub fn report(&self) -> Error {
        self.is_reported.store(true, Relaxed);
        match &self.cause {
            Cause::Error(error) => error.clone(),
            Cause::Record { bytes, sites } => match Entry::parse(bytes) {
                Some(entry) => entry.error(sites.as_deref()),
                None => Error::new(ErrorKind::Internal, "a fault's slot is shorter than a record"),
            },
        }
    }
}

/// The failures that `synchronize` has not returned.
#[derive(Default)]
pub(super) struct Undelivered {
    oldest: VecDeque<Arc<Failure>>,
    others: usize,
}

impl Undelivered {
    pub fn push(&mut self, failure: Arc<Failure>) {
        if self.oldest.len() < MOST_UNDELIVERED {
            self.oldest.push_back(failure);
        } else {
            self.others += 1;
        }
    }

    pub fn is_empty(&self) -> bool {
        self.oldest.is_empty() && self.others == 0
    }

    pub fn pop(&mut self) -> Option<Arc<Failure>> {
        if self.oldest.is_empty() && self.others > 0 {
            let message = format!("{} more launches failed on the stream", std::mem::take(&mut self.others));
            return Some(Failure::new(Error::new(ErrorKind::Fault, message)));
        }
        self.oldest.pop_front()
    }
}
