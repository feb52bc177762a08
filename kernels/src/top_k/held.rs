//! The greatest elements of a piece of a row, which a team holds in its registers.
//!
//! The team finds a bound that a little over `k` of the elements beat, gathers those candidates in shared
//! memory, and orders only them. A bound that `k` threads' best elements beat nearly always does, and is cheap
//! to find, as each thread then has one element to test.

use std::array;

use terrane::Result;
use terrane::prelude::*;

use super::key::{Entry, key_of};
use super::order::in_order;
use crate::number::nan_or;
use crate::team::Team;

/// The elements that a thread can hold.
const MOST_SHARE: usize = 16;

/// With this many threads for each of the `k`, few threads have more than one of the greatest.
const THREADS_PER_RESULT: usize = 4;

/// The threads for a piece of a long row, unless `k` asks for more.
const USUAL_THREADS: usize = 256;
const MOST_THREADS: usize = 1024;

const LONGEST_PIECE: i32 = (MOST_THREADS * MOST_SHARE) as i32;

const MOST_SHARED_BYTES: usize = 32 << 10;

/// The greatest `k` that has room for its candidates.
pub(super) const fn most_results<K>() -> usize {
    MOST_SHARED_BYTES / size_of::<Entry<K>>() / 2
}

/// Each row is cut into `pieces` of `len`, of which the first `longer` have one element more.
#[derive(Clone, Copy, DeviceType)]
pub(super) struct Cut {
    pub pieces: usize,
    cols: usize,
    len: usize,
    longer: usize,
    k: usize,
}

impl Cut {
    /// Each of several pieces has several times `k` elements.
    pub fn new(cols: usize, k: usize) -> Self {
        let threads = (THREADS_PER_RESULT * k).next_power_of_two().clamp(USUAL_THREADS, MOST_THREADS);
        let pieces = cols.div_ceil(threads * MOST_SHARE).max(1);
        Self { pieces, cols, len: cols / pieces, longer: cols % pieces, k }
    }

    /// Writes the `k` greatest elements of each piece in order, and their columns. If `origins` is not empty,
    /// it has the column that each element of `x` stands for.
    pub fn select<T: Scalar, K: Scalar>(
        self,
        on: &Stream,
        x: &DeviceSlice<T>,
        origins: &DeviceSlice<usize>,
        values: &mut DeviceSlice<T>,
        indices: &mut DeviceSlice<usize>,
    ) -> Result<()> {
        let places = self.cols.div_ceil(self.pieces).next_power_of_two();
        let wanted = (THREADS_PER_RESULT * self.k).max(places / MOST_SHARE).next_power_of_two();
        let team = Team::of(wanted.clamp(warp::SIZE, MOST_THREADS).min(places));
        let room = (2 * self.k).next_power_of_two().max(warp::SIZE).min(places);
        let plan = Plan { team, share: places / team.threads, room };
        let teams = values.len() / self.k.max(1);
        top_of_pieces::launch::<T, K>(on, team.grid(teams), plan, self, teams, x, origins, values, indices)
    }
}

#[derive(Clone, Copy, DeviceType)]
struct Plan {
    team: Team,
    /// The elements that each thread holds.
    share: usize,
    /// The most candidates, which is a power of two.
    room: usize,
}

#[kernel]
fn top_of_pieces<T: Scalar, K: Scalar>(
    #[comptime] plan: Plan,
    cut: Cut,
    teams: usize,
    x: &[T],
    origins: &[usize],
    values: &mut [T],
    indices: &mut [usize],
) {
    let Plan { team, share, room } = plan;
    let candidates = team.shared_slice::<Entry<K>>(room);
    if team.index() >= teams {
        return;
    }
    let (row, part) = if cut.pieces == 1 {
        (team.index(), 0)
    } else {
        (team.index() / cut.pieces, team.index() % cut.pieces)
    };
    let col = part * cut.len + part.min(cut.longer);
    let start = row * cut.cols + col;
    let piece = &x[start..][..cut.len + usize::from(part < cut.longer)];

    // What lies past the end has the least key, and no lead.
    let own = &piece[team.member().min(piece.len())..];
    let first_lead = piece.len() as i32 - team.member() as i32;
    let entries: [Entry<K>; MOST_SHARE] = array::from_fn(|i| {
        let offset = i * team.threads;
        let element = if i < share && offset < own.len() { own[offset] } else { nan_or(T::MIN) };
        Entry { key: key_of(element), lead: first_lead - offset as i32 }
    });

    let count = gather_candidates(plan, &entries, piece.len(), cut.k, candidates);
    in_order(team, candidates, count, cut.k, |rank, entry| {
        let at = piece.len() - entry.lead as usize;
        values[team.index() * cut.k + rank] = piece[at];
        indices[team.index() * cut.k + rank] =
            if origins.is_empty() { col + at } else { origins[start + at] };
    });
}

/// Writes `k` or more of the greatest of the team's `len` entries, in no order, and gives their number.
#[device]
fn gather_candidates<K: Scalar>(
    plan: Plan,
    entries: &[Entry<K>; MOST_SHARE],
    len: usize,
    k: usize,
    candidates: &mut [Entry<K>],
) -> usize {
    let Plan { team, share, room } = plan;
    let own_above = |bound: Entry<K>| {
        let mut count = 0u32;
        #[unroll]
        for i in 0..share {
            count += u32::from(entries[i].beats(bound));
        }
        count
    };

    let may_overflow = team.threads * share > room;
    let mut bound = Entry::<K>::padding();
    if may_overflow {
        let mut best = entries[0];
        #[unroll]
        for i in 1..share {
            if entries[i].key > best.key {
                best = entries[i];
            }
        }
        bound = bisect(len.min(team.threads), k, |bound| team.count(best.beats(bound)));
    }
    let (mut slot, mut count) = team.exclusive_sum_and_total(own_above(bound));
    if may_overflow && count as usize > room {
        bound = bisect(len, k, |bound| team.reduce(own_above(bound), |a, b| a + b) as usize);
        (slot, count) = team.exclusive_sum_and_total(own_above(bound));
    }

    #[unroll]
    for i in 0..share {
        if entries[i].beats(bound) {
            candidates[slot as usize] = entries[i];
            slot += 1;
        }
    }
    team.sync();
    count as usize
}

/// A bound that `k` of some `len` entries beat, or a few more. It is settled a bit at a time, from the highest.
#[device]
fn bisect<K: Scalar>(len: usize, k: usize, count_above: impl Fn(Entry<K>) -> usize) -> Entry<K> {
    let two = K::ONE + K::ONE;
    let mut bound = Entry::<K>::padding();
    let mut bit = Entry { key: K::MAX / two + K::ONE, lead: 0 };
    let mut count = len;
    while count > k + k / 4 + 3 {
        let trial = Entry { key: bound.key + bit.key, lead: bound.lead + bit.lead };
        let above = count_above(trial);
        if above >= k {
            bound = trial;
            count = above;
        }
        bit =
            Entry { key: bit.key / two, lead: if bit.key == K::ONE { LONGEST_PIECE } else { bit.lead / 2 } };
    }
    bound
}
