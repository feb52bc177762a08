//! `#[derive(Arguments)]`, for a struct of a kernel's parameters.
//!
//! The struct holds slices, which exist only in device code. So the host gets a *counterpart*, `NameArgs`, with device
//! slices in their places.

use proc_macro2::TokenStream;
use quote::{format_ident, quote};
use syn::spanned::Spanned;
use syn::{DeriveInput, parse_quote};

use crate::common::{lints, names};
use crate::parse::kernel::LaunchParameter;

pub fn expand(input: &DeriveInput) -> syn::Result<TokenStream> {
    let Some((fields, lifetime)) = fields_and_lifetime(input) else {
        let message =
            "`Arguments` is for a struct with named fields and one lifetime, which its slices share";
        return Err(syn::Error::new_spanned(&input.ident, message));
    };
    let rt = names::rt();
    let list = names::hidden("list");
    let mut generics = input.generics.clone();
    let mut declarations = Vec::new();
    let mut pushes = Vec::new();
    for field in &fields.named {
        let parameter = LaunchParameter::parse(&field.ty, &input.generics)?;
        let mut ty = parameter.host_type(lifetime);
        if let Some(copied) = parameter.copied_type() {
            generics.make_where_clause().predicates.push(parse_quote!(#copied: #rt::DeviceCopy));
        }
        if let LaunchParameter::Struct(_) = parameter {
            ty = quote!(<#ty as #rt::HasCounterpart>::Counterpart);
        }
        let syn::Field { vis, ident, .. } = field;
        let docs = field.attrs.iter().filter(|attr| attr.path().is_ident("doc"));
        declarations.push(quote!(#(#docs)* #vis #ident: #ty));
        pushes.push(parameter.push(&list, &quote!(self.#ident), lifetime, field.ty.span()));
    }

    let name = &input.ident;
    let visibility = &input.vis;
    let counterpart = format_ident!("{}Args", name);
    let doc =
        format!("What a launch takes for a [`{name}`]: the same fields, with device slices for slices.");
    let allow = lints::allow_all();
    let (impl_generics, type_generics, where_clause) = generics.split_for_impl();
    Ok(quote! {
        #[doc = #doc]
        #allow #visibility struct #counterpart #generics #where_clause { #(#declarations),* }

        #allow impl #impl_generics #rt::HasCounterpart for #name #type_generics #where_clause {
            type Counterpart = #counterpart #type_generics;
        }

        #allow unsafe impl #impl_generics #rt::Argument<#lifetime, #name #type_generics> for #counterpart #type_generics
        #where_clause {
            fn push(self, #list: &mut #rt::Arguments<#lifetime>) {
                #(#pushes)*
            }
        }
    })
}

fn fields_and_lifetime(input: &DeriveInput) -> Option<(&syn::FieldsNamed, &syn::Lifetime)> {
    let syn::Data::Struct(syn::DataStruct { fields: syn::Fields::Named(fields), .. }) = &input.data else {
        return None;
    };
    let lifetimes: Vec<_> = input.generics.lifetimes().collect();
    let [only] = lifetimes[..] else { return None };
    Some((fields, &only.lifetime))
}
