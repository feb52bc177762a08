//! Finds out which of a stream's work failed.

use super::failures::Failure;
use super::launches::{Name, TicketFinder};
use super::mailbox::{FAULT_SLOTS, Faults};
use super::queue::{Queue, State, Ticket};
use super::settle::Blocking;
use crate::compiler::abi::FAULT_SLOT_BYTES;
use crate::error::{Error, ErrorKind, Result};
use crate::report::Entry;
use crate::sync::lock;
use std::sync::{Arc, MutexGuard};

/// A failure, and the work that it poisons.
struct Found {
    tickets: Vec<Ticket>,
    failure: Arc<Failure>,
    /// Whether `synchronize` returns it.
    is_delivered: bool,
}

impl Queue {
    /// Takes in the failures of the work up to `ended`, and raises [`State::checked`] to it. If the stream has
    /// faults and is busy, and blocking is not allowed, it does neither.
    #[inline]
    pub(super) fn check_for_failures<'a>(
        &'a self,
        mut state: MutexGuard<'a, State>,
        mut ended: Ticket,
        blocking: Blocking,
    ) -> Result<MutexGuard<'a, State>> {
        if ended <= state.checked {
            return Ok(state);
        }
        let mut found = Vec::new();
        if state.mailbox.as_ref().is_some_and(|mailbox| mailbox.has_faults()) {
            state = self.seek_idle(state, blocking)?;
            if !self.is_idle(&state) {
                return Ok(state);
            }
            ended = state.submitted;
            // Another thread may have taken them while the lock was released.
            if let Some(mailbox) = state.mailbox.as_mut().filter(|mailbox| mailbox.has_faults()) {
                let faults = mailbox.take_faults(self.raw())?;
                found = state.identify(&faults);
            }
        }
        state.finish_check(found, ended);
        Ok(state)
    }
}

impl State {
    fn finish_check(&mut self, mut found: Vec<Found>, ended: Ticket) {
        for (ticket, error) in lock(&self.host_errors).extract_if(.., |(ticket, _)| *ticket <= ended) {
            found.push(Found { tickets: vec![ticket], failure: Failure::new(error), is_delivered: true });
        }
        found.sort_by_key(|found| found.tickets.first().copied().unwrap_or(Ticket::MAX));
        for Found { tickets, failure, is_delivered } in found {
            for ticket in tickets {
                self.dependencies.fail(ticket, failure.clone(), self.submitted);
            }
            if is_delivered {
                self.undelivered.push(failure);
            }
        }
        self.checked = ended;
        self.running.release(ended);
        while self.replays.pop_front_if(|replay| replay.last <= ended).is_some() {}
    }

    #[cold]
    fn identify(&self, faults: &Faults) -> Vec<Found> {
        let mut found = Vec::new();
        let mut finder = TicketFinder::new(&self.replays, self.submitted);
        let mut slots = faults.slots.chunks(FAULT_SLOT_BYTES);
        // Code of layout 1 leaves no name once the slots are full. Any work between its neighbours may have failed.
        let mut nameless = Vec::new();
        let mut has_nameless = false;
        let mut previous = self.checked;
        for entry in &faults.journal {
            let is_written = entry.launch != 0;
            finder.advance(is_written.then_some(entry.displaced));
            let slot = slots.next();
            let name = match slot.and_then(Entry::parse) {
                Some(record) => Name(record.launch()),
                None if is_written => Name(entry.launch),
                None => {
                    has_nameless = true;
                    continue;
                }
            };
            let tickets = finder.tickets(name);
            if std::mem::take(&mut has_nameless) {
                nameless.extend(previous + 1..tickets.last().copied().unwrap_or(self.submitted));
            }
            previous = tickets.first().copied().unwrap_or(previous);
            let sites = self.running.sites(name);
            let failure = match slot {
                Some(slot) => Failure::recorded(slot, sites.cloned()),
                None => Failure::new(unrecorded(sites.map_or("?", |sites| &sites.kernel))),
            };
            found.push(Found { tickets, failure, is_delivered: slot.is_some() });
        }
        if has_nameless {
            nameless.extend(previous + 1..=self.submitted);
        }
        if faults.journal.len() > FAULT_SLOTS {
            let count = faults.journal.len() - FAULT_SLOTS;
            let message =
                format!("{count} more launches failed after the first {FAULT_SLOTS} on their stream");
            let failure = Failure::new(Error::new(ErrorKind::Fault, message));
            found.push(Found { tickets: nameless, failure, is_delivered: true });
        }
        found
    }
}

fn unrecorded(kernel: &str) -> Error {
    let message = format!(
        "kernel `{kernel}` failed, after the {FAULT_SLOTS} faults whose messages a stream holds between two waits"
    );
    Error::new(ErrorKind::Fault, message)
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::backend::Numbered;
    use crate::compiler::abi::JournalEntry;
    use crate::device::launches::Replay;

    /// The tickets that each failure poisons, when code of layout 1 has failed in each of the graph's `steps`.
    /// The graph has 100 steps, which its replays give the tickets 101 to 200, 301 to 400, and so on.
    fn poisoned_by_layout_1(replays: u64, steps: impl Iterator<Item = usize>) -> Vec<Vec<Ticket>> {
        let graph = Numbered::new();
        let mut state = State::new(std::sync::Weak::new());
        state.submitted = 200 * replays;
        state.replays.extend((1..=replays).map(|replay| Replay {
            graph: graph.get(),
            first: 200 * replay - 99,
            last: 200 * replay,
            stamp: (replay > 1).then_some(replay),
        }));
        let mut faults = Faults { journal: Vec::new(), slots: Vec::new() };
        for step in steps {
            faults.journal.push(JournalEntry::default());
            faults.slots.extend(Name::in_graph(&graph, step).0.to_ne_bytes());
            faults.slots.resize(faults.journal.len().min(FAULT_SLOTS) * FAULT_SLOT_BYTES, 0);
        }
        state.identify(&faults).into_iter().map(|found| found.tickets).collect()
    }

    #[test]
    fn a_fault_with_no_journal_entry_poisons_its_step_in_every_replay() {
        assert_eq!(poisoned_by_layout_1(2, [7].into_iter()), [[108, 308]]);
    }

    #[test]
    fn a_fault_with_no_record_at_all_poisons_what_follows_the_last_record() {
        let poisoned = poisoned_by_layout_1(1, 0..70);
        assert_eq!(poisoned[FAULT_SLOTS - 1], [164]);
        assert!(poisoned[FAULT_SLOTS].iter().copied().eq(165..=200));
    }
}
