//! Hygiene marks, which say what expansions wrote a name.
//!
//! rustc keeps them in spans, but a proc macro cannot make new ones there. So here they are part of the token's text,
//! which survives parsing: `x` from expansion 7 is `x__terrane_mark7`. A format string names variables too, and has its
//! marks as a suffix.

use proc_macro2::{Ident, Literal, TokenTree};

use crate::common::tokens::{is_keyword, is_punct, is_word};

const SEPARATOR: &str = "__terrane_mark";

/// A token's own text, and its marks. The last is that of the latest expansion.
pub fn split(text: &str) -> (&str, Vec<usize>) {
    let mut own = text;
    let mut marks = Vec::new();
    while let Some((before, number)) = own.rsplit_once(SEPARATOR)
        && let Ok(mark) = number.parse()
    {
        marks.insert(0, mark);
        own = before;
    }
    (own, marks)
}

/// Whether hygiene can matter to a token that stands before `next`.
pub fn takes_mark(token: &TokenTree, next: Option<&TokenTree>) -> bool {
    let text = token.to_string();
    match token {
        // These are keywords only where they stand so.
        TokenTree::Ident(_) => match (text.as_str(), next) {
            ("raw", Some(next)) => !is_word(next, &["const", "mut"]),
            ("safe", Some(next)) => !is_word(next, &["fn", "static"]),
            ("union", Some(next)) => !matches!(next, TokenTree::Ident(_)) || is_keyword(&next.to_string()),
            ("macro_rules", Some(next)) => !is_punct(next, '!'),
            (word, _) => !is_keyword(word),
        },
        TokenTree::Literal(_) => text.starts_with(['"', 'r']) && text.contains('{'),
        TokenTree::Group(_) | TokenTree::Punct(_) => false,
    }
}

pub fn add(token: &TokenTree, mark: usize) -> TokenTree {
    respelt(token, &format!("{token}{SEPARATOR}{mark}"))
}

/// A token that is not a group, without its marks. `None` if it has none.
pub fn remove(token: &TokenTree) -> Option<TokenTree> {
    let text = token.to_string();
    let (own, marks) = split(&text);
    (!marks.is_empty()).then(|| respelt(token, own))
}

/// An identifier with this text, which may start with `r#`, and the span of `old`.
pub fn respelt_ident(old: &Ident, text: &str) -> Ident {
    match text.strip_prefix("r#") {
        Some(name) => Ident::new_raw(name, old.span()),
        None => Ident::new(text, old.span()),
    }
}

fn respelt(token: &TokenTree, text: &str) -> TokenTree {
    if let TokenTree::Ident(ident) = token {
        return respelt_ident(ident, text).into();
    }
    let mut literal: Literal = text.parse().expect("a string is a literal with any suffix");
    literal.set_span(token.span());
    literal.into()
}
