//! `#[profile_caller]`.

use proc_macro2::{Span, TokenStream};
use quote::ToTokens;
use syn::{ItemFn, parse_quote};

use crate::common::names;

pub fn expand(mut function: ItemFn) -> TokenStream {
    let terrane = names::terrane_at(Span::call_site());
    let guard = names::hidden("_call_site");
    function.attrs.push(parse_quote!(#[track_caller]));
    function.block.stmts.insert(0, parse_quote!(let #guard = #terrane::CallSite::caller().enter();));
    function.into_token_stream()
}
