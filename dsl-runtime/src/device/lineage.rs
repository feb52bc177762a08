//! Which failures spoil which data.
//!
//! A launch's fate is known only after a wait. Until then, each buffer notes the span of each stream's
//! work that its contents come from, and passes those spans to whatever is computed from it.

use crate::error::Error;
use smallvec::SmallVec;
use std::sync::atomic::Ordering::{Acquire, Relaxed, Release};
use std::sync::atomic::{AtomicBool, AtomicU64};
use std::sync::{Arc, OnceLock, Weak};

/// The number of a piece of work on its stream, counted from 1.
pub(crate) type Ticket = u64;

/// Work that failed, somewhere from `first` to `last`.
pub(super) struct Failure {
    pub first: Ticket,
    pub last: Ticket,
    pub error: Error,
    /// Whether any call has returned it.
    pub seen: AtomicBool,
}

/// What can wait for its work and learn its fate.
pub(super) trait Settle: Send + Sync {
    fn settle(&self, ticket: Ticket) -> Result<(), Error>;
}

/// A stream's work, up to the next time that failures are found in it.
pub(super) struct Period {
    pub stream: Weak<dyn Settle>,
    /// No work of the period up to this ticket failed.
    clean: AtomicU64,
    /// Set when the period ends.
    failures: OnceLock<Vec<Arc<Failure>>>,
}

impl Period {
    pub fn new(stream: Weak<dyn Settle>, clean: Ticket) -> Arc<Self> {
        Arc::new(Self { stream, clean: clean.into(), failures: OnceLock::new() })
    }

    pub fn clean(&self) -> Ticket {
        self.clean.load(Acquire)
    }

    pub fn passed(&self, ticket: Ticket) {
        self.clean.fetch_max(ticket, Release);
    }

    pub fn end(&self, failures: Vec<Arc<Failure>>) {
        let _ = self.failures.set(failures);
    }
}

#[derive(Clone)]
struct Span {
    period: Arc<Period>,
    first: Ticket,
    last: Ticket,
}

/// Where some data came from.
#[derive(Clone, Default)]
pub(super) struct Lineage {
    poison: Option<Arc<Failure>>,
    /// At most one for each period.
    unknown: SmallVec<[Span; 2]>,
}

/// Where the data that one piece of work reads came from.
///
/// Mostly that is a span of its own stream's present period, which takes no reference counting.
pub(super) struct Inputs {
    first: Ticket,
    last: Ticket,
    others: Option<Lineage>,
}

impl Inputs {
    pub const NONE: Self = Self { first: Ticket::MAX, last: 0, others: None };

    /// Adds a span of the stream's present period.
    #[inline]
    pub fn add(&mut self, first: Ticket, last: Ticket) {
        (self.first, self.last) = (self.first.min(first), self.last.max(last));
    }

    #[inline]
    pub fn read(&mut self, data: &mut Lineage, present: &Arc<Period>) {
        match (&data.poison, &mut data.unknown[..]) {
            (None, []) => {}
            (None, [span]) if Arc::ptr_eq(&span.period, present) && span.last > present.clean() => {
                span.first = span.first.max(present.clean() + 1);
                self.add(span.first, span.last);
            }
            _ => self.read_other(data),
        }
    }

    #[inline(never)]
    fn read_other(&mut self, data: &mut Lineage) {
        data.update();
        self.others.get_or_insert_default().absorb(data);
    }
}

impl Lineage {
    #[inline]
    fn add(&mut self, period: &Arc<Period>, first: Ticket, last: Ticket) {
        match self.unknown.iter_mut().find(|span| Arc::ptr_eq(&span.period, period)) {
            Some(span) => (span.first, span.last) = (span.first.min(first), span.last.max(last)),
            None => self.unknown.push(Span { period: period.clone(), first, last }),
        }
    }

    pub fn absorb(&mut self, other: &Self) {
        if self.poison.is_none() {
            self.poison.clone_from(&other.poison);
        }
        other.unknown.iter().for_each(|span| self.add(&span.period, span.first, span.last));
    }

    /// Takes in what has become known, without waiting.
    pub fn update(&mut self) {
        let Self { poison, unknown } = self;
        unknown.retain(|span| {
            let Some(failures) = span.period.failures.get() else {
                span.first = span.first.max(span.period.clean() + 1);
                return span.first <= span.last;
            };
            let mut inside = failures.iter().filter(|it| it.first <= span.last && span.first <= it.last);
            *poison = poison.take().or_else(|| inside.next().cloned());
            false
        });
    }

    /// Notes that work in `period`, which has not ended, wrote this data from `inputs`.
    #[inline]
    pub fn derive(&mut self, inputs: &Inputs, period: &Arc<Period>) {
        if let Some(others) = &inputs.others {
            self.absorb(others);
        }
        if inputs.first <= inputs.last {
            self.add(period, inputs.first, inputs.last);
        }
    }

    /// Waits until everything is known, and returns the failure that spoiled the data.
    pub fn verdict(mut self) -> Result<(), Error> {
        for span in &self.unknown {
            // A stream that is gone settled all its work first.
            span.period.stream.upgrade().map_or(Ok(()), |stream| stream.settle(span.last))?;
        }
        self.update();
        self.poison.map_or(Ok(()), |failure| {
            failure.seen.store(true, Relaxed);
            Err(failure.error.clone())
        })
    }
}
