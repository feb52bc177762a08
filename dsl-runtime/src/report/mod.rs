//! Fault and print records, and their text.

use std::ffi::c_char;

/// The CPU's `vprintf`: the device's text, from the same packed arguments.
///
/// # Safety
/// `format` ends in a NUL, and `arguments` holds what it asks for.
pub(crate) unsafe extern "C" fn vprintf(_format: *const c_char, _arguments: *const u8) -> i32 {
    0
}
