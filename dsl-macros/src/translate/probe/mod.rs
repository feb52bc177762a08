//! Probes: the calls in a copy that show rustc's types to the table of facts.
//!
//! A probe passes an expression through a method of a slot, as in `slot.value(x)`, which makes the slot's type that of
//! `x`. A fact then calls another method of the same slot, such as `slot.ty()`. The runtime's `tree/probe.rs` has both.

pub(super) mod batches;
mod groups;
pub(super) mod place;
pub(super) mod slots;

use proc_macro2::{Ident, Span, TokenStream};
use quote::{ToTokens, quote, quote_spanned};
use syn::Expr;
use syn::spanned::Spanned;
use syn::visit::Visit;

use super::tree::Id;
use super::{Origin, Translator};
use crate::common::names;

impl Translator {
    pub(super) fn add_fact(&mut self, fact: TokenStream) -> Id {
        let id = self.facts.len() as Id;
        self.facts.push(fact);
        id
    }

    /// Adds the fact that a slot's `method` gives.
    pub(super) fn fact_from(&mut self, slot: &Ident, method: &str) -> Id {
        self.add_fact(call_on(slot, method, TokenStream::new()))
    }

    pub(super) fn type_fact(&mut self, slot: &Ident) -> Id {
        self.fact_from(slot, "ty")
    }

    /// Gives a new slot the type of a value.
    pub(super) fn value_slot(&mut self, value: &mut Expr, span: Span) -> Ident {
        let slot = self.slots.plain(span);
        probe_value(&slot, value);
        slot
    }

    /// Gives a new slot the type of a place.
    pub(super) fn place_slot(&mut self, place: &mut Expr, span: Span) -> Ident {
        let slot = self.slots.plain(span);
        probe_place(&slot, place);
        slot
    }

    /// The fact of a value's type.
    pub(super) fn type_of(&mut self, value: &mut Expr, span: Span) -> Id {
        let slot = self.value_slot(value, span);
        self.type_fact(&slot)
    }

    /// The fact of a written type, unless rustc is to infer part of it, and the statement that probes it.
    pub(super) fn written_type(&mut self, ty: &syn::Type) -> Option<(Id, TokenStream)> {
        if !is_complete(ty) {
            return None;
        }
        let rt = names::rt();
        let slot = self.slots.annotation(ty.span());
        Some((self.type_fact(&slot), quote!(let _: #rt::Slot<#ty> = #slot;)))
    }

    /// The fact of a value that the host computes, and what stands for it in the copy.
    pub(super) fn constant(&mut self, value: impl ToTokens, span: Span) -> (Id, TokenStream) {
        self.evaluated(value, None, span)
    }

    /// The same for a name that may also be a tuple struct or variant. Its type tells which.
    pub(super) fn constant_or_constructor(&mut self, path: impl ToTokens, span: Span) -> (Id, TokenStream) {
        let kind = self.slots.extra(span);
        self.evaluated(path, Some(&kind), span)
    }

    /// `kind` is the slot for what the value turns out to be, if it may be a constructor.
    fn evaluated(&mut self, value: impl ToTokens, kind: Option<&Ident>, span: Span) -> (Id, TokenStream) {
        let slot = self.slots.plain(span);
        // A `static mut` would be read once, while compiling, so a lint refuses it. That passes over a macro's own tokens.
        let borrowed = quote_spanned!(span=> &#value);
        let encode = match kind {
            Some(_) => quote_spanned!(slot.span()=> named(#borrowed).evaluate()),
            None => quote_spanned!(slot.span()=> encode(#borrowed)),
        };
        if let Some(fact) = self.batched_constant(&slot, &encode, kind) {
            self.probe_kind(kind, slot.to_token_stream());
            return (fact, any_value(&slot));
        }
        let encoder = names::hidden_at("encoder", span);
        let read = quote_spanned! {slot.span()=>
            |#encoder| {
                #[deny(static_mut_refs)]
                let #encoder = #encoder.#encode;
                #encoder
            }
        };
        self.probe_kind(kind, call_on(&slot, "of_constant", TokenStream::new()));
        let fact = match kind {
            Some(kind) => {
                self.add_fact(call_on(kind, "named_fact", call_on(&slot, "evaluator", TokenStream::new())))
            }
            None => self.fact_from(&slot, "constant_fact"),
        };
        (fact, call_on(&slot, "constant", read))
    }

    /// Gives the slot `kind` its type, once that of the slot `value` is settled.
    fn probe_kind(&mut self, kind: Option<&Ident>, value: TokenStream) {
        if let Some(kind) = kind {
            let probe = quote_spanned!(kind.span()=> #kind.value(#value.named(#value.any_place()).kind()););
            self.epilogue.extend(probe);
        }
    }

    /// The node for the translated `expr`, whose own node is `value`, after any coercion that rustc gives it.
    pub(super) fn coerced(&mut self, value: Id, expr: &mut Expr, span: Span) -> Id {
        if self.origin != Origin::User {
            return value;
        }
        let slot = self.value_slot(expr, span);
        let source = self.slots.extra(span);
        self.epilogue.extend(quote!(#source.value((&#slot).pointer_source());));
        let ty = self.fact_from(&source, "pointers");
        self.tree.node(span, quote!(Coerce { value: #value, ty: #ty }))
    }
}

pub(super) fn call_on(slot: &Ident, method: &str, arguments: TokenStream) -> TokenStream {
    let method = Ident::new(method, slot.span());
    quote_spanned!(slot.span()=> #slot.#method(#arguments))
}

/// An expression of the slot's type.
pub(super) fn any_value(slot: &Ident) -> TokenStream {
    call_on(slot, "any", TokenStream::new())
}

pub(super) fn probe_value(slot: &Ident, value: &mut Expr) {
    *value = Expr::Verbatim(call_on(slot, "value", value.to_token_stream()));
}

/// The place is not moved from, and need have no size.
pub(super) fn probe_place(slot: &Ident, place: &mut Expr) {
    let probe = call_on(slot, "place", quote_spanned!(slot.span()=> &(#place)));
    *place = Expr::Verbatim(quote_spanned!(slot.span()=> (*#probe)));
}

/// Keeps the type that the context expects from reaching a probe, where it would be a demand, not a hint.
pub(super) fn hide_expected_type(expr: &mut Expr, span: Span) {
    *expr = Expr::Verbatim(quote_spanned!(names::generated(span)=> (#expr,).0));
}

/// Puts statements before an expression, if there are any.
pub(super) fn prepend(statements: TokenStream, expr: &mut Expr) {
    if !statements.is_empty() {
        *expr = Expr::Verbatim(quote!(({ #statements #expr })));
    }
}

/// Whether a type can be written as a slot's: it has no `_`, and no `!`, which is unstable there.
fn is_complete(ty: &syn::Type) -> bool {
    struct Search {
        found: bool,
    }

    impl Visit<'_> for Search {
        fn visit_type_infer(&mut self, _: &syn::TypeInfer) {
            self.found = true;
        }

        fn visit_expr_infer(&mut self, _: &syn::ExprInfer) {
            self.found = true;
        }

        fn visit_type_never(&mut self, _: &syn::TypeNever) {
            self.found = true;
        }
    }

    let mut search = Search { found: false };
    search.visit_type(ty);
    !search.found
}
