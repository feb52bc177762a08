//! The twins of std's derived traits, which do field by field what std's derives do.
//!
//! Each is written here as Rust, and then gets its twin as the library's own code does.

use proc_macro2::{Ident, TokenStream};
use quote::{format_ident, quote};
use syn::parse_quote;

use super::{borrowing_pattern, field_variables, generics_with_field_bound, with_fields};
use crate::common::{names, std_twins};
use crate::expand::library;
use crate::expand::twin::bounds;
use crate::parse::data_type::DataType;
use crate::translate::Origin;

/// The `impl` of the twin of the derived trait `name`, if it has one.
pub fn implement_twin(data: &DataType, name: &str) -> syn::Result<TokenStream> {
    if data.holds_closure() {
        return Ok(TokenStream::new());
    }
    let rt = names::rt();
    let device_type = bounds::device_type();
    let (method, self_bounds) = match name {
        "Clone" => (clone(data), quote!(::core::clone::Clone + #device_type)),
        "PartialEq" => (eq(data), quote!(::core::cmp::PartialEq + #device_type)),
        "PartialOrd" => {
            (partial_cmp(data), quote!(::core::cmp::PartialOrd + #device_type + #rt::twins::DevicePartialEq))
        }
        "Ord" => (cmp(data), quote!(::core::cmp::Ord + #device_type + #rt::twins::DevicePartialOrd)),
        _ => return Ok(TokenStream::new()),
    };
    let twin_trait =
        std_twins::trait_named(&format_ident!("{name}")).expect("each of these traits has a twin");
    let mut generics = bounds::for_twin(&generics_with_field_bound(data, &twin_trait), Origin::TwinOnly);
    generics.make_where_clause().predicates.push(parse_quote!(for<'__any> Self: #self_bounds));
    let (impl_generics, type_generics, where_clause) = generics.split_for_impl();
    let ty = data.name;
    library::twin_only_impl(
        parse_quote!(impl #impl_generics #twin_trait for #ty #type_generics #where_clause { #method }),
    )
}

fn clone(data: &DataType) -> TokenStream {
    let arms = data.variants.iter().map(|variant| {
        let fields = field_variables(variant, "a");
        let pattern = borrowing_pattern(variant, &fields);
        let value = with_fields(variant, fields.iter().map(|field| quote!(Clone::clone(#field))));
        quote!(#pattern => #value)
    });
    quote!(fn clone(&self) -> Self { match *self { #(#arms,)* } })
}

fn eq(data: &DataType) -> TokenStream {
    let compare_field = |a: &Ident, b: &Ident, rest| quote!(*#a == *#b && #rest);
    let body = compare(data, compare_field, &quote!(true), &quote!(false));
    quote!(fn eq(&self, __other: &Self) -> bool { #body })
}

fn partial_cmp(data: &DataType) -> TokenStream {
    let equal = quote!(::core::option::Option::Some(::core::cmp::Ordering::Equal));
    let body = compare_lexicographically(data, &quote!(PartialOrd::partial_cmp), &equal);
    quote!(fn partial_cmp(&self, __other: &Self) -> ::core::option::Option<::core::cmp::Ordering> { #body })
}

fn cmp(data: &DataType) -> TokenStream {
    let body = compare_lexicographically(data, &quote!(Ord::cmp), &quote!(::core::cmp::Ordering::Equal));
    quote!(fn cmp(&self, __other: &Self) -> ::core::cmp::Ordering { #body })
}

/// Orders by the discriminants, and then by the first pair of fields for which `function` does not give `equal`.
fn compare_lexicographically(data: &DataType, function: &TokenStream, equal: &TokenStream) -> TokenStream {
    let rt = names::rt();
    let compare_field =
        |a: &Ident, b: &Ident, rest| quote!(match #function(#a, #b) { #equal => #rest, __order => __order });
    let by_discriminant = quote!(#function(&#rt::discriminant(self), &#rt::discriminant(__other)));
    compare(data, compare_field, equal, &by_discriminant)
}

/// Compares `self` with `__other`.
///
/// `compare_field` takes references to a field of each, and the expression that compares the remaining fields.
fn compare(
    data: &DataType,
    compare_field: impl Fn(&Ident, &Ident, TokenStream) -> TokenStream,
    if_all_equal: &TokenStream,
    if_variants_differ: &TokenStream,
) -> TokenStream {
    let mut arms = Vec::new();
    for variant in data.variants.iter().filter(|variant| !variant.fields.is_empty()) {
        let own_fields = field_variables(variant, "a");
        let other_fields = field_variables(variant, "b");
        let mut body = if_all_equal.clone();
        for (a, b) in own_fields.iter().zip(&other_fields).rev() {
            body = compare_field(a, b, body);
        }
        let own = with_fields(variant, &own_fields);
        let other = with_fields(variant, &other_fields);
        arms.push(quote!((#own, #other) => #body));
    }
    let rt = names::rt();
    let otherwise = if data.is_enum {
        quote!(if #rt::discriminant(self) == #rt::discriminant(__other) { #if_all_equal } else { #if_variants_differ })
    } else {
        if_all_equal.clone()
    };
    quote!(match (self, __other) { #(#arms,)* _ => #otherwise })
}
