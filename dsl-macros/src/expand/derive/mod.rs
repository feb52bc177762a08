//! `#[derive(DeviceType)]`: a type's description, `DeviceCopy` where that can hold, and the twins of its derived traits.

mod device_copy;
mod device_type;
mod std_traits;

use std::collections::BTreeMap;

use proc_macro2::{Ident, TokenStream};
use quote::{ToTokens, quote};
use syn::{DeriveInput, Generics, parse_quote};

use crate::common::{lints, names};
use crate::environment::{command_line, derive_list};
use crate::parse::data_type::{DataType, Field, Variant};
use crate::translate::name_check::imports;

pub fn expand(input: &DeriveInput) -> syn::Result<TokenStream> {
    let data = match DataType::parse(input) {
        Ok(data) => data,
        Err(error) => return Ok(refused(input, error)),
    };
    let derives = derive_list::std_derives(input);
    let mut output = implementations(&data, &derives)?;
    // Terrane's own types have no unmarked methods, and its iterators lack those of std's.
    if !command_line::is_terrane() {
        output.extend(user_type(&data));
    }
    output.extend(imports::check_derives(&derives, input.ident.span()));
    Ok(output)
}

/// The error, and traits for the refused type, so that its users raise no errors of their own.
fn refused(input: &DeriveInput, error: syn::Error) -> TokenStream {
    let error = error.into_compile_error();
    let rt = names::rt();
    let name = &input.ident;
    let mut generics = input.generics.clone();
    let (impl_generics, type_generics, where_clause) = input.generics.split_for_impl();
    generics.make_where_clause().predicates.push(copy_bounds());
    let copy_clause = &generics.where_clause;
    quote! {
        #error
        unsafe impl #impl_generics #rt::DeviceType for #name #type_generics #where_clause {
            fn __describe() -> #rt::Description { #rt::never() }
            fn __encode(&self) -> #rt::Datum { #rt::never() }
            unsafe fn __decode(_: &#rt::Datum, _: &mut #rt::Arena) -> ::core::option::Option<*mut Self> { #rt::never() }
        }
        unsafe impl #impl_generics #rt::DeviceCopy for #name #type_generics #copy_clause {
            const __ALWAYS_VALID: bool = false;
        }
    }
}

/// What `DeviceCopy` asks of a type itself. As the bound is higher-ranked, it need not hold.
fn copy_bounds() -> syn::WherePredicate {
    let rt = names::rt();
    parse_quote! {
        for<'__any> Self: #rt::DeviceType + ::core::marker::Copy + ::core::marker::Send + ::core::marker::Sync + 'static
    }
}

/// The derive for one of std's types, which the input mirrors.
pub fn foreign(input: &DeriveInput) -> syn::Result<TokenStream> {
    let derives = derive_list::in_attributes(&input.attrs).into_iter().map(|name| (name, TokenStream::new()));
    implementations(&DataType::parse(input)?, &derives.collect())
}

fn implementations(data: &DataType, derives: &BTreeMap<String, TokenStream>) -> syn::Result<TokenStream> {
    let mut output = device_type::implement(data);
    output.extend(device_copy::implement(data));
    for (name, cfg) in derives {
        let twin = std_traits::implement_twin(data, name)?;
        output.extend((!twin.is_empty()).then(|| quote!(#cfg #twin)));
    }
    Ok(output)
}

/// Tells the check on method calls that the type may have inherent methods that are not marked.
fn user_type(data: &DataType) -> TokenStream {
    let rt = names::rt();
    let allow = lints::allow_all();
    let name = data.name;
    let (impl_generics, type_generics, where_clause) = data.generics.split_for_impl();
    quote!(#allow #[doc(hidden)] impl #impl_generics #rt::lookup::UserType for #name #type_generics #where_clause {})
}

/// The type's generics, with `bound` asked of each field. As the bound is higher-ranked, one that
/// does not hold leaves the `impl` out instead of being an error.
fn generics_with_field_bound(data: &DataType, bound: &TokenStream) -> Generics {
    let mut generics = data.generics.clone();
    let predicates = &mut generics.make_where_clause().predicates;
    for ty in data.field_types() {
        lints::add_bound_once(predicates, parse_quote!(for<'__any> #ty: #bound));
    }
    generics
}

/// A variable for each field of a variant: `prefix0`, `prefix1` and so on.
fn field_variables(variant: &Variant, prefix: &str) -> Vec<Ident> {
    (0..variant.fields.len()).map(|index| names::hidden(&format!("{prefix}{index}"))).collect()
}

/// `Self::Name { a: .., b: .. }` with these as its fields: a pattern or an expression. Any kind of variant can be written so.
fn with_fields(variant: &Variant, values: impl IntoIterator<Item = impl ToTokens>) -> TokenStream {
    let name = variant.name.map(|name| quote!(::#name));
    let members = variant.fields.iter().map(|Field { member, .. }| member);
    let values = values.into_iter();
    quote!(Self #name { #(#members: #values),* })
}

/// A pattern that borrows each field of a variant as one of the `variables`.
fn borrowing_pattern(variant: &Variant, variables: &[Ident]) -> TokenStream {
    with_fields(variant, variables.iter().map(|variable| quote!(ref #variable)))
}

/// An `i128` expression for the discriminant of each variant.
fn discriminants(data: &DataType) -> Vec<TokenStream> {
    let ty = match &data.repr.int {
        Some(int) => quote!(#int),
        None => quote!(isize),
    };
    let mut discriminants = Vec::new();
    let mut last_written = quote!(0i128);
    let mut variants_since = 0i128;
    for variant in &data.variants {
        if let Some(value) = variant.discriminant {
            last_written = quote!((::core::convert::identity::<#ty>(#value) as i128));
            variants_since = 0;
        }
        discriminants.push(quote!(#last_written.wrapping_add(#variants_since)));
        variants_since += 1;
    }
    discriminants
}

/// The runtime's `Repr` of an enum.
fn repr_value(data: &DataType) -> TokenStream {
    let rt = names::rt();
    match (data.repr.is_c, &data.repr.int) {
        (false, None) => quote!(#rt::Repr::Rust),
        (false, Some(int)) => quote!(#rt::Repr::Int(::core::mem::size_of::<#int>())),
        (true, None) => quote!(#rt::Repr::C(::core::mem::size_of::<::core::ffi::c_int>())),
        (true, Some(int)) => quote!(#rt::Repr::C(::core::mem::size_of::<#int>())),
    }
}
