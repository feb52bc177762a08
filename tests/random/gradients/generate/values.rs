//! Expressions with no effects.

use terrane::math::{erf, erfc, rsqrt};
use terrane::prelude::*;

use super::{Generator, Level, Parameters};
use crate::code::Code;
use crate::library::{LOCAL_LEN, descend, load, positive, tame};

impl<F: Float> Generator<'_, F> {
    /// Within ±0.7, and never zero, where the data may make a tie.
    pub(super) fn constant(&mut self) -> F {
        (f64::from(2 * self.rng.i32(-35..35) + 1) / 100.0).cast()
    }

    /// A small number on which the threads of the `level` agree.
    pub(super) fn integer(&mut self, level: Level) -> Code<usize> {
        let Parameters { links, n, .. } = self.parameters;
        let mut known = vec![n.code()];
        known.extend(self.scope.integers.iter().filter(|each| each.0 <= level).map(|each| each.1.clone()));
        let a = self.pick(&known);
        let b = &known[known.len() - 1];
        let k = self.rng.usize(1..6);
        match self.rng.u8(..8) {
            0 => code!(#k),
            1 => code!(#a + #b),
            2 => code!(#a * #k + 1),
            3 => code!(#a / #k),
            4 => code!(#links[#a % #links.len()] as usize),
            _ => a,
        }
    }

    pub(super) fn condition(&mut self, level: Level) -> Code<bool> {
        let z = &self.parameters.z;
        let index = self.integer(level);
        let c = self.constant();
        let k = self.rng.usize(2..5);
        match self.rng.u8(..8) {
            0 => code!(#index % #k == 1),
            1 => code!(#index > #k * #k),
            2 => {
                let [a, b] = [(); 2].map(|()| self.condition(level));
                if self.rng.bool() { code!(#a && #b) } else { code!(#a || #b) }
            }
            _ if level < Level::Thread => code!(#z[#index % #z.len()] < #c),
            3 | 4 => {
                let [a, b] = [(); 2].map(|()| self.leaf());
                code!(#a + #c > #b)
            }
            _ => {
                let a = self.leaf();
                code!(#a < #c)
            }
        }
    }

    pub(super) fn leaf(&mut self) -> Code<F> {
        let Parameters { x, z, y, n, .. } = self.parameters;
        let scope = self.scope.clone();
        let slice = self.pick(&[x, x, z]);
        let index = self.integer(Level::Thread);
        let c = self.constant();
        match (self.rng.u8(..16), &scope.own, &scope.tile, scope.arrays.last()) {
            (0..3, Some(_), ..) => code!(#slice[#index % #slice.len()]),
            (3, Some(_), ..) => code!(load(#slice, #index)),
            (4, Some(own), ..) => code!(if #own < #n { #y[#own] } else { #c }),
            (5..8, _, Some(tile), _) => code!(#tile[#index % #tile.len()]),
            (8..11, .., Some(array)) => code!(#array[#index % LOCAL_LEN]),
            _ => self.pick(&scope.floats),
        }
    }

    /// A value that grows slowly or not at all, however often it is fed back.
    pub(super) fn bounded(&mut self) -> Code<F> {
        if self.one_in(3) {
            let [a, b] = [(); 2].map(|()| self.leaf());
            let c = self.constant();
            return code!((#a + #b) * #c);
        }
        let depth = self.rng.usize(1..=2);
        let a = self.float(depth);
        code!(tame(#a))
    }

    pub(super) fn float(&mut self, depth: usize) -> Code<F> {
        if depth == 0 {
            return self.leaf();
        }
        let a = self.float(depth - 1);
        let b = self.leaf();
        let c = self.constant();
        let condition = self.condition(Level::Thread);
        let count = self.integer(Level::Thread);
        match self.rng.u8(..32) {
            0..4 => code!(#a + #b),
            4..6 => code!(#b - #a),
            6..13 => code!(#a * #b),
            13 | 14 => code!(#a / positive(#b)),
            15 => code!(#a.mul_add(#b, #c)),
            16 => code!(-#a * (#count % 3).cast::<F>()),
            17 | 18 => code!(if #condition { #a } else { #b }),
            // The branch that is not taken has no derivative.
            19 => code!(if #b > 0.05.cast() { #b.sqrt() } else { #a }),
            20 => code!(#a.max(#b + #c)),
            21 => code!(#a.min(#c).abs()),
            22 => code!(#a.clamp(#c - F::ONE, #c) + #b % 0.37.cast()),
            23 => code!(descend(#a, #b, #count % 4)),
            24 => code!([#a, #b, #c][#count % 3]),
            _ => self.function(&a, &b),
        }
    }

    /// A maths function, within its domain.
    fn function(&mut self, a: &Code<F>, b: &Code<F>) -> Code<F> {
        let small = code!(tame(#a));
        let large = code!(positive(#a));
        let power = self.rng.i32(-3..4);
        match self.rng.u8(..24) {
            0 => code!(#a.sin()),
            1 => code!(#a.cos()),
            2 => code!(#small.tan()),
            3 => code!(#small.asin() * #small.acos()),
            4 => code!(#a.atan()),
            5 => code!(#b.atan2(#large)),
            6 => code!(#small.exp()),
            7 => code!(#small.exp2() * #small.exp_m1()),
            8 => code!(#large.ln()),
            9 => code!(#large.log2() + #large.log10()),
            10 => code!(#small.ln_1p()),
            11 => code!(#large.log(positive(#b) + F::ONE)),
            12 => code!(#small.sinh() * #small.cosh()),
            13 => code!(#a.tanh()),
            14 => code!(#a.asinh()),
            15 => code!((#large + F::ONE).acosh()),
            16 => code!(#small.atanh()),
            17 => code!(#large.sqrt() + #large.recip()),
            18 => code!(#large.cbrt()),
            19 => code!(rsqrt(#large)),
            20 => code!(#large.hypot(#b)),
            21 => code!(#large.powf(tame(#b))),
            22 => code!((#small - F::ONE).powi(#power)),
            _ => code!(erf(#a) * erfc(#b)),
        }
    }
}
