//! Raw pointers.

use terrane_macros::twin;

use super::cmp::{DevicePartialEq, DevicePartialOrd};
use super::convert::DeviceClone;
use super::intrinsics as raw;
use crate::tree::DeviceType;

/// `*const T` or `*mut T`. The host's copy of a body refuses a write through the first.
pub trait Pointer: DeviceType + Copy {
    type Target: DeviceType;
    type To<U: DeviceType>: DeviceType;
}

macro_rules! pointers {
    ($($kind:tt)*) => {$(
        impl<T: DeviceType> Pointer for *$kind T {
            type Target = T;
            type To<U: DeviceType> = *$kind U;
        }

        impl<T: DeviceType> DeviceClone for *$kind T {}
        impl<T: DeviceType> DevicePartialEq for *$kind T {}
        impl<T: DeviceType> DevicePartialOrd for *$kind T {}
    )*};
}
pointers!(const mut);

#[twin(PointerMethods)]
impl<P: Pointer> P {
    fn is_null(self) -> bool {
        self.addr() == 0
    }

    fn addr(self) -> usize {
        self.cast_const() as usize
    }

    fn cast<U>(self) -> P::To<U> {
        raw::transmute(self)
    }

    fn cast_const(self) -> *const P::Target {
        raw::transmute(self)
    }

    fn cast_mut(self) -> *mut P::Target {
        raw::transmute(self)
    }

    unsafe fn add(self, count: usize) -> P {
        raw::transmute(raw::offset(self.cast_const(), count))
    }

    unsafe fn sub(self, count: usize) -> P {
        PointerMethods::add(self, count.wrapping_neg())
    }

    unsafe fn offset(self, count: isize) -> P {
        PointerMethods::add(self, count as usize)
    }

    unsafe fn read(self) -> P::Target {
        *raw::transmute::<P, &P::Target>(self)
    }

    unsafe fn write(self, value: P::Target) {
        *raw::transmute::<P, &mut P::Target>(self) = value;
    }
}

/// The twins of the functions in `std::ptr`.
pub mod functions {
    use super::twin;

    #[twin]
    pub fn null<T>() -> *const T {
        0usize as *const T
    }

    #[twin]
    pub fn null_mut<T>() -> *mut T {
        0usize as *mut T
    }

    #[twin]
    pub unsafe fn read<T>(from: *const T) -> T {
        from.read()
    }

    #[twin]
    pub unsafe fn write<T>(to: *mut T, value: T) {
        to.write(value);
    }

    #[twin]
    pub fn from_ref<T>(value: &T) -> *const T {
        value
    }

    #[twin]
    pub fn from_mut<T>(value: &mut T) -> *mut T {
        value
    }
}
