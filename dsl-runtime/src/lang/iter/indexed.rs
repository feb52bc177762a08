//! The iterator over anything that has its items at hand: slices, their chunks, and arrays.

use std::ops::Range;

use terrane_macros::{DeviceType, twin};

use super::{DeviceDoubleEndedIterator, DeviceIterator, Hint};
use crate::lang::intrinsics as raw;
use crate::tree::DeviceType;

#[twin]
pub trait Source: DeviceType + Sized {
    type Item: DeviceType;

    /// Does not check the index.
    fn item(&self, index: usize) -> Self::Item;
}

#[derive(Clone, DeviceType)]
pub struct Items<S> {
    pub(in crate::lang) source: S,
    /// Its end is never below its start.
    indices: Range<usize>,
}

stand_in!([S: Source] Items<S> => S::Item, back [], exact []);

#[twin]
pub fn items<S>(source: S, count: usize) -> Items<S> {
    Items { source, indices: 0..count }
}

#[twin]
impl<S: Source> DeviceIterator for Items<S> {
    const ITEMS_ARE_PURE: bool = true;

    fn next(&mut self) -> Option<S::Item> {
        Some(self.source.item(self.indices.next()?))
    }

    fn nth(&mut self, n: usize) -> Option<S::Item> {
        Some(self.source.item(self.indices.nth(n)?))
    }

    fn size_hint(&self) -> Hint {
        let len = raw::wrapping_sub(self.indices.end, self.indices.start);
        (len, Some(len))
    }

    fn item_by_index(&mut self, index: usize) -> S::Item {
        self.source.item(raw::wrapping_add(self.indices.start, index))
    }
}

#[twin]
impl<S: Source> DeviceDoubleEndedIterator for Items<S> {
    fn next_back(&mut self) -> Option<S::Item> {
        Some(self.source.item(self.indices.next_back()?))
    }

    fn nth_back(&mut self, n: usize) -> Option<S::Item> {
        Some(self.source.item(self.indices.nth_back(n)?))
    }
}
