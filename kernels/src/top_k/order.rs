//! How a team orders its candidates in shared memory.

use terrane::prelude::*;

use super::key::Entry;
use crate::team::Team;

/// Up to this many, comparing each with all takes less time than a sorting network's barriers.
const FEW: usize = 256;

/// Has one of the team's threads call `take` with each rank below `k`, and the entry of that rank among the
/// first `count`. The slice's length is a power of two.
#[device]
pub(super) fn in_order<K: Scalar>(
    team: Team,
    entries: &mut [Entry<K>],
    count: usize,
    k: usize,
    mut take: impl FnMut(usize, Entry<K>),
) {
    if entries.len() <= FEW {
        let entries = &entries[..count];
        for own in (team.member()..count).step_by(team.threads) {
            let entry = entries[own];
            let rank = entries.iter().filter(|other| other.beats(entry)).count();
            if rank < k {
                take(rank, entry);
            }
        }
        return;
    }
    let padded = &mut entries[..count.next_power_of_two()];
    for place in (count + team.member()..padded.len()).step_by(team.threads) {
        padded[place] = Entry::padding();
    }
    team.sync();
    bitonic_sort(team, padded);
    for rank in (team.member()..k).step_by(team.threads) {
        take(rank, padded[rank]);
    }
}

/// Batcher's network, into descending order.
#[device]
fn bitonic_sort<K: Scalar>(team: Team, entries: &mut [Entry<K>]) {
    for level in 0..entries.len().ilog2() {
        let run = 2usize << level;
        for step in (0..level + 1).rev() {
            let gap = 1usize << step;
            for pair in (team.member()..entries.len() / 2).step_by(team.threads) {
                let low = 2 * pair - (pair & (gap - 1));
                let descends = low & run == 0;
                if entries[low + gap].beats(entries[low]) == descends {
                    entries.swap(low, low + gap);
                }
            }
            team.sync();
        }
    }
}
