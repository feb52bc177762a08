//! Ranges, and their methods other than those of iterators.

use std::ops::{Range, RangeFrom, RangeFull, RangeInclusive, RangeTo, RangeToInclusive};

use terrane_macros::{DeviceType, foreign, twin};

use super::cmp::DevicePartialOrd;
use super::convert::DeviceClone;
use super::intrinsics as raw;
use super::number::Int;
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
#[repr(C)] // As a model is laid out.
pub struct Inclusive<T> {
    pub start: T,
    pub end: T,
    pub exhausted: bool,
}

// SAFETY: as a model, the type does not claim the host's layout.
unsafe impl<T: DeviceType> DeviceType for RangeInclusive<T> {
    fn __describe() -> Description {
        let fields =
            if let Shape::Struct(fields) = Inclusive::<T>::__describe().shape { fields } else { Vec::new() };
        Description::of::<Self>(Shape::Model(fields))
    }

    fn __encode(&self) -> Datum {
        use std::ops::{Bound, RangeBounds};
        let exhausted = matches!(self.end_bound(), Bound::Excluded(_));
        Datum::Fields(vec![self.start().__encode(), self.end().__encode(), exhausted.__encode()])
    }

    unsafe fn __decode(datum: &Datum, arena: &mut Arena) -> Option<*mut Self> {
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

#[twin(RangeMethods)]
impl<T: DevicePartialOrd> Range<T> {
    fn contains(&self, item: &T) -> bool {
        self.start <= *item && *item < self.end
    }

    fn is_empty(&self) -> bool {
        !(self.start < self.end)
    }
}

#[twin(InclusiveMethods)]
impl<T: DevicePartialOrd> RangeInclusive<T> {
    fn start(&self) -> &T {
        &inclusive(self).start
    }

    fn end(&self) -> &T {
        &inclusive(self).end
    }

    fn contains(&self, item: &T) -> bool {
        let range = inclusive(self);
        range.start <= *item && if range.exhausted { *item < range.end } else { *item <= range.end }
    }

    fn is_empty(&self) -> bool {
        let range = inclusive(self);
        range.exhausted || !(range.start <= range.end)
    }
}

#[twin(RangeFromMethods)]
impl<T: DevicePartialOrd> RangeFrom<T> {
    fn contains(&self, item: &T) -> bool {
        self.start <= *item
    }
}

impl<T: Int> DeviceClone for RangeInclusive<T> {}
