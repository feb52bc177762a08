//! Closures.
//!
//! A closure's nodes are part of its function's tree, and its facts are in the same table. [`slots`] says why care is
//! needed over what the closure in the copy captures.

use proc_macro2::{Span, TokenStream};
use quote::{format_ident, quote};
use syn::{Expr, Pat, ReturnType};

use super::Translator;
use super::probe::{prepend, slots};
use super::tree::{self, Id, optional};

impl Translator {
    pub(super) fn closure(&mut self, expr: &mut Expr, span: Span) -> Id {
        let Expr::Closure(closure) = expr else { unreachable!("only closures are passed") };
        let is_argument = self.before_call.take().is_some();
        let moves = closure.capture.is_some();
        let first = self.tree.next_id();

        let outer_probes = std::mem::take(&mut self.after_pattern);
        let scope = self.scopes.start();
        self.scopes.enter_closure();
        self.slots.enter_closure();

        let mut probes = TokenStream::new();
        let params: Vec<TokenStream> =
            closure.inputs.iter_mut().map(|input| self.closure_param(input, &mut probes)).collect();
        probes.extend(std::mem::take(&mut self.after_pattern));
        let result = match &closure.output {
            ReturnType::Type(_, ty) => self.closure_annotation(ty, &mut probes),
            ReturnType::Default => None,
        };
        let body = self.expr(&mut closure.body);

        let local_slots = self.slots.leave_closure();
        let captured = self.scopes.leave_closure();
        self.scopes.end(scope);
        self.after_pattern = outer_probes;

        let copy = &closure.body;
        let copy = quote!(#local_slots #probes #copy);
        // A closure that holds nothing else keeps its size of zero if it moves its extra slots.
        if captured.captures.is_empty() && !slots::names_plain_slot_or_splice(copy.clone()) {
            closure.capture.get_or_insert_default();
        }
        let (packing, copy) = self.slots.pack_extras(copy, first);
        // The call makes the rest unreachable, so that rustc does not check its borrows.
        let dead = super::dead_code::from_here();
        *closure.body = Expr::Verbatim(quote!({ #dead #copy }));
        let mut before = captured.before;
        before.extend(packing);
        if is_argument {
            self.before_call = Some(before);
        } else {
            prepend(before, expr);
        }

        let params = tree::list(&params);
        let result = optional(result);
        let captures = captured.captures.iter().map(|(local, access)| {
            let access = format_ident!("{access:?}");
            quote!((#local, Access::#access))
        });
        let node = quote!(Closure(&Closure {
            params: #params,
            result: #result,
            first: #first,
            body: #body,
            moves: #moves,
            captures: &[#(#captures),*],
        }));
        self.tree.node(span, node)
    }

    /// Gives the tree's `Param`. Adds to the `probes` at the start of the closure.
    fn closure_param(&mut self, input: &mut Pat, probes: &mut TokenStream) -> TokenStream {
        let (pattern, ty) = match input {
            Pat::Type(typed) => (&mut *typed.pat, self.closure_annotation(&typed.ty, probes)),
            pattern => (pattern, None),
        };
        let ty = optional(ty);
        let pattern = self.closure_pattern(pattern, probes);
        quote!(Param { pattern: #pattern, ty: #ty })
    }

    fn closure_annotation(&mut self, ty: &syn::Type, probes: &mut TokenStream) -> Option<Id> {
        let (fact, probe) = self.written_type(ty)?;
        probes.extend(probe);
        Some(fact)
    }

    /// Rust checks the moves of a parameter's pattern. So one that is probed goes among the `probes`, which are unreachable.
    fn closure_pattern(&mut self, pattern: &mut Pat, probes: &mut TokenStream) -> Id {
        if !self.has_bare_variant(pattern) {
            return self.declare_irrefutable(pattern, None);
        }
        let (scrutinee, whole) = self.typed_by_binding(pattern);
        let id = self.declare_irrefutable(pattern, Some(&scrutinee));
        probes.extend(quote!(let #pattern = #whole;));
        *pattern = Pat::Verbatim(quote!(#whole));
        id
    }
}
