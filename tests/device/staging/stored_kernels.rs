//! The kernels in the files `*-checked.bundle` and `*-unchecked.bundle`, for sm_75. Those were made with
//! overflow checks on and off, and are never made again. So no token of the device code here may change.
#![allow(clippy::all)]

use std::cmp::{self, Ordering, max};
use std::mem::{self, swap};
use std::ops::{Add, Index, IndexMut};
use std::{array, iter, ptr};

use terrane::prelude::*;
use terrane::{Code, Constant, KernelBuilder, Result};

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, DeviceType)]
pub struct Point {
    x: i32,
    y: i32,
}

#[device]
impl Point {
    fn new(x: i32, y: i32) -> Self {
        Self { x, y }
    }

    fn stretch(&mut self, by: impl Fn(i32) -> i32) {
        self.x = by(self.x);
    }
}

#[device]
impl Add for Point {
    type Output = Self;

    fn add(self, other: Self) -> Self {
        Point::new(self.x + other.x, self.y + other.y)
    }
}

#[device]
impl Index<bool> for Point {
    type Output = i32;

    fn index(&self, is_y: bool) -> &i32 {
        if is_y { &self.y } else { &self.x }
    }
}

#[device]
impl IndexMut<bool> for Point {
    fn index_mut(&mut self, is_y: bool) -> &mut i32 {
        if is_y { &mut self.y } else { &mut self.x }
    }
}

#[device]
impl From<i32> for Point {
    fn from(x: i32) -> Self {
        Point { x, ..Default::default() }
    }
}

#[device]
trait Area {
    const SIDES: i32;

    fn area(&self) -> i32;

    fn doubled(&self) -> i32 {
        self.area() * 2 + Self::SIDES
    }
}

#[device]
impl Area for Point {
    const SIDES: i32 = 4;

    fn area(&self) -> i32 {
        self.x * self.y
    }
}

#[derive(Clone, PartialEq, DeviceType)]
enum Token {
    End,
    Number(i32),
    Pair { left: i32, right: i32 },
}

use Token::{End, Number, Pair};

#[derive(DeviceType)]
struct Countdown(u32);

#[device]
impl Iterator for Countdown {
    type Item = u32;

    fn next(&mut self) -> Option<u32> {
        self.0 = self.0.checked_sub(1)?;
        Some(self.0)
    }
}

const PRIMES: [u8; 6] = [2, 3, 5, 7, 11, 13];
static BIAS: Constant<i32> = Constant::new(1);

#[device]
fn halve<T: Scalar>(x: T) -> T {
    x / 2.cast()
}

#[device]
fn odd(values: &[i32]) -> impl Iterator<Item = i32> {
    values.iter().copied().filter(|x| x & 1 == 1)
}

#[device]
unsafe fn peek(values: &[i32], index: usize) -> i32 {
    // SAFETY: the caller keeps the index in bounds.
    unsafe { *values.get_unchecked(index) }
}

#[kernel]
fn methods(a: i32, out: &mut [Point]) {
    let mut p = Point::new(a, 2) + a.into();
    p.stretch(|x| x - 1);
    p[a > 0] += p.doubled() + Area::area(&p) + <Point as Area>::doubled(&p);
    let copy = (&p).clone();
    out[0] = copy.max(Point::from(*BIAS.get())).add(Clone::clone(&p));
}

#[kernel]
fn functions(a: i32, x: &mut [i32]) {
    let (mut low, mut high) = (halve(a), max(a, 3));
    swap(&mut low, &mut high);
    mem::swap(&mut low, &mut x[1]);
    let table: [i32; 3] = array::from_fn(|i| cmp::min(i as i32, low));
    x[0] = iter::zip(table, PRIMES).map(|(t, p)| t * i32::from(p)).chain(iter::empty()).sum::<i32>();
    x[2] = odd(x).map(halve).fold(mem::take(&mut high), i32::wrapping_add) + size_of::<Point>() as i32;
}

#[kernel]
fn patterns(a: i32, out: &mut [i32]) {
    let token = match a.cmp(&0) {
        Ordering::Less => End,
        Ordering::Equal => Number(a),
        Ordering::Greater => Pair { left: a, right: -a },
    };
    let found = match token.clone() {
        End => None,
        Number(n) | Pair { left: n, right: 0 } if n > 2 => Some(n),
        Token::Number(1..=2) => Some(0),
        other => (other == token).then_some(1),
    };
    let Some(found) = found.map(Ok::<i32, ()>) else { return };
    if let [first, .., last] = out
        && matches!(found, Ok(0 | 1))
    {
        (*first, *last) = (*last, found.unwrap_or(7));
    }
}

#[kernel]
fn closures(n: u32, out: &mut [u32]) {
    let mut total = 0;
    let mut add = |x: u32| total += x;
    'rows: for row in Countdown(n).take(4) {
        #[unroll]
        for column in 0..2 {
            if row == column {
                continue 'rows;
            }
            add(row << column);
        }
    }
    total = total.pow(2);
    let scaled = move |x: u32| x * total;
    out[0] = scaled(3);
}

#[kernel]
fn pointers(x: &mut [i32]) {
    let local = x[0];
    let address = &local as *const i32;
    if !address.is_null() && x.len() > 1 {
        // SAFETY: the slice has two elements.
        unsafe { ptr::write(x.as_mut_ptr().add(1), address.read() ^ peek(x, 0)) };
    }
}

#[kernel]
fn reports(a: i32) {
    assert!(a != 0);
    assert_eq!(a & 1, 0, "{a} is odd");
    println!("{:?}", Point::new(a, a));
    printf!("%d\n", a);
    if a < 0 {
        unreachable!();
    }
}

#[kernel(fast_math, max_threads = 64)]
fn cooperation<T: Float>(#[comptime] scale: T, x: &[T], count: &mut [u32]) {
    let tile = shared::<[T; 64]>();
    tile[thread_idx().x] = (x[global_idx().x] * scale).sqrt();
    sync_threads();
    atomic::add(&mut count[0], warp::sum(u32::from(tile[0] > T::ONE)));
}

#[kernel]
pub fn increment(x: &mut [u8]) {
    x[0] += 1;
}

#[kernel]
fn quoted(f: impl Fn(i32) -> i32, x: &mut [i32]) {
    x[0] = f(x[0]);
}

#[device]
fn checksum(items: impl Iterator<Item = u32>) -> u32 {
    items.fold(0, |sum, item| sum ^ item)
}

#[derive(DeviceType)]
struct Holder<F: Fn(u32) -> u32>(F);

/// The size of a type that holds a closure is part of a fingerprint.
#[kernel]
fn captures(point: Point, weights: &[u32], out: &mut [u32]) {
    let first = &weights.first().copied();
    let mut countdown = Countdown(3);
    out[0] = checksum((0..3).map(|i| max(i, weights.len() as u32) ^ halve(point.x.count_ones())));
    out[1] = checksum((0..3).map(|i| match first {
        Some(weight) => countdown.next().unwrap_or(*weight),
        None => i,
    }));
    out[2] = checksum((0..3).map(move |i| checksum(weights.iter().map(|weight| weight.min(&i).clone()))));
    out[3] = (Holder(|x| x ^ checksum(weights.iter().map(|weight| Countdown(*weight).0.pow(x)))).0)(1);
    out[4] = checksum([*first].into_iter().map(|weight| match weight {
        Some(weight) => weight,
        None => point.y.unsigned_abs(),
    }));
}

/// The first two closures have no size, and an annotation adds none to the third.
#[kernel]
fn selections(points: &[Point], out: &mut [u32]) {
    out[0] = checksum(points.iter().map(|&Point { x, .. }| x).map(i32::unsigned_abs));
    out[1] = checksum([Some(out[0]), None].into_iter().filter(|item| matches!(item, Some(_))).flatten());
    out[2] = checksum((0..3).map(|i: u32| max(i, i.count_ones())));
}

pub fn compile_all() -> Result<Vec<Code>> {
    let sm = Target::sm(75);
    let step = 5;
    let mut builder = KernelBuilder::new("built");
    let out = builder.slice_mut::<u32>();
    let built = builder.build(&expr!(if let Some(first) = #out.first_mut() { *first ^= 1 }));
    [
        methods::compile(sm),
        functions::compile(sm),
        patterns::compile(sm),
        closures::compile(sm),
        captures::compile(sm),
        selections::compile(sm),
        pointers::compile(sm),
        reports::compile(sm),
        cooperation::compile(sm, 2.0f32),
        increment::compile(sm),
        quoted::compile(sm, &expr!(|v: i32| Point::new(v, #step).area().abs())),
        built.compile(sm),
    ]
    .into_iter()
    .collect()
}
