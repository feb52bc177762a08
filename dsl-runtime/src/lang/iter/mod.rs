//! The twins of the iterator traits, and the fact that runs a `for` loop.
//!
//! std's iterators have private fields, so twins return iterators of Terrane's own. Those implement
//! `Iterator` only so that a twin's copy of the user's code has the same types; the host never makes one.
//!
//! A twin is not borrow-checked, but a closure keeps its state only in a variable that is declared `mut`.

/// Gives a twin's iterator the traits of std that its twins extend. Each bracket holds a trait's bounds.
macro_rules! stand_in {
    (
        [$($generics:tt)*] $t:ty => $item:ty
        $(, back [$($back:tt)*])? $(, exact [$($exact:tt)*])?
    ) => {
        impl<$($generics)*> Iterator for $t {
            type Item = $item;

            fn next(&mut self) -> Option<$item> {
                crate::tree::never()
            }
        }
        stand_in!(@back [$($generics)*] $t $(, [$($back)*])?);
        stand_in!(@exact [$($generics)*] $t $(, [$($exact)*])?);
    };
    (@back [$($generics:tt)*] $t:ty, [$($bounds:tt)*]) => {
        impl<$($generics)*> DoubleEndedIterator for $t where $($bounds)* {
            fn next_back(&mut self) -> Option<Self::Item> {
                crate::tree::never()
            }
        }
    };
    (@exact [$($generics:tt)*] $t:ty, [$($bounds:tt)*]) => {
        impl<$($generics)*> ExactSizeIterator for $t where $($bounds)* {}

        impl<$($generics)*> crate::lang::iter::DeviceExactSizeIterator for $t
        where
            Self: crate::lang::iter::DeviceIterator,
            $($bounds)*
        {
        }
    };
    (@$absent:ident $generics:tt $t:ty) => {};
}

mod combine;
mod indexed;
mod iterator;

mod range;
mod select;
pub mod sources;
mod stride;
mod transform;

use std::iter::{Product, Sum};
use std::ops::{Add, Mul};

use terrane_macros::twin;

pub use combine::PeekableMethods;
pub use indexed::{Items, Source, items};
pub use iterator::DeviceIterator;

use super::intrinsics as raw;
use super::number::{Builtin, Number, Operand};
use crate::tree::{DeviceType, Fact, Slot, any, body_of};

/// The least and the greatest number of items that are left.
type Hint = (usize, Option<usize>);

#[twin]
#[diagnostic::on_unimplemented(
    message = "iterating backwards over `{Self}` is not device code",
    note = "put `#[device]` on the `impl DoubleEndedIterator`"
)]
pub trait DeviceDoubleEndedIterator: DoubleEndedIterator + DeviceIterator {
    fn next_back(&mut self) -> Option<Self::Item>;

    /// [`DeviceIterator`]'s `each`, from the back.
    fn each_from_back<F: FnMut(Self::Item)>(mut self, mut f: F) {
        if Self::ITEMS_ARE_PURE {
            for index in (0..self.size_hint().0).rev() {
                f(self.item_by_index(index));
            }
        } else {
            while let Some(item) = self.next_back() {
                f(item);
            }
        }
    }

    fn nth_back(&mut self, n: usize) -> Option<Self::Item> {
        for _ in 0..n {
            self.next_back()?;
        }
        self.next_back()
    }

    fn rfold<B, F: FnMut(B, Self::Item) -> B>(self, init: B, f: F) -> B {
        self.rev().fold(init, f)
    }

    fn rfind<P: FnMut(&Self::Item) -> bool>(&mut self, predicate: P) -> Option<Self::Item> {
        self.by_ref().rev().find(predicate)
    }
}

#[twin]
#[diagnostic::on_unimplemented(
    message = "the length of `{Self}` is not device code",
    note = "put `#[device]` on the `impl ExactSizeIterator`"
)]
pub trait DeviceExactSizeIterator: ExactSizeIterator + DeviceIterator {
    fn len(&self) -> usize {
        let (least, most) = self.size_hint();
        if !Self::ITEMS_BY_INDEX {
            assert_eq!(most, Some(least));
        }
        least
    }
}

#[twin]
#[diagnostic::do_not_recommend]
impl<I: DeviceIterator> DeviceIterator for &mut I {
    fn next(&mut self) -> Option<I::Item> {
        I::next(*self)
    }

    fn size_hint(&self) -> Hint {
        I::size_hint(*self)
    }

    fn nth(&mut self, n: usize) -> Option<I::Item> {
        I::nth(*self, n)
    }
}

#[twin]
impl<I: DeviceDoubleEndedIterator> DeviceDoubleEndedIterator for &mut I {
    fn next_back(&mut self) -> Option<I::Item> {
        I::next_back(*self)
    }
}

#[twin]
impl<I: DeviceExactSizeIterator> DeviceExactSizeIterator for &mut I {
    fn len(&self) -> usize {
        I::len(*self)
    }
}

#[twin]
#[diagnostic::on_unimplemented(
    message = "iterating over `{Self}` is not device code",
    note = "put `#[device]` on the `impl Iterator` or `impl IntoIterator`"
)]
pub trait DeviceIntoIterator: IntoIterator<Item: DeviceType> + DeviceType + Sized {
    type Twin: DeviceIterator<Item = Self::Item>;

    fn into_iter(self) -> Self::Twin;
}

#[twin]
#[diagnostic::do_not_recommend]
impl<I: DeviceIterator> DeviceIntoIterator for I {
    type Twin = Self;

    fn into_iter(self) -> Self {
        self
    }
}

macro_rules! totals {
    ($($std:ident $device:ident $method:ident $operator:ident $op:tt;)*) => {$(
        #[twin]
        #[diagnostic::on_unimplemented(
            message = "totalling `{A}` into `{Self}` is not device code",
            note = "put `#[device]` on the `impl Sum` or `impl Product`, or use `fold`"
        )]
        pub trait $device<A: DeviceType = Self>: $std<A> + DeviceType {
            fn $method<I: DeviceIterator<Item = A>>(iter: I) -> Self;
        }

        #[twin]
        #[diagnostic::do_not_recommend]
        impl<T: Number + Builtin + Operand + $std<A> + $operator<Output = T>, A: Operand<Value = T>> $device<A> for T {
            fn $method<I: DeviceIterator<Item = A>>(iter: I) -> T {
                let mut total = host!(<T as $std<A>>::$method(std::iter::empty()));
                for item in iter {
                    total = total $op raw::convert::<A, T>(item);
                }
                total
            }
        }
    )*};
}

totals! {
    Sum DeviceSum sum Add +;
    Product DeviceProduct product Mul *;
}

#[twin]
fn drive<I: DeviceIntoIterator, F: FnMut(I::Item)>(iterable: I, body: F) {
    iterable.into_iter().each(body);
}

impl<I> Slot<I> {
    pub const fn driver(self) -> Fact
    where
        I: DeviceIntoIterator,
    {
        Fact::Callee(|| body_of(|| drive::twin::<I, fn(I::Item)>(any(), any())))
    }
}
