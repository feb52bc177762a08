//! The softmax of rows that come a tile at a time.
//!
//! Each score becomes a weight relative to the greatest score so far. When that grows, what was summed before shrinks.

use terrane::fast::exp2;
use terrane::prelude::*;
use terrane::tile::{PerRow, Tile};

/// Up to here, the rounding of a scaled score changes a weight by less than a half can show.
const MOST_FUSED: f32 = 1024.0;

#[derive(DeviceType)]
pub struct Softmax<const R: usize> {
    /// What makes a score an exponent of two.
    scale: f32,
    most: PerRow<f32, R>,
    total: PerRow<f32, R>,
}

#[device]
impl<const R: usize> Softmax<R> {
    pub fn new(scale: f32) -> Self {
        Softmax { scale, most: PerRow::splat(f32::NEG_INFINITY), total: PerRow::splat(0.0) }
    }

    /// Gives the binary logarithms of the scores' weights, and shrinks the sums of earlier weights to match.
    /// If `may_fuse`, it may round a little more.
    pub fn exponents<const K: usize, const D: usize>(
        &mut self,
        mut scores: Tile<f32, R, K>,
        sums: &mut Tile<f32, R, D>,
        may_fuse: bool,
    ) -> Tile<f32, R, K> {
        let scale = self.scale;
        let most = self.most.zip(&scores.row_maxima(), |old, new| old.max(new));
        // A row that has seen no key yet gets weights of zero, and not NaN.
        let base = most.map(|most| if most == f32::NEG_INFINITY { 0.0 } else { most });
        let shrink = self.most.zip(&base, |old, base| exp2((old - base) * scale));
        self.most = most;

        let mut scaled_base = base.map(|base| base * scale);
        if !may_fuse || warp::any(scaled_base.any_own(|base| base.abs() > MOST_FUSED)) {
            scores = scores.zip_rows(&base, |score, base| score - base);
            scaled_base = scaled_base.map(|_| 0.0);
        }
        self.total = self.total.zip(&shrink, |total, shrink| total * shrink);
        *sums = sums.zip_rows(&shrink, |sum, shrink| sum * shrink);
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

    /// Has one thread call `visit([greatest score, total], row)` for each row.
    pub fn for_each_row(&self, mut visit: impl FnMut([f32; 2], usize)) {
        let both = self
            .most
            .zip(&self.total, |most, total| u64::from(most.to_bits()) << 32 | u64::from(total.to_bits()));
        both.for_each(|both, row| {
            visit([f32::from_bits((both >> 32) as u32), f32::from_bits(both as u32)], row)
        });
    }
}
