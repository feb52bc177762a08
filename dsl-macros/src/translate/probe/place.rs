//! The type of a receiver or a scrutinee, for the checks on names.
//!
//! A probe that borrowed a captured variable would change what its closure captures. That changes the closure's
//! size, which a bundle's fingerprint holds. So such a variable is probed before the closure.

use proc_macro2::{Ident, TokenStream};
use quote::{quote, quote_spanned};
use syn::spanned::Spanned;
use syn::{Expr, Pat, UnOp};

use super::{call_on, probe_place, probe_value};
use crate::common::names;
use crate::common::syntax::{peel_expr, start_of};
use crate::translate::quote_parts::{splice_index, splice_parameter};
use crate::translate::scope::{Access, name_in_copy};
use crate::translate::tree::Id;
use crate::translate::{Translator, number_methods};

/// The slot of a place's type.
pub struct TypedPlace {
    pub slot: Ident,
    /// A statement that must come before the slot is used. It is empty if the place itself was probed.
    pub probe: TokenStream,
}

impl TypedPlace {
    fn probed_by_statement(slot: Ident, place: TokenStream) -> Self {
        let call = call_on(&slot, "place", quote!(&#place));
        Self { slot, probe: quote!(#call;) }
    }

    /// A place of that type.
    pub fn stand_in(&self) -> TokenStream {
        any_place(&self.slot)
    }
}

fn any_place(slot: &Ident) -> TokenStream {
    quote_spanned!(slot.span()=> (*#slot.any_place()))
}

impl Translator {
    /// Translates a method's receiver, and gives its type in a local slot.
    pub(in crate::translate) fn typed_receiver(&mut self, expr: &mut Expr) -> (Id, TypedPlace) {
        let slot = names::hidden_at("receiver", start_of(expr));
        self.typed(expr, Access::Inside, slot, probe_place)
    }

    /// The same for a method that numbers have. Those take `self` by copy, so a closure captures the same for a borrow.
    pub(in crate::translate) fn receiver_of_number_method(
        &mut self,
        expr: &mut Expr,
        method: &Ident,
    ) -> (Id, TypedPlace) {
        let slot = names::hidden_at("receiver", start_of(expr));
        let id = self.place(expr, Access::Inside);
        number_methods::reach_forwarders(expr, &slot, method);
        (id, TypedPlace { slot, probe: TokenStream::new() })
    }

    /// Translates a scrutinee, and gives its type. A pattern may leave out a variant with no values, but not behind
    /// a reference. So this probe adds none where it can move the value.
    pub(in crate::translate) fn typed_scrutinee(
        &mut self,
        expr: &mut Expr,
        access: Access,
    ) -> (Id, TypedPlace) {
        let slot = self.slots.local(start_of(expr));
        let probe = if self.can_move(expr) { probe_value } else { probe_place };
        self.typed(expr, access, slot, probe)
    }

    /// For a pattern with no scrutinee, as a parameter's: its type, and the variable that is to bind the whole of it.
    pub(in crate::translate) fn typed_by_binding(&mut self, pattern: &Pat) -> (TypedPlace, Ident) {
        let slot = self.slots.local(pattern.span());
        let whole = names::hidden_at(&format!("whole{slot}"), pattern.span());
        (TypedPlace::probed_by_statement(slot, quote!(#whole)), whole)
    }

    /// Whether the copy can move from `expr`: it has a size, and no closure would take it.
    fn can_move(&self, expr: &Expr) -> bool {
        match peel_expr(expr) {
            Expr::Field(field) => self.can_move(&field.base),
            Expr::Index(_) | Expr::Unary(syn::ExprUnary { op: UnOp::Deref(_), .. }) => false,
            Expr::Path(path) => path.path.get_ident().is_none_or(|name| !self.scopes.may_capture(name)),
            _ => true,
        }
    }

    fn typed(
        &mut self,
        expr: &mut Expr,
        access: Access,
        slot: Ident,
        probe: fn(&Ident, &mut Expr),
    ) -> (Id, TypedPlace) {
        let stand_in = self.stand_in_for_capture(expr);
        let id = self.place(expr, access);
        match stand_in {
            Some(stand_in) => (id, TypedPlace::probed_by_statement(slot, stand_in)),
            None => {
                probe(&slot, expr);
                (id, TypedPlace { slot, probe: TokenStream::new() })
            }
        }
    }

    /// For a captured variable or a part of one, a place of the same type that captures nothing.
    fn stand_in_for_capture(&mut self, expr: &Expr) -> Option<TokenStream> {
        let span = start_of(expr);
        match peel_expr(expr) {
            Expr::Field(syn::ExprField { base, member, .. }) => {
                let base = self.stand_in_for_capture(base)?;
                Some(quote!(#base.#member))
            }
            Expr::Unary(syn::ExprUnary { op: UnOp::Deref(star), expr, .. }) => {
                let pointer = self.stand_in_for_capture(expr)?;
                Some(quote!((#star #pointer)))
            }
            // A splice is a parameter of the quote, so even the outermost closure captures it.
            splice if let Some(index) = splice_index(splice) => {
                let parameter = splice_parameter(index, span);
                self.scopes.is_in_closure().then(|| self.probe_before_closure(0, &parameter, span))
            }
            Expr::Path(syn::ExprPath { qself: None, path, .. }) => {
                let name = path.get_ident()?;
                let depth = self.scopes.capturing_closure(name)?;
                Some(self.probe_before_closure(depth, &name_in_copy(name), span))
            }
            _ => None,
        }
    }

    /// Probes a variable before the open closure at `depth`, and gives a place of its type.
    fn probe_before_closure(
        &mut self,
        depth: usize,
        variable: &Ident,
        span: proc_macro2::Span,
    ) -> TokenStream {
        let slot = self.slots.extra(span);
        let probe = call_on(&slot, "place", quote!(&#variable));
        self.scopes.put_before_closure(depth, quote!(#probe;));
        any_place(&slot)
    }
}
