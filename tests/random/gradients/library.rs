//! The functions that programs call.

use terrane::prelude::*;

/// The length of a local array.
pub const LOCAL_LEN: usize = 4;

/// A smooth function that stays within ±0.5.
#[device]
pub fn tame<F: Float>(x: F) -> F {
    x / positive(x)
}

/// A smooth function that is at least 1.
#[device]
pub fn positive<F: Float>(x: F) -> F {
    F::ONE + x * x
}

#[device]
pub fn place_in_block() -> usize {
    (thread_idx().z * block_dim().y + thread_idx().y) * block_dim().x + thread_idx().x
}

#[device]
pub fn place_in_grid() -> usize {
    (global_idx().z * global_dim().y + global_idx().y) * global_dim().x + global_idx().x
}

/// Whether a lane exists and has not returned. All the live lanes must ask together.
#[device]
pub fn is_live(lane: usize) -> bool {
    let live = warp::ballot(true);
    lane < warp::SIZE && live >> lane & 1 == 1
}

#[device]
#[inline(never)]
pub fn load<F: Float>(slice: &[F], index: usize) -> F {
    slice[index % slice.len()]
}

#[device]
#[inline(never)]
pub fn scatter<F: Float>(slice: &mut [F], index: usize, value: F) {
    atomic::add(&mut slice[index % slice.len()], value);
}

/// Changes a variable, and gives what it held.
#[device]
#[inline(never)]
pub fn blend<F: Float>(variable: &mut F, value: F) -> F {
    let before = *variable;
    if value < 0.1.cast() {
        *variable = tame(before * value);
    }
    before
}

#[device]
#[inline(never)]
pub fn warp_sum<F: Float>(value: F) -> F {
    warp::sum(value)
}

/// A recursion that needs its arguments after the call.
#[device]
pub fn descend<F: Float>(a: F, b: F, depth: usize) -> F {
    if depth == 0 { b } else { tame(a * descend(b, tame(a + b), depth - 1)) }
}

/// A tree of calls, each of which lends an array of its own to its children and reads it afterwards.
#[device]
pub fn tree<F: Float>(parent: &mut [F; LOCAL_LEN], value: F, depth: usize) {
    let mut own = [value; LOCAL_LEN];
    for &offset in &parent[..depth.min(2)] {
        tree(&mut own, tame(value + offset), depth - 1);
    }
    parent[depth % LOCAL_LEN] += tame(own[0] * own[1]);
}

/// Adds up a block's tile into its first element, by halves.
#[device]
pub fn fold_tile<F: Float>(tile: &mut [F]) {
    let place = place_in_block();
    let mut stride = tile.len().next_power_of_two() / 2;
    while stride > 0 {
        if place < stride && place + stride < tile.len() {
            tile[place] += tile[place + stride];
        }
        sync_threads();
        stride /= 2;
    }
}
