//! What the checker remembers of each word of memory that a launch touches.
//!
//! The tables are slices rather than `Vec`s, as only those are quick to index without optimisation.

use super::order::{HappensBefore, Released, Stamp};
use super::ranges::RangeSet;
use std::ops::Range;

pub(super) const PAGE_BYTES: usize = 256;
const PAGES_IN_CHUNK: usize = 256;
const WORD: usize = 4;

/// Two accesses that stand for all those of their kind that nothing has followed.
///
/// They are the two that lie furthest apart among warps and blocks, so a barrier or a warp sync that orders
/// both before a later access orders the rest too (after Raman et al., "Scalable and precise dynamic
/// datarace detection for structured parallelism").
#[derive(Clone, Copy)]
pub(super) struct Pair(pub Stamp, pub Stamp);

impl Pair {
    const NEVER: Self = Self(Stamp::NEVER, Stamp::NEVER);

    #[inline(always)]
    pub fn add(&mut self, new: Stamp, order: &HappensBefore) {
        if order.precedes(self.0, new.thread) {
            self.0 = new;
        } else if self.0.thread ^ new.thread > self.0.thread ^ self.1.thread
            || order.precedes(self.1, new.thread)
        {
            self.1 = new;
        }
    }
}

#[derive(Clone, Copy)]
pub(super) struct ShadowCell {
    pub write: Stamp,
    pub reads: Pair,
}

#[derive(Clone)]
pub(super) struct AtomicCell {
    pub writes: Pair,
    pub loads: Pair,
    pub released: Option<Box<Released>>,
}

pub(super) struct Page {
    /// A cell covers a word, until the page sees an access to less than one.
    pub cell_bytes: usize,
    pub cells: Box<[ShadowCell]>,
    /// As many as the cells, once the page has seen an atomic.
    pub atomics: Option<Box<[AtomicCell]>>,
}

const WRITTEN: [ShadowCell; PAGE_BYTES / WORD] =
    [ShadowCell { write: Stamp::BEFORE_LAUNCH, reads: Pair::NEVER }; _];
const UNWRITTEN: [ShadowCell; PAGE_BYTES / WORD] =
    [ShadowCell { write: Stamp::NEVER, reads: Pair::NEVER }; _];

impl Page {
    /// The page for `bytes`, of which some may be `unwritten`.
    fn new(bytes: Range<u64>, unwritten: Option<&RangeSet>) -> Self {
        let cells = Box::new(if unwritten.is_some() { WRITTEN } else { UNWRITTEN });
        let mut page = Self { cell_bytes: WORD, cells, atomics: None };
        for gap in unwritten.map_or(Vec::new(), |unwritten| unwritten.within(bytes.clone())) {
            let [start, end] = [gap.start, gap.end].map(|address| (address - bytes.start) as usize);
            if (start | end) % page.cell_bytes != 0 {
                page.split();
            }
            let cells = &mut page.cells[start / page.cell_bytes..end / page.cell_bytes];
            cells.iter_mut().for_each(|cell| cell.write = Stamp::NEVER);
        }
        page
    }

    /// Gives each byte a cell of its own.
    pub fn split(&mut self) {
        fn spread<T: Clone>(words: &[T]) -> Box<[T]> {
            (0..PAGE_BYTES).map(|byte| words[byte / WORD].clone()).collect()
        }
        *self =
            Self { cell_bytes: 1, cells: spread(&self.cells), atomics: self.atomics.as_deref().map(spread) };
    }

    pub fn with_atomics(&mut self) -> (&mut [ShadowCell], &mut [AtomicCell]) {
        let blank = || AtomicCell { writes: Pair::NEVER, loads: Pair::NEVER, released: None };
        let atomics = match &mut self.atomics {
            Some(atomics) => atomics,
            none => none.insert(vec![blank(); self.cells.len()].into()),
        };
        (&mut self.cells, atomics)
    }
}

/// What a region is to the user.
#[derive(Clone, Copy)]
pub(super) enum RegionName {
    Shared(usize),
    DynamicShared,
    Slice {
        index: usize,
        stride: u64,
    },
    /// Reached through a raw pointer that no slice covers.
    Allocation,
}

type Chunk = [Option<Box<Page>>; PAGES_IN_CHUNK];

/// A stretch of memory that accesses must stay within.
pub(super) struct ShadowRegion {
    pub name: RegionName,
    pub start: u64,
    pub bytes: u64,
    pub is_writable: bool,
    /// False if no read can go wrong, as all of it has been written and none of it can be.
    pub is_watched: bool,
    /// What nothing had written before the launch. Absent for shared memory, where that is all of it.
    pub unwritten: Option<RangeSet>,
    chunks: Box<[Option<Box<Chunk>>]>,
}

impl ShadowRegion {
    pub fn new(name: RegionName, bytes: Range<u64>, is_writable: bool, unwritten: Option<RangeSet>) -> Self {
        let is_watched = is_writable || unwritten.as_ref().is_none_or(|gaps| !gaps.is_empty());
        let start = bytes.start;
        let bytes = bytes.end - bytes.start;
        let count = if is_watched { (bytes as usize).div_ceil(PAGE_BYTES * PAGES_IN_CHUNK) } else { 0 };
        let chunks = (0..count).map(|_| None).collect();
        Self { name, start, bytes, is_writable, is_watched, unwritten, chunks }
    }

    /// The page that holds the byte at `offset`.
    #[inline(always)]
    pub fn page(&mut self, offset: usize) -> &mut Page {
        let number = offset / PAGE_BYTES;
        let chunk = match &mut self.chunks[number / PAGES_IN_CHUNK] {
            Some(chunk) => chunk,
            vacant => vacant.insert(Box::new([const { None }; _])),
        };
        match &mut chunk[number % PAGES_IN_CHUNK] {
            Some(page) => page,
            vacant => {
                let start = self.start + (number * PAGE_BYTES) as u64;
                vacant.insert(Box::new(Page::new(start..start + PAGE_BYTES as u64, self.unwritten.as_ref())))
            }
        }
    }

    /// Written addresses, among which are all that the launch was the first to write.
    pub fn newly_written(&self) -> Vec<Range<u64>> {
        let mut written: Vec<Range<u64>> = Vec::new();
        if self.unwritten.as_ref().is_none_or(RangeSet::is_empty) {
            return written;
        }
        let chunks = self.chunks.iter().zip((0..).step_by(PAGES_IN_CHUNK));
        let pages =
            chunks.flat_map(|(chunk, first)| chunk.iter().flat_map(|pages| pages.iter()).zip(first..));
        for (page, number) in pages.filter_map(|(page, number)| Some((page.as_ref()?, number))) {
            let starts = (self.start + number * PAGE_BYTES as u64..).step_by(page.cell_bytes);
            for (_, start) in page.cells.iter().zip(starts).filter(|(cell, _)| cell.write.moment != 0) {
                let end = (start + page.cell_bytes as u64).min(self.start + self.bytes);
                match written.last_mut() {
                    Some(last) if last.end == start => last.end = end,
                    _ if start < end => written.push(start..end),
                    _ => {}
                }
            }
        }
        written
    }
}
