//! The arguments for parameters whose types do not show the macros what they are, as an alias of a slice does not.

use std::ops::{Deref, DerefMut};

use super::{Arguments, HasCounterpart};
use crate::memory::DeviceSlice;
use crate::tree::DeviceCopy;

/// What the host may pass for a `Parameter` that is written with a lifetime: a struct of slices, or an alias of a
/// reference.
///
/// # Safety
/// `push` adds what a kernel takes for a `Parameter`. For a struct, that is each field in order.
#[diagnostic::on_unimplemented(
    message = "a launch cannot take `{Self}` for a `{Parameter}`",
    note = "for a struct of slices `Name`, add `#[derive(Arguments)]` to it, and pass a `NameArgs`",
    note = "for a slice, pass a reference to a buffer or a view"
)]
pub unsafe trait Argument<'a, Parameter> {
    /// Adds it.
    fn push(self, arguments: &mut Arguments<'a>);
}

// SAFETY: a kernel takes a `&T` as a copy of the value.
#[diagnostic::do_not_recommend]
unsafe impl<'a, T: DeviceCopy> Argument<'a, &T> for &'a T {
    fn push(self, arguments: &mut Arguments<'a>) {
        arguments.value(self);
    }
}

// SAFETY: it adds a slice of the same elements.
#[diagnostic::do_not_recommend]
unsafe impl<'a, T: DeviceCopy, B: HoldsSlice<Element = T> + ?Sized> Argument<'a, &[T]> for &'a B {
    fn push(self, arguments: &mut Arguments<'a>) {
        arguments.slice(self.held());
    }
}

// SAFETY: as above.
#[diagnostic::do_not_recommend]
unsafe impl<'a, T: DeviceCopy, B: HoldsSlice<Element = T> + ?Sized> Argument<'a, &[T]> for &'a mut B {
    fn push(self, arguments: &mut Arguments<'a>) {
        arguments.slice(B::held(self));
    }
}

// SAFETY: as above, and the slice is one that the kernel may write.
#[diagnostic::do_not_recommend]
unsafe impl<'a, T: DeviceCopy, B: HoldsMutableSlice<Element = T> + ?Sized> Argument<'a, &mut [T]>
    for &'a mut B
{
    fn push(self, arguments: &mut Arguments<'a>) {
        arguments.slice_mut(self.held_mut());
    }
}

/// A device slice, or what dereferences to one in any number of steps.
pub trait HoldsSlice {
    type Element;

    fn held(&self) -> &DeviceSlice<Self::Element>;
}

pub trait HoldsMutableSlice: HoldsSlice {
    fn held_mut(&mut self) -> &mut DeviceSlice<Self::Element>;
}

#[doc(hidden)]
impl<T> HoldsSlice for DeviceSlice<T> {
    type Element = T;

    fn held(&self) -> &Self {
        self
    }
}

#[doc(hidden)]
impl<T> HoldsMutableSlice for DeviceSlice<T> {
    fn held_mut(&mut self) -> &mut Self {
        self
    }
}

#[doc(hidden)]
impl<B: Deref<Target: HoldsSlice>> HoldsSlice for B {
    type Element = <B::Target as HoldsSlice>::Element;

    fn held(&self) -> &DeviceSlice<Self::Element> {
        B::Target::held(self)
    }
}

#[doc(hidden)]
impl<B: DerefMut<Target: HoldsMutableSlice>> HoldsMutableSlice for B {
    fn held_mut(&mut self) -> &mut DeviceSlice<Self::Element> {
        B::Target::held_mut(self)
    }
}

/// What a parameter `&Name` refers to: a value, or a slice.
pub trait Referent {
    /// What the host's argument refers to.
    type OnHost: ?Sized;
    /// What must be `DeviceCopy`.
    type Copied;

    /// Adds the host's argument.
    fn push<'a>(argument: &'a Self::OnHost, arguments: &mut Arguments<'a>)
    where
        Self::Copied: DeviceCopy;
}

#[doc(hidden)]
impl<T> Referent for T {
    type OnHost = T;
    type Copied = T;

    #[inline(always)]
    fn push<'a>(argument: &'a T, arguments: &mut Arguments<'a>)
    where
        T: DeviceCopy,
    {
        arguments.value(argument);
    }
}

impl<T> Referent for [T] {
    type OnHost = DeviceSlice<T>;
    type Copied = T;

    #[inline]
    fn push<'a>(argument: &'a DeviceSlice<T>, arguments: &mut Arguments<'a>)
    where
        T: DeviceCopy,
    {
        arguments.slice(argument);
    }
}

/// What a parameter `&mut Name` may refer to.
#[diagnostic::on_unimplemented(
    message = "a kernel writes its results to slices: take `&mut [T]`, and use element 0",
    label = "not a slice"
)]
pub trait Writable {
    /// What the host's argument refers to.
    type OnHost: ?Sized;
}

impl<T> Writable for [T] {
    type OnHost = DeviceSlice<T>;
}

impl<'a, T: Referent<OnHost: 'a> + ?Sized> HasCounterpart for &'a T {
    type Counterpart = &'a T::OnHost;
}

impl<'a, T> HasCounterpart for &'a mut [T] {
    type Counterpart = &'a mut DeviceSlice<T>;
}
