//! Arithmetic that LLVM writes with intrinsics, odd widths and vectors.

use std::hint::black_box;

macro_rules! integers {
    ($($name:ident: $ty:ty;)*) => {$(
        pub fn $name(a: u64, b: u64) -> u64 {
            let wide = |x: u64| (u128::from(x.swap_bytes()) << 64 | u128::from(x)) as $ty;
            let (x, y) = (wide(a), wide(b));
            let results = [
                x.saturating_add(y), x.saturating_sub(y), x.saturating_mul(y), x.checked_mul(y).unwrap_or(1),
                x.checked_div(y).unwrap_or(2), x.checked_rem_euclid(y).unwrap_or(3), x.min(y), x.max(y),
                x.abs_diff(y) as $ty, x.rotate_left(b as u32), x.rotate_right(3), x.wrapping_shl(b as u32),
                x.wrapping_shr(b as u32), x.swap_bytes(), x.reverse_bits(), x.count_ones() as $ty,
                x.leading_zeros() as $ty, x.trailing_zeros() as $ty, x.cmp(&y) as $ty, x.midpoint(y),
                x << 3 | (y >> (<$ty>::BITS - 3) & 7), x as f32 as $ty, (a as f64 * -0.37) as $ty,
            ];
            results.iter().fold(0, |sum: u64, &result| sum.wrapping_mul(31) ^ result as u64 ^ (result as u128 >> 64) as u64)
        }
    )*};
}

mod by_type {
    integers! { for_u8: u8; for_i8: i8; for_u16: u16; for_i32: i32; for_u64: u64; for_i64: i64; for_u128: u128; for_i128: i128; }
}

pub fn integers(a: u64, b: u64) -> u64 {
    use by_type::*;
    [for_u8, for_i8, for_u16, for_i32, for_u64, for_i64, for_u128, for_i128].iter().fold(0, |sum: u64, each| sum.rotate_left(7) ^ each(a, b))
}

#[inline(never)]
fn shuffle<const N: usize>(mut bytes: [u8; N], other: [u8; N]) -> [u8; N] {
    bytes.reverse();
    if bytes == other { [9; N] } else { std::array::from_fn(|index| bytes[index] ^ other[(index + 1) % N]) }
}

/// rustc passes three, five and seven bytes as one integer.
pub fn odd_widths(a: u64, b: u64) -> u64 {
    fn through<const N: usize>(a: u64, b: u64) -> u64 {
        let [a, b] = [a, b].map(|x| std::array::from_fn(|index| x.to_le_bytes()[index]));
        shuffle::<N>(a, b).iter().fold(0, |sum, &byte| sum << 8 | u64::from(byte))
    }
    through::<3>(a, b) ^ through::<5>(b, a) << 1 ^ through::<7>(a, !b) << 2
}

/// All of these are exact.
pub fn floats(a: u64, b: u64) -> u64 {
    let special = [0.0, -0.0, 1.5, -2.5, f64::INFINITY, f64::NAN, 1e-310, 0.49999999999999994];
    let pick = |bits: u64| if bits & 8 == 0 { special[bits as usize % 8] } else { (bits >> 20) as f64 / 4096.0 - 1e9 };
    let (x, y) = (pick(a), pick(b));
    let single = x as f32;
    let results = [
        x.sqrt(), x.floor(), x.ceil(), x.round(), x.trunc(), x.round_ties_even(), x.abs(), x.mul_add(y, 1.0), x % y,
        x.powi(3), (x + 0.0).min(y + 0.0), single.recip().into(), (single * 0.1 + 1.0).into(), -x / y,
    ];
    let tests = [x < y, !(x >= y), x != y, x.is_normal(), x.is_subnormal(), single.is_finite(), x.total_cmp(&y).is_gt()];
    let bits = results.map(|result| if result.is_nan() { 1 } else { result.to_bits() });
    bits.into_iter().chain(tests.map(u64::from)).fold(x.classify() as u64, |sum, bits| sum.wrapping_mul(31) ^ bits)
}

#[cfg(target_arch = "x86_64")]
pub fn vectors(a: u64, b: u64) -> u64 {
    use std::arch::x86_64::*;
    // SAFETY: every x86-64 CPU has SSE2, and any bits are an array of integers.
    unsafe {
        let x = _mm_set_epi64x(a as i64, b.rotate_left(9) as i64);
        let y = black_box(_mm_set_epi64x(b as i64, a.swap_bytes() as i64));
        let count = _mm_cvtsi32_si128(b as i32 & 63);
        let (p, q) = (_mm_cvtepi32_ps(x), _mm_mul_ps(_mm_cvtepi32_ps(y), _mm_set1_ps(1.7)));
        let results = [
            _mm_add_epi16(x, y), _mm_adds_epi8(x, y), _mm_mul_epu32(x, y), _mm_mulhi_epi16(x, y), _mm_madd_epi16(x, y),
            _mm_avg_epu8(x, y), _mm_sad_epu8(x, y), _mm_packs_epi32(x, y), _mm_packus_epi16(x, y), _mm_packs_epi16(x, y),
            _mm_sll_epi32(x, count), _mm_sra_epi16(x, count), _mm_srl_epi64(x, count), _mm_slli_si128::<3>(x),
            _mm_shuffle_epi32::<0b0001_1011>(x), _mm_unpackhi_epi8(x, y), _mm_cmpgt_epi8(x, y),
            _mm_cvtsi32_si128(_mm_movemask_epi8(x)), _mm_cvttps_epi32(q), _mm_cvtps_epi32(_mm_div_ps(p, q)),
            _mm_castps_si128(_mm_min_ps(p, q)), _mm_castps_si128(_mm_max_ss(p, q)), _mm_castps_si128(_mm_cmpnlt_ps(p, q)),
        ];
        let halves: [u64; 46] = std::mem::transmute(results);
        halves.into_iter().fold(0, |sum: u64, half| sum.wrapping_mul(31) ^ half)
    }
}

#[cfg(not(target_arch = "x86_64"))]
pub fn vectors(a: u64, b: u64) -> u64 {
    black_box(a ^ b)
}

/// These are within the bounds of Terrane's maths.
pub fn transcendentals(x: f64) -> [f64; 8] {
    let single = x as f32;
    [x.exp(), x.ln(), x.sin() + 2.0, x.atan2(2.0), x.powf(1.3), x.cbrt() * x.tanh(), single.exp_m1().into(), 10f64.powf(x)]
}

pub fn cube(x: f64) -> f64 {
    x * x * x
}

/// # Safety
/// The address is that of a float.
pub unsafe fn float_at(address: u64) -> f64 {
    // SAFETY: the caller's promise.
    unsafe { *(address as *const f64) }
}
