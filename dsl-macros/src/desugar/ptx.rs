//! `ptx!`, as plain calls that the lowering knows. The same code serves the original and the twin.
//!
//! ```text
//! ptx!("neg.s32 {}, {};", out(y), in(x), else { y = -x })
//!
//! if usable(..) {
//!     let operand1 = x;
//!     let result0 = output(); input(operand1);
//!     inline_ptx("neg.s32 $0;, $1;;", ..);
//!     y = *result0;
//! } else { y = -x }
//! ```
//!
//! The operands are evaluated first, so that no code of the user's runs between the calls.

use proc_macro2::{Ident, Span, TokenStream};
use quote::{quote, quote_spanned};

use crate::common::names;
use crate::parse::ptx::{Mode, Operand, Options, Ptx};

pub fn plain_calls(ptx: &Ptx, span: Span) -> TokenStream {
    let span = names::generated(span);
    let rt = names::rt_at(span);
    let mut evaluations = Vec::new();
    let mut calls = Vec::new();
    let mut assignments = Vec::new();
    for (index, Operand { mode, expr, .. }) in ptx.operands.iter().enumerate() {
        let mut argument = None;
        if *mode != Mode::Out {
            let variable = names::hidden_at(&format!("operand{index}"), span);
            evaluations.push(match mode {
                Mode::Elements => quote!(let #variable = &mut *#expr;),
                _ => quote!(let #variable = #expr;),
            });
            argument = Some(variable);
        }
        let function = Ident::new(function_for(*mode), span);
        let call = quote_spanned!(span=> #rt::ptx::#function(#argument););
        if matches!(mode, Mode::Out | Mode::InOut) {
            let result = names::hidden_at(&format!("result{index}"), span);
            calls.push(quote!(let #result = #call));
            assignments.push(quote_spanned!(span=> #expr = *#result;));
        } else {
            calls.push(call);
        }
    }

    let Ptx { template, name, options, .. } = ptx;
    let Options { sm, is_sm_exact, version, whole_warp, .. } = options;
    let touches_memory = !options.pure && !options.nomem;
    let is_pure = options.pure && !options.whole_warp;
    let has_fallback = ptx.fallback.is_some();
    let fallback = match &ptx.fallback {
        Some(block) => quote!(#block),
        None => quote_spanned!(span=> { ::core::unreachable!() }),
    };
    quote_spanned! {span=>
        if #rt::ptx::usable(#name, #sm, #is_sm_exact, #version, #has_fallback) {
            #(#evaluations)*
            #(#calls)*
            #rt::ptx::inline_ptx(#template, #is_pure, #touches_memory, #whole_warp);
            #(#assignments)*
        } else #fallback
    }
}

/// The runtime's function that takes an operand.
fn function_for(mode: Mode) -> &'static str {
    match mode {
        Mode::In => "input",
        Mode::Out => "output",
        Mode::InOut => "input_output",
        Mode::Const => "constant",
        Mode::Shared => "shared",
        Mode::Elements => "elements",
        Mode::Global => "global",
    }
}
