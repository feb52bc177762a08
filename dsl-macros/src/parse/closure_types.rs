//! Which type parameters and `impl Trait`s are closures: those with a bound such as `Fn(A) -> R`.
//!
//! No trait can be implemented for all closures. So their types get no `DeviceType` bound and no description, and the
//! lowering learns what they are from their values.

use proc_macro2::Ident;
use syn::{Generics, ParenthesizedGenericArguments, PathArguments, Type, TypeParamBound, WherePredicate};

use crate::common::syntax;

/// The names of the type parameters that are closures.
#[derive(Clone, Default)]
pub struct ClosureTypes(Vec<Ident>);

impl ClosureTypes {
    pub fn of(generics: &Generics) -> Self {
        Self::default().and(generics)
    }

    /// These, and the ones that `generics` declares.
    pub fn and(&self, generics: &Generics) -> Self {
        let mut names = self.0.clone();
        for param in generics.type_params() {
            if has_fn_bound(bounds_of(&param.ident, generics)) {
                names.push(param.ident.clone());
            }
        }
        Self(names)
    }

    pub fn has_name(&self, name: &Ident) -> bool {
        self.0.contains(name)
    }

    /// Whether `ty` is a closure, or a reference to one.
    pub fn contains(&self, ty: &Type) -> bool {
        match syntax::peel_type(ty) {
            Type::Reference(reference) => self.contains(&reference.elem),
            Type::ImplTrait(opaque) => has_fn_bound(&opaque.bounds),
            ty => syntax::type_as_name(ty).is_some_and(|name| self.has_name(name)),
        }
    }
}

pub fn has_fn_bound<'a>(bounds: impl IntoIterator<Item = &'a TypeParamBound>) -> bool {
    bounds.into_iter().any(|bound| signature_in_bound(bound).is_some())
}

/// The `(A, B) -> R` of a type that is a closure.
pub fn signature<'a>(ty: &'a Type, generics: &'a Generics) -> Option<&'a ParenthesizedGenericArguments> {
    match syntax::peel_type(ty) {
        Type::ImplTrait(opaque) => opaque.bounds.iter().find_map(signature_in_bound),
        ty => signature_of_param(syntax::type_as_name(ty)?, generics),
    }
}

/// The same for a type parameter.
pub fn signature_of_param<'a>(
    name: &Ident,
    generics: &'a Generics,
) -> Option<&'a ParenthesizedGenericArguments> {
    bounds_of(name, generics).into_iter().find_map(signature_in_bound)
}

fn signature_in_bound(bound: &TypeParamBound) -> Option<&ParenthesizedGenericArguments> {
    let TypeParamBound::Trait(bound) = bound else { return None };
    match &bound.path.segments.last()?.arguments {
        PathArguments::Parenthesized(signature) => Some(signature),
        _ => None,
    }
}

/// The bounds of a type parameter: those at its declaration, then those in the `where` clause.
pub fn bounds_of<'a>(name: &Ident, generics: &'a Generics) -> Vec<&'a TypeParamBound> {
    let mut bounds = Vec::new();
    for param in generics.type_params().filter(|param| param.ident == *name) {
        bounds.extend(&param.bounds);
    }
    for predicate in generics.where_clause.iter().flat_map(|clause| &clause.predicates) {
        if let WherePredicate::Type(predicate) = predicate
            && syntax::type_as_name(&predicate.bounded_ty) == Some(name)
        {
            bounds.extend(&predicate.bounds);
        }
    }
    bounds
}
