//! Finds out whether a path means the function, macro or trait that the copy takes it for.
//!
//! A twin is found by a name, and a macro is known by one. The user may have given that name to something else.

use proc_macro2::{Ident, Span, TokenStream};
use quote::{quote, quote_spanned};

use super::call::Arguments;
use super::tree::Id;
use super::{Translator, call_on, shield, slots};
use crate::twin::{self, Origin};
use crate::{names, rustc};

impl Translator {
    /// Makes the first fact the identity of the free function with this signature.
    pub fn identify_original(&mut self, signature: &syn::Signature) {
        let (name, generics) = (&signature.ident, twin::turbofish(&signature.generics));
        let slot = self.slot(name.span());
        let params = names::hidden("params", Span::call_site());
        let arguments = (0..signature.inputs.len()).map(|index| {
            let skips = std::iter::repeat_n(quote!(.1), index);
            quote!(#params.any() #(#skips)*.0)
        });
        // Only a call gives rustc the type of an `impl Trait` parameter.
        let unsafety = signature.unsafety.map(|_| quote!(unsafe));
        self.epilogue.extend(quote!(#unsafety { #slot.value(#name::<#generics>)(#(#arguments),*); };));
        self.ask(&slot, "original");
    }

    /// Whether the host calls a function by this path. What `?` and `ptx!` call is only a twin.
    pub(super) fn has_original(&self, path: &syn::ExprPath) -> bool {
        let module = path.path.segments.iter().take(2).map(|segment| segment.ident.to_string());
        self.origin == Origin::User && !module.eq([rustc::terrane_name(), "__private"])
    }

    /// Turns the call of a twin into its result, and gives the fact of the callee, which also names the `original`.
    /// `twin` is the twin's slot.
    pub(super) fn compare_with_original(
        &mut self,
        expr: &mut syn::Expr,
        original: &syn::ExprPath,
        twin: &Ident,
        arguments: &Arguments,
    ) -> Id {
        let span = twin.span();
        let slot = self.slot(span);
        let call = names::hidden("call", span);
        let (fact, probe) = if !self.has_original(original) {
            (self.ask(&slot, "callee"), TokenStream::new())
        } else {
            let function = self.extra_slot(span);
            let stand_ins = arguments.stand_ins();
            let again =
                arguments.has_closure.then(|| quote_spanned!(span=> #call.again(#twin.any()(#stand_ins));));
            // The same types go in and come out, so that rustc infers the original's generics as it did the twin's.
            let allow = names::allow_deprecations();
            let probe = quote_spanned! {span=>
                #again
                #allow
                #call.beside(#function.value(#original)(#stand_ins)).__agree();
            };
            (self.fact(call_on(&slot, "named_callee", quote!(#twin, #function))), probe)
        };
        let before = &arguments.before;
        let locals = slots::declare_locals(&arguments.slots, &slot);
        *expr = syn::Expr::Verbatim(
            quote_spanned!(span=> { #before #locals let #call = #expr; #probe #slot.call(#call) }),
        );
        shield(expr, span);
        fact
    }
}

/// An item that does not compile if `path` is another trait than std's of that name.
pub fn check_trait(path: &syn::Path) -> TokenStream {
    let name = names::last(path);
    let span = names::generated(name.span());
    let (rt, no_lints) = (names::rt_at(span), names::no_lints());
    let mut bare = path.clone();
    bare.segments.iter_mut().for_each(|segment| segment.arguments = syn::PathArguments::None);
    let import = (bare.segments.len() > 1).then(|| quote_spanned!(span=> use #bare;));
    quote_spanned!(span=> #no_lints const _: () = { #import { use #rt::twinned_traits::*; use #name as _; } };)
}

/// A statement that does not compile if `path` is another macro than the one of that name that kernels know.
pub fn check_macro(path: &syn::Path) -> TokenStream {
    let name = names::last(path);
    let span = names::generated(name.span());
    let rt = names::rt_at(span);
    let arguments = match name.to_string().as_str() {
        // Those of `core` and of `std` are two macros, and either will do. So this asks only that it diverges.
        "panic" => return quote_spanned!(span=> let _ = || -> #rt::Never { #path!("") };),
        "assert" | "debug_assert" => quote!(true),
        "assert_eq" | "assert_ne" | "debug_assert_eq" | "debug_assert_ne" => quote!((), ()),
        "matches" => quote!((), _),
        "dbg" | "todo" | "unimplemented" | "unreachable" => TokenStream::new(),
        _ => quote!(""),
    };
    // A macro from a glob import may not shadow another, so rustc finds the name ambiguous unless both are the same.
    let import = path.get_ident().is_none().then(|| quote_spanned!(span=> use #path;));
    quote_spanned!(span=> if false { #import { use #rt::macros::#name::*; #name!(#arguments); } };)
}
