//! The product by `wgmma`, for sm_90a.
//!
//! Each multiprocessor has one block, which takes part after part of the product. One thread has the copy engine
//! fill a ring of stages. Two warpgroups multiply them, each for 64 of the part's 128 rows, and store the last
//! part's results while the tensor cores work on the next. The blocks of a cluster take parts that lie one above
//! the other, and take turns to load the tiles of `b` for both.

use terrane::prelude::*;
use terrane::tensor::{self, Barrier, Half, Sums, TensorMap, TensorMapArgs, TensorMapMut, Tile};
use terrane::tensor::{cluster, warpgroup};
use terrane::{DynamicShared, Result};

use super::HEIGHT;
use super::Product;
use super::plan::Plan;
use super::results::{Outbox, Results};
use super::tiles::{self, BAND, PART, SIDE};
use crate::matmul::long::{TENSOR_STRETCH, carry_strips, is_long_for_tensor_cores};
use crate::matmul::shape::{Shape, corner};

/// The warpgroups that multiply. One more loads.
const GROUPS: usize = HEIGHT / SIDE;
const THREADS: usize = (GROUPS + 1) * warpgroup::SIZE;

/// The steps in a stretch.
const STRETCH: u32 = (TENSOR_STRETCH / SIDE) as u32;

/// What shapes the kernel's code, beside its width.
#[derive(Clone, Copy, DeviceType)]
struct Options {
    /// Whether each operand's terms run down its columns.
    transposed: [bool; 2],
    cluster: usize,
    /// Whether the sums go by stretches.
    is_long: bool,
}

/// The work, counted in the parts that a cluster takes at once.
#[derive(Clone, Copy, DeviceType)]
struct Work {
    m: usize,
    n: usize,
    parts: [u32; 2],
    steps: u32,
}

#[derive(Clone, Copy, DeviceType)]
struct Stage<T, const WIDTH: usize> {
    left: [Tile<T>; GROUPS],
    right: [Tile<T>; WIDTH],
}

#[derive(Clone, Copy, DeviceType)]
struct Ring<T, const WIDTH: usize, const STAGES: usize> {
    stages: [Stage<T, WIDTH>; STAGES],
    /// A phase ends when the stage has been loaded.
    full: [Barrier; STAGES],
    /// A phase ends when every warp of the cluster has multiplied the stage.
    free: [Barrier; STAGES],
}

/// Queues the product of matrices whose rows start on multiples of 16 bytes. Those of `c` lie `stride` apart.
pub fn multiply<T: Half>(
    on: &Stream,
    product: &Product<'_, T>,
    plan: Plan,
    c: &mut DeviceSlice<T>,
    stride: usize,
) -> Result<()> {
    // The stages take 192 KiB at most, beside the outboxes' 32.
    let launch = match plan.width {
        1 => launch::<T, 1, 8>,
        2 => launch::<T, 2, 6>,
        3 => launch::<T, 3, 4>,
        _ => launch::<T, 4, 4>,
    };
    launch(on, product, plan, c, stride)
}

fn launch<T: Half, const WIDTH: usize, const STAGES: usize>(
    on: &Stream,
    product: &Product<'_, T>,
    plan: Plan,
    c: &mut DeviceSlice<T>,
    stride: usize,
) -> Result<()> {
    let Shape { m, n, k, transpose_a, transpose_b, .. } = product.shape;
    let (cluster, parts) = (plan.cluster, plan.parts(product.shape));
    let is_long = is_long_for_tensor_cores::<f32, T>(k);
    let options = Options { transposed: [transpose_a, !transpose_b], cluster, is_long };
    let work = Work { m, n, parts: parts.map(|count| count as u32), steps: k.div_ceil(SIDE) as u32 };
    let clusters = plan.clusters(on.device().properties().multiprocessors).min(parts[0] * parts[1]);
    let grid = Grid::new(clusters * cluster, THREADS)
        .cluster(cluster)
        .shared_bytes(size_of::<(Ring<T, WIDTH, STAGES>, [Outbox<T>; GROUPS])>());

    let [a, b] = product.factors.map(|factor| {
        let [rows, cols] = factor.size;
        TensorMapArgs::new(factor.elements, rows, cols, factor.strides.row)
    });
    let c = TensorMapArgs::new_mut(c, m, stride, stride)?;
    // SAFETY: the grid is as the kernel asks, and no side is above `MOST_SIDE`.
    unsafe {
        multiply_by_warpgroups::launch::<T, WIDTH, STAGES>(
            on,
            grid,
            options,
            work,
            a?,
            b?,
            c,
            &product.epilogue,
        )
    }
}

/// # Safety
/// Blocks have [`THREADS`] threads and lie in clusters as the options say. Each side is at most 2^30.
#[kernel(min_blocks = 1, max_threads = THREADS)]
unsafe fn multiply_by_warpgroups<T: Half, const WIDTH: usize, const STAGES: usize>(
    #[comptime] options: Options,
    work: Work,
    a: TensorMap<'_, T>,
    b: TensorMap<'_, T>,
    c: TensorMapMut<'_, T>,
    epilogue: impl Fn(f32, usize, usize) -> f32,
) {
    let mut memory = DynamicShared::take();
    let (outboxes, ring) = (memory.value::<[Outbox<T>; GROUPS]>(), memory.value::<Ring<T, WIDTH, STAGES>>());
    let (thread, group) = (thread_idx().x, warpgroup::index());
    // SAFETY: the barriers are made before the cluster meets. Each role is one whole warpgroup, in which nothing
    // but the epilogue can fault. The registers add up to the block's 168 for each thread. Those who multiply
    // wait for every load, and keep their block alive until the cluster has made its last arrival there.
    unsafe {
        if thread < STAGES {
            ring.full[thread].init(1);
            ring.free[thread].init(4 * GROUPS * options.cluster);
        }
        sync_cluster(options);
        if group < GROUPS {
            warpgroup::take_registers::<232>();
            multiply_parts(ring, &mut outboxes[group], group, options, work, c, &epilogue);
            if options.cluster > 1 {
                cluster::sync();
            }
        } else {
            warpgroup::give_up_registers::<40>();
            if thread == GROUPS * warpgroup::SIZE {
                load_parts(ring, options, work, a, b);
            }
        }
    }
}

#[device]
fn sync_cluster(options: Options) {
    if options.cluster > 1 { cluster::sync() } else { sync_threads() }
}

/// Visits the first row and column of each of this block's parts.
#[device]
fn each_part<const WIDTH: usize>(options: Options, work: Work, mut visit: impl FnMut(usize, usize)) {
    let (size, block) = (options.cluster, block_idx().x);
    let mut index = (block / size) as u32;
    while index < work.parts[0].wrapping_mul(work.parts[1]) {
        let [down, across] = tiles::block_at(index, work.parts, BAND / size as u32);
        visit((down * size + block % size) * HEIGHT, across * WIDTH * SIDE);
        index = index.wrapping_add((grid_dim().x / size) as u32);
    }
}

/// A place in the ring, and how often it has been passed.
#[derive(Clone, Copy, DeviceType)]
struct Turn<const STAGES: usize>(u32);

#[device]
impl<const STAGES: usize> Turn<STAGES> {
    fn stage(self) -> usize {
        (self.0 % STAGES as u32) as usize
    }

    fn phase(self) -> usize {
        (self.0 / STAGES as u32) as usize
    }

    fn next(self) -> Self {
        Turn(self.0.wrapping_add(1) % (2 * STAGES as u32))
    }
}

/// # Safety
/// One thread of each block calls it, while the others are in [`multiply_parts`].
#[device]
unsafe fn load_parts<T: Half, const WIDTH: usize, const STAGES: usize>(
    ring: &mut Ring<T, WIDTH, STAGES>,
    options: Options,
    work: Work,
    a: TensorMap<'_, T>,
    b: TensorMap<'_, T>,
) {
    let (mut turn, rank) = (Turn::<STAGES>(0), block_idx().x % options.cluster);
    each_part::<WIDTH>(options, work, |top, left| {
        #[unroll(1)]
        for step in 0..work.steps as usize {
            let (stage, full) = (&mut ring.stages[turn.stage()], &ring.full[turn.stage()]);
            // SAFETY: the stage is free in every block of the cluster, and each expects all its bytes.
            unsafe {
                ring.free[turn.stage()].wait(turn.phase() + 1);
                full.arrive_expecting(size_of::<Stage<T, WIDTH>>());
                #[unroll]
                for (index, tile) in stage.left.iter_mut().enumerate() {
                    a.load(tile, corner(options.transposed[0], top + index * SIDE, step * SIDE), full);
                }
                #[unroll]
                for (index, tile) in stage.right.iter_mut().enumerate() {
                    let at = corner(options.transposed[1], left + index * SIDE, step * SIDE);
                    if options.cluster == 1 {
                        b.load(tile, at, full);
                    } else if (step + index) % options.cluster == rank {
                        b.multicast(tile, at, full, (1 << options.cluster) - 1);
                    }
                }
            }
            turn = turn.next();
        }
    });
}

/// # Safety
/// The whole of warpgroup `group` calls it, while one thread is in [`load_parts`].
#[device]
unsafe fn multiply_parts<T: Half, const WIDTH: usize, const STAGES: usize>(
    ring: &Ring<T, WIDTH, STAGES>,
    outbox: &mut Outbox<T>,
    group: usize,
    options: Options,
    work: Work,
    mut c: TensorMapMut<'_, T>,
    epilogue: &impl Fn(f32, usize, usize) -> f32,
) {
    let (mut turn, mut results) = (Turn::<STAGES>(0), Results::<T, WIDTH>::none());
    // SAFETY: a stage is read between the end of its loads and its release, and `sums` only after `finish`.
    unsafe {
        each_part::<WIDTH>(options, work, |top, left| {
            // Declared apart, these two make the assembler spill a register in the widest part's loop.
            let (mut sums, mut last) = ([[Sums::ZERO; 4]; WIDTH], turn);
            let mut totals = [[Sums::ZERO; 4]; WIDTH];
            let mut remaining = work.steps;
            loop {
                let steps = if options.is_long { remaining.min(STRETCH) } else { remaining };
                // With a way round this loop, the assembler would run the products one by one.
                #[unroll(1)]
                for step in 0..steps.max(1) {
                    let stage = &ring.stages[turn.stage()];
                    ring.full[turn.stage()].wait(turn.phase());
                    warpgroup::start_product(&mut sums, &stage.left[group], &stage.right, options.transposed);
                    warpgroup::wait::<1>();
                    if step > 0 {
                        release(&ring.free[last.stage()], options);
                    }
                    (last, turn) = (turn, turn.next());
                    if !results.is_empty() {
                        results.store_next(&mut c, outbox);
                    }
                }
                warpgroup::finish(&mut sums);
                release(&ring.free[last.stage()], options);
                if !options.is_long {
                    break;
                }
                carry_strips(&mut totals, &mut sums);
                remaining = remaining.wrapping_sub(steps);
                if remaining == 0 {
                    sums = totals;
                    break;
                }
            }
            results.store_rest(&mut c, outbox);

            let top = top + group * SIDE;
            let own = [top + warp::index() % 4 * PART, left];
            let finish = || tiles::finish::<T, WIDTH>(&sums, own, [0, SIDE], [work.m, work.n], epilogue);
            results.refill(tensor::contain(finish), [top, left]);
        });
        results.store_rest(&mut c, outbox);
    }
    tensor::wait_for_stores::<0>();
}

/// Tells each block of the cluster that this warp has done with a stage.
#[device]
unsafe fn release(free: &Barrier, options: Options) {
    let lane = warp::lane();
    if lane < options.cluster {
        // SAFETY: the barrier counts one arrival from each warp of the cluster.
        unsafe { if options.cluster == 1 { free.arrive() } else { free.arrive_in(lane) } }
    }
}

#[test]
fn long_and_short_sums_compile() -> Result<()> {
    let epilogue = crate::matmul::finish::unchanged();
    let target = terrane::Target::sm(90);
    let long = Options { transposed: [false, true], cluster: 2, is_long: true };
    let short = Options { is_long: false, ..long };
    let long = multiply_by_warpgroups::compile::<half::bf16, 2, 6>(target, long, &epilogue)?;
    let short = multiply_by_warpgroups::compile::<half::bf16, 4, 4>(target, short, &epilogue)?;
    // A second copy of the loop would be waste.
    assert_eq!([long, short].map(|code| code.ptx().matches("wgmma.mma_async").count()), [4; 2]);
    Ok(())
}
