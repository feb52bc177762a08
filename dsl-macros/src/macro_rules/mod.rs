//! An interpreter of `macro_rules!`.
//!
//! A proc macro cannot have rustc expand a macro. It could have rustc match one call at a time, by a callback, but
//! each would take a level of the crate's recursion limit, and one round of a hash function has more calls than that.
//!
//! rustc expands the same calls in the original, and reports what is wrong with them. So this need agree with rustc
//! only on the calls that rustc accepts.

pub mod fragment;
pub mod marks;
mod matcher;
mod rules;
mod token;
mod transcribe;

use proc_macro2::{Span, TokenStream, TokenTree};

use crate::common::tokens::trees;
use matcher::Match;
use rules::Rule;

/// How many steps the macros of one function may take to match and write their tokens.
const MOST_STEPS: usize = 2_000_000;

/// Why a call has no expansion.
pub enum Failure {
    /// rustc refuses the call too, for this cause.
    Invalid(&'static str),
    /// Only kernels refuse it.
    Refused(&'static str),
}

/// The steps that the macros of one function have taken.
#[derive(Default)]
pub struct Budget(usize);

impl Budget {
    fn spend(&mut self, steps: usize) -> Result<(), Failure> {
        self.0 += steps;
        if self.0 > MOST_STEPS {
            return Err(Failure::Refused(
                "this macro writes too much code for a kernel: check that its recursion ends, or use a loop",
            ));
        }
        Ok(())
    }
}

/// One call of a macro.
pub struct Call {
    pub arguments: TokenStream,
    /// Where the macro's own tokens are to be, which is where the host's panics in them point.
    pub location: Span,
    /// The mark for the macro's own tokens.
    pub mark: usize,
}

pub struct MacroRules {
    rules: Vec<Rule>,
}

impl MacroRules {
    /// `tokens` are what stands between the definition's braces.
    pub fn parse(tokens: TokenStream, edition: u32) -> Result<Self, Failure> {
        let rules =
            rules::parse(tokens, edition).ok_or(Failure::Invalid("the macro's rules are malformed"))?;
        Ok(Self { rules })
    }

    /// The call's expansion. The calls within it are left as they are.
    pub fn expand(&self, call: &Call, budget: &mut Budget) -> Result<TokenStream, Failure> {
        let input = trees(call.arguments.clone());
        let Some((index, found)) = first_match(&self.rules, &input, budget)? else {
            return Err(Failure::Invalid("no rule of the macro matches this call"));
        };
        if found.guessed_kind.is_some() {
            self.check_guess(index, &found, &input, budget)?;
        }
        let expansion = transcribe::transcribe(&self.rules[index].template, &found.captures, call, budget)?;
        Ok(fragment::lower(expansion))
    }

    /// Refuses a call whose rule depends on the kind of a fragment that rustc made, as a proc macro is not told that.
    fn check_guess(
        &self,
        index: usize,
        found: &Match,
        input: &[TokenTree],
        budget: &mut Budget,
    ) -> Result<(), Failure> {
        // Once it has passed through a proc macro, rustc may also see the fragment as plain tokens.
        let flat = trees(fragment::flatten_untagged(input.iter().cloned().collect()));
        let earlier = first_match(&self.rules[..index], &flat, budget);
        let later = first_match(&self.rules[index + 1..], input, budget);
        let later_kind = later.ok().flatten().and_then(|(_, other)| other.guessed_kind);
        if matches!(earlier, Ok(Some(_))) || later_kind.is_some_and(|kind| Some(kind) != found.guessed_kind) {
            return Err(Failure::Refused(
                "several rules of this macro could take a fragment from the macro that wrote the function: have \
                 that one capture it as `tt` or `ident`",
            ));
        }
        Ok(())
    }
}

fn first_match(
    rules: &[Rule],
    input: &[TokenTree],
    budget: &mut Budget,
) -> Result<Option<(usize, Match)>, Failure> {
    for (index, rule) in rules.iter().enumerate() {
        if let Some(found) = matcher::match_all(&rule.matcher, input, budget)? {
            return Ok(Some((index, found)));
        }
    }
    Ok(None)
}
