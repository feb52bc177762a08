//! Keeps a twin from repeating the errors in its function's body.
//!
//! A function beside the twin holds the body verbatim, so its errors equal the original's and rustc shows them once. Its
//! opaque return type is `Send` only if a type parameter is `Open`. The *gate* is a value of that parameter, and all the
//! copy's slots come from it. If the body is broken, rustc infers its error type for the gate, and says no more of any slot.

use proc_macro2::{Ident, TokenStream};
use quote::{format_ident, quote};
use syn::visit_mut::VisitMut;
use syn::{Block, Signature};

use crate::common::{lints, names, syntax};
use crate::expand::original::StripAttributes;
use crate::translate::{dead_code, param_value};

pub struct ErrorGate {
    /// The function that goes beside the twin.
    pub function: TokenStream,
    /// The expression for the gate, within the twin.
    pub value: TokenStream,
}

impl ErrorGate {
    pub fn new(twin: &Ident, signature: &Signature, body: &Block) -> Self {
        let name = format_ident!("{}__echo", twin);
        Self { function: function(&name, signature, body), value: value(&name, signature) }
    }
}

fn function(name: &Ident, signature: &Signature, body: &Block) -> TokenStream {
    let mut signature = signature.clone();
    StripAttributes.visit_signature_mut(&mut signature);
    let mut body = syntax::body_in_safe_function(&signature, body);
    StripAttributes.visit_block_mut(&mut body);

    let rt = names::rt();
    let allow = lints::allow_all();
    let generic_params = signature.generics.params.iter();
    let where_clause = &signature.generics.where_clause;
    let inputs = signature.inputs.iter();
    let output = if syntax::diverges(&signature.output) { None } else { Some(&signature.output) };
    let gate = names::hidden("gate");
    let uses = dead_code::use_parameters(&signature);
    let dead = dead_code::from_here();
    let body = dead_code::skipped(quote!(let _ = || #output { #dead #body };));
    quote! {
        #allow
        fn #name<#(#generic_params,)* __Gate>(#(#inputs,)* #gate: #rt::Slot<__Gate>) -> impl ::core::marker::Sized
        #where_clause {
            #uses
            #body
            #rt::Leak(#gate)
        }
    }
}

fn value(function: &Ident, signature: &Signature) -> TokenStream {
    let rt = names::rt();
    let gate = names::hidden("gate");
    let generics = syntax::generic_arguments(&signature.generics);
    let arguments = (0..signature.inputs.len()).map(param_value);
    let dead = dead_code::from_here();
    quote!(#rt::gate(|#gate| { #dead Self::#function::<#generics _>(#(#arguments,)* #gate) }))
}
