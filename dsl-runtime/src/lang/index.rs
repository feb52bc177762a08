//! The twins of `Index` and `IndexMut`, and the fact that finds them.
#![allow(clippy::should_implement_trait)]

use std::marker::PhantomData;
use std::ops::{Index, IndexMut};

use terrane_macros::twin;

use crate::tree::{Body, DeviceType, Fact, Slot, any, body_of, never};

#[twin]
pub trait DeviceIndex<I: DeviceType>: Index<I, Output: DeviceType> + DeviceType {
    fn index(&self, index: I) -> &Self::Output;

    /// The macro cannot tell whether `a[i]` is written to, so the lowering chooses between both twins.
    #[plain]
    fn index_mut_twin() -> Option<Body>;

    /// What the copy calls for `a[i]`. As a method, it has rustc dereference `a`.
    #[plain]
    fn this_index_impl_must_be_marked_device(&self, _index: I) -> (&Self, I) {
        never()
    }
}

#[twin]
pub trait DeviceIndexMut<I: DeviceType>: IndexMut<I> + DeviceIndex<I> {
    fn index_mut(&mut self, index: I) -> &mut Self::Output;
}

/// Stands for `B: Index<I>`.
pub struct Subscript<B: ?Sized, I>(PhantomData<I>, PhantomData<B>);

impl<B: ?Sized, I> Slot<Subscript<B, I>> {
    pub fn index(self, _subscript: (&B, I)) -> &B::Output
    where
        B: Index<I>,
    {
        never()
    }

    pub const fn index_fact(self) -> Fact
    where
        B: DeviceIndex<I>,
        I: DeviceType,
    {
        Fact::Index(|| body_of(|| B::index__must_be_marked_device(any(), any())), B::index_mut_twin)
    }
}

/// Finds the twin of `IndexMut` beside an `impl Index<I>`, if there is one: method lookup tries
/// [`IndexMutIsMarked`] before it borrows again for [`IndexMutIsMissing`].
pub struct IndexMutProbe<I>(PhantomData<I>);

impl<I> IndexMutProbe<I> {
    pub fn on<B: ?Sized>() -> Subscript<B, I> {
        Subscript(PhantomData, PhantomData)
    }
}

pub trait IndexMutIsMarked {
    fn twin(&self) -> Option<Body>;
}

impl<B: DeviceIndexMut<I> + ?Sized, I: DeviceType> IndexMutIsMarked for Subscript<B, I> {
    fn twin(&self) -> Option<Body> {
        Some(body_of(|| B::index_mut__must_be_marked_device(any(), any())))
    }
}

pub trait IndexMutIsMissing {
    fn twin(&self) -> Option<Body> {
        None
    }
}

impl<B: ?Sized, I> IndexMutIsMissing for &Subscript<B, I> {}
