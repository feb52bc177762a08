//! The variables through which a copy hands over its types.
//!
//! A closure in the copy holds a reference to each slot that it names, and a bundle's fingerprint holds the size of a
//! type with that closure in it. So the number of plain slots in a closure is fixed for good. Any other probe takes an
//! *extra* slot, which reaches a closure inside one of the plain ones.
//!
//! A closure that is returned as `impl Fn` must outlive what it holds. So a slot that gives no fact is *local*: it is
//! declared beside its call or inside its closure, and no closure holds it.

use std::collections::HashSet;

use proc_macro2::{Ident, Span, TokenStream, TokenTree};
use quote::quote;

use super::Translator;
use super::slot_groups::SlotGroups;
use super::splice::SPLICED;
use super::tree::Id;
use crate::names;

const PLAIN: &str = "__slot";
const EXTRA: &str = "__extra";
const ANNOTATION: &str = "__annotation";

impl Translator {
    /// A new slot. Errors about its type show at `span`.
    pub(super) fn slot(&mut self, span: Span) -> Ident {
        self.named_slot(PLAIN, span)
    }

    pub(super) fn extra_slot(&mut self, span: Span) -> Ident {
        self.named_slot(EXTRA, span)
    }

    /// A slot that only a `let _` names, which captures nothing.
    pub(super) fn annotation_slot(&mut self, span: Span) -> Ident {
        self.named_slot(ANNOTATION, span)
    }

    /// A local slot of the innermost closure, or else of the function.
    pub(super) fn local_slot(&mut self, span: Span) -> Ident {
        let Some(locals) = &mut self.closure_slots else { return self.extra_slot(span) };
        let slot = names::hidden(&format!("local{}", locals.len()), span);
        locals.push(slot.clone());
        slot
    }

    fn named_slot(&mut self, prefix: &str, span: Span) -> Ident {
        let slot = names::hidden(&format!("{prefix}{}", self.slots.len()), span);
        self.slots.push(slot.clone());
        slot
    }
}

/// The statements that declare local slots. They come from another slot, so that they keep quiet whenever it does.
pub fn declare_locals<'a>(locals: impl IntoIterator<Item = &'a Ident>, source: &Ident) -> TokenStream {
    locals.into_iter().map(|local| quote!(let #local = #source.another();)).collect()
}

/// Whether a closure's `body` names a plain slot or a splice.
pub fn names_plain_slot_or_splice(body: TokenStream) -> bool {
    hidden_names(body).iter().any(|name| !has_prefix(name, EXTRA))
}

/// Puts the slots of a function's copy in groups, if there are many.
pub fn group(groups: &mut SlotGroups, code: TokenStream) -> TokenStream {
    let names = hidden_names(code.clone());
    for prefix in [PLAIN, EXTRA] {
        groups.place(prefix, names.iter().filter(|name| has_prefix(name, prefix)));
    }
    groups.substitute(code)
}

/// The statement that packs the extra slots of a closure's `body`, and the body with the one that unpacks them.
/// `closure` tells it from the function's other closures.
pub fn pack_extras(groups: &mut SlotGroups, body: TokenStream, closure: Id) -> (TokenStream, TokenStream) {
    // The pack takes this slot's place among the captures. A pattern rebinds it, so it must stay a variable.
    let carrier = hidden_names(body.clone())
        .into_iter()
        .find(|name| has_prefix(name, PLAIN) && !groups.is_field(name) && !groups.is_group(name));
    if let Some(carrier) = &carrier {
        groups.keep_as_variable(carrier);
    }
    let body = group(groups, body);
    let mut extras = hidden_names(body.clone());
    extras.retain(|name| has_prefix(name, EXTRA));
    if extras.is_empty() {
        return (TokenStream::new(), body);
    }
    let packed: Vec<Ident> = carrier.into_iter().chain(extras).collect();
    let pack = names::hidden(&format!("pack{closure}"), Span::call_site());
    // As a whole, as a closure would otherwise capture each field.
    (quote!(let #pack = (#(#packed,)*);), quote!(let (#(#packed,)*) = { #pack }; #body))
}

fn has_prefix(name: &Ident, prefix: &str) -> bool {
    name.to_string().starts_with(prefix)
}

/// The plain slots, extra slots and splices that `code` names, in the order of their first uses.
fn hidden_names(code: TokenStream) -> Vec<Ident> {
    fn search(code: TokenStream, seen: &mut HashSet<String>, found: &mut Vec<Ident>) {
        for token in code {
            match token {
                TokenTree::Group(group) => search(group.stream(), seen, found),
                TokenTree::Ident(ident) => {
                    let name = ident.to_string();
                    let is_hidden = [PLAIN, EXTRA, SPLICED].iter().any(|prefix| name.starts_with(prefix));
                    if is_hidden && seen.insert(name) {
                        found.push(ident);
                    }
                }
                _ => {}
            }
        }
    }

    let mut found = Vec::new();
    search(code, &mut HashSet::new(), &mut found);
    found
}
