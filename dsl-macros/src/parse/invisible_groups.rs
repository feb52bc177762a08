//! The invisible parentheses that `macro_rules!` puts around a fragment.
//!
//! rustc ignores those that come back from a proc macro, which would turn `2 * $sum` into `2 * a + b`, in
//! the user's own function too. So the ones that matter become real before anything is parsed.

use proc_macro2::{Delimiter, Group, Spacing, TokenStream, TokenTree};
use syn::Expr;

pub fn make_visible(tokens: proc_macro::TokenStream) -> TokenStream {
    let tokens = tokens.into();
    rewrite(&tokens).unwrap_or(tokens)
}

/// The new tokens, if any differ.
fn rewrite(tokens: &TokenStream) -> Option<TokenStream> {
    let mut rewritten = Vec::new();
    let mut has_changed = false;
    let mut trees = tokens.clone().into_iter().peekable();
    while let Some(tree) = trees.next() {
        if let TokenTree::Group(group) = &tree
            && let Some(replacement) = rewrite_group(group, trees.peek())
        {
            rewritten.extend(replacement);
            has_changed = true;
        } else {
            rewritten.push(tree);
        }
    }
    has_changed.then(|| rewritten.into_iter().collect())
}

/// What takes the place of a group that stands before `next`, if it changes.
fn rewrite_group(group: &Group, next: Option<&TokenTree>) -> Option<TokenStream> {
    let is_invisible = group.delimiter() == Delimiter::None;
    // syn does not expect a group before a label's colon.
    if is_invisible && syn::parse2::<syn::Lifetime>(group.stream()).is_ok() {
        return Some(group.stream());
    }
    let contents = rewrite(&group.stream());
    let mut replacement = if is_invisible && needs_parentheses(group.stream(), next) {
        Group::new(Delimiter::Parenthesis, contents.unwrap_or_else(|| group.stream()))
    } else {
        Group::new(group.delimiter(), contents?)
    };
    replacement.set_span(group.span());
    Some(TokenTree::Group(replacement).into())
}

fn needs_parentheses(fragment: TokenStream, next: Option<&TokenTree>) -> bool {
    match syn::parse2(fragment) {
        Ok(Expr::Binary(_) | Expr::Cast(_) | Expr::Closure(_) | Expr::Range(_)) => true,
        // Only what follows binds more tightly. Elsewhere these may be patterns or types.
        Ok(Expr::Unary(_) | Expr::Reference(_) | Expr::RawAddr(_)) => next.is_some_and(is_postfix_operator),
        // A call of a field would become a method call.
        Ok(Expr::Field(_)) => {
            matches!(next, Some(TokenTree::Group(next)) if next.delimiter() == Delimiter::Parenthesis)
        }
        _ => false,
    }
}

fn is_postfix_operator(token: &TokenTree) -> bool {
    match token {
        TokenTree::Punct(punct) if punct.as_char() == '.' => punct.spacing() == Spacing::Alone,
        TokenTree::Punct(punct) => punct.as_char() == '?',
        TokenTree::Group(group) => matches!(group.delimiter(), Delimiter::Parenthesis | Delimiter::Bracket),
        TokenTree::Ident(_) | TokenTree::Literal(_) => false,
    }
}
