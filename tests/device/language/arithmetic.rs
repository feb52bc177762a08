//! Operators, casts and literals. Each is tried on literals too, as those are folded.

use terrane::prelude::*;

#[derive(Clone, Copy, DeviceType)]
enum Level {
    Low = -3,
    Middle,
    High = 300,
}

cases! {
    fn division(a, b) -> [i32; 4] { [-7 / 2, -7 % 2, a / b, a.wrapping_sub(1) % b] } => [-3, -1, 0, 0];

    fn remainder_by_zero(a, b) -> i32 { a % b }

    fn overflow(a, b) -> (i32, i32, i32, i32) { (a + b, a - b, a * b, -a) }

    fn small_overflow(a, b) -> (u8, i8) {
        let mut x = a as u8;
        x *= 29;
        x -= b as u8;
        (x, -(a as i8) + -128)
    }

    fn float_casts(a, b) -> ((u8, u32, i32, i32), (u8, u32, i32, i128)) {
        let zero = a as f32;
        (
            (300.0f32 as u8, -1.0f32 as u32, f32::NAN as i32, true as i32),
            ((zero + 300.0) as u8, (zero - 1.0) as u32, (zero / zero) as i32, (zero as f64 * 1e30) as i128),
        )
    } => ((255, 0, 0, 1), (255, 0, 0, 0));

    fn integer_casts(a, b) -> (u64, u64, i16, f32, f64, char) {
        (a as u64, a as u8 as u64, a as u8 as i8 as i16, a as u32 as f32, (a as u128) as f64, (b as u8) as char)
    }

    fn casts_give_literals_their_type(a, b) -> (u64, u64, i64, f64, f32, char, u8) {
        (3000000000 as u64, { !0 } as u64, -(3000000000) as i64, 0.1 as f32 as f64, 16777217 as f32, 97 as char, 300.7 as u8)
    } => (3_000_000_000, u64::MAX, -3_000_000_000, f64::from(0.1f32), 16_777_216.0, 'a', 255);

    fn enum_casts(a, b) -> (i64, u8, i32) {
        let level = if a > b { Level::High } else if a == b { Level::Middle } else { Level::Low };
        (level as i64, level as u8, Level::Middle as i32)
    } => (-3, 253, -2);

    fn shifts(a, b) -> (i32, u64, u32, u64, u8, i32) {
        (-8i32 >> 1, 1u64.rotate_left(65), 1u32.wrapping_shl(33), 1 << b, 1u8 << (b as u64 & 7), a >> b)
    } => (-4, 2, 2, 2, 2, 0);

    fn shifts_by_arguments(a, b) -> (i32, u64, u32) {
        (-8i32 >> (b & 1), 1u64.rotate_left((b as u32).wrapping_add(64)), 1u32.wrapping_shl((b as u32).wrapping_add(32)))
    } => (-4, 2, 2);

    fn wide_integers(a, b) -> (u128, i128, i128, bool) {
        let big = (a as u128) << 70 | 12345;
        (big / (b as u128 | 1), big as i128 % 1_000_000_007, i128::MIN / 2 * b as i128, big > u64::MAX as u128)
    }

    fn bits_and_booleans(a, b) -> (i32, bool, bool, bool) {
        let (p, q) = (a > 0, b > 1);
        (!a & b | a ^ 5, p & !q | p ^ q, p < q, (a as u32) < b as u32)
    }

    fn operands_behind_references(a, b) -> (f32, i64, bool) {
        let (x, y) = (a as f32, b as i64);
        let mut z = -&y;
        z += &y * &y;
        (&x * 2.0 - &x / &4.0, z, &&x < &&1.0)
    }

    fn comparisons_with_nan(a, b) -> ([bool; 6], [f32; 3]) {
        let (x, y) = (a as f32 / a as f32, b as f32 + 0.5);
        ([x == y, x != y, x < y, x <= y, x > y, x >= y], [x.min(y), y.max(x), f32::NAN.max(1.0)])
    } => ([false, true, false, false, false, false], [1.5, 1.5, 1.0]);

    fn floats_are_not_contracted(a, b) -> (f32, f32, f32, f64) {
        let x = 1.0 + b as f32 / 4096.0;
        (x * x - 1.0, x.mul_add(x, -1.0), (-x).abs().sqrt(), -0.0)
    }

    fn float_remainder(a, b) -> (f32, f32, f64) {
        let mut x = a as f64 * 1e200;
        x %= b as f64;
        (1e10f32 % 3.0, (1e10 * b as f32) % 3.0, x)
    } => (1.0, 1.0, 0.0);
}
