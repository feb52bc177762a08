//! The attention kernel: FlashAttention's algorithm, on tiles.

use terrane::prelude::*;
use terrane::tile::{self, Element, Factor, LeftOperand, Pipeline, Tile, Tiles, TilesMut, Window};

use super::softmax::Softmax;
use super::work::{Cursor, Item, Options, Work};

/// The keys and the values of one step.
type Step<'a, T, const K: usize, const D: usize> = (Window<'a, T, K, D>, Window<'a, T, K, D>);

/// Blocks take `R` queries and `K` keys at a time, with heads of up to `D` elements.
///
/// If the keys are cut into parts, `out` has each part's results as a head of its own, and `statistics` gets each of
/// its rows' base and total weight, as in [`Softmax`].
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
    let turns = work.turns();
    let item_at = |turn: u32| work.item::<R, K>(options, lengths, turn);
    let queries_of = |item: Item| q.at([item.batch as usize, item.head as usize], [item.top as usize, 0]);
    let mut cursor = Cursor::new(item_at(0));
    let fetch = |_| {
        let step = cursor.next::<K>(turns, item_at);
        (window(&k, options, step), window(&v, options, step))
    };
    let mut store = |item: Item, softmax: &Softmax<R>, results: &Tile<O, R, D>| {
        let batch = [item.batch as usize, (item.head * work.parts + item.part) as usize];
        let top = item.top as usize;
        out.at(batch, [top, 0]).store(results);
        if options.has_parts {
            let first = (batch[0] * out.batches()[1] + batch[1]) * out.rows() + top;
            softmax.for_each_row(|of_row, row| {
                if top + row < out.rows() {
                    statistics[first + row] = of_row;
                }
            });
        }
    };

    if options.query_stages > 0 {
        let fetch_queries = |turn: usize| queries_of(item_at(turn as u32));
        let mut queries = Pipeline::new(options.query_stages, turns as usize, fetch_queries);
        let mut steps = Pipeline::new(options.stages, usize::MAX, fetch);
        #[unroll(1)]
        for turn in 0..turns {
            let item = item_at(turn);
            let mut softmax = Softmax::new(scale, options.has_large_values);
            let results =
                queries.next(|queries| weigh_values(options, work, item, queries, &mut steps, &mut softmax));
            store(item, &softmax, &results.cast());
        }
    } else {
        let mut steps = Pipeline::new(options.stages, usize::MAX, fetch);
        let mut next = item_at(0);
        let mut queries = queries_of(next).load();
        #[unroll(1)]
        for turn in 0..turns {
            let item = next;
            next = item_at((turn + 1).min(turns - 1));
            queries_of(next).prefetch();
            let mut softmax = Softmax::new(scale, options.has_large_values);
            let results = weigh_values(options, work, item, &queries, &mut steps, &mut softmax).cast();
            // After the store, this load would wait for it.
            if turn + 1 < turns {
                queries = queries_of(next).load();
            }
            store(item, &softmax, &results);
        }
    }
}

/// The keys or the values of an item's first step.
#[device]
fn window<'a, T: Element, const K: usize, const D: usize>(
    tiles: &Tiles<'a, T, K, D>,
    options: Options,
    item: Item,
) -> Window<'a, T, K, D> {
    let window = tiles.at([item.batch as usize, item.key_head as usize], [item.first as usize, 0]);
    if options.has_lengths { window.within([item.keys as usize, usize::MAX]) } else { window }
}

/// Takes an item's steps, and gives each query's mean of the values.
#[device]
fn weigh_values<'a, T: Factor<Sum = f32>, const R: usize, const K: usize, const D: usize>(
    options: Options,
    work: Work,
    item: Item,
    queries: impl LeftOperand<T, R, D> + Copy,
    steps: &mut Pipeline<Step<'a, T, K, D>, impl FnMut(usize) -> Step<'a, T, K, D>>,
    softmax: &mut Softmax<R>,
) -> Tile<f32, R, D> {
    let for_halves = size_of::<T>() == 2;
    let mut sums = Tile::<f32, R, D>::splat(0.0);
    #[unroll(1)]
    for step in 0..item.steps {
        steps.next(|(keys, values)| {
            let mut scores = Tile::<f32, R, K>::product(queries, keys.t());
            let first = item.first + step * K as u32;
            if first + K as u32 > work.seen(options, item.keys, item.top) {
                let seen =
                    |row: usize| work.seen(options, item.keys, item.top + row as u32).saturating_sub(first);
                scores = scores.mask(f32::NEG_INFINITY, |row, column| (column as u32) < seen(row));
            }
            // Two warpgroups do best if each has the whole softmax to itself. Four would queue for it, and need only
            // be spread out.
            let weights: Tile<T, R, K> = if R <= 128 {
                tile::in_turns(|| {
                    let exponents = softmax.exponents(scores, &mut sums, for_halves);
                    softmax.weights(&exponents).cast()
                })
            } else {
                let exponents = tile::in_turns(|| softmax.exponents(scores, &mut sums, for_halves));
                softmax.weights(&exponents).cast()
            };
            sums.add_product(&weights, values);
        });
    }
    softmax.normalise(&sums)
}
