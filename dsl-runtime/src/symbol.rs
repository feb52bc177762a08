//! Looks up a function in a shared library.

use std::ffi::c_void;

use libloading::Library;

/// # Safety
/// `F` is a pointer to the function's type, and it is not called once the library is closed.
pub(crate) unsafe fn function<F: Copy>(library: &Library, name: &str) -> Option<F> {
    const { assert!(size_of::<F>() == size_of::<*mut c_void>()) };
    // One type for all, as libloading's code would otherwise be compiled again for each signature.
    // SAFETY: a symbol is an address.
    let address = *unsafe { library.get::<*mut c_void>(name) }.ok()?;
    // SAFETY: as the caller promises.
    Some(unsafe { std::mem::transmute_copy(&address) })
}
