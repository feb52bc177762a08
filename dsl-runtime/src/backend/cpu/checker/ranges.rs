//! Sets of addresses.

use std::collections::BTreeMap;
use std::ops::Range;

/// Ranges that do not overlap, as a map from start to end.
#[derive(Default)]
pub(super) struct RangeSet(BTreeMap<u64, u64>);

impl RangeSet {
    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    fn overlapping(&self, range: Range<u64>) -> impl Iterator<Item = Range<u64>> {
        let earlier = self.0.range(..range.end).rev().map(|(&start, &end)| start..end);
        earlier.take_while(move |part| part.end > range.start && !range.is_empty())
    }

    /// The range that holds an address.
    pub fn around(&self, address: u64) -> Option<Range<u64>> {
        self.overlapping(address..address.checked_add(1)?).next()
    }

    /// The parts of the set that lie in `range`.
    pub fn within(&self, range: Range<u64>) -> Vec<Range<u64>> {
        if self.is_empty() {
            return Vec::new();
        }
        self.overlapping(range.clone())
            .map(|part| part.start.max(range.start)..part.end.min(range.end))
            .collect()
    }

    pub fn insert(&mut self, range: Range<u64>) {
        self.remove(range.clone());
        self.0.insert(range.start, range.end);
    }

    pub fn remove(&mut self, range: Range<u64>) {
        for part in self.overlapping(range.clone()).collect::<Vec<_>>() {
            self.0.remove(&part.start);
            let rests = [part.start..range.start, range.end..part.end].into_iter();
            self.0.extend(rests.filter(|rest| !rest.is_empty()).map(|rest| (rest.start, rest.end)));
        }
    }
}
