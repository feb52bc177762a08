//! What work uses a block of memory, so that conflicting uses happen in the order of the calls.

use super::context::Context;
use super::lineage::{Inputs, Lineage, Period, Settle, Ticket};
use super::queue::{Queue, State};
use crate::backend::callback;
use crate::error::{Error, Result};
use crate::sync::{read, write};
use smallvec::SmallVec;
use std::sync::atomic::Ordering::{AcqRel, Acquire, Release};
use std::sync::atomic::{AtomicBool, AtomicUsize};
use std::sync::{Arc, RwLock, RwLockReadGuard, RwLockWriteGuard};

/// Past this many, two uses by one stream are merged into one that covers both.
const MOST_USES: usize = 32;

/// For this many uses after one that crossed streams, each is marked with an event at once. An event
/// recorded only on demand would also cover later work, and so keep copies from overlapping kernels.
const EAGER_USES: u8 = 8;

/// Memory that work can use.
pub(crate) trait Memory: Send + Sync {
    fn context(&self) -> &Context;
    fn tracker(&self) -> &Tracker;
    fn share(&self) -> Arc<dyn Memory>;
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Mode {
    Read,
    /// May read and write.
    Update,
    /// Writes all of the buffer and reads none of it, so what spoiled it before no longer matters.
    Replace,
}

/// The addresses from `start` up to `end`, and what is done to them.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) struct Touch {
    pub start: u64,
    pub end: u64,
    pub mode: Mode,
}

impl Touch {
    /// Conflicts with every use.
    pub const ALL: Self = Self { start: 0, end: u64::MAX, mode: Mode::Update };

    #[inline]
    pub fn writes(self) -> bool {
        self.mode != Mode::Read
    }

    #[inline]
    fn conflicts(self, other: Self) -> bool {
        (self.writes() || other.writes()) && self.start.max(other.start) < self.end.min(other.end)
    }

    #[inline]
    pub(super) fn covers(self, other: Self) -> bool {
        self.start <= other.start && other.end <= self.end
    }
}

/// One piece of work's use of one piece of memory.
#[derive(Clone, Copy)]
pub(crate) struct Claim<'a> {
    pub memory: &'a dyn Memory,
    /// The memory's, at hand without a dynamic call.
    pub context: &'a Context,
    pub tracker: &'a Tracker,
    pub touch: Touch,
}

impl<'a> Claim<'a> {
    #[inline(always)]
    pub fn new(memory: &'a dyn Memory, touch: Touch) -> Self {
        Self { memory, context: memory.context(), tracker: memory.tracker(), touch }
    }
}

#[derive(Clone)]
pub(crate) struct Use {
    pub queue: Arc<Queue>,
    pub ticket: Ticket,
    touch: Touch,
}

pub(crate) type Uses = SmallVec<[Use; 2]>;

#[derive(Default)]
struct History {
    uses: Uses,
    eager: u8,
    lineage: Lineage,
}

#[derive(Default)]
pub(crate) struct Tracker {
    /// Held for moments only. Releasing a spin lock is a plain store, which every launch feels.
    history: spin::mutex::SpinMutex<History, spin::relax::Yield>,
    /// A graph holds no borrow of its buffers. So a replay shuts this gate, the host passes through it
    /// to copy, move or borrow the memory, and the next three say what a replay must refuse.
    gate: RwLock<()>,
    moved: AtomicBool,
    /// The host's borrows, shared and mutable.
    loans: [AtomicUsize; 2],
    /// How many recordings that write the memory are open.
    pub(super) recordings: AtomicUsize,
}

impl History {
    #[inline]
    fn add(&mut self, queue: &Arc<Queue>, ticket: Ticket, touch: Touch) {
        if let [only] = &mut self.uses[..]
            && Arc::ptr_eq(&only.queue, queue)
            && only.touch == touch
        {
            only.ticket = ticket;
        } else {
            self.insert(queue, ticket, touch);
        }
    }

    #[inline(never)]
    fn insert(&mut self, queue: &Arc<Queue>, ticket: Ticket, touch: Touch) {
        // Whoever waits for the new use thereby waits for those that it was ordered after.
        self.uses.retain(|old| {
            let superseded = touch.writes() || !old.touch.writes() && Arc::ptr_eq(&old.queue, queue);
            !(superseded && touch.covers(old.touch) || old.queue.is_known_done(old.ticket))
        });
        if self.uses.len() >= MOST_USES {
            self.merge_oldest(queue);
        }
        self.uses.push(Use { queue: queue.clone(), ticket, touch });
    }

    fn merge_oldest(&mut self, queue: &Arc<Queue>) {
        let mut own = (0..self.uses.len()).filter(|&index| Arc::ptr_eq(&self.uses[index].queue, queue));
        let (Some(first), Some(second)) = (own.next(), own.next()) else { return };
        let (old, kept) = (self.uses[first].touch, &mut self.uses[second].touch);
        let mode = if old.writes() { Mode::Update } else { kept.mode };
        *kept = Touch { start: old.start.min(kept.start), end: old.end.max(kept.end), mode };
        self.uses.remove(first);
    }
}

impl Tracker {
    /// For memory whose first use is the work with this ticket.
    #[inline]
    pub(super) fn first_used(queue: &Arc<Queue>, ticket: Ticket, touch: Touch) -> Self {
        let mut tracker = Self::default();
        tracker.history.get_mut().uses.push(Use { queue: queue.clone(), ticket, touch });
        tracker
    }

    /// Enters a use by the work that `queue` is about to get, and adds what it reads to `inputs`.
    /// With `derive`, it also does what [`Tracker::derive`] does.
    /// Returns whether to mark that work, or else work that the queue must follow first.
    #[inline(always)]
    pub(super) fn enter(
        &self,
        (queue, state): (&Arc<Queue>, &State),
        touch: Touch,
        inputs: &mut Inputs,
        derive: bool,
    ) -> Result<bool, (Arc<Queue>, Ticket)> {
        let history = &mut *self.history.lock();
        for old in history.uses.iter().filter(|old| !Arc::ptr_eq(&old.queue, queue)) {
            if old.touch.conflicts(touch) && !old.queue.is_known_done(old.ticket) {
                history.eager = EAGER_USES;
                if !state.follows(&old.queue, old.ticket) {
                    return Err((old.queue.clone(), old.ticket));
                }
            }
        }
        if touch.start < touch.end {
            history.add(queue, state.submitted, touch);
        }
        if touch.mode != Mode::Replace {
            inputs.read(&mut history.lineage, &state.ledger.period);
        }
        if derive {
            history.lineage.derive(inputs, &state.ledger.period);
        }
        let eager = history.eager > 0;
        history.eager -= u8::from(eager);
        Ok(eager)
    }

    /// Notes that work wrote the memory from `inputs`.
    #[inline]
    pub(super) fn derive(&self, inputs: &Inputs, period: &Arc<Period>, replaced: bool) {
        let lineage = &mut self.history.lock().lineage;
        if replaced {
            *lineage = Lineage::default();
        }
        lineage.derive(inputs, period);
    }

    pub fn clear_fault(&self) {
        self.history.lock().lineage = Lineage::default();
    }

    /// Gives memory that took over `old`'s contents whatever spoiled them.
    pub fn inherit(&self, old: &Self) {
        let lineage = old.history.lock().lineage.clone();
        self.history.lock().lineage = lineage;
    }

    /// Waits until the host may do `touch`. No graph replays until the guard goes.
    pub fn wait(&self, touch: Touch) -> Result<RwLockReadGuard<'_, ()>> {
        callback::refuse_inside()?;
        self.refuse_recorded()?;
        let gate = self.pass();
        self.settle(touch).map(|()| gate)
    }

    /// Waits for every use of borrowed memory, and lets no graph use it again.
    pub fn end(&self) -> Result<()> {
        let _gate = self.pass();
        self.set_moved();
        self.settle(Touch::ALL)
    }

    fn settle(&self, touch: Touch) -> Result<()> {
        let conflicts: Uses =
            self.history.lock().uses.iter().filter(|old| old.touch.conflicts(touch)).cloned().collect();
        // One stream's failure must not end the wait for the others.
        let outcomes: SmallVec<[_; 4]> = conflicts.iter().map(|old| old.queue.settle(old.ticket)).collect();
        outcomes.into_iter().collect()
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

    /// Keeps graphs from replaying until the guard goes.
    pub fn pass(&self) -> RwLockReadGuard<'_, ()> {
        read(&self.gate)
    }

    /// The failure that spoiled the memory, once the fate of all that it came from is known.
    pub fn verdict(&self) -> Result<()> {
        let mut history = self.history.lock();
        history.lineage.update();
        let lineage = history.lineage.clone();
        drop(history);
        lineage.verdict()
    }

    /// The uses that may not have ended, of memory that gets no more.
    pub fn last_uses(&mut self) -> Uses {
        let mut uses = std::mem::take(&mut self.history.get_mut().uses);
        uses.retain(|old| !old.queue.is_known_done(old.ticket));
        uses
    }

    /// Says that the memory no longer holds its buffer's contents.
    pub fn set_moved(&self) {
        self.moved.store(true, Release);
    }

    /// Counts a borrow by the host, until [`Tracker::end_loan`].
    pub fn begin_loan(&self, mutable: bool) {
        self.loans[usize::from(mutable)].fetch_add(1, AcqRel);
    }

    pub fn end_loan(&self, mutable: bool) {
        self.loans[usize::from(mutable)].fetch_sub(1, AcqRel);
    }

    /// Keeps the host out while a replay is queued, if one is allowed.
    pub fn shut(&self, writes: bool) -> Result<RwLockWriteGuard<'_, ()>> {
        let gate = write(&self.gate);
        if self.moved.load(Acquire) {
            return Err(Error::invalid(
                "the graph cannot replay: one of its buffers has moved, or was only borrowed",
            ));
        }
        let [shared, mutable] = self.loans.each_ref().map(|loans| loans.load(Acquire) > 0);
        if mutable || shared && writes {
            return Err(Error::invalid(
                "the graph cannot replay while one of its buffers is borrowed by the host",
            ));
        }
        Ok(gate)
    }
}
