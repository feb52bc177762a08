//! Runs a grid's blocks on rayon's threads.

use crate::compiler::HostCode;
use crate::compiler::abi::BlockContext;
use crate::error::{Error, ErrorKind, Result};
use rayon::{ThreadPool, ThreadPoolBuilder};
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};
use std::sync::{Arc, OnceLock, PoisonError, RwLock};

/// A worker claims blocks in runs, so that this many claims would share the grid out evenly.
const CLAIMS_PER_WORKER: u64 = 32;
const DYNAMIC_SHARED_ALIGN: u64 = 128;

/// Runs the whole grid, and returns when it is done. Fails, having run nothing, for want of memory.
///
/// # Safety
/// `params` is a parameter block for this kernel, whose addresses stay valid during the call.
/// It and the dimensions agree with the variant that the kernel was compiled for.
pub(crate) unsafe fn run(
    code: &HostCode,
    params: &[u8],
    blocks: [u32; 3],
    threads: [u32; 3],
    dynamic_shared_bytes: u32,
) -> Result<()> {
    if blocks.contains(&0) || threads.contains(&0) {
        return Ok(());
    }
    let workers = volume(blocks).min(1 + helpers().map_or(0, ThreadPool::current_num_threads) as u64);
    let grid = Grid { code, params, blocks, threads, dynamic_shared_bytes, workers, next: AtomicU64::new(0) };
    let mut scratch = grid.scratch()?;
    let Some(pool) = helpers().filter(|_| workers > 1) else {
        grid.work(&mut scratch);
        return Ok(());
    };
    // A scope would have a caller on a user's pool steal that pool's jobs, under its stream's lock.
    // SAFETY: helpers reach the grid only under the read lock, and it is withdrawn below, before it dies.
    let lent = unsafe { std::mem::transmute::<&Grid<'_>, &'static Grid<'static>>(&grid) };
    let offer = Arc::new(RwLock::new(Some(lent)));
    for _ in 1..workers {
        let offer = Arc::clone(&offer);
        pool.spawn(move || help(&offer));
    }
    grid.work(&mut scratch);
    *offer.write().unwrap_or_else(PoisonError::into_inner) = None;
    Ok(())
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

fn help(offer: &RwLock<Option<&Grid<'_>>>) {
    if let Ok(offer) = offer.try_read()
        && let Some(grid) = *offer
        && let Ok(mut scratch) = grid.scratch()
    {
        grid.work(&mut scratch);
    }
}

/// Made only by [`run`], whose contract it relies on.
struct Grid<'a> {
    code: &'a HostCode,
    params: &'a [u8],
    blocks: [u32; 3],
    threads: [u32; 3],
    dynamic_shared_bytes: u32,
    workers: u64,
    /// The first block that nobody has claimed.
    next: AtomicU64,
}

impl Grid<'_> {
    fn align(&self) -> u64 {
        self.code.scratch_align.max(DYNAMIC_SHARED_ALIGN)
    }

    fn dynamic_shared_offset(&self) -> u64 {
        self.code.scratch_bytes.next_multiple_of(DYNAMIC_SHARED_ALIGN)
    }

    /// Room for one running block, left uninitialised: kernels freeze what they load.
    fn scratch(&self) -> Result<Vec<u8>> {
        let bytes = self.align() + self.dynamic_shared_offset() + u64::from(self.dynamic_shared_bytes);
        let mut scratch = Vec::new();
        scratch.try_reserve_exact(bytes as usize).map_err(|_| {
            Error::new(
                ErrorKind::InvalidInput,
                format!("there is no room for the {bytes} bytes that a block needs"),
            )
        })?;
        Ok(scratch)
    }

    fn work(&self, scratch: &mut Vec<u8>) {
        let start = scratch.as_mut_ptr();
        let scratch = start.wrapping_add(start.align_offset(self.align() as usize));
        let mut context = BlockContext {
            block_idx: [0; 3],
            block_dim: self.threads,
            grid_dim: self.blocks,
            dynamic_shared_bytes: self.dynamic_shared_bytes,
            scratch,
            dynamic_shared: scratch.wrapping_add(self.dynamic_shared_offset() as usize),
            vprintf: crate::report::vprintf,
        };
        let total = volume(self.blocks);
        let run = total.div_ceil(self.workers * CLAIMS_PER_WORKER).min(4096);
        loop {
            let first = self.next.fetch_add(run, Relaxed);
            if first >= total {
                return;
            }
            context.block_idx = self.coordinates(first);
            for _ in first..total.min(first + run) {
                // SAFETY: `run`'s caller vouches for the parameters; the scratch has the size that the code
                // asks for, and is this worker's own.
                unsafe { (self.code.entry)(self.params.as_ptr(), &context) };
                self.advance(&mut context.block_idx);
            }
        }
    }

    fn coordinates(&self, block: u64) -> [u32; 3] {
        let [x, y, _] = self.blocks.map(u64::from);
        [block % x, block / x % y, block / x / y].map(|coordinate| coordinate as u32)
    }

    fn advance(&self, block: &mut [u32; 3]) {
        for (coordinate, limit) in block.iter_mut().zip(self.blocks) {
            *coordinate += 1;
            if *coordinate < limit {
                return;
            }
            *coordinate = 0;
        }
    }
}

fn volume(dimensions: [u32; 3]) -> u64 {
    dimensions.into_iter().map(u64::from).product()
}
