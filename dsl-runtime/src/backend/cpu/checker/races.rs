//! Checks one access against what a region remembers, and adds it.
//!
//! A program's debug build runs this unoptimised, so the common paths call nothing and use no iterators.

use super::log::Log;
use super::order::{HappensBefore, Stamp};
use super::shadow::{AtomicCell, PAGE_BYTES, Page, Pair, RegionName, ShadowRegion};
use crate::compiler::abi::scheduler::{Access, AccessKind};
use crate::tree::{Atomic, AtomicOp, Scope};
use std::sync::atomic::Ordering;

pub(super) struct RaceDetector<'a> {
    pub order: HappensBefore,
    pub log: Log<'a>,
    /// Whether global memory has been written, or read for the first time, since this was cleared.
    pub has_progressed: bool,
    /// Atomics race with each other only if the kernel has some of block scope.
    pub has_block_atomics: bool,
}

/// The part of an access that lies in one page.
struct Part {
    stamp: Stamp,
    name: RegionName,
    offset: usize,
    /// Its cells.
    first: usize,
    end: usize,
}

pub(super) fn acquires(ordering: Ordering) -> bool {
    matches!(ordering, Ordering::Acquire | Ordering::AcqRel | Ordering::SeqCst)
}

pub(super) fn releases(ordering: Ordering) -> bool {
    matches!(ordering, Ordering::Release | Ordering::AcqRel | Ordering::SeqCst)
}

impl RaceDetector<'_> {
    /// The access lies within the region. `writes` is false for an atomic that only loads.
    #[inline(always)]
    pub fn access(
        &mut self,
        region: &mut ShadowRegion,
        mut offset: usize,
        access: &Access,
        stamp: Stamp,
        writes: bool,
    ) {
        let end = offset + access.extent.bytes as usize;
        let name = region.name;
        while offset < end {
            let page = region.page(offset);
            let start = offset % PAGE_BYTES;
            let stop = if start + end - offset < PAGE_BYTES { start + end - offset } else { PAGE_BYTES };
            if (start | stop) & (page.cell_bytes - 1) != 0 {
                page.split();
            }
            let part =
                Part { stamp, name, offset, first: start / page.cell_bytes, end: stop / page.cell_bytes };
            match access.kind {
                AccessKind::Read => self.read(page, &part, 1),
                AccessKind::Write => self.write(page, &part),
                // Padding is always shorter than the alignment.
                AccessKind::Copy => self.read(page, &part, access.extent.align as usize),
                AccessKind::Atomic(atomic) => self.atomic(page, &part, atomic, writes),
            }
            offset += stop - start;
        }
    }

    #[inline(always)]
    fn require(&mut self, earlier: Stamp, part: &Part) {
        if !self.order.precedes(earlier, part.stamp.thread) {
            self.log.race(earlier, part.stamp, part.name, part.offset);
        }
    }

    #[inline(always)]
    fn require_both(&mut self, earlier: &Pair, part: &Part) {
        if earlier.0.moment != 0 {
            self.require(earlier.0, part);
            self.require(earlier.1, part);
        }
    }

    /// It is a finding if `too_many` bytes in a row were never written.
    fn read(&mut self, page: &mut Page, part: &Part, too_many: usize) {
        let mut index = part.first;
        let mut unwritten = 0;
        while index < part.end {
            let cell = &mut page.cells[index];
            unwritten = if cell.write.moment == 0 { unwritten + page.cell_bytes } else { 0 };
            if unwritten >= too_many {
                self.log.unwritten(part.stamp, part.name, part.offset);
            }
            self.require(cell.write, part);
            self.has_progressed |= cell.reads.0.moment == 0;
            cell.reads.add(part.stamp, &self.order);
            if let Some(atomics) = &page.atomics {
                self.require_both(&atomics[index].writes, part);
            }
            index += 1;
        }
    }

    fn write(&mut self, page: &mut Page, part: &Part) {
        self.has_progressed |= matches!(part.name, RegionName::Slice { .. } | RegionName::Allocation);
        let mut index = part.first;
        while index < part.end {
            let cell = &mut page.cells[index];
            self.require(cell.write, part);
            self.require_both(&cell.reads, part);
            cell.write = part.stamp;
            if let Some(atomics) = &page.atomics {
                self.require_both(&atomics[index].writes, part);
                self.require_both(&atomics[index].loads, part);
            }
            index += 1;
        }
    }

    /// What it acquires comes before the access itself, and what it releases includes it.
    fn atomic(&mut self, page: &mut Page, part: &Part, Atomic { op, ordering, scope }: Atomic, writes: bool) {
        let thread = part.stamp.thread;
        let reads = !matches!(op, AtomicOp::Store);
        let (cells, atomics) = page.with_atomics();
        match &atomics[part.first].released {
            Some(released) if reads => self.order.receive(thread, released, scope, acquires(ordering)),
            Some(_) => atomics[part.first].released = None,
            None => {}
        }
        let mut index = part.first;
        while index < part.end {
            let cell = &mut cells[index];
            if reads && cell.write.moment == 0 {
                self.log.unwritten(part.stamp, part.name, part.offset);
            }
            self.require(cell.write, part);
            if writes {
                self.require_both(&cell.reads, part);
                cell.write.moment |= (cell.write.moment == 0) as u64;
            }
            self.among_atomics(&mut atomics[index], part, writes);
            index += 1;
        }
        if writes {
            self.order.send(thread, &mut atomics[part.first].released, scope, releases(ordering));
        }
    }

    fn among_atomics(&mut self, cell: &mut AtomicCell, part: &Part, writes: bool) {
        if self.has_block_atomics && matches!(part.name, RegionName::Slice { .. } | RegionName::Allocation) {
            let loads = if writes { &[cell.loads.0, cell.loads.1][..] } else { &[] };
            for &earlier in [cell.writes.0, cell.writes.1].iter().chain(loads) {
                let is_far = earlier.thread ^ part.stamp.thread >= self.order.span;
                if is_far && (self.is_within_block(earlier) || self.is_within_block(part.stamp)) {
                    self.require(earlier, part);
                }
            }
        }
        let pair = if writes { &mut cell.writes } else { &mut cell.loads };
        self.has_progressed |= pair.0.moment == 0;
        pair.add(part.stamp, &self.order);
    }

    fn is_within_block(&self, at: Stamp) -> bool {
        self.log.access(at).is_some_and(is_block_atomic)
    }
}

pub(super) fn is_block_atomic(access: Access) -> bool {
    matches!(access.kind, AccessKind::Atomic(Atomic { scope: Scope::Block, .. }))
}
