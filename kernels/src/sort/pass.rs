//! One pass of the sort, which orders the keys by one digit, and reads and writes each once.
//!
//! A block sorts its tile in shared memory, and writes each digit's run after the same digit's runs of the
//! earlier tiles. It learns their lengths by looking back, with one thread for each digit.

use super::Count;
use super::key::{RADIX, SortKey};
use crate::block;
use crate::scan::chain::take_tile;
use terrane::DynamicShared;
use terrane::prelude::*;

const MOST_ROWS: usize = 40;
const MOST_WINDOW: usize = 16;

/// A tile's shape. Each warp has `rows` rows, with one key for each lane.
#[derive(Clone, Copy, Debug, DeviceType)]
pub(crate) struct Plan {
    pub warps: usize,
    pub rows: usize,
    pub window: usize,
    pub mode: u32,
}

#[device]
impl Plan {
    pub fn tile_len(self) -> usize {
        self.warps * self.rows * warp::SIZE
    }

    /// The dynamic shared memory of [`sort_digit`].
    pub fn shared_bytes<K: DeviceCopy, V: DeviceCopy>(self) -> usize {
        let payload = if is_staged::<V>() { size_of::<V>() } else { size_of::<u16>() };
        self.warps * RADIX * size_of::<u32>() + self.tile_len() * (size_of::<K>() + payload)
    }
}

/// Whether values pass through shared memory with their keys. Larger ones leave only their index there.
#[device]
fn is_staged<V: DeviceCopy>() -> bool {
    size_of::<V>() <= 16 && align_of::<V>() <= 16
}

/// Keys with their values.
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
    pub tickets: &'a mut [C],
    /// For each tile and digit, four times a count, plus a status.
    pub slots: &'a mut [C],
}

/// # Safety
/// `ledger.starts` are those of these keys, the ticket counter is zero, and the slots are as the pass before
/// left them, or zero. All the keys and values are equally many, and there is a block for each tile.
#[kernel(max_registers = 64)]
pub(super) unsafe fn sort_digit<K: SortKey, V: DeviceCopy, C: Count>(
    #[comptime] plan: Plan,
    pass: u32,
    ones: u32,
    from: Source<'_, K, V>,
    to: Sink<'_, K, V>,
    ledger: Ledger<'_, C>,
) {
    let (thread, tile_len) = (thread_idx().x, plan.tile_len());
    let mut memory = DynamicShared::take();
    let counts = memory.slice::<[u32; RADIX]>(plan.warps);
    let sorted_keys = memory.slice::<K>(tile_len);
    let sorted_values = memory.slice::<V>(if is_staged::<V>() { tile_len } else { 0 });
    let origins = memory.slice::<u16>(if is_staged::<V>() { 0 } else { tile_len });
    let offsets = shared::<[C; RADIX]>();

    #[unroll]
    for part in 0..RADIX / warp::SIZE {
        counts[warp::index()][part * warp::SIZE + warp::lane()] = 0;
    }
    let tile = take_tile(&mut ledger.tickets[0]);
    let start = tile * tile_len;
    let len = (from.keys.len() - start).min(tile_len);
    let place = |row: usize| (warp::index() * plan.rows + row) * warp::SIZE + warp::lane();

    // What pads the last tile sorts to its end.
    let mut keys = [K::LAST; MOST_ROWS];
    let source = &from.keys[start..][..len];
    each_below(plan, len, place, |row, index| keys[row] = source[index]);
    #[unroll]
    for row in 0..plan.rows {
        atomic::add(of_digit(&mut counts[warp::index()], keys[row], pass & ones), 1);
    }
    sync_threads();

    // The counts go out before the keys are ranked, so that no tile need wait for them.
    let mut slots = Slots { words: ledger.slots, pass };
    let mut count = 0;
    if thread < RADIX {
        count = counts.iter().map(|of_warp| of_warp[thread]).sum();
        match tile {
            0 => slots.publish(tile, PREFIX, ledger.starts[thread] + count.cast()),
            _ => slots.publish(tile, TOTAL, count.cast()),
        }
    }
    let first = block::exclusive_scan(count, 0u32, |a, b| a + b);
    if thread < RADIX {
        let mut next = first;
        #[unroll]
        for of_warp in counts.iter_mut() {
            next += std::mem::replace(&mut of_warp[thread], next);
        }
    }
    sync_threads();

    let mut find_offset = |offsets: &mut [C; RADIX]| {
        let mut before = ledger.starts[thread];
        if tile > 0 {
            before = slots.before(tile, plan.window);
            slots.publish(tile, PREFIX, before + count.cast());
        }
        // Adding the tile's length keeps it from being negative.
        offsets[thread] = before + (tile_len as u32 - first).cast();
    };
    if plan.mode & 1 != 0 && thread < RADIX {
        find_offset(offsets);
    }

    let values = &from.values[start..][..len];
    let mut ranks = [0; MOST_ROWS];
    #[unroll]
    for row in 0..plan.rows {
        let next = of_digit(&mut counts[warp::index()], keys[row], pass);
        ranks[row] = take_rank(next, keys[row].digit(pass), plan.mode, ones);
        // SAFETY: the ranks count the tile's keys.
        unsafe { *sorted_keys.get_unchecked_mut(ranks[row]) = keys[row] };
    }
    // SAFETY: as above.
    each_below(plan, len, place, |row, index| unsafe {
        if is_staged::<V>() {
            *sorted_values.get_unchecked_mut(ranks[row]) = values[index];
        } else {
            *origins.get_unchecked_mut(ranks[row]) = index as u16;
        }
    });
    if plan.mode & 1 == 0 && thread < RADIX {
        find_offset(offsets);
    }
    sync_threads();

    each_below(
        plan,
        len,
        |row| row * block_dim().x + thread,
        |_, rank| {
            let key = sorted_keys[rank];
            let index: usize = (*of_digit(offsets, key, pass) - (tile_len - rank).cast()).cast();
            // SAFETY: the starts and the ranks count these very keys, so the indices are a permutation.
            unsafe {
                *to.keys.get_unchecked_mut(index) = key;
                *to.values.get_unchecked_mut(index) =
                    if is_staged::<V>() { sorted_values[rank] } else { values[usize::from(origins[rank])] };
            }
        },
    );
}

#[device]
fn of_digit<T: DeviceCopy, K: SortKey>(table: &mut [T; RADIX], key: K, pass: u32) -> &mut T {
    // SAFETY: a digit is below the radix.
    unsafe { table.get_unchecked_mut(key.digit(pass)) }
}

/// Calls `visit` with each row whose place is below `len`, and that place. A whole tile needs no tests.
#[device]
fn each_below(plan: Plan, len: usize, place: impl Fn(usize) -> usize, mut visit: impl FnMut(usize, usize)) {
    if len == plan.tile_len() {
        #[unroll]
        for row in 0..plan.rows {
            visit(row, place(row));
        }
    } else {
        #[unroll]
        for row in 0..plan.rows {
            if place(row) < len {
                visit(row, place(row));
            }
        }
    }
}

/// Gives each lane the next rank for its digit, in the lanes' order.
#[device]
fn take_rank(next: &mut u32, digit: usize, mode: u32, ones: u32) -> usize {
    let (peers, upto_own) = (lanes_with(digit as u32, mode, ones), !(u32::MAX << 1 << warp::lane()));
    let after = *next + (peers & upto_own).count_ones();
    warp::sync();
    if peers & !upto_own == 0 {
        *next = after;
    }
    warp::sync();
    after as usize - 1
}

/// The lanes that have this digit, by a ballot on each bit. A GPU's own `match_any` takes a step for each
/// distinct value.
#[device]
fn lanes_with(digit: u32, mode: u32, ones: u32) -> u32 {
    if terrane::target_sm() == 0 {
        return warp::match_any(digit);
    }
    let alike = |bit: u32| {
        let lanes: u32;
        // SAFETY: the whole warp takes part. LLVM would test each bit twice.
        unsafe {
            ptx!(
                "{{ .reg .pred set; .reg .b32 bit;",
                "and.b32 bit, {digit}, {mask};",
                "setp.ne.u32 set, bit, 0;",
                "vote.sync.ballot.b32 {lanes}, set, 0xffffffff;",
                "@!set mad.lo.s32 {lanes}, {lanes}, {ones}, {ones}; }}",
                lanes = out(lanes), digit = in(digit), mask = const(1u32 << bit), options(nomem),
                ones = in(if mode & 2 == 0 { u32::MAX } else { ones }),
            );
        }
        lanes
    };
    let all_of = |a: u32, b: u32, c: u32| {
        let all: u32;
        // SAFETY: it only computes. The assembler does not join two `and`s here by itself.
        unsafe { ptx!("lop3.b32 {}, {}, {}, {}, 0x80;", out(all), in(a), in(b), in(c), options(pure)) };
        all
    };
    let low = all_of(alike(0), alike(1), alike(2));
    all_of(all_of(low, alike(3), alike(4)), alike(5), alike(6)) & alike(7)
}

/// The slot has the count of its own tile.
const TOTAL: u32 = 1;
/// The slot has the index at which the next tile's keys with this digit start.
const PREFIX: u32 = 2;

/// This thread's digit's slots. Statuses move on by two in each pass, so the prefixes that one pass leaves
/// are empty slots to the next, and nothing need be cleared.
#[derive(DeviceType)]
struct Slots<'a, C> {
    words: &'a mut [C],
    pass: u32,
}

#[device]
impl<C: Count> Slots<'_, C> {
    fn publish(&mut self, tile: usize, status: u32, count: C) {
        let word = count * 4.cast() + ((status + 2 * self.pass) % 4).cast();
        atomic::store(&mut self.words[tile * RADIX + thread_idx().x], word);
    }

    /// Adds up the earlier tiles' slots, back to the nearest prefix. The first tile's is always one.
    fn before(&self, tile: usize, window: usize) -> C {
        let (mut sum, mut nearest) = (C::ZERO, tile as u32 - 1);
        loop {
            let mut words = [C::ZERO; MOST_WINDOW];
            #[unroll]
            for back in 0..window {
                let tile = nearest.saturating_sub(back as u32) as usize;
                // SAFETY: the tile is an earlier one, and each has a slot for each digit.
                words[back] =
                    atomic::load(unsafe { self.words.get_unchecked(tile * RADIX + thread_idx().x) });
            }
            #[unroll]
            for back in 0..window {
                match words[back].cast::<u32>().wrapping_sub(2 * self.pass) % 4 {
                    TOTAL => (sum, nearest) = (sum + words[back] / 4.cast(), nearest - 1),
                    PREFIX => return sum + words[back] / 4.cast(),
                    _ => break,
                }
            }
        }
    }
}
