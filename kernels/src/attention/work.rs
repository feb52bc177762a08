//! How the attention is cut into items, and which block takes which.
//!
//! An *item* is a tile of one head's queries, with a part of its keys. A block takes item after item, so that the next
//! one's tiles are loaded during the last one's steps. Blocks that run together work on the same few heads, whose keys
//! stay in the cache.

use terrane::prelude::*;

#[derive(Clone, Copy, DeviceType)]
pub struct Work {
    pub items: u32,
    pub heads: u32,
    /// The heads that share their keys.
    pub group: u32,
    pub queries: u32,
    pub keys: u32,
    /// The tiles of each head's queries.
    pub tiles: u32,
    /// The parts of each tile's keys.
    pub parts: u32,
    /// Whether a block takes items two at a time. A long causal item lies next to a short one, so all pairs are alike.
    pub has_pairs: bool,
}

/// What shapes the kernel's code.
#[derive(Clone, Copy, DeviceType)]
pub struct Options {
    pub is_causal: bool,
    /// Whether each sequence has its own number of keys.
    pub has_lengths: bool,
    /// Whether the keys are cut into parts.
    pub has_parts: bool,
    pub stages: usize,
    pub overlaps: bool,
    pub q_in_registers: bool,
}

#[derive(Clone, Copy, DeviceType)]
pub struct Item {
    pub batch: u32,
    pub head: u32,
    pub key_head: u32,
    pub part: u32,
    /// Its first query.
    pub top: u32,
    /// The number of keys of its sequence.
    pub keys: u32,
    /// Its first key, and its steps from there. It has one step even if it sees no key.
    pub first: u32,
    pub steps: u32,
}

#[device]
impl Work {
    /// How many items this block takes.
    pub fn turns(self) -> u32 {
        let own = |count: u32| count.saturating_sub(block_idx().x as u32).div_ceil(grid_dim().x as u32);
        if self.has_pairs { own(self.items.div_ceil(2)) + own(self.items / 2) } else { own(self.items) }
    }

    /// The index of this block's `turn`th item.
    pub fn index(self, turn: u32) -> u32 {
        let block = block_idx().x as u32;
        let blocks = grid_dim().x as u32;
        if self.has_pairs { 2 * (turn / 2 * blocks + block) + turn % 2 } else { turn * blocks + block }
    }

    /// For tiles of `R` queries and steps of `K` keys.
    pub fn item<const R: usize, const K: usize>(self, options: Options, lengths: &[u32], index: u32) -> Item {
        let parts = if options.has_parts { self.parts.max(1) } else { 1 };
        let (rest, part) = divide(index, parts);
        let (rest, place) = divide(rest, self.tiles);
        let (batch, head) = divide(rest, self.heads);
        // The last tile, the first, the last but one, and so on.
        let tile = if place.is_multiple_of(2) { self.tiles - 1 - place / 2 } else { place / 2 };
        let top = tile * R as u32;

        let keys = if options.has_lengths { lengths[batch as usize] } else { self.keys };
        assert!(keys <= self.keys, "attention: a length of {keys} is past the cache's {} rows", self.keys);
        let seen = self.seen(options, keys, top + R as u32 - 1);
        let all_steps = seen.div_ceil(K as u32);
        let most_steps = all_steps.div_ceil(parts).max(1);
        let first_step = part * most_steps;
        let steps = all_steps.saturating_sub(first_step).clamp(1, most_steps);
        Item {
            batch,
            head,
            key_head: divide(head, self.group).0,
            part,
            top,
            keys,
            first: first_step * K as u32,
            steps,
        }
    }

    /// How many of a sequence's keys a query sees.
    pub fn seen(self, options: Options, keys: u32, query: u32) -> u32 {
        if options.is_causal { keys.min((keys + query + 1).saturating_sub(self.queries)) } else { keys }
    }
}

/// The quotient and the remainder. No divisor here is zero, and this spares the test.
#[device]
fn divide(dividend: u32, divisor: u32) -> (u32, u32) {
    (dividend / divisor.max(1), dividend % divisor.max(1))
}
