//! The tokens of LLVM's text.

use super::{Refusal, Result};

#[derive(Clone, Copy)]
pub struct Cursor<'a> {
    /// The instruction or definition, for errors.
    whole: &'a str,
    /// It never starts with white space.
    rest: &'a str,
}

fn is_in_word(byte: u8) -> bool {
    byte.is_ascii_alphanumeric() || matches!(byte, b'_' | b'.' | b'$' | b'-' | b'+')
}

impl<'a> Cursor<'a> {
    pub fn new(text: &'a str) -> Self {
        Self { whole: text, rest: text.trim_ascii_start() }
    }

    pub fn unknown(&self) -> Refusal {
        let line = self.whole.trim_start().lines().next().unwrap_or_default();
        format!(
            "has code that this version of `terrane-build` cannot translate, as from a newer LLVM than it knows: \
             `{line:.200}`"
        )
    }

    fn advance(&mut self, bytes: usize) -> &'a str {
        let (taken, rest) = self.rest.split_at(bytes);
        self.rest = rest.trim_ascii_start();
        taken
    }

    /// The next byte, or zero at the end.
    pub fn peek(&self) -> u8 {
        *self.rest.as_bytes().first().unwrap_or(&0)
    }

    /// Takes punctuation, if it is next.
    pub fn eat(&mut self, punctuation: &str) -> bool {
        let is_next = self.rest.starts_with(punctuation);
        if is_next {
            self.advance(punctuation.len());
        }
        is_next
    }

    pub fn expect(&mut self, punctuation: &str) -> Result<()> {
        if self.eat(punctuation) { Ok(()) } else { Err(self.unknown()) }
    }

    /// The next keyword or number, which may be empty.
    pub fn peek_word(&self) -> &'a str {
        let bytes = self.rest.as_bytes();
        let mut len = 0;
        while len < bytes.len() && is_in_word(bytes[len]) {
            len += 1;
        }
        &self.rest[..len]
    }

    pub fn word(&mut self) -> &'a str {
        self.advance(self.peek_word().len())
    }

    pub fn eat_word(&mut self, word: &str) -> bool {
        self.peek_word() == word && self.eat(word)
    }

    pub fn number(&mut self) -> Result<u64> {
        self.word().parse().map_err(|_| self.unknown())
    }

    /// What lies between quotes, with its escapes.
    pub fn quoted(&mut self) -> Result<&'a str> {
        let len =
            self.rest.strip_prefix('"').and_then(|text| text.find('"')).ok_or_else(|| self.unknown())?;
        Ok(&self.advance(len + 2)[1..=len])
    }

    /// A name that follows `sigil`, which is `%` or `@`.
    pub fn name(&mut self, sigil: &str) -> Result<&'a str> {
        self.expect(sigil)?;
        if self.peek() == b'"' { self.quoted() } else { Ok(self.word()) }
    }

    /// `label %name`.
    pub fn label(&mut self) -> Result<&'a str> {
        self.expect("label")?;
        self.name("%")
    }

    /// Takes a group in parentheses, if one is next.
    pub fn skip_parentheses(&mut self) {
        if self.peek() != b'(' {
            return;
        }
        let mut depth = 0;
        let mut is_quoted = false;
        let is_end = |byte: u8| {
            match byte {
                b'"' => is_quoted = !is_quoted,
                b'(' if !is_quoted => depth += 1,
                b')' if !is_quoted => depth -= 1,
                _ => {}
            }
            depth == 0
        };
        self.advance(self.rest.bytes().position(is_end).map_or(self.rest.len(), |end| end + 1));
    }

    /// Takes the flags and attributes before the first word that `ends` them. Gives the alignment among them.
    pub fn attributes(&mut self, ends: impl Fn(&str) -> bool) -> Result<Option<u64>> {
        let mut align = None;
        while self.peek().is_ascii_alphabetic() && !ends(self.peek_word()) {
            if self.word() == "align" {
                align = Some(self.number()?);
            }
            self.skip_parentheses();
        }
        Ok(align)
    }

    /// The text after the next `marker` on this line.
    pub fn after(&self, marker: &str) -> Option<Self> {
        let line = self.rest.split('\n').next()?;
        Some(Self { rest: self.rest[line.find(marker)? + marker.len()..].trim_ascii_start(), ..*self })
    }

    /// Takes all up to the next `marker`, and that too.
    pub fn skip_past(&mut self, marker: &str) -> Result<()> {
        let start = self.rest.find(marker).ok_or_else(|| self.unknown())?;
        self.advance(start + marker.len());
        Ok(())
    }

    /// Takes a comma, unless it is part of an [alignment](Self::alignment).
    pub fn eat_operand_comma(&mut self) {
        if !self.rest.starts_with(", align ") {
            self.eat(",");
        }
    }

    /// The `, align 4` that ends an access or a definition.
    pub fn alignment(&self) -> Result<u64> {
        self.after(", align ").map_or(Ok(1), |mut after| after.number())
    }
}

/// The bytes of a quoted string.
pub fn unescape(text: &str) -> Vec<u8> {
    let mut bytes = Vec::new();
    let mut rest = text.as_bytes();
    let digit = |byte: u8| char::from(byte).to_digit(16).unwrap_or(0) as u8;
    loop {
        let (byte, len) = match *rest {
            [] => return bytes,
            [b'\\', b'\\', ..] => (b'\\', 2),
            [b'\\', high, low, ..] => (digit(high) << 4 | digit(low), 3),
            [byte, ..] => (byte, 1),
        };
        bytes.push(byte);
        rest = &rest[len..];
    }
}
