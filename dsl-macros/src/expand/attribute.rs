//! What `#[kernel]` and `#[device]` do first: parse the item, take `crate = path`, and apply the item's `cfg`s.

use proc_macro2::{Ident, Span, TokenStream};
use quote::quote;
use syn::Item;

use super::{device, kernel, marked_macro, original, second_stage};
use crate::common::{crate_path, names};
use crate::translate::Origin;

pub fn kernel(options: TokenStream, item: TokenStream) -> TokenStream {
    attribute("kernel", options, item, |options, item| kernel::expand(options, item))
}

pub fn device(options: TokenStream, item: TokenStream) -> TokenStream {
    attribute("device", options, item, |options, item| {
        if !options.is_empty() {
            return Err(syn::Error::new_spanned(options, "`#[device]` takes no options but `crate = path`"));
        }
        match item {
            Item::Macro(definition) => marked_macro::add_rule(definition).map(|()| TokenStream::new()),
            _ => device::expand(item, Origin::User),
        }
    })
}

/// Runs the attribute `name`. `expand` gets the options other than `crate`.
fn attribute(
    name: &str,
    options: TokenStream,
    tokens: TokenStream,
    expand: impl FnOnce(TokenStream, &mut Item) -> syn::Result<TokenStream>,
) -> TokenStream {
    let mut item = match syn::parse2::<Item>(tokens.clone()) {
        Ok(item) => item,
        Err(error) => {
            let error = error.into_compile_error();
            return quote!(#error #tokens);
        }
    };
    let other_options = crate_path::take_from_options(options.clone());
    let again = || {
        let terrane = names::terrane_at(Span::call_site());
        let name = Ident::new(name, Span::call_site());
        quote!(#[#terrane::#name(#options)])
    };
    if other_options.is_ok()
        && let Some(question) = second_stage::configure_item(&mut item, again)
    {
        return question;
    }
    original::keep(item, |item| expand(other_options?, item))
}
