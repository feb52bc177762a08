//! `#[device]` on one method of an inherent `impl`.
//!
//! The twin goes beside the method. The macro is not shown the `impl`, so its generics come from the source file.

use proc_macro2::{TokenStream, TokenTree};
use quote::ToTokens;
use syn::parse::{ParseStream, Parser};
use syn::{Generics, ItemFn, Token, WhereClause, parse_quote};

use super::{Code, Function, Owner, bounds, opaque_result, type_parameters};
use crate::common::syntax;
use crate::parse::closure_types::ClosureTypes;
use crate::resolve::{self, Header};
use crate::translate::Origin;

/// What goes beside a function, if it is a method or an associated function.
pub fn expand(method: &mut ItemFn) -> Option<syn::Result<TokenStream>> {
    let outer = match resolve::enclosing_header() {
        Some(Header::Impl(text)) => inherent_generics(&text),
        Some(Header::Trait) => None,
        // Another macro has written the `impl`.
        None if names_self(method) => Some(Generics::default()),
        None => return None,
    };
    let Some(outer) = outer else {
        let message =
            "put `#[device]` on the whole trait, or on the whole `impl` of it, not on one of its methods";
        return Some(Err(syn::Error::new_spanned(&method.sig.ident, message)));
    };
    let mut signature = method.sig.clone();
    add_outer_bounds(&outer, signature.generics.make_where_clause());
    let function = Function {
        owner: Owner::Type,
        outer_closures: ClosureTypes::of(&outer),
        outer_generics: Some(&outer),
        ..Function::new(&method.attrs, &signature, Code::Block(&method.block), Origin::User)
    };
    let twins = function.method_twins(&method.vis);
    opaque_result::add_bound(Some(&outer), &mut method.sig);
    Some(twins)
}

fn names_self(function: &ItemFn) -> bool {
    let name = proc_macro2::Ident::new("Self", proc_macro2::Span::call_site());
    function.sig.receiver().is_some() || syntax::mentions(function.sig.to_token_stream(), &name)
}

/// The generics in the header of an `impl`, unless it is of a trait. They are empty where a macro's `$` hides them.
fn inherent_generics(header: &str) -> Option<Generics> {
    let split = |input: ParseStream| {
        input.parse::<Token![impl]>()?;
        Ok((input.parse::<Generics>()?, input.parse::<TokenStream>()?))
    };
    let (mut generics, rest) = split.parse_str(header).unwrap_or_default();
    let is_word = |token: &TokenTree, word| matches!(token, TokenTree::Ident(ident) if ident == word);
    let mut rest = rest.into_iter().peekable();
    while let Some(token) = rest.next_if(|token| !is_word(token, "where")) {
        if is_word(&token, "for") {
            return None;
        }
    }
    generics.where_clause = syn::parse2(rest.collect()).ok();
    Some(generics)
}

/// Gives a twin the bounds that its `impl` would have had, if all of that were marked.
fn add_outer_bounds(outer: &Generics, clause: &mut WhereClause) {
    let closures = ClosureTypes::of(outer);
    let device_type = bounds::device_type();
    let mut predicates = Vec::new();
    for param in outer.type_params().filter(|param| !closures.has_name(&param.ident)) {
        let name = &param.ident;
        let written = param.bounds.iter();
        predicates.push(parse_quote!(#name: #device_type #(+ #written)*));
    }
    predicates.extend(outer.where_clause.iter().flat_map(|clause| clause.predicates.clone()));
    for mut predicate in predicates {
        if let syn::WherePredicate::Type(predicate) = &mut predicate {
            type_parameters::remove_relaxed(&mut predicate.bounds);
        }
        clause.predicates.push(predicate);
    }
}
