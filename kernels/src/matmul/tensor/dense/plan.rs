//! How the product by warpgroups is cut into parts, by a rough model of the time that each way takes.

use super::HEIGHT;
use super::tiles::SIDE;
use crate::matmul::long::is_long_for_tensor_cores;
use crate::matmul::shape::Shape;

/// The cycles in which a block multiplies 64 terms, for each width, if it never waits for them.
const PRODUCT_CYCLES: [usize; 4] = [320, 570, 800, 1024];
/// The cycles in which the copy engine asks for a tile whose rows each lie in one cache line.
const TILE_CYCLES: usize = 135;
/// What a launch loses by having clusters.
const CLUSTER_CYCLES: usize = 1500;

#[derive(Clone, Copy, Debug, Hash)]
pub struct Plan {
    /// A part's tiles across, from 1 to 4.
    pub width: usize,
    /// The blocks that share their tiles of `b`.
    pub cluster: usize,
}

impl Plan {
    /// The widest come first. Only parts of up to two tiles leave registers for the totals of a long sum.
    pub fn all(shape: Shape) -> impl Iterator<Item = Self> {
        let widest = if is_long_for_tensor_cores::<f32, half::f16>(shape.k) { 2 } else { 4 };
        (1..=widest).rev().flat_map(|width| [1, 2].map(|cluster| Self { width, cluster }))
    }

    /// The widest parts are the most efficient, but may leave multiprocessors idle in the last round. Narrow ones
    /// wait for their tiles, as do all if a factor's rows straddle cache lines. Clusters load fewer.
    pub fn best(shape: Shape, has_whole_lines: [bool; 2], multiprocessors: usize) -> Self {
        let [of_a, of_b] =
            has_whole_lines.map(|is_whole| if is_whole { TILE_CYCLES } else { 2 * TILE_CYCLES });
        let cycles = |&plan: &Self| {
            let [down, across] = plan.parts(shape);
            let rounds = (down * across).div_ceil(plan.clusters(multiprocessors));
            let step = PRODUCT_CYCLES[plan.width - 1].max(2 * of_a + plan.width * of_b / plan.cluster);
            rounds * shape.k.div_ceil(SIDE) * step + (plan.cluster - 1) * CLUSTER_CYCLES
        };
        Self::all(shape).min_by_key(cycles).expect("there are plans")
    }

    /// How many parts of the size that a cluster takes at once lie down and across the product.
    pub fn parts(self, Shape { m, n, .. }: Shape) -> [usize; 2] {
        [m.div_ceil(HEIGHT * self.cluster), n.div_ceil(self.width * SIDE)]
    }

    /// How many run at once.
    pub fn clusters(self, multiprocessors: usize) -> usize {
        (multiprocessors / self.cluster).max(1)
    }
}
