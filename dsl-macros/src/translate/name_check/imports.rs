//! Whether a name means std's macro, derive or trait.
//!
//! Each check glob-imports std's item in an inner block, and uses the name there. A glob import may not shadow another
//! item in this way, so rustc finds the name ambiguous unless both are the same.

use std::collections::BTreeMap;

use proc_macro2::{Ident, Span, TokenStream};
use quote::{quote, quote_spanned};

use crate::common::{crate_path, lints, names, syntax};

/// An item that does not compile if `path` is another trait than std's of that name.
pub fn check_trait(path: &syn::Path) -> TokenStream {
    let name = syntax::last_name(path);
    let span = names::generated(name.span());
    let rt = names::rt_at(span);
    let allow = lints::allow_all();
    let mut without_arguments = path.clone();
    for segment in &mut without_arguments.segments {
        segment.arguments = syn::PathArguments::None;
    }
    let import = (path.segments.len() > 1).then(|| quote_spanned!(span=> use #without_arguments;));
    quote_spanned!(span=> #allow const _: () = { #import { use #rt::twinned_traits::*; use #name as _; } };)
}

/// An item that does not compile if one of these names means another derive macro than std's.
pub fn check_derives(derives: &BTreeMap<String, TokenStream>, span: Span) -> TokenStream {
    let span = names::generated(span);
    let rt = names::rt_at(span);
    let allow = lints::allow_all();
    let cfgs = derives.values();
    let derives = derives.keys().map(|name| Ident::new(name, span));
    quote_spanned! {span=>
        #allow const _: () = {
            use #rt::write_the_path_of_a_derive_that_is_not_from_std::*;
            #(#cfgs use #derives as _;)*
        };
    }
}

/// A statement that does not compile if `path` is another macro than the one of that name that kernels know.
pub fn check_macro(path: &syn::Path) -> TokenStream {
    let name = syntax::last_name(path);
    let span = names::generated(name.span());
    let rt = names::rt_at(span);
    let arguments = match name.to_string().as_str() {
        // Those of `core` and of `std` are two macros, and either will do. So this asks only that it diverges.
        "panic" => return quote_spanned!(span=> let _ = || -> #rt::Never { #path!("") };),
        "assert" | "debug_assert" => quote!(true),
        "assert_eq" | "assert_ne" | "debug_assert_eq" | "debug_assert_ne" => quote!((), ()),
        "matches" => quote!((), _),
        "dbg" | "todo" | "unimplemented" | "unreachable" => TokenStream::new(),
        "printf" | "ptx" => {
            let prefix = crate_path::prefix();
            quote!(#prefix "")
        }
        _ => quote!(""),
    };
    let import = path.get_ident().is_none().then(|| names::all_at(quote!(use #path;), names::generated));
    quote_spanned!(span=> if false { #import { use #rt::macros::#name::*; #name!(#arguments); } };)
}
