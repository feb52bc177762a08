//! Whether a path means the function whose twin it led to.
//!
//! The copy calls the original beside the twin, and the callee's fact holds the types of both. The lowering compares them.

use proc_macro2::{Ident, TokenStream};
use quote::{quote, quote_spanned};
use syn::Expr;

use crate::common::{lints, names, syntax};
use crate::translate::call::Arguments;
use crate::translate::probe::{call_on, slots};
use crate::translate::tree::Id;
use crate::translate::{Origin, Translator, dead_code, param_value};

impl Translator {
    /// Makes the first fact the identity of the free function with this signature.
    pub fn identify_original(&mut self, signature: &syn::Signature) {
        let name = &signature.ident;
        let slot = self.slots.plain(name.span());
        let generics = syntax::generic_arguments(&signature.generics);
        let arguments = (0..signature.inputs.len()).map(param_value);
        let unsafety = signature.unsafety.map(|_| quote!(unsafe));
        // Only a call gives rustc the type of an `impl Trait` parameter.
        let call =
            dead_code::as_argument(quote!(#slot.value(#name::<#generics>)(#(#arguments),*)), slot.span());
        self.epilogue.extend(quote!(#unsafety { let _ = #call; };));
        self.fact_from(&slot, "original");
    }

    /// Whether the host calls a function by this path. What `?` and `ptx!` call is only a twin.
    pub(in crate::translate) fn has_original(&self, function: &syn::ExprPath) -> bool {
        self.origin == Origin::User && !names::is_in_rt(&function.path)
    }

    /// Turns the call of a twin into its result, and gives the fact of the callee. `twin` is the twin's slot.
    pub(in crate::translate) fn checked_function_call(
        &mut self,
        expr: &mut Expr,
        original: &syn::ExprPath,
        twin: &Ident,
        arguments: &Arguments,
    ) -> Id {
        let span = twin.span();
        let slot = self.slots.plain(span);
        let call = names::hidden_at("call", span);
        let mut checks = TokenStream::new();
        let fact = if self.has_original(original) {
            let original_slot = self.slots.extra(span);
            let stand_ins = arguments.stand_ins();
            if arguments.has_closure {
                // A second call of the twin gives the slot of each closure its type.
                checks.extend(quote_spanned!(span=> #call.again(#twin.any()(#stand_ins));));
            }
            // The same types go in and come out, so that rustc infers the original's generics as it did the twin's.
            let allow = lints::allow_deprecations();
            let result = dead_code::as_argument(
                quote_spanned!(span=> #original_slot.value(#original)(#stand_ins)),
                span,
            );
            checks.extend(quote_spanned!(span=> #allow #call.beside(#result).__agree();));
            self.add_fact(call_on(&slot, "named_callee", quote!(#twin, #original_slot)))
        } else {
            self.fact_from(&slot, "callee")
        };
        let before = &arguments.before;
        let locals = slots::declare_locals(&arguments.slots, &slot);
        let held = dead_code::held_result(&slot, &call);
        *expr = Expr::Verbatim(quote_spanned!(span=> {
            #before
            #locals
            let #call = #expr;
            #checks
            #held
        }));
        dead_code::reveal_result(expr, span);
        fact
    }
}
