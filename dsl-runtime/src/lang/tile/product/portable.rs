//! The product by multiply-adds, for any device and any factors.

use terrane_macros::twin;

use super::super::block::{address_of, at, column_of, lane, row_of, unrolled};
use super::super::element::{Factor, cast, multiply_add};
use super::super::registers::Tile;
use super::Operand;
use crate::lang::intrinsics::uninit;
use crate::lang::simt::shuffle;

/// The terms in a round of the outer loop. Each lane of a quad holds two of them.
const ROUND: usize = 8;

#[twin]
pub fn add_product<T: Factor, const R: usize, const K: usize, const N: usize>(
    sums: &mut Tile<T::Sum, R, N>,
    left: Operand,
    right: Operand,
) {
    let rows = own_rows::<T, K>(left);
    #[unroll(1)]
    for round in 0..K / ROUND {
        unrolled(N / 4, |index| {
            let upper = index / 2 * 4 + index % 2;
            #[unroll]
            for term in round * ROUND..round * ROUND + ROUND {
                let factor: T::Sum = cast(right.get::<T>(column_of(upper), term));
                *sums.own(upper) = multiply_add(*at(address_of(&rows[0]), term), factor, *sums.own(upper));
                *sums.own(upper + 2) =
                    multiply_add(*at(address_of(&rows[1]), term), factor, *sums.own(upper + 2));
            }
        });
    }
}

/// All the terms of this thread's two rows.
#[twin]
fn own_rows<T: Factor, const K: usize>(left: Operand) -> [[T::Sum; K]; 2] {
    let rows: [[T::Sum; K]; 2] = uninit();
    let keep =
        |half: usize, term: usize, value: T| *at::<T::Sum>(address_of(&rows), half * K + term) = cast(value);
    if left.is_in_registers {
        unrolled(K / ROUND, |round| {
            let own: [T; 4] = *at(left.start, round);
            for source in 0..4 {
                let theirs = shuffle(u32::MAX, own, (lane() / 4 * 4 + source) as u32);
                for element in 0..4 {
                    keep(element / 2, round * ROUND + 2 * source + element % 2, theirs[element]);
                }
            }
        });
    } else {
        for term in 0..K {
            keep(0, term, left.get(row_of(0), term));
            keep(1, term, left.get(row_of(2), term));
        }
    }
    rows
}
