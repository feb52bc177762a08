//! Tokens as `macro_rules!` counts them. To a proc macro, `=>` and `'a` are two trees each.

use proc_macro2::{Punct, Spacing, TokenTree};

use super::marks;

/// The operators of more than one character, longest first.
#[rustfmt::skip]
const OPERATORS: &[&str] = &[
    "<<=", ">>=", "...", "..=",
    "::", "->", "<-", "=>", "==", "!=", "<=", ">=", "&&", "||", "<<", ">>", "..",
    "+=", "-=", "*=", "/=", "%=", "^=", "&=", "|=",
];

/// The first token of `input`, which is empty only if that is.
pub fn first(input: &[TokenTree]) -> &[TokenTree] {
    let mut joined = String::new();
    for tree in input.iter().take(3) {
        let TokenTree::Punct(punct) = tree else { break };
        joined.push(punct.as_char());
        if punct.spacing() == Spacing::Alone {
            break;
        }
    }
    let length = match OPERATORS.iter().find(|operator| joined.starts_with(**operator)) {
        Some(operator) => operator.len(),
        None if joined.starts_with('\'') => 2,
        None => 1,
    };
    &input[..length.min(input.len())]
}

/// The text of a token, without its marks. A group has none.
pub fn text(token: &[TokenTree]) -> String {
    let mut text = String::new();
    for tree in token {
        if !matches!(tree, TokenTree::Group(_)) {
            text.push_str(marks::split(&tree.to_string()).0);
        }
    }
    text
}

/// The trees, with the last one unable to join whatever comes to stand after it.
pub fn detached(trees: &[TokenTree]) -> Vec<TokenTree> {
    let mut trees = trees.to_vec();
    if let Some(TokenTree::Punct(last)) = trees.last_mut() {
        let span = last.span();
        *last = Punct::new(last.as_char(), Spacing::Alone);
        last.set_span(span);
    }
    trees
}
