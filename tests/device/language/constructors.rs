//! A tuple struct or variant is a function value.

use terrane::prelude::*;

#[derive(Clone, Copy, DeviceType)]
struct Metres(i32);

#[device]
impl Metres {
    fn all(values: [i32; 2]) -> [Self; 2] {
        values.map(Self)
    }
}

#[derive(DeviceType)]
#[allow(clippy::upper_case_acronyms)]
struct RGB<'a, T>(T, &'a i32, bool);

#[derive(Clone, Copy, DeviceType)]
enum Side<T> {
    Neither,
    Left(T),
    Right(T),
}

#[device]
impl Side<i32> {
    fn number(self) -> i32 {
        match self {
            Self::Neither => 0,
            Self::Left(n) => n | 64,
            Self::Right(n) => !n,
        }
    }
}

#[device]
fn apply<A, B, C, R>(make: impl Fn(A, B, C) -> R, a: A, b: B, c: C) -> R {
    make(a, b, c)
}

cases! {
    fn structs_as_functions(a, b) -> [i32; 5] {
        let colour = apply(RGB, a, &b, true);
        let reversed = Some(b).map(std::cmp::Reverse).unwrap();
        [Some(b).map(Metres).unwrap().0, Metres::all([a, b])[1].0, colour.0, *colour.1, reversed.0]
    } => [1, 1, 0, 1, 1];

    fn variants_as_functions(a, b) -> [i32; 4] {
        use Side::Right as Left;
        let make = Side::<i32>::Left;
        let positive = (a > 0).then_some(a).map_or(Side::Neither, Side::Right);
        [make(b).number(), positive.number(), [a, b].into_iter().map(Left).map(Side::number).fold(0, |x, y| x ^ y), [b].map(Side::Right)[0].number()]
    } => [65, 0, 1, -2];

    fn a_constructor_after_many_constants(a, b) -> i32 {
        const K: i32 = 1;
        let table = [K, K, K, K, K, K, K, K, K, K, K, K, K, K, K, K, K, K, K, K, K, K, K, K, K, K, K, K, K, K, K, K, K];
        Some(table[32] ^ a).map(Side::Left).unwrap().number() + std::cmp::Ordering::Greater as i32
    } => 66;
}
