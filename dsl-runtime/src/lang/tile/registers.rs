//! Tiles in a block's registers, and the functions of their elements.

use std::mem::MaybeUninit;

use terrane_macros::{DeviceType, in_launch};

use super::block::{address_of, at, places, require_rows, unrolled};
use super::element::{Element, cast};
use super::vectors::{PerColumn, PerRow};
use crate::lang::intrinsics::{refuse, uninit, unless};
use crate::lang::simt::target_sm;

/// A matrix of `R` rows and `C` columns, spread over the registers of a block of `2 * R` threads.
///
/// Both are multiples of 16, and `C` is at most 256. Each thread holds `C / 2` elements.
#[derive(Clone, Copy, DeviceType)]
#[repr(C, align(16))]
pub struct Tile<T: Element, const R: usize, const C: usize> {
    /// Room for `C / 2` elements, which is no length that a generic array can have.
    halves: MaybeUninit<[T::__Halved; C]>,
}

#[in_launch("a tile")]
impl<T: Element, const R: usize, const C: usize> Tile<T, R, C> {
    pub(super) fn unwritten() -> Self {
        refuse(host!(unless(
            C % 16 == 0 && (16..=256).contains(&C),
            format_args!("a tile's columns must be a multiple of 16 up to 256, not {C}")
        )));
        require_rows::<R>();
        uninit()
    }

    /// One of this thread's elements.
    pub(super) fn own<'a>(&self, element: usize) -> &'a mut T {
        at(address_of(self), element)
    }

    pub(super) fn build(mut make: impl FnMut(usize) -> T) -> Self {
        let tile = Self::unwritten();
        if target_sm() != 0 && host!(size_of::<T>() == 2) {
            // The assembler makes one instruction of two conversions whose results are joined in this way.
            unrolled(C / 4, |pair| {
                let word: u32;
                ptx!("mov.b32 {}, {{{}, {}}};", out(word), in(make(2 * pair)), in(make(2 * pair + 1)), options(pure));
                *at(address_of(&tile), pair) = word;
            });
        } else {
            unrolled(C / 2, |element| *tile.own(element) = make(element));
        }
        tile
    }

    /// `make` also gets the element's row and column.
    pub(super) fn build_indexed(mut make: impl FnMut(usize, usize, usize) -> T) -> Self {
        let place = places::<R>();
        Self::build(|element| make(element, place(element).0, place(element).1))
    }

    /// Each element is `value`, as the thread that holds it passes that.
    pub fn splat(value: T) -> Self {
        Self::build(|_| value)
    }

    /// Each element is `make(row, column)`, which one thread calls.
    pub fn from_fn(mut make: impl FnMut(usize, usize) -> T) -> Self {
        Self::build_indexed(|_, row, column| make(row, column))
    }

    /// Has one thread call `visit(element, row, column)` for each element.
    pub fn for_each(&self, mut visit: impl FnMut(T, usize, usize)) {
        let place = places::<R>();
        unrolled(C / 2, |element| visit(*self.own(element), place(element).0, place(element).1));
    }

    /// A function of each element.
    pub fn map<U: Element>(&self, mut f: impl FnMut(T) -> U) -> Tile<U, R, C> {
        Tile::build(|element| f(*self.own(element)))
    }

    /// A function of each element, its row and its column.
    pub fn map_indexed<U: Element>(&self, mut f: impl FnMut(T, usize, usize) -> U) -> Tile<U, R, C> {
        Tile::build_indexed(|element, row, column| f(*self.own(element), row, column))
    }

    /// Keeps the elements for which `keep(row, column)` holds, and has `other` in place of the rest.
    pub fn mask(&self, other: T, mut keep: impl FnMut(usize, usize) -> bool) -> Self {
        self.map_indexed(|value, row, column| if keep(row, column) { value } else { other })
    }

    /// A function of each element and that of another tile.
    pub fn zip<U: Element, V: Element>(
        &self,
        other: &Tile<U, R, C>,
        mut f: impl FnMut(T, U) -> V,
    ) -> Tile<V, R, C> {
        Tile::build(|element| f(*self.own(element), *other.own(element)))
    }

    /// A function of each element, that of another tile, its row and its column.
    pub fn zip_indexed<U: Element, V: Element>(
        &self,
        other: &Tile<U, R, C>,
        mut f: impl FnMut(T, U, usize, usize) -> V,
    ) -> Tile<V, R, C> {
        Tile::build_indexed(|element, row, column| f(*self.own(element), *other.own(element), row, column))
    }

    /// A function of each element and its row's value.
    pub fn zip_rows<U: Element, V: Element>(
        &self,
        rows: &PerRow<U, R>,
        mut f: impl FnMut(T, U) -> V,
    ) -> Tile<V, R, C> {
        Tile::build(|element| f(*self.own(element), rows.of_element(element)))
    }

    /// A function of each element and its column's value.
    pub fn zip_columns<U: Element, V: Element>(
        &self,
        columns: &PerColumn<U, C>,
        mut f: impl FnMut(T, U) -> V,
    ) -> Tile<V, R, C> {
        Tile::build(|element| f(*self.own(element), columns.of_element(element)))
    }

    /// Each element, converted as by [`Scalar::cast`](crate::Scalar::cast).
    pub fn cast<U: Element>(&self) -> Tile<U, R, C> {
        self.map(|value| cast(value))
    }
}
