//! The functions that programs call. None is inlined.
//!
//! The interpreter calls those that only compute, and has a model of each of the others.

use terrane::prelude::*;

/// [`window_sum`] and [`update_run`] take their counts modulo this, and [`add_warp_sums`] its rounds.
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
