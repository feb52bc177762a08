//! Lets the constants, bare variants and formats of a long function share closures.
//!
//! The host evaluates a constant, tests for a variant or formats a message through a closure in the copy. In an
//! incremental build rustc hashes all the types of a function once for each closure in it, so `n` closures cost `n²`
//! steps. After the first few, each such probe therefore becomes an arm of a *batch*: one closure that takes the arm's
//! number.
//!
//! ```text
//! batch.constants(move |number| match number { 0 => slot7.encode(&Op::Add), 1 => slot9.encode(&Op::Sub), .. });
//! ```
//!
//! A batch lies outside the function's body. So a probe keeps its own closure within a block that declares items, which
//! it may name. It does so within a closure of the user's too, where a batch would open all groups of slots at once.

use proc_macro2::{Ident, Span, TokenStream};
use quote::{quote, quote_spanned};

use super::call_on;
use super::slots::Slots;
use crate::common::names;
use crate::translate::Translator;
use crate::translate::tree::Id;

/// This many probes of each kind keep a closure of their own, which is quicker to check while they are few.
const UNBATCHED: usize = 32;

/// A batch captures a slot for each arm, and each use of its type takes time in proportion.
const BATCH_SIZE: usize = 64;

#[derive(Default)]
pub struct Batches {
    constants: BatchList,
    variants: BatchList,
    formats: BatchList,
}

/// The batches for one kind of probe.
#[derive(Default)]
struct BatchList {
    /// How many such probes there have been, in a batch or not.
    probe_count: usize,
    batches: Vec<Batch>,
}

struct Batch {
    /// The slot of the closure's type.
    slot: Ident,
    arms: Vec<TokenStream>,
}

impl Batches {
    /// Statements for the start of the copy, as it needs the constants' types.
    pub fn constant_statements(&self) -> TokenStream {
        self.constants.statements("constants", TokenStream::new())
    }

    /// Statements for the end of the copy, as they need the types of the enums and of the formats' arguments.
    pub fn final_statements(&self) -> TokenStream {
        let sample = sample();
        let output = names::hidden("output");
        let mut statements = self.variants.statements("variants", quote!(#sample));
        statements.extend(self.formats.statements("formats", quote!(#output, #sample)));
        statements
    }
}

impl BatchList {
    /// Adds an arm, and gives the slot of its batch and its number there.
    fn add_arm(&mut self, arm: TokenStream, slots: &mut Slots) -> (Ident, usize) {
        if self.batches.last().is_none_or(|batch| batch.arms.len() == BATCH_SIZE) {
            self.batches.push(Batch { slot: slots.extra(Span::call_site()), arms: Vec::new() });
        }
        let batch = self.batches.last_mut().expect("there is a batch with room");
        let number = batch.arms.len();
        batch.arms.push(arm);
        (batch.slot.clone(), number)
    }

    /// The statements that hand each closure to the `method` of its slot. Any `parameters` follow the arm's number.
    fn statements(&self, method: &str, parameters: TokenStream) -> TokenStream {
        let rt = names::rt();
        let number = names::hidden("number");
        let calls = self.batches.iter().map(|Batch { slot, arms }| {
            let numbers = 0..arms.len();
            // The original has each of these expressions too, and rustc checks there that they are safe.
            let closure = quote!(move |#number, #parameters| unsafe {
                match #number { #(#numbers => #arms,)* _ => #rt::never() }
            });
            call_on(slot, method, closure)
        });
        quote!(#(#calls;)*)
    }
}

impl Translator {
    /// The fact of a constant, if it joins a batch. `slot` is to get its type, by the method call `encode`.
    /// `kind` is the slot that says whether it is a constructor, if it may be one.
    pub(super) fn batched_constant(
        &mut self,
        slot: &Ident,
        encode: &TokenStream,
        kind: Option<&Ident>,
    ) -> Option<Id> {
        self.batches.constants.probe_count += 1;
        if !self.joins_batch(&self.batches.constants) {
            return None;
        }
        let span = slot.span();
        let value = names::hidden_at("value", span);
        let arm = quote_spanned!(span=> { #[deny(static_mut_refs)] let #value = #slot.#encode; #value });
        let (batch, number) = self.batches.constants.add_arm(arm, &mut self.slots);
        Some(self.add_fact(match kind {
            Some(kind) => quote_spanned!(span=> #kind.named_fact(#batch.batched_evaluator::<#number>())),
            None => quote_spanned!(span=> #slot.batched_constant::<_, #number>(#batch)),
        }))
    }

    /// The fact of the variant that `pattern` matches, if it joins a batch. `slot` is to get the enum's type.
    pub(in crate::translate) fn batched_variant(
        &mut self,
        slot: &Ident,
        name: &str,
        pattern: &TokenStream,
    ) -> Option<Id> {
        self.batches.variants.probe_count += 1;
        if !self.joins_batch(&self.batches.variants) {
            return None;
        }
        let span = slot.span();
        let sample = sample();
        let arm = quote_spanned!(span=> match *#slot.sample(#sample) { #pattern => true, _ => false });
        let (batch, number) = self.batches.variants.add_arm(arm, &mut self.slots);
        Some(self.add_fact(quote_spanned!(span=> #slot.batched_variant::<_, #number>(#batch, #name))))
    }

    /// The fact of a format, if it joins a batch. `slot` is to get the type of the list of its arguments. `write` names
    /// that list as the hidden variable `values`, and the writer as `output`.
    pub(in crate::translate) fn batched_format(&mut self, slot: &Ident, write: &TokenStream) -> Option<Id> {
        self.batches.formats.probe_count += 1;
        if !self.joins_batch(&self.batches.formats) {
            return None;
        }
        let span = slot.span();
        let sample = sample();
        let values = names::hidden("values");
        let arm = quote_spanned!(span=> { let #values = #slot.sample(#sample); #write });
        let (batch, number) = self.batches.formats.add_arm(arm, &mut self.slots);
        Some(self.add_fact(quote_spanned!(span=> #slot.batched_format::<_, #number>(#batch))))
    }

    fn joins_batch(&self, list: &BatchList) -> bool {
        list.probe_count > UNBATCHED && self.blocks_with_items == 0 && !self.scopes.is_in_closure()
    }
}

/// The parameter that points at the value which a batch is to test or to format.
fn sample() -> Ident {
    names::hidden("sample")
}
