//! Blocks that run at once and reach each other's shared memory, for sm_90 and later.
//!
//! [`Grid::cluster`](crate::Grid::cluster) sets their number. Without it, each block is a cluster of one.

use terrane_macros::in_launch;

/// This block's place in its cluster.
#[in_launch("a cluster")]
pub fn rank() -> usize {
    let rank: u32;
    ptx!("mov.u32 {}, %cluster_ctarank;", out(rank), options(pure, sm_90));
    rank as usize
}

/// The number of blocks in a cluster.
#[in_launch("a cluster")]
pub fn size() -> usize {
    let size: u32;
    ptx!("mov.u32 {}, %cluster_nctarank;", out(size), options(pure, sm_90));
    size as usize
}

/// Waits until each thread of the cluster has got here or returned. What they wrote before is then visible.
#[in_launch("a cluster")]
pub fn sync() {
    ptx!("barrier.cluster.arrive;", "barrier.cluster.wait;", options(sm_90));
}
