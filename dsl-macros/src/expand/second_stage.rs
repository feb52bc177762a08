//! The later runs of a macro, for code that needs rustc's answers before it can have a twin.
//!
//! A macro can ask rustc something only by writing a call of itself that rustc changes on the way. It is then run again,
//! with all that it knew as its arguments.
//!
//! | Question | Is asked by |
//! |---|---|
//! | Does this predicate hold? | A `#[cfg_attr]` that leaves an attribute with the answer |
//! | What is this macro's definition? | A call of the macro's [hidden rule](callback) |
//!
//! A body's questions are asked within its twin, so the function and its callers are sound whatever becomes of them.

use std::collections::HashMap;

use proc_macro2::{Group, Span, TokenStream};
use quote::{ToTokens, quote, quote_spanned};
use syn::parse::{Parse, ParseStream, Parser};
use syn::{Attribute, Block, Item, LitBool, LitStr, Token};

use super::quoted::QuoteTwin;
use super::twin::deferred::DeferredTwin;
use crate::common::{callback, crate_path, names, syntax, tokens};
use crate::preprocess::answers::{Answers, Definition};
use crate::preprocess::{self, Outcome, Question, cfg};

/// The attribute that holds an answer, as `#[__terrane_cfg("key" true)]`.
const CFG_ANSWER: &str = "__terrane_cfg";

/// What is to be done with a body once it is preprocessed.
pub enum Job {
    Twin(Box<DeferredTwin>),
    Quote(QuoteTwin),
}

/// All that one run hands to the next.
struct State {
    /// Its span is that of the first macro's call.
    call_site: Token![@],
    /// The label of the block whose value is the job's output.
    output: syn::Lifetime,
    answers: Answers,
    job: Job,
    body: Block,
}

/// An expression that expands to the job's output.
pub fn defer(job: Job, body: &Block) -> TokenStream {
    let output = names::hidden_label("'output");
    let call_site = Token![@](Span::call_site());
    let state =
        State { call_site, output: output.clone(), answers: Answers::default(), job, body: body.clone() };
    let resume = state.resume_at_call_site();
    let rt = names::rt();
    quote!(#output: { #resume; #rt::any() })
}

/// `resume!`: goes on from a state, perhaps with the definition that a marked macro has added.
pub fn resume(input: TokenStream) -> TokenStream {
    resume_from.parse2(input).unwrap_or_else(errors_as_value)
}

fn resume_from(input: ParseStream) -> syn::Result<TokenStream> {
    let asked: Group = input.parse()?;
    if input.is_empty() {
        return syn::parse2::<State>(asked.stream())?.step(true);
    }
    input.parse::<Group>()?;
    let definition: Definition = input.parse()?;
    // A check that needs no answer, or one that the macro is still the same within the body.
    if asked.stream().is_empty() {
        return Ok(TokenStream::new());
    }
    if let Ok(expected) = syn::parse2::<LitStr>(asked.stream()) {
        if expected.value() != definition.identity {
            let message = "kernels see only the macros that a body imports by name: import this one so";
            return Err(syn::Error::new(asked.span(), message));
        }
        return Ok(TokenStream::new());
    }
    let parser = |input: ParseStream| Ok((input.parse::<State>()?, input.call(syn::Path::parse_mod_style)?));
    let (mut state, path) = parser.parse2(asked.stream())?;
    state.answers.add_definition(&path, definition);
    state.step(false)
}

/// `#[resume_with_cfg]`: goes on from a state, with the answers among the item's attributes.
pub fn resume_with_cfg(state: TokenStream, mut carrier: syn::ItemConst) -> TokenStream {
    let output = syn::parse2(state).and_then(|mut state: State| {
        state.answers.predicates.extend(take_cfg_answers(&mut carrier.attrs));
        state.step(false)
    });
    output.unwrap_or_else(errors_as_value)
}

/// An expression of rustc's error type, so that nothing more is said of the twin.
fn errors_as_value(errors: syn::Error) -> TokenStream {
    let errors = errors.into_iter().map(syn::Error::into_compile_error);
    quote!(({ (#(#errors,)*).0 }))
}

impl State {
    /// Asks the next question, or gives the job's output. The job must run at the first macro's call site.
    fn step(self, is_at_call_site: bool) -> syn::Result<TokenStream> {
        let params = match &self.job {
            Job::Twin(twin) => twin.params(),
            Job::Quote(_) => Vec::new(),
        };
        let rt = names::rt();
        Ok(match preprocess::body(&self.body, params, &self.answers)? {
            Outcome::Open(Question::Cfg(predicates)) => {
                let questions = cfg_questions(&predicates);
                quote!({ #[#rt::resume_with_cfg(#self)] #questions const _: () = (); })
            }
            Outcome::Open(Question::Macro(path)) => {
                let question = callback::ask(&path, quote!(#self #path));
                let span = names::generated(syntax::last_name(&path).span());
                quote_spanned!(span=> #rt::second_stage::from_marked_macro({ #question }))
            }
            Outcome::Ready(_) if !is_at_call_site => self.resume_at_call_site(),
            Outcome::Ready(body) => {
                let value = match &self.job {
                    Job::Twin(twin) => twin.finish(&body)?,
                    Job::Quote(quote) => quote.finish(&body)?,
                };
                let output = &self.output;
                quote!({
                    if true { break #output ({ #value }); }
                    #rt::second_stage::Answered
                })
            }
        })
    }

    /// A call whose every token is the first macro's own. The path of Terrane may start with a `$crate`, which is not.
    fn resume_at_call_site(&self) -> TokenStream {
        let span = self.call_site.span;
        let rt = names::rt_at(span);
        quote_spanned!(span=> { use #rt::resume as __resume; __resume! { { #self } } })
    }
}

impl ToTokens for State {
    fn to_tokens(&self, tokens: &mut TokenStream) {
        let Self { call_site, output, answers, job, body } = self;
        let prefix = crate_path::prefix();
        let job = match job {
            Job::Twin(twin) => quote!(fn #twin),
            Job::Quote(quote) => quote!(#quote),
        };
        tokens.extend(quote!([#prefix] #call_site #output #answers #body #job));
    }
}

/// This also sets the path of Terrane.
impl Parse for State {
    fn parse(input: ParseStream) -> syn::Result<Self> {
        crate_path::take_prefix(input.parse::<Group>()?.stream())?;
        Ok(Self {
            call_site: input.parse()?,
            output: input.parse()?,
            answers: input.parse()?,
            body: input.parse()?,
            job: match input.parse::<Option<Token![fn]>>()? {
                Some(_) => Job::Twin(input.parse()?),
                None => Job::Quote(input.parse()?),
            },
        })
    }
}

/// Applies the `cfg`s in an item's signatures and on its members. If rustc must be asked first, it gives that question.
///
/// `attribute` writes the macro's own attribute again.
pub fn configure_item(item: &mut Item, attribute: impl FnOnce() -> TokenStream) -> Option<TokenStream> {
    let attrs = match item {
        Item::Fn(syn::ItemFn { attrs, .. })
        | Item::Impl(syn::ItemImpl { attrs, .. })
        | Item::Trait(syn::ItemTrait { attrs, .. }) => attrs,
        _ => return None,
    };
    let known = take_cfg_answers(attrs);
    if !preprocess::need::is_needed_outside_bodies(item) {
        return None;
    }
    let mut configured = item.clone();
    let open = cfg::configure_item(&mut configured, &known);
    if open.is_empty() {
        *item = configured;
        return None;
    }
    let attribute = attribute();
    let answers = known.iter().map(|(key, holds)| cfg_answer(key, *holds));
    let questions = cfg_questions(&open);
    Some(quote!(#attribute #(#[#answers])* #questions #item))
}

/// rustc applies all of an item's `cfg_attr`s before it runs the first of its macros.
fn cfg_questions(predicates: &[TokenStream]) -> TokenStream {
    let mut questions = TokenStream::new();
    for predicate in predicates {
        let key = tokens::key(predicate.clone());
        let no = cfg_answer(&key, false);
        let yes = cfg_answer(&key, true);
        questions.extend(quote!(#[#no] #[cfg_attr(#predicate, #yes)]));
    }
    questions
}

fn cfg_answer(key: &str, holds: bool) -> TokenStream {
    let name = syn::Ident::new(CFG_ANSWER, Span::call_site());
    quote!(#name(#key #holds))
}

/// Removes the answers from an item's attributes. Of two for one predicate, the later counts.
fn take_cfg_answers(attrs: &mut Vec<Attribute>) -> HashMap<String, bool> {
    let parse = |input: ParseStream| Ok((input.parse::<LitStr>()?.value(), input.parse::<LitBool>()?.value));
    let answers = attrs.extract_if(.., |attr| attr.path().is_ident(CFG_ANSWER));
    answers.filter_map(|attr| attr.parse_args_with(parse).ok()).collect()
}
