//! What the host passes for each kind of a kernel's parameter, and how that joins a launch's arguments.
//!
//! In each `push`, `list` is a `&mut Arguments` and `value` is what the host passed.

use proc_macro2::{Ident, Span, TokenStream};
use quote::{quote, quote_spanned};
use syn::spanned::Spanned;
use syn::visit_mut::{self, VisitMut};
use syn::{Lifetime, Type, parse_quote};

use crate::common::names;
use crate::common::syntax::peel_type;
use crate::parse::kernel::{CompileTimeParameter, LaunchParameter};

impl LaunchParameter<'_> {
    /// What the host passes, borrowed for `lifetime`. For a struct it is the struct's own type.
    pub(super) fn host_type(&self, lifetime: &Lifetime) -> TokenStream {
        let rt = names::rt();
        match *self {
            Self::Value(ty) => quote!(#ty),
            Self::Reference(ty) => quote!(&#lifetime #ty),
            Self::Slice { element, mutable: false } => quote!(&#lifetime #rt::DeviceSlice<#element>),
            Self::Slice { element, mutable: true } => quote!(&#lifetime mut #rt::DeviceSlice<#element>),
            Self::Named { target, mutable: false } => quote!(&#lifetime <#target as #rt::Referent>::OnHost),
            Self::Named { target, mutable: true } => {
                let rt = names::rt_at(target.span());
                quote_spanned!(names::generated(target.span())=> &#lifetime mut <#target as #rt::Writable>::OnHost)
            }
            Self::Struct(ty) => {
                let mut ty = ty.clone();
                ReplaceLifetimes(lifetime).visit_type_mut(&mut ty);
                quote!(#ty)
            }
        }
    }

    pub(super) fn push(
        &self,
        list: &Ident,
        value: &TokenStream,
        lifetime: &Lifetime,
        span: Span,
    ) -> TokenStream {
        let span = names::generated(span);
        let rt = names::rt_at(span);
        match self {
            Self::Value(_) => quote_spanned!(span=> #list.value(&#value);),
            Self::Reference(_) => quote_spanned!(span=> #list.value(#value);),
            Self::Slice { mutable: false, .. } => quote_spanned!(span=> #list.slice(#value);),
            Self::Slice { mutable: true, .. } | Self::Named { mutable: true, .. } => {
                quote_spanned!(span=> #list.slice_mut(#value);)
            }
            Self::Named { target, mutable: false } => {
                quote_spanned!(span=> <#target as #rt::Referent>::push(#value, #list);)
            }
            Self::Struct(_) => {
                let ty = self.host_type(lifetime);
                quote_spanned!(span=> #rt::Argument::<#ty>::push(#value, #list);)
            }
        }
    }
}

impl CompileTimeParameter<'_> {
    /// What the host passes. A quote is borrowed, for `lifetime` if that is given.
    pub(super) fn host_type(&self, lifetime: Option<&Lifetime>) -> TokenStream {
        match *self {
            Self::Value(ty) => quote!(#ty),
            Self::Function(signature) => {
                let terrane = names::terrane_at(signature.span());
                let mut signature = signature.clone();
                MakeStatic.visit_parenthesized_generic_arguments_mut(&mut signature);
                quote!(&#lifetime #terrane::Expr<fn #signature>)
            }
        }
    }

    pub(super) fn push(&self, list: &Ident, value: &Ident) -> TokenStream {
        let Self::Value(ty) = self else {
            return quote!(#list.quote(#value););
        };
        let span = names::generated(ty.span());
        match peel_type(ty) {
            Type::Reference(reference) if matches!(peel_type(&reference.elem), Type::Slice(_)) => {
                quote_spanned!(span=> #list.comptime_slice(#value);)
            }
            Type::Reference(_) => quote_spanned!(span=> #list.comptime(#value);),
            _ => quote_spanned!(span=> #list.comptime(&#value);),
        }
    }

    /// The host's `value` as a `Quote`.
    pub(super) fn as_quote(&self, value: &Ident) -> TokenStream {
        let rt = names::rt();
        match self {
            Self::Value(_) => quote!(#rt::Quote::constant(&#value)),
            Self::Function(_) => quote!(#rt::quote_of(#value)),
        }
    }

    /// An argument for the twin. Each function has a type of its own, by which the lowering tells them apart.
    pub(super) fn twin_argument(&self) -> TokenStream {
        let rt = names::rt();
        match self {
            Self::Value(_) => quote!(#rt::any()),
            Self::Function(signature) => {
                let inputs = signature.inputs.iter().map(|_| quote!(_));
                quote!(|#(#inputs),*| #rt::any())
            }
        }
    }
}

struct ReplaceLifetimes<'a>(&'a Lifetime);

impl VisitMut for ReplaceLifetimes<'_> {
    fn visit_lifetime_mut(&mut self, lifetime: &mut Lifetime) {
        *lifetime = self.0.clone();
    }
}

/// Makes every lifetime `'static`, elided ones too, as the type of a quote cannot be generic over them.
struct MakeStatic;

impl VisitMut for MakeStatic {
    fn visit_type_reference_mut(&mut self, reference: &mut syn::TypeReference) {
        reference.lifetime = Some(parse_quote!('static));
        visit_mut::visit_type_reference_mut(self, reference);
    }

    fn visit_lifetime_mut(&mut self, lifetime: &mut Lifetime) {
        *lifetime = parse_quote!('static);
    }
}
