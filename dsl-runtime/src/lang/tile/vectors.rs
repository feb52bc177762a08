//! A value for each of a tile's rows, or for each of its columns. Several threads hold copies of each.

use std::mem::MaybeUninit;

use terrane_macros::{DeviceType, in_launch};

use super::block::{address_of, at, column_of, lane, require_rows, require_warps, row_of, unrolled, warp};
use super::element::Element;
use crate::lang::intrinsics::{refuse, uninit, unless};

/// A value for each row of a [`Tile`](super::Tile).
#[derive(Clone, Copy, DeviceType)]
pub struct PerRow<T, const R: usize> {
    pub(super) upper: T,
    pub(super) lower: T,
}

/// A value for each column of a [`Tile`](super::Tile).
#[derive(Clone, Copy, DeviceType)]
#[repr(C, align(16))]
pub struct PerColumn<T: Element, const C: usize> {
    /// A thread has `C / 4` values, at the start.
    halves: MaybeUninit<[T::__Halved; C]>,
}

#[in_launch("a tile")]
impl<T: Element, const R: usize> PerRow<T, R> {
    pub(super) fn of_element(&self, element: usize) -> T {
        if element / 2 % 2 == 0 { self.upper } else { self.lower }
    }

    /// Each row has `value`.
    pub fn splat(value: T) -> Self {
        Self::from_fn(|_| value)
    }

    /// Each row has `make(row)`, which several threads call.
    pub fn from_fn(make: impl Fn(usize) -> T) -> Self {
        require_rows::<R>();
        PerRow { upper: make(row_of(0)), lower: make(row_of(2)) }
    }

    /// Has one thread call `visit(value, row)` for each row.
    pub fn for_each(&self, mut visit: impl FnMut(T, usize)) {
        if lane() % 4 == 0 {
            visit(self.upper, row_of(0));
            visit(self.lower, row_of(2));
        }
    }

    /// Whether `test` holds for any row of which this thread has elements. Threads may differ.
    ///
    /// It lets a thread skip a map that would change nothing.
    pub fn any_own(&self, test: impl Fn(T) -> bool) -> bool {
        test(self.upper) | test(self.lower)
    }

    /// A function of each value.
    pub fn map<U: Element>(&self, f: impl Fn(T) -> U) -> PerRow<U, R> {
        PerRow { upper: f(self.upper), lower: f(self.lower) }
    }

    /// A function of each value and that of another vector.
    pub fn zip<U: Element, V: Element>(&self, other: &PerRow<U, R>, f: impl Fn(T, U) -> V) -> PerRow<V, R> {
        PerRow { upper: f(self.upper, other.upper), lower: f(self.lower, other.lower) }
    }
}

#[in_launch("a tile")]
impl<T: Element, const C: usize> PerColumn<T, C> {
    /// The index of the upper of a thread's two elements in the column of its `index`th value.
    pub(super) fn upper_element(index: usize) -> usize {
        index / 2 * 4 + index % 2
    }

    pub(super) fn own<'a>(&self, index: usize) -> &'a mut T {
        at(address_of(self), index)
    }

    pub(super) fn of_element(&self, element: usize) -> T {
        *self.own(element / 4 * 2 + element % 2)
    }

    pub(super) fn build(make: impl Fn(usize) -> T) -> Self {
        refuse(host!(unless(
            C % 16 == 0,
            format_args!("a tile's columns must be a multiple of 16, not {C}")
        )));
        require_warps();
        let vector: Self = uninit();
        unrolled(C / 4, |index| *vector.own(index) = make(index));
        vector
    }

    /// Each column has `value`.
    pub fn splat(value: T) -> Self {
        Self::build(|_| value)
    }

    /// Each column has `make(column)`, which several threads call.
    pub fn from_fn(make: impl Fn(usize) -> T) -> Self {
        Self::build(|index| make(column_of(Self::upper_element(index))))
    }

    /// Has one thread call `visit(value, column)` for each column.
    pub fn for_each(&self, mut visit: impl FnMut(T, usize)) {
        if warp() == 0 && lane() < 4 {
            unrolled(C / 4, |index| visit(*self.own(index), column_of(Self::upper_element(index))));
        }
    }

    /// A function of each value.
    pub fn map<U: Element>(&self, f: impl Fn(T) -> U) -> PerColumn<U, C> {
        PerColumn::build(|index| f(*self.own(index)))
    }

    /// A function of each value and that of another vector.
    pub fn zip<U: Element, V: Element>(
        &self,
        other: &PerColumn<U, C>,
        f: impl Fn(T, U) -> V,
    ) -> PerColumn<V, C> {
        PerColumn::build(|index| f(*self.own(index), *other.own(index)))
    }
}
