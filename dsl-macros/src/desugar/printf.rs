//! `printf!`, as a call of the runtime.
//!
//! On the host this prints. In a copy it has rustc check each argument against its conversion.

use proc_macro2::{Ident, TokenStream};
use quote::{quote, quote_spanned};
use syn::spanned::Spanned;

use crate::common::names;
use crate::parse::printf::Printf;

pub fn host_call(printf: &Printf) -> TokenStream {
    let arguments = printf.arguments.iter().map(|(value, conversion)| {
        let span = names::generated(value.span());
        let rt = names::rt_at(span);
        let class = Ident::new(conversion.class, span);
        quote_spanned!(span=> #rt::printf::argument::<#rt::printf::#class, _>(#value))
    });
    let rt = names::rt();
    let format = &printf.format;
    quote!(#rt::printf::print(#format, &[#(#arguments),*]))
}
