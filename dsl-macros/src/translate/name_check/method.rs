//! Makes a method call a compile error if the host would call another method than the one whose twin was found.
//!
//! Stable Rust cannot name the method that lookup picks. But lookup tries receivers in a fixed order (the value, a
//! reference to it, a mutable one, and then the same for what it points at), and for each it prefers an inherent
//! method to a trait's. A twin says which receiver it takes and what declares it. That leaves three ways to differ:
//!
//! 1. **An earlier receiver has a method of that name.** The name is called on each of those, where a *decoy* trait
//!    supplies it too. Anything but the decoy is ambiguous, or has the wrong type.
//! 2. **The twin is a trait's, and the same receiver has an inherent method.** No type tells those apart, but two
//!    lints do. A call of a method of std's traits uses an import of them, and a call of a device trait's method meets
//!    its [`trait_method_marker`]. The runtime's `__excuse` does whichever of the two this call need not do.
//! 3. **The twin is an operator's, and the host does not see that trait.** The name is called on a type that has only
//!    the operators.

use std::collections::BTreeSet;

use proc_macro2::{Ident, Span, TokenStream};
use quote::{quote, quote_spanned};

use crate::common::std_twins::STD_TRAITS;
use crate::common::{names, syntax};
use crate::environment::{command_line, lint_levels, source};
use crate::parse::attributes;
use crate::resolve;
use crate::translate::call::Arguments;
use crate::translate::probe::place::TypedPlace;
use crate::translate::probe::slots;
use crate::translate::tree::Id;
use crate::translate::{Translator, dead_code};

const UNARY_OPERATORS: &[&str] = &["neg", "not"];

#[rustfmt::skip]
const BINARY_OPERATORS: &[&str] = &[
    "add", "sub", "mul", "div", "rem", "bitand", "bitor", "bitxor", "shl", "shr",
    "add_assign", "sub_assign", "mul_assign", "div_assign", "rem_assign",
    "bitand_assign", "bitor_assign", "bitxor_assign", "shl_assign", "shr_assign",
    "index", "index_mut",
];

/// The lint that shows a [`trait_method_marker`].
const MARKER_LINT: &str = "deprecated_in_future";

const REMEDY: &str = "the host calls an inherent method here that kernels cannot see: mark its `impl` with \
    `#[device]`, or call the trait's method by its path";

/// The attribute for a device trait's method. Its lint is off by default, and neither rustdoc nor an editor sees it.
pub fn trait_method_marker() -> Option<syn::Attribute> {
    if command_line::is_editor() || lint_levels::is_forbidden(MARKER_LINT) {
        return None;
    }
    let note =
        "it is not deprecated: Terrane marks a device trait's methods so, to tell them from inherent ones";
    Some(syn::parse_quote!(#[cfg_attr(not(doc), deprecated(since = "TBD", note = #note))]))
}

/// Whether the original of a trait's method can carry the marker. It cannot have two deprecations, and a crate that asks
/// for the marker's lint would be shown it at every call.
pub fn takes_marker(trait_attrs: &[syn::Attribute], method_attrs: &[syn::Attribute]) -> bool {
    !attributes::may_be_deprecated(trait_attrs)
        && !attributes::may_be_deprecated(method_attrs)
        && !lint_levels::is_turned_on(MARKER_LINT)
}

/// The attribute that keeps the markers of a dependency's traits from showing in the user's device code.
pub fn allow_markers() -> Option<TokenStream> {
    let would_show = lint_levels::is_turned_on(MARKER_LINT) && !lint_levels::is_forbidden(MARKER_LINT);
    would_show.then(|| quote!(#[allow(deprecated_in_future)]))
}

/// The module of a function's decoys. rustc shows the name of its trait, so that reads as the remedy.
pub(in crate::translate) fn decoys(methods: &BTreeSet<Ident>) -> TokenStream {
    if methods.is_empty() {
        return TokenStream::new();
    }
    let mut decoys = Vec::new();
    for mut name in methods.iter().cloned() {
        name.set_span(Span::call_site());
        decoys.push(quote!(fn #name(self: Self) -> Decoy { Decoy }));
    }
    let rt = names::rt();
    quote! {
        mod __decoys {
            pub(super) use #rt::lookup::TheHostCallsAMethodThatIsNotMarkedDevice as Decoy;

            pub trait TheOtherMethodMustBeMarkedDevice: ::core::marker::Sized { #(#decoys)* }
            impl<T> TheOtherMethodMustBeMarkedDevice for T {}

            pub struct NoReceiver;
            impl NoReceiver { #(pub #decoys)* }
        }
    }
}

/// Whether this macro's call may lie in an `impl` of one of std's traits. Only the source file shows that.
pub(in crate::translate) fn is_in_std_impl() -> bool {
    let call = proc_macro::Span::call_site();
    let code = call.local_file().map(source::read_code).unwrap_or_default();
    source::open_block_headers(&code, call.line(), call.column()).into_iter().any(|header| {
        let words: Vec<&str> = source::words(header).skip_while(|word| *word != "impl").collect();
        let names_std_trait = STD_TRAITS.iter().any(|name| words.contains(name));
        // In a `macro_rules!`, the trait may be any.
        words.contains(&"for") && (names_std_trait || header.contains('$'))
    })
}

/// A method call of the user's.
pub(in crate::translate) struct MethodCall<'a> {
    pub name: Ident,
    pub twin: Ident,
    pub turbofish: Option<syn::AngleBracketedGenericArguments>,
    pub receiver: TypedPlace,
    pub arguments: &'a Arguments,
}

impl Translator {
    /// Turns the call of a twin into its result, with the checks after it. Gives the fact of the callee.
    pub(in crate::translate) fn checked_method_call(
        &mut self,
        expr: &mut syn::Expr,
        method: &MethodCall,
    ) -> Id {
        self.called_methods.insert(method.name.clone());
        let slot = self.slots.plain(method.name.span());
        let span = slot.span();
        let can_use_lints = !lint_levels::is_forbidden(MARKER_LINT);

        // Each check starts from the twin's result, so that all keep quiet if that is an error.
        let call = names::hidden_at("call", span);
        let mut checks = method.check_earlier_receivers(&call);
        if method.arguments.has_closure {
            checks.extend(method.call_twin_again(&call));
        }
        if can_use_lints {
            checks.extend(method.call_original(&call, self.must_use_import()));
        }
        if method.may_be_operator() && !self.implements_operator(&method.name) {
            checks.extend(method.check_operator_in_scope(&call));
        }

        let before = &method.arguments.before;
        let locals =
            slots::declare_locals(method.arguments.slots.iter().chain([&method.receiver.slot]), &slot);
        let receiver_probe = &method.receiver.probe;
        // Lints pass over a macro's own tokens, so these are the user's.
        let expect_marker = can_use_lints.then(|| {
            quote_spanned! {method.name.span()=>
                #[deny(unfulfilled_lint_expectations)]
                #[expect(deprecated_in_future, reason = #REMEDY)]
            }
        });
        let result = names::hidden_at("result", span);
        let held = dead_code::held_result(&slot, &call);
        *expr = syn::Expr::Verbatim(quote_spanned!(span=> {
            #expect_marker
            let #result = {
                #before
                #locals
                let #call = #expr;
                #receiver_probe
                #checks
                #held
            };
            #result
        }));
        dead_code::reveal_result(expr, span);
        self.fact_from(&slot, "callee")
    }

    /// Whether a method of std's traits is sure to use the copy's import. A quote in an `impl` sees that trait first.
    fn must_use_import(&self) -> bool {
        match &self.is_in_std_impl {
            Some(is_in_std_impl) => !**is_in_std_impl,
            None => true,
        }
    }

    /// Whether the function is in an `impl` of the operator that has this method.
    fn implements_operator(&self, method: &Ident) -> bool {
        let operator = method.to_string().replace('_', "");
        self.implemented_trait.as_ref().is_some_and(|name| name.to_string().eq_ignore_ascii_case(&operator))
    }
}

/// The statements of the checks. In each, `call` is the variable that holds the twin's result.
impl MethodCall<'_> {
    /// The first case: calls the name on each receiver that lookup tries before the twin's.
    fn check_earlier_receivers(&self, call: &Ident) -> TokenStream {
        let span = call.span();
        let name = &self.name;
        let receiver = &self.receiver.slot;
        let search = names::hidden_at("search", span);
        let earlier = names::hidden_at("earlier", span);
        // `__earlier` gives three levels of dereferencing, each with three receivers, and then two single receivers.
        let mut in_levels = Vec::new();
        for level in 0..3 {
            for place in 0..3 {
                let level = syn::Index { index: level, span };
                let place = syn::Index { index: place, span };
                in_levels.push(quote_spanned!(span=> #earlier.#level.#place));
            }
        }
        quote_spanned! {span=>
            let #search = #call.search(#receiver, __decoys::NoReceiver);
            let #earlier = #search.__earlier();
            {
                use __decoys::TheOtherMethodMustBeMarkedDevice as _;
                let _ = [__decoys::Decoy, #(#in_levels.#name(),)* #earlier.3.#name(), #earlier.4.#name()];
            }
        }
    }

    /// Gives the slot of each closure its type.
    fn call_twin_again(&self, call: &Ident) -> TokenStream {
        let Self { twin, turbofish, .. } = self;
        let stand_ins = self.arguments.stand_ins();
        quote_spanned!(call.span()=> #call.again(#call.receiver().#twin #turbofish(#stand_ins));)
    }

    /// The second case: calls the method by its own name, for the lints to see.
    fn call_original(&self, call: &Ident, must_use_import: bool) -> TokenStream {
        let span = call.span();
        if self.may_be_operator() {
            // The host need not see an operator's trait, so the import must not reach any other method of that name.
            let import = self.import("operator_traits", must_use_import);
            let with_import = self.call_by_name(call, quote_spanned!(span=> #call.__operands().0));
            let without_import = self.call_by_name(call, quote_spanned!(span=> #call.__operands().1));
            quote_spanned!(span=> { #import #with_import #call.__excuse(); }; #without_import)
        } else {
            let import = self.import("std_traits", must_use_import);
            let with_import = self.call_by_name(call, quote_spanned!(span=> #call.receiver()));
            quote_spanned!(span=> { #import #with_import #call.__excuse(); };)
        }
    }

    fn call_by_name(&self, call: &Ident, receiver: TokenStream) -> TokenStream {
        let Self { name, turbofish, .. } = self;
        let stand_ins = self.arguments.stand_ins();
        let result = quote_spanned!(call.span()=> #receiver.#name #turbofish(#stand_ins));
        let result = dead_code::as_argument(result, call.span());
        quote_spanned!(call.span()=> #call.beside(#result).__agree();)
    }

    /// Imports the traits in one of the runtime's modules. The tokens are the user's, so that the lint applies.
    fn import(&self, module: &str, must_be_used: bool) -> TokenStream {
        let span = self.name.span();
        let terrane = names::terrane_with_span(span);
        let others = (module == "std_traits").then(|| resolve::crates::originals_in_scope(&self.name));
        let module = Ident::new(module, span);
        let lint = must_be_used.then(|| quote_spanned!(span=> #[deny(unused_imports, reason = #REMEDY)]));
        if let Some(others) = others.filter(|others| !others.is_empty()) {
            // One import must hold them all, as the lint asks that each is used.
            let rt = names::rt();
            let holder = quote!(mod __traits { pub use #rt::#module::*; #others });
            return quote_spanned!(span=> #holder #lint use __traits::*;);
        }
        quote_spanned!(span=> #lint use #terrane::__private::#module::*;)
    }

    /// The third case: calls the name on a type that has only the operators.
    fn check_operator_in_scope(&self, call: &Ident) -> TokenStream {
        let name = &self.name;
        let operand = (self.arguments.slots.len() == 1).then(|| quote!(()));
        quote_spanned!(call.span()=> let _ = #call.__operand().#name(#operand);)
    }

    fn may_be_operator(&self) -> bool {
        let operators = match self.arguments.slots.len() {
            0 => UNARY_OPERATORS,
            1 => BINARY_OPERATORS,
            _ => return false,
        };
        self.turbofish.is_none() && syntax::is_one_of(&self.name, operators)
    }
}
