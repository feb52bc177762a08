//! The `impl DeviceType`: how a type describes itself, and how a value becomes a `Datum` and back.
//!
//! A `Datum` has no layout. So constants and printed values can cross even if a device lays the type out in its own way.

use proc_macro2::TokenStream;
use quote::{quote, quote_spanned};
use syn::spanned::Spanned;
use syn::{Type, parse_quote};

use super::{borrowing_pattern, discriminants, field_variables, repr_value, with_fields};
use crate::common::{lints, names, syntax};
use crate::expand::twin::bounds;
use crate::parse::data_type::{DataType, Field, Variant};
use crate::translate::Origin;

pub fn implement(data: &DataType) -> TokenStream {
    let rt = names::rt();
    let mut generics = bounds::for_twin(data.generics, Origin::TwinOnly);
    // A field such as `I::Item` is not covered by the bounds on the parameters.
    for ty in data.field_types().filter(|ty| is_projection(ty, data.generics)) {
        generics.make_where_clause().predicates.push(parse_quote!(#ty: #rt::DeviceType));
    }
    let (impl_generics, type_generics, where_clause) = generics.split_for_impl();
    let allow = lints::allow_all();
    let name = data.name;
    let shape = shape(data);
    let encode = encode(data);
    let decode = decode(data);
    // For a generic type, the lowering finds out.
    let refuse_drop = generics.params.is_empty().then(|| refuse_drop(data));
    quote! {
        #allow #[automatically_derived]
        unsafe impl #impl_generics #rt::DeviceType for #name #type_generics #where_clause {
            fn __describe() -> #rt::Description {
                #rt::Description::of::<Self>(#shape)
            }

            fn __encode(&self) -> #rt::Datum {
                #encode
            }

            unsafe fn __decode(__datum: &#rt::Datum, __arena: &mut #rt::Arena) -> ::core::option::Option<*mut Self> {
                #decode
            }
        }
        #refuse_drop
    }
}

/// Whether a type is an associated type of a parameter, or of anything in angle brackets.
fn is_projection(ty: &Type, generics: &syn::Generics) -> bool {
    let Type::Path(syn::TypePath { qself, path }) = syntax::peel_type(ty) else { return false };
    let starts_with_param = generics.type_params().any(|param| param.ident == path.segments[0].ident);
    qself.is_some() || (starts_with_param && path.segments.len() > 1)
}

fn refuse_drop(data: &DataType) -> TokenStream {
    let name = data.name;
    let message = format!("kernels do not run `Drop`, which `{name}` or one of its fields has");
    quote_spanned! {names::generated(name.span())=>
        const _: () = ::core::assert!(!::core::mem::needs_drop::<#name>(), #message);
    }
}

fn shape(data: &DataType) -> TokenStream {
    let rt = names::rt();
    if !data.is_enum {
        let fields = field_descriptions(data, &data.variants[0]);
        return quote!(#rt::Shape::Struct(#fields));
    }
    let variants = data.variants.iter().zip(discriminants(data)).map(|(variant, discriminant)| {
        let name = variant.name.map(ToString::to_string);
        let fields = field_descriptions(data, variant);
        quote!(#rt::VariantDescription { name: #name, discriminant: #discriminant, fields: #fields })
    });
    let repr = repr_value(data);
    quote!(#rt::Shape::Enum(#repr, ::std::vec![#(#variants),*]))
}

fn field_descriptions(data: &DataType, variant: &Variant) -> TokenStream {
    let rt = names::rt();
    let descriptions = variant.fields.iter().map(|Field { member, ty }| {
        let name = syntax::member_text(member);
        let describe = if data.closures.contains(ty) {
            quote!(#rt::Description::opaque::<#ty>)
        } else {
            quote_spanned!(names::generated(ty.span())=> <#ty as #rt::DeviceType>::__describe)
        };
        let offset = if data.is_enum { quote!(0) } else { quote!(::core::mem::offset_of!(Self, #member)) };
        quote!(#rt::FieldDescription { name: #name, ty: #describe, offset: #offset })
    });
    quote!(::std::vec![#(#descriptions),*])
}

fn encode(data: &DataType) -> TokenStream {
    let rt = names::rt();
    let arms = data.variants.iter().enumerate().map(|(index, variant)| {
        let variables = field_variables(variant, "field");
        let pattern = borrowing_pattern(variant, &variables);
        let fields = variant.fields.iter().zip(&variables).map(|(Field { ty, .. }, variable)| {
            if data.closures.contains(ty) {
                quote!(#rt::Datum::Opaque)
            } else {
                quote_spanned!(names::generated(ty.span())=> <#ty as #rt::DeviceType>::__encode(#variable))
            }
        });
        let fields = quote!(::std::vec![#(#fields),*]);
        if data.is_enum {
            quote!(#pattern => #rt::Datum::Variant(#index, #fields))
        } else {
            quote!(#pattern => #rt::Datum::Fields(#fields))
        }
    });
    // Another crate's enum may be `non_exhaustive`.
    quote!(match *self { #(#arms,)* _ => #rt::Datum::Opaque })
}

fn decode(data: &DataType) -> TokenStream {
    if data.holds_closure() {
        return quote!(::core::option::Option::None);
    }
    let rt = names::rt();
    let arms = data.variants.iter().enumerate().map(|(index, variant)| {
        let variables = field_variables(variant, "field");
        let fields = variant.fields.iter().zip(&variables).map(|(Field { ty, .. }, variable)| {
            let decode = quote_spanned!(names::generated(ty.span())=> <#ty as #rt::DeviceType>::__decode);
            quote!(#decode(#variable, __arena)?.read())
        });
        let value = with_fields(variant, fields);
        quote!((#index, [#(#variables),*]) => unsafe { #value })
    });
    quote! {
        let __value: Self = match __datum.parts()? { #(#arms,)* _ => return ::core::option::Option::None };
        __arena.keep(__value)
    }
}
