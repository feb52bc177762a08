//! The functions that programs call. Each is marked `#[inline(never)]`, or is recursive.
//!
//! The interpreter calls those that only compute, and has a model of each of the others.

use terrane::prelude::*;

/// Counts of rounds and of levels are taken modulo this, so that they are small whatever the data.
pub const COUNT_MODULUS: usize = 4;

/// What [`bounded`] refuses.
pub const BOUND: usize = 1 << 20;

#[device]
#[inline(never)]
pub fn load(slice: &[usize], index: usize) -> usize {
    slice[index]
}

#[device]
#[inline(never)]
pub fn element(slice: &mut [usize], index: usize) -> &mut usize {
    &mut slice[index]
}

#[device]
#[inline(never)]
pub fn store(slice: &mut [usize], index: usize, value: usize) {
    *element(slice, index) = value;
}

#[device]
#[inline(never)]
pub fn atomic_add(slice: &mut [usize], index: usize, value: usize) {
    atomic::add(&mut slice[index], value);
}

#[device]
#[inline(never)]
pub fn atomic_max(slice: &mut [usize], index: usize, value: usize) {
    atomic::max(&mut slice[index], value);
}

#[device]
#[inline(never)]
pub fn atomic_xor(slice: &mut [usize], index: usize, value: usize) {
    atomic::xor(element(slice, index), value);
}

/// Updates a few elements in a row. It takes a closure, so it is inlined, with the call in its loop.
#[device]
#[inline(never)]
pub fn update_run(start: usize, count: usize, mut update: impl FnMut(usize)) {
    for offset in 0..count % COUNT_MODULUS {
        update(start.wrapping_add(offset));
    }
}

#[device]
#[inline(never)]
pub fn window_sum(slice: &[usize], start: usize, count: usize) -> usize {
    let mut sum = 0usize;
    for offset in 0..count % COUNT_MODULUS {
        sum = sum.wrapping_add(slice[start.wrapping_add(offset)]);
    }
    sum
}

/// Depends on every element, and on their order.
#[device]
#[inline(never)]
pub fn digest(slice: &[usize]) -> usize {
    slice.iter().fold(0, |hash: usize, &element| hash.wrapping_mul(31).wrapping_add(element))
}

#[device]
#[inline(never)]
pub fn ramp<const N: usize>(first: usize) -> [usize; N] {
    std::array::from_fn(|index| first.wrapping_add(index))
}

/// The smaller of two numbers, if the first is under [`BOUND`].
#[device]
#[inline(never)]
pub fn bounded(a: usize, b: usize) -> usize {
    assert!(a < BOUND, "{a} is past the bound");
    a.min(b)
}

#[device]
#[inline(never)]
pub fn lane_offset(a: usize, b: usize) -> usize {
    (a ^ b).wrapping_add(warp::lane())
}

/// Uses an array of its own, of more than 1 KiB.
#[device]
#[inline(never)]
pub fn shuffled(a: usize, b: usize) -> usize {
    let mut places = ramp::<150>(0);
    places.swap(a % 150, b % 150);
    places[b % 150] + places[a / 2 % 150]
}

/// The sum over the warp, which its live lanes must ask for together.
#[device]
#[inline(never)]
pub fn warp_sum(value: usize) -> usize {
    warp::sum(value)
}

/// In each round, every lane adds the warp's sum to its value. The live lanes must agree on `rounds`.
#[device]
#[inline(never)]
pub fn add_warp_sums(mut value: usize, rounds: usize) -> usize {
    for _ in 0..rounds % COUNT_MODULUS {
        value = value.wrapping_add(warp_sum(value));
    }
    value
}

/// [`add_warp_sums`] by recursion.
#[device]
pub fn add_warp_sums_recursively(value: usize, rounds: usize) -> usize {
    if rounds.is_multiple_of(COUNT_MODULUS) {
        return value;
    }
    let before = add_warp_sums_recursively(value, rounds - 1);
    before.wrapping_add(warp::sum(before))
}

/// Follows `steps` links from `index`, and gives the sum of the links.
#[device]
pub fn follow(links: &[usize], index: usize, steps: usize) -> usize {
    if steps == 0 {
        return 0;
    }
    let next = links[index];
    follow(links, next, steps - 1).wrapping_add(next)
}

/// With [`odd_step`], a mutual recursion whose depth is at most 12.
#[device]
pub fn even_step(value: usize, depth: usize) -> usize {
    match depth % 13 {
        0 => value % 32,
        left => odd_step(value / 2, left - 1) + left % 2,
    }
}

#[device]
fn odd_step(value: usize, depth: usize) -> usize {
    if depth == 0 { value % 16 } else { even_step(value.wrapping_mul(3), depth - 1) ^ value & 3 }
}

/// A tree of calls, each of which lends an array of its own to its children and reads it afterwards.
#[device]
pub fn tree(parent: &mut [usize], key: usize, depth: usize) -> usize {
    let mut own = ramp::<8>(key);
    let mut sum = 0;
    for child in 0..depth.min(2) {
        if own[child] % 5 == 4 {
            continue;
        }
        sum += tree(&mut own, key / 2 + child, depth - 1);
    }
    parent[key % parent.len()] ^= sum + 1;
    (sum + digest(&own) % 16) % 32
}

/// [`update_run`] by recursion.
#[device]
pub fn update_run_recursively(start: usize, count: usize, update: &mut impl FnMut(usize)) {
    if !count.is_multiple_of(COUNT_MODULUS) {
        update(start);
        update_run_recursively(start.wrapping_add(1), count - 1, update);
    }
}
