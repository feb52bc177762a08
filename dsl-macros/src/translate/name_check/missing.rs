//! Words rustc's error for a method that has no twin.
//!
//! A trait has a method of each twin's name, and an `impl` whose bound never holds. Lookup passes over it. But if lookup
//! finds nothing else, rustc reports that bound, whose trait says what to do.

use std::collections::BTreeSet;

use proc_macro2::{Ident, Span, TokenStream};
use quote::quote;

use crate::common::{names, syntax};

/// Names that std's types have twins for. One that is missing is most likely the user's, and rustc's own error says to mark it.
const COMMON_METHODS: &[&str] = &[
    "clone",
    "enumerate",
    "fold",
    "get",
    "into",
    "is_empty",
    "iter",
    "iter_mut",
    "len",
    "map",
    "rev",
    "step_by",
    "sum",
    "unwrap",
    "zip",
];

/// Whether a method's name is worth the time that its advice adds to a build.
pub(in crate::translate) fn needs_advice(method: &Ident) -> bool {
    !syntax::is_one_of(method, COMMON_METHODS)
}

/// The items for a function that calls these twins.
pub(in crate::translate) fn advice(twins: &BTreeSet<Ident>) -> TokenStream {
    if twins.is_empty() {
        return TokenStream::new();
    }
    let rt = names::rt();
    let twins = twins.iter().cloned().map(|mut name| {
        name.set_span(Span::call_site());
        name
    });
    quote! {
        trait __Missing { #(fn #twins(&self) {})* }
        impl<__T: #rt::lookup::mark_it_device_if_it_is_yours_or_else_use_include_module + ?::core::marker::Sized> __Missing for __T {}
    }
}
