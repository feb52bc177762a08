//! How an entry takes its arguments and gives its result, by the convention of `terrane_ir::program::Program`.
//!
//! An entry names no types: rustc infers a [`Probe`] for each. An inherent method wins over a trait's, so references
//! and `Option` get the inherent ones, and all other types those of [`ByValue`].

use std::marker::PhantomData;
use std::slice::{from_raw_parts, from_raw_parts_mut};

unsafe extern "C" {
    /// Tells the translation the layout and the type's name of what the entry's next address points at.
    safe fn terrane_layout(bytes: usize, align: usize, name: *const u8);
    /// Has guarded code check that these bytes are within an allocation.
    safe fn terrane_touch(address: *const u8, bytes: usize);
}

pub struct Probe<T>(PhantomData<T>);

pub fn probe<T>() -> Probe<T> {
    Probe(PhantomData)
}

impl<T> Probe<T> {
    pub fn any(&self) -> T {
        unreachable!()
    }

    pub fn pin(&self, _value: T) {}
}

/// Both unsafe methods need addresses that are valid by the convention.
pub trait ByValue<T> {
    #[inline(always)]
    fn declare(&self) {
        declare::<T>();
    }

    #[inline(always)]
    unsafe fn take(&self, address: *mut u8, _len: usize) -> T {
        unsafe { address.cast::<T>().read() }
    }

    #[inline(always)]
    unsafe fn give(&self, value: T, to: *mut u8) {
        unsafe { to.cast::<T>().write(value) }
    }

    #[inline(always)]
    fn payload(&self) -> Probe<T> {
        probe()
    }

    #[inline(always)]
    fn split(&self, value: T) -> Option<T> {
        Some(value)
    }
}

impl<T> ByValue<T> for Probe<T> {}

impl<T> Probe<Option<T>> {
    #[inline(always)]
    pub fn payload(&self) -> Probe<T> {
        probe()
    }

    #[inline(always)]
    pub fn split(&self, value: Option<T>) -> Option<T> {
        value
    }
}

#[inline(always)]
fn declare<T>() {
    terrane_layout(size_of::<T>(), align_of::<T>(), std::any::type_name::<T>().as_ptr());
}

macro_rules! references {
    ($(<$($T:ident)?> $ty:ty, of $element:ty: |$address:ident, $len:pat_param| $take:expr, |$value:pat_param| $count:expr;)*) => {$(
        impl<'a, $($T)?> Probe<$ty> {
            #[inline(always)]
            pub fn declare(&self) {
                declare::<$element>();
            }

            #[inline(always)]
            pub unsafe fn take(&self, $address: *mut u8, $len: usize) -> $ty {
                unsafe { $take }
            }

            #[inline(always)]
            pub unsafe fn give(&self, value: $ty, to: *mut u8) {
                let address = std::ptr::from_ref(&*value).cast::<u8>();
                let $value = &*value;
                let len: usize = $count;
                terrane_touch(address, len.saturating_mul(size_of::<$element>()));
                unsafe { to.cast::<[usize; 2]>().write([address as usize, len]) }
            }
        }
    )*};
}

references! {
    <T> &'a T, of T: |address, _| &*address.cast(), |_| 1;
    <T> &'a mut T, of T: |address, _| &mut *address.cast(), |_| 1;
    <T> &'a [T], of T: |address, len| from_raw_parts(address.cast(), len), |slice| slice.len();
    <T> &'a mut [T], of T: |address, len| from_raw_parts_mut(address.cast(), len), |slice| slice.len();
    <> &'a str, of u8: |address, len| str::from_utf8_unchecked(from_raw_parts(address, len)), |text| text.len();
}
