//! Lets the constants and bare variants of a long function share closures.
//!
//! The host evaluates a constant, or tests for a variant, through a closure in the copy. In an incremental build rustc
//! hashes all the types of a function once for each closure in it, so `n` closures cost `n²` steps. After the first few,
//! each such probe therefore becomes an arm of a *batch*: one closure that takes the arm's number.
//!
//! ```text
//! batch.constants(move |number| match number { 0 => slot7.encode(&Op::Add), 1 => slot9.encode(&Op::Sub), .. });
//! ```
//!
//! A batch lies outside the function's body. So a probe keeps its own closure within a block that declares items, which
//! it may name. It does so within a closure of the user's too, where a batch would open all groups of slots at once.

use proc_macro2::{Ident, Span, TokenStream};
use quote::{quote, quote_spanned};

use super::tree::Id;
use super::{Translator, call_on};
use crate::names;

/// This many probes of each kind keep a closure of their own, which is quicker to check while they are few.
const UNBATCHED: usize = 32;

/// A batch captures a slot for each arm, and each use of its type takes time in proportion.
const BATCH_SIZE: usize = 64;

#[derive(Default)]
pub struct Batches {
    /// How many probes have asked to join.
    requests: usize,
    batches: Vec<Batch>,
}

struct Batch {
    /// The slot of the closure's type.
    slot: Ident,
    arms: Vec<TokenStream>,
}

#[derive(Clone, Copy)]
enum Kind {
    Constant,
    Variant,
}

impl Batches {
    /// The statements that hand each closure to the `method` of its slot. `parameters` follow the arm's number.
    fn statements(&self, method: &str, parameters: TokenStream) -> TokenStream {
        let rt = names::rt();
        let number = names::hidden("number", Span::call_site());
        let statements = self.batches.iter().map(|Batch { slot, arms }| {
            let numbers = 0..arms.len();
            // The original has each of these expressions too, and rustc checks there that they are safe.
            let closure = quote!(move |#number, #parameters| unsafe {
                match #number { #(#numbers => #arms,)* _ => #rt::never() }
            });
            call_on(slot, method, closure)
        });
        quote!(#(#statements;)*)
    }
}

impl Translator {
    /// Whether the next probe of this kind is to join a batch.
    fn joins_batch(&mut self, kind: Kind) -> bool {
        let batches = self.batches(kind);
        batches.requests += 1;
        batches.requests > UNBATCHED && self.blocks_with_items == 0 && self.closure_slots.is_none()
    }

    fn batches(&mut self, kind: Kind) -> &mut Batches {
        match kind {
            Kind::Constant => &mut self.constant_batches,
            Kind::Variant => &mut self.variant_batches,
        }
    }

    /// Adds an arm, and gives the slot of its batch and its number there.
    fn add_arm(&mut self, kind: Kind, arm: TokenStream) -> (Ident, usize) {
        if self.batches(kind).batches.last().is_none_or(|batch| batch.arms.len() == BATCH_SIZE) {
            let slot = self.extra_slot(Span::call_site());
            self.batches(kind).batches.push(Batch { slot, arms: Vec::new() });
        }
        let batch = self.batches(kind).batches.last_mut().expect("there is a batch with room");
        batch.arms.push(arm);
        (batch.slot.clone(), batch.arms.len() - 1)
    }

    /// The fact of a constant, if it joins a batch. `borrowed` is a reference to it, and `slot` is to get its type.
    pub(super) fn batched_constant(&mut self, slot: &Ident, borrowed: &TokenStream) -> Option<Id> {
        if !self.joins_batch(Kind::Constant) {
            return None;
        }
        let span = slot.span();
        let value = names::hidden("value", span);
        let arm =
            quote_spanned!(span=> { #[deny(static_mut_refs)] let #value = #slot.encode(#borrowed); #value });
        let (batch, number) = self.add_arm(Kind::Constant, arm);
        Some(self.fact(quote_spanned!(span=> #slot.batched_constant::<_, #number>(#batch))))
    }

    /// The fact of the variant that `pattern` matches, if it joins a batch. `slot` is to get the enum's type.
    pub(super) fn batched_variant(&mut self, slot: &Ident, name: &str, pattern: &TokenStream) -> Option<Id> {
        if !self.joins_batch(Kind::Variant) {
            return None;
        }
        let span = slot.span();
        let sample = sample();
        let arm = quote_spanned!(span=> match *#slot.sample(#sample) { #pattern => true, _ => false });
        let (batch, number) = self.add_arm(Kind::Variant, arm);
        Some(self.fact(quote_spanned!(span=> #slot.batched_variant::<_, #number>(#batch, #name))))
    }

    /// Statements for the start of the copy, as it needs the constants' types.
    pub(super) fn constant_batches(&self) -> TokenStream {
        self.constant_batches.statements("constants", TokenStream::new())
    }

    /// Statements for the end of the copy, as they need the enums' types.
    pub(super) fn variant_batches(&self) -> TokenStream {
        let sample = sample();
        self.variant_batches.statements("variants", quote!(#sample))
    }
}

/// The parameter that points at the value which a batch of variants is to test.
fn sample() -> Ident {
    names::hidden("sample", Span::call_site())
}
