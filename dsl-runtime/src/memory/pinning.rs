//! The process's registrations of pageable memory.
//!
//! The driver refuses to register a range twice, and to copy across the edge of a registration. So
//! overlapping pins share the segments that they have in common, and copies are cut at segments' edges.

use super::copy::pieces;
use super::staging::{Lanes, Trip};
use crate::backend::Backend;
use crate::error::Result;
use crate::sync::{read, write};
use std::collections::BTreeMap;
use std::sync::{Arc, RwLock};

struct Segment {
    end: u64,
    pins: usize,
    backend: Arc<dyn Backend>,
}

/// By their starts. They do not overlap.
type Segments = BTreeMap<u64, Segment>;

static SEGMENTS: RwLock<Segments> = RwLock::new(BTreeMap::new());

/// The start and end of each segment that overlaps the range, from the last to the first.
fn overlapping(segments: &Segments, start: u64, end: u64) -> impl Iterator<Item = (u64, u64)> {
    segments
        .range(..end)
        .rev()
        .map(|(&at, segment)| (at, segment.end))
        .take_while(move |&(_, end)| end > start)
}

/// Keeps a range registered.
pub(super) struct Pin {
    /// The starts of the segments that cover it.
    pub starts: Vec<u64>,
}

impl Pin {
    /// # Safety
    /// The range is part of one allocation, which outlives the pin.
    pub unsafe fn new(backend: &Arc<dyn Backend>, start: u64, bytes: usize) -> Result<Self> {
        let mut pin = Self { starts: Vec::new() };
        if bytes == 0 || backend.properties().ordinal.is_none() {
            return Ok(pin);
        }
        // Declared after `pin`, whose `Drop` takes the lock if this fails half way.
        let mut segments = write(&SEGMENTS);
        let mut at = start + bytes as u64;
        while at > start {
            let before = overlapping(&segments, start, at).next();
            at = match before {
                Some((first, end)) if end >= at => first,
                _ => {
                    let first = before.map_or(start, |(_, end)| end);
                    // SAFETY: the caller's promise, and no segment overlaps this gap.
                    unsafe { backend.register(first, (at - first) as usize) }?;
                    segments.insert(first, Segment { end: at, pins: 0, backend: backend.clone() });
                    first
                }
            };
            segments.entry(at).and_modify(|segment| segment.pins += 1);
            pin.starts.push(at);
        }
        drop(segments);
        Ok(pin)
    }
}

impl Drop for Pin {
    fn drop(&mut self) {
        let mut segments = write(&SEGMENTS);
        for start in &self.starts {
            let Some(segment) = segments.get_mut(start) else { continue };
            segment.pins -= 1;
            if segment.pins == 0 {
                // SAFETY: copies of the segment hold a pin, or the lock.
                unsafe { segment.backend.unregister(*start) };
                segments.remove(start);
            }
        }
    }
}

pub(super) fn is_pinned(start: u64, bytes: usize) -> bool {
    let end = start + bytes as u64;
    let covered: u64 =
        overlapping(&read(&SEGMENTS), start, end).map(|(a, b)| b.min(end) - a.max(start)).sum();
    covered == bytes as u64
}

/// Has the driver make a trip, whichever parts of its host memory are registered.
///
/// # Safety
/// As for [`Lanes::copy`].
pub(super) unsafe fn copy(lanes: &Lanes, trip: Trip, seams: impl Iterator<Item = usize>) -> Result<()> {
    let segments = read(&SEGMENTS);
    let edges = overlapping(&segments, trip.host, trip.host + trip.bytes as u64).flat_map(<[u64; 2]>::from);
    let cuts = edges.map(|edge| edge.saturating_sub(trip.host) as usize).chain(seams);
    // SAFETY: the caller's promise.
    unsafe { lanes.copy(pieces(trip.bytes, cuts).map(|(offset, bytes)| trip.part(offset, bytes).copy())) }
}
