//! One pass of the sort, which orders the keys by one digit, and reads and writes each once.
//!
//! A block sorts its tile in shared memory, and writes each digit's run after the same digit's runs of the
//! earlier tiles.

use super::Count;
use super::key::{RADIX, SortKey};
use super::rank::take_rank;
use super::slots::{PREFIX, Slots, TOTAL};
use crate::block;
use crate::tiles::{Shape, prefetch, take_tile};
use terrane::DynamicShared;
use terrane::prelude::*;

/// A lane holds one key of each of its warp's rows in registers.
const MOST_ROWS: usize = 32;

/// Less than a scan prefetches, as scattered writes need L2 too.
const BYTES_AHEAD: usize = 1 << 20;

/// The largest tile of which a multiprocessor holds two. Larger tiles write longer runs.
pub(super) fn shape<K: SortKey, V: DeviceCopy>(device: &Device) -> Shape {
    let fewest_warps = RADIX / warp::SIZE;
    if !device.is_gpu() {
        return Shape { warps: fewest_warps, rows: 4 };
    }
    // The rest is for static shared memory, and the driver's own.
    let room = device.properties().shared_bytes_per_block / 2 - 4096;
    let warps = if room >= 64 << 10 { 16 } else { fewest_warps };
    let shapes = (1..=MOST_ROWS / size_of::<K>().div_ceil(4)).map(|rows| Shape { warps, rows });
    shapes.rev().find(|&shape| shared_bytes::<K, V>(shape) <= room).unwrap_or(Shape { warps, rows: 1 })
}

/// The dynamic shared memory of [`sort_digit`].
pub(super) fn shared_bytes<K: SortKey, V: DeviceCopy>(shape: Shape) -> usize {
    let payload = if is_staged::<V>() { size_of::<V>() } else { size_of::<u16>() };
    shape.warps * RADIX * size_of::<u32>() + shape.places() * (size_of::<K>() + payload)
}

/// Whether values pass through shared memory with their keys. Larger ones leave only their index there.
#[device]
fn is_staged<V: DeviceCopy>() -> bool {
    size_of::<V>() <= 16 && align_of::<V>() <= 16
}

/// Whether they get there in the background, while the keys are ranked.
#[device]
fn is_copied<V: DeviceCopy>() -> bool {
    matches!(size_of::<V>(), 4 | 8 | 16) && align_of::<V>() == size_of::<V>()
}

/// Whether warps write a digit's run at a time, in aligned pieces. Otherwise two warps share many a sector of memory,
/// and a sort with values spends a fifth of its time on that. On a GPU, short runs would leave too many lanes idle.
#[device]
fn may_write_runs<V: DeviceCopy>(shape: Shape) -> bool {
    size_of::<V>() > 0
        && is_staged::<V>()
        && (terrane::target_sm() == 0 || shape.places() >= RADIX * warp::SIZE)
}

/// A digit's keys in a sorted tile.
#[derive(Clone, Copy, DeviceType)]
#[repr(align(4))]
struct Run {
    first_rank: u16,
    len: u16,
}

#[derive(DeviceType, Arguments)]
pub(super) struct Source<'a, K: DeviceCopy, V: DeviceCopy> {
    pub keys: &'a [K],
    pub values: &'a [V],
}

#[derive(DeviceType, Arguments)]
pub(super) struct Sink<'a, K: DeviceCopy, V: DeviceCopy> {
    pub keys: &'a mut [K],
    pub values: &'a mut [V],
}

/// What the blocks of one pass share.
#[derive(DeviceType, Arguments)]
pub(super) struct Ledger<'a, C: DeviceCopy> {
    /// Where each digit's keys start.
    pub starts: &'a [C],
    /// A counter for each pass.
    pub tickets: &'a mut [C],
    pub slots: &'a mut [C],
}

/// `ones` is `u32::MAX`, where no compiler can see it.
///
/// # Safety
/// `ledger.starts` are those of as many keys, this pass's counter is zero, and the slots are as the pass before
/// left them, or zero. All the keys and values are equally many, and each tile has a block and slots.
#[kernel(max_registers = 64)]
pub(super) unsafe fn sort_digit<K: SortKey, V: DeviceCopy, C: Count>(
    #[comptime] shape: Shape,
    pass: u32,
    ones: u32,
    from: Source<'_, K, V>,
    to: Sink<'_, K, V>,
    ledger: Ledger<'_, C>,
) {
    let (thread, tile_len) = (thread_idx().x, shape.places());
    let mut memory = DynamicShared::take();
    let counts = memory.slice::<[u32; RADIX]>(shape.warps);
    let sorted_keys = memory.slice::<K>(tile_len);
    let sorted_values = memory.slice::<V>(if is_staged::<V>() { tile_len } else { 0 });
    let origins = memory.slice::<u16>(if is_staged::<V>() { 0 } else { tile_len });
    let offsets = shared::<[C; RADIX]>();
    let runs = shared_slice::<Run>(if may_write_runs::<V>(shape) { RADIX } else { 0 });

    #[unroll]
    for part in 0..RADIX / warp::SIZE {
        counts[warp::index()][part * warp::SIZE + warp::lane()] = 0;
    }
    let tile = take_tile(&mut ledger.tickets[pass as usize]);
    let start = tile * tile_len;
    let len = (from.keys.len() - start).min(tile_len);
    prefetch(from.keys, start, tile_len, BYTES_AHEAD);
    prefetch(from.values, start, tile_len, BYTES_AHEAD);
    let (source, values) = (&from.keys[start..][..len], &from.values[start..][..len]);
    let place = |row: usize| (warp::index() * shape.rows + row) * warp::SIZE + warp::lane();

    // What pads the last tile sorts to its end.
    let mut keys = [K::__LAST; MOST_ROWS];
    each_below(shape, len, place, |row, index| keys[row] = source[index]);
    #[unroll]
    for &key in &keys[..shape.rows] {
        // If the compiler saw that ranking needs the same digits, it would keep them, and spill.
        atomic::add(of_digit(&mut counts[warp::index()], key, pass & ones), 1);
    }
    sync_threads();

    // The counts go out before the keys are ranked, so that no tile need wait for them.
    let (mut slots, mut count) = (Slots { words: ledger.slots, pass }, 0);
    if thread < RADIX {
        count = counts.iter().map(|of_warp| of_warp[thread]).sum();
        match tile {
            0 => slots.publish(tile, PREFIX, ledger.starts[thread] + count.cast()),
            _ => slots.publish(tile, TOTAL, count.cast()),
        }
    }
    let first_rank = block::exclusive_scan(count, 0u32, |a, b| a + b);
    if thread < RADIX {
        let mut next = first_rank;
        #[unroll]
        for of_warp in counts.iter_mut() {
            next += std::mem::replace(&mut of_warp[thread], next);
        }
    }
    sync_threads();

    let mut ranks = [0; MOST_ROWS];
    #[unroll]
    for (row, &key) in keys[..shape.rows].iter().enumerate() {
        let rank = take_rank(of_digit(&mut counts[warp::index()], key, pass), key.__digit(pass), ones);
        ranks[row] = rank;
        // SAFETY: the ranks count the tile's keys.
        unsafe { *sorted_keys.get_unchecked_mut(rank) = key };
        if is_copied::<V>() && place(row) < len {
            // SAFETY: as above.
            let to = unsafe { sorted_values.get_unchecked_mut(rank) };
            wide::start_copy::<V, 1>(std::slice::from_mut(to), 0, values, place(row));
        }
    }
    if !is_copied::<V>() {
        // SAFETY: as above.
        each_below(shape, len, place, |row, index| unsafe {
            match is_staged::<V>() {
                true => *sorted_values.get_unchecked_mut(ranks[row]) = values[index],
                false => *origins.get_unchecked_mut(ranks[row]) = index as u16,
            }
        });
    }
    if thread < RADIX {
        // SAFETY: the caller's promise.
        let before = if tile == 0 { ledger.starts[thread] } else { unsafe { slots.before(tile) } };
        slots.publish(tile, PREFIX, before + count.cast());
        // A graph that another thread replays can change the keys once they are counted. The run must then
        // still lie within the slices.
        let run_len = count.min(len as u32 - first_rank);
        let latest: C = (to.keys.len() - run_len as usize).cast();
        let before = if before > latest { latest } else { before };
        // From a rank to its index. Adding the tile's length keeps it from being negative.
        offsets[thread] = before + (tile_len as u32 - first_rank).cast();
        if may_write_runs::<V>(shape) {
            runs[thread] = Run { first_rank: first_rank as u16, len: run_len as u16 };
        }
    }
    if is_copied::<V>() {
        wide::commit_copies();
        wide::wait_for_copies::<0>();
    }

    let mut write = |rank: usize, index: usize| {
        // SAFETY: the ranks count this tile's keys, and each digit's run ends within the slices.
        unsafe {
            let value = match is_staged::<V>() {
                true => *sorted_values.get_unchecked(rank),
                false => values[usize::from(origins[rank])],
            };
            *to.keys.get_unchecked_mut(index) = *sorted_keys.get_unchecked(rank);
            *to.values.get_unchecked_mut(index) = value;
        }
    };
    // A long run would be left to one warp, and shares few of its sectors anyway.
    let is_long = count as usize > 3 * tile_len / RADIX;
    if !may_write_runs::<V>(shape) {
        sync_threads();
    } else if !sync_threads_any(is_long) {
        #[unroll(4)]
        for digit in (warp::index()..RADIX).step_by(shape.warps) {
            let run = runs[digit];
            let first: usize = (offsets[digit] - (tile_len - usize::from(run.first_rank)).cast()).cast();
            write_run(run, first, &mut write);
        }
        return;
    }
    let rank = |row: usize| row * block_dim().x + thread;
    each_below(shape, len, rank, |_, rank| {
        write(rank, (*of_digit(offsets, sorted_keys[rank], pass) - (tile_len - rank).cast()).cast());
    });
}

/// Has a warp call `write(rank, index)` for a run whose indices start at `first`. Each lane takes the indices that are
/// its number modulo 32.
#[device]
fn write_run(run: Run, first: usize, write: &mut impl FnMut(usize, usize)) {
    let mut step = (warp::lane() as u32).wrapping_sub((first % warp::SIZE) as u32);
    let mut write_next = || {
        if step < u32::from(run.len) {
            write(usize::from(run.first_rank) + step as usize, first + step as usize);
        }
        step = step.wrapping_add(warp::SIZE as u32);
        step < u32::from(run.len)
    };
    // Most runs end within two rounds, whose loads can then start together.
    write_next();
    let mut has_more = write_next();
    #[unroll(1)]
    while has_more {
        has_more = write_next();
    }
}

#[device]
fn of_digit<T: DeviceCopy, K: SortKey>(table: &mut [T; RADIX], key: K, pass: u32) -> &mut T {
    // SAFETY: a digit is below the radix.
    unsafe { table.get_unchecked_mut(key.__digit(pass)) }
}

/// Calls `visit` with each row whose place is below `len`, and that place. A whole tile needs no tests.
#[device]
fn each_below(shape: Shape, len: usize, place: impl Fn(usize) -> usize, mut visit: impl FnMut(usize, usize)) {
    if len == shape.places() {
        #[unroll]
        for row in 0..shape.rows {
            visit(row, place(row));
        }
    } else {
        #[unroll]
        for row in 0..shape.rows {
            if place(row) < len {
                visit(row, place(row));
            }
        }
    }
}
