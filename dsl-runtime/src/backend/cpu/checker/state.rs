//! One launch under the checker: its memory, and the hook that its kernel calls.

use super::heap::AllocationTable;
use super::livelock::LivelockDetector;
use super::log::Log;
use super::order::{BlockOrder, HappensBefore, Stamp};
use super::races::{RaceDetector, acquires, is_block_atomic, releases};
use super::shadow::{RegionName, ShadowRegion};
use crate::backend::cpu::block::{RunningBlock, ZeroedMemory};
use crate::backend::cpu::findings::FindingKind;
use crate::backend::cpu::grid::GridLaunch;
use crate::compiler::abi::scheduler::{Access, AccessKind, Event, Map, Probe, RED_ZONE, Root};
use crate::error::Result;
use crate::report::Claim;
use crate::tree::{AtomicOp, Scope};
use rustc_hash::FxHashMap;
use std::ops::Range;

/// What is kept for each running block, besides its order.
#[derive(Default)]
pub(super) struct BlockState {
    pub number: u64,
    scratch: Range<u64>,
    /// Its shared allocations, and then its dynamic shared memory.
    shared: Box<[ShadowRegion]>,
    /// The last probe that each thread passed.
    pub last_probes: Box<[u32]>,
    /// Each warp's live lanes at the last barrier.
    pub lived: Vec<u32>,
}

pub(super) struct CheckerState<'a> {
    pub map: &'a Map,
    probes: &'a [Probe],
    heap: &'a AllocationTable,
    dynamic_shared: Range<u64>,
    pub races: RaceDetector<'a>,
    pub livelock: LivelockDetector,
    /// The slices, and then the allocations that raw pointers have reached.
    global: Box<[ShadowRegion]>,
    pub block: BlockState,
    parked: FxHashMap<u64, (BlockState, BlockOrder)>,
    /// Takes the accesses that must not happen.
    sink: ZeroedMemory,
}

/// A [`Hook`](crate::compiler::abi::scheduler::Hook).
///
/// # Safety
/// `state` is the launch's [`CheckerState`], to which no reference is live.
pub(super) unsafe extern "C" fn hook(
    state: *mut (),
    probe: u32,
    thread: u32,
    address: u64,
    detail: u64,
) -> u64 {
    // SAFETY: the caller's promise.
    let state = unsafe { &mut *(state as *mut CheckerState<'_>) };
    let order = &state.races.order;
    let stamp = Stamp { moment: order.now | probe as u64, thread: order.block.first_thread | thread };
    state.block.last_probes[thread as usize] = probe;
    match &state.probes[probe as usize].event {
        Event::Access(access) if state.access(access, stamp, address, detail) => return address,
        &Event::Fence(ordering, scope) => {
            state.races.order.fence(stamp.thread, scope, acquires(ordering), releases(ordering));
        }
        Event::Warp(_) => state.races.log.add_once(FindingKind::Lanes, stamp, |_| {
            let action =
                format!("reads lane {detail}, which has returned, does not exist or is not in the mask");
            ("shuffle from an inactive lane".to_owned(), action)
        }),
        _ => {}
    }
    state.sink.start() as u64
}

impl<'a> CheckerState<'a> {
    pub fn new(
        launch: &'a GridLaunch<'a>,
        map: &'a Map,
        heap: &'a AllocationTable,
        slice_names: &'a [String],
        claim: &'a Claim,
        span: u32,
    ) -> Result<Self> {
        let word = |offset: usize| {
            launch.params[offset..].first_chunk().map_or(0, |&bytes| u64::from_ne_bytes(bytes))
        };
        let global = map.slices.iter().enumerate().map(|(index, slice)| {
            let start = word(slice.offset);
            let len = word(slice.offset + 8);
            heap.region(
                RegionName::Slice { index, stride: slice.stride },
                start..start + len * slice.stride,
                slice.writable,
            )
        });
        let accesses = || map.probes.iter().filter_map(Probe::access);
        let (bytes, align) = accesses().fold((1, 1), |(bytes, align), Access { extent, .. }| {
            (extent.bytes.max(bytes), extent.align.max(align))
        });
        let races = RaceDetector {
            order: HappensBefore::new(span),
            log: Log::new(map, slice_names, claim, span),
            has_progressed: true,
            has_block_atomics: accesses().any(is_block_atomic),
        };
        Ok(Self {
            map,
            probes: &map.probes,
            heap,
            dynamic_shared: launch.dynamic_shared(),
            races,
            livelock: LivelockDetector::default(),
            global: global.collect(),
            block: BlockState { number: u64::MAX, ..BlockState::default() },
            parked: FxHashMap::default(),
            sink: ZeroedMemory::new(bytes, align)?,
        })
    }

    pub fn start(&mut self, block: &RunningBlock) {
        let start = block.scratch.start() as u64;
        let span = self.races.order.span;
        let names = (0..self.map.shared.len()).map(RegionName::Shared).chain([RegionName::DynamicShared]);
        let places = self.map.shared.iter().chain([&self.dynamic_shared]);
        let region = |(name, at): (RegionName, &Range<u64>)| {
            ShadowRegion::new(name, start + at.start..start + at.end, true, None)
        };
        let state = BlockState {
            number: block.number,
            scratch: start..start + self.dynamic_shared.start - RED_ZONE,
            shared: names.zip(places).map(region).collect(),
            last_probes: vec![0; span as usize].into(),
            lived: block.warps.iter().map(|warp| warp.live).collect(),
        };
        self.parked.insert(block.number, (state, BlockOrder::new(block.number as u32 * span)));
        self.races.has_progressed = true;
    }

    pub fn resume(&mut self, number: u64) {
        if let Some((block, order)) = self.parked.remove(&number) {
            let last = (
                std::mem::replace(&mut self.block, block),
                std::mem::replace(&mut self.races.order.block, order),
            );
            self.parked.insert(last.0.number, last);
        }
    }

    pub fn finish(&mut self, number: u64) {
        self.parked.remove(&number);
        if self.block.number == number {
            self.block = BlockState { number: u64::MAX, ..BlockState::default() };
        }
        self.races.has_progressed = true;
    }

    pub fn update_heap(&self) {
        self.global.iter().for_each(|region| self.heap.update(region));
    }

    /// Returns whether the access may go ahead.
    #[inline(always)]
    fn access(&mut self, access: &Access, stamp: Stamp, address: u64, detail: u64) -> bool {
        let bytes = access.extent.bytes;
        let region = match access.root {
            Root::Slice(index) => &mut self.global[index as usize],
            Root::Shared(index) => &mut self.block.shared[index as usize],
            Root::DynamicShared => &mut self.block.shared[self.map.shared.len()],
            Root::Private(size) => return self.private(access, stamp, address, detail..size),
            Root::Unknown => return self.unknown(access, stamp, address, detail),
        };
        let is_inside = address >= region.start
            && bytes <= region.bytes
            && address - region.start <= region.bytes - bytes;
        let mut writes = match access.kind {
            AccessKind::Read | AccessKind::Copy => false,
            AccessKind::Write => true,
            AccessKind::Atomic(atomic) => !matches!(atomic.op, AtomicOp::Load),
        };
        if !is_inside || address & (access.extent.align - 1) != 0 || writes && !region.is_writable {
            self.races
                .log
                .bad_address(stamp, |log| bad_address_headline(log, region, access, address, is_inside));
            return false;
        }
        if let AccessKind::Atomic(atomic) = access.kind {
            // SAFETY: the bytes lie in a region, which outlasts the block.
            let held = unsafe { self.livelock.before_atomic(address, bytes) };
            writes &= !matches!(atomic.op, AtomicOp::CompareExchange) || held == detail;
            // The host may be about to write it.
            self.races.has_progressed |= matches!(atomic.scope, Scope::System);
        }
        if region.is_watched {
            self.races.access(region, (address - region.start) as usize, access, stamp, writes);
        }
        true
    }

    /// `room` runs from the access's offset to the end of the value that it should lie in.
    fn private(&mut self, access: &Access, stamp: Stamp, address: u64, room: Range<u64>) -> bool {
        let is_inside = room.start <= room.end && access.extent.bytes <= room.end - room.start;
        if is_inside && address & (access.extent.align - 1) == 0 {
            return true;
        }
        let problem = if is_inside { "misaligned access" } else { "access out of bounds" };
        let headline =
            |_: &Log<'_>| format!("{problem}: byte {} of a value of {} bytes", room.start as i64, room.end);
        self.races.log.bad_address(stamp, headline);
        false
    }

    /// An access whose root the compiler could not tell.
    fn unknown(&mut self, access: &Access, stamp: Stamp, address: u64, detail: u64) -> bool {
        let root = match nearest(&self.block.shared, address, RED_ZONE) {
            Some(index) => Root::Shared(index),
            None if self.block.scratch.contains(&address) => {
                return self.private(
                    access,
                    stamp,
                    address,
                    address - self.block.scratch.start..self.block.scratch.end - self.block.scratch.start,
                );
            }
            None => match nearest(&self.global, address, 0).or_else(|| self.reach(address)) {
                Some(index) => Root::Slice(index),
                None => {
                    let headline = |_: &Log<'_>| {
                        "access out of bounds: the address lies in no memory of the launch".to_owned()
                    };
                    self.races.log.bad_address(stamp, headline);
                    return false;
                }
            },
        };
        self.access(&Access { root, ..*access }, stamp, address, detail)
    }

    /// Adds the allocation that holds the address, unless a slice shows what part of it the launch may use.
    fn reach(&mut self, address: u64) -> Option<u32> {
        let allocation = self.heap.allocation_around(address)?;
        if self.global.iter().any(|region| allocation.contains(&region.start)) {
            return None;
        }
        let region = self.heap.region(RegionName::Allocation, allocation, true);
        self.global = std::mem::take(&mut self.global).into_iter().chain([region]).collect();
        Some(self.global.len() as u32 - 1)
    }
}

/// The region that holds the address, or has it within `margin` bytes of an end.
fn nearest(regions: &[ShadowRegion], address: u64, margin: u64) -> Option<u32> {
    let mut index = 0;
    while index < regions.len() {
        let ShadowRegion { start, bytes, .. } = regions[index];
        if bytes > 0 && address >= start - margin && address < start + bytes + margin {
            return Some(index as u32);
        }
        index += 1;
    }
    None
}

fn bad_address_headline(
    log: &Log<'_>,
    region: &ShadowRegion,
    access: &Access,
    address: u64,
    is_inside: bool,
) -> String {
    let place = log.place_in(region, address);
    let align = access.extent.align;
    match address % align {
        _ if !is_inside => format!("access out of bounds: {place}"),
        0 => format!("write to memory that the kernel may only read: {place}"),
        past => format!("misaligned access, {past} past a multiple of {align}: {place}"),
    }
}
