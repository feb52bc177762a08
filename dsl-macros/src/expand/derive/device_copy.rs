//! The `impl DeviceCopy`, for a type whose bytes can cross between host and device.
//!
//! A kernel that races can write any bytes, so the host checks them before it takes them for a value.

use proc_macro2::TokenStream;
use quote::quote;

use super::{
    copy_bounds, discriminants, field_variables, generics_with_field_bound, repr_value, with_fields,
};
use crate::common::{lints, names};
use crate::parse::data_type::{DataType, Field, Variant};

/// Gives nothing if the type can never have the trait. Otherwise its bounds decide.
pub fn implement(data: &DataType) -> TokenStream {
    if !has_known_layout(data) || data.generics.lifetimes().next().is_some() {
        return TokenStream::new();
    }
    let rt = names::rt();
    let mut generics = generics_with_field_bound(data, &quote!(#rt::DeviceCopy));
    generics.make_where_clause().predicates.push(copy_bounds());
    let (impl_generics, type_generics, where_clause) = generics.split_for_impl();
    let allow = lints::allow_all();
    let name = data.name;
    let is_struct = !data.is_enum;
    let field_types = data.field_types();
    let is_valid = if is_struct { struct_is_valid(&data.variants[0]) } else { enum_is_valid(data) };
    let hash_arms = data.variants.iter().enumerate().map(|(index, variant)| {
        let fields = field_variables(variant, "field");
        let pattern = with_fields(variant, &fields);
        quote!(#pattern => { __digest.add(#index); #(#rt::DeviceCopy::__add_to(&#fields, __digest);)* })
    });
    // If the bounds cannot hold, rustc compiles no methods. Unless they are `#[inline]`, a `dylib` still exports them, and
    // fails to link.
    quote! {
        #allow #[automatically_derived] #[diagnostic::do_not_recommend]
        unsafe impl #impl_generics #rt::DeviceCopy for #name #type_generics #where_clause {
            const __ALWAYS_VALID: bool = #is_struct #(&& <#field_types as #rt::DeviceCopy>::__ALWAYS_VALID)*;

            #[inline]
            unsafe fn __is_valid(__bytes: *const u8) -> bool {
                unsafe { #is_valid }
            }

            #[inline]
            fn __add_to(&self, __digest: &mut #rt::Digest) {
                match *self { #(#hash_arms)* _ => {} }
            }
        }
    }
}

/// `offset_of!` gives a struct's layout. That of an enum with data is known only if it has a `repr`.
fn has_known_layout(data: &DataType) -> bool {
    let has_repr = data.repr.is_c || data.repr.int.is_some();
    let has_fields = data.field_types().next().is_some();
    !data.is_enum || has_repr || !has_fields
}

fn struct_is_valid(only: &Variant) -> TokenStream {
    let rt = names::rt();
    let checks = only.fields.iter().map(|Field { member, ty }| {
        quote!(#rt::field_is_valid::<#ty>(__bytes, ::core::mem::offset_of!(Self, #member)))
    });
    quote!(true #(&& #checks)*)
}

fn enum_is_valid(data: &DataType) -> TokenStream {
    let rt = names::rt();
    let repr = repr_value(data);
    let mut layouts = Vec::new();
    let mut checks = Vec::new();
    for (index, (variant, discriminant)) in data.variants.iter().zip(discriminants(data)).enumerate() {
        let types: Vec<&syn::Type> = variant.fields.iter().map(|field| field.ty).collect();
        let offsets = field_variables(variant, "offset");
        layouts.push(quote!(&[#(::core::alloc::Layout::new::<#types>()),*]));
        checks.push(quote! {
            #repr.has_tag::<Self>(__bytes, #discriminant) && {
                let [#(#offsets),*] = #rt::variant_offsets(#repr, __layouts, #index);
                true #(&& #rt::field_is_valid::<#types>(__bytes, #offsets))*
            }
        });
    }
    quote! {
        let __layouts: &[&[::core::alloc::Layout]] = &[#(#layouts),*];
        false #(|| #checks)*
    }
}
