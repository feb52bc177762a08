//! Translates a function's body twice in one walk: into the nodes of its tree, and, in place, into the
//! copy whose probes let rustc fill in the facts.

mod batches;
mod call;
mod control;
mod expr;
mod format;
mod guard;
pub mod lookup;
mod namesake;
mod pattern;
mod place;
mod scope;
mod slot_groups;
mod slots;
mod splice;
mod sugar;
mod tokens;
mod tree;
mod variant;

use std::cell::LazyCell;
use std::collections::BTreeSet;

use proc_macro2::{Ident, Span, TokenStream};
use quote::{ToTokens, quote, quote_spanned};
use syn::spanned::Spanned;

use crate::refuse::Errors;
use crate::twin::{Code, Origin};
use crate::{names, rustc};
use batches::Batches;
pub use namesake::check_trait;
use scope::Scopes;
use slot_groups::SlotGroups;
pub use splice::{closure_of, splice_parameter};
use tokens::TokenHash;
use tree::{Id, Tree, optional};

/// What a tree says of its function as a whole.
pub struct Header {
    pub name: String,
    pub span: Span,
    pub track_caller: bool,
    /// A value of the tree's `Inline`.
    pub inline: TokenStream,
    pub options: TokenStream,
}

pub struct Translator {
    origin: Origin,
    tree: Tree,
    scopes: Scopes,
    slots: Vec<Ident>,
    slot_groups: SlotGroups,
    constant_batches: Batches,
    variant_batches: Batches,
    /// How many of the open blocks declare items.
    blocks_with_items: usize,
    /// The local slots of the innermost closure, if there is one.
    closure_slots: Option<Vec<Ident>>,
    facts: Vec<TokenStream>,
    params: Vec<TokenStream>,
    /// The statements of the copy that bind the parameters.
    prologue: TokenStream,
    /// Statements for the start of the innermost block: probes that have no place in a pattern.
    hoisted: TokenStream,
    /// Probes that need the types which the whole copy settles.
    epilogue: TokenStream,
    /// Probes of the patterns just translated, for the start of the code that follows them.
    after_pattern: TokenStream,
    /// What the tree is to say for each bare variant that is left in the pattern being translated.
    variants: std::vec::IntoIter<TokenStream>,
    /// Probes that must come before the closure just translated, if that is a call's argument.
    before_argument: Option<TokenStream>,
    /// The names of the methods that are called, each of which needs its decoys.
    methods: BTreeSet<Ident>,
    errors: Errors,
    tokens: TokenHash,
    /// The trait whose `impl` holds the function. One of std's is thereby in scope for the original alone.
    pub implemented: Option<Ident>,
    /// For a quote, [`lookup::is_in_std_impl`].
    pub is_in_std_impl: Option<LazyCell<bool>>,
    /// What the slots come from, if the copy's errors are to be kept from repeating the original's.
    pub gate: Option<TokenStream>,
}

impl Translator {
    pub fn new(origin: Origin) -> Self {
        Self {
            origin,
            tree: Tree::default(),
            scopes: Scopes::default(),
            slots: Vec::new(),
            slot_groups: SlotGroups::default(),
            constant_batches: Batches::default(),
            variant_batches: Batches::default(),
            blocks_with_items: 0,
            closure_slots: None,
            facts: Vec::new(),
            params: Vec::new(),
            prologue: TokenStream::new(),
            hoisted: TokenStream::new(),
            epilogue: TokenStream::new(),
            after_pattern: TokenStream::new(),
            variants: Default::default(),
            before_argument: None,
            methods: BTreeSet::new(),
            implemented: None,
            is_in_std_impl: None,
            errors: Errors::default(),
            tokens: TokenHash::default(),
            gate: None,
        }
    }

    /// Declares the next parameter. Its type is a fact if it is `described`.
    pub fn param(&mut self, mut pattern: syn::Pat, described: bool, ty: impl Spanned) {
        let (params, span) = (names::hidden("params", Span::call_site()), ty.span());
        self.tokens.add(&pattern);
        let skips = std::iter::repeat_n(quote!(.1), self.params.len());
        let slot = self.slot(span);
        let ty = optional(described.then(|| self.ask(&slot, "ty")));
        let id = self.declare_irrefutable(&mut pattern, None);
        self.prologue.extend(quote!(let #pattern = #slot.value(#params.any() #(#skips)*.0);));
        self.params.push(quote!(Param { pattern: #id, ty: #ty }));
    }

    /// Records the value of a const parameter, for a bundle's fingerprint.
    pub fn const_argument(&mut self, name: &Ident) {
        let rt = names::rt();
        self.fact(quote!(#rt::Fact::ConstArgument(#name as u128)));
    }

    /// An expression for the function's `Twin`. `signature` is the slot of the parameters' types, and
    /// `result` the return type unless that is opaque or `!`.
    pub fn finish(
        mut self,
        signature: &Ident,
        header: &Header,
        code: &Code,
        result: Option<&syn::Type>,
    ) -> syn::Result<TokenStream> {
        let rt = names::rt();
        let (root, copy) = match code {
            Code::Block(block) => {
                if self.origin == Origin::User {
                    self.tokens.add(block);
                }
                let mut block = (*block).clone();
                (self.block(&mut block), block.into_token_stream())
            }
            Code::Intrinsic(which) => {
                (self.tree.node(header.span, quote!(Intrinsic(Intrinsic::#which))), quote!(#rt::any()))
            }
            Code::Absent => unreachable!("a declaration has no body"),
        };
        let returned = names::hidden("returned", result.map_or(header.span, Spanned::span));
        let result_fact = optional(result.map(|_| self.ask(&returned, "ty")));
        let annotation = result.map(|ty| quote!(-> #ty));

        let overflow_checks = match (self.origin, rustc::overflow_checks()) {
            (Origin::User, Some(checks)) => quote!(Some(#checks)),
            (Origin::User, None) => quote!(Some(::core::cfg!(debug_assertions))),
            _ => quote!(None),
        };
        // Code with no original says nothing of safety. Any other copy is as safe as its original.
        let copy = if self.origin == Origin::TwinOnly { quote!(unsafe { #copy }) } else { copy };
        let decoys = lookup::decoys(&self.methods);
        let track_caller = header.track_caller || self.origin != Origin::User;
        let constant_batches = self.constant_batches();
        self.epilogue.extend(self.variant_batches());
        let Self {
            tree,
            scopes,
            mut slots,
            mut slot_groups,
            facts,
            params,
            prologue,
            hoisted,
            epilogue,
            errors,
            tokens: TokenHash(tokens),
            ..
        } = self;
        let (Header { name, inline, options, .. }, (locals, labels)) = (header, scopes.counts());
        let [params_slot, gate] = ["params", "gate"].map(|name| names::hidden(name, Span::call_site()));
        let gate_value = self.gate.unwrap_or_else(|| quote!(#rt::Open));
        let [table, dead] = ["'table", "'dead"].map(|label| syn::Lifetime::new(label, Span::mixed_site()));

        let mut copy = quote!(#constant_batches #hoisted #prologue #copy);
        let mut epilogue = epilogue;
        if slots.len() >= slot_groups::FEWEST_GROUPED {
            copy = slots::group(&mut slot_groups, copy);
            epilogue = slots::group(&mut slot_groups, epilogue);
            slots.retain(|slot| !slot_groups.is_field(slot));
        }
        let facts = slot_groups.substitute(quote!(#(#facts),*));
        let groups = slot_groups.declarations(&gate);
        let capture_groups = slot_groups.capture_whole();
        let epilogue = (!epilogue.is_empty()).then(|| {
            quote!(let _ = || {
                use #rt::{HasDescription as _, HasNoDescription as _, WrittenAsPrimitives as _, WrittenOtherwise as _};
                #capture_groups
                #epilogue
            };)
        });

        // The copy is unreachable, so rustc infers its types but does not check its borrows. The second
        // `break` ties the slots to the signature before the copy is checked.
        errors.or(quote!({
            static __TREE: #rt::tree::Function = {
                use #rt::tree::{*, Node as N, Pattern as P};
                use ::core::option::Option::{None, Some};
                Function {
                    name: #name, params: &[#(#params),*], result: #result_fact, root: #root, #tree
                    locals: #locals, labels: #labels, overflow_checks: #overflow_checks, track_caller: #track_caller,
                    inline: #inline, options: KernelOptions { #options ..KernelOptions::DEFAULT }, tokens: #tokens,
                }
            };
            use #rt::{twins::methods::*, Unmarked as __Callee};
            #decoys
            #signature.body(&__TREE, const { #table: {
                let #params_slot = #rt::slot();
                let #returned = #rt::slot();
                #dead: {
                    break #dead;
                    break #table (&[] as &[#rt::Fact], #params_slot, #returned);
                }
                let #gate = #gate_value;
                #(let #slots = #gate.slot();)*
                #groups
                #dead: {
                    break #dead;
                    #returned.returns(|| #annotation {
                        #rt::never();
                        #capture_groups
                        #copy
                    });
                    #epilogue
                }
                (&[#facts] as &[#rt::Fact], #params_slot, #returned)
            }})
        }))
    }

    fn fact(&mut self, fact: TokenStream) -> Id {
        self.facts.push(fact);
        self.facts.len() as Id - 1
    }

    /// The fact that a slot's `method` gives.
    fn ask(&mut self, slot: &Ident, method: &str) -> Id {
        self.fact(call_on(slot, method, TokenStream::new()))
    }

    /// Passes `expr` through a new slot's `method`, and gives the slot.
    fn wrap(&mut self, expr: &mut syn::Expr, method: &str, span: Span) -> Ident {
        let slot = self.slot(span);
        *expr = syn::Expr::Verbatim(call_on(&slot, method, expr.to_token_stream()));
        slot
    }

    /// The fact of a value's type.
    fn type_of(&mut self, expr: &mut syn::Expr, span: Span) -> Id {
        let slot = self.wrap(expr, "value", span);
        self.ask(&slot, "ty")
    }

    /// The slot of a place's type. The place is not moved from, and need have no size.
    fn place_slot(&mut self, place: &mut syn::Expr, span: Span) -> Ident {
        let slot = self.slot(span);
        probe_place(&slot, place);
        slot
    }

    /// The fact of a value that the host computes, and what stands for it in the copy.
    fn constant(&mut self, value: impl ToTokens, span: Span) -> (Id, TokenStream) {
        let (slot, encoder) = (self.slot(span), names::hidden("encoder", span));
        // A `static mut` would be read once, while compiling. The lint passes over a macro's own tokens.
        let borrowed = quote_spanned!(span=> &#value);
        if let Some(fact) = self.batched_constant(&slot, &borrowed) {
            return (fact, call_on(&slot, "any", TokenStream::new()));
        }
        let read = quote_spanned!(slot.span()=> |#encoder| { #[deny(static_mut_refs)] let #encoder = #encoder.encode(#borrowed); #encoder });
        (self.ask(&slot, "constant_fact"), call_on(&slot, "constant", read))
    }

    /// Reports an error, and gives a node so that the walk can go on and find more.
    fn refuse(&mut self, tokens: impl ToTokens, message: impl std::fmt::Display) -> Id {
        self.errors.at(tokens, message);
        self.tree.unit(Span::call_site())
    }
}

fn call_on(slot: &Ident, method: &str, args: TokenStream) -> TokenStream {
    let method = Ident::new(method, slot.span());
    quote_spanned!(slot.span()=> #slot.#method(#args))
}

fn probe_place(slot: &Ident, place: &mut syn::Expr) {
    let probe = call_on(slot, "place", quote_spanned!(slot.span()=> &(#place)));
    *place = syn::Expr::Verbatim(quote_spanned!(slot.span()=> (*#probe)));
}

/// Keeps the type that the context expects from reaching a probe, where it would be a demand, not a hint.
fn shield(expr: &mut syn::Expr, span: Span) {
    *expr = syn::Expr::Verbatim(quote_spanned!(names::generated(span)=> (#expr,).0));
}

/// Puts statements before an expression, if there are any.
fn put_first(statements: TokenStream, expr: &mut syn::Expr) {
    if !statements.is_empty() {
        *expr = syn::Expr::Verbatim(quote!(({ #statements #expr })));
    }
}
