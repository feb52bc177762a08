//! The ways in which a copy is unreachable, and calls what may diverge.
//!
//! The plain ways trigger the lint `unreachable_code`, which reports a macro's own tokens too. Where the crate
//! [is strict](lints::is_strict), each has a longer form. There the type checker, which raises the lint, learns of a `!` only once it has passed
//! the expression. The borrow checker comes later, and still finds the code dead.

use proc_macro2::{Ident, Span, TokenStream};
use quote::{ToTokens, quote, quote_spanned};
use syn::Expr;
use syn::visit::{self, Visit};

use super::probe::{call_on, hide_expected_type};
use crate::common::{lints, names};

/// A statement after which the rest of a closure is unreachable.
pub fn from_here() -> TokenStream {
    let rt = names::rt();
    if !lints::is_strict() {
        return quote!(#rt::never(););
    }
    let slot = names::hidden("diverges");
    quote!({
        let #slot = #rt::slot();
        #rt::dead_code::value_of(#slot);
        #rt::dead_code::is_never(#slot);
    };)
}

/// A statement that skips the unreachable `statements`.
pub fn skipped(statements: TokenStream) -> TokenStream {
    if !lints::is_strict() {
        let dead = names::hidden_label("'dead");
        return quote!(#dead: { break #dead; #statements });
    }
    let dead = from_here();
    quote!(if false { #dead #statements })
}

/// A call of an original, as an argument.
pub(super) fn as_argument(call: TokenStream, span: Span) -> TokenStream {
    if !lints::is_strict() {
        return call;
    }
    let rt = names::rt_at(span);
    let label = names::hidden_label("'result");
    quote_spanned!(span=> #label: { if false { break #label #rt::any() } #call })
}

/// Gives `slot` the callee of a twin's `call`. The value must pass through [`reveal_result`].
pub(super) fn held_result(slot: &Ident, call: impl ToTokens) -> TokenStream {
    call_on(slot, if lints::is_strict() { "result_slot" } else { "call" }, call.into_token_stream())
}

/// Makes the call's result of an expression that gives a [`held_result`]. No expected type reaches the call.
pub(super) fn reveal_result(expr: &mut Expr, span: Span) {
    if !lints::is_strict() {
        return hide_expected_type(expr, span);
    }
    let held = names::hidden_at("held", span);
    *expr = Expr::Verbatim(quote_spanned!(names::generated(span)=> ({ let #held = #expr; #held.any() })));
}

/// Keeps the user's parentheses from seeming needless as a probe's argument.
pub(super) fn own_parentheses(paren: &mut syn::ExprParen) {
    if lints::is_strict() {
        paren.paren_token = syn::token::Paren(names::generated(paren.paren_token.span.join()));
    }
}

/// Statements that use the parameters of a function whose body is unreachable, if lints would call them unused.
pub fn use_parameters(signature: &syn::Signature) -> TokenStream {
    struct Uses(TokenStream);

    impl Visit<'_> for Uses {
        fn visit_pat_ident(&mut self, binding: &syn::PatIdent) {
            let syn::PatIdent { ident, mutability, by_ref, .. } = binding;
            let mutability = mutability.filter(|_| by_ref.is_none());
            if mutability.is_some() || !ident.to_string().starts_with('_') {
                self.0.extend(quote!(let _ = &#mutability #ident;));
            }
            visit::visit_pat_ident(self, binding);
        }

        fn visit_receiver(&mut self, receiver: &syn::Receiver) {
            let syn::Receiver { self_token, mutability, reference, .. } = receiver;
            let mutability = mutability.filter(|_| reference.is_none());
            self.0.extend(quote!(let _ = &#mutability #self_token;));
        }
    }

    let mut uses = Uses(TokenStream::new());
    if lints::is_strict() {
        signature.inputs.iter().for_each(|input| uses.visit_fn_arg(input));
    }
    uses.0
}
