//! The methods and conversions of integers, against the host's.

use std::num::{Saturating, Wrapping};

use crate::harness::Test;
use crate::std_oracle::integers;

pub fn tests() -> Vec<Test> {
    tests![
        of_u8,
        of_i8,
        of_u32,
        of_i64,
        of_u128,
        of_i128,
        conversions,
        limbs,
        wrappers,
        ranges_of_i8,
        ranges_of_u64,
        ranges_of_u128
    ]
}

macro_rules! integer {
    ($name:ident $t:ty, $other:ty, |$a:ident, $b:ident, $c:ident| $($own:expr;)*) => {
        cases! {
            $name(input in integers(<$t>::BITS)) {
                let ($a, $b, $c, n) = (input.a as $t, input.b as $t, input.b as $other, input.n as u32);
            }
            $($own;)*
            ($a.count_ones(), $a.count_zeros(), $a.leading_zeros(), $a.leading_ones());
            ($a.trailing_zeros(), $a.trailing_ones(), $a.rotate_left(n), $a.rotate_right(n));
            ($a.reverse_bits(), $a.swap_bytes(), $a.unbounded_shl(n), $a.unbounded_shr(n));
            ($a.to_le(), $a.to_be(), <$t>::from_le($a), <$t>::from_be($a));
            ($a.to_le_bytes(), $a.to_ne_bytes(), $a.to_be_bytes(), <$t>::from_ne_bytes($b.to_be_bytes()));
            (<$t>::from_le_bytes($a.to_be_bytes()), <$t>::from_be_bytes($b.to_le_bytes()));
            ($a.wrapping_add($b), $a.wrapping_sub($b), $a.wrapping_mul($b), $a.wrapping_neg());
            ($a.wrapping_shl(n), $a.wrapping_shr(n), $a.overflowing_shl(n), $a.overflowing_shr(n));
            ($a.overflowing_add($b), $a.overflowing_sub($b), $a.overflowing_mul($b), $a.overflowing_neg());
            ($a.checked_add($b), $a.checked_sub($b), $a.checked_mul($b), $a.checked_neg());
            ($a.checked_div($b), $a.checked_rem($b), $a.checked_div_euclid($b), $a.checked_rem_euclid($b));
            ($a.checked_shl(n), $a.checked_shr(n), $a.checked_ilog2(), $a.checked_ilog10());
            ($a.saturating_add($b), $a.saturating_sub($b), $a.saturating_mul($b), $a.abs_diff($b));
            ($a.wrapping_pow(n), $a.overflowing_pow(n), $a.checked_pow(n), $a.saturating_pow(n));
            ($a.min($b), $a.max($b), $a.cmp(&$b), $a.midpoint($b));
            ($a.wrapping_div($b), $a.overflowing_div($b), $a.saturating_div($b));
            ($a.wrapping_rem($b), $a.overflowing_rem($b));
            $a.div_euclid($b);
            $a.rem_euclid($b);
            $a.pow(n);
            ($a.ilog2(), $a.ilog10());
            $a.ilog($b);
            $a.isqrt();
            (n as $t).clamp($a, $b);
        }
    };
}

macro_rules! unsigned {
    ($($name:ident $t:ty, $signed:ty;)*) => {$(
        integer! { $name $t, $signed, |a, b, c|
            (a.is_multiple_of(b), a.is_power_of_two(), a.checked_next_multiple_of(b), a.checked_next_power_of_two());
            (a.wrapping_add_signed(c), a.overflowing_add_signed(c), a.checked_add_signed(c), a.saturating_add_signed(c));
            (a.div_ceil(b), a.cast_signed());
            a.next_multiple_of(b);
            a.next_power_of_two();
        }
    )*};
}
unsigned!(of_u8 u8, i8; of_u32 u32, i32; of_u128 u128, i128;);

macro_rules! signed {
    ($($name:ident $t:ty, $unsigned:ty;)*) => {$(
        integer! { $name $t, $unsigned, |a, b, c|
            (a.unsigned_abs(), a.wrapping_abs(), a.overflowing_abs(), a.checked_abs());
            (a.saturating_abs(), a.saturating_neg(), a.signum(), a.cast_unsigned());
            (a.wrapping_add_unsigned(c), a.wrapping_sub_unsigned(c), a.checked_add_unsigned(c), a.checked_sub_unsigned(c));
            (a.is_positive(), a.is_negative());
            a.abs();
        }
    )*};
}
signed!(of_i8 i8, u8; of_i64 i64, u64; of_i128 i128, u128;);

cases! {
    conversions(input in integers(32)) {
        let (a, b) = (input.a as u32, input.a as i64);
    }
    (u64::from(a), i64::from(a as i16), f64::from(a), usize::from(a > 2));
    (f32::from(a > 2), f64::from(a as f32), char::from(a as u8), u32::from(a as u8 as char));
    { let wide: i128 = b.into(); (wide, u32::from(a), std::convert::identity(a)) };
    (u8::try_from(a).ok(), i32::try_from(a).ok(), u64::try_from(b).ok(), i16::try_from(b).ok());
    (u128::try_from(a as i8).ok(), i8::try_from(input.a).ok(), u64::try_from(a).unwrap());
    { let narrow: u16 = a.try_into().unwrap(); narrow };
    (char::from_u32(a), char::from_u32(a % 0x12_0000).map(char::len_utf8), char::from_u32(0xd7ff + a % 3));
    char::from_digit(a % 40, input.b as u32 % 40);
    (a as u8 as char).to_digit(input.b as u32 % 40);
    { let c = a as u8; (c.is_ascii(), c.is_ascii_digit(), c.is_ascii_hexdigit(), c.is_ascii_whitespace()) };
    { let c = a as u8 as char; (c.is_ascii_lowercase(), c.is_ascii_uppercase(), c.is_ascii_alphabetic()) };
    { let c = a as u8; (c.is_ascii_alphanumeric(), c.to_ascii_lowercase(), (c as char).to_ascii_uppercase()) };
}

cases! {
    limbs(input in integers(128)) {
        let (a, b, carry) = (input.a, input.b, input.len % 2 == 1);
    }
    (a.carrying_add(b, carry), a.borrowing_sub(b, carry), a.carrying_mul(b, !a), a.carrying_mul_add(b, a, b));
    ((a as u64).carrying_mul_add(b as u64, !0, a as u64), (a as u8).carrying_mul(b as u8, 255));
}

cases! {
    wrappers(input in integers(16)) {
        let (a, b, n) = (input.a as i16, input.b as i16, input.n);
        let (v, w, s, t) = (Wrapping(a), Wrapping(b), Saturating(a), Saturating(b));
    }
    ((v + w).0, (&v - &w).0, (-v * w).0, (!v & w | v ^ w).0);
    ((v / w).0, (v % w).0, (v << n).0, (v >> n).0);
    { let mut v = v; v += w; v *= b; v ^= &w; v <<= n; (v.0, v < w, v.max(w).clone().0) };
    ([v, w, v].iter().sum::<Wrapping<i16>>().0, [v, w].into_iter().product::<Wrapping<i16>>().0);
    { let mut u = s; u -= b; ((s + t).0, u.0, (-s * t).0, (!s | t).0) };
    (s / t).0;
    (s % t).0;
}

/// Ranges of up to 300 items that start or end at any edge, walked in steps of any size.
macro_rules! ranges {
    ($($name:ident $t:ty;)*) => {$(
        cases! {
            $name(input in integers(<$t>::BITS)) {
                use crate::std_iterators::{both_ways, looped};
                let (a, b, n, mode) = (input.a as $t, input.b as $t, input.n, input.len);
                let (near, huge) = (b.min(a.saturating_add(100).saturating_add(100)), input.b as usize);
            }
            both_ways(a..near, n, mode);
            both_ways(a..=near, n, mode);
            looped((a..near).step_by(n));
            looped((a..=near).skip(mode).step_by(n));
            looped((a..b).step_by(huge).take(4));
            looped((a..=b).skip(n).step_by(huge).take(4));
            looped((a..=b).rev().step_by(huge).take(4));
            ((a..b).size_hint(), (a..=b).size_hint(), (a..b).nth(huge), (a..=b).nth_back(huge));
            ((a..b).contains(&near), (a..=b).contains(&near), (a..).contains(&b));
            ((a..b).is_empty(), (a..=b).is_empty(), *(a..=b).start(), *(a..=b).end());
            { let mut r = a..=near; (r.nth(n), r.is_empty(), r.contains(&near), (*r.start(), *r.clone().end())) };
            looped((a..).take(3));
            (a..near).sum::<$t>();
            (a..=near).product::<$t>();
        }
    )*};
}
ranges!(ranges_of_i8 i8; ranges_of_u64 u64; ranges_of_u128 u128;);
