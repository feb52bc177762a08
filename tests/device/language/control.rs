//! Statements, places, branches and loops.

use terrane::prelude::*;

#[device]
fn bump(mut n: i32) -> i32 {
    n += 1;
    n
}

#[device]
fn first_positive(values: [i32; 3]) -> i32 {
    for i in 0..3 {
        if values[i] > 0 {
            return values[i];
        }
    }
    -1
}

#[device]
fn give_up(code: i32) -> ! {
    panic!("gave up with {code}")
}

#[device]
fn sum(values: &[i32]) -> i32 {
    let mut total = 0i32;
    for i in 0..values.len() {
        total = total.wrapping_add(values[i]);
    }
    total
}

cases! {
    fn or_is_lazy(a, b) -> bool {
        let (values, i) = ([1, 1, 2], a as usize);
        i == 0 || values[i - 1] != values[i]
    } => true;

    fn loop_carried_variables(a, b) -> (i32, i32) {
        let (mut p, mut c) = (a, b);
        for _ in 0..10 {
            let t = c;
            c += p;
            p = t;
        }
        (p, c)
    } => (55, 89);

    fn swap_through_a_temporary(a, b) -> [i32; 2] {
        let mut values = [a, b];
        let t = values[0];
        values[0] = values[1];
        values[1] = t;
        values
    } => [1, 0];

    fn evaluation_order(a, b) -> (i32, [i32; 3], i32) {
        let (mut n, mut values) = (0, [a, b, 0]);
        values[{ n += 1; 0 }] += 1;
        values[{ n *= 2; 1 }] = { n += 3; n };
        values[{ n *= 2; 2 }] += { n += 5; n };
        let mut x = 1;
        let y = x + { x = 10; x } * { x += 1; x } + (x < { x += 1; x }) as i32;
        (n, values, y)
    } => (26, [1, 4, 13], 112);

    fn arrays_are_copied(a, b) -> ([i32; 2], [i32; 2], [i32; 2]) {
        let mut first = [a, b];
        let second = first;
        first[0] = 7;
        let mut third = second;
        third[1] = 8;
        first = [first[1], first[0]];
        (first, second, third)
    } => ([1, 7], [0, 1], [0, 8]);

    fn branches_give_values(a, b) -> (i32, i32) {
        (if a > 0 { 7 } else { 9 }, match a > 0 { true => 7, false => 9 })
    } => (9, 9);

    fn halving(a, b) -> (i32, i32) {
        let (mut s, mut n, mut t, mut m) = (64 / 2, 0, b, 0);
        while s > 0 { s /= 2; n += 1 }
        while t > 0 && m < 3 { t /= 2; m += 1 }
        (n, m)
    } => (6, 1);

    fn parameters_are_copies(a, b) -> (i32, i32) {
        let n = b;
        (bump(n), n)
    } => (2, 1);

    fn return_leaves_one_function(a, b) -> i32 {
        let clamp = |x: i32| { if x < 0 { return 0; } x / 2 };
        first_positive([a, b, 0]) / 2 + clamp(a) + 100
    } => 100;

    fn break_and_continue(a, b) -> (i32, i32, i32) {
        let (mut plain, mut unrolled, mut paired) = (0, 0, 0);
        for i in 0..10 { if i % 2 == 0 { continue } if i > 6 { break } plain += i }
        #[unroll]
        for i in 0..10 { if i % 2 == 0 { continue } if i > 6 { break } unrolled += i }
        #[unroll(2)]
        for i in 0..b { if i % 2 == a { continue } if i > 6 { break } paired += i }
        (plain, unrolled, paired)
    } => (9, 9, 0);

    fn inclusive_range_reaches_the_maximum(a, b) -> (u32, u32) {
        let (mut literal, mut given) = (0, 0);
        for _ in 250u8..=255 { literal += 1 }
        for _ in (a as u8 | 250)..=255 { given += 1 }
        (literal, given)
    } => (6, 6);

    fn labels(a, b) -> (i32, i32, i32) {
        let mut count = 0;
        'outer: for i in 0..5 {
            for j in 0..5 {
                if j == b { continue 'outer }
                if i == a + 1 { break 'outer }
                count += 1;
            }
        }
        let found = 'search: {
            if a > b { break 'search 1 }
            while count < 9 { count += 2; if count == 5 { break 'search 2 } }
            3
        };
        let mut n = 0;
        (count, found, loop { n += 1; if n * n > b { break n } })
    } => (5, 2, 2);

    fn deferred_and_shadowed(a, b) -> (i32, i32) {
        let (x, y): (i32, i32);
        let z;
        if a > b { (x, y) = (1, 2); z = [a; 2] } else { [y, x] = [3, 4]; z = [b; 2] }
        let x = { let x = x * 10; x + y } + x;
        (x, z[1])
    } => (47, 1);

    fn destructuring_assignment(a, b) -> (i32, i32, [i32; 2]) {
        let (mut x, mut y, mut pair) = (a, b, [0; 2]);
        (x, y) = (y, x);
        (pair[1], _, .., pair[0]) = (x, 0, 0, y);
        (x, y, pair)
    } => (1, 0, [0, 1]);

    fn references(a, b) -> (i32, i32, [[i32; 2]; 2]) {
        let (mut x, mut y, mut grid) = (1, 2, [[0; 2]; 2]);
        let mut chosen = if a > b { &mut x } else { &mut y };
        *chosen += 10;
        chosen = &mut grid[b as usize & 1][0];
        let twice = &mut chosen;
        **twice = 5;
        (x, y, grid)
    } => (1, 12, [[0, 0], [5, 0]]);

    fn coercions(a, b) -> (i32, i32, i32) {
        let (short, long) = ([a, b], [a, b, 1, 1]);
        let either: &[i32] = if a < b { &short } else { &long };
        let nested = &&long;
        let pair: (&[i32], i32) = (&short, 0);
        (sum(either), sum(*nested), sum(pair.0) ^ sum(&[]))
    } => (1, 3, 1);

    fn large_arrays(a, b) -> i32 {
        let mut table = [b; 100];
        table[a as usize] = 7;
        [3, 1, 4, 1, 5, 9, 2, 6][b as usize] + sum(&table)
    } => 107;

    fn diverging_calls(a, b) -> i32 {
        let x = if a >= 0 { a } else { give_up(a) };
        if b == 0 { unreachable!() }
        if b == 2 { todo!("b is {}", b) }
        if b == 4 { panic!() }
        if b == -5 { panic!("{{braces}}") }
        x
    } => 0;

    fn assertions(a, b) -> i32 {
        assert!(a != 1);
        assert_ne!(a, b);
        debug_assert!(b > -5, "b is {b:>6}, a is {0:#x}", a);
        assert_eq!(a < 5, true, "a is {}", a);
        assert_eq!([a, 0], [0, 0]);
        a
    } => 0;

    fn raw_pointers(a, b) -> (i32, bool) {
        let mut pair = [a, b];
        let first = &raw mut pair[0];
        let second = (first as usize + 4) as *mut i32;
        // SAFETY: both point into `pair`.
        unsafe { *first = *second };
        (pair[0], first < second && &pair as *const [i32; 2] as *const i32 == first as *const i32)
    } => (1, true);
}
