//! The softmax of rows that come a tile at a time.
//!
//! Each score becomes a weight relative to its row's *base*, which is one of the row's scores so far. When a much greater
//! score comes, it becomes the base, and what was summed before shrinks.
//!
//! Any base gives the same mean, as sums and total scale alike. But a weight above 1 could make the sum of very large
//! values overflow, so the weights of such a type are all scaled down. It has the range for that, which an `f16` has not.

use terrane::fast::exp2;
use terrane::prelude::*;
use terrane::tile::{PerRow, Tile};

/// Up to here, the rounding of a scaled score changes a weight by less than a half can show.
const MOST_FUSED: f32 = 1024.0;

/// With halves, a weight is at most two to this power times the base's. An `f16` holds that, and few steps go past it.
const MOST_EXPONENT: f32 = 8.0;

#[derive(DeviceType)]
pub struct Softmax<const R: usize> {
    /// What makes a score an exponent of two.
    scale: f32,
    has_large_values: bool,
    /// Minus infinity until the row has seen a key.
    base: PerRow<f32, R>,
    total: PerRow<f32, R>,
}

#[device]
impl<const R: usize> Softmax<R> {
    pub fn new(scale: f32, has_large_values: bool) -> Self {
        Softmax { scale, has_large_values, base: PerRow::splat(f32::NEG_INFINITY), total: PerRow::splat(0.0) }
    }

    /// Gives the binary logarithms of the scores' weights, and shrinks the sums of earlier weights to match.
    /// If they are `for_halves`, it may round a little more.
    pub fn exponents<const K: usize, const D: usize>(
        &mut self,
        mut scores: Tile<f32, R, K>,
        sums: &mut Tile<f32, R, D>,
        for_halves: bool,
    ) -> Tile<f32, R, K> {
        let scale = self.scale;
        let most_exponent = if for_halves { MOST_EXPONENT } else { 0.0 };
        let raised = |old: f32, most: f32| if (most - old) * scale > most_exponent { most } else { old };
        let old_base = self.base;
        self.base = old_base.zip(&scores.row_maxima(), raised);
        // A row that has seen no key yet gets weights of zero, and not NaN.
        let base = self.base.map(|base| if base == f32::NEG_INFINITY { 0.0 } else { base });
        let mut scaled_base = base.map(|base| base * scale);

        // In most steps no base has grown and each may be fused. The branch leaves such a row as it is.
        let growth = old_base.zip(&self.base, |old, new| if new > old { new - old } else { 0.0 });
        let may_fuse = |scaled_base: f32| for_halves && scaled_base.abs() <= MOST_FUSED;
        if warp::any(growth.any_own(|growth| growth > 0.0) | scaled_base.any_own(|base| !may_fuse(base))) {
            let shrink = growth.map(|growth| exp2(-growth * scale));
            self.total = self.total.zip(&shrink, |total, shrink| total * shrink);
            *sums = sums.zip_rows(&shrink, |sum, shrink| sum * shrink);

            let unfused = base.zip(&scaled_base, |base, scaled| if may_fuse(scaled) { 0.0 } else { base });
            scores = scores.zip_rows(&unfused, |score, base| score - base);
            scaled_base = scaled_base.map(|scaled| if may_fuse(scaled) { scaled } else { 0.0 });
        }
        if self.has_large_values {
            scaled_base = scaled_base.map(|scaled| scaled + most_exponent);
        }
        scores.zip_rows(&scaled_base, |score, base| score.mul_add(scale, -base))
    }

    /// Gives the weights, and adds them to each row's total.
    pub fn weights<const K: usize>(&mut self, exponents: &Tile<f32, R, K>) -> Tile<f32, R, K> {
        let weights = exponents.map(exp2);
        self.total = self.total.zip(&weights.row_sums(), |earlier, new| earlier + new);
        weights
    }

    /// Divides weighted sums by the total of their weights.
    pub fn normalise<const D: usize>(&self, sums: &Tile<f32, R, D>) -> Tile<f32, R, D> {
        let inverse = self.total.map(|total| if total == 0.0 { 0.0 } else { total.recip() });
        sums.zip_rows(&inverse, |sum, inverse| sum * inverse)
    }

    /// Has one thread call `visit([base, total], row)` for each row.
    pub fn for_each_row(&self, mut visit: impl FnMut([f32; 2], usize)) {
        let both = self
            .base
            .zip(&self.total, |base, total| u64::from(base.to_bits()) << 32 | u64::from(total.to_bits()));
        both.for_each(|both, row| {
            visit([f32::from_bits((both >> 32) as u32), f32::from_bits(both as u32)], row)
        });
    }
}
