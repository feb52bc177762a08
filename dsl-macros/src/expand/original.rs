//! The user's own item, which stays as it is but for the attributes that rustc would refuse.
//!
//! It is what runs on the host, and where rustc checks borrows and safety.

use proc_macro2::{Delimiter, Group, TokenStream, TokenTree};
use quote::quote;
use syn::visit_mut::{self, VisitMut};
use syn::{Attribute, Item};

use crate::translate::name_check::method;

/// An attribute macro's output. `expand` may add to the item, and gives what goes beside it.
///
/// The item is kept after an error too, so that its users raise no errors of their own.
pub fn keep(tokens: TokenStream, expand: impl FnOnce(&mut Item) -> syn::Result<TokenStream>) -> TokenStream {
    let mut item = match syn::parse2::<Item>(tokens.clone()) {
        Ok(item) => item,
        Err(error) => {
            let error = error.into_compile_error();
            return quote!(#error #tokens);
        }
    };
    let added = expand(&mut item).unwrap_or_else(syn::Error::into_compile_error);
    StripAttributes.visit_item_mut(&mut item);
    // Only the twin of a function may be in use.
    let allow_unused = matches!(item, Item::Fn(_)).then(|| quote!(#[allow(dead_code)]));
    let allow_markers = method::allow_markers();
    quote!(#allow_unused #allow_markers #item #added)
}

/// Removes `#[unroll]` and `#[comptime]`.
pub struct StripAttributes;

impl VisitMut for StripAttributes {
    fn visit_attributes_mut(&mut self, attrs: &mut Vec<Attribute>) {
        attrs.retain(|attr| !attr.path().is_ident("unroll") && !attr.path().is_ident("comptime"));
    }

    fn visit_stmt_mut(&mut self, statement: &mut syn::Stmt) {
        // A nested item has its own macro.
        if !matches!(statement, syn::Stmt::Item(_)) {
            visit_mut::visit_stmt_mut(self, statement);
        }
    }

    fn visit_macro_mut(&mut self, call: &mut syn::Macro) {
        if let Some(tokens) = without_unroll(call.tokens.clone()) {
            call.tokens = tokens;
        }
    }
}

/// A macro's arguments less their `#[unroll]`s, or `None` if they have none.
fn without_unroll(tokens: TokenStream) -> Option<TokenStream> {
    let mut kept = Vec::new();
    let mut has_changed = false;
    for token in tokens {
        let TokenTree::Group(group) = &token else {
            kept.push(token);
            continue;
        };
        let follows_pound = matches!(kept.last(), Some(TokenTree::Punct(punct)) if punct.as_char() == '#');
        if follows_pound && is_unroll(group) {
            kept.pop();
            has_changed = true;
        } else if let Some(contents) = without_unroll(group.stream()) {
            let mut stripped = Group::new(group.delimiter(), contents);
            stripped.set_span(group.span());
            kept.push(stripped.into());
            has_changed = true;
        } else {
            kept.push(token);
        }
    }
    has_changed.then(|| kept.into_iter().collect())
}

/// Whether a group is `[unroll ..]`.
fn is_unroll(group: &Group) -> bool {
    let first = group.stream().into_iter().next();
    group.delimiter() == Delimiter::Bracket
        && matches!(first, Some(TokenTree::Ident(name)) if name == "unroll")
}
