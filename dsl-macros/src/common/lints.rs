//! The lint attributes of generated code.
//!
//! Generated code repeats the user's tokens, so without these each warning would show twice, and so would each lint
//! that the user allows for one statement. But rustc refuses to `allow` what a crate forbids. So those lints are left
//! out, and generated code must not itself trigger any lint.

use std::sync::LazyLock;

use proc_macro2::TokenStream;
use quote::{ToTokens, quote};
use syn::punctuated::Punctuated;
use syn::visit::Visit;
use syn::{Attribute, Block, GenericParam, Generics, Meta, Type, WherePredicate};

use super::{names, syntax, tokens};
use crate::environment::forbidden_lints;

#[rustfmt::skip]
const UNUSED: &[&str] = &[
    "dead_code", "map_unit_fn", "path_statements", "redundant_semicolons", "unreachable_code", "unreachable_patterns",
    "unused_allocation", "unused_assignments", "unused_attributes", "unused_braces", "unused_doc_comments",
    "unused_extern_crates", "unused_features", "unused_imports", "unused_labels", "unused_macro_rules",
    "unused_macros", "unused_must_use", "unused_mut", "unused_parens", "unused_unsafe", "unused_variables",
    "unused_visibilities",
];

const NONSTANDARD_STYLE: &[&str] = &["non_camel_case_types", "non_snake_case", "non_upper_case_globals"];

const CLIPPY_COMPLEXITY: &[&str] =
    &["clippy::implied_bounds_in_impls", "clippy::too_many_arguments", "clippy::type_complexity"];

const CLIPPY_GROUPS: [&str; 4] =
    ["clippy::all", "clippy::pedantic", "clippy::nursery", "clippy::restriction"];

/// The members of each group. For Clippy's, only those that a twin or a `launch` may trigger by its signature alone.
#[rustfmt::skip]
const GROUPS: [(&str, &[&str]); 5] = [
    ("unused", UNUSED),
    ("nonstandard_style", NONSTANDARD_STYLE),
    ("clippy::all", CLIPPY_COMPLEXITY),
    ("clippy::complexity", CLIPPY_COMPLEXITY),
    ("clippy::restriction", &["clippy::exhaustive_structs", "clippy::impl_trait_in_params", "clippy::same_name_method"]),
];

/// The attribute that keeps all lints off a generated item.
pub fn allow_all() -> TokenStream {
    #[rustfmt::skip]
    static LIST: LazyLock<String> = LazyLock::new(|| allowable(&[
        "warnings", "unused", "nonstandard_style", "unreachable_pub", "missing_docs", "missing_debug_implementations",
        "overflowing_literals", "unused_qualifications", "unused_results", "trivial_casts", "trivial_numeric_casts",
        "deprecated", "deprecated_in_future", "clippy::all", "clippy::pedantic", "clippy::nursery", "clippy::restriction",
    ]));
    attribute(&LIST)
}

/// The attribute that lets a copy name what is deprecated.
pub fn allow_deprecations() -> TokenStream {
    allow(&["deprecated", "deprecated_in_future"])
}

/// The attribute that allows as many of these lints as it may.
pub fn allow(lints: &[&'static str]) -> TokenStream {
    attribute(&allowable(lints))
}

/// Those of these lints, or of their members, that the crate may allow, with commas between.
fn allowable(lints: &[&'static str]) -> String {
    let mut allowed = Vec::new();
    for lint in lints {
        match GROUPS.iter().find(|(group, _)| group == lint) {
            Some((_, members)) if !may_allow(lint) || !members.iter().all(|member| may_allow(member)) => {
                allowed.extend(*members)
            }
            _ => allowed.push(*lint),
        }
    }
    allowed.retain(|lint| may_allow(lint));
    allowed.join(",")
}

fn attribute(lints: &str) -> TokenStream {
    let list: TokenStream = lints.parse().expect("the names of lints are paths");
    if list.is_empty() { list } else { quote!(#[allow(#list)]) }
}

/// The attributes that allow what the user allows or expects on an item, or anywhere in its body.
pub fn allow_as_user_does(attrs: &[Attribute], body: Option<&Block>) -> TokenStream {
    struct Allowed(TokenStream);

    impl Visit<'_> for Allowed {
        fn visit_attribute(&mut self, attr: &Attribute) {
            if let Meta::List(list) = &attr.meta
                && (list.path.is_ident("allow") || list.path.is_ident("expect"))
            {
                let lints = &list.tokens;
                self.0.extend(quote!(#[allow(#lints)]));
            }
        }
    }

    let mut allowed = Allowed(TokenStream::new());
    attrs.iter().for_each(|attr| allowed.visit_attribute(attr));
    body.into_iter().for_each(|body| allowed.visit_block(body));
    allowed.0
}

/// The attribute for a twin whose opaque `result` may have the twin of a trait beside that trait.
pub fn allow_twin_bounds(result: &Type) -> Option<TokenStream> {
    allow_unavoidable("clippy::implied_bounds_in_impls")
        .filter(|_| tokens::mentions(result.to_token_stream(), &["twins"]))
}

/// The attribute for a function with so many arguments.
pub fn allow_arguments(count: usize) -> Option<TokenStream> {
    const CLIPPYS_LIMIT: usize = 7;
    allow_unavoidable("clippy::too_many_arguments").filter(|_| count > CLIPPYS_LIMIT)
}

/// The attribute for a lint of Clippy's that an item cannot avoid. If only its group is forbidden, rustc just warns.
fn allow_unavoidable(lint: &str) -> Option<TokenStream> {
    let is_needed = !may_allow(lint) && !forbidden_lints::all().contains(lint);
    is_needed.then(|| attribute(lint))
}

/// Whether the crate forbids so much that a copy must take care to trigger no lint, at some cost in build time.
pub fn is_strict() -> bool {
    static IS_STRICT: LazyLock<bool> =
        LazyLock::new(|| !UNUSED.iter().chain(&CLIPPY_GROUPS).all(|lint| may_allow(lint)));
    *IS_STRICT
}

/// Keeps lints off generics that have gained bounds, and may be used otherwise than the user's.
pub fn quiet_generics(generics: &mut Generics) {
    names::generate_lifetimes(generics);
    if !is_strict() {
        return;
    }
    // Clippy wants each bound of a parameter once, and all in one place.
    for param in &mut generics.params {
        let GenericParam::Type(param) = param else { continue };
        let mut predicates = generics.where_clause.iter_mut().flat_map(|clause| &mut clause.predicates);
        let in_clause = predicates.find_map(|predicate| match predicate {
            WherePredicate::Type(bounded)
                if syntax::type_as_name(&bounded.bounded_ty) == Some(&param.ident) =>
            {
                Some(&mut bounded.bounds)
            }
            _ => None,
        });
        let bounds = std::mem::take(&mut param.bounds);
        let place = in_clause.unwrap_or(&mut param.bounds);
        bounds.into_iter().for_each(|bound| add_bound_once(place, bound));
    }
}

/// Adds a bound or a predicate, unless Clippy would find it there twice.
pub fn add_bound_once<T: ToTokens, P: Default>(bounds: &mut Punctuated<T, P>, bound: T) {
    let key = |bound: &T| tokens::key(bound.to_token_stream());
    if !is_strict() || !bounds.iter().any(|other| key(other) == key(&bound)) {
        bounds.push(bound);
    }
}

pub fn may_allow(lint: &str) -> bool {
    forbidden_lints::all().iter().all(|forbidden| !overlaps(forbidden, lint))
}

/// Whether forbidding one lint or group may forbid some of another.
fn overlaps(forbidden: &str, lint: &str) -> bool {
    let is_member = |(group, members): &(&str, &[&str])| *group == forbidden && members.contains(&lint);
    forbidden == lint
        || forbidden == "warnings"
        || GROUPS.iter().any(is_member)
        || (forbidden == "rust_2018_idioms" && lint == "unused_extern_crates")
        // Clippy has too many lints to list those of each group.
        || (forbidden.starts_with("clippy::") && CLIPPY_GROUPS.contains(&lint))
}
