//! Statements in which threads pass values to each other.

use terrane::prelude::*;

use super::{Generator, Level};
use crate::code::{Code, Variable};
use crate::library::{fold_tile, is_live, place_in_block, tame, warp_sum};

impl<F: Float> Generator<'_, F> {
    pub(super) fn warp_exchange(&mut self, v: &Variable<F>, value: &Code<F>) -> Code<()> {
        let width = self.pick(&[2usize, 4, 8, 16, 32]);
        let group = code!(warp::group(#width));
        let condition = self.condition(Level::Thread);
        let level = self.pick(&[Level::Block, Level::Thread]);
        let index = self.integer(level);
        let k = code!(#index % warp::SIZE);
        let lane = code!(warp::lane());
        // A thread whose source is not live shuffles with itself.
        let if_live = |source: Code<usize>, otherwise: &Code<usize>| match self.has_whole_warps {
            true => k.clone(),
            false => code!(if is_live(#source) { #k } else { #otherwise }),
        };
        let source = if_live(k.clone(), &lane);
        let [up, down, bits] = [code!(#lane.wrapping_sub(#k)), code!(#lane + #k), code!(#lane ^ #k)]
            .map(|source| if_live(source, &code!(0)));
        let share = code!(#value / 8.cast());
        let factor = code!(F::ONE + tame(#value) / 8.cast());
        let result = match self.rng.u8(..20) {
            0 | 1 => code!(warp::shuffle(#value, #source)),
            2 => code!(warp::shuffle_up(#value, #up)),
            3 => code!(warp::shuffle_down(#value, #down)),
            4 | 5 => code!(warp::shuffle_xor(#value, #bits)),
            6 => code!(#group.shuffle_up(#value, #up)),
            7 => code!(#group.shuffle_down(#value, #down)),
            8 | 9 => code!(warp::sum(#share)),
            10 => code!(warp_sum(#share)),
            11 => code!(#group.sum(#share)),
            12 => code!(warp::inclusive_sum(#share)),
            13 => code!(#group.exclusive_sum(#share)),
            14 => code!(warp::max(#value)),
            15 => code!(#group.min(#value)),
            16 => code!(#group.reduce(#factor, |a, b| a * b)),
            17 => code!(warp::exclusive_scan(#factor, F::ONE, |a, b| a * b)),
            18 => code!(warp::inclusive_scan((tame(#v), #value), |a, b| (a.0 * b.0, a.1 * b.0 + b.1)).1),
            _ => code!({
                let vote = #condition;
                let voters = warp::ballot(vote);
                if vote { warp::lanes(voters).inclusive_sum(#share) } else { #v }
            }),
        };
        if self.rng.bool() { code!(#v = #result;) } else { code!(#v += tame(#v * #result);) }
    }

    pub(super) fn block_exchange(&mut self, v: &Variable<F>, value: &Code<F>) -> Code<()> {
        let tile = self.scope.tile.clone().expect("the caller has tested for one");
        let index = self.integer(Level::Thread);
        let index = code!(#index % #tile.len());
        let sent = self.variable("sent");
        let write = match self.rng.u8(..8) {
            0 | 1 => code!(atomic::add(&mut #tile[#index], #sent / 8.cast());),
            2 => code!(#tile[place_in_block()] *= F::ONE + tame(#sent);),
            3 => code! {
                #tile[place_in_block()] = #sent / 8.cast();
                sync_threads();
                fold_tile(#tile);
            },
            _ => code!(#tile[place_in_block()] = #sent;),
        };
        let source = self.integer(Level::Thread);
        code! {
            let #sent = #value;
            sync_threads();
            #write;
            sync_threads();
            #v += tame(#tile[#source % #tile.len()]);
        }
    }

    /// Some threads take a slot of shared memory from a counter and fill it, and all add up the slots.
    pub(super) fn shared_slots(&mut self, v: &Variable<F>, threads: usize) -> Code<()> {
        let value = self.bounded();
        let condition = self.condition(Level::Thread);
        code!({
            let slots = shared_slice::<F>(#threads);
            let count = shared::<u32>();
            atomic::store(count, 0);
            sync_threads();
            if #condition {
                slots[atomic::add(count, 1) as usize] = #value;
            }
            sync_threads();
            for slot in 0..*count as usize {
                #v += tame(slots[slot]) / 8.cast();
            }
        })
    }
}
