//! Lends streams their mailboxes and print buffers, and takes them back.
//!
//! A stream that nobody waits for would keep both for ever. So a stream that needs one first takes it back
//! from others whose work has ended. The memory then follows the number of streams that are busy at once, and
//! not the number that exist.

use super::launches::Code;
use super::mailbox::Mailbox;
use super::prints::PrintBuffer;
use super::queue::{Queue, State, Ticket};
use super::settle::Blocking;
use crate::error::{ErrorKind, Result};
use crate::sync::lock;
use smallvec::SmallVec;
use std::collections::BTreeMap;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};
use std::sync::{Arc, Mutex, Weak};

/// This many streams may keep a mailbox while they are idle, which spares them the hand-over.
const MOST_IDLE_MAILBOXES: usize = 128;
const MOST_SPARE_MAILBOXES: usize = 16;
const MOST_IDLE_PRINT_BUFFERS: usize = 2;
/// How many holders a stream asks when it needs a lease. More than one, so that their number can fall.
const HOLDERS_ASKED: usize = 4;

/// The streams that hold a print buffer, on any device: running out of memory takes all back.
static PRINT_HOLDERS: Holders = Holders::new();

/// The streams that hold one kind of lease, which are asked for it in turn.
struct Holders {
    count: AtomicUsize,
    rota: Mutex<Rota>,
}

struct Rota {
    queues: BTreeMap<u64, Weak<Queue>>,
    /// The id from which to ask next.
    next: u64,
}

impl Holders {
    const fn new() -> Self {
        Self { count: AtomicUsize::new(0), rota: Mutex::new(Rota { queues: BTreeMap::new(), next: 0 }) }
    }

    #[inline]
    fn len(&self) -> usize {
        self.count.load(Relaxed)
    }

    fn insert(&self, queue: &Arc<Queue>) {
        let mut rota = lock(&self.rota);
        rota.queues.insert(queue.id(), Arc::downgrade(queue));
        self.count.store(rota.queues.len(), Relaxed);
    }

    fn remove(&self, queue: &Queue) {
        let mut rota = lock(&self.rota);
        rota.queues.remove(&queue.id());
        self.count.store(rota.queues.len(), Relaxed);
    }

    /// Calls `ask` with up to `count` holders. One that fails has the same error at its own next wait.
    fn ask(&self, count: usize, ask: fn(&Queue) -> Result<()>) {
        let mut rota = lock(&self.rota);
        let in_turn = rota.queues.range(rota.next..).chain(rota.queues.range(..rota.next));
        let chosen: SmallVec<[_; HOLDERS_ASKED]> =
            in_turn.take(count).map(|(&id, queue)| (id, queue.clone())).collect();
        rota.next = chosen.last().map_or(0, |(id, _)| id + 1);
        drop(rota);
        for queue in chosen.iter().filter_map(|(_, queue)| queue.upgrade()) {
            let _ = ask(&queue);
        }
    }
}

/// One context's. Pinned memory is slow to get, and freeing it waits for the whole device.
pub(super) struct Leases {
    mailbox_holders: Holders,
    spare_mailboxes: Mutex<Vec<Mailbox>>,
    spare_print_buffer: Mutex<Option<PrintBuffer>>,
}

impl Leases {
    pub fn new() -> Self {
        Self {
            mailbox_holders: Holders::new(),
            spare_mailboxes: Mutex::default(),
            spare_print_buffer: None.into(),
        }
    }

    /// Frees the spare mailboxes of a burst. For when the caller has waited for the device anyway.
    pub fn trim(&self) {
        let mut spare = lock(&self.spare_mailboxes);
        let kept = spare.len().min(MOST_SPARE_MAILBOXES);
        let surplus = spare.split_off(kept);
        drop(spare);
        drop(surplus);
    }
}

/// Takes back the print buffer of every stream whose work has ended.
pub(super) fn reclaim_print_buffers() {
    PRINT_HOLDERS.ask(usize::MAX, Queue::yield_print_buffer);
}

impl Queue {
    /// Readies the stream for its newest work, whose last ticket is `last`. Gives the address of its reports.
    #[inline]
    pub(super) fn prepare_reports(
        self: &Arc<Self>,
        state: &mut State,
        code: Code<'_>,
        last: Ticket,
    ) -> Result<u64> {
        let unchecked = (last - state.checked) as usize;
        let mailbox = self.lease_mailbox(&mut state.mailbox)?;
        mailbox.reserve_faults(self.raw(), unchecked)?;
        if code.prints() {
            state.prints.add(code, state.submitted);
            if !state.prints.has_buffer() {
                state.prints.set_buffer(self.find_print_buffer()?, mailbox, self.raw())?;
                PRINT_HOLDERS.insert(self);
            }
        }
        state.running.keep(code, last);
        Ok(mailbox.reports())
    }

    /// The caller has taken a ticket, which covers the work that sets a new mailbox up.
    #[inline]
    pub(super) fn lease_mailbox<'a>(
        self: &Arc<Self>,
        held: &'a mut Option<Mailbox>,
    ) -> Result<&'a mut Mailbox> {
        match held {
            Some(mailbox) => Ok(mailbox),
            None => Ok(held.insert(self.find_mailbox()?)),
        }
    }

    #[cold]
    fn find_mailbox(self: &Arc<Self>) -> Result<Mailbox> {
        let leases = &self.context.leases;
        if leases.mailbox_holders.len() >= MOST_IDLE_MAILBOXES && lock(&leases.spare_mailboxes).is_empty() {
            leases.mailbox_holders.ask(HOLDERS_ASKED, Self::yield_mailbox);
        }
        let spare = lock(&leases.spare_mailboxes).pop();
        let mailbox = spare.map_or_else(|| Mailbox::new(&self.context.backend, self.raw()), Ok)?;
        leases.mailbox_holders.insert(self);
        Ok(mailbox)
    }

    #[cold]
    fn find_print_buffer(&self) -> Result<PrintBuffer> {
        if PRINT_HOLDERS.len() >= MOST_IDLE_PRINT_BUFFERS {
            PRINT_HOLDERS.ask(HOLDERS_ASKED, Self::yield_print_buffer);
        }
        if let Some(spare) = lock(&self.context.leases.spare_print_buffer).take() {
            return Ok(spare);
        }
        match PrintBuffer::new(&self.context.backend, self.raw()) {
            // The back end has waited for the device in search of room, so every holder can yield.
            Err(error) if error.kind() == ErrorKind::OutOfMemory => {
                reclaim_print_buffers();
                PrintBuffer::largest(&self.context.backend, self.raw())
            }
            outcome => outcome,
        }
    }

    /// The asker may hold another queue's lock, so this waits for neither a lock nor work.
    fn yield_print_buffer(&self) -> Result<()> {
        let Some(state) = self.try_lock() else { return Ok(()) };
        let mut state = self.seek_idle(state, Blocking::Never)?;
        if self.is_idle(&state) { self.return_print_buffer(&mut state) } else { Ok(()) }
    }

    /// As [`Queue::yield_print_buffer`].
    fn yield_mailbox(&self) -> Result<()> {
        let Some(state) = self.try_lock() else { return Ok(()) };
        let state = self.seek_idle(state, Blocking::Never)?;
        if self.is_idle(&state) {
            let submitted = state.submitted;
            let mut state = self.check_for_failures(state, submitted, Blocking::Never)?;
            self.return_print_buffer(&mut state)?;
            self.return_mailbox(&mut state);
        }
        Ok(())
    }

    /// Moves the prints to the host. The stream is idle.
    pub(super) fn return_print_buffer(&self, state: &mut State) -> Result<()> {
        if let Some(mailbox) = &mut state.mailbox
            && let Some(buffer) = state.prints.download(mailbox, self.raw())?
        {
            PRINT_HOLDERS.remove(self);
            if buffer.is_worth_keeping() {
                lock(&self.context.leases.spare_print_buffer).get_or_insert(buffer);
            }
        }
        Ok(())
    }

    /// Gives back what an idle stream should not keep. All its work has been checked for failures.
    #[inline]
    pub(super) fn return_surplus(&self, state: &mut State) -> Result<()> {
        let Some(mailbox) = &mut state.mailbox else { return Ok(()) };
        mailbox.shrink_journal(self.raw())?;
        if self.context.leases.mailbox_holders.len() > MOST_IDLE_MAILBOXES {
            self.return_mailbox(state);
        }
        Ok(())
    }

    /// Does nothing if the stream still needs it. A graph's launches hold its address.
    fn return_mailbox(&self, state: &mut State) {
        let has_graphs = Arc::strong_count(&state.graphs) > 1;
        if state.checked == state.submitted
            && !has_graphs
            && !state.prints.has_buffer()
            && let Some(mailbox) = state.mailbox.take()
        {
            self.context.leases.mailbox_holders.remove(self);
            lock(&self.context.leases.spare_mailboxes).push(mailbox);
        }
    }

    /// For a queue that is being dropped.
    pub(super) fn end_leases(&self) {
        let mut state = lock(&self.state);
        self.return_mailbox(&mut state);
        if state.mailbox.is_some() {
            self.context.leases.mailbox_holders.remove(self);
            PRINT_HOLDERS.remove(self);
        }
    }
}
