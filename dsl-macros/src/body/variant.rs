//! Which variant a path means.
//!
//! `Enum::Name` is the variant `Name`. A bare name may be any variant, as an import can rename one. So its fact
//! holds a function that matches a value against the path, which the lowering tries on a value of each variant.

use proc_macro2::{Ident, TokenStream};
use quote::{ToTokens, quote, quote_spanned};
use syn::punctuated::Punctuated;
use syn::spanned::Spanned;
use syn::{Pat, Path, Token};

use super::pattern::is_variable;
use super::place::TypedPlace;
use super::{Translator, call_on};
use crate::names;
use crate::twin::Origin;

/// Whether an import may have given this path to a variant with another name.
fn is_bare(path: &Path) -> bool {
    match path.segments.iter().rev().nth(1) {
        Some(owner) => !names::is_type(&owner.ident),
        None => !path.is_ident("Self"),
    }
}

/// The tree's `VariantName` for a path that is taken at its word.
pub fn written(name: &str) -> TokenStream {
    quote!(VariantName::Written(#name))
}

/// A bare variant somewhere in a pattern.
struct Mention {
    name: Ident,
    /// Matches every value of the variant.
    alone: TokenStream,
    /// The whole pattern, with all else left out and this part bound to a variable.
    route: TokenStream,
}

/// The name of the bare variant that this pattern is, and a pattern for all its values.
fn bare_variant(pattern: &Pat) -> Option<(Ident, TokenStream)> {
    let (path, alone) = match pattern {
        Pat::Struct(syn::PatStruct { path, .. }) => (path.clone(), quote!(#path { .. })),
        Pat::TupleStruct(syn::PatTupleStruct { path, .. }) => (path.clone(), quote!(#path(..))),
        // Any other bare name with no fields is evaluated as a constant.
        Pat::Path(syn::ExprPath { path, .. }) if names::last(path) == "None" => (path.clone(), quote!(#path)),
        Pat::Ident(name) if name.ident == "None" && !is_variable(name) => {
            (name.ident.clone().into(), quote!(#name))
        }
        _ => return None,
    };
    is_bare(&path).then(|| (names::last(&path).clone(), alone))
}

fn part() -> Ident {
    names::hidden("part", proc_macro2::Span::call_site())
}

/// The bare variants in a pattern, outermost and leftmost first.
fn mentions(pattern: &Pat) -> Vec<Mention> {
    let within = |inner: &Pat, around: &dyn Fn(TokenStream) -> TokenStream| -> Vec<Mention> {
        mentions(inner).into_iter().map(|found| Mention { route: around(found.route), ..found }).collect()
    };
    let among =
        |items: &Punctuated<Pat, Token![,]>, around: &dyn Fn(TokenStream) -> TokenStream| -> Vec<Mention> {
            let blanks: Vec<_> =
                items.iter().map(|item| if is_rest(item) { quote!(..) } else { quote!(_) }).collect();
            let each = items.iter().enumerate().flat_map(|(index, item)| {
                let (front, back) = (&blanks[..index], &blanks[index + 1..]);
                within(item, &|route| around(quote!(#(#front,)* #route, #(#back,)*)))
            });
            each.collect()
        };
    let inner = match pattern {
        Pat::Ident(syn::PatIdent { subpat: Some((_, inner)), .. })
        | Pat::Paren(syn::PatParen { pat: inner, .. }) => mentions(inner),
        Pat::Or(choices) => choices.cases.iter().flat_map(mentions).collect(),
        Pat::Reference(syn::PatReference { and_token, mutability, pat, .. }) => {
            within(pat, &|route| quote!(#and_token #mutability (#route)))
        }
        Pat::Struct(syn::PatStruct { path, fields, .. }) => (fields.iter())
            .flat_map(|syn::FieldPat { member, pat, .. }| {
                within(pat, &|route| quote!(#path { #member: #route, .. }))
            })
            .collect(),
        Pat::TupleStruct(syn::PatTupleStruct { path, elems, .. }) => {
            among(elems, &|items| quote!(#path(#items)))
        }
        Pat::Tuple(tuple) => among(&tuple.elems, &|items| quote!((#items))),
        Pat::Slice(slice) => among(&slice.elems, &|items| quote!([#items])),
        _ => Vec::new(),
    };
    let part = part();
    let own =
        bare_variant(pattern).map(|(name, alone)| Mention { name, route: quote!(#part @ #alone), alone });
    own.into_iter().chain(inner).collect()
}

/// Whether a pattern is `..` or `name @ ..`.
pub fn is_rest(pattern: &Pat) -> bool {
    match pattern {
        Pat::Ident(syn::PatIdent { subpat: Some((_, inner)), .. }) => matches!(**inner, Pat::Rest(_)),
        pattern => matches!(pattern, Pat::Rest(_)),
    }
}

impl Translator {
    pub(super) fn has_bare_variant(&self, pattern: &Pat) -> bool {
        self.origin == Origin::User && !mentions(pattern).is_empty()
    }

    /// Probes the bare variants of a pattern that is about to be translated.
    pub(super) fn probe_variants(&mut self, pattern: &Pat, scrutinee: &TypedPlace) {
        self.after_pattern.extend(scrutinee.link.clone());
        let (part, scrutinee) = (part(), scrutinee.stand_in());
        let variants = mentions(pattern).into_iter().map(|Mention { name, alone, route }| {
            let (variant, probe) = self.probe_variant(&name, alone, quote!(&#part));
            self.after_pattern.extend(quote!(if let #route = #scrutinee { #probe; };));
            variant
        });
        self.variants = variants.collect::<Vec<_>>().into_iter();
    }

    /// Gives a type to a parameter's or a `for` loop's pattern, by binding the whole of it.
    pub(super) fn bind_whole(&mut self, pattern: &Pat) -> (TypedPlace, Ident) {
        let slot = self.local_slot(pattern.span());
        let whole = names::hidden(&format!("whole{slot}"), pattern.span());
        let link = call_on(&slot, "place", quote!(&#whole));
        (TypedPlace { slot, link: quote!(#link;) }, whole)
    }

    /// The tree's `VariantName` for the path of the pattern being translated.
    pub(super) fn pattern_variant(&mut self, path: &Path) -> TokenStream {
        let probed = is_bare(path).then(|| self.variants.next()).flatten();
        probed.unwrap_or_else(|| written(&names::last(path).to_string()))
    }

    /// The path of a constructor as a pattern takes it, where `<Type>::Name` is not allowed.
    pub(super) fn as_pattern(&mut self, constructor: &syn::ExprPath) -> Path {
        match constructor.qself.as_ref().map(|qself| (qself.position, names::bare_type(&qself.ty))) {
            None => {}
            Some((0, syn::Type::Path(syn::TypePath { qself: None, path: owner }))) => {
                let mut path = owner.clone();
                for segment in &mut path.segments {
                    if let syn::PathArguments::AngleBracketed(arguments) = &mut segment.arguments {
                        arguments.colon2_token.get_or_insert_default();
                    }
                }
                path.segments.extend(constructor.path.segments.clone());
                return path;
            }
            Some(_) => {
                self.errors.at(constructor, "write a variant as `Enum::Name`, and a function in lower case")
            }
        }
        constructor.path.clone()
    }

    /// The tree's `VariantName` for a constructor, and an expression that probes the name and then gives `slot`.
    /// `rest` stands for the constructor's fields, and `slot` has its type.
    pub(super) fn constructed_variant(
        &mut self,
        path: &Path,
        rest: TokenStream,
        slot: &Ident,
    ) -> (TokenStream, TokenStream) {
        let name = names::last(path);
        if self.origin != Origin::User {
            return (written(&name.to_string()), slot.to_token_stream());
        }
        let alone = quote!(#path #rest);
        let (variant, probe) = if is_bare(path) {
            self.probe_variant(name, alone, call_on(slot, "any_place", TokenStream::new()))
        } else {
            // A function whose name starts with a capital looks like a constructor, but is no pattern.
            (written(&name.to_string()), quote_spanned!(slot.span()=> if let #alone = #slot.any() {}))
        };
        (variant, quote_spanned!(slot.span()=> ({ #probe; #slot })))
    }

    /// The tree's `VariantName` for the pattern `alone`, and the probe of it. `value` is a reference of its type.
    fn probe_variant(
        &mut self,
        name: &Ident,
        alone: TokenStream,
        value: impl ToTokens,
    ) -> (TokenStream, TokenStream) {
        let slot = self.extra_slot(name.span());
        if let Some(fact) = self.batched_variant(&slot, &name.to_string(), &alone) {
            return (quote!(VariantName::Probed(#fact)), call_on(&slot, "place", value.to_token_stream()));
        }
        let tried = names::hidden("tried", name.span());
        let matches = quote_spanned!(slot.span()=> |#tried| match *#tried { #alone => true, _ => false });
        let fact = self.fact(call_on(&slot, "variant_fact", name.to_string().into_token_stream()));
        (quote!(VariantName::Probed(#fact)), call_on(&slot, "variant", quote!(#value, #matches)))
    }
}
