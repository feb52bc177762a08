//! Values as bytes, and bytes as values.

use crate::error::{Error, ErrorKind, Result};
use crate::tree::DeviceCopy;
use std::alloc::Layout;
use std::any::type_name;

pub(super) fn layout<T>(len: usize) -> Result<Layout> {
    Layout::array::<T>(len).map_err(|_| overflow::<T>(len as u128))
}

pub(super) fn overflow<T>(len: u128) -> Error {
    Error::invalid(format!("the size of {len} elements of `{}` overflows", type_name::<T>()))
}

/// Checks that what a device may have written are values of `T`.
///
/// # Safety
/// `start` points at `len` readable elements.
pub(super) unsafe fn validate<T: DeviceCopy>(start: *const T, len: usize) -> Result<()> {
    if T::__ALWAYS_VALID {
        return Ok(());
    }
    let distinct = if size_of::<T>() == 0 { len.min(1) } else { len };
    // SAFETY: the caller's promise.
    let Some(index) = (0..distinct).find(|&index| unsafe { !T::__is_valid(start.add(index).cast()) }) else {
        return Ok(());
    };
    let message = format!("element {index} of the buffer is not a valid `{}`", type_name::<T>());
    Err(Error::new(ErrorKind::InvalidValue, message))
}

pub(super) fn require_zeroable<T: DeviceCopy>() -> Result<()> {
    // SAFETY: the vector has the size of a `T`.
    if T::__ALWAYS_VALID || unsafe { T::__is_valid(vec![0; size_of::<T>()].as_ptr()) } {
        return Ok(());
    }
    Err(Error::invalid(format!(
        "zero bytes are not a valid `{}`; fill the buffer with a value",
        type_name::<T>()
    )))
}

/// For memory whose owner will read it with no check.
pub(crate) fn require_always_valid<T: DeviceCopy>() -> Result<()> {
    if T::__ALWAYS_VALID {
        return Ok(());
    }
    let name = type_name::<T>();
    Err(Error::invalid(format!(
        "a borrowed slice of `{name}` cannot be written by a device, which could leave an invalid `{name}`; \
         use a `Buffer`"
    )))
}
