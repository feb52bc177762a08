//! Turns one function's body into its tree, its copy and its facts.
//!
//! One walk makes all three, so that they agree. A method that translates an expression does three things: it adds nodes
//! to the tree, puts probes into the expression *in place*, which makes it the copy, and adds the facts that the nodes
//! name. It gives the id of the last node.
//!
//! A bundle's fingerprint hashes the facts of types, constants and callees in the order in which they are added. So that
//! order must never change.

mod block;
mod block_items;
mod call;
mod closure;
mod constructor;
mod control;
pub mod dead_code;
mod expr;
mod macros;
pub mod name_check;
pub mod number_methods;
mod operator;
mod output;
mod pattern;
mod probe;
mod quote_parts;
mod scope;
pub mod token_hash;
mod tree;
mod twin_path;
mod value_name;

use std::cell::LazyCell;
use std::collections::BTreeSet;

use proc_macro2::{Ident, Span, TokenStream};
use quote::{ToTokens, quote};

use crate::common::errors::Errors;
use crate::common::{names, syntax};
pub use output::{Body, Header};
use probe::batches::Batches;
use probe::slots::Slots;
pub use quote_parts::splice_parameter;
use scope::Scopes;
use token_hash::TokenHash;
use tree::{Id, Tree, optional};

/// Whose code a function is.
#[derive(Clone, Copy, PartialEq)]
pub enum Origin {
    User,
    /// Terrane's own, which also runs on the host.
    Library,
    /// Terrane's own with no original, which writes out the twin traits that it needs.
    TwinOnly,
}

pub struct Translator {
    origin: Origin,
    /// The trait whose `impl` holds the function. One of std's is thereby in scope for the original alone.
    pub implemented_trait: Option<Ident>,
    /// The type of the `impl` that holds the function, if it is a plain name.
    pub self_type: Option<Ident>,
    /// What the slots come from, if the copy is to keep quiet when the original has errors.
    pub error_gate: Option<TokenStream>,
    /// For a quote, whether it may lie in an `impl` of one of std's traits. Finding out reads a file.
    is_in_std_impl: Option<LazyCell<bool>>,

    tree: Tree,
    params: Vec<TokenStream>,
    facts: Vec<TokenStream>,
    tokens: TokenHash,
    errors: Errors,

    scopes: Scopes,
    slots: Slots,
    batches: Batches,
    /// How many of the open blocks declare items.
    blocks_with_items: usize,
    /// The names of the methods that are called, each of which needs its decoys.
    called_methods: BTreeSet<Ident>,
    /// The twins of methods and associated functions that are called, and may not exist.
    sought_twins: BTreeSet<Ident>,
    /// The names of the associated functions that are called through a type.
    called_functions: BTreeSet<Ident>,
    /// Whether a method is called that a number has.
    needs_forwarders: bool,
    /// What the tree is to say for each bare variant that is left in the pattern being translated.
    pattern_variants: std::vec::IntoIter<TokenStream>,

    // Statements of the copy that are waiting for their place.
    /// They bind the parameters.
    prologue: TokenStream,
    /// For the start of the innermost block: probes that have no place in a pattern.
    block_start: TokenStream,
    /// For the start of the code that follows the patterns just translated.
    after_pattern: TokenStream,
    /// For before the call, while the argument being translated is a closure.
    before_call: Option<TokenStream>,
    /// For after the whole copy: probes that need the types which it settles.
    epilogue: TokenStream,
}

impl Translator {
    pub fn new(origin: Origin) -> Self {
        Self {
            origin,
            implemented_trait: None,
            self_type: None,
            error_gate: None,
            is_in_std_impl: None,
            tree: Tree::default(),
            params: Vec::new(),
            facts: Vec::new(),
            tokens: TokenHash::default(),
            errors: Errors::default(),
            scopes: Scopes::default(),
            slots: Slots::default(),
            batches: Batches::default(),
            blocks_with_items: 0,
            called_methods: BTreeSet::new(),
            sought_twins: BTreeSet::new(),
            called_functions: BTreeSet::new(),
            needs_forwarders: false,
            pattern_variants: Vec::new().into_iter(),
            prologue: TokenStream::new(),
            block_start: TokenStream::new(),
            after_pattern: TokenStream::new(),
            before_call: None,
            epilogue: TokenStream::new(),
        }
    }

    pub fn for_quote() -> Self {
        let is_in_std_impl = LazyCell::new(name_check::method::is_in_std_impl as fn() -> bool);
        Self { is_in_std_impl: Some(is_in_std_impl), ..Self::new(Origin::User) }
    }

    /// Declares the next parameter. Its type is a fact if it `has_description`, and errors about it show at `span`.
    pub fn param(&mut self, mut pattern: syn::Pat, has_description: bool, span: Span) {
        self.tokens.add(&pattern);
        let slot = self.slots.plain(span);
        let ty = optional(has_description.then(|| self.type_fact(&slot)));
        let id = self.declare_irrefutable(&mut pattern, None);
        let argument = param_value(self.params.len());
        self.prologue.extend(quote!(let #pattern = #slot.value(#argument);));
        self.params.push(quote!(Param { pattern: #id, ty: #ty }));
    }

    /// Records the value of a const parameter, for a bundle's fingerprint.
    pub fn const_argument(&mut self, name: &Ident) {
        let rt = names::rt();
        self.add_fact(quote!(#rt::Fact::ConstArgument(#name as u128)));
    }

    /// Reports an error, and gives a node so that the walk can go on and find more.
    fn refuse(&mut self, tokens: impl ToTokens, message: impl std::fmt::Display) -> Id {
        self.errors.add_at(tokens, message);
        self.tree.unit(Span::call_site())
    }
}

/// The slot of the parameters' types, as a nested list.
fn params_slot() -> Ident {
    names::hidden("params")
}

/// An expression with the type of a parameter, for use in the copy.
pub fn param_value(index: usize) -> TokenStream {
    let params = params_slot();
    let item = syntax::nested_item(index, Span::call_site());
    quote!(#params.any() #item)
}
