//! Which accesses happen before which.
//!
//! One thread runs at a time, so one clock stamps every access. A barrier is then one number: the moment
//! before which everything in its warp, block or grid is in order. Only what releases and acquires pass
//! on takes a vector clock.

use super::vector_clock::VectorClock;
use crate::backend::cpu::block::lanes;
use crate::compiler::abi::scheduler::LANES;
use crate::tree::Scope;
use rustc_hash::FxHashMap;

/// The clock's step. A stamp's lower bits are its probe.
pub(super) const TICK: u64 = 1 << 24;

/// One access. Threads are numbered through the grid, with a power of two for each block.
#[derive(Clone, Copy)]
#[repr(C, packed(4))]
pub(super) struct Stamp {
    pub moment: u64,
    pub thread: u32,
}

impl Stamp {
    pub const NEVER: Self = Self { moment: 0, thread: 0 };
    pub const BEFORE_LAUNCH: Self = Self { moment: 1, thread: 0 };

    pub fn probe(self) -> u32 {
        (self.moment % TICK) as u32
    }
}

/// What has been released at one address.
#[derive(Clone, Default)]
pub(super) struct Released {
    to_device: VectorClock,
    /// What each block, by its first thread, has released at any scope.
    to_block: FxHashMap<u32, VectorClock>,
}

/// The clock that is passed on within the block only, and the one that is passed on across the device.
#[derive(Default)]
struct Scoped {
    block: VectorClock,
    device: VectorClock,
}

/// What a thread knows that the rest of its block may not.
#[derive(Default)]
struct Thread {
    known: VectorClock,
    /// What its last fences released, for later atomics to carry.
    fenced: Scoped,
    /// What its relaxed atomics have read, for a later fence to acquire.
    seen: Scoped,
}

/// The order within one block.
#[derive(Default)]
pub(super) struct BlockOrder {
    pub first_thread: u32,
    barrier: u64,
    warp_syncs: [u64; LANES],
    known: VectorClock,
    threads: FxHashMap<u32, Thread>,
    /// Whether it or any of its threads has acquired anything.
    is_informed: bool,
    has_fenced: bool,
}

impl BlockOrder {
    pub fn new(first_thread: u32) -> Self {
        Self { first_thread, ..Self::default() }
    }
}

pub(super) struct HappensBefore {
    pub now: u64,
    grid_barrier: u64,
    /// The numbers that each block has for its threads.
    pub span: u32,
    /// The block that is running, to which every thread that is passed in belongs.
    pub block: BlockOrder,
}

impl HappensBefore {
    pub fn new(span: u32) -> Self {
        Self { now: TICK, grid_barrier: TICK, span, block: BlockOrder::default() }
    }

    /// Whether an earlier access happens before what `thread` does now.
    #[inline(always)]
    pub fn precedes(&self, earlier: Stamp, thread: u32) -> bool {
        let distance = earlier.thread ^ thread;
        earlier.moment < self.grid_barrier
            || distance == 0
            || distance < self.span && earlier.moment < self.block.barrier
            || distance < LANES as u32 && earlier.moment < self.warp_sync(thread)
            || self.block.is_informed && self.is_known(earlier, thread)
    }

    #[inline(always)]
    fn warp_sync(&self, thread: u32) -> u64 {
        self.block.warp_syncs[(thread ^ self.block.first_thread) as usize / LANES]
    }

    /// The keys of a thread, of its warp and of its block.
    fn keys(&self, thread: u32) -> [u64; 3] {
        let key = |size: u32, level: u64| u64::from(thread / size * size) << 2 | level;
        [key(1, 0), key(LANES as u32, 1), key(self.span, 2)]
    }

    fn is_known(&self, earlier: Stamp, thread: u32) -> bool {
        let keys = self.keys(earlier.thread);
        let covers =
            |known: &VectorClock| !known.is_empty() && keys.iter().any(|&key| earlier.moment < known.of(key));
        covers(&self.block.known) || self.block.threads.get(&thread).is_some_and(|own| covers(&own.known))
    }

    /// Gives a moment after all accesses so far, and not after any later one.
    fn tick(&mut self) -> u64 {
        self.now += TICK;
        self.now
    }

    pub fn on_grid_barrier(&mut self) {
        self.grid_barrier = self.tick();
    }

    pub fn on_barrier(&mut self) {
        self.block.barrier = self.tick();
        for thread in self.block.threads.values_mut() {
            self.block.known.join(&std::mem::take(&mut thread.known));
        }
    }

    /// The lanes of `mask` meet, in the warp that starts at `first`. Those that have exited count too.
    pub fn on_warp_sync(&mut self, first: u32, mask: u32) {
        let now = self.tick();
        let mut common = VectorClock::default();
        if mask == u32::MAX {
            self.block.warp_syncs[(first ^ self.block.first_thread) as usize / LANES] = now;
        } else {
            lanes(mask).for_each(|lane| common.raise(self.keys(first + lane)[0], now));
            self.block.is_informed = true;
        }
        if self.block.is_informed {
            let members = lanes(mask).filter_map(|lane| self.block.threads.get(&(first + lane)));
            members.for_each(|member| common.join(&member.known));
        }
        if !common.is_empty() {
            lanes(mask).for_each(|lane| self.thread(first + lane).known = common.clone());
        }
    }

    fn thread(&mut self, thread: u32) -> &mut Thread {
        self.block.threads.entry(thread).or_default()
    }

    /// All that happens before what `thread` does next.
    fn past(&mut self, thread: u32) -> VectorClock {
        let mut past = self.block.known.clone();
        past.join(&self.thread(thread).known);
        let moments = [self.tick(), self.warp_sync(thread), self.block.barrier];
        for (key, moment) in self.keys(thread).into_iter().zip(moments).filter(|&(_, moment)| moment > 0) {
            past.raise(key, moment);
        }
        past
    }

    pub fn fence(&mut self, thread: u32, scope: Scope, acquires: bool, releases: bool) {
        if acquires {
            let Thread { known, seen, .. } = self.thread(thread);
            known.join(&seen.block);
            if scope != Scope::Block {
                known.join(&seen.device);
            }
            self.block.is_informed |= !known.is_empty();
        }
        if releases {
            self.block.has_fenced = true;
            let past = self.past(thread);
            let fenced = &mut self.thread(thread).fenced;
            if scope == Scope::Block {
                fenced.block = past;
            } else {
                fenced.device = past;
            }
        }
    }

    /// An atomic reads an address at which this was released.
    pub fn receive(&mut self, thread: u32, released: &Released, scope: Scope, acquires: bool) {
        let within_block = released.to_block.get(&self.block.first_thread);
        self.block.is_informed |= acquires;
        let Thread { known, seen, .. } = self.thread(thread);
        if let Some(within_block) = within_block {
            let clock = if acquires { &mut *known } else { &mut seen.block };
            clock.join(within_block);
        }
        if scope != Scope::Block {
            let clock = if acquires { known } else { &mut seen.device };
            clock.join(&released.to_device);
        }
    }

    /// An atomic writes an address, and adds to what was released there.
    pub fn send(&mut self, thread: u32, released: &mut Option<Box<Released>>, scope: Scope, releases: bool) {
        if !releases && !self.block.has_fenced {
            return;
        }
        let (mut near, mut far) = match self.block.threads.get(&thread) {
            Some(Thread { fenced, .. }) => (fenced.block.clone(), fenced.device.clone()),
            None => Default::default(),
        };
        if releases {
            far = self.past(thread);
        }
        near.join(&far);
        if near.is_empty() {
            return;
        }
        let released = released.get_or_insert_default();
        released.to_block.entry(self.block.first_thread).or_default().join(&near);
        if scope != Scope::Block {
            released.to_device.join(&far);
        }
    }
}
