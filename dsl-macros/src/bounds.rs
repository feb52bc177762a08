//! The bounds that a twin needs beyond those that the user wrote.

use proc_macro2::Ident;
use syn::punctuated::Punctuated;
use syn::visit_mut::{self, VisitMut};
use syn::{Generics, PathArguments, Token, Type, TypeParamBound, WherePredicate, parse_quote};

use crate::names::{self, bare_type};

type Bounds = Punctuated<TypeParamBound, Token![+]>;

fn has_fn_bound(bounds: &Bounds) -> bool {
    bounds.iter().any(|bound| match bound {
        TypeParamBound::Trait(bound) => names::is_listed("Fn FnMut FnOnce", names::last(&bound.path)),
        _ => false,
    })
}

fn is_param(ty: &Type, name: &Ident) -> bool {
    matches!(bare_type(ty), Type::Path(path) if path.qself.is_none() && path.path.is_ident(name))
}

/// The type parameters that are closures. No trait can be implemented for all of those, so they are not
/// described: the lowering sees their values instead.
#[derive(Clone, Default)]
pub struct Closures(Vec<Ident>);

impl Closures {
    /// These, and the ones that `generics` declares.
    pub fn with(&self, generics: &Generics) -> Self {
        let in_where = |name: &Ident| {
            generics.where_clause.iter().flat_map(|clause| &clause.predicates).any(
                |predicate| match predicate {
                    WherePredicate::Type(p) => is_param(&p.bounded_ty, name) && has_fn_bound(&p.bounds),
                    _ => false,
                },
            )
        };
        let declared =
            generics.type_params().filter(|param| has_fn_bound(&param.bounds) || in_where(&param.ident));
        Self(self.0.iter().chain(declared.map(|param| &param.ident)).cloned().collect())
    }

    /// Whether `ty` is a closure, or a reference to one.
    pub fn contains(&self, ty: &Type) -> bool {
        match bare_type(ty) {
            Type::Reference(reference) => self.contains(&reference.elem),
            Type::ImplTrait(opaque) => has_fn_bound(&opaque.bounds),
            ty => self.0.iter().any(|name| is_param(ty, name)),
        }
    }
}

/// Bounds each type parameter that is no closure by `DeviceType`.
pub fn add_device_type(generics: &mut Generics) {
    let closures = Closures::default().with(generics);
    for param in generics.type_params_mut().filter(|param| !closures.0.contains(&param.ident)) {
        param.bounds.push(device_type());
    }
}

pub fn device_type() -> TypeParamBound {
    let rt = names::rt();
    parse_quote!(#rt::DeviceType)
}

/// Adds the twin of each of std's traits among the bounds of `generics`.
pub fn add_twin_traits(generics: &mut Generics) {
    generics.type_params_mut().for_each(|param| add_twins(&mut param.bounds));
    for predicate in generics.where_clause.iter_mut().flat_map(|clause| &mut clause.predicates) {
        if let WherePredicate::Type(predicate) = predicate {
            add_twins(&mut predicate.bounds);
        }
    }
}

pub fn add_twins(bounds: &mut Bounds) {
    if has_fn_bound(bounds) {
        return;
    }
    let twins: Vec<TypeParamBound> = (bounds.iter())
        .filter_map(|bound| {
            let TypeParamBound::Trait(bound) = bound else { return None };
            let name = names::last(&bound.path);
            let implied = (name == "Eq").then(|| Ident::new("PartialEq", name.span()).into());
            let (lifetimes, path) = (&bound.lifetimes, twin_path(implied.as_ref().unwrap_or(&bound.path))?);
            Some(parse_quote!(#lifetimes #path))
        })
        .collect();
    bounds.extend(twins);
}

/// The twin of the std trait that `path` names, with the same type arguments.
pub fn twin_path(path: &syn::Path) -> Option<syn::Path> {
    let segment = path.segments.last()?;
    let twin = names::twin_trait(&segment.ident)?;
    let PathArguments::AngleBracketed(arguments) = &segment.arguments else {
        return Some(parse_quote!(#twin));
    };
    let types = arguments.args.iter().filter(|argument| matches!(argument, syn::GenericArgument::Type(_)));
    Some(parse_quote!(#twin::<#(#types),*>))
}

/// Gives each `impl Trait` in a type the bounds that a type parameter would get. Says whether there is one.
pub fn bound_impl_traits(ty: &mut Type) -> bool {
    struct Bound(bool);

    impl VisitMut for Bound {
        fn visit_type_mut(&mut self, ty: &mut Type) {
            visit_mut::visit_type_mut(self, ty);
            if let Type::ImplTrait(opaque) = ty {
                self.0 = true;
                if !has_fn_bound(&opaque.bounds) {
                    add_twins(&mut opaque.bounds);
                    opaque.bounds.insert(0, device_type());
                    *ty = parse_quote!((#opaque));
                }
            }
        }
    }

    let mut bound = Bound(false);
    bound.visit_type_mut(ty);
    bound.0
}
