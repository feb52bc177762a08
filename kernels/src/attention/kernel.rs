//! The attention kernel: FlashAttention's algorithm, on tiles.

use terrane::prelude::*;
use terrane::tile::{Element, Factor, Pipeline, Tile, Tiles, TilesMut, Window};

use super::softmax::Softmax;
use super::work::{Item, Options, Work};

/// Blocks take `R` queries and `K` keys at a time, with heads of up to `D` elements.
///
/// If the keys are cut into parts, `out` has each part's results as a head of its own, and `statistics` gets each of
/// its rows' greatest score and total weight.
#[kernel]
#[allow(clippy::too_many_arguments, reason = "they are attention's")]
pub fn attend<T: Factor<Sum = f32>, O: Element, const R: usize, const K: usize, const D: usize>(
    #[comptime] options: Options,
    work: Work,
    scale: f32,
    q: Tiles<'_, T, R, D>,
    k: Tiles<'_, T, K, D>,
    v: Tiles<'_, T, K, D>,
    lengths: &[u32],
    mut out: TilesMut<'_, O, R, D>,
    statistics: &mut [[f32; 2]],
) {
    let item_at = |turn: u32| work.item::<R, K>(options, lengths, work.index(turn));
    let turns = work.turns();
    let mut queries = Pipeline::new(1, turns as usize, |turn| {
        let item = item_at(turn as u32);
        q.at([item.batch as usize, item.head as usize], [item.top as usize, 0])
    });
    let mut in_keys = Cursor { turn: 0, rest: item_at(0) };
    let mut in_values = in_keys;
    let mut keys = Pipeline::new(options.stages, usize::MAX, |_| in_keys.next(&k, options, turns, item_at));
    let mut values =
        Pipeline::new(options.stages, usize::MAX, |_| in_values.next(&v, options, turns, item_at));

    for turn in 0..turns {
        let item = item_at(turn);
        let mut softmax = Softmax::<R>::new(scale);
        let mut sums = Tile::<f32, R, D>::splat(0.0);
        let may_fuse = size_of::<T>() == 2;
        let masked = |scores: Tile<f32, R, K>, step: u32| {
            let first = item.first + step * K as u32;
            if first + K as u32 <= work.seen(options, item.keys, item.top) {
                return scores;
            }
            let seen =
                |row: usize| work.seen(options, item.keys, item.top + row as u32).saturating_sub(first);
            scores.mask(f32::NEG_INFINITY, |row, column| (column as u32) < seen(row))
        };
        if options.q_in_registers {
            let q = queries.next(|q| q.load());
            if options.overlaps {
                let first = keys.next(|k| Tile::product(&q, k.t()));
                let mut weights = softmax.add(masked(first, 0), may_fuse).0.cast::<T>();
                #[unroll(1)]
                for step in 1..item.steps {
                    let (next, shrink) = values.next(|v| {
                        let scores = masked(keys.next(|k| Tile::product(&q, k.t())), step);
                        sums.add_product_while(&weights, v, || softmax.add(scores, may_fuse))
                    });
                    sums = sums.zip_rows(&shrink, |sum, shrink| sum * shrink);
                    weights = next.cast();
                }
                values.next(|v| sums.add_product(&weights, v));
            } else {
                #[unroll(1)]
                for step in 0..item.steps {
                    let scores = masked(keys.next(|k| Tile::product(&q, k.t())), step);
                    let (weights, shrink) = softmax.add(scores, may_fuse);
                    sums = sums.zip_rows(&shrink, |sum, shrink| sum * shrink);
                    let weights = weights.cast::<T>();
                    values.next(|v| sums.add_product(&weights, v));
                }
            }
        } else {
            queries.next(|q| {
                if options.overlaps {
                    let first = keys.next(|k| Tile::product(q, k.t()));
                    let mut weights = softmax.add(masked(first, 0), may_fuse).0.cast::<T>();
                    #[unroll(1)]
                    for step in 1..item.steps {
                        let (next, shrink) = values.next(|v| {
                            let scores = masked(keys.next(|k| Tile::product(q, k.t())), step);
                            sums.add_product_while(&weights, v, || softmax.add(scores, may_fuse))
                        });
                        sums = sums.zip_rows(&shrink, |sum, shrink| sum * shrink);
                        weights = next.cast();
                    }
                    values.next(|v| sums.add_product(&weights, v));
                } else {
                    #[unroll(1)]
                    for step in 0..item.steps {
                        let scores = masked(keys.next(|k| Tile::product(q, k.t())), step);
                        let (weights, shrink) = softmax.add(scores, may_fuse);
                        sums = sums.zip_rows(&shrink, |sum, shrink| sum * shrink);
                        let weights = weights.cast::<T>();
                        values.next(|v| sums.add_product(&weights, v));
                    }
                }
            });
        }
        let results = softmax.normalise(&sums).cast::<O>();
        let head = if options.has_parts { item.head * work.parts + item.part } else { item.head };
        let batch = [item.batch as usize, head as usize];
        out.at(batch, [item.top as usize, 0]).store(&results);
        if options.has_parts {
            let first = (batch[0] * out.batches()[1] + batch[1]) * out.rows() + item.top as usize;
            softmax.for_each_row(|of_row, row| {
                if item.top as usize + row < out.rows() {
                    statistics[first + row] = of_row;
                }
            });
        }
    }
}

/// Goes through the steps of a block's items, ahead of the block itself.
#[derive(Clone, Copy, DeviceType)]
struct Cursor {
    turn: u32,
    /// What is left of that turn's item.
    rest: Item,
}

#[device]
impl Cursor {
    /// The next tile of keys or values. After the last of `turns` items, they are empty.
    fn next<'a, T: Element, const K: usize, const D: usize>(
        &mut self,
        tiles: &Tiles<'a, T, K, D>,
        options: Options,
        turns: u32,
        item_at: impl Fn(u32) -> Item,
    ) -> Window<'a, T, K, D> {
        if self.rest.steps == 0 {
            self.turn += 1;
            let past_the_end = Item { first: 1 << 30, keys: u32::MAX, steps: u32::MAX, ..self.rest };
            self.rest = if self.turn < turns { item_at(self.turn) } else { past_the_end };
        }
        let Item { batch, key_head, first, keys, .. } = self.rest;
        self.rest.first += K as u32;
        self.rest.steps -= 1;
        let window = tiles.at([batch as usize, key_head as usize], [first as usize, 0]);
        if options.has_lengths { window.within([keys as usize, usize::MAX]) } else { window }
    }
}
