//! Ranges of integers as iterators.

use std::ops::{Range, RangeFrom, RangeInclusive};

use terrane_macros::twin;

use super::{DeviceDoubleEndedIterator, DeviceExactSizeIterator, DeviceIterator, Hint};
use crate::lang::intrinsics as raw;
use crate::lang::number::Int;
use crate::lang::range::inclusive;

/// The number of steps from `start` up to `end`, which is not below it, unless a `usize` cannot hold that.
#[twin]
fn distance<T: Int>(start: T, end: T) -> Hint {
    let steps: T::Unsigned = raw::convert(raw::wrapping_sub(end, start));
    if T::BITS > usize::BITS && steps > raw::convert(usize::MAX) {
        (usize::MAX, None)
    } else {
        (raw::convert(steps), Some(raw::convert(steps)))
    }
}

/// `from + steps`, wrapped, and whether it is past the type's limit.
#[twin]
fn forward<T: Int>(from: T, steps: usize) -> (T, bool) {
    let by: T = raw::convert(steps);
    let to = raw::wrapping_add(from, by);
    let wraps = if T::SIGNED { to < from } else { raw::add_overflows(from, by) };
    (to, if T::BITS < usize::BITS { wraps | (steps >> T::BITS != 0) } else { wraps })
}

/// `from - steps`, likewise.
#[twin]
fn backward<T: Int>(from: T, steps: usize) -> (T, bool) {
    let (to, wraps) = forward(!from, steps);
    (!to, wraps)
}

/// Calls `f` from `start + skip` on, in steps. The test at the top is that of a hand-written loop, and the
/// passes remove the other where they know that the sum is small.
#[twin]
fn climb<T: Int, F: FnMut(T)>(start: T, end: T, includes_end: bool, skip: usize, step: usize, mut f: F) {
    let (mut item, wraps) = forward(start, skip);
    if wraps {
        return;
    }
    while if includes_end { item <= end } else { item < end } {
        f(item);
        let (next, wraps) = forward(item, step);
        if wraps {
            break;
        }
        item = next;
    }
}

#[twin]
impl<T: Int> DeviceIterator for Range<T>
where
    Self: Iterator<Item = T>,
{
    const ITEMS_ARE_PURE: bool = T::BITS <= usize::BITS;

    fn next(&mut self) -> Option<T> {
        let item = self.start;
        if item < self.end {
            self.start = raw::wrapping_add(item, T::ONE);
            Some(item)
        } else {
            None
        }
    }

    fn nth(&mut self, n: usize) -> Option<T> {
        let (item, wraps) = forward(self.start, n);
        self.start = if wraps { self.end } else { item.min(self.end) };
        self.next()
    }

    fn size_hint(&self) -> Hint {
        distance(self.start.min(self.end), self.end)
    }

    fn item_by_index(&mut self, index: usize) -> T {
        raw::wrapping_add(self.start, raw::convert(index))
    }

    fn each<F: FnMut(T)>(self, mut f: F) {
        let mut item = self.start;
        while item < self.end {
            f(item);
            item = raw::wrapping_add(item, T::ONE);
        }
    }

    fn each_in_steps<F: FnMut(T)>(self, skip: usize, step: usize, f: F) {
        climb(self.start, self.end, false, skip, step, f);
    }
}

#[twin]
impl<T: Int> DeviceDoubleEndedIterator for Range<T>
where
    Self: DoubleEndedIterator<Item = T>,
{
    fn next_back(&mut self) -> Option<T> {
        if self.start < self.end {
            self.end = raw::wrapping_sub(self.end, T::ONE);
            Some(self.end)
        } else {
            None
        }
    }

    fn nth_back(&mut self, n: usize) -> Option<T> {
        let (end, wraps) = backward(self.end, n);
        self.end = if wraps { self.start } else { end.max(self.start) };
        self.next_back()
    }

    fn each_from_back<F: FnMut(T)>(self, mut f: F) {
        let mut item = self.end;
        while self.start < item {
            item = raw::wrapping_sub(item, T::ONE);
            f(item);
        }
    }
}

impl<T: Int> DeviceExactSizeIterator for Range<T> where Self: ExactSizeIterator<Item = T> {}

#[twin]
impl<T: Int> DeviceIterator for RangeInclusive<T>
where
    Self: Iterator<Item = T>,
{
    const ITEMS_ARE_PURE: bool = T::BITS < usize::BITS;

    fn next(&mut self) -> Option<T> {
        self.nth(0)
    }

    fn nth(&mut self, n: usize) -> Option<T> {
        if self.is_empty() {
            return None;
        }
        let range = inclusive(self);
        let (item, wraps) = forward(range.start, n);
        range.exhausted = wraps | (item >= range.end);
        range.start = if range.exhausted { range.end } else { raw::wrapping_add(item, T::ONE) };
        if wraps | (item > range.end) { None } else { Some(item) }
    }

    fn size_hint(&self) -> Hint {
        if self.is_empty() {
            return (0, Some(0));
        }
        let steps = distance(*self.start(), *self.end()).0;
        (steps.saturating_add(1), steps.checked_add(1))
    }

    fn item_by_index(&mut self, index: usize) -> T {
        raw::wrapping_add(*self.start(), raw::convert(index))
    }

    fn each<F: FnMut(T)>(self, f: F) {
        self.each_in_steps(0, 1, f);
    }

    fn each_in_steps<F: FnMut(T)>(self, skip: usize, step: usize, f: F) {
        let range = inclusive(&self);
        if !range.exhausted {
            climb(range.start, range.end, true, skip, step, f);
        }
    }
}

#[twin]
impl<T: Int> DeviceDoubleEndedIterator for RangeInclusive<T>
where
    Self: DoubleEndedIterator<Item = T>,
{
    fn next_back(&mut self) -> Option<T> {
        self.nth_back(0)
    }

    fn nth_back(&mut self, n: usize) -> Option<T> {
        if self.is_empty() {
            return None;
        }
        let range = inclusive(self);
        let (item, wraps) = backward(range.end, n);
        range.exhausted = wraps | (item <= range.start);
        range.end = if range.exhausted { range.start } else { raw::wrapping_sub(item, T::ONE) };
        if wraps | (item < range.start) { None } else { Some(item) }
    }

    fn each_from_back<F: FnMut(T)>(self, mut f: F) {
        let (start, mut item) = (*self.start(), *self.end());
        if inclusive(&self).exhausted {
            return;
        }
        while start <= item {
            f(item);
            if item == T::MIN {
                break;
            }
            item = raw::wrapping_sub(item, T::ONE);
        }
    }
}

impl<T: Int> DeviceExactSizeIterator for RangeInclusive<T> where Self: ExactSizeIterator<Item = T> {}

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

    fn nth(&mut self, n: usize) -> Option<T> {
        let (item, wraps) = forward(self.start, n);
        if raw::overflow_checks() {
            require!(!wraps, "attempt to add with overflow");
        }
        self.start = item;
        self.next()
    }

    fn size_hint(&self) -> Hint {
        (usize::MAX, None)
    }
}
