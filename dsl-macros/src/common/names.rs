//! The names and spans of generated code.
//!
//! A span decides where an error shows, whether lints apply, and which variables a name can see. A function whose name
//! ends in `_at` takes the span at which errors are to show.

use proc_macro2::{Ident, Span, TokenStream, TokenTree};
use quote::{format_ident, quote_spanned};

use super::crate_path;
use crate::environment::command_line;

/// The macro's own span, which lints pass over, but which errors show at `span`.
pub fn generated(span: Span) -> Span {
    Span::call_site().located_at(span)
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
    let terrane = terrane_at(Span::call_site()).into_iter().filter(|token| matches!(token, TokenTree::Ident(_)));
    terrane.map(|name| name.to_string()).eq(path.segments.iter().take(position).map(|segment| segment.ident.to_string()))
}

/// A variable that the user's code cannot name.
pub fn hidden(name: &str) -> Ident {
    hidden_at(name, Span::call_site())
}

pub fn hidden_at(name: &str, span: Span) -> Ident {
    Ident::new(name, Span::mixed_site().located_at(span))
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
