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

    unsafe fn read_unaligned(self) -> P::Target {
        raw::read_unaligned(self.cast_const())
    }

    unsafe fn write_unaligned(self, value: P::Target) {
        raw::write_unaligned(self.cast_const(), value);
    }

    unsafe fn write_bytes(self, value: u8, count: usize) {
        let end = PointerMethods::add(self, count).cast_mut() as *mut u8;
        let mut byte = self.cast_mut() as *mut u8;
        while byte != end {
            *byte = value;
            byte = raw::offset(byte, 1);
        }
    }

    unsafe fn replace(self, value: P::Target) -> P::Target {
        let old = self.read();
        self.write(value);
        old
    }

    unsafe fn swap(self, other: *mut P::Target) {
        other.write(self.replace(other.read()));
    }

    unsafe fn copy_to_nonoverlapping(self, to: *mut P::Target, count: usize) {
        for index in 0..count {
            *raw::offset(to, index) = *raw::offset(self.cast_const(), index);
        }
    }

    unsafe fn copy_to(self, to: *mut P::Target, count: usize) {
        if to <= self.cast_mut() {
            return self.copy_to_nonoverlapping(to, count);
        }
        // From the back, so that each item is read before it is overwritten.
        for index in (0..count).rev() {
            *raw::offset(to, index) = *raw::offset(self.cast_const(), index);
        }
    }

    unsafe fn copy_from_nonoverlapping(self, from: *const P::Target, count: usize) {
        from.copy_to_nonoverlapping(self.cast_mut(), count);
    }

    unsafe fn copy_from(self, from: *const P::Target, count: usize) {
        from.copy_to(self.cast_mut(), count);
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
    pub unsafe fn read_unaligned<T>(from: *const T) -> T {
        from.read_unaligned()
    }

    #[twin]
    pub unsafe fn write_unaligned<T>(to: *mut T, value: T) {
        to.write_unaligned(value);
    }

    #[twin]
    pub unsafe fn write_bytes<T>(to: *mut T, value: u8, count: usize) {
        to.write_bytes(value, count);
    }

    #[twin]
    pub unsafe fn replace<T>(place: *mut T, value: T) -> T {
        place.replace(value)
    }

    #[twin]
    pub unsafe fn swap<T>(a: *mut T, b: *mut T) {
        a.swap(b);
    }

    #[twin]
    pub unsafe fn copy<T>(from: *const T, to: *mut T, count: usize) {
        from.copy_to(to, count);
    }

    #[twin]
    pub unsafe fn copy_nonoverlapping<T>(from: *const T, to: *mut T, count: usize) {
        from.copy_to_nonoverlapping(to, count);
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
