//! The bounds that a twin needs beyond those that the user wrote.
//!
//! Facts describe types, so each type parameter must be a `DeviceType`. And a call finds the twin of `Add::add` in the trait
//! `DeviceAdd`, so each bound on one of std's traits needs its twin beside it.

use proc_macro2::Ident;
use syn::punctuated::Punctuated;
use syn::visit_mut::{self, VisitMut};
use syn::{Generics, Token, Type, TypeParamBound, WherePredicate, parse_quote};

use super::type_parameters;
use crate::common::{lints, names, std_twins, syntax};
use crate::parse::closure_types::{self, ClosureTypes};
use crate::resolve;
use crate::translate::Origin;

/// The generics of a twin, or of the `impl` that holds it.
pub fn for_twin(written: &Generics, origin: Origin) -> Generics {
    let mut generics = with_all_bounds(written, origin);
    lints::quiet_generics(&mut generics);
    generics
}

fn with_all_bounds(written: &Generics, origin: Origin) -> Generics {
    let mut generics = written.clone();
    if origin == Origin::User {
        type_parameters::require_sizes(&mut generics);
    }
    if origin != Origin::TwinOnly {
        for param in generics.type_params_mut() {
            add_twin_traits(&mut param.bounds);
        }
        for predicate in generics.where_clause.iter_mut().flat_map(|clause| &mut clause.predicates) {
            if let WherePredicate::Type(predicate) = predicate {
                add_twin_traits(&mut predicate.bounds);
            }
        }
    }
    let closures = ClosureTypes::of(written);
    for param in generics.type_params_mut() {
        if !closures.has_name(&param.ident) {
            param.bounds.push(device_type());
        }
    }
    generics
}

/// The generics of a function's twin. A type parameter that only carries constants need not be a `DeviceType`.
pub fn for_function(signature: &syn::Signature, body: &syn::Block) -> Generics {
    let mut generics = with_all_bounds(&signature.generics, Origin::User);
    for (param, written) in generics.type_params_mut().zip(signature.generics.type_params()) {
        if type_parameters::only_carries_constants(&written.ident, signature, body) {
            param.bounds = written.bounds.clone();
        }
    }
    lints::quiet_generics(&mut generics);
    generics
}

pub fn device_type() -> TypeParamBound {
    let rt = names::rt();
    parse_quote!(#rt::DeviceType)
}

/// Adds the twin of each of std's traits among `bounds`, unless they are a closure's.
pub fn add_twin_traits(bounds: &mut Punctuated<TypeParamBound, Token![+]>) {
    if !closure_types::has_fn_bound(&*bounds) {
        let twins: Vec<TypeParamBound> = bounds.iter().filter_map(twin_bound).collect();
        bounds.extend(twins);
    }
}

fn twin_bound(bound: &TypeParamBound) -> Option<TypeParamBound> {
    let TypeParamBound::Trait(syn::TraitBound { lifetimes, path, .. }) = bound else { return None };
    if let Some(twin) = resolve::crates::trait_at(path) {
        return Some(parse_quote!(#lifetimes #twin));
    }
    let name = syntax::last_name(path);
    // `Eq` has no code of its own, but implies `PartialEq`.
    let twin = if name == "Eq" {
        std_twins::trait_at(&Ident::new("PartialEq", name.span()).into())?
    } else {
        std_twins::trait_at(path)?
    };
    (!resolve::is_own(path)).then(|| parse_quote!(#lifetimes #twin))
}

/// Gives each `impl Trait` in a type the bounds that a type parameter would get. Says whether there is one.
pub fn add_to_impl_traits(ty: &mut Type) -> bool {
    struct Bounder {
        found: bool,
    }

    impl VisitMut for Bounder {
        fn visit_type_mut(&mut self, ty: &mut Type) {
            visit_mut::visit_type_mut(self, ty);
            // The user's parentheses would seem needless around ours.
            if let Type::Paren(paren) = ty {
                paren.paren_token = syn::token::Paren(names::generated(paren.paren_token.span.join()));
            }
            let Type::ImplTrait(opaque) = ty else { return };
            self.found = true;
            if !closure_types::has_fn_bound(&opaque.bounds) {
                type_parameters::require_size(&mut opaque.bounds);
                add_twin_traits(&mut opaque.bounds);
                opaque.bounds.insert(0, device_type());
                // `&impl A + B` would not parse.
                *ty = parse_quote!((#opaque));
            }
        }
    }

    let mut bounder = Bounder { found: false };
    bounder.visit_type_mut(ty);
    bounder.found
}
