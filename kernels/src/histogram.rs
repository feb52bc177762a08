//! Counts of the elements in each bin.

use terrane::Result;
use terrane::extend::profile_caller;
use terrane::prelude::*;

const THREADS: usize = 512;

/// A block counts in shared memory if it has no more bins than this.
const MOST_SHARED_BINS: usize = 12_000;

/// The most elements that a block takes, well within what its counters hold.
const MOST_PER_BLOCK: usize = 1 << 30;

/// Sets each `counts[b]` to the number of elements for which `bin` gives `b`.
///
/// A bin past the end of `counts` is a fault. To leave elements out, give them a spare bin.
///
/// ```
/// use terrane::prelude::*;
///
/// let device = Device::open()?;
/// let (x, mut counts) = (device.upload(&[0.1, 0.9, 0.3, 0.4])?, device.zeros(4)?);
/// terrane_kernels::histogram(&device, &x, &mut counts, &expr!(|v: f32| (v * 4.0) as usize))?;
/// assert_eq!(counts.to_vec()?, [1, 2, 0, 1]);
/// # Ok::<(), terrane::Error>(())
/// ```
#[profile_caller]
pub fn histogram<T: DeviceCopy>(
    on: &impl AsRef<Stream>,
    x: &DeviceSlice<T>,
    counts: &mut DeviceSlice<usize>,
    bin: &Expr<fn(T) -> usize>,
) -> Result<()> {
    let (bins, device) = (counts.len(), on.as_ref().device());
    let properties = device.properties();
    let resident = properties.multiprocessors * properties.threads_per_multiprocessor.div_ceil(THREADS);
    let blocks = x.len().div_ceil(16 * THREADS).min(resident).max(x.len().div_ceil(MOST_PER_BLOCK));
    let is_shared = bins <= MOST_SHARED_BINS;
    let grid = Grid::new(blocks, THREADS).shared_bytes(if is_shared { bins * size_of::<u32>() } else { 0 });
    // Clearing `counts` itself would lose them if the launch were then refused.
    let mut fresh = on.as_ref().zeros(bins)?;
    if bins == 0 {
        // A view that is out of bounds is empty too. It is refused here, before an element faults.
        counts.copy_from(on, &fresh)?;
    }
    count_bins::launch(on, grid, is_shared, bin, x, &mut fresh)?;
    counts.copy_from(on, &fresh)
}

#[kernel]
fn count_bins<T: DeviceCopy>(
    #[comptime] is_shared: bool,
    bin: impl Fn(T) -> usize,
    x: &[T],
    counts: &mut [usize],
) {
    let bins = counts.len();
    let checked = |value: T| {
        let bin = bin(value);
        assert!(bin < bins, "histogram: an element is in bin {bin}, but `counts` has {bins} elements");
        bin
    };
    if !is_shared {
        return for_share(x, |value| _ = atomic::add(&mut counts[checked(value)], 1));
    }
    let own = &mut dynamic_shared::<u32>()[..bins];
    for bin in (thread_idx().x..bins).step_by(THREADS) {
        own[bin] = 0;
    }
    sync_threads();
    for_share(x, |value| _ = atomic::add(&mut own[checked(value)], 1));
    sync_threads();
    for bin in (thread_idx().x..bins).step_by(THREADS) {
        if own[bin] != 0 {
            atomic::add(&mut counts[bin], own[bin] as usize);
        }
    }
}

/// Visits this thread's share of the elements.
#[device]
fn for_share<T: DeviceCopy>(x: &[T], mut visit: impl FnMut(T)) {
    for eight in (global_idx().x..x.len() / 8).step_by(global_dim().x) {
        let values: [T; 8] = wide::load(x, 8 * eight);
        #[unroll]
        for value in values {
            visit(value);
        }
    }
    if let Some(&value) = x.get(x.len() / 8 * 8 + global_idx().x) {
        visit(value);
    }
}
