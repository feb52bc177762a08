//! The twins of the functions in `std::mem`.

use terrane_macros::twin;

use super::intrinsics as raw;

#[twin]
pub fn swap<T>(a: &mut T, b: &mut T) {
    raw::swap(a, b);
}

#[twin]
pub fn replace<T>(place: &mut T, value: T) -> T {
    let old = *place;
    *place = value;
    old
}

#[twin]
pub fn take<T: Default>(place: &mut T) -> T {
    self::replace(place, T::default())
}

#[twin]
pub fn size_of<T>() -> usize {
    host!(std::mem::size_of::<T>())
}

#[twin]
pub fn align_of<T>() -> usize {
    host!(std::mem::align_of::<T>())
}

/// No type of a kernel has a `Drop`.
#[twin]
pub fn drop<T>(_: T) {}

#[twin]
pub unsafe fn transmute<T, U>(value: T) -> U {
    raw::transmute(value)
}
