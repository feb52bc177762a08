//! Runs a grid's blocks on rayon's threads.

use super::block::{RunningBlock, ZeroedMemory};
use super::findings::{self, Finding};
use super::scheduler::BlockScheduler;
use crate::backend::Shape;
use crate::compiler::HostCode;
use crate::compiler::abi::BlockContext;
use crate::compiler::abi::scheduler::RED_ZONE;
use crate::error::Result;
use crate::report::{Claim, Sites};
use crate::sync::{exclusive, lock};
use rayon_core::{ThreadPool, ThreadPoolBuilder};
use std::ops::Range;
use std::ptr::null_mut;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};
use std::sync::{Arc, Mutex, OnceLock, PoisonError, RwLock};

/// A worker claims blocks in runs, so that this many claims would share the grid out evenly.
const CLAIMS_PER_WORKER: u64 = 32;
const DYNAMIC_SHARED_ALIGN: u64 = crate::compiler::abi::MOST_DYNAMIC_SHARED_ALIGN;
/// What [`GridLaunch::next`] becomes when no block is to run any further.
const ABANDONED: u64 = 1 << 63;

pub(super) struct GridLaunch<'a> {
    pub code: &'a HostCode,
    pub sites: &'a Sites,
    pub params: &'a [u8],
    pub shape: Shape,
    pub workers: u64,
    /// The first block that nobody has claimed.
    next: AtomicU64,
    deadlock: Mutex<Option<Finding>>,
}

impl<'a> GridLaunch<'a> {
    /// A launch for one worker.
    ///
    /// # Safety
    /// `params` is a parameter block for this kernel, whose addresses stay valid as long as the launch.
    /// It and the shape agree with the variant that the kernel was compiled for.
    pub unsafe fn new(code: &'a HostCode, sites: &'a Sites, params: &'a [u8], shape: Shape) -> Self {
        Self { code, sites, params, shape, workers: 1, next: AtomicU64::new(0), deadlock: Mutex::new(None) }
    }

    /// Runs the whole grid, and returns when it is done. Fails for want of memory.
    pub fn run(mut self) -> Result<()> {
        // SAFETY: the launch starts now, on this thread.
        let claim = unsafe { Claim::new(self.params) };
        // Blocks that meet must all have one worker.
        let meets = self.code.block.map.as_ref().is_some_and(|map| map.has_grid_barrier);
        match (self.blocks() > 1 && !meets).then(helpers).flatten() {
            Some(pool) => {
                self.workers = self.blocks().min(1 + pool.current_num_threads() as u64);
                self.share(pool)?;
            }
            None => self.work()?,
        }
        if let Some(deadlock) = exclusive(&mut self.deadlock).take().filter(|_| !claim.has_faulted()) {
            claim.fail(self.sites, |_| findings::error(&self, vec![deadlock], None));
        }
        Ok(())
    }

    fn share(&self, pool: &ThreadPool) -> Result<()> {
        // A scope would have a caller on a user's pool steal that pool's jobs, under its stream's lock.
        // SAFETY: helpers reach the launch only under the read lock, and it is withdrawn below, before it dies.
        let lent = unsafe { std::mem::transmute::<&GridLaunch<'_>, &'static GridLaunch<'static>>(self) };
        let shared = Arc::new((RwLock::new(Some(lent)), Mutex::new(Ok(()))));
        for _ in 1..self.workers {
            let shared = Arc::clone(&shared);
            pool.spawn(move || {
                if let Ok(offer) = shared.0.try_read()
                    && let Some(Err(error)) = offer.map(GridLaunch::work)
                {
                    *lock(&shared.1) = Err(error);
                }
            });
        }
        let outcome = self.work();
        *shared.0.write().unwrap_or_else(PoisonError::into_inner) = None;
        outcome.and(lock(&shared.1).clone())
    }

    fn work(&self) -> Result<()> {
        let Some(map) = &self.code.block.map else { return self.run_whole_blocks() };
        let stuck = |blocks: &[RunningBlock]| {
            lock(&self.deadlock).get_or_insert_with(|| findings::deadlock(map, blocks));
            self.abandon();
        };
        BlockScheduler::new(self, &()).and_then(|mut all| all.work(stuck)).inspect_err(|_| self.abandon())
    }

    fn run_whole_blocks(&self) -> Result<()> {
        let (_scratch, mut context) = self.context()?;
        let run = self.blocks().div_ceil(self.workers * CLAIMS_PER_WORKER).min(4096);
        while let Some(Range { mut start, end }) = self.claim(run) {
            context.block_idx = self.coordinates(start);
            while start < end {
                if self.code.block.takes_rows {
                    context.blocks = (self.shape.blocks[0] - context.block_idx[0]).min((end - start) as u32);
                }
                // SAFETY: `new`'s caller vouches for the parameters; the scratch has the size that the code
                // asks for, and is this worker's own.
                unsafe { (self.code.entry)(self.params.as_ptr(), &context) };
                start += u64::from(context.blocks);
                context.block_idx[0] += context.blocks;
                if context.block_idx[0] == self.shape.blocks[0] {
                    context.block_idx = self.coordinates(start);
                }
            }
        }
        Ok(())
    }

    /// The next blocks in order, up to `count` of them.
    pub fn claim(&self, count: u64) -> Option<Range<u64>> {
        let first = self.next.fetch_add(count, Relaxed);
        (first < self.blocks()).then(|| first..self.blocks().min(first + count))
    }

    pub fn abandon(&self) {
        self.next.store(ABANDONED, Relaxed);
    }

    pub fn is_abandoned(&self) -> bool {
        self.next.load(Relaxed) >= ABANDONED
    }

    pub fn align(&self) -> u64 {
        self.code.block.scratch_align.max(DYNAMIC_SHARED_ALIGN)
    }

    /// Where dynamic shared memory lies in the scratch memory, which ends with it.
    pub fn dynamic_shared(&self) -> Range<u64> {
        let start = (self.code.block.scratch_bytes + RED_ZONE).next_multiple_of(DYNAMIC_SHARED_ALIGN);
        start..start + u64::from(self.shape.dynamic_shared_bytes)
    }

    /// Room for one running block, and what tells the kernel of it.
    pub fn context(&self) -> Result<(ZeroedMemory, BlockContext)> {
        let scratch = ZeroedMemory::new(self.dynamic_shared().end, self.align())?;
        let context = BlockContext {
            block_idx: [0; 3],
            block_dim: self.shape.threads,
            grid_dim: self.shape.blocks,
            dynamic_shared_bytes: self.shape.dynamic_shared_bytes,
            blocks: 1,
            scratch: scratch.start(),
            dynamic_shared: scratch.start().wrapping_add(self.dynamic_shared().start as usize),
            vprintf: crate::report::printf::record,
            turn: null_mut(),
            hook: None,
            checker: null_mut(),
        };
        Ok((scratch, context))
    }

    pub fn blocks(&self) -> u64 {
        let [x, y, z] = self.shape.blocks;
        u64::from(x) * u64::from(y) * u64::from(z)
    }

    pub fn threads_in_block(&self) -> u32 {
        let [x, y, z] = self.shape.threads;
        x * y * z
    }

    pub fn coordinates(&self, block: u64) -> [u32; 3] {
        coordinates(block, self.shape.blocks)
    }

    pub fn thread_coordinates(&self, thread: u32) -> [u32; 3] {
        coordinates(thread.into(), self.shape.threads)
    }
}

fn coordinates(number: u64, [x, y, _]: [u32; 3]) -> [u32; 3] {
    let x = u64::from(x);
    let y = u64::from(y);
    [(number % x) as u32, (number / x % y) as u32, (number / x / y) as u32]
}

/// The threads that work beside the caller. Without them, the caller runs every block.
fn helpers() -> Option<&'static ThreadPool> {
    static POOL: OnceLock<Option<ThreadPool>> = OnceLock::new();
    let build = || {
        let count = std::thread::available_parallelism().ok()?.get() - 1;
        let builder = ThreadPoolBuilder::new().thread_name(|index| format!("terrane-cpu-{index}"));
        (count > 0).then(|| builder.num_threads(count).build().ok())?
    };
    POOL.get_or_init(build).as_ref()
}
