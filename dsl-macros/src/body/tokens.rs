//! A hash of a function's tokens, by which a bundle tells its source. Spacing and comments do not count.

use proc_macro2::{Delimiter, TokenTree};
use quote::ToTokens;

/// FNV-1a, as the value must never change.
pub struct TokenHash(pub u64);

impl Default for TokenHash {
    fn default() -> Self {
        Self(0xcbf2_9ce4_8422_2325)
    }
}

impl TokenHash {
    pub fn add(&mut self, tokens: &impl ToTokens) {
        for token in tokens.to_token_stream() {
            let TokenTree::Group(group) = token else {
                self.word(&token.to_string());
                continue;
            };
            self.word(match group.delimiter() {
                Delimiter::Parenthesis | Delimiter::None => "(",
                Delimiter::Brace => "{",
                Delimiter::Bracket => "[",
            });
            self.add(&group.stream());
            self.word(")");
        }
    }

    fn word(&mut self, word: &str) {
        self.0 = word
            .bytes()
            .chain([0xff])
            .fold(self.0, |hash, byte| (hash ^ u64::from(byte)).wrapping_mul(0x100_0000_01b3));
    }
}
