//! The invisible parentheses that `macro_rules!` puts around a fragment.
//!
//! rustc ignores those that come back from a proc macro, which would turn `2 * $sum` into `2 * a + b`, in
//! the user's own function too. So the ones that matter become real before anything is parsed.

use proc_macro2::{Delimiter, Group, Spacing, TokenStream, TokenTree};
use syn::Expr;

pub fn visible(tokens: proc_macro::TokenStream) -> TokenStream {
    let tokens = tokens.into();
    rewrite(&tokens).unwrap_or(tokens)
}

/// The new tokens, if any differ.
fn rewrite(tokens: &TokenStream) -> Option<TokenStream> {
    let (mut trees, mut changed) = (tokens.clone().into_iter().collect::<Vec<_>>(), Vec::new());
    for (index, tree) in trees.iter().enumerate() {
        let TokenTree::Group(group) = tree else { continue };
        let (mut delimiter, mut content) = (group.delimiter(), rewrite(&group.stream()));
        if delimiter == Delimiter::None {
            // syn does not expect a group before a label's colon.
            if syn::parse2::<syn::Lifetime>(group.stream()).is_ok() {
                changed.push((index, group.stream()));
                continue;
            }
            if needs_parentheses(group.stream(), trees.get(index + 1)) {
                (delimiter, content) = (Delimiter::Parenthesis, content.or_else(|| Some(group.stream())));
            }
        }
        if let Some(content) = content {
            let mut new = Group::new(delimiter, content);
            new.set_span(group.span());
            changed.push((index, TokenTree::Group(new).into()));
        }
    }
    let is_changed = !changed.is_empty();
    for (index, new) in changed.into_iter().rev() {
        trees.splice(index..=index, new);
    }
    is_changed.then(|| trees.into_iter().collect())
}

fn needs_parentheses(fragment: TokenStream, next: Option<&TokenTree>) -> bool {
    let is_postfix = match next {
        Some(TokenTree::Punct(next)) => {
            next.as_char() == '?' || next.as_char() == '.' && next.spacing() == Spacing::Alone
        }
        Some(TokenTree::Group(next)) => {
            matches!(next.delimiter(), Delimiter::Parenthesis | Delimiter::Bracket)
        }
        _ => false,
    };
    match syn::parse2(fragment) {
        Ok(Expr::Binary(_) | Expr::Cast(_) | Expr::Closure(_) | Expr::Range(_)) => true,
        // Only what follows binds more tightly. Elsewhere these may be patterns or types.
        Ok(Expr::Unary(_) | Expr::Reference(_) | Expr::RawAddr(_)) => is_postfix,
        Ok(Expr::Field(_)) => {
            matches!(next, Some(TokenTree::Group(next)) if next.delimiter() == Delimiter::Parenthesis)
        }
        _ => false,
    }
}
