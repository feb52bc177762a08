//! The twins of the iterator traits, and the fact that runs a `for` loop.
//!
//! std's iterators have private fields, so twins return iterators of Terrane's own. Those implement
//! `Iterator` only so that a twin's copy of the user's code has the same types; the host never makes one.

mod range;

use terrane_macros::twin;

use crate::tree::{DeviceType, Fact, Slot, any, body_of};

#[twin]
#[diagnostic::on_unimplemented(
    message = "iterating over `{Self}` is not device code",
    note = "put `#[device]` on the `impl Iterator`"
)]
pub trait DeviceIterator: Iterator<Item: DeviceType> + DeviceType + Sized {
    fn next(&mut self) -> Option<Self::Item>;

    /// Runs a `for` loop, whose body `f` may leave by `break` or `return`. An iterator that can run a plain
    /// counted loop overrides this. It must call `f` from one place only, as each call inlines the body.
    fn each<F: FnMut(Self::Item)>(mut self, mut f: F) {
        while let Some(item) = self.next() {
            f(item);
        }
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
