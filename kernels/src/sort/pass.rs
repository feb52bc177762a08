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
    for (rank, &key) in ranks.iter_mut().zip(&keys[..shape.rows]) {
        *rank = take_rank(of_digit(&mut counts[warp::index()], key, pass), key.__digit(pass), ones);
        // SAFETY: the ranks count the tile's keys.
        unsafe { *sorted_keys.get_unchecked_mut(*rank) = key };
    }
    // SAFETY: as above.
    each_below(shape, len, place, |row, index| unsafe {
        match is_staged::<V>() {
            true => *sorted_values.get_unchecked_mut(ranks[row]) = values[index],
            false => *origins.get_unchecked_mut(ranks[row]) = index as u16,
        }
    });
    if thread < RADIX {
        // SAFETY: the caller's promise.
        let before = if tile == 0 { ledger.starts[thread] } else { unsafe { slots.before(tile) } };
        slots.publish(tile, PREFIX, before + count.cast());
        // A graph that another thread replays can change the keys once they are counted. The run must then
        // still lie within the slices.
        let latest: C = (to.keys.len() - count.min(len as u32 - first_rank) as usize).cast();
        let before = if before > latest { latest } else { before };
        // From a rank to its index. Adding the tile's length keeps it from being negative.
        offsets[thread] = before + (tile_len as u32 - first_rank).cast();
    }
    sync_threads();

    let rank = |row: usize| row * block_dim().x + thread;
    each_below(shape, len, rank, |_, rank| {
        let key = sorted_keys[rank];
        let value = if is_staged::<V>() { sorted_values[rank] } else { values[usize::from(origins[rank])] };
        let index: usize = (*of_digit(offsets, key, pass) - (tile_len - rank).cast()).cast();
        // SAFETY: the ranks count this tile's keys, and each digit's run ends within the slices.
        unsafe { (*to.keys.get_unchecked_mut(index), *to.values.get_unchecked_mut(index)) = (key, value) };
    });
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
