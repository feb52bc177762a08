//! The twins of `MaybeUninit`'s methods.
//!
//! On a device it is a piece of memory with the size and alignment of its `T`, and has no fields. So nothing but these
//! methods looks inside one: a print follows no reference in it, and checks no tag.

use std::mem::MaybeUninit;

use terrane_macros::twin;

use super::convert::DeviceClone;
use super::intrinsics as raw;
use crate::tree::{Arena, Datum, Description, DeviceCopy, DeviceType, Shape};

// SAFETY: the shape is the type's, and neither direction touches the contents.
unsafe impl<T: DeviceType> DeviceType for MaybeUninit<T> {
    fn __describe() -> Description {
        Description::of::<Self>(Shape::Uninit(T::__describe))
    }

    /// Nothing says whether there is a value to read, so a constant cannot cross.
    fn __encode(&self) -> Datum {
        Datum::Opaque
    }

    /// `Debug` shows only the type's name, so a print needs no contents.
    unsafe fn __decode(_: &Datum, arena: &mut Arena) -> Option<*mut Self> {
        arena.keep(Self::uninit())
    }
}

impl<T: DeviceType + Copy> DeviceClone for MaybeUninit<T> {}

#[twin(UninitMethods)]
impl<T> MaybeUninit<T> {
    fn uninit() -> MaybeUninit<T> {
        raw::uninit()
    }

    fn new(value: T) -> MaybeUninit<T> {
        let mut new: MaybeUninit<T> = raw::uninit();
        new.write(value);
        new
    }

    // Any other type may lie otherwise on a device, where zeros would mean another value.
    fn zeroed() -> MaybeUninit<T>
    where
        T: DeviceCopy,
    {
        let mut zeroed: MaybeUninit<T> = raw::uninit();
        let bytes = zeroed.as_mut_ptr().cast::<u8>();
        for index in 0..host!(size_of::<T>()) {
            bytes.add(index).write(0);
        }
        zeroed
    }

    fn write(&mut self, value: T) -> &mut T {
        let contents = self.assume_init_mut();
        *contents = value;
        contents
    }

    fn as_ptr(&self) -> *const T {
        raw::transmute(self)
    }

    fn as_mut_ptr(&mut self) -> *mut T {
        raw::transmute(self)
    }

    unsafe fn assume_init(self) -> T {
        self.assume_init_read()
    }

    unsafe fn assume_init_read(&self) -> T {
        *self.assume_init_ref()
    }

    unsafe fn assume_init_ref(&self) -> &T {
        raw::transmute(self)
    }

    unsafe fn assume_init_mut(&mut self) -> &mut T {
        raw::transmute(self)
    }
}
