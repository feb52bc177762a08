//! What a module is compiled with in place of `terrane`, and the routines that its translation calls by name.

pub mod entry;
mod memory;
mod message;
mod regions;
mod x86;

pub use terrane_support_derive::DeviceType;

pub mod prelude {
    pub use crate::DeviceType;
}

/// As `terrane::Opaque`.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
#[repr(transparent)]
pub struct Opaque<T>(pub T);

impl<T> Opaque<T> {
    pub fn wrap_slice(values: &[T]) -> &[Self] {
        // SAFETY: both types have one layout.
        unsafe { std::slice::from_raw_parts(values.as_ptr().cast(), values.len()) }
    }

    pub fn peel_slice(values: &[Self]) -> &[T] {
        // SAFETY: both types have one layout.
        unsafe { std::slice::from_raw_parts(values.as_ptr().cast(), values.len()) }
    }

    pub fn peel_slice_mut(values: &mut [Self]) -> &mut [T] {
        // SAFETY: both types have one layout.
        unsafe { std::slice::from_raw_parts_mut(values.as_mut_ptr().cast(), values.len()) }
    }
}

impl<T> std::ops::Deref for Opaque<T> {
    type Target = T;

    fn deref(&self) -> &T {
        &self.0
    }
}

impl<T> std::ops::DerefMut for Opaque<T> {
    fn deref_mut(&mut self) -> &mut T {
        &mut self.0
    }
}
