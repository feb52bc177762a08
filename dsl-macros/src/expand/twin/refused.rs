//! What stands for a twin that cannot be made, so that its callers raise no errors of their own.
//!
//! Each has a type that holds the error as an array's length. rustc says nothing of any code that depends on such a type.

use proc_macro2::{Ident, TokenStream};
use quote::quote;
use syn::{ItemFn, Visibility};

use super::{Function, twin_param};
use crate::common::lints;
use crate::parse::attributes;

/// Stands for the struct that would hold a free function's twin, and a kernel's `launch`.
pub fn holder(function: &ItemFn, error: syn::Error) -> TokenStream {
    let (first, others) = split(error);
    let allow = lints::allow_all();
    let visibility = &function.vis;
    let name = &function.sig.ident;
    quote!(#allow #visibility type #name = #first; #others)
}

impl Function<'_> {
    /// Stands for the twin of a method.
    pub(super) fn refused_twin(
        &self,
        name: &Ident,
        visibility: &Visibility,
        error: syn::Error,
    ) -> TokenStream {
        let (first, others) = split(error);
        let cfgs = attributes::cfgs(self.attrs);
        let allow = lints::allow_all();
        let unsafety = self.signature.unsafety;
        let generics = self.generics();
        let where_clause = &generics.where_clause;
        let params = self.signature.inputs.iter().enumerate().map(|(index, input)| twin_param(index, input));
        quote!(#cfgs #allow #visibility #unsafety fn #name #generics(#(#params),*) -> #first #where_clause { #others })
    }
}

/// A type that holds the first of some errors, and the others.
fn split(errors: syn::Error) -> (TokenStream, TokenStream) {
    let mut errors = errors.into_iter().map(syn::Error::into_compile_error);
    let first = errors.next().expect("there is an error");
    (quote!([(); #first]), errors.collect())
}
