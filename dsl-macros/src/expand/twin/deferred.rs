//! A twin whose body is made in the [second stage](second_stage), as its function has a `cfg` or a macro.

use proc_macro2::{Ident, TokenStream, TokenTree};
use quote::{ToTokens, quote};
use syn::parse::{Parse, ParseStream};
use syn::{Attribute, Block, FnArg, Generics, Pat, Signature, Type, parse_quote};

use super::{Code, ErrorGate, Function, Owner};
use crate::check;
use crate::expand::second_stage::{self, Job};
use crate::parse::closure_types::ClosureTypes;
use crate::parse::kernel::KernelOptions;
use crate::preprocess::need;
use crate::translate::Origin;

const OWNERS: [Owner; 4] = [Owner::Module, Owner::Type, Owner::DeviceTrait, Owner::LibraryTrait];

/// All that [`Function::twin_body`] reads, but for the body.
pub struct DeferredTwin {
    attrs: Vec<Attribute>,
    signature: Signature,
    owner: Owner,
    options: Option<KernelOptions>,
    /// Generics that declare the closures of the `impl` or trait.
    outer_closures: Generics,
    implemented_trait: Option<Ident>,
    self_type: Option<Type>,
    result: Option<Type>,
    /// The twin's name, if it has an error gate.
    gated_twin: Option<Ident>,
}

impl Function<'_> {
    /// The function's body, if it needs a second stage.
    pub(super) fn deferred_block(&self) -> Option<&Block> {
        self.block().filter(|block| self.origin == Origin::User && need::is_needed(block))
    }

    /// A block that expands to the twin's.
    pub(super) fn defer(
        &self,
        block: &Block,
        result: Option<&Type>,
        gated_twin: Option<&Ident>,
    ) -> TokenStream {
        let mut closures = Vec::new();
        add_closures(self.signature.inputs.to_token_stream(), &self.outer_closures, &mut closures);
        let twin = DeferredTwin {
            attrs: self
                .attrs
                .iter()
                .filter(|attr| matches!(attr.style, syn::AttrStyle::Outer))
                .cloned()
                .collect(),
            signature: self.signature.clone(),
            owner: self.owner,
            options: self.options.clone(),
            outer_closures: parse_quote!(<#(#closures: Fn()),*>),
            implemented_trait: self.implemented_trait.cloned(),
            self_type: self.self_type.cloned(),
            result: result.cloned(),
            gated_twin: gated_twin.cloned(),
        };
        let body = second_stage::defer(Job::Twin(Box::new(twin)), block);
        quote!({ #body })
    }
}

fn add_closures(tokens: TokenStream, closures: &ClosureTypes, found: &mut Vec<Ident>) {
    for token in tokens {
        match token {
            TokenTree::Group(group) => add_closures(group.stream(), closures, found),
            TokenTree::Ident(name) if closures.has_name(&name) => found.push(name),
            _ => {}
        }
    }
}

impl DeferredTwin {
    pub fn params(&self) -> Vec<Pat> {
        let pattern = |input: &FnArg| match input {
            FnArg::Typed(typed) => Some((*typed.pat).clone()),
            FnArg::Receiver(_) => None,
        };
        self.signature.inputs.iter().filter_map(pattern).collect()
    }

    /// The twin's block, for the preprocessed `body`.
    pub fn finish(&self, body: &Block) -> syn::Result<TokenStream> {
        check::block(body)?;
        let function = Function {
            owner: self.owner,
            options: self.options.clone(),
            outer_closures: ClosureTypes::of(&self.outer_closures),
            implemented_trait: self.implemented_trait.as_ref(),
            self_type: self.self_type.as_ref(),
            ..Function::new(&self.attrs, &self.signature, Code::Block(body), Origin::User)
        };
        let gate = self.gated_twin.as_ref().map(|name| ErrorGate::new(name, &self.signature, body));
        function.twin_body(self.result.as_ref(), gate.as_ref())
    }
}

impl ToTokens for DeferredTwin {
    fn to_tokens(&self, tokens: &mut TokenStream) {
        let Self {
            attrs,
            signature,
            owner,
            options,
            outer_closures,
            implemented_trait,
            self_type,
            result,
            gated_twin,
        } = self;
        let owner = OWNERS.iter().position(|known| known == owner);
        let options =
            options.as_ref().map(|KernelOptions { fast_math, contract, bounds, parameter_names: _ }| {
                let flags = [fast_math.then(|| quote!(fast_math,)), contract.then(|| quote!(contract,))];
                let bounds = bounds.iter().map(|(name, value)| quote!(#name = #value,));
                quote!((#(#flags)* #(#bounds)*))
            });
        tokens.extend(quote! {
            #(#attrs)* #signature; [#options] #owner #outer_closures [#implemented_trait] [#self_type] [#result] [#gated_twin]
        });
    }
}

impl Parse for DeferredTwin {
    fn parse(input: ParseStream) -> syn::Result<Self> {
        let attrs = input.call(Attribute::parse_outer)?;
        let signature: Signature = input.parse()?;
        input.parse::<syn::Token![;]>()?;
        let options: Option<proc_macro2::Group> = optional(input)?;
        Ok(Self {
            owner: OWNERS[input.parse::<syn::LitInt>()?.base10_parse::<usize>()?],
            options: options.map(|options| KernelOptions::parse(options.stream(), &signature)).transpose()?,
            outer_closures: input.parse()?,
            implemented_trait: optional(input)?,
            self_type: optional(input)?,
            result: optional(input)?,
            gated_twin: optional(input)?,
            attrs,
            signature,
        })
    }
}

/// `[value]` or `[]`.
fn optional<T: Parse>(input: ParseStream) -> syn::Result<Option<T>> {
    let content;
    syn::bracketed!(content in input);
    (!content.is_empty()).then(|| content.parse()).transpose()
}
