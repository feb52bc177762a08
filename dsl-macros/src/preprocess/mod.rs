//! Does to device code what rustc does before it checks types: evaluates `#[cfg]`, and expands `macro_rules!`.
//!
//! The result is plain Rust, so no later stage knows of either. Only rustc knows whether a predicate holds, and what
//! macro a path means. So preprocessing may end with a [`Question`], and starts again once `expand/` has the answer.

pub mod answers;
mod calls;
pub mod cfg;
mod host_code;
mod known_calls;
pub mod need;
mod patterns;
mod ribs;
mod statements;
mod walk;

use std::collections::{HashMap, HashSet};
use std::rc::Rc;

use proc_macro2::TokenStream;
use syn::visit_mut::VisitMut;
use syn::{Block, Pat, parse_quote_spanned};

use crate::common::names;
use crate::macro_rules::{Budget, MacroRules};
use answers::Answers;
use cfg::Conditions;
use ribs::Ribs;

pub enum Question {
    /// Which of these predicates hold?
    Cfg(Vec<TokenStream>),
    /// What is the definition of this macro?
    Macro(syn::Path),
}

pub enum Outcome {
    Ready(Block),
    Open(Question),
}

/// Preprocesses the body of a function with these parameters.
pub fn body(written: &Block, params: Vec<Pat>, answers: &Answers) -> syn::Result<Outcome> {
    let mut preprocessor = Preprocessor {
        answers,
        conditions: Conditions::new(&answers.predicates),
        ribs: Ribs::default(),
        budget: Budget::default(),
        parsed_macros: HashMap::new(),
        checked_paths: HashSet::new(),
        depth: 0,
        has_expanded: false,
        checks: TokenStream::new(),
        stop: None,
    };
    for mut param in params {
        preprocessor.declare(&mut param, false);
    }
    let mut block = written.clone();
    preprocessor.visit_block_mut(&mut block);

    // Whatever stopped the walk may be due to code that is yet to be kept or dropped.
    if !preprocessor.conditions.open.is_empty() {
        return Ok(Outcome::Open(Question::Cfg(preprocessor.conditions.open)));
    }
    match preprocessor.stop {
        Some(Stop::Unknown(path)) => Ok(Outcome::Open(Question::Macro(path))),
        Some(Stop::Refused(error)) => Err(error),
        Some(Stop::Invalid(error)) => Ok(Outcome::Ready(failing_body(&error))),
        None if preprocessor.has_expanded || preprocessor.conditions.has_changed => Ok(Outcome::Ready(block)),
        None => Ok(Outcome::Ready(written.clone())),
    }
}

struct Preprocessor<'a> {
    answers: &'a Answers,
    conditions: Conditions<'a>,
    ribs: Ribs,
    budget: Budget,
    /// The marked macros that have been called, by their identities.
    parsed_macros: HashMap<String, Rc<MacroRules>>,
    /// The paths that have been checked to mean another crate's macro.
    checked_paths: HashSet<String>,
    /// How many expansions the walk is in.
    depth: usize,
    has_expanded: bool,
    /// Statements for before the current one, which have rustc check what was assumed of it.
    checks: TokenStream,
    stop: Option<Stop>,
}

/// Why no more macros are expanded.
enum Stop {
    Unknown(syn::Path),
    /// rustc reports the same mistake in the original.
    Invalid(syn::Error),
    Refused(syn::Error),
}

impl Preprocessor<'_> {
    /// Gives the result's value, or else stops.
    fn record<T>(&mut self, result: Result<T, Stop>) -> Option<T> {
        result.map_err(|stop| self.stop.get_or_insert(stop)).ok()
    }
}

/// A body that fails only once it is compiled to machine code, so that rustc's own error is the only one.
fn failing_body(error: &syn::Error) -> Block {
    let message = format!("kernels cannot expand this macro: {error}");
    parse_quote_spanned!(names::generated(error.span())=> {
        const { ::core::panic!("{}", #message) as () };
        ::core::unreachable!()
    })
}
