//! Lets rustc infer a generic parameter that only an opaque result gives, as in `fn add<T>() -> impl Fn(T, T) -> T`.
//!
//! A copy calls the original beside the twin, and goes on with the twin's result. Nothing uses the original's, and the
//! two opaque types cannot be made equal. So the twin's `Call` lists its generic arguments, and the original's result
//! gets the bound `InferredFrom` with the same list. Every type has that trait, so the bound means nothing else.

use proc_macro2::TokenStream;
use quote::{ToTokens, quote};
use syn::{GenericParam, Generics, ReturnType, Signature, Type, parse_quote};

use crate::common::{names, syntax};

/// A tuple type that stands for the generic arguments of a function, and of the inherent `impl` around it.
pub fn generic_list(outer: Option<&Generics>, signature: &Signature) -> TokenStream {
    let rt = names::rt();
    let members = generic_params(outer, signature).filter_map(|param| match param {
        GenericParam::Type(syn::TypeParam { ident, .. }) => Some(quote!(#rt::Slot<#ident>)),
        GenericParam::Const(syn::ConstParam { ident, ty, .. })
            if ty.to_token_stream().to_string() == "usize" =>
        {
            Some(quote!([(); #ident]))
        }
        GenericParam::Const(_) | GenericParam::Lifetime(_) => None,
    });
    quote!((#(#members,)*))
}

/// Adds the bound to an original, if its result is opaque and its parameters leave a generic argument open.
pub fn add_bound(outer: Option<&Generics>, signature: &mut Signature) {
    if !has_open_argument(outer, signature) {
        return;
    }
    let rt = names::rt();
    let list = generic_list(outer, signature);
    if let ReturnType::Type(_, result) = &mut signature.output
        && let Some(opaque) = as_opaque(result)
    {
        opaque.bounds.insert(0, parse_quote!(#rt::lookup::InferredFrom<#list>));
    }
}

/// Whether there is a generic parameter that the function's parameters do not name.
fn has_open_argument(outer: Option<&Generics>, signature: &Signature) -> bool {
    // `self` gives all those of the `impl`.
    let outer = if signature.receiver().is_some() { None } else { outer };
    let inputs = signature.inputs.to_token_stream();
    generic_params(outer, signature)
        .filter_map(syntax::generic_name)
        .any(|name| !syntax::mentions(inputs.clone(), name))
}

fn generic_params<'a>(
    outer: Option<&'a Generics>,
    signature: &'a Signature,
) -> impl Iterator<Item = &'a GenericParam> {
    outer.into_iter().chain([&signature.generics]).flat_map(|generics| &generics.params)
}

fn as_opaque(ty: &mut Type) -> Option<&mut syn::TypeImplTrait> {
    match ty {
        Type::ImplTrait(opaque) => Some(opaque),
        Type::Group(syn::TypeGroup { elem, .. }) | Type::Paren(syn::TypeParen { elem, .. }) => {
            as_opaque(elem)
        }
        _ => None,
    }
}
