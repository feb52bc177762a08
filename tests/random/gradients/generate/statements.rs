//! Assignments, control flow and stores.

use terrane::prelude::*;

use super::{Generator, Level, Parameters};
use crate::code::{Code, Variable};
use crate::library::{LOCAL_LEN, blend, scatter, tame, tree};

const DEEPEST: usize = 3;

impl<F: Float> Generator<'_, F> {
    pub(super) fn declare(&mut self, value: &Code<F>) -> (Variable<F>, Code<()>) {
        let v = self.variable("v");
        self.scope.floats.push(v.code());
        self.scope.variables.push(v.clone());
        let declaration = code!(let mut #v = #value;);
        (v, declaration)
    }

    /// From one to `most` statements. A variable must be in scope.
    pub(super) fn statements(&mut self, most: usize) -> Code<()> {
        (0..self.rng.usize(1..=most)).map(|_| self.statement()).collect()
    }

    fn statement(&mut self) -> Code<()> {
        let Parameters { y, s, n, .. } = self.parameters;
        let scope = self.scope.clone();
        let may_nest = scope.depth < DEEPEST && !self.one_in(DEEPEST - scope.depth + 1);
        let v = self.pick(&scope.variables);
        let value = self.bounded();
        let index = self.integer(Level::Thread);
        let condition = self.condition(Level::Thread);
        // Branches and loops mostly keep the threads together that are so now.
        let level = self.pick(&[scope.level, scope.level, Level::Warp, Level::Thread]);
        let level = if level < scope.level { scope.level } else { level };
        match (self.rng.u8(..32), &scope.own, scope.arrays.last()) {
            (0..3 | 25..27, ..) if may_nest => {
                let condition = self.branch_condition(level);
                let [then, otherwise] = [2, 1].map(|most| self.nested(level, |inner| inner.statements(most)));
                match self.rng.bool() {
                    true => code!(if #condition { #then; }),
                    false => code!(if #condition { #then; } else { #otherwise; }),
                }
            }
            (3..9 | 27, ..) if may_nest => {
                let count = self.integer(level);
                let most = self.rng.usize(1..=5);
                let end = if self.one_in(3) { code!(#most) } else { code!(#count % (#most + 2)) };
                self.repeat(level, &end, 2, |inner, _| inner.statements(2))
            }
            (9, ..) if may_nest => self.closure(&v, &value),
            (10, ..) if scope.may_return => code!(if #condition && #index % 2 == 0 { return; }),
            (11, Some(own), _) if scope.may_return => code!(if #condition && #own < #n {
                #y[#own] = #v;
                return;
            }),
            (12, Some(own), _) => code!(if #own < #n { #y[#own] = #value; }),
            (13, Some(_), _) => code!(atomic::add(&mut #s[#index % #s.len()], #value / 8.cast());),
            (14, Some(_), _) => code!(scatter(#s, #index, #value / 8.cast());),
            (15..17, _, Some(array)) => code!(#array[#index % LOCAL_LEN] = #value;),
            (17, _, Some(array)) => code!(#array[#index % LOCAL_LEN] *= F::ONE + tame(#v);),
            (18, _, Some(array)) => code!(tree(&mut #array, #value, #index % 3);),
            (19..25, ..) if scope.level == Level::Block && scope.tile.is_some() && self.rng.bool() => {
                self.block_exchange(&v, &value)
            }
            (19..25, ..) if scope.level <= Level::Warp => self.warp_exchange(&v, &value),
            _ => self.assignment(&v, &value),
        }
    }

    fn assignment(&mut self, v: &Variable<F>, value: &Code<F>) -> Code<()> {
        let other = self.scope.variables[0].clone();
        let leaf = self.leaf();
        match self.rng.u8(..10) {
            0..3 => code!(#v += #value;),
            3..6 => code!(#v *= F::ONE + tame(#leaf);),
            6 => code!((#v, #other) = (#other, #value);),
            7 => code!({
                let value = #value;
                let before = blend(&mut #v, value);
                #other += tame(before);
            }),
            8 => code!(#v = #v * tame(#leaf) + #value;),
            _ => code!(#v = #value;),
        }
    }

    /// A condition for a statement, which may be a vote.
    fn branch_condition(&mut self, level: Level) -> Code<bool> {
        let vote = self.condition(Level::Thread);
        match (level, self.one_in(4)) {
            (Level::Block, true) => code!(sync_threads_count(#vote) % 2 == 0),
            (Level::Warp, true) => code!(warp::any(#vote)),
            _ => self.condition(level),
        }
    }

    /// A loop over counters below `end`. The greater `rarity` is, the more often it is a plain one.
    pub(super) fn repeat(
        &mut self,
        level: Level,
        end: &Code<usize>,
        rarity: usize,
        body: impl FnOnce(&mut Self, &Variable<usize>) -> Code<()>,
    ) -> Code<()> {
        let j = self.variable("j");
        let (body, [skips, ends], last) = self.nested(level, |inner| {
            inner.scope.integers.push((level, j.code()));
            let body = body(inner, &j);
            let exits = [(); 2].map(|()| inner.one_in(2 * rarity).then(|| inner.branch_condition(level)));
            let has_exit = exits.iter().any(Option::is_some);
            let last = has_exit.then(|| inner.statement()).into_iter().collect::<Code<()>>();
            (body, exits.map(|exit| exit.unwrap_or_else(|| code!(false))), last)
        });
        // `break` and `continue` must stand in the quote of their loop.
        macro_rules! rounds {
            ([$($header:tt)*] $($start:tt)*) => {
                code!($($header)* { $($start)* #body; if #skips { continue; } if #ends { break; } #last; })
            };
        }
        let step = self.integer(level);
        match self.rng.usize(..4 * rarity) {
            0 => rounds!([for #j in (0..#end).rev()]),
            1 => rounds!([for #j in (0..#end).step_by(#step % 3 + 1)]),
            2 => rounds!([for #j in 1..#end]),
            3 => rounds!([let mut next = 0; while next < #end] let #j = next; next += 1;),
            _ => rounds!([for #j in 0..#end]),
        }
    }

    /// A closure that changes what it captures, and is called twice.
    fn closure(&mut self, v: &Variable<F>, value: &Code<F>) -> Code<()> {
        let parameter = self.variable("p");
        let (body, result) = self.nested(self.scope.level, |inner| {
            inner.scope.may_return = false;
            inner.scope.floats.push(parameter.code());
            (inner.statements(1), inner.bounded())
        });
        code!({
            let first = #value;
            let mut call = |#parameter: F| { #body; #result };
            let second = call(first);
            let third = call(second);
            #v += third;
        })
    }
}
