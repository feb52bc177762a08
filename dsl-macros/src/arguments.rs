//! What the host passes for a kernel's parameter, and `#[derive(Arguments)]` for structs of them.

use proc_macro2::{Span, TokenStream};
use quote::{format_ident, quote, quote_spanned};
use syn::spanned::Spanned;
use syn::visit_mut::VisitMut;
use syn::{DeriveInput, GenericArgument, Lifetime, PathArguments, Type};

use crate::names::{self, bare_type};

pub enum Parameter<'a> {
    Value(&'a Type),
    /// `&T`, which is copied at launch.
    Reference(&'a Type),
    Slice {
        element: &'a Type,
        mutable: bool,
    },
    /// A struct of slices, or a reference to one. It is told by its lifetime.
    Struct(&'a Type),
}

impl<'a> Parameter<'a> {
    pub fn of(ty: &'a Type) -> syn::Result<Self> {
        let Type::Reference(reference) = bare_type(ty) else {
            return Ok(if has_lifetime(ty) { Self::Struct(ty) } else { Self::Value(ty) });
        };
        match bare_type(&reference.elem) {
            Type::Slice(slice) => {
                Ok(Self::Slice { element: &slice.elem, mutable: reference.mutability.is_some() })
            }
            target if has_lifetime(target) => Ok(Self::Struct(target)),
            target if reference.mutability.is_none() => Ok(Self::Reference(target)),
            _ => Err(syn::Error::new_spanned(
                ty,
                "a kernel writes its results to slices: take `&mut [T]`, and use element 0",
            )),
        }
    }

    /// The type that must be `DeviceCopy`.
    pub fn copied(&self) -> Option<&'a Type> {
        match *self {
            Self::Value(ty) | Self::Reference(ty) | Self::Slice { element: ty, .. } => Some(ty),
            Self::Struct(_) => None,
        }
    }

    /// What the host passes, borrowed for `lifetime`. For a struct it is the struct's own type.
    pub fn host_type(&self, lifetime: &Lifetime) -> TokenStream {
        let rt = names::rt();
        match *self {
            Self::Value(ty) => quote!(#ty),
            Self::Reference(ty) => quote!(&#lifetime #ty),
            Self::Slice { element, mutable: false } => quote!(&#lifetime #rt::DeviceSlice<#element>),
            Self::Slice { element, mutable: true } => quote!(&#lifetime mut #rt::DeviceSlice<#element>),
            Self::Struct(ty) => {
                let mut ty = ty.clone();
                Relabel(lifetime).visit_type_mut(&mut ty);
                quote!(#ty)
            }
        }
    }

    /// Adds the host's `value` to `list`, a `&mut Arguments`.
    pub fn push(&self, list: &syn::Ident, value: &TokenStream, span: Span) -> TokenStream {
        let (rt, span) = (names::rt_at(span), names::generated(span));
        match self {
            Self::Value(_) => quote_spanned!(span=> #list.value(&#value);),
            Self::Reference(_) => quote_spanned!(span=> #list.value(#value);),
            Self::Slice { mutable: false, .. } => quote_spanned!(span=> #list.slice(#value);),
            Self::Slice { mutable: true, .. } => quote_spanned!(span=> #list.slice_mut(#value);),
            Self::Struct(_) => quote_spanned!(span=> #rt::Counterpart::push(#value, #list);),
        }
    }
}

fn has_lifetime(ty: &Type) -> bool {
    let Type::Path(path) = bare_type(ty) else { return false };
    let Some(PathArguments::AngleBracketed(arguments)) =
        path.path.segments.last().map(|segment| &segment.arguments)
    else {
        return false;
    };
    arguments.args.iter().any(|argument| matches!(argument, GenericArgument::Lifetime(_)))
}

struct Relabel<'a>(&'a Lifetime);

impl VisitMut for Relabel<'_> {
    fn visit_lifetime_mut(&mut self, lifetime: &mut Lifetime) {
        *lifetime = self.0.clone();
    }
}

pub fn derive(input: &DeriveInput) -> syn::Result<TokenStream> {
    let lifetimes: Vec<_> = input.generics.lifetimes().collect();
    let (syn::Data::Struct(syn::DataStruct { fields: syn::Fields::Named(fields), .. }), [lifetime]) =
        (&input.data, &lifetimes[..])
    else {
        let message =
            "`Arguments` is for a struct with named fields and one lifetime, which its slices share";
        return Err(syn::Error::new_spanned(&input.ident, message));
    };
    let (rt, no_lints, lifetime) = (names::rt(), names::no_lints(), &lifetime.lifetime);
    let (name, visibility, counterpart) = (&input.ident, &input.vis, format_ident!("{}Args", input.ident));
    let list = names::hidden("list", Span::call_site());

    let mut generics = input.generics.clone();
    let (mut declarations, mut pushes) = (Vec::new(), Vec::new());
    for field in &fields.named {
        let (parameter, field_name, field_visibility) = (Parameter::of(&field.ty)?, &field.ident, &field.vis);
        let mut ty = parameter.host_type(lifetime);
        match parameter.copied() {
            Some(copied) => {
                generics.make_where_clause().predicates.push(syn::parse_quote!(#copied: #rt::DeviceCopy))
            }
            None => ty = quote!(<#ty as #rt::HasCounterpart>::Counterpart),
        }
        let docs = field.attrs.iter().filter(|attr| attr.path().is_ident("doc"));
        declarations.push(quote!(#(#docs)* #field_visibility #field_name: #ty));
        pushes.push(parameter.push(&list, &quote!(self.#field_name), field.ty.span()));
    }
    let (declared, arguments, where_clause) = generics.split_for_impl();
    let doc =
        format!("What a launch takes for a [`{name}`]: the same fields, with device slices for slices.");
    Ok(quote! {
        #[doc = #doc]
        #no_lints #visibility struct #counterpart #generics #where_clause { #(#declarations),* }

        #no_lints impl #declared #rt::HasCounterpart for #name #arguments #where_clause {
            type Counterpart = #counterpart #arguments;
        }

        #no_lints unsafe impl #declared #rt::Counterpart<#lifetime> for #counterpart #arguments #where_clause {
            type Of = #name #arguments;

            fn push(self, #list: &mut #rt::Arguments<#lifetime>) {
                #(#pushes)*
            }
        }
    })
}
