//! Reductions along a tile's rows and columns.

use terrane_macros::{in_launch, twin};

use super::WARP_ROWS;
use super::block::{at, barrier, column_of, lane, ring, together, unrolled, wait_for_earlier_round, warp};
use super::element::{Element, plus};
use super::registers::Tile;
use super::vectors::{PerColumn, PerRow};
use crate::lang::Scalar;
use crate::lang::simt::{greatest, shuffle_xor};

/// Combines the values of two lanes whose numbers differ in one bit.
#[twin]
fn across<T: Element>(value: T, bit: u32, combine: &impl Fn(T, T) -> T) -> T {
    combine(value, shuffle_xor(u32::MAX, value, bit))
}

#[in_launch("a tile")]
impl<T: Element, const R: usize, const C: usize> Tile<T, R, C> {
    /// Combines each row's elements with an associative and commutative function, in the same order on every device.
    pub fn reduce_rows(&self, combine: impl Fn(T, T) -> T) -> PerRow<T, R> {
        // Even and odd columns go apart, which halves the chain of dependent instructions.
        let mut parts = [*self.own(0), *self.own(1), *self.own(2), *self.own(3)];
        unrolled(C / 2 - 4, |earlier| {
            parts[earlier % 4] = combine(parts[earlier % 4], *self.own(earlier + 4));
        });
        together();
        let of_quad = |even: T, odd: T| across(across(combine(even, odd), 1, &combine), 2, &combine);
        PerRow { upper: of_quad(parts[0], parts[1]), lower: of_quad(parts[2], parts[3]) }
    }

    /// The same for each column. It goes through shared memory, and costs a barrier.
    pub fn reduce_columns(&self, combine: impl Fn(T, T) -> T) -> PerColumn<T, C> {
        let (of_warps, _) = ring(host!(R / WARP_ROWS * C * size_of::<T>()), 1);
        wait_for_earlier_round();
        unrolled(C / 4, |index| {
            let upper = PerColumn::<T, C>::upper_element(index);
            let own = combine(*self.own(upper), *self.own(upper + 2));
            let of_warp = across(across(across(own, 4, &combine), 8, &combine), 16, &combine);
            if lane() < 4 {
                *at(of_warps, warp() * C + column_of(upper)) = of_warp;
            }
        });
        barrier();
        PerColumn::from_fn(|column| {
            (1..R / WARP_ROWS)
                .fold(*at(of_warps, column), |total, warp| combine(total, *at(of_warps, warp * C + column)))
        })
    }
}

#[in_launch("a tile")]
impl<T: Scalar, const R: usize, const C: usize> Tile<T, R, C> {
    /// The sum of each row. Integers wrap.
    pub fn row_sums(&self) -> PerRow<T, R> {
        self.reduce_rows(|a, b| plus(a, b))
    }

    /// The greatest element of each row. NaN is passed over.
    pub fn row_maxima(&self) -> PerRow<T, R> {
        self.reduce_rows(|a, b| greatest(a, b))
    }

    /// The sum of each column. Integers wrap.
    pub fn column_sums(&self) -> PerColumn<T, C> {
        self.reduce_columns(|a, b| plus(a, b))
    }

    /// The greatest element of each column. NaN is passed over.
    pub fn column_maxima(&self) -> PerColumn<T, C> {
        self.reduce_columns(|a, b| greatest(a, b))
    }
}
