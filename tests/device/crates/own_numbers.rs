//! num-traits' traits on the user's own types, and the user's own traits of the same names.

use std::ops::{Add, Div, Mul, Rem, Sub};

use num_complex::Complex;
use num_traits::{FromPrimitive, Num as Number, One, ToPrimitive};
use terrane::prelude::*;

use crate::harness::Test;
use crate::std_oracle::integers;

pub fn tests() -> Vec<Test> {
    tests![a_finite_field]
}

const PRIME: u32 = 251;

#[derive(Clone, Copy, PartialEq, DeviceType)]
struct Residue(u32);

macro_rules! operators {
    ($($operator:ident $method:ident |$a:ident, $b:ident| $value:expr;)*) => {$(
        #[device]
        impl $operator for Residue {
            type Output = Self;

            fn $method(self, other: Self) -> Self {
                let ($a, $b) = (self.0, other.0);
                Self($value % PRIME)
            }
        }
    )*};
}

operators! {
    Add add |a, b| a + b;
    Sub sub |a, b| a + PRIME - b;
    Mul mul |a, b| a * b;
    Div div |a, b| a * num_traits::pow(Residue(b), PRIME as usize - 2).0;
    Rem rem |a, b| a % b;
}

#[device]
impl num_traits::Zero for Residue {
    fn zero() -> Self {
        Self(0)
    }

    fn is_zero(&self) -> bool {
        self.0.is_zero()
    }
}

#[device]
impl One for Residue {
    fn one() -> Self {
        Self(1)
    }
}

#[device]
impl Number for Residue {
    type FromStrRadixErr = std::num::ParseIntError;

    fn from_str_radix(text: &str, radix: u32) -> Result<Self, Self::FromStrRadixErr> {
        u32::from_str_radix(text, radix).map(Self)
    }
}

#[device]
impl ToPrimitive for Residue {
    fn to_i64(&self) -> Option<i64> {
        Some(self.0 as i64 - 125)
    }

    fn to_u64(&self) -> Option<u64> {
        self.to_i64()?.to_u64()
    }
}

#[device]
impl FromPrimitive for Residue {
    fn from_i64(value: i64) -> Option<Self> {
        Self::from_u64(value.to_u64()?)
    }

    fn from_u64(value: u64) -> Option<Self> {
        Some(Self((value % PRIME as u64) as u32))
    }
}

#[device]
fn slope<T: Number + Copy>(a: T, b: T) -> T {
    if b.is_zero() { T::zero() } else { (a - T::one()) / b }
}

mod namesakes {
    use terrane::prelude::*;

    #[device]
    pub trait Zero {
        fn zero() -> Self;
    }

    #[device]
    impl Zero for u32 {
        fn zero() -> u32 {
            7
        }
    }

    #[device]
    pub fn zeros<T: Zero>() -> (T, u32) {
        (T::zero(), u32::zero())
    }

    /// This `Float` is Terrane's.
    pub trait Rough: Float {
        const PI: Self;
    }

    impl Rough for f32 {
        const PI: f32 = 3.0;
    }

    #[device]
    pub fn errors<T: Rough>() -> (T, T) {
        (T::TAU - T::PI - T::PI, T::E)
    }
}

cases! {
    a_finite_field(input in integers(8)) {
        let (a, b) = (Residue(input.a as u8 as u32 % PRIME), Residue(input.b as u8 as u32 % PRIME));
    }
    (slope(a, b).0, a.is_one(), { let mut c = a; c.set_one(); c.0 });
    { let z = Complex::new(a, b).powu(5) / Complex::new(b, a); (z.re.0, z.im.0) };
    (a.to_i8(), a.to_u8(), a.to_f32(), Residue::from_f32(input.data[0] as f32 * 99.5).map(|r| r.0));
    (namesakes::zeros::<u32>(), namesakes::errors::<f32>());
}
