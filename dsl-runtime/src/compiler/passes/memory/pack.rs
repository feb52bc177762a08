//! Packs allocations whose live ranges do not overlap into the same memory, by first fit.

use crate::compiler::analysis::LiveRange;
use crate::compiler::ir::Extent;

#[derive(Clone, Copy)]
pub(super) struct Item {
    pub extent: Extent,
    pub range: LiveRange,
}

/// A piece of memory, and the index and offset of each item in it.
pub(super) struct Arena {
    pub extent: Extent,
    pub members: Vec<(usize, u64)>,
}

/// Items that share no byte get different arenas, so that LLVM can still tell them apart.
pub(super) fn pack(items: &[Item]) -> Vec<Arena> {
    let offsets = first_fit(items);
    let mut by_offset: Vec<usize> = (0..items.len()).collect();
    by_offset.sort_by_key(|&index| offsets[index]);
    let mut arenas = Vec::new();
    let mut members = Vec::new();
    let mut end = 0;
    for index in by_offset {
        if offsets[index] >= end && !members.is_empty() {
            arenas.push(arena(items, std::mem::take(&mut members), end));
        }
        members.push((index, offsets[index]));
        end = end.max(offsets[index].saturating_add(items[index].extent.bytes));
    }
    if !members.is_empty() {
        arenas.push(arena(items, members, end));
    }
    arenas
}

/// Gives each item the lowest offset that is free when its range starts.
fn first_fit(items: &[Item]) -> Vec<u64> {
    let mut by_start: Vec<usize> = (0..items.len()).collect();
    by_start.sort_by_key(|&index| (items[index].range.start, std::cmp::Reverse(items[index].range.end)));
    let mut offsets = vec![0u64; items.len()];
    // In the order of their offsets.
    let mut live: Vec<usize> = Vec::new();
    for index in by_start {
        let Item { extent, range } = items[index];
        live.retain(|&other| items[other].range.end >= range.start);
        let mut offset = 0u64;
        let mut live_before = 0;
        for &other in &live {
            if offset.saturating_add(extent.bytes) <= offsets[other] {
                break;
            }
            let end = offsets[other].saturating_add(items[other].extent.bytes);
            offset = end.checked_next_multiple_of(extent.align).unwrap_or(u64::MAX);
            live_before += 1;
        }
        offsets[index] = offset;
        live.insert(live_before, index);
    }
    offsets
}

/// The arena for some items, which are in the order of their offsets and end at `end`.
fn arena(items: &[Item], mut members: Vec<(usize, u64)>, end: u64) -> Arena {
    let align = members.iter().map(|&(index, _)| items[index].extent.align).fold(1, u64::max);
    let start = members[0].1 / align * align;
    let own_bytes = members.iter().map(|&(index, _)| items[index].extent.bytes).fold(0, u64::max);
    for (_, offset) in &mut members {
        *offset -= start;
    }
    Arena { extent: Extent { bytes: own_bytes.max(end - start), align }, members }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn items_that_live_together_never_overlap() {
        let mut random = fastrand::Rng::with_seed(1);
        for _ in 0..500 {
            let mut item = || {
                let start = random.u32(..20);
                let range = LiveRange { start, end: start + random.u32(..6) };
                Item { extent: Extent { bytes: random.u64(1..100), align: 1 << random.u32(..5) }, range }
            };
            let items: Vec<_> = (0..12).map(|_| item()).collect();
            let arenas = pack(&items);
            assert_eq!(arenas.iter().map(|arena| arena.members.len()).sum::<usize>(), items.len());
            for Arena { extent, members } in arenas {
                for &(a, at) in &members {
                    let Extent { bytes, align } = items[a].extent;
                    assert!(at % align == 0 && extent.align % align == 0 && at + bytes <= extent.bytes);
                    for &(b, other_at) in members.iter().filter(|&&(b, _)| b != a) {
                        let is_over = items[a].range.end < items[b].range.start;
                        let is_to_come = items[b].range.end < items[a].range.start;
                        let is_apart = at + bytes <= other_at || other_at + items[b].extent.bytes <= at;
                        assert!(is_over || is_to_come || is_apart);
                    }
                }
            }
        }
    }
}
