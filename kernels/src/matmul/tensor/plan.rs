//! How the product by warpgroups is cut into parts.

use super::super::problem::Shape;
use super::tiles::SIDE;

/// The rows of a block's part.
pub const HEIGHT: usize = 2 * SIDE;

/// The cycles in which a block multiplies 64 terms, for each width. Narrow parts wait for their operands.
const CYCLES: [usize; 4] = [400, 570, 800, 1024];

#[derive(Clone, Copy, Debug, Hash)]
pub struct Plan {
    /// A part's tiles across, from 1 to 4.
    pub width: usize,
    /// The blocks that share their tiles of `b`. It divides the width.
    pub cluster: usize,
}

impl Plan {
    pub const ALL: [Self; 6] = [
        Self::new(4, 2),
        Self::new(4, 1),
        Self::new(3, 1),
        Self::new(2, 2),
        Self::new(2, 1),
        Self::new(1, 1),
    ];

    const fn new(width: usize, cluster: usize) -> Self {
        Self { width, cluster }
    }

    /// The widest parts are the most efficient, but may leave multiprocessors idle in the last round.
    pub fn best(Shape { m, n, .. }: Shape, multiprocessors: usize) -> Self {
        let rounds = |width: usize| (m.div_ceil(HEIGHT) * n.div_ceil(width * SIDE)).div_ceil(multiprocessors);
        let width = (1..=4).rev().min_by_key(|&width| rounds(width) * CYCLES[width - 1]).unwrap_or(1);
        Self::new(width, 1)
    }
}
