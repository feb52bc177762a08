//! The attributes on functions, parameters and loops that mean something to device code.

use proc_macro2::{Ident, TokenStream};
use quote::ToTokens;
use syn::parse::Parser;
use syn::punctuated::Punctuated;
use syn::{Attribute, Meta, Token};

use crate::common::tokens::is_punct;

/// What `#[inline(..)]` asks for.
#[derive(Clone, Copy)]
pub enum Inline {
    Automatic,
    Always,
    Never,
}

/// What `#[unroll]` asks for.
pub enum Unroll {
    None,
    Full,
    By(u32),
}

pub fn has(attrs: &[Attribute], name: &str) -> bool {
    find(attrs, name).is_some()
}

fn find<'a>(attrs: &'a [Attribute], name: &str) -> Option<&'a Attribute> {
    attrs.iter().find(|attr| attr.path().is_ident(name))
}

/// The `#[cfg]`s of an item, which all that is generated for it must share.
pub fn cfgs(attrs: &[Attribute]) -> TokenStream {
    attrs.iter().filter(|attr| attr.path().is_ident("cfg")).map(ToTokens::to_token_stream).collect()
}

pub fn inline(attrs: &[Attribute]) -> Inline {
    match find(attrs, "inline").map(Attribute::parse_args::<Ident>) {
        Some(Ok(word)) if word == "always" => Inline::Always,
        Some(Ok(word)) if word == "never" => Inline::Never,
        // rustc reports a malformed attribute on the original.
        _ => Inline::Automatic,
    }
}

pub fn unroll(attrs: &[Attribute]) -> syn::Result<Unroll> {
    let Some(attr) = find(attrs, "unroll") else {
        return Ok(Unroll::None);
    };
    if matches!(attr.meta, Meta::Path(_)) {
        return Ok(Unroll::Full);
    }
    match attr.parse_args::<syn::LitInt>().and_then(|count| count.base10_parse()) {
        Ok(count @ 1..=1024) => Ok(Unroll::By(count)),
        _ => Err(syn::Error::new_spanned(
            attr,
            "write `#[unroll]`, or `#[unroll(N)]` with a number from 1 to 1024",
        )),
    }
}

/// The predicate and the attributes of a `cfg_attr`.
pub fn split_cfg_attr(meta: &Meta) -> Option<(TokenStream, Vec<Meta>)> {
    let list = meta.require_list().ok().filter(|list| list.path.is_ident("cfg_attr"))?;
    let mut trees = list.tokens.clone().into_iter();
    let predicate = trees.by_ref().take_while(|tree| !is_punct(tree, ',')).collect();
    let attributes = Punctuated::<Meta, Token![,]>::parse_terminated.parse2(trees.collect()).ok()?;
    Some((predicate, attributes.into_iter().collect()))
}

/// Whether an item is deprecated, or may be under a `#[cfg_attr]`.
pub fn may_be_deprecated(attrs: &[Attribute]) -> bool {
    attrs.iter().any(|attr| match &attr.meta {
        Meta::List(list) if list.path.is_ident("cfg_attr") => list.tokens.to_string().contains("deprecated"),
        meta => meta.path().is_ident("deprecated"),
    })
}
