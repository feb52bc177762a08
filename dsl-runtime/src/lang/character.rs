//! The twins of the methods of `char`, and of those that `u8` shares with it.

use terrane_macros::twin;

use super::intrinsics::convert;
use crate::tree::DeviceCopy;

/// `char` or `u8`.
pub trait Character: DeviceCopy {}

impl Character for char {}
impl Character for u8 {}

#[twin]
fn within<C: Character>(character: &C, first: char, last: char) -> bool {
    (first as u32..=last as u32).contains(&convert(character))
}

/// The bit in which the two cases of an ASCII letter differ.
const CASE: u32 = 0x20;

#[twin(AsciiMethods)]
impl<C: Character> C {
    fn is_ascii(&self) -> bool {
        within(self, '\0', '\x7f')
    }

    fn is_ascii_digit(&self) -> bool {
        within(self, '0', '9')
    }

    fn is_ascii_hexdigit(&self) -> bool {
        self.is_ascii_digit() | within(&self.to_ascii_lowercase(), 'a', 'f')
    }

    fn is_ascii_lowercase(&self) -> bool {
        within(self, 'a', 'z')
    }

    fn is_ascii_uppercase(&self) -> bool {
        within(self, 'A', 'Z')
    }

    fn is_ascii_alphabetic(&self) -> bool {
        self.is_ascii_lowercase() | self.is_ascii_uppercase()
    }

    fn is_ascii_alphanumeric(&self) -> bool {
        self.is_ascii_alphabetic() | self.is_ascii_digit()
    }

    fn is_ascii_whitespace(&self) -> bool {
        matches!(convert::<&C, char>(self), ' ' | '\t' | '\n' | '\x0c' | '\r')
    }

    fn to_ascii_lowercase(&self) -> C {
        if self.is_ascii_uppercase() { convert(convert::<&C, u32>(self) ^ CASE) } else { *self }
    }

    fn to_ascii_uppercase(&self) -> C {
        if self.is_ascii_lowercase() { convert(convert::<&C, u32>(self) ^ CASE) } else { *self }
    }
}

#[twin(CharMethods)]
impl char {
    fn from_u32(code: u32) -> Option<char> {
        matches!(code, 0..0xd800 | 0xe000..0x11_0000).then_some(convert(code))
    }

    fn from_digit(digit: u32, radix: u32) -> Option<char> {
        require!(radix <= 36, "from_digit: radix is too high (maximum 36)");
        let zero = if digit < 10 { '0' as u32 } else { 'a' as u32 - 10 };
        (digit < radix).then_some(convert(zero.wrapping_add(digit)))
    }

    fn to_digit(self, radix: u32) -> Option<u32> {
        require!(
            2 <= radix && radix <= 36,
            "to_digit: invalid radix -- radix must be in the range 2 to 36 inclusive"
        );
        let digit = match self.to_ascii_lowercase() {
            '0'..='9' => self as u32 - '0' as u32,
            letter @ 'a'..='z' => letter as u32 - 'a' as u32 + 10,
            _ => radix,
        };
        (digit < radix).then_some(digit)
    }

    fn len_utf8(self) -> usize {
        match self as u32 {
            ..0x80 => 1,
            0x80..0x800 => 2,
            0x800..0x1_0000 => 3,
            _ => 4,
        }
    }
}
