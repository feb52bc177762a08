//! The types that generated programs use, and the log through which they show their values.

use std::ops::{Add, AddAssign, Neg};

use terrane::prelude::*;

/// rustc reorders these fields.
#[derive(Clone, Copy, Debug, PartialEq, DeviceType)]
pub struct Mixed {
    pub a: u8,
    pub b: u64,
    pub c: i16,
    pub d: bool,
}

#[derive(Clone, Copy, Debug, PartialEq, DeviceType)]
pub struct Pair<T>(pub T, pub T);

#[device]
impl Pair<i32> {
    /// Shifts a value in, and gives the one that falls out.
    pub fn push(&mut self, value: i32) -> i32 {
        let old = self.0;
        *self = Self(self.1, value);
        old
    }
}

#[device]
impl Add for Pair<i32> {
    type Output = Self;

    fn add(self, other: Self) -> Self {
        Self(self.0 + other.1, self.1 ^ other.0)
    }
}

#[device]
impl AddAssign for Pair<i32> {
    fn add_assign(&mut self, other: Self) {
        self.1 += other.0;
        self.0 -= other.1;
    }
}

#[device]
impl Neg for Pair<i32> {
    type Output = Self;

    fn neg(self) -> Self {
        Self(-self.1, self.0)
    }
}

#[derive(Clone, Copy, Debug, PartialEq, DeviceType)]
#[repr(i16)]
pub enum Level {
    Low = -3,
    Middle,
    High = 200,
}

#[derive(Clone, Copy, Debug, PartialEq, DeviceType)]
pub struct Nest {
    pub mixed: Mixed,
    pub level: Level,
    pub list: [i32; 3],
}

#[derive(Clone, Copy, Debug, PartialEq, DeviceType)]
#[repr(u8)]
pub enum Shape {
    Empty,
    Byte(u8, bool),
    Wide { p: i64, q: f32 },
    Two(Pair<i32>),
}

/// A value of each scalar type, named after it.
#[derive(Clone, Copy, Debug, DeviceType)]
pub struct Record {
    pub u8: u8,
    pub u16: u16,
    pub u32: u32,
    pub u64: u64,
    pub u128: u128,
    pub usize: usize,
    pub i8: i8,
    pub i16: i16,
    pub i32: i32,
    pub i64: i64,
    pub i128: i128,
    pub isize: isize,
    pub f32: f32,
    pub f64: f64,
    pub bool: bool,
    pub char: char,
    pub nest: Nest,
    pub shape: Shape,
}

/// It is not `Copy`, so what it holds is moved.
#[derive(DeviceType)]
pub struct Owned<T>(pub T);

/// An array that counts from `first` in steps.
#[device]
pub fn ramp<T: Scalar, const N: usize>(first: usize, step: usize) -> [T; N] {
    std::array::from_fn(|index| first.wrapping_add(index * step).cast())
}

pub const TABLE: [i32; 12] = [3, -1, 4, 1, -5, 9, 2, 6, 5, 3, i32::MAX, 0];

pub const LOG_SLOTS: usize = 24;

/// How many calls of a thread's recursive helpers go on to call further.
const MOST_RECURSIVE_CALLS: u64 = 40;

#[derive(Clone, Copy, Default, DeviceType)]
pub struct Log {
    /// Each is a hash of the values that went to it, in order. After one value it is that value's bits.
    pub(crate) slots: [u64; LOG_SLOTS],
    recursive_calls: u64,
}

#[device]
impl Log {
    pub fn put<T: Bits>(value: T, log: &mut Self, slot: usize) {
        log.slots[slot] = mix(log.slots[slot], value.bits());
    }

    /// Counts a recursive call, and tells whether it may make others.
    pub fn take_call(log: &mut Self) -> bool {
        log.recursive_calls += 1;
        log.recursive_calls <= MOST_RECURSIVE_CALLS
    }
}

/// Gives a different result if either argument alone differs.
#[device]
#[allow(clippy::manual_rotate, reason = "the log must not rest on the twins that it tests")]
fn mix(hash: u64, bits: u64) -> u64 {
    (hash << 7 | hash >> 57) ^ bits
}

#[device]
pub trait Bits: Copy {
    fn bits(self) -> u64;
}

macro_rules! bits {
    ($([$($generics:tt)*] $t:ty: $($value:pat => $bits:expr),+;)*) => {$(
        #[device]
        impl<$($generics)*> Bits for $t {
            fn bits(self) -> u64 {
                match self {
                    $($value => $bits),+
                }
            }
        }
    )*};
}

macro_rules! bits_by_cast {
    ($($t:ty)*) => { bits!($([] $t: value => value as u64;)*); };
}
bits_by_cast!(u8 u16 u32 usize i8 i16 i32 i64 isize bool char Level);

bits! {
    [] u64: value => value;
    [] u128: value => mix((value >> 64) as u64, value as u64);
    [] i128: value => (value as u128).bits();
    [] f32: value => if value.is_nan() { u64::MAX } else { value.to_bits() as u64 };
    [] f64: value => if value.is_nan() { u64::MAX } else { value.to_bits() };
    [] Mixed: Mixed { a, b, c, d } => ((a, b), (c, d)).bits();
    [] Nest: Nest { mixed, level, list } => (mixed, level, list).bits();
    [] Shape: Shape::Empty => 1, Shape::Byte(a, b) => (2u8, a, b).bits(),
        Shape::Wide { p, q } => (3u8, p, q).bits(), Shape::Two(pair) => (4u8, pair).bits();
    [T: Bits] Pair<T>: Pair(a, b) => (a, b).bits();
    [A: Bits, B: Bits] (A, B): (a, b) => mix(a.bits(), b.bits());
    [A: Bits, B: Bits, C: Bits] (A, B, C): (a, b, c) => ((a, b), c).bits();
    [T: Bits] Option<T>: Some(value) => mix(1, value.bits()), None => 1;
    [T: Bits, E: Bits] Result<T, E>: Ok(value) => mix(1, value.bits()), Err(error) => mix(2, error.bits());
}

#[device]
impl<T: Bits, const N: usize> Bits for [T; N] {
    fn bits(self) -> u64 {
        let (mut hash, mut index) = (0, 0);
        while index < N {
            hash = mix(hash, self[index].bits());
            index += 1;
        }
        hash
    }
}
