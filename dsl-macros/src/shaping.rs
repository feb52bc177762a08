//! The parameters that shape a kernel's code: `#[comptime]` values, and `impl Fn`s, which take quotes.

use proc_macro2::{Ident, TokenStream};
use quote::{quote, quote_spanned};
use syn::spanned::Spanned;
use syn::visit_mut::{self, VisitMut};
use syn::{
    Generics, Lifetime, ParenthesizedGenericArguments, PathArguments, Type, TypeParamBound, WherePredicate,
};

use crate::names::{self, bare_type};

pub enum Shaping<'a> {
    Comptime(&'a Type),
    Function(&'a ParenthesizedGenericArguments),
}

impl<'a> Shaping<'a> {
    pub fn of(param: &'a syn::PatType, generics: &'a Generics) -> syn::Result<Option<Self>> {
        let referent =
            if let Type::Reference(reference) = bare_type(&param.ty) { Some(reference) } else { None };
        if referent.is_some_and(|reference| signature(&reference.elem, generics).is_some()) {
            return Err(syn::Error::new_spanned(
                &param.ty,
                "a kernel takes a function by value: remove the `&`",
            ));
        }
        if let Some(signature) = signature(&param.ty, generics) {
            return Ok(Some(Self::Function(signature)));
        }
        if !param.attrs.iter().any(|attr| attr.path().is_ident("comptime")) {
            return Ok(None);
        }
        if referent.is_some_and(|reference| reference.mutability.is_some()) {
            let message =
                "a `#[comptime]` value is compiled into the kernel, which cannot change it: remove the `mut`";
            return Err(syn::Error::new_spanned(&param.ty, message));
        }
        Ok(Some(Self::Comptime(&param.ty)))
    }

    /// The type that must be `DeviceCopy`.
    pub fn copied(&self) -> Option<&'a Type> {
        let Self::Comptime(ty) = *self else { return None };
        let Type::Reference(reference) = bare_type(ty) else { return Some(ty) };
        Some(if let Type::Slice(slice) = bare_type(&reference.elem) { &slice.elem } else { &reference.elem })
    }

    pub fn host_type(&self, lifetime: Option<&Lifetime>) -> TokenStream {
        match self {
            Self::Comptime(ty) => quote!(#ty),
            Self::Function(signature) => {
                let (terrane, mut signature) = (names::terrane_at(signature.span()), (*signature).clone());
                Forever.visit_parenthesized_generic_arguments_mut(&mut signature);
                quote!(&#lifetime #terrane::Expr<fn #signature>)
            }
        }
    }

    /// Adds the host's `value` to `list`, a `&mut Arguments`.
    pub fn push(&self, list: &Ident, value: &Ident) -> TokenStream {
        let Self::Comptime(ty) = self else { return quote!(#list.quote(#value);) };
        let span = names::generated(ty.span());
        match bare_type(ty) {
            Type::Reference(reference) if matches!(bare_type(&reference.elem), Type::Slice(_)) => {
                quote_spanned!(span=> #list.comptime_slice(#value);)
            }
            Type::Reference(_) => quote_spanned!(span=> #list.comptime(#value);),
            _ => quote_spanned!(span=> #list.comptime(&#value);),
        }
    }

    /// The host's `value` as a `Quote`.
    pub fn quote(&self, value: &Ident) -> TokenStream {
        let rt = names::rt();
        match self {
            Self::Comptime(_) => quote!(#rt::Quote::constant(&#value)),
            Self::Function(_) => quote!(#rt::quote_of(#value)),
        }
    }

    /// An argument for the twin. Each function has a type of its own, by which the lowering tells them apart.
    pub fn placeholder(&self) -> TokenStream {
        let rt = names::rt();
        match self {
            Self::Comptime(_) => quote!(#rt::any()),
            Self::Function(signature) => {
                let inputs = signature.inputs.iter().map(|_| quote!(_));
                quote!(|#(#inputs),*| #rt::any())
            }
        }
    }
}

/// What a type that is a closure takes and gives.
fn signature<'a>(ty: &'a Type, generics: &'a Generics) -> Option<&'a ParenthesizedGenericArguments> {
    match bare_type(ty) {
        Type::ImplTrait(opaque) => opaque.bounds.iter().find_map(parenthesized),
        ty => signature_of(param_name(ty)?, generics),
    }
}

/// The same for a type parameter.
pub fn signature_of<'a>(name: &Ident, generics: &'a Generics) -> Option<&'a ParenthesizedGenericArguments> {
    let declared =
        generics.type_params().filter(|param| param.ident == *name).flat_map(|param| &param.bounds);
    let later = generics.where_clause.iter().flat_map(|clause| &clause.predicates).filter_map(|predicate| {
        let WherePredicate::Type(predicate) = predicate else { return None };
        (param_name(&predicate.bounded_ty) == Some(name)).then_some(&predicate.bounds)
    });
    declared.chain(later.flatten()).find_map(parenthesized)
}

/// `generics` less the type parameters that are closures.
pub fn without_closures(generics: &Generics) -> Generics {
    let is_closure = |name: &Ident| signature_of(name, generics).is_some();
    let mut kept = generics.clone();
    kept.params = (kept.params.into_iter())
        .filter(|param| !matches!(param, syn::GenericParam::Type(param) if is_closure(&param.ident)))
        .collect();
    let clause = kept.make_where_clause();
    clause.predicates = (std::mem::take(&mut clause.predicates).into_iter())
        .filter(|predicate| {
            !matches!(predicate, WherePredicate::Type(p) if param_name(&p.bounded_ty).is_some_and(is_closure))
        })
        .collect();
    kept
}

fn param_name(ty: &Type) -> Option<&Ident> {
    if let Type::Path(syn::TypePath { qself: None, path }) = bare_type(ty) { path.get_ident() } else { None }
}

fn parenthesized(bound: &TypeParamBound) -> Option<&ParenthesizedGenericArguments> {
    let TypeParamBound::Trait(bound) = bound else { return None };
    match &bound.path.segments.last()?.arguments {
        PathArguments::Parenthesized(signature) => Some(signature),
        _ => None,
    }
}

/// Makes every lifetime `'static`, as the type of a quote cannot be generic over them.
struct Forever;

impl VisitMut for Forever {
    fn visit_type_reference_mut(&mut self, reference: &mut syn::TypeReference) {
        reference.lifetime = Some(syn::parse_quote!('static));
        visit_mut::visit_type_reference_mut(self, reference);
    }

    fn visit_lifetime_mut(&mut self, lifetime: &mut Lifetime) {
        *lifetime = syn::parse_quote!('static);
    }
}
