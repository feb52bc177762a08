//! Indexing of slices and arrays.

use std::ops::{Range, RangeFrom, RangeFull, RangeInclusive, RangeTo, RangeToInclusive};

use terrane_macros::twin;

use super::{element, part};
use crate::lang::index::{DeviceIndex, DeviceIndexMut, IndexMutIsMarked, IndexMutProbe};
use crate::lang::intrinsics as raw;
use crate::lang::range::inclusive;
use crate::tree::{Body, DeviceType};

/// What can index a slice. A twin is not borrow-checked, so one method serves both mutabilities.
#[twin]
pub trait SliceIndex<T: DeviceType>:
    std::slice::SliceIndex<[T], Output: DeviceType> + DeviceType + Sized
{
    fn fits(&self, len: usize) -> bool;

    /// Rust's fault, unless the index fits.
    fn check(&self, len: usize);

    fn select_unchecked<'a>(self, slice: &'a [T]) -> &'a mut Self::Output;

    fn select<'a>(self, slice: &'a [T]) -> &'a mut Self::Output {
        SliceIndex::<T>::check(&self, slice.len());
        self.select_unchecked(slice)
    }
}

#[twin]
impl<T> SliceIndex<T> for usize {
    fn fits(&self, len: usize) -> bool {
        *self < len
    }

    fn check(&self, len: usize) {
        require!(*self < len, "index out of bounds: the len is {} but the index is {}", len, *self);
    }

    fn select_unchecked<'a>(self, slice: &'a [T]) -> &'a mut T {
        element(slice, self)
    }
}

/// A range of indices.
#[twin]
pub trait Span: DeviceType + Sized {
    const INCLUDES_END: bool = false;

    /// The start and the end, as written, within a slice of the length `len`.
    fn span_ends(&self, len: usize) -> (usize, usize);
}

#[twin]
impl<T, S: Span + std::slice::SliceIndex<[T], Output = [T]>> SliceIndex<T> for S {
    fn fits(&self, len: usize) -> bool {
        let (start, end) = self.span_ends(len);
        if S::INCLUDES_END {
            end < len && start <= raw::wrapping_add(end, 1)
        } else {
            end <= len && start <= end
        }
    }

    fn check(&self, len: usize) {
        let (start, end) = self.span_ends(len);
        let past = raw::wrapping_add(end, S::INCLUDES_END as usize);
        let end_fits = if S::INCLUDES_END { end < len } else { end <= len };
        require!(start <= len, "range start index {} out of range for slice of length {}", start, len);
        require!(end_fits, "range end index {} out of range for slice of length {}", end, len);
        require!(start <= past, "slice index starts at {} but ends at {}", start, past);
    }

    fn select_unchecked<'a>(self, slice: &'a [T]) -> &'a mut [T] {
        let (start, end) = self.span_ends(slice.len());
        part(slice, start, raw::wrapping_add(end, S::INCLUDES_END as usize))
    }
}

#[twin]
impl Span for Range<usize> {
    fn span_ends(&self, _: usize) -> (usize, usize) {
        (self.start, self.end)
    }
}

#[twin]
impl Span for RangeFrom<usize> {
    fn span_ends(&self, len: usize) -> (usize, usize) {
        (self.start, len)
    }
}

#[twin]
impl Span for RangeTo<usize> {
    fn span_ends(&self, _: usize) -> (usize, usize) {
        (0, self.end)
    }
}

#[twin]
impl Span for RangeFull {
    fn span_ends(&self, len: usize) -> (usize, usize) {
        (0, len)
    }
}

#[twin]
impl Span for RangeToInclusive<usize> {
    const INCLUDES_END: bool = true;

    fn span_ends(&self, _: usize) -> (usize, usize) {
        (0, self.end)
    }
}

#[twin]
impl Span for RangeInclusive<usize> {
    const INCLUDES_END: bool = true;

    fn span_ends(&self, len: usize) -> (usize, usize) {
        let range = inclusive(self);
        let is_spent = range.exhausted && range.end < len;
        (if is_spent { raw::wrapping_add(range.end, 1) } else { range.start }, range.end)
    }
}

macro_rules! sequences {
    ($([$($generics:tt)*] $t:ty;)*) => {$(
        #[twin]
        impl<T, I: SliceIndex<T>, $($generics)*> DeviceIndex<I> for $t {
            fn index(&self, index: I) -> &I::Output {
                index.select(self)
            }

            #[plain]
            fn index_mut_twin() -> Option<Body> {
                IndexMutProbe::<I>::on::<Self>().twin()
            }
        }

        #[twin]
        impl<T, I: SliceIndex<T>, $($generics)*> DeviceIndexMut<I> for $t {
            fn index_mut(&mut self, index: I) -> &mut I::Output {
                index.select(self)
            }
        }
    )*};
}
sequences!([] [T]; [const N: usize] [T; N];);
