//! The instructions of SSE and SSE2 that rustc leaves as intrinsics. Crates use these with no test of the CPU.
//!
//! `llvm.x86.sse.min.ps` is `terrane_x86_sse_min_ps`. Each takes the addresses of its result and its operands.

use std::array::from_fn;
use std::cmp::Ordering::{self, Equal, Less};

macro_rules! intrinsics {
    ($($name:ident($($operand:ident: $ty:ty),*) -> $result:ty = $body:expr;)*) => {$(
        #[unsafe(no_mangle)]
        extern "C" fn $name(result: &mut $result, $(&$operand: &$ty),*) {
            *result = $body;
        }
    )*};
}

#[inline(always)]
fn each<T: Copy, R, const N: usize>(a: [T; N], b: [T; N], lane: impl Fn(T, T) -> R) -> [R; N] {
    from_fn(|index| lane(a[index], b[index]))
}

/// `a`, with the operation done in its first lane alone.
#[inline(always)]
fn first<T: Copy, const N: usize>(mut a: [T; N], b: [T; N], lane: impl Fn(T, T) -> T) -> [T; N] {
    a[0] = lane(a[0], b[0]);
    a
}

#[inline(always)]
fn pack<T: Copy, R, const N: usize, const M: usize>(a: [T; N], b: [T; N], lane: impl Fn(T) -> R) -> [R; M] {
    from_fn(|index| lane(if index < N { a[index] } else { b[index - N] }))
}

#[inline(always)]
fn min<T: PartialOrd>(a: T, b: T) -> T {
    if a < b { a } else { b }
}

#[inline(always)]
fn max<T: PartialOrd>(a: T, b: T) -> T {
    if a > b { a } else { b }
}

/// The third bit of a predicate negates it.
#[inline(always)]
fn holds(predicate: u8, order: Option<Ordering>) -> bool {
    let positive = match predicate & 3 {
        0 => order == Some(Equal),
        1 => order == Some(Less),
        2 => matches!(order, Some(Less | Equal)),
        _ => order.is_none(),
    };
    positive != (predicate & 4 != 0)
}

#[inline(always)]
fn compare_single(predicate: u8) -> impl Fn(f32, f32) -> f32 {
    move |a, b| f32::from_bits(if holds(predicate, a.partial_cmp(&b)) { u32::MAX } else { 0 })
}

#[inline(always)]
fn compare_double(predicate: u8) -> impl Fn(f64, f64) -> f64 {
    move |a, b| f64::from_bits(if holds(predicate, a.partial_cmp(&b)) { u64::MAX } else { 0 })
}

/// What does not fit becomes the least integer.
#[inline(always)]
fn to_i32(x: f64) -> i32 {
    if x < 2_147_483_648.0 { x as i32 } else { i32::MIN }
}

#[inline(always)]
fn to_i64(x: f64) -> i64 {
    if x < 9_223_372_036_854_775_808.0 { x as i64 } else { i64::MIN }
}

/// The amount of a shift is the low 64 bits of a vector. 64 stands for all that are larger.
#[inline(always)]
fn amount(count: [u64; 2]) -> u32 {
    count[0].min(64) as u32
}

#[inline(always)]
fn sum_of_differences(a: &[u8], b: &[u8]) -> u64 {
    a.iter().zip(b).map(|(&a, &b)| u64::from(a.abs_diff(b))).sum()
}

type F32s = [f32; 4];
type F64s = [f64; 2];

intrinsics! {
    terrane_x86_sse_min_ps(a: F32s, b: F32s) -> F32s = each(a, b, min);
    terrane_x86_sse_max_ps(a: F32s, b: F32s) -> F32s = each(a, b, max);
    terrane_x86_sse_min_ss(a: F32s, b: F32s) -> F32s = first(a, b, min);
    terrane_x86_sse_max_ss(a: F32s, b: F32s) -> F32s = first(a, b, max);
    terrane_x86_sse2_min_pd(a: F64s, b: F64s) -> F64s = each(a, b, min);
    terrane_x86_sse2_max_pd(a: F64s, b: F64s) -> F64s = each(a, b, max);
    terrane_x86_sse2_min_sd(a: F64s, b: F64s) -> F64s = first(a, b, min);
    terrane_x86_sse2_max_sd(a: F64s, b: F64s) -> F64s = first(a, b, max);

    terrane_x86_sse_cmp_ps(a: F32s, b: F32s, predicate: u8) -> F32s = each(a, b, compare_single(predicate));
    terrane_x86_sse_cmp_ss(a: F32s, b: F32s, predicate: u8) -> F32s = first(a, b, compare_single(predicate));
    terrane_x86_sse2_cmp_pd(a: F64s, b: F64s, predicate: u8) -> F64s = each(a, b, compare_double(predicate));
    terrane_x86_sse2_cmp_sd(a: F64s, b: F64s, predicate: u8) -> F64s = first(a, b, compare_double(predicate));
    terrane_x86_sse_comieq_ss(a: F32s, b: F32s) -> i32 = (a[0] == b[0]).into();
    terrane_x86_sse_comilt_ss(a: F32s, b: F32s) -> i32 = (a[0] < b[0]).into();
    terrane_x86_sse_comigt_ss(a: F32s, b: F32s) -> i32 = (a[0] > b[0]).into();

    terrane_x86_sse_cvttss2si(a: F32s) -> i32 = to_i32(a[0].into());
    terrane_x86_sse_cvtss2si(a: F32s) -> i32 = to_i32(a[0].round_ties_even().into());
    terrane_x86_sse_cvttss2si64(a: F32s) -> i64 = to_i64(a[0].into());
    terrane_x86_sse2_cvttsd2si(a: F64s) -> i32 = to_i32(a[0]);
    terrane_x86_sse2_cvtsd2si(a: F64s) -> i32 = to_i32(a[0].round_ties_even());
    terrane_x86_sse2_cvttsd2si64(a: F64s) -> i64 = to_i64(a[0]);
    terrane_x86_sse2_cvttps2dq(a: F32s) -> [i32; 4] = a.map(|x| to_i32(x.into()));
    terrane_x86_sse2_cvtps2dq(a: F32s) -> [i32; 4] = a.map(|x| to_i32(x.round_ties_even().into()));
    terrane_x86_sse2_cvttpd2dq(a: F64s) -> [i32; 4] = pack(a, [0.0; 2], to_i32);
    terrane_x86_sse2_cvtpd2dq(a: F64s) -> [i32; 4] = pack(a, [0.0; 2], |x| to_i32(x.round_ties_even()));

    terrane_x86_sse2_packsswb_128(a: [i16; 8], b: [i16; 8]) -> [i8; 16] = pack(a, b, |x| x.clamp(-128, 127) as i8);
    terrane_x86_sse2_packuswb_128(a: [i16; 8], b: [i16; 8]) -> [u8; 16] = pack(a, b, |x| x.clamp(0, 255) as u8);
    terrane_x86_sse2_packssdw_128(a: [i32; 4], b: [i32; 4]) -> [i16; 8] =
        pack(a, b, |x| x.clamp(-32_768, 32_767) as i16);
    terrane_x86_sse2_pmadd_wd(a: [i16; 8], b: [i16; 8]) -> [i32; 4] = {
        let products = each(a, b, |a, b| i32::from(a) * i32::from(b));
        from_fn(|index| products[2 * index].wrapping_add(products[2 * index + 1]))
    };
    terrane_x86_sse2_psad_bw(a: [u8; 16], b: [u8; 16]) -> [u64; 2] =
        [sum_of_differences(&a[..8], &b[..8]), sum_of_differences(&a[8..], &b[8..])];

    terrane_x86_sse2_psll_w(a: [u16; 8], count: [u64; 2]) -> [u16; 8] = a.map(|x| x.unbounded_shl(amount(count)));
    terrane_x86_sse2_psll_d(a: [u32; 4], count: [u64; 2]) -> [u32; 4] = a.map(|x| x.unbounded_shl(amount(count)));
    terrane_x86_sse2_psll_q(a: [u64; 2], count: [u64; 2]) -> [u64; 2] = a.map(|x| x.unbounded_shl(amount(count)));
    terrane_x86_sse2_psrl_w(a: [u16; 8], count: [u64; 2]) -> [u16; 8] = a.map(|x| x.unbounded_shr(amount(count)));
    terrane_x86_sse2_psrl_d(a: [u32; 4], count: [u64; 2]) -> [u32; 4] = a.map(|x| x.unbounded_shr(amount(count)));
    terrane_x86_sse2_psrl_q(a: [u64; 2], count: [u64; 2]) -> [u64; 2] = a.map(|x| x.unbounded_shr(amount(count)));
    terrane_x86_sse2_psra_w(a: [i16; 8], count: [u64; 2]) -> [i16; 8] = a.map(|x| x.unbounded_shr(amount(count)));
    terrane_x86_sse2_psra_d(a: [i32; 4], count: [u64; 2]) -> [i32; 4] = a.map(|x| x.unbounded_shr(amount(count)));
}
