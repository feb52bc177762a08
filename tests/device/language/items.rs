//! Generics, traits, operators, constants, recursion, and code that macros write.

use std::ops::{AddAssign, Index, IndexMut, Mul, Neg};

use terrane::prelude::*;

#[derive(Clone, Copy, Debug, Default, PartialEq, PartialOrd, DeviceType)]
struct Complex<T> {
    re: T,
    im: T,
}

#[device]
impl<T: Scalar> Mul for Complex<T> {
    type Output = Self;

    fn mul(self, z: Self) -> Self {
        Self { re: self.re * z.re - self.im * z.im, im: self.re * z.im + self.im * z.re }
    }
}

#[device]
impl<T: AddAssign> AddAssign<T> for Complex<T> {
    fn add_assign(&mut self, re: T) {
        self.re += re;
    }
}

#[device]
impl<T: Float> Neg for &Complex<T> {
    type Output = Complex<T>;

    fn neg(self) -> Complex<T> {
        Complex { im: -self.im, ..*self }
    }
}

#[derive(DeviceType)]
struct Ring<const N: usize>([Complex<i32>; N]);

#[device]
impl<const N: usize> Index<i32> for Ring<N> {
    type Output = Complex<i32>;

    fn index(&self, i: i32) -> &Complex<i32> {
        &self.0[i as usize % N]
    }
}

#[device]
impl<const N: usize> IndexMut<i32> for Ring<N> {
    fn index_mut(&mut self, i: i32) -> &mut Complex<i32> {
        self.0[0].im += 1;
        &mut self.0[i as usize % N]
    }
}

#[device]
trait Weigh {
    const UNIT: i32;
    type Weight: Copy;

    fn weight(&self) -> Self::Weight;

    fn units(&self) -> i32 {
        Self::UNIT
    }

    fn double(&mut self) {}
}

#[device]
impl Weigh for i32 {
    const UNIT: i32 = 1;
    type Weight = i64;

    fn weight(&self) -> i64 {
        *self as i64
    }
}

#[device]
impl<T: Scalar> Weigh for Complex<T> {
    const UNIT: i32 = 2;
    type Weight = f64;

    fn weight(&self) -> f64 {
        self.re.cast()
    }

    fn units(&self) -> i32 {
        Self::UNIT * 10
    }

    fn double(&mut self) {
        self.re *= 2.cast();
    }
}

#[device]
fn weigh<W>(thing: &W) -> (W::Weight, i32)
where
    W: Weigh,
{
    (W::weight(thing), thing.units() + <W as Weigh>::UNIT)
}

#[derive(DeviceType)]
struct Collatz(u32);

#[device]
impl Iterator for Collatz {
    type Item = u32;

    fn next(&mut self) -> Option<u32> {
        let n = self.0;
        self.0 = if n % 2 == 0 { n / 2 } else { 3 * n + 1 };
        if n > 1 { Some(n) } else { None }
    }
}

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, DeviceType)]
enum Rank {
    None,
    Some(i32, bool),
    Top,
}

/// Equal if their parities are, which a comparison of fields would miss.
#[derive(Clone, Copy, DeviceType)]
struct Parity(i32);

#[device]
impl PartialEq for Parity {
    fn eq(&self, other: &Self) -> bool {
        (self.0 ^ other.0) & 1 == 0
    }
}

#[derive(PartialEq, DeviceType)]
struct Wrapped(Parity);

#[derive(DeviceType)]
struct Window<'a> {
    values: &'a mut [i32],
    start: Option<usize>,
}

const PRIMES: [u8; 6] = [2, 3, 5, 7, 11, 13];
static ROWS: [&[Option<i16>]; 2] = [&[Some(-1), None], &[Some(7)]];
const START: Complex<f32> = Complex { re: 1.5, im: -2.0 };

mod geometry {
    #[terrane::device]
    pub fn area(width: i32, height: i32) -> i32 {
        width.wrapping_mul(height)
    }
}

use geometry::area as surface;

#[device]
fn power(base: i32, exponent: u32) -> i32 {
    if exponent == 0 { 1 } else { base.wrapping_mul(power(base, exponent - 1)) }
}

/// The macro's `x` and `'done` are not the caller's.
macro_rules! hygienic {
    ($name:ident, $x:ident, $label:lifetime, $body:expr) => {
        #[device]
        fn $name($x: i32) -> i32 {
            let x = 100;
            $label: {
                let y = 'done: {
                    if $x > 2 {
                        break 'done 1;
                    }
                    (|| 2 * $body)()
                };
                if y == 1 {
                    break $label -1;
                }
                x + y
            }
        }
    };
}
hygienic!(offset, x, 'done, x % 5 + 1);

cases! {
    fn operators(a, b) -> (Complex<f32>, Complex<i64>) {
        let mut z = Complex { re: a as f32, im: b as f32 } * START;
        z += 0.5;
        let w = Complex { re: a as i64 / 2, im: 3 };
        (-&z, w * w)
    } => (Complex { re: 2.5, im: -1.5 }, Complex { re: -9, im: 0 });

    fn indexing(a, b) -> (Complex<i32>, Complex<i32>) {
        let mut ring = Ring([Complex::default(); 3]);
        ring[a].re = b;
        ring[a].double();
        let by_reference = &&ring;
        (by_reference[a], ring[3])
    } => (Complex { re: 2, im: 2 }, Complex { re: 2, im: 2 });

    fn traits(a, b) -> ((i64, i32), (f64, i32)) {
        (weigh(&a), weigh(&Complex { re: b, im: 0 }))
    } => ((0, 2), (1.0, 22));

    fn iterators(a, b) -> u32 {
        let mut steps = 0;
        for n in Collatz((a as u32 & 15) + 6) { steps += n & 1 }
        steps
    } => 2;

    fn derived_traits(a, b) -> [bool; 7] {
        let rank = |n: i32| match n { 0 => Rank::None, 9 => Rank::Top, n => Rank::Some(n / 4, n > 1) };
        let (x, y, z) = (rank(a), rank(b), Complex { re: a as f32 / a as f32, im: 1.0 });
        [x == y, x < y, x.clone().max(y.clone()) == y, z == z, z <= START, Some(a) > Some(b), Wrapped(Parity(a)) != Wrapped(Parity(b))]
    } => [false, true, true, false, false, false, true];

    fn structs_of_references(a, b) -> [i32; 3] {
        let mut values = [0; 3];
        let window = Window { values: &mut values, start: if a < b { Some(1) } else { None } };
        if let Some(start) = window.start { window.values[start] = 5 }
        values
    } => [0, 5, 0];

    fn constants(a, b) -> (u8, i16, usize, u32) {
        const LOCAL: u32 = 1 << 4;
        let mut copy = PRIMES;
        copy[0] = 0;
        let cell = if let Some(n) = ROWS[a as usize & 1][b as usize & 1] { n } else { 0 };
        (PRIMES[b as usize] + copy[0] + b"xyz"[1], cell, size_of::<Complex<f64>>(), LOCAL + const { 2u32.pow(3) })
    } => (124, 0, 16, 24);

    fn paths(a, b) -> (i32, i32) { (geometry::area(a, b), surface(b, b)) } => (0, 1);

    fn an_item_hides_an_outer_variable(a, b) -> [i32; 3] {
        let step = |x: i32| x ^ 1;
        let mem = b;
        let inner = {
            #[device]
            fn step(x: i32) -> i32 { x ^ 8 }
            step(a)
        };
        let beside_a_module = {
            use std::mem;
            #[cfg(any())]
            fn step() {}
            step(mem) ^ mem::size_of::<u32>() as i32
        };
        [step(a), inner, beside_a_module]
    } => [1, 8, 4];

    fn recursion_on_constants(a, b) -> i32 { power(b, 5) } => 1;

    fn macro_hygiene(a, b) -> i32 { offset(a) } => 102;
}
