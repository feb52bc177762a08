//! One stream's account of its launches: what they printed, and which of them failed.

use super::lineage::{Failure, Period, Settle, Ticket};
use crate::backend::{Backend, Kernel, Numbered, Op, RawStream, Space, StoredOp};
use crate::compiler::abi::{Header, Reports};
use crate::error::{Error, ErrorKind, Result};
use crate::report::{AREA_BYTES, Area, Sites, flush_printf, warn};
use crate::sync::lock;
use rustc_hash::FxHashMap;
use std::collections::VecDeque;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::{Arc, Mutex, Weak};

/// The most failures that wait for `synchronize` one by one. Later ones are only counted.
const MOST_UNDELIVERED: usize = 256;

// A launch's name, from the top: two bits for its kind, its ticket or its place in a graph, and the
// number of its kernel or graph.
const ALONE: u64 = 1 << 62;
const IN_GRAPH: u64 = 1 << 63;
const NUMBER_BITS: u32 = 24;
const PLACE_MASK: u64 = (ALONE >> NUMBER_BITS) - 1;

fn name(kind: u64, place: u64, number: &Numbered) -> u64 {
    kind | (place & PLACE_MASK) << NUMBER_BITS | u64::from(number.get())
}

fn place_and_number(name: u64) -> (u64, u32) {
    (name >> NUMBER_BITS & PLACE_MASK, (name % (1 << NUMBER_BITS)) as u32)
}

/// The memory through which one stream's kernels report.
pub(super) struct Mailbox {
    backend: Arc<dyn Backend>,
    /// The address of the [`Reports`], in device memory.
    reports: u64,
    area: Area,
}

impl Mailbox {
    pub fn new(backend: &Arc<dyn Backend>) -> Result<Self> {
        let address = backend.allocate(Space::Pinned, AREA_BYTES)?;
        // SAFETY: the memory is new, and the mailbox frees it.
        let area = unsafe { Area::new(address) };
        let mut mailbox = Self { backend: backend.clone(), reports: 0, area };
        mailbox.reports = backend.allocate(Space::Device, size_of::<Reports>())?;
        // On a stream of its own, so that a first launch does not wait for the work before it.
        let stream = backend.create_stream()?;
        let cleared = mailbox.clear(stream);
        // SAFETY: the stream was made just now.
        unsafe { backend.destroy_stream(stream) };
        cleared.map(|()| mailbox)
    }

    fn copy(&self, stream: RawStream, to: u64, from: u64) -> Result<()> {
        // SAFETY: both addresses are the mailbox's, and its stream is locked.
        unsafe {
            self.backend.submit(stream, Op::Copy { to, from, bytes: size_of::<Reports>() })?;
            self.backend.wait_for_stream(stream)
        }
    }

    fn clear(&mut self, stream: RawStream) -> Result<()> {
        self.area.clear();
        self.copy(stream, self.reports, self.area.address())
    }
}

impl Drop for Mailbox {
    fn drop(&mut self) {
        // SAFETY: its stream has ended its work.
        unsafe {
            self.backend.free(Space::Pinned, self.area.address(), AREA_BYTES);
            if self.reports != 0 {
                self.backend.free(Space::Device, self.reports, size_of::<Reports>());
            }
        }
    }
}

/// The work of a graph.
pub(crate) struct Script {
    pub number: Numbered,
    pub ops: Arc<[StoredOp]>,
}

#[derive(Clone)]
enum Code {
    Kernel(Arc<Kernel>),
    Script(Arc<Script>),
}

/// Keeps code loaded from its `first` launch that is not settled to its `last`.
struct Running {
    code: Code,
    first: Ticket,
    last: Ticket,
}

/// Where host work leaves its errors.
pub(super) type HostFailures = Arc<Mutex<Vec<(Ticket, Error)>>>;

pub(crate) struct Ledger {
    /// Absent until the first launch.
    pub(super) mailbox: Option<Mailbox>,
    pub(super) period: Arc<Period>,
    pub(super) host_failures: HostFailures,
    running: FxHashMap<u32, Running>,
    /// The last launch that calls `printf!`.
    last_printf: Ticket,
    undelivered: VecDeque<Arc<Failure>>,
    uncounted: usize,
}

impl Ledger {
    pub(super) fn new(stream: Weak<dyn Settle>) -> Self {
        Self {
            mailbox: None,
            period: Period::new(stream, 0),
            host_failures: HostFailures::default(),
            running: FxHashMap::with_capacity_and_hasher(16, Default::default()),
            last_printf: 0,
            undelivered: VecDeque::new(),
            uncounted: 0,
        }
    }

    fn reports(&self) -> u64 {
        self.mailbox.as_ref().map_or(0, |mailbox| mailbox.reports)
    }

    /// How many kernels and graphs it keeps loaded.
    pub(super) fn running(&self) -> usize {
        self.running.len()
    }

    #[inline]
    fn keep(&mut self, number: &Numbered, ticket: Ticket, code: impl FnOnce() -> Code) {
        let new = || Running { code: code(), first: ticket, last: ticket };
        self.running.entry(number.get()).or_insert_with(new).last = ticket;
    }

    /// Enters a launch, and gives the start of its parameters.
    #[inline]
    pub(super) fn enter_launch(&mut self, kernel: &Arc<Kernel>, ticket: Ticket) -> Header {
        self.keep(&kernel.number, ticket, || Code::Kernel(kernel.clone()));
        if kernel.calls_printf {
            self.last_printf = ticket;
        }
        Header { reports: self.reports(), launch: name(ALONE, ticket, &kernel.number) }
    }

    pub(super) fn enter_replay(&mut self, script: &Arc<Script>, ticket: Ticket) {
        self.keep(&script.number, ticket, || Code::Script(script.clone()));
        self.last_printf = ticket;
    }

    /// The start of the parameters of the launch at `place` in a graph.
    pub(super) fn graph_header(&self, graph: &Numbered, place: usize) -> Header {
        Header { reports: self.reports(), launch: name(IN_GRAPH, place as u64, graph) }
    }

    fn sites(&self, name: u64) -> Option<&Sites> {
        let (place, number) = place_and_number(name);
        match &self.running.get(&number)?.code {
            Code::Kernel(kernel) => Some(&kernel.sites),
            Code::Script(script) => match script.ops.get(place as usize)? {
                StoredOp::Launch { kernel, .. } => Some(&kernel.sites),
                StoredOp::Transfer(_) => None,
            },
        }
    }

    /// The tickets that a launch's name can stand for. Every replay of a graph uses the same names.
    fn tickets(&self, name: u64, submitted: Ticket) -> (Ticket, Ticket) {
        let (place, number) = place_and_number(name);
        let unsettled = self.period.clean() + 1;
        match self.running.get(&number) {
            Some(_) if name & ALONE != 0 => {
                let ticket = submitted.saturating_sub(submitted.wrapping_sub(place) & PLACE_MASK);
                (ticket, ticket)
            }
            Some(running) => (running.first.max(unsettled), running.last),
            None => (unsettled, submitted),
        }
    }

    /// Whether work that has ended left anything to read.
    pub(super) fn has_news(&self) -> bool {
        self.mailbox.as_ref().is_some_and(|mailbox| mailbox.area.has_records())
            || !lock(&self.host_failures).is_empty()
    }

    /// Notes that the work up to `ticket` has ended with nothing to read.
    pub(super) fn passed(&mut self, ticket: Ticket) {
        if self.last_printf > self.period.clean() {
            flush_printf();
        }
        self.period.passed(ticket);
        self.running.retain(|_, running| running.last > ticket);
    }

    /// Waits for all the work, up to `submitted`, then writes out its prints and takes in its failures.
    pub(super) fn read_news(&mut self, stream: RawStream, submitted: Ticket) -> Result<()> {
        let mut failed = Vec::new();
        if let Some(mailbox) = &self.mailbox {
            mailbox.copy(stream, mailbox.area.address(), mailbox.reports)?;
            flush_printf();
            mailbox.area.print(|name| self.sites(name));
            for entry in mailbox.area.faults() {
                failed
                    .push((self.tickets(entry.launch(), submitted), entry.error(self.sites(entry.launch()))));
            }
            let last_recorded = failed.last().map_or(0, |((first, _), _)| *first);
            failed.extend(mailbox.area.unrecorded_faults().map(|error| ((last_recorded, submitted), error)));
        }
        failed.extend(lock(&self.host_failures).drain(..).map(|(ticket, error)| ((ticket, ticket), error)));
        if !failed.is_empty() {
            failed.sort_by_key(|&((first, _), _)| first);
            self.end_period(failed, submitted);
        }
        self.passed(submitted);
        self.mailbox.as_mut().map_or(Ok(()), |mailbox| mailbox.clear(stream))
    }

    fn end_period(&mut self, failed: Vec<((Ticket, Ticket), Error)>, submitted: Ticket) {
        let failure = |((first, last), error)| Arc::new(Failure { first, last, error, seen: false.into() });
        let failures: Vec<_> = failed.into_iter().map(failure).collect();
        let room = MOST_UNDELIVERED - self.undelivered.len();
        self.undelivered.extend(failures.iter().take(room).cloned());
        self.uncounted += failures.len().saturating_sub(room);
        self.period.end(failures);
        self.period = Period::new(self.period.stream.clone(), submitted);
    }

    pub(super) fn has_undelivered(&self) -> bool {
        !self.undelivered.is_empty() || self.uncounted > 0
    }

    /// The oldest failure that `synchronize` has not returned.
    pub(super) fn deliver(&mut self) -> Result<()> {
        if let Some(failure) = self.undelivered.pop_front() {
            return Err(failure.error.clone());
        }
        match std::mem::take(&mut self.uncounted) {
            0 => Ok(()),
            count => Err(Error::new(ErrorKind::Fault, format!("{count} more launches failed on the stream"))),
        }
    }

    /// Prints the failures that no call has returned.
    pub(super) fn warn_of_undelivered(&mut self) {
        self.undelivered.retain(|failure| !failure.seen.load(Relaxed));
        while let Err(error) = self.deliver() {
            warn(&format!("nobody collected this error: {error}"));
        }
    }
}
