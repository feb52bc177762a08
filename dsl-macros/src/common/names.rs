//! The names and spans of generated code.
//!
//! A span decides where an error shows, whether lints apply, and which variables a name can see. A function whose name
//! ends in `_at` takes the span at which errors are to show.

use proc_macro2::{Ident, Span, TokenStream, TokenTree};
use quote::{format_ident, quote_spanned};

use super::{crate_path, tokens};
use crate::environment::command_line;

/// Starts the suffix of a variable or a label that was renamed for hygiene.
pub const RENAMED: &str = "_hygiene";

/// The macro's own span, which lints pass over, but which errors show at `span`.
pub fn generated(span: Span) -> Span {
    Span::call_site().located_at(span)
}

/// The same name for a generated item, on which no lint then reports.
pub fn as_generated(name: &Ident) -> Ident {
    let mut name = name.clone();
    name.set_span(generated(name.span()));
    name
}

/// Changes the span of each token but a `$crate`, whose meaning is in its span, and which only moves.
pub fn all_at(code: TokenStream, change: impl Fn(Span) -> Span) -> TokenStream {
    tokens::map_leaves(code, &|mut leaf| {
        let span = change(leaf.span());
        leaf.set_span(if tokens::is_word(&leaf, &["$crate"]) { leaf.span().located_at(span) } else { span });
        leaf
    })
}

/// Gives the span of generated code to the lifetimes that generics declare, as a generated item may use one less.
pub fn generate_lifetimes(generics: &mut syn::Generics) {
    for param in generics.lifetimes_mut() {
        param.lifetime.set_span(generated(param.lifetime.ident.span()));
    }
}

/// The path of the `terrane` crate.
pub fn terrane_at(span: Span) -> TokenStream {
    terrane_with_span(generated(span))
}

/// The same with exactly this span, so that lints apply if it is the user's.
pub fn terrane_with_span(span: Span) -> TokenStream {
    crate_path::given_at(span).unwrap_or_else(|| {
        let name = Ident::new(command_line::terrane_name(), span);
        quote_spanned!(span=> ::#name)
    })
}

/// The path of `terrane::__private`, the run-time support that expansions name.
pub fn rt() -> TokenStream {
    rt_at(Span::call_site())
}

pub fn rt_at(span: Span) -> TokenStream {
    let terrane = terrane_at(span);
    quote_spanned!(generated(span)=> #terrane::__private)
}

/// Whether a path leads into [`rt`].
pub fn is_in_rt(path: &syn::Path) -> bool {
    let Some(position) = path.segments.iter().position(|segment| segment.ident == "__private") else {
        return false;
    };
    let terrane =
        terrane_at(Span::call_site()).into_iter().filter(|token| matches!(token, TokenTree::Ident(_)));
    terrane.map(|name| name.to_string()).eq(path
        .segments
        .iter()
        .take(position)
        .map(|segment| segment.ident.to_string()))
}

/// A variable that the user's code cannot name.
pub fn hidden(name: &str) -> Ident {
    hidden_at(name, Span::call_site())
}

pub fn hidden_at(name: &str, span: Span) -> Ident {
    Ident::new(name, Span::mixed_site().located_at(span))
}

/// A statement that does not compile if the name of a variable, which is to be renamed, means a constant.
pub fn check_variable(name: &Ident) -> TokenStream {
    let name = as_generated(name);
    quote_spanned!(name.span()=> { let #name @ () = (); #name };)
}

/// A label that the user's code cannot name. `name` starts with an apostrophe.
pub fn hidden_label(name: &str) -> syn::Lifetime {
    syn::Lifetime::new(name, Span::mixed_site())
}

/// A method's twin. rustc shows this name when there is none, so it reads as the remedy.
pub fn twin_method(name: &Ident) -> Ident {
    format_ident!("{}__must_be_marked_device", name, span = name.span())
}

/// The twin that `x.clone()` looks for. Every `Clone` type has it, so that the lookup stops where the host's does,
/// and does not go on to clone a reference to a type with no device code.
pub fn called_clone_at(span: Span) -> Ident {
    Ident::new("clone__must_be_device_code", span)
}
