//! Ranges, as types and as iterators.

use std::ops::{Range, RangeFrom, RangeFull, RangeInclusive, RangeTo, RangeToInclusive};

use terrane_macros::{DeviceType, foreign, twin};

use super::DeviceIterator;
use crate::lang::intrinsics as raw;
use crate::lang::number::Int;
use crate::tree::{Arena, Datum, Description, DeviceType, Shape};

#[foreign]
#[derive(Clone, PartialEq)]
struct Range<T> {
    start: T,
    end: T,
}

#[foreign]
#[derive(Clone, PartialEq)]
struct RangeFrom<T> {
    start: T,
}

#[foreign]
#[derive(Clone, PartialEq)]
struct RangeTo<T> {
    end: T,
}

#[foreign]
#[derive(Clone, PartialEq)]
struct RangeToInclusive<T> {
    end: T,
}

#[foreign]
#[derive(Clone, PartialEq)]
struct RangeFull;

/// How a `RangeInclusive`, whose fields are private, lies on a device.
#[derive(DeviceType)]
pub struct Inclusive<T> {
    pub start: T,
    pub end: T,
    pub exhausted: bool,
}

// SAFETY: as a model, the type does not claim the host's layout.
unsafe impl<T: DeviceType> DeviceType for RangeInclusive<T> {
    fn describe() -> Description {
        let fields =
            if let Shape::Struct(fields) = Inclusive::<T>::describe().shape { fields } else { Vec::new() };
        Description::of::<Self>(Shape::Model(fields))
    }

    fn encode(&self) -> Datum {
        use std::ops::{Bound, RangeBounds};
        let exhausted = matches!(self.end_bound(), Bound::Excluded(_));
        Datum::Fields(vec![self.start().encode(), self.end().encode(), exhausted.encode()])
    }

    unsafe fn decode(datum: &Datum, arena: &mut Arena) -> Option<*mut Self> {
        // SAFETY: the caller keeps the arena.
        let model: Inclusive<T> = unsafe { arena.take(datum) }?;
        arena.keep(model.start..=model.end)
    }
}

/// The fields of an inclusive range. A twin is not borrow-checked, so this serves both mutabilities.
#[twin]
pub fn inclusive<T>(range: &RangeInclusive<T>) -> &mut Inclusive<T> {
    raw::transmute(range)
}

#[twin]
impl<T: Int> DeviceIterator for Range<T>
where
    Self: Iterator<Item = T>,
{
    fn next(&mut self) -> Option<T> {
        let item = self.start;
        if item < self.end {
            self.start = raw::wrapping_add(item, T::ONE);
            Some(item)
        } else {
            None
        }
    }

    fn each<F: FnMut(T)>(self, mut f: F) {
        let mut item = self.start;
        while item < self.end {
            f(item);
            item = raw::wrapping_add(item, T::ONE);
        }
    }
}

#[twin]
impl<T: Int> DeviceIterator for RangeInclusive<T>
where
    Self: Iterator<Item = T>,
{
    fn next(&mut self) -> Option<T> {
        let range = inclusive(self);
        let item = range.start;
        if range.exhausted || item > range.end {
            return None;
        }
        if item < range.end {
            range.start = raw::wrapping_add(item, T::ONE);
        } else {
            range.exhausted = true;
        }
        Some(item)
    }
}

#[twin]
impl<T: Int> DeviceIterator for RangeFrom<T>
where
    Self: Iterator<Item = T>,
{
    fn next(&mut self) -> Option<T> {
        let item = self.start;
        self.start += T::ONE;
        Some(item)
    }
}
