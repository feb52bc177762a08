//! Finds a buffer that a recording also uses through a view of its address, such as a `Foreign`.
//!
//! The tape knows memory by its record, so it would take the two for unrelated, and lose the flows between them. Two
//! such views of each other's memory can only be read, and are two inputs.

use std::collections::BTreeMap;
use std::ops::Range;
use std::sync::{Arc, Weak};

use crate::device::{Claim, Memory};
use crate::error::{Error, Result};

/// Ranges of addresses that do not overlap, by their starts. Each has its end.
struct Ranges<T>(BTreeMap<u64, (u64, T)>);

impl<T> Default for Ranges<T> {
    fn default() -> Self {
        Self(BTreeMap::new())
    }
}

impl<T> Ranges<T> {
    fn overlapping(&self, range: &Range<u64>) -> impl Iterator<Item = (Range<u64>, &T)> {
        let earlier = self.0.range(..range.end).rev();
        earlier.map(|(&start, (end, value))| (start..*end, value)).take_while(|(it, _)| it.end > range.start)
    }

    /// Returns the least range that contains `range` and those that it has removed.
    fn remove_overlapping(&mut self, range: Range<u64>) -> Range<u64> {
        let found: Vec<_> = self.overlapping(&range).map(|(range, _)| range).collect();
        found.into_iter().fold(range, |hull, it| {
            self.0.remove(&it.start);
            hull.start.min(it.start)..hull.end.max(it.end)
        })
    }
}

#[derive(Default)]
pub(super) struct Aliases {
    buffers: Ranges<Weak<dyn Memory>>,
    /// All that steps have used through views, which may have ended.
    viewed: Ranges<()>,
}

impl Aliases {
    /// Notes memory that the tape meets for the first time. One with no contents may lie where an ended view did.
    pub fn meet(&mut self, claim: &Claim<'_>, has_contents: bool) -> Result<()> {
        let Some(range) = claim.memory.owned_range().filter(|range| !range.is_empty()) else { return Ok(()) };
        if has_contents && self.viewed.overlapping(&range).next().is_some() {
            return Err(aliased());
        }
        self.buffers.remove_overlapping(range.clone());
        self.buffers.0.insert(range.start, (range.end, Arc::downgrade(&claim.memory.share())));
        Ok(())
    }

    /// Notes each use of memory.
    pub fn note(&mut self, claim: &Claim<'_>) -> Result<()> {
        let range = claim.touch.start..claim.touch.end;
        if range.is_empty() || claim.memory.owned_range().is_some() {
            return Ok(());
        }
        let is_allocated = |memory: &Weak<dyn Memory>| {
            memory.upgrade().and_then(|memory| memory.owned_range()).is_some_and(|range| !range.is_empty())
        };
        if self.buffers.overlapping(&range).any(|(_, memory)| is_allocated(memory)) {
            return Err(aliased());
        }
        self.buffers.remove_overlapping(range.clone());
        let hull = self.viewed.remove_overlapping(range);
        self.viewed.0.insert(hull.start, (hull.end, ()));
        Ok(())
    }
}

fn aliased() -> Error {
    Error::invalid(
        "the recording uses a buffer both itself and through a foreign, borrowed or pinned view of its memory, which a \
         tape cannot follow: use one of the two throughout",
    )
}
