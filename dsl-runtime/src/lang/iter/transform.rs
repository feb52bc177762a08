//! The adapters that give one item for each of another iterator's.

use std::marker::PhantomData;

use terrane_macros::{DeviceType, twin};

use super::iterator::{each_by_index, nth_in_turn};
use super::{DeviceDoubleEndedIterator, DeviceExactSizeIterator, DeviceIterator, Hint};
use crate::lang::convert::DeviceClone;
use crate::lang::intrinsics as raw;
use crate::tree::DeviceType;

/// What a [`Map`] does to each item.
#[twin]
pub trait Mapping<A: DeviceType>: DeviceType + Sized {
    type Output: DeviceType;
    /// Whether it runs no code of the user's, so that an item may be skipped without it.
    const IS_PURE: bool = false;

    fn map_item(&mut self, item: A) -> Self::Output;
}

#[derive(DeviceType)]
pub struct Apply<A, B, F: FnMut(A) -> B>(pub(super) F, pub(super) PhantomData<A>);

#[twin]
impl<A, B, F: FnMut(A) -> B> Mapping<A> for Apply<A, B, F> {
    type Output = B;

    fn map_item(&mut self, item: A) -> B {
        (self.0)(item)
    }
}

#[derive(DeviceType)]
pub struct Inspect<A, F: FnMut(&A)>(pub(super) F, pub(super) PhantomData<A>);

#[twin]
impl<A, F: FnMut(&A)> Mapping<A> for Inspect<A, F> {
    type Output = A;

    fn map_item(&mut self, item: A) -> A {
        (self.0)(&item);
        item
    }
}

#[derive(Clone, DeviceType)]
pub struct Copying;

#[twin]
impl<'a, T: Copy> Mapping<&'a T> for Copying {
    type Output = T;
    const IS_PURE: bool = true;

    fn map_item(&mut self, item: &'a T) -> T {
        *item
    }
}

#[derive(Clone, DeviceType)]
pub struct Cloning;

#[twin]
impl<'a, T: DeviceClone> Mapping<&'a T> for Cloning {
    type Output = T;

    fn map_item(&mut self, item: &'a T) -> T {
        T::clone(item)
    }
}

#[derive(Clone, DeviceType)]
pub struct Map<I, M> {
    pub(super) iter: I,
    pub(super) mapping: M,
}

stand_in!(
    [I: DeviceIterator, M: Mapping<I::Item>] Map<I, M> => M::Output,
    back [I: DoubleEndedIterator], exact [I: ExactSizeIterator]
);

#[twin]
impl<I: DeviceIterator, M: Mapping<I::Item>> DeviceIterator for Map<I, M> {
    const ITEMS_BY_INDEX: bool = I::ITEMS_BY_INDEX;
    const ITEMS_ARE_PURE: bool = I::ITEMS_ARE_PURE && M::IS_PURE;

    fn next(&mut self) -> Option<M::Output> {
        Some(self.mapping.map_item(self.iter.next()?))
    }

    fn nth(&mut self, n: usize) -> Option<M::Output> {
        if M::IS_PURE { Some(self.mapping.map_item(self.iter.nth(n)?)) } else { nth_in_turn(self, n) }
    }

    fn size_hint(&self) -> Hint {
        self.iter.size_hint()
    }

    fn item_by_index(&mut self, index: usize) -> M::Output {
        self.mapping.map_item(self.iter.item_by_index(index))
    }

    fn each_until_found<B, F: FnMut(usize, M::Output) -> Option<B>>(&mut self, mut f: F) -> Option<B> {
        self.iter.each_until_found(|index, item| f(index, self.mapping.map_item(item)))
    }

    fn each<F: FnMut(M::Output)>(mut self, mut f: F) {
        for item in self.iter {
            f(self.mapping.map_item(item));
        }
    }
}

#[twin]
impl<I: DeviceDoubleEndedIterator, M: Mapping<I::Item>> DeviceDoubleEndedIterator for Map<I, M> {
    fn next_back(&mut self) -> Option<M::Output> {
        Some(self.mapping.map_item(self.iter.next_back()?))
    }

    fn each_from_back<F: FnMut(M::Output)>(mut self, mut f: F) {
        for item in self.iter.rev() {
            f(self.mapping.map_item(item));
        }
    }
}

#[derive(Clone, DeviceType)]
pub struct Enumerate<I> {
    pub(super) iter: I,
    pub(super) count: usize,
}

stand_in!(
    [I: Iterator] Enumerate<I> => (usize, I::Item),
    back [I: DoubleEndedIterator + ExactSizeIterator], exact [I: ExactSizeIterator]
);

#[twin]
impl<I: DeviceIterator> DeviceIterator for Enumerate<I> {
    const ITEMS_BY_INDEX: bool = I::ITEMS_BY_INDEX;
    const ITEMS_ARE_PURE: bool = I::ITEMS_ARE_PURE;

    fn next(&mut self) -> Option<(usize, I::Item)> {
        let (index, item) = (self.count, self.iter.next()?);
        self.count += 1;
        Some((index, item))
    }

    fn nth(&mut self, n: usize) -> Option<(usize, I::Item)> {
        let item = self.iter.nth(n)?;
        let index = self.count + n;
        self.count = index + 1;
        Some((index, item))
    }

    fn size_hint(&self) -> Hint {
        self.iter.size_hint()
    }

    fn item_by_index(&mut self, index: usize) -> (usize, I::Item) {
        (raw::wrapping_add(self.count, index), self.iter.item_by_index(index))
    }

    fn each<F: FnMut((usize, I::Item))>(mut self, mut f: F) {
        if I::ITEMS_BY_INDEX {
            return each_by_index(self, f);
        }
        for item in self.iter {
            f((self.count, item));
            self.count = raw::wrapping_add(self.count, 1);
        }
    }
}

#[twin]
impl<I: DeviceDoubleEndedIterator + DeviceExactSizeIterator> DeviceDoubleEndedIterator for Enumerate<I> {
    fn next_back(&mut self) -> Option<(usize, I::Item)> {
        let item = self.iter.next_back()?;
        Some((raw::wrapping_add(self.count, self.iter.len()), item))
    }
}
