//! Patterns, `Option`, `Result` and `?`.

use terrane::prelude::*;

#[derive(Clone, Copy, PartialEq, DeviceType)]
enum Token {
    End,
    Number(i32),
    Pair { left: i32, right: Option<u8> },
}

use Token::{End as Stop, Number};

const LIMIT: i32 = 4;
const ORIGIN: Token = Token::Pair { left: 2, right: Some(2) };

#[device]
fn token(a: i32, b: i32) -> Token {
    match a {
        0 => Token::End,
        ..0 | LIMIT.. => Number(b),
        left => Token::Pair { left, right: if b > 0 { Some(b as u8) } else { None } },
    }
}

#[derive(DeviceType)]
struct Odd(i32);

#[derive(DeviceType)]
enum Failure {
    Negative,
    Odd(i32),
}

#[device]
impl From<Odd> for Failure {
    fn from(Odd(n): Odd) -> Self {
        Self::Odd(n)
    }
}

#[device]
fn halve(n: i32) -> Result<i32, Odd> {
    if n % 2 == 0 { Ok(n / 2) } else { Err(Odd(n)) }
}

#[device]
fn halve_both(a: i32, b: i32) -> Result<i32, Failure> {
    if b < 0 {
        Err(Failure::Negative)?;
    }
    Ok(halve(a)? + halve(b)?)
}

cases! {
    fn variants(a, b) -> i32 {
        match token(a, b) {
            Stop => -1,
            ORIGIN => -2,
            Number(n @ 1..=LIMIT) => n,
            Number(_) => -3,
            Token::Pair { right: Some(right), .. } => right as i32,
            Token::Pair { left, right: None } => left * 100,
        }
    } => -1;

    fn guards_try_each_alternative(a, b) -> (i32, i32) {
        let mut tries = 0;
        let found = match (a, b) {
            (x, _) | (_, x) if { tries += 1; x == 1 } => x,
            (2 | 3, y) | (y, 2 | 4) => y,
            _ => -1,
        };
        (found, tries)
    } => (1, 2);

    fn binding_modes(a, b) -> (i32, i32, i32) {
        let mut pair = (a, Some(b));
        if let (x, Some(y)) = &mut pair { *x ^= 1; *y ^= 2 }
        let (ref mut x, _) = pair;
        *x ^= 4;
        let &(mut copy, ref inner) = &pair;
        copy ^= 8;
        let whole @ (first, _) = pair;
        (copy, match inner { Some(y) => *y, None => 0 }, first ^ whole.0)
    } => (13, 3, 0);

    fn slices(a, b) -> (i32, i32, usize) {
        let (mut values, short) = ([a, b, 3, 4, 5], [b]);
        let [first, middle @ .., _] = &mut values;
        middle[1] = *first;
        let slice: &[i32] = if a > b { &short } else { &values };
        let (x, rest) = match slice {
            [] => (-1, 0),
            [only] => (*only, 0),
            [0, rest @ .., last] => (*last, rest.len()),
            [.., x, _, _] => (*x, 9),
            _ => (-2, 0),
        };
        (x, values[2], rest)
    } => (5, 0, 3);

    fn literals(a, b) -> (u8, u8, u8, u8) {
        (
            match (a as u8 | 64) as char { 'A' => 1, 'B'..='H' => 2, _ => 3 },
            match a as f32 / 2.0 { -3.5 => 1, 0.0..1.0 => 2, _ => 3 },
            match if a > b { "yes" } else { "no" } { "ye" => 1, "yes" => 2, _ => 3 },
            match (a > b, b as i8) { (true, i8::MIN..=-1) => 1, (false, _) => 2, _ => 3 },
        )
    } => (3, 2, 3, 2);

    fn conditions(a, b) -> (i32, i32, bool) {
        let chained = if let Token::Pair { left, right } = token(a, b) && left > 1 && let Some(n) = right { n as i32 } else { -1 };
        let (mut next, mut rounds) = (Some(b & 7), 0);
        while let Some(n) = next {
            next = if n > 0 { Some(n - 1) } else { None };
            rounds += 1;
        }
        let Number(n) = token(a, b) else { return (chained, rounds, matches!(token(a, b), Stop | Number(_) if b == 1)) };
        (n, rounds, false)
    } => (-1, 2, true);

    fn question_mark(a, b) -> (i32, i32) {
        let positive = |n: i32| if n > 0 { Some(n) } else { None };
        let both = || Some(positive(a)? ^ positive(b)?);
        let code = match halve_both(a, b) { Ok(n) => n, Err(Failure::Negative) => -1, Err(Failure::Odd(n)) => n };
        (code, if let Some(n) = both() { n } else { -1 })
    } => (1, -1);
}
