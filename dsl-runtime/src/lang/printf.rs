//! The types that each of `printf!`'s conversions takes, and the macro's expansion on the host.
#![allow(missing_docs)]

use std::ffi::{CString, c_char};

/// A value as C promotes it.
pub enum Argument {
    Narrow(u32),
    Wide(u64),
    Text(&'static str),
}

#[diagnostic::on_unimplemented(
    message = "this conversion of `printf!` does not take a `{Self}`",
    label = "the format asks for `{Class}`",
    note = "`%d` takes up to `i32`, `%u` and `%x` up to `u32`, `%lld` an `i64`, `%llu` and `%zu` a `u64` or `usize`, \
            `%f` a float, `%c` a `u8` and `%s` a string constant; `println!` takes anything"
)]
pub trait Printable<Class> {
    fn promote(self) -> Argument;
}

macro_rules! classes {
    ($($class:ident: $($t:ty)* => $promote:expr;)*) => {$(
        pub struct $class;

        $(impl Printable<$class> for $t {
            fn promote(self) -> Argument {
                let promote: fn($t) -> Argument = $promote;
                promote(self)
            }
        })*
    )*};
}

classes! {
    Int: i32 i16 i8 u16 u8 bool => |value| Argument::Narrow(value as _);
    UnsignedInt: u32 u16 u8 bool => |value| Argument::Narrow(value as _);
    IntBits: i32 u32 u16 u8 => |value| Argument::Narrow(value as _);
    Short: i16 i8 u8 => |value| Argument::Narrow(value as _);
    UnsignedShort: u16 u8 => |value| Argument::Narrow(value as _);
    Byte: u8 => |value| Argument::Narrow(value as _);
    Long: i64 isize i32 i16 i8 u32 u16 u8 => |value| Argument::Wide(value as _);
    UnsignedLong: u64 usize u32 u16 u8 => |value| Argument::Wide(value as _);
    LongBits: i64 isize u64 usize u32 u16 u8 => |value| Argument::Wide(value as _);
    Double: f64 f32 => |value| Argument::Wide(f64::to_bits(value as _));
    Text: &'static str => Argument::Text;
}

pub struct Pointer;

macro_rules! pointers {
    ($($t:ty),*) => {$(
        impl<T> Printable<Pointer> for $t {
            fn promote(self) -> Argument {
                Argument::Wide((self as *const T).addr() as u64)
            }
        }
    )*};
}
pointers!(*const T, *mut T, &T);

pub fn argument<Class, T: Printable<Class>>(value: T) -> Argument {
    value.promote()
}

/// Packs the arguments as a kernel does, and gives the C format and their address to `vprintf`.
pub(crate) fn packed<R>(
    format: &str,
    arguments: &[Argument],
    vprintf: impl FnOnce(*const c_char, *const u8) -> R,
) -> R {
    let c_string = |text: &str| CString::new(text.split('\0').next().unwrap_or_default()).unwrap_or_default();
    let (mut bytes, mut strings) = (Vec::new(), Vec::new());
    for argument in arguments {
        let (bits, size) = match *argument {
            Argument::Narrow(bits) => (bits.into(), 4),
            Argument::Wide(bits) => (bits, 8),
            Argument::Text(text) => {
                strings.push(c_string(text));
                (strings[strings.len() - 1].as_ptr().expose_provenance() as u64, 8)
            }
        };
        bytes.resize(bytes.len().next_multiple_of(size), 0);
        bytes.extend(&bits.to_le_bytes()[..size]);
    }
    bytes.resize(bytes.len().next_multiple_of(8), 0);
    let words: Vec<u64> = bytes.as_chunks().0.iter().map(|&word| u64::from_ne_bytes(word)).collect();
    vprintf(c_string(format).as_ptr(), words.as_ptr().cast())
}
