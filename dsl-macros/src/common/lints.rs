//! The lint attributes of generated code.
//!
//! Generated code repeats the user's tokens, so without these each warning would show twice.

use proc_macro2::TokenStream;
use quote::{format_ident, quote};

use crate::environment::lint_levels;

/// The attributes that keep all lints off a generated item.
pub fn allow_all() -> TokenStream {
    let deprecations = allow_deprecations();
    quote! {
        #[allow(warnings, unused, nonstandard_style, unreachable_pub, missing_docs, missing_debug_implementations)]
        #[allow(overflowing_literals, unused_qualifications, unused_results, trivial_casts, trivial_numeric_casts)]
        #deprecations
        #[allow(clippy::all, clippy::pedantic, clippy::nursery, clippy::restriction)]
    }
}

/// The attribute that allows these lints.
pub fn allow(lints: &[&str]) -> TokenStream {
    let lints = lints.iter().map(|lint| format_ident!("{lint}"));
    quote!(#[allow(#(#lints),*)])
}

/// The attributes that let a copy name what is deprecated. A crate that forbids a lint names nothing that has it.
pub fn allow_deprecations() -> TokenStream {
    let mut attributes = TokenStream::new();
    for lint in ["deprecated", "deprecated_in_future"] {
        if !lint_levels::is_forbidden(lint) {
            let lint = format_ident!("{lint}");
            attributes.extend(quote!(#[allow(#lint)]));
        }
    }
    attributes
}
