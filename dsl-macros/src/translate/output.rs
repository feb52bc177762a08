//! Puts the tree, the copy and the facts together, as one expression.
//!
//! The copy and the facts are in an inline `const`, so the table is built by rustc and costs nothing at run time. The copy
//! is unreachable, so rustc infers its types but does not check its borrows.

use proc_macro2::{Ident, Span, TokenStream};
use quote::{ToTokens, quote};
use syn::spanned::Spanned;

use super::name_check::{method, missing};
use super::tree::{Id, optional};
use super::{Origin, Translator, dead_code, params_slot};
use crate::common::names;
use crate::environment::command_line;
use crate::parse::attributes::Inline;
use crate::parse::kernel::KernelOptions;
use crate::resolve;

/// What a tree says of its function as a whole.
pub struct Header {
    pub name: String,
    pub span: Span,
    pub track_caller: bool,
    pub inline: Inline,
    /// Absent unless it is a kernel.
    pub options: Option<KernelOptions>,
}

pub enum Body {
    Block(syn::Block),
    /// A variant of the tree's `Intrinsic`.
    Intrinsic(TokenStream),
}

impl Translator {
    /// Translates the body, and gives an expression for the function's `Twin`.
    ///
    /// `signature` is the slot of the parameters' types. `result` is the return type, unless that is opaque or `!`.
    pub fn finish(
        mut self,
        signature: &Ident,
        header: &Header,
        body: Body,
        result: Option<&syn::Type>,
    ) -> syn::Result<TokenStream> {
        let (root, copy) = self.body(body, header.span);
        let result_slot = names::hidden_at("returned", result.map_or(header.span, Spanned::span));
        let result_fact = result.map(|_| self.type_fact(&result_slot));
        let tree = self.tree_value(header, root, result_fact);
        let table = self.fact_table(copy, &result_slot, result);
        let decoys = method::decoys(&self.called_methods);
        let advice = missing::advice(&self.sought_twins);
        let other_crates =
            resolve::crates::twins_in_scope(self.called_methods.iter().chain(&self.called_functions));
        self.errors.finish()?;

        let rt = names::rt();
        let forwarders = self.needs_forwarders.then(|| quote!(use #rt::inherent::methods::*;));
        Ok(quote!({
            static __TREE: #rt::tree::Function = #tree;
            use #rt::{twins::methods::*, Unmarked as __Callee};
            #forwarders
            #other_crates
            #decoys
            #advice
            #signature.body(&__TREE, const { #table })
        }))
    }

    /// The root node, and the copy of the body.
    fn body(&mut self, body: Body, span: Span) -> (Id, TokenStream) {
        match body {
            Body::Block(mut block) => {
                if self.origin == Origin::User {
                    self.tokens.add(&block);
                }
                let root = self.block(&mut block);
                (root, block.into_token_stream())
            }
            Body::Intrinsic(which) => {
                let rt = names::rt();
                let root = self.tree.node(span, quote!(Intrinsic(Intrinsic::#which)));
                (root, quote!(#rt::any()))
            }
        }
    }

    /// An expression for the runtime's `tree::Function`.
    fn tree_value(&self, header: &Header, root: Id, result: Option<Id>) -> TokenStream {
        let rt = names::rt();
        let Self { tree, params, .. } = self;
        let name = &header.name;
        let result = optional(result);
        let locals = self.scopes.local_count();
        let labels = self.scopes.label_count();
        let overflow_checks = match (self.origin, command_line::overflow_checks()) {
            (Origin::User, Some(checks)) => quote!(Some(#checks)),
            (Origin::User, None) => quote!(Some(::core::cfg!(debug_assertions))),
            (Origin::Library | Origin::TwinOnly, _) => quote!(None),
        };
        let track_caller = header.track_caller || self.origin != Origin::User;
        let inline = match header.inline {
            Inline::Automatic => quote!(Inline::Automatic),
            Inline::Always => quote!(Inline::Always),
            Inline::Never => quote!(Inline::Never),
        };
        let parameter_names = header.options.iter().flat_map(|options| &options.parameter_names);
        // The options may name the user's types, so they lie outside the imports.
        let options = names::hidden("options");
        let option_fields = header.options.as_ref().map(option_fields);
        let tokens = self.tokens.value();
        let function = quote!({
            use #rt::tree::{*, Node as N, Pattern as P};
            use ::core::option::Option::{None, Some};
            Function {
                name: #name,
                params: &[#(#params),*],
                parameter_names: &[#(#parameter_names),*],
                result: #result,
                root: #root,
                #tree
                locals: #locals,
                labels: #labels,
                overflow_checks: #overflow_checks,
                track_caller: #track_caller,
                inline: #inline,
                options: #options,
                tokens: #tokens,
            }
        });
        quote!({
            let #options = #rt::KernelOptions { #option_fields ..#rt::KernelOptions::DEFAULT };
            #function
        })
    }

    /// A constant expression that holds the copy, and gives the facts with the slots of the parameters and the result.
    fn fact_table(
        &mut self,
        copy: TokenStream,
        result_slot: &Ident,
        result: Option<&syn::Type>,
    ) -> TokenStream {
        let rt = names::rt();
        // Code with no original says nothing of safety. Any other copy is as safe as its original.
        let copy = if self.origin == Origin::TwinOnly { quote!(unsafe { #copy }) } else { copy };
        let Self { block_start, prologue, epilogue, facts, batches, slots, .. } = self;
        let constants = batches.constant_statements();
        let final_batches = batches.final_statements();
        let copy = slots.group(quote!(#constants #block_start #prologue #copy));
        let mut epilogue = slots.group(quote!(#epilogue #final_batches));
        let facts = slots.substitute(quote!(#(#facts),*));

        let gate = names::hidden("gate");
        let gate_value = self.error_gate.take().unwrap_or_else(|| quote!(#rt::Open));
        let declarations = slots.declarations(&gate);
        let capture_groups = slots.capture_groups();
        // A constant cannot call what is not `const`, even in dead code. So both parts of the copy are in closures.
        if !epilogue.is_empty() {
            epilogue = quote!(let _ = || {
                use #rt::{HasDescription as _, HasNoDescription as _, WrittenAsPrimitives as _, WrittenOtherwise as _};
                #capture_groups
                #epilogue
            };);
        }
        let params = params_slot();
        let return_type = result.map(|ty| quote!(-> #ty));
        let table = names::hidden_label("'table");
        let dead = dead_code::from_here();
        // The dead `break` out of the table ties the two slots to the twin's signature before the copy is checked.
        let tie = dead_code::skipped(quote!(break #table (&[] as &[#rt::Fact], #params, #result_slot);));
        let copy = dead_code::skipped(quote! {
            #result_slot.returns(|| #return_type {
                #dead
                #capture_groups
                #copy
            });
            #epilogue
        });
        quote!(#table: {
            let #params = #rt::slot();
            let #result_slot = #rt::slot();
            #tie
            let #gate = #gate_value;
            #declarations
            #copy
            (&[#facts] as &[#rt::Fact], #params, #result_slot)
        })
    }
}

/// The fields of the tree's `KernelOptions`.
fn option_fields(options: &KernelOptions) -> TokenStream {
    let rt = names::rt();
    let fast_math = options.fast_math.then(|| quote!(fast_math: true,));
    let contract = options.contract.then(|| quote!(contract: true,));
    let bounds =
        options.bounds.iter().map(|(name, value)| quote!(#name: ::core::option::Option::Some(#value),));
    quote!(#fast_math #contract bounds: #rt::Bounds { #(#bounds)* ..#rt::Bounds::NONE },)
}
