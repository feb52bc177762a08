//! A hash of a function's tokens, by which a bundle tells its source. Spacing and comments do not count.
//!
//! Stored bundles hold these values, so they must never change. That is why this is FNV-1a and not one of std's hashers.

use proc_macro2::{Delimiter, TokenTree};
use quote::ToTokens;

const OFFSET_BASIS: u64 = 0xcbf2_9ce4_8422_2325;
const PRIME: u64 = 0x100_0000_01b3;

/// Ends each word. No UTF-8 text has this byte.
const SEPARATOR: u8 = 0xff;

pub struct TokenHash(u64);

impl Default for TokenHash {
    fn default() -> Self {
        Self(OFFSET_BASIS)
    }
}

impl TokenHash {
    pub fn value(&self) -> u64 {
        self.0
    }

    pub fn add(&mut self, tokens: &impl ToTokens) {
        for token in tokens.to_token_stream() {
            let TokenTree::Group(group) = token else {
                self.add_word(&token.to_string());
                continue;
            };
            self.add_word(match group.delimiter() {
                Delimiter::Parenthesis | Delimiter::None => "(",
                Delimiter::Brace => "{",
                Delimiter::Bracket => "[",
            });
            self.add(&group.stream());
            self.add_word(")");
        }
    }

    fn add_word(&mut self, word: &str) {
        for byte in word.bytes().chain([SEPARATOR]) {
            self.0 = (self.0 ^ u64::from(byte)).wrapping_mul(PRIME);
        }
    }
}
