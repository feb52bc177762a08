//! How the attention is cut into items, and which block takes which.
//!
//! An *item* is a tile of one head's queries, with a part of its keys. A block takes item after item, so that the next
//! one's tiles are loaded during the last one's steps.

use terrane::prelude::*;

#[derive(Clone, Copy, DeviceType)]
pub struct Work {
    pub items: u32,
    /// Of one sequence, and of all.
    pub heads: u32,
    pub all_heads: u32,
    /// The heads that share their keys.
    pub group: u32,
    pub queries: u32,
    pub keys: u32,
    /// The tiles of each head's queries.
    pub tiles: u32,
    /// The parts of each tile's keys.
    pub parts: u32,
    pub order: Order,
}

/// How the items are dealt to the blocks. Causal ones differ in length.
#[derive(Clone, Copy, PartialEq, DeviceType)]
pub enum Order {
    /// Head after head. Blocks that run together then share their keys in the cache.
    ByHead,
    /// The same, two at a time. A long item lies next to a short one, so all pairs are alike.
    InPairs,
    /// The longest of all heads first, to and fro along the blocks. It is for too few pairs to deal evenly.
    LongestFirst,
}

/// What shapes the kernel's code.
#[derive(Clone, Copy, DeviceType)]
pub struct Options {
    pub is_causal: bool,
    /// Whether each sequence has its own number of keys.
    pub has_lengths: bool,
    /// Whether the keys are cut into parts.
    pub has_parts: bool,
    /// Whether the values' type reaches as far as the sums' does.
    pub has_large_values: bool,
    /// Of the keys and values.
    pub stages: usize,
    /// With none, the queries are held in registers.
    pub query_stages: usize,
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
        let block = block_idx().x as u32;
        let blocks = grid_dim().x as u32;
        let own = |count: u32| count.saturating_sub(block).div_ceil(blocks);
        match self.order {
            Order::ByHead => own(self.items),
            Order::InPairs => own(self.items.div_ceil(2)) + own(self.items / 2),
            Order::LongestFirst => {
                self.items / blocks + u32::from(self.index(self.items / blocks) < self.items)
            }
        }
    }

    /// The index of this block's `turn`th item.
    fn index(self, turn: u32) -> u32 {
        let block = block_idx().x as u32;
        let blocks = grid_dim().x as u32;
        match self.order {
            Order::InPairs => 2 * (turn / 2 * blocks + block) + turn % 2,
            Order::LongestFirst if turn % 2 == 1 => turn * blocks + (blocks - 1 - block),
            _ => turn * blocks + block,
        }
    }

    /// This block's `turn`th item, for tiles of `R` queries and steps of `K` keys.
    pub fn item<const R: usize, const K: usize>(self, options: Options, lengths: &[u32], turn: u32) -> Item {
        let parts = if options.has_parts { self.parts.max(1) } else { 1 };
        let (rest, part) = divide(self.index(turn), parts);
        let is_by_length = self.order == Order::LongestFirst;
        let (outer, inner) = divide(rest, if is_by_length { self.all_heads } else { self.tiles });
        // By head, it is the last tile, the first, the last but one, and so on.
        let alternating =
            if inner.is_multiple_of(2) { self.tiles.wrapping_sub(1 + inner / 2) } else { inner / 2 };
        let tile = if is_by_length { self.tiles - 1 - outer } else { alternating };
        let (batch, head) = divide(if is_by_length { inner } else { outer }, self.heads);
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

/// Goes through the steps of a block's items, ahead of the block itself.
#[derive(Clone, Copy, DeviceType)]
pub struct Cursor {
    turn: u32,
    /// What is left of that turn's item.
    rest: Item,
}

#[device]
impl Cursor {
    pub fn new(first: Item) -> Self {
        Cursor { turn: 0, rest: first }
    }

    /// What is left of an item from the next step on. After the last of `turns` items, it lies past all keys.
    pub fn next<const K: usize>(&mut self, turns: u32, item_at: impl Fn(u32) -> Item) -> Item {
        if self.rest.steps == 0 {
            self.turn += 1;
            let past_the_end = Item { first: 1 << 30, keys: u32::MAX, steps: u32::MAX, ..self.rest };
            self.rest = if self.turn < turns { item_at(self.turn) } else { past_the_end };
        }
        let rest = self.rest;
        self.rest.first += K as u32;
        self.rest.steps -= 1;
        rest
    }
}

/// The quotient and the remainder. No divisor here is zero, and this spares the test.
#[device]
fn divide(dividend: u32, divisor: u32) -> (u32, u32) {
    (dividend / divisor.max(1), dividend % divisor.max(1))
}
