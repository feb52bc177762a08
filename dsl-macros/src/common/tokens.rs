//! Helpers for plain tokens.

use proc_macro2::{Delimiter, Group, Span, TokenStream, TokenTree};

#[rustfmt::skip]
const KEYWORDS: &[&str] = &[
    "_", "as", "async", "await", "break", "const", "continue", "crate", "dyn", "else", "enum", "extern", "false", "fn",
    "for", "if", "impl", "in", "let", "loop", "match", "mod", "move", "mut", "pub", "ref", "return", "self", "Self",
    "static", "struct", "super", "trait", "true", "type", "unsafe", "use", "where", "while",
    "abstract", "become", "box", "do", "final", "macro", "override", "priv", "try", "typeof", "unsized", "virtual",
    "yield", "$crate",
];

pub fn is_keyword(word: &str) -> bool {
    KEYWORDS.contains(&word)
}

pub fn trees(tokens: TokenStream) -> Vec<TokenTree> {
    tokens.into_iter().collect()
}

pub fn is_punct(token: &TokenTree, character: char) -> bool {
    matches!(token, TokenTree::Punct(punct) if punct.as_char() == character)
}

pub fn is_word(token: &TokenTree, words: &[&str]) -> bool {
    matches!(token, TokenTree::Ident(ident) if words.contains(&ident.to_string().as_str()))
}

pub fn is_group(token: &TokenTree, delimiter: Delimiter) -> bool {
    matches!(token, TokenTree::Group(group) if group.delimiter() == delimiter)
}

pub fn group(delimiter: Delimiter, contents: TokenStream, span: Span) -> TokenTree {
    let mut group = Group::new(delimiter, contents);
    group.set_span(span);
    group.into()
}

/// The same delimiters around other contents.
pub fn refilled(old: &Group, contents: TokenStream) -> TokenTree {
    group(old.delimiter(), contents, old.span())
}

/// Replaces each token that is not a group, at any depth.
pub fn map_leaves(tokens: TokenStream, replace: &impl Fn(TokenTree) -> TokenTree) -> TokenStream {
    let replace_tree = |tree| match tree {
        TokenTree::Group(group) => refilled(&group, map_leaves(group.stream(), replace)),
        leaf => replace(leaf),
    };
    tokens.into_iter().map(replace_tree).collect()
}

/// Whether one of the `words` is among the tokens, at any depth.
pub fn mentions(tokens: TokenStream, words: &[&str]) -> bool {
    tokens.into_iter().any(|tree| match &tree {
        TokenTree::Group(group) => mentions(group.stream(), words),
        leaf => is_word(leaf, words),
    })
}

/// The name of the macro whose arguments or rules would be a group that follows these tokens.
pub fn macro_before(tokens: &[TokenTree]) -> Option<String> {
    match tokens {
        [.., keyword, bang, _] if is_word(keyword, &["macro_rules"]) && is_punct(bang, '!') => {
            Some(keyword.to_string())
        }
        // As in `break 'label !(done)`.
        [.., quote, _, _] if is_punct(quote, '\'') => None,
        [.., TokenTree::Ident(name), bang] if is_punct(bang, '!') => {
            Some(name.to_string()).filter(|name| !is_keyword(name))
        }
        _ => None,
    }
}

/// rustc's number for the macro expansion that wrote a token. Only a span's `Debug` text has it, as in `#3 bytes(..)`.
pub fn context(span: Span) -> Option<String> {
    match format!("{:?}", span.unwrap()).split_once(' ') {
        Some((first_word, _)) if first_word.starts_with('#') => Some(first_word.to_owned()),
        _ => None,
    }
}

/// A text that is the same for the same tokens, however they are spaced.
pub fn key(tokens: TokenStream) -> String {
    let text_of = |tree| match tree {
        TokenTree::Group(group) if group.delimiter() == Delimiter::None => key(group.stream()),
        TokenTree::Group(group) => format!("{:?}({}) ", group.delimiter(), key(group.stream())),
        leaf => format!("{leaf} "),
    };
    tokens.into_iter().map(text_of).collect()
}
