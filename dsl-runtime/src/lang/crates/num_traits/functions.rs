//! The twins of num-traits' free functions.

use super::common::*;
use super::{DeviceNumCast, DeviceOne, DeviceSigned, DeviceZero};

#[twin]
pub fn zero<T: DeviceZero>() -> T {
    T::zero()
}

#[twin]
pub fn one<T: DeviceOne>() -> T {
    T::one()
}

#[twin]
pub fn cast<T: DeviceNumCast, U: DeviceNumCast>(value: T) -> Option<U> {
    DeviceNumCast::from(value)
}

#[twin]
pub fn abs<T: DeviceSigned>(value: T) -> T {
    T::abs(&value)
}

#[twin]
pub fn abs_sub<T: DeviceSigned>(value: T, other: T) -> T {
    T::abs_sub(&value, &other)
}

#[twin]
pub fn signum<T: DeviceSigned>(value: T) -> T {
    T::signum(&value)
}

#[twin]
pub fn clamp<T: DevicePartialOrd>(value: T, min: T, max: T) -> T {
    if value < min { min } else { clamp_max(value, max) }
}

#[twin]
pub fn clamp_min<T: DevicePartialOrd>(value: T, min: T) -> T {
    if value < min { min } else { value }
}

#[twin]
pub fn clamp_max<T: DevicePartialOrd>(value: T, max: T) -> T {
    if value > max { max } else { value }
}

/// Squares and multiplies, from the exponent's lowest bit. It never multiplies by one, which could change a zero's sign.
#[twin]
#[inline(always)]
pub fn pow<T: DeviceOne>(base: T, exponent: usize) -> T {
    if exponent == 0 {
        return T::one();
    }
    let lowest = exponent.trailing_zeros();
    let mut square = base;
    for _ in 0..lowest {
        square = square * square;
    }
    let mut power = square;
    let mut rest = exponent >> lowest >> 1;
    while rest != 0 {
        square = square * square;
        if rest & 1 == 1 {
            power = power * square;
        }
        rest >>= 1;
    }
    power
}
