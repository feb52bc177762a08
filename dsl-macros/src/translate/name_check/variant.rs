//! Which variant a path means.
//!
//! `Enum::Name` is the variant `Name`. A *bare* name, with no type before it, may be any variant, as an import can rename
//! one. So its fact holds a function that matches a value against the path, which the lowering tries on each variant.

use proc_macro2::{Ident, TokenStream};
use quote::{ToTokens, quote, quote_spanned};
use syn::punctuated::Punctuated;
use syn::{Pat, Path, Token};

use crate::common::{names, syntax};
use crate::translate::probe::call_on;
use crate::translate::probe::place::TypedPlace;
use crate::translate::{Origin, Translator};

/// The tree's `VariantName` for a tuple or a range.
pub fn unnamed() -> TokenStream {
    quote!(VariantName::Written(""))
}

/// The tree's `VariantName` for a path that is taken at its word.
fn written(path: &Path) -> TokenStream {
    let name = syntax::last_name(path).to_string();
    quote!(VariantName::Written(#name))
}

fn is_bare(path: &Path) -> bool {
    match syntax::owner_name(path) {
        Some(owner) => !syntax::is_type_name(owner),
        None => !path.is_ident("Self"),
    }
}

impl Translator {
    pub(in crate::translate) fn has_bare_variant(&self, pattern: &Pat) -> bool {
        self.origin == Origin::User && !bare_variants(pattern).is_empty()
    }

    /// Probes the bare variants of a pattern that is about to be translated.
    pub(in crate::translate) fn probe_variants(&mut self, pattern: &Pat, scrutinee: &TypedPlace) {
        self.after_pattern.extend(scrutinee.probe.clone());
        let part = part_variable();
        let stand_in = scrutinee.stand_in();
        let mut variants = Vec::new();
        for BareVariant { name, any_value, binds_part } in bare_variants(pattern) {
            let (variant, probe) = self.probe_variant(&name, &any_value, quote!(&#part));
            self.after_pattern.extend(quote!(if let #binds_part = #stand_in { #probe; };));
            variants.push(variant);
        }
        self.pattern_variants = variants.into_iter();
    }

    /// The tree's `VariantName` for the next path in the pattern being translated.
    pub(in crate::translate) fn pattern_variant(&mut self, path: &Path) -> TokenStream {
        if is_bare(path)
            && let Some(probed) = self.pattern_variants.next()
        {
            return probed;
        }
        written(path)
    }

    /// The tree's `VariantName` for a constructor, and an expression that probes the name and then gives `slot`.
    /// `any_fields` is `(..)` or `{ .. }`, and `slot` has the constructor's type.
    pub(in crate::translate) fn constructed_variant(
        &mut self,
        path: &Path,
        any_fields: TokenStream,
        slot: &Ident,
    ) -> (TokenStream, TokenStream) {
        if self.origin != Origin::User {
            return (written(path), slot.to_token_stream());
        }
        let any_value = quote!(#path #any_fields);
        let (variant, probe) = if is_bare(path) {
            self.probe_variant(
                syntax::last_name(path),
                &any_value,
                call_on(slot, "any_place", TokenStream::new()),
            )
        } else {
            // A function whose name starts with a capital looks like a constructor, but is no pattern.
            (written(path), quote_spanned!(slot.span()=> if let #any_value = #slot.any() {}))
        };
        (variant, quote_spanned!(slot.span()=> ({ #probe; #slot })))
    }

    /// The tree's `VariantName` for the variant that `pattern` matches, and the probe of it. `reference` has the enum's type.
    fn probe_variant(
        &mut self,
        name: &Ident,
        pattern: &TokenStream,
        reference: TokenStream,
    ) -> (TokenStream, TokenStream) {
        let slot = self.slots.extra(name.span());
        let spelling = name.to_string();
        if let Some(fact) = self.batched_variant(&slot, &spelling, pattern) {
            return (quote!(VariantName::Probed(#fact)), call_on(&slot, "place", reference));
        }
        let tried = names::hidden_at("tried", name.span());
        let test = quote_spanned!(slot.span()=> |#tried| match *#tried { #pattern => true, _ => false });
        let fact = self.add_fact(call_on(&slot, "variant_fact", spelling.to_token_stream()));
        (quote!(VariantName::Probed(#fact)), call_on(&slot, "variant", quote!(#reference, #test)))
    }
}

/// A bare variant somewhere in a pattern. For the `Some(x)` in `(1, Some(x))`, the two patterns are `Some(..)` and
/// `(_, part @ Some(..))`.
struct BareVariant {
    name: Ident,
    /// Matches every value of the variant.
    any_value: TokenStream,
    /// The whole pattern, with all else left out and this part bound to a variable, which so gets the enum's type.
    binds_part: TokenStream,
}

fn part_variable() -> Ident {
    names::hidden("part")
}

/// The bare variants in a pattern, outermost and leftmost first. That is the order in which it is translated.
fn bare_variants(pattern: &Pat) -> Vec<BareVariant> {
    let mut found = Vec::from_iter(as_bare_variant(pattern));
    match pattern {
        Pat::Ident(syn::PatIdent { subpat: Some((_, inner)), .. })
        | Pat::Paren(syn::PatParen { pat: inner, .. }) => {
            found.extend(bare_variants(inner));
        }
        Pat::Or(or) => found.extend(or.cases.iter().flat_map(bare_variants)),
        Pat::Reference(syn::PatReference { and_token, mutability, pat, .. }) => {
            found.extend(in_part(pat, |part| quote!(#and_token #mutability (#part))));
        }
        Pat::Struct(syn::PatStruct { path, fields, .. }) => {
            for syn::FieldPat { member, pat, .. } in fields {
                found.extend(in_part(pat, |part| quote!(#path { #member: #part, .. })));
            }
        }
        Pat::TupleStruct(syn::PatTupleStruct { path, elems, .. }) => {
            found.extend(in_items(elems, |items| quote!(#path(#items))))
        }
        Pat::Tuple(tuple) => found.extend(in_items(&tuple.elems, |items| quote!((#items)))),
        Pat::Slice(slice) => found.extend(in_items(&slice.elems, |items| quote!([#items]))),
        _ => {}
    }
    found
}

fn as_bare_variant(pattern: &Pat) -> Option<BareVariant> {
    let (path, any_value) = match pattern {
        Pat::Struct(syn::PatStruct { path, .. }) => (path.clone(), quote!(#path { .. })),
        Pat::TupleStruct(syn::PatTupleStruct { path, .. }) => (path.clone(), quote!(#path(..))),
        // Any other bare name with no fields is evaluated as a constant.
        Pat::Path(syn::ExprPath { path, .. }) if syntax::last_name(path) == "None" => {
            (path.clone(), quote!(#path))
        }
        Pat::Ident(name) if name.ident == "None" && !syntax::is_variable(name) => {
            (name.ident.clone().into(), quote!(#name))
        }
        _ => return None,
    };
    if !is_bare(&path) {
        return None;
    }
    let part = part_variable();
    let binds_part = quote!(#part @ #any_value);
    Some(BareVariant { name: syntax::last_name(&path).clone(), any_value, binds_part })
}

/// The bare variants in a part of a pattern. `enclose` makes a pattern for the whole from one for that part.
fn in_part(part: &Pat, enclose: impl Fn(&TokenStream) -> TokenStream) -> Vec<BareVariant> {
    let mut found = bare_variants(part);
    for variant in &mut found {
        variant.binds_part = enclose(&variant.binds_part);
    }
    found
}

/// The same for the items of a tuple or slice pattern.
fn in_items(
    items: &Punctuated<Pat, Token![,]>,
    enclose: impl Fn(TokenStream) -> TokenStream,
) -> Vec<BareVariant> {
    let wildcards: Vec<TokenStream> =
        items.iter().map(|item| if syntax::is_rest(item) { quote!(..) } else { quote!(_) }).collect();
    let mut found = Vec::new();
    for (index, item) in items.iter().enumerate() {
        let front = &wildcards[..index];
        let back = &wildcards[index + 1..];
        found.extend(in_part(item, |part| enclose(quote!(#(#front,)* #part, #(#back,)*))));
    }
    found
}
