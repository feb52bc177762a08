//! The arguments that a program is run on.

use std::fmt;

use fastrand::Rng;

use crate::interpret;
use crate::program::{Array, Program};

/// The lengths of the [`Array::SLICES`] before they are cut.
const ROOMY: [usize; 4] = [1 << 11, 1 << 12, 1 << 15, 1 << 12];

/// Where 31, 32 and 64 bits wrap.
const FAR: [usize; 7] = [1 << 31, (1 << 31) - 2, (1 << 32) - 2, 1 << 32, 1 << 63, usize::MAX, usize::MAX - 3];

#[derive(Clone)]
pub struct Case {
    /// The first two are at most 5, as they count the rounds of loops.
    pub arguments: [usize; 3],
    /// Decides what the read-only slices hold.
    contents: u64,
    /// Whether the third argument and a few of the sizes are extreme.
    is_wild: bool,
    lengths: [usize; 4],
}

fn number_of(slice: Array) -> usize {
    slice.slice_number().expect("a case has only the slices' lengths")
}

impl Case {
    /// With slices that are long enough for most programs.
    pub fn roomy(rng: &mut Rng, is_wild: bool) -> Self {
        let least = usize::from(!is_wild) * 2;
        let offset = if is_wild { FAR[rng.usize(..FAR.len())] } else { rng.usize(..10) };
        let arguments = [rng.usize(least..=5), rng.usize(least..=5), offset];
        Self { arguments, contents: rng.u64(..), is_wild, lengths: ROOMY }
    }

    pub fn len(&self, slice: Array) -> usize {
        self.lengths[number_of(slice)]
    }

    /// An element of a read-only slice.
    pub fn element(&self, slice: Array, index: usize) -> usize {
        let mut rng = Rng::with_seed(self.contents.wrapping_add(index as u64));
        match rng.u8(..32) {
            _ if slice == Array::Table => rng.usize(..),
            0 if self.is_wild => FAR[rng.usize(..FAR.len())],
            0..16 => rng.usize(..4),
            _ => rng.usize(..40),
        }
    }

    /// This case with each slice as short as it can be, and then with each in turn one element shorter. Those are
    /// the lengths at which a wrong proof shows.
    pub fn cuts(&self, program: &Program) -> Vec<Self> {
        let roomy = interpret::run(program, self);
        let mut snug = Self { lengths: roomy.reached, ..self.clone() };
        for (number, slice) in Array::SLICES.into_iter().enumerate() {
            snug.lengths[number] = snug.shortest(program, slice, roomy.panicked());
        }
        let shorter = Array::SLICES.into_iter().filter_map(|slice| {
            let len = snug.len(slice).checked_sub(1)?;
            Some(snug.with_len(slice, len))
        });
        shorter.chain([snug.clone()]).collect()
    }

    /// A length at which no more than the `allowed` threads panic, and below which more do. It is the present one
    /// unless the program tests the slice's length, so that is tried first, and then bisection.
    fn shortest(&self, program: &Program, slice: Array, allowed: usize) -> usize {
        let suffices = |len| interpret::run(program, &self.with_len(slice, len)).panicked() <= allowed;
        let mut enough = self.len(slice);
        if enough == 0 || !suffices(enough - 1) {
            return enough;
        }
        // Half the length keeps a test of it from always failing, where any length suffices.
        let mut short = enough / 2;
        if suffices(short) {
            return short;
        }
        while short + 1 < enough {
            let middle = short.midpoint(enough);
            if suffices(middle) {
                enough = middle;
            } else {
                short = middle;
            }
        }
        enough
    }

    fn with_len(&self, slice: Array, len: usize) -> Self {
        let mut case = self.clone();
        case.lengths[number_of(slice)] = len;
        case
    }
}

impl fmt::Display for Case {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let [sizes, table, cells, totals] = self.lengths;
        let first: Vec<_> = (0..sizes.min(8)).map(|index| self.element(Array::Sizes, index)).collect();
        write!(f, "arguments {:?}; sizes starts {first:?}; ", self.arguments)?;
        write!(f, "lengths: sizes {sizes}, table {table}, cells {cells}, totals {totals}")
    }
}
