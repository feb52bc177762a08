//! Counter-based random numbers, from Philox4x32-10. They are not for cryptography.
//!
//! A seed names an endless sequence of each kind, and each element is computed from its index alone. So the
//! results depend neither on the launch nor on the device, and there is no state to store. Sequences of
//! different seeds or kinds are independent, as are those of `f32` and `f64`. Halves are the `f32`s, rounded.
//!
//! [`bits()`], [`uniform()`] and [`normal()`] give one element, in a kernel or on the host. The `fill_`
//! functions write a run of the same elements.
//!
//! ```
//! use terrane::prelude::*;
//! use terrane_kernels::random;
//!
//! let device = Device::open()?;
//! let mut x = device.zeros::<f32>(100)?;
//! random::fill_uniform(&device, &mut x, 7, 0)?;
//! assert_eq!(x.to_vec()?[42], random::uniform::<f32>(7, 42));
//! # Ok::<(), terrane::Error>(())
//! ```

use std::f64::consts::PI;

use terrane::Result;
use terrane::extend::profile_caller;
use terrane::prelude::*;

use crate::check::invalid;

const MULTIPLIERS: [u64; 2] = [0xD251_1F53, 0xCD9E_8D57];
const KEY_STEPS: [u32; 2] = [0x9E37_79B9, 0xBB67_AE85];

// The third word of the counter, which keeps the kinds apart.
const BITS: u32 = 0;
const UNIFORM: u32 = 1;
const NORMAL: u32 = 2;

/// The generator itself: 128 random bits for each counter and key.
#[device]
pub fn philox4x32(counter: [u32; 4], key: [u32; 2]) -> [u32; 4] {
    let (mut words, mut key) = (counter, key);
    #[unroll]
    for _ in 0..10 {
        let (first, second) = (MULTIPLIERS[0] * words[0] as u64, MULTIPLIERS[1] * words[2] as u64);
        words = [
            (second >> 32) as u32 ^ words[1] ^ key[0],
            second as u32,
            (first >> 32) as u32 ^ words[3] ^ key[1],
            first as u32,
        ];
        key = [key[0].wrapping_add(KEY_STEPS[0]), key[1].wrapping_add(KEY_STEPS[1])];
    }
    words
}

/// 32 random bits: word `index % 4` of [`philox4x32()`], with `index / 4` as its counter and `seed` as its
/// key, low words first.
#[device]
pub fn bits(seed: u64, index: usize) -> u32 {
    one_of(bits_pair(seed, index / 2), index)
}

/// A number that is evenly spread over `0.0..1.0`: a multiple of 2^-24 in `f32`, and of 2^-53 in `f64`.
///
/// A half is the `f32` rounded down, so it too is below 1.
#[device]
pub fn uniform<T: Float>(seed: u64, index: usize) -> T {
    one_of(uniform_pair(seed, index / 2), index)
}

/// A normally distributed number with mean 0 and variance 1.
///
/// The host's last bits may differ from a kernel's, since it uses std's logarithm and sine. So may those of a
/// `fast_math` kernel.
#[device]
pub fn normal<T: Float>(seed: u64, index: usize) -> T {
    one_of(normal_pair(seed, index / 2), index)
}

/// Sets each `x[i]` to [`bits(seed, first + i)`](bits()).
#[profile_caller]
pub fn fill_bits(on: &impl AsRef<Stream>, x: &mut DeviceSlice<u32>, seed: u64, first: usize) -> Result<()> {
    fill("fill_bits", on.as_ref(), x, seed, first, &expr!(|seed: u64, pair: usize| bits_pair(seed, pair)))
}

/// Sets each `x[i]` to [`uniform(seed, first + i)`](uniform()).
#[profile_caller]
pub fn fill_uniform<T: Float>(
    on: &impl AsRef<Stream>,
    x: &mut DeviceSlice<T>,
    seed: u64,
    first: usize,
) -> Result<()> {
    let pair = expr!(|seed: u64, pair: usize| uniform_pair::<T>(seed, pair));
    fill("fill_uniform", on.as_ref(), x, seed, first, &pair)
}

/// Sets each `x[i]` to [`normal(seed, first + i)`](normal()).
#[profile_caller]
pub fn fill_normal<T: Float>(
    on: &impl AsRef<Stream>,
    x: &mut DeviceSlice<T>,
    seed: u64,
    first: usize,
) -> Result<()> {
    let pair = expr!(|seed: u64, pair: usize| normal_pair::<T>(seed, pair));
    fill("fill_normal", on.as_ref(), x, seed, first, &pair)
}

#[device]
fn one_of<T: DeviceCopy>([even, odd]: [T; 2], index: usize) -> T {
    if index.is_multiple_of(2) { even } else { odd }
}

/// The bits for two neighbouring elements, as many for each as a `T` has.
#[device]
fn draw<T: Scalar>(seed: u64, kind: u32, pair: usize) -> [u64; 2] {
    let is_double = const { size_of::<T>() == 8 };
    let place = (if is_double { pair } else { pair / 2 }) as u64;
    let counter = [place as u32, (place >> 32) as u32, kind, is_double as u32];
    let [a, b, c, d] = philox4x32(counter, [seed as u32, (seed >> 32) as u32]).map(|word| word as u64);
    if is_double { [b << 32 | a, d << 32 | c] } else { one_of([[a, b], [c, d]], pair) }
}

#[device]
fn bits_pair(seed: u64, pair: usize) -> [u32; 2] {
    draw::<u32>(seed, BITS, pair).map(|bits| bits as u32)
}

/// What [`draw`] gave as a fraction in `0.0..1.0`. The bits that a `T` cannot hold are dropped, not rounded.
#[device]
fn fraction<T: Float>(bits: u64) -> T {
    let kept: T = if const { size_of::<T>() == 8 } { (bits >> 11).cast() } else { (bits as u32 >> 8).cast() };
    kept * (T::EPSILON / 2.cast())
}

#[device]
fn uniform_pair<T: Float>(seed: u64, pair: usize) -> [T; 2] {
    if const { size_of::<T>() == 2 } {
        draw::<f32>(seed, UNIFORM, pair).map(|bits| rounded_down(fraction(bits)))
    } else {
        draw::<T>(seed, UNIFORM, pair).map(|bits| fraction(bits))
    }
}

/// Drops the bits that a half lacks. What is left of a multiple of 2^-24 is exact even as a subnormal `f16`.
#[device]
fn rounded_down<T: Float>(fraction: f32) -> T {
    let last_place = (T::EPSILON.cast::<f32>() / f32::EPSILON) as u32;
    f32::from_bits(fraction.to_bits() & last_place.wrapping_neg()).cast()
}

#[device]
fn normal_pair<T: Float>(seed: u64, pair: usize) -> [T; 2] {
    if const { size_of::<T>() == 2 } {
        box_muller::<f32>(seed, pair).map(|value| value.cast())
    } else {
        box_muller(seed, pair)
    }
}

#[device]
fn box_muller<T: Float>(seed: u64, pair: usize) -> [T; 2] {
    let [near, around] = draw::<T>(seed, NORMAL, pair);
    // All the bits count near zero, which makes the tails. The half keeps the logarithm finite.
    let unit: T = const { 1.0 / (1u128 << (8 * size_of::<T>())) as f64 }.cast();
    let radius = (((near.cast::<T>() + 0.5.cast()) * unit).ln() * (-2).cast()).sqrt();
    let (sin, cos) = ((fraction::<T>(around) - 0.5.cast()) * (2.0 * PI).cast()).sin_cos();
    [radius * cos, radius * sin]
}

fn fill<T: DeviceCopy>(
    function: &str,
    on: &Stream,
    x: &mut DeviceSlice<T>,
    seed: u64,
    first: usize,
    pair: &Expr<fn(u64, usize) -> [T; 2]>,
) -> Result<()> {
    let len = x.len();
    if first.checked_add(len).is_none() {
        return Err(invalid(format!(
            "{function}: {len} elements from index {first} on pass the sequence's end"
        )));
    }
    fill_fours::launch(on, (first % 4 + len).div_ceil(4), first % 4, pair, seed, first / 4, x)
}

/// Each thread makes four elements of the sequence, which are one call of the generator if they have 32 bits.
/// The first four start `skipped` elements before `x`.
#[kernel]
fn fill_fours<T: DeviceCopy>(
    #[comptime] skipped: usize,
    pair: impl Fn(u64, usize) -> [T; 2],
    seed: u64,
    first_four: usize,
    x: &mut [T],
) {
    let (start, four) = (4 * global_idx().x, first_four + global_idx().x);
    let ([a, b], [c, d]) = (pair(seed, four << 1), pair(seed, four << 1 | 1));
    if start >= skipped && start - skipped + 4 <= x.len() {
        return wide::store(x, start - skipped, [a, b, c, d]);
    }
    #[unroll]
    for k in 0..4 {
        if let Some(element) = x.get_mut((start + k).wrapping_sub(skipped)) {
            *element = [a, b, c, d][k];
        }
    }
}
