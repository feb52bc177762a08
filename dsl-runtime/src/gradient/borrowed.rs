//! The saved contents that the program's buffers still hold themselves, during a recording.

use std::collections::BTreeMap;
use std::sync::Arc;

use rustc_hash::FxHashMap;

use super::saved::{Bytes, Charge, Ledger, Saved};
use super::step::{Allocations, Place};
use crate::device::{Claim, Stream};
use crate::error::Result;
use crate::memory::SliceHandle;

/// The search for dropped buffers looks at no more than this many for each step, on average.
const SEARCHED_PER_STEP: usize = 16;

#[derive(Default)]
pub(super) struct Borrowed {
    /// By the allocation's number.
    ranges: FxHashMap<usize, Ranges>,
    /// For the buffers that the program has dropped, and that the tape keeps allocated.
    pub charges: Vec<Charge>,
    steps_since_search: usize,
}

/// The class of a range's length, which is below two to that power, and then its start and its end.
type Key = (u32, u64, u64);

#[derive(Default)]
struct Ranges {
    saved: BTreeMap<Key, Saved>,
    /// A bit for each class of length that has been saved.
    classes: u64,
    is_charged: bool,
}

impl Borrowed {
    pub fn save(&mut self, place: Place, claim: &Claim<'_>) -> Saved {
        let ranges = self.ranges.entry(place.allocation).or_default();
        let class = (place.end - place.start).max(1).ilog2() + 1;
        ranges.classes |= 1 << class;
        let borrow = || Saved::borrowed(Bytes::of(SliceHandle::of_claim(claim)), place.allocation);
        ranges.saved.entry((class, place.start, place.end)).or_insert_with(borrow).clone()
    }

    fn overlapping(&self, place: Place) -> Vec<Key> {
        let Some(ranges) = self.ranges.get(&place.allocation) else { return Vec::new() };
        let classes = (0..u64::BITS).filter(|class| ranges.classes >> class & 1 == 1);
        let near = classes.flat_map(|class| {
            ranges.saved.range((class, place.start.saturating_sub(1 << class), 0)..(class, place.end, 0))
        });
        near.map(|(&key, _)| key).filter(|&(_, _, end)| place.start < end).collect()
    }

    pub fn overlaps(&self, place: Place) -> bool {
        !self.overlapping(place).is_empty()
    }

    /// Copies what is saved of a place that is about to be written.
    pub fn detach(&mut self, place: Place, stream: &Stream, ledger: &Arc<Ledger>) -> Result<()> {
        for range in self.overlapping(place) {
            let saved = &mut self.ranges.entry(place.allocation).or_default().saved;
            saved[&range].detach(stream, ledger)?;
            saved.remove(&range);
        }
        Ok(())
    }

    pub fn charge_dropped_now_and_then(
        &mut self,
        allocations: &Allocations,
        ledger: &Arc<Ledger>,
    ) -> Result<()> {
        self.steps_since_search += 1;
        if self.steps_since_search * SEARCHED_PER_STEP < self.ranges.len() {
            return Ok(());
        }
        self.charge_dropped(allocations, ledger)
    }

    /// Counts the buffers that nothing but the tape needs any more as saved values.
    pub fn charge_dropped(&mut self, allocations: &Allocations, ledger: &Arc<Ledger>) -> Result<()> {
        self.steps_since_search = 0;
        self.ranges.retain(|_, ranges| !ranges.saved.is_empty());
        for (&number, ranges) in self.ranges.iter_mut().filter(|(_, ranges)| !ranges.is_charged) {
            let allocation = &allocations.list[number];
            if allocation.memory.upgrade().is_some_and(|memory| memory.tracker().replay_lock.is_dropped()) {
                self.charges.push(ledger.charge(allocation.hull.bytes())?);
                ranges.is_charged = true;
            }
        }
        Ok(())
    }
}
