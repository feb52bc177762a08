//! The twin of `Iterator`.

use std::cmp::Ordering;
use std::marker::PhantomData;

use terrane_macros::twin;

use super::combine::{Chain, Flatten, Peekable, Zip};
use super::select::{Filter, FilterMap, Fuse, MapWhile, Scan, SkipWhile, TakeWhile};
use super::stride::{Rev, Skip, StepBy, Take};
use super::transform::{Apply, Cloning, Copying, Enumerate, Inspect, Map};
use super::{
    DeviceDoubleEndedIterator, DeviceExactSizeIterator, DeviceIntoIterator, DeviceProduct, DeviceSum, Hint,
};
use crate::lang::cmp::{DeviceOrd, DevicePartialEq};
use crate::lang::convert::DeviceClone;
use crate::lang::intrinsics as raw;
use crate::lang::result::Try;
use crate::tree::DeviceType;

#[twin]
#[diagnostic::on_unimplemented(
    message = "iterating over `{Self}` is not device code",
    note = "put `#[device]` on the `impl Iterator`"
)]
pub trait DeviceIterator: Iterator<Item: DeviceType> + DeviceType + Sized {
    /// Whether `size_hint` is exact, and `item_by_index` gives the items if it is asked for each in turn.
    const ITEMS_BY_INDEX: bool = Self::ITEMS_ARE_PURE;
    /// Whether it also runs no code of the user's, so that items may be skipped or taken in any order.
    const ITEMS_ARE_PURE: bool = false;

    fn next(&mut self) -> Option<Self::Item>;

    /// The item that is `_index` after the next, with no check. It leaves the iterator where it is.
    fn item_by_index(&mut self, _index: usize) -> Self::Item {
        unreachable!()
    }

    /// Runs a `for` loop, whose body `f` may leave by `break` or `return`. An iterator that can run a plain
    /// counted loop overrides this. It must call `f` from one place only, as each call inlines the body.
    fn each<F: FnMut(Self::Item)>(mut self, mut f: F) {
        if Self::ITEMS_BY_INDEX {
            each_by_index(self, f);
        } else {
            while let Some(item) = self.next() {
                f(item);
            }
        }
    }

    /// `each`, for `self.skip(skip).step_by(step)`.
    fn each_in_steps<F: FnMut(Self::Item)>(mut self, skip: usize, step: usize, mut f: F) {
        if Self::ITEMS_ARE_PURE {
            (skip..self.size_hint().0).each_in_steps(0, step, |index| f(self.item_by_index(index)));
        } else {
            let mut skip = skip;
            while let Some(item) = self.nth(skip) {
                f(item);
                skip = raw::wrapping_sub(step, 1);
            }
        }
    }

    /// `find_map`, where `f` also gets the number of items before its own.
    fn each_until_found<B, F: FnMut(usize, Self::Item) -> Option<B>>(&mut self, mut f: F) -> Option<B> {
        if Self::ITEMS_ARE_PURE {
            // The iterator moves only afterwards, so that the loop has one plain counter.
            let len = self.size_hint().0;
            for index in 0..len {
                if let Some(found) = f(index, self.item_by_index(index)) {
                    self.nth(index);
                    return Some(found);
                }
            }
            self.nth(len.checked_sub(1)?);
            return None;
        }
        let mut index = 0;
        loop {
            if let Some(found) = f(index, self.next()?) {
                return Some(found);
            }
            index = raw::wrapping_add(index, 1);
        }
    }

    fn size_hint(&self) -> Hint {
        (0, None)
    }

    fn nth(&mut self, n: usize) -> Option<Self::Item> {
        nth_in_turn(self, n)
    }

    fn by_ref(&mut self) -> &mut Self {
        self
    }

    fn map<B, F: FnMut(Self::Item) -> B>(self, f: F) -> Map<Self, Apply<Self::Item, B, F>> {
        Map { iter: self, mapping: Apply(f, PhantomData) }
    }

    fn inspect<F: FnMut(&Self::Item)>(self, f: F) -> Map<Self, Inspect<Self::Item, F>> {
        Map { iter: self, mapping: Inspect(f, PhantomData) }
    }

    fn enumerate(self) -> Enumerate<Self> {
        Enumerate { iter: self, count: 0 }
    }

    fn copied<'a, T: Copy + 'a>(self) -> Map<Self, Copying>
    where
        Self: Iterator<Item = &'a T>,
    {
        Map { iter: self, mapping: Copying }
    }

    fn cloned<'a, T: DeviceClone + 'a>(self) -> Map<Self, Cloning>
    where
        Self: Iterator<Item = &'a T>,
    {
        Map { iter: self, mapping: Cloning }
    }

    fn filter<P: FnMut(&Self::Item) -> bool>(self, predicate: P) -> Filter<Self, P> {
        Filter { iter: self, predicate }
    }

    fn filter_map<B, F: FnMut(Self::Item) -> Option<B>>(self, f: F) -> FilterMap<Self, B, F> {
        FilterMap { iter: self, f }
    }

    fn take_while<P: FnMut(&Self::Item) -> bool>(self, predicate: P) -> TakeWhile<Self, P> {
        TakeWhile { iter: self, predicate, done: false }
    }

    fn skip_while<P: FnMut(&Self::Item) -> bool>(self, predicate: P) -> SkipWhile<Self, P> {
        SkipWhile { iter: self, predicate, started: false }
    }

    fn map_while<B, F: FnMut(Self::Item) -> Option<B>>(self, f: F) -> MapWhile<Self, B, F> {
        MapWhile { iter: self, f }
    }

    fn scan<S, B, F: FnMut(&mut S, Self::Item) -> Option<B>>(self, state: S, f: F) -> Scan<Self, S, B, F> {
        Scan { iter: self, state, f }
    }

    fn fuse(self) -> Fuse<Self> {
        Fuse { iter: self, done: false }
    }

    fn rev(self) -> Rev<Self>
    where
        Self: DeviceDoubleEndedIterator,
    {
        Rev { iter: self }
    }

    fn step_by(self, step: usize) -> StepBy<Self> {
        require!(step != 0, "assertion failed: step != 0");
        StepBy { iter: self, skip: 0, step }
    }

    fn skip(self, n: usize) -> Skip<Self> {
        Skip { iter: self, n }
    }

    fn take(self, n: usize) -> Take<Self> {
        Take { iter: self, n }
    }

    fn zip<U: DeviceIntoIterator>(self, other: U) -> Zip<Self, U::Twin> {
        Zip { a: self, b: other.into_iter() }
    }

    fn chain<U: DeviceIntoIterator<Item = Self::Item>>(self, other: U) -> Chain<Self, U::Twin> {
        Chain { a: self.fuse(), b: other.into_iter().fuse() }
    }

    fn peekable(self) -> Peekable<Self, Self::Item> {
        Peekable { iter: self, peeked: None }
    }

    fn flatten(self) -> Flatten<Self, <Self::Item as DeviceIntoIterator>::Twin>
    where
        Self::Item: DeviceIntoIterator,
    {
        // The lowering learns a closure's layout where the closure is made. It does not see through a
        // variable, so it lowers this loop and learns those in the items. The passes then remove it.
        let mut rehearse = false;
        if rehearse {
            for item in self {
                item.into_iter();
            }
        }
        Flatten { iter: self.fuse(), front: None }
    }

    fn flat_map<U: DeviceIntoIterator, F: FnMut(Self::Item) -> U>(
        self,
        f: F,
    ) -> Flatten<Map<Self, Apply<Self::Item, U, F>>, U::Twin> {
        self.map(f).flatten()
    }

    fn for_each<F: FnMut(Self::Item)>(self, f: F) {
        self.each(f);
    }

    fn fold<B, F: FnMut(B, Self::Item) -> B>(self, mut total: B, mut f: F) -> B {
        for item in self {
            total = f(total, item);
        }
        total
    }

    fn try_fold<B, F: FnMut(B, Self::Item) -> R, R: Try<Output = B>>(&mut self, mut total: B, mut f: F) -> R {
        let failure = self.each_until_found(|_, item| {
            let result = f(total, item);
            let Ok(next) = R::branch(result) else { return Some(result) };
            total = next;
            None
        });
        failure.unwrap_or(R::from_output(total))
    }

    fn try_for_each<F: FnMut(Self::Item) -> R, R: Try<Output = ()>>(&mut self, mut f: F) -> R {
        self.try_fold((), |(), item| f(item))
    }

    fn reduce<F: FnMut(Self::Item, Self::Item) -> Self::Item>(mut self, f: F) -> Option<Self::Item> {
        let first = self.next()?;
        Some(self.fold(first, f))
    }

    fn sum<S: DeviceSum<Self::Item>>(self) -> S {
        S::sum(self)
    }

    fn product<P: DeviceProduct<Self::Item>>(self) -> P {
        P::product(self)
    }

    fn count(self) -> usize {
        if Self::ITEMS_ARE_PURE { self.size_hint().0 } else { self.fold(0, |count: usize, _| count + 1) }
    }

    fn last(mut self) -> Option<Self::Item> {
        if Self::ITEMS_ARE_PURE {
            let index = self.size_hint().0.checked_sub(1)?;
            Some(self.item_by_index(index))
        } else {
            self.reduce(|_, item| item)
        }
    }

    fn min(self) -> Option<Self::Item>
    where
        Self::Item: DeviceOrd,
    {
        self.min_by(|a, b| Ord::cmp(a, b))
    }

    fn max(self) -> Option<Self::Item>
    where
        Self::Item: DeviceOrd,
    {
        self.max_by(|a, b| Ord::cmp(a, b))
    }

    fn min_by<F: FnMut(&Self::Item, &Self::Item) -> Ordering>(self, mut compare: F) -> Option<Self::Item> {
        self.reduce(|best, item| if let Ordering::Greater = compare(&best, &item) { item } else { best })
    }

    fn max_by<F: FnMut(&Self::Item, &Self::Item) -> Ordering>(self, mut compare: F) -> Option<Self::Item> {
        self.reduce(|best, item| if let Ordering::Greater = compare(&best, &item) { best } else { item })
    }

    fn min_by_key<K: DeviceOrd, F: FnMut(&Self::Item) -> K>(self, mut key: F) -> Option<Self::Item> {
        Some(self.map(|item| (key(&item), item)).min_by(|a, b| K::cmp(&a.0, &b.0))?.1)
    }

    fn max_by_key<K: DeviceOrd, F: FnMut(&Self::Item) -> K>(self, mut key: F) -> Option<Self::Item> {
        Some(self.map(|item| (key(&item), item)).max_by(|a, b| K::cmp(&a.0, &b.0))?.1)
    }

    fn any<F: FnMut(Self::Item) -> bool>(&mut self, mut f: F) -> bool {
        self.each_until_found(|_, item| f(item).then_some(())).is_some()
    }

    fn all<F: FnMut(Self::Item) -> bool>(&mut self, mut f: F) -> bool {
        !self.any(|item| !f(item))
    }

    fn find_map<B, F: FnMut(Self::Item) -> Option<B>>(&mut self, mut f: F) -> Option<B> {
        self.each_until_found(|_, item| f(item))
    }

    fn find<P: FnMut(&Self::Item) -> bool>(&mut self, mut predicate: P) -> Option<Self::Item> {
        self.each_until_found(|_, item| predicate(&item).then_some(item))
    }

    fn position<P: FnMut(Self::Item) -> bool>(&mut self, mut predicate: P) -> Option<usize> {
        self.each_until_found(|index, item| predicate(item).then_some(index))
    }

    fn rposition<P: FnMut(Self::Item) -> bool>(&mut self, predicate: P) -> Option<usize>
    where
        Self: DeviceDoubleEndedIterator + DeviceExactSizeIterator,
    {
        let last = raw::wrapping_sub(self.len(), 1);
        Some(raw::wrapping_sub(last, self.rev().position(predicate)?))
    }

    fn eq<U: DeviceIntoIterator>(self, other: U) -> bool
    where
        Self::Item: DevicePartialEq<U::Item>,
    {
        let mut other = other.into_iter();
        for item in self {
            if !matches!(other.next(), Some(theirs) if item == theirs) {
                return false;
            }
        }
        matches!(other.next(), None)
    }
}

#[twin]
pub(super) fn each_by_index<I: DeviceIterator, F: FnMut(I::Item)>(mut iter: I, mut f: F) {
    for index in 0..iter.size_hint().0 {
        f(iter.item_by_index(index));
    }
}

/// `nth`, by one call of `next` in a loop, so that a chain of adapters is inlined once.
#[twin]
pub(super) fn nth_in_turn<I: DeviceIterator>(iter: &mut I, mut n: usize) -> Option<I::Item> {
    loop {
        let item = I::next(iter)?;
        if n == 0 {
            return Some(item);
        }
        n = raw::wrapping_sub(n, 1);
    }
}
