//! `printf!` on the CPU.
//!
//! The driver formats a GPU's output with the C library and writes it to C's standard output. This does
//! the same, one conversion at a time, so the text is the same.

use std::ffi::{CStr, c_char, c_int};

unsafe extern "C" {
    static stdout: *mut libc::FILE;
}

/// The CPU's `vprintf`: the device's text, from the same packed arguments. Returns how many it read.
///
/// # Safety
/// `format` ends in a NUL, and `arguments` holds what it asks for.
pub(crate) unsafe extern "C" fn vprintf(format: *const c_char, arguments: *const u8) -> i32 {
    let mut arguments = Packed { start: arguments, offset: 0, count: 0 };
    // SAFETY: the caller vouches for both pointers, and `fwrite` locks the stream.
    unsafe {
        let text = render(CStr::from_ptr(format).to_bytes(), &mut arguments);
        libc::fwrite(text.as_ptr().cast(), 1, text.len(), stdout);
    }
    arguments.count
}

/// Hands over what either back end printed, so that it comes before what the host prints next.
pub(crate) fn flush_printf() {
    // SAFETY: `stdout` is C's own stream, and `fflush` locks it.
    unsafe { libc::fflush(stdout) };
}

/// Arguments laid out as in a C struct.
struct Packed {
    start: *const u8,
    offset: usize,
    count: i32,
}

impl Packed {
    /// # Safety
    /// The next argument is a `T`.
    unsafe fn next<T>(&mut self) -> T {
        let offset = self.offset.next_multiple_of(size_of::<T>());
        self.offset = offset + size_of::<T>();
        self.count += 1;
        // SAFETY: the caller's promise.
        unsafe { self.start.add(offset).cast::<T>().read_unaligned() }
    }
}

/// # Safety
/// `arguments` holds what `format` asks for.
unsafe fn render(mut format: &[u8], arguments: &mut Packed) -> Vec<u8> {
    let mut text = Vec::new();
    while let Some(percent) = format.iter().position(|&byte| byte == b'%') {
        let Some(kind) = format[percent + 1..].iter().position(|byte| !b"-+ #0123456789.*hl".contains(byte))
        else {
            break;
        };
        let end = percent + kind + 2;
        text.extend(&format[..percent]);
        // SAFETY: the caller's promise.
        unsafe { convert(&format[percent..end], arguments, &mut text) };
        format = &format[end..];
    }
    text.extend(format);
    text
}

/// Appends one conversion, such as `%-8.3f`.
///
/// # Safety
/// `arguments` holds what it asks for.
unsafe fn convert(conversion: &[u8], arguments: &mut Packed, text: &mut Vec<u8>) {
    let mut spec = Vec::new();
    for &byte in conversion {
        if byte != b'*' {
            spec.push(byte);
            continue;
        }
        // SAFETY: a `*` asks for an `int`.
        match unsafe { arguments.next::<c_int>() } {
            // A negative precision counts as none.
            ..0 if spec.ends_with(b".") => spec.truncate(spec.len() - 1),
            number => spec.extend(number.to_string().bytes()),
        }
    }
    spec.push(0);
    macro_rules! append {
        ($type:ty) => {
            // SAFETY: the conversion asks for this type, and `snprintf` writes at most `room` bytes.
            unsafe {
                let value = arguments.next::<$type>();
                append(text, |to, room| libc::snprintf(to, room, spec.as_ptr().cast(), value))
            }
        };
    }
    match conversion[conversion.len() - 1] {
        b'd' | b'i' | b'u' | b'o' | b'x' | b'X' if conversion.contains(&b'l') => append!(i64),
        b'd' | b'i' | b'u' | b'o' | b'x' | b'X' | b'c' => append!(c_int),
        b'f' | b'F' | b'e' | b'E' | b'g' | b'G' | b'a' | b'A' => append!(f64),
        b's' | b'p' => append!(*const c_char),
        b'%' => text.push(b'%'),
        _ => text.extend(conversion),
    }
}

fn append(text: &mut Vec<u8>, snprintf: impl Fn(*mut c_char, usize) -> c_int) {
    let Ok(length) = usize::try_from(snprintf(std::ptr::null_mut(), 0)) else { return };
    let start = text.len();
    text.resize(start + length + 1, 0);
    snprintf(text[start..].as_mut_ptr().cast(), length + 1);
    text.pop();
}

#[cfg(test)]
mod tests {
    use super::*;

    fn text<T>(format: &str, arguments: T) -> String {
        let mut packed = Packed { start: (&raw const arguments).cast(), offset: 0, count: 0 };
        // SAFETY: each test passes a C struct that matches its format.
        String::from_utf8(unsafe { render(format.as_bytes(), &mut packed) }).unwrap()
    }

    #[test]
    fn arguments_lie_as_in_a_c_struct() {
        #[repr(C)]
        struct Mixed(i32, u64, f64, i32, *const c_char);
        let arguments = Mixed(-1, 1 << 40, 1.5, 65, c"end".as_ptr());
        assert_eq!(text("%d %llu %.2f %c 100%% %5s\n", arguments), "-1 1099511627776 1.50 A 100%   end\n");
    }

    #[test]
    fn stars_take_their_number_from_the_arguments() {
        #[repr(C)]
        struct Starred(i32, i32, f64);
        assert_eq!(text("[%*.*f]", Starred(-7, 1, 2.0)), "[2.0    ]");
        assert_eq!(text("[%*.*f]", Starred(0, -1, 2.0)), "[2.000000]");
    }

    #[test]
    fn a_short_size_narrows_its_int() {
        assert_eq!(text("%hx %#o %", [0x12345, 8]), "2345 010 %");
    }
}
