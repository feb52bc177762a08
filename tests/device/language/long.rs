//! Functions with so many probes that the macros put their slots in groups, and their constants in batches.

use terrane::prelude::*;

use self::Step::{Add as Minus, Subtract as Plus};

#[derive(Clone, Copy, DeviceType)]
enum Step<T> {
    Add(T),
    Subtract(T),
    Stop,
}

#[derive(DeviceType)]
struct Holder<F: Fn(i32) -> i32>(F);

const LIMIT: i32 = 1000;

#[device]
fn mix(a: i32, b: i32) -> i32 {
    a.rotate_left(5) ^ b
}

#[device]
fn apply(function: impl Fn(i32) -> i32, argument: i32) -> i32 {
    function(argument)
}

/// Defines the cases, with an arm or a statement for each number.
macro_rules! long_cases {
    ($($n:literal)*) => { cases! {
        fn arms_compute_and_call(a, b) -> i32 {
            match a.rem_euclid(101) {
                $($n => mix(b % 7 * $n + 1, b.wrapping_sub($n)),)*
                _ => -1,
            }
        } => 33;

        fn statements_update_elements(a, b) -> [i32; 4] {
            let mut sums = [a, b, 0, 0];
            $(sums[$n % 4] ^= mix(sums[($n + 1) % 4], $n);)*
            sums
        }

        fn a_long_closure_is_checked_after_the_other_arguments(a, b) -> i32 {
            let held = Holder(|x| match x { $($n => mix(b, $n).wrapping_add(LIMIT),)* _ => 0 });
            let picked = apply(|x| match x { $($n => (held.0)(99 - $n) ^ $n,)* _ => 1 }, 0 $(^ mix(a, $n) & 63)*);
            picked ^ (held.0)(3)
        }

        fn each_constant_keeps_its_value(a, b) -> [i32; 2] {
            let outer = match a.rem_euclid(101) { $($n => LIMIT + const { $n * 3 },)* _ => 0 };
            let inner = {
                const LIMIT: i32 = 5;
                match b.rem_euclid(101) { $($n => LIMIT + $n,)* _ => 0 }
            };
            [outer, inner]
        } => [1000, 6];

        fn each_message_keeps_its_format(a, b) -> i32 {
            let width = 4;
            match a.rem_euclid(101) {
                $($n => assert!(b == 1, "arm {} has {b:width$} and {:?}", $n, Some((a, 0.5))),)*
                _ => {}
            }
            a
        }

        fn each_renamed_variant_keeps_its_meaning(a, b) -> i32 {
            let step = match a.rem_euclid(101) {
                $($n => if $n % 3 == 1 { Plus($n) } else if b > 0 { Minus($n + 1) } else { Step::Stop },)*
                _ => Step::Stop,
            };
            match step {
                $(Minus($n) => $n * 2,)*
                Plus(n) => -n,
                Step::Add(_) | Step::Stop => 7,
            }
        } => 2;
    }};
}

long_cases! {
    0 1 2 3 4 5 6 7 8 9 10 11 12 13 14 15 16 17 18 19 20 21 22 23 24 25 26 27 28 29 30 31 32 33 34 35 36 37 38 39
    40 41 42 43 44 45 46 47 48 49 50 51 52 53 54 55 56 57 58 59 60 61 62 63 64 65 66 67 68 69 70 71 72 73 74 75 76
    77 78 79 80 81 82 83 84 85 86 87 88 89 90 91 92 93 94 95 96 97 98 99
}
