//! What arrays have beyond the methods of slices.

use terrane_macros::twin;

use super::element;
use crate::lang::convert::DeviceClone;
use crate::lang::intrinsics as raw;
use crate::lang::iter::{DeviceIntoIterator, Items, Source, items};

/// An array stays in registers only if each index is a constant, so loops over one this short are unrolled.
const SHORT: usize = 32;

#[twin]
pub fn from_fn<T, const N: usize, F: FnMut(usize) -> T>(mut make: F) -> [T; N] {
    let mut array: [T; N] = raw::uninit();
    if N <= SHORT {
        #[unroll]
        for index in 0..N {
            *element(&array, index) = make(index);
        }
    } else {
        for index in 0..N {
            *element(&array, index) = make(index);
        }
    }
    array
}

#[twin(ArrayMethods)]
impl<T, const N: usize> [T; N] {
    fn map<F: FnMut(T) -> U, U>(self, mut f: F) -> [U; N] {
        self::from_fn(|index| f(*element(&self, index)))
    }

    fn as_slice(&self) -> &[T] {
        self
    }

    fn as_mut_slice(&mut self) -> &mut [T] {
        self
    }

    fn each_ref(&self) -> [&T; N] {
        self::from_fn(|index| &*element(self, index))
    }

    fn each_mut(&mut self) -> [&mut T; N] {
        self::from_fn(|index| element(self, index))
    }
}

#[twin]
impl<T, const N: usize> Source for [T; N] {
    type Item = T;

    fn item(&self, index: usize) -> T {
        *element(self, index)
    }
}

#[twin]
impl<T, const N: usize> DeviceIntoIterator for [T; N] {
    type Twin = Items<Self>;

    fn into_iter(self) -> Items<Self> {
        items(self, N)
    }
}

#[twin]
impl<T: DeviceClone, const N: usize> DeviceClone for [T; N] {
    fn clone(&self) -> Self {
        self::from_fn(|index| T::clone(element(self, index)))
    }
}
