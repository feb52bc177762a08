//! Matches a call against one rule, by backtracking.
//!
//! rustc follows all ways through a matcher at once, and refuses a call for which two of them would go on. So a call
//! that it accepts has one way, and any search finds the same.

use std::collections::HashMap;

use proc_macro2::TokenTree;

use super::fragment::{self, Kind};
use super::rules::{Part, Repetition, Token};
use super::{Budget, Failure, token};
use crate::common::tokens::trees;

/// A variable, and the round of each repetition around it, outermost first.
pub type Place = (String, Vec<usize>);

pub enum Capture {
    Fragment(Kind, Vec<TokenTree>),
    /// The variable is in a further repetition, which has so many rounds.
    Rounds(usize),
}

pub struct Match {
    pub captures: HashMap<Place, Capture>,
    /// The kind for which a fragment of rustc's making was taken, if one was.
    pub guessed_kind: Option<Kind>,
}

pub fn match_all(parts: &[Part], input: &[TokenTree], budget: &mut Budget) -> Result<Option<Match>, Failure> {
    let mut search = Search { captures: Vec::new(), budget };
    if !search.whole(parts, input, &[])? {
        return Ok(None);
    }
    let guessed_kind = search.captures.iter().find_map(|(_, capture)| match capture {
        Capture::Fragment(kind, trees) if fragment::is_guess(*kind, trees) => Some(*kind),
        _ => None,
    });
    Ok(Some(Match { captures: search.captures.into_iter().collect(), guessed_kind }))
}

struct Search<'a> {
    /// Those of the way that is being tried.
    captures: Vec<(Place, Capture)>,
    budget: &'a mut Budget,
}

/// Matches what follows some parts, given the input that they leave.
type Continuation<'a> = &'a dyn Fn(&mut Search, &[TokenTree]) -> Result<bool, Failure>;

impl Search<'_> {
    fn whole(&mut self, parts: &[Part], input: &[TokenTree], rounds: &[usize]) -> Result<bool, Failure> {
        self.sequence(parts, input, rounds, &|_, rest| Ok(rest.is_empty()))
    }

    fn sequence(
        &mut self,
        parts: &[Part],
        mut input: &[TokenTree],
        rounds: &[usize],
        then: Continuation,
    ) -> Result<bool, Failure> {
        for (index, part) in parts.iter().enumerate() {
            self.budget.spend(1)?;
            let rest = match (part, input) {
                (Part::Token(expected), _) => after_token(expected, input),
                (Part::Group { delimiter, parts, .. }, [TokenTree::Group(group), rest @ ..]) => {
                    let matches = group.delimiter() == *delimiter
                        && self.whole(parts, &trees(group.stream()), rounds)?;
                    matches.then_some(rest)
                }
                (Part::Group { .. } | Part::Variable { .. }, _) => None,
                (Part::Fragment { name, kind }, _) => self.fragment(name, *kind, input, rounds)?,
                (Part::Repetition(repetition), _) => {
                    let later = &parts[index + 1..];
                    let go_on: Continuation = &|search, rest| search.sequence(later, rest, rounds, then);
                    return self.repetition(repetition, 0, input, rounds, go_on);
                }
            };
            let Some(rest) = rest else { return Ok(false) };
            input = rest;
        }
        then(self, input)
    }

    /// Captures a fragment, and gives the input after it.
    fn fragment<'t>(
        &mut self,
        name: &str,
        kind: Kind,
        input: &'t [TokenTree],
        rounds: &[usize],
    ) -> Result<Option<&'t [TokenTree]>, Failure> {
        let Some(length) = fragment::length(kind, input)? else { return Ok(None) };
        let (taken, rest) = input.split_at(length);
        self.budget.spend(length)?;
        self.captures
            .push(((name.to_owned(), rounds.to_vec()), Capture::Fragment(kind, token::detached(taken))));
        Ok(Some(rest))
    }

    /// Matches the rounds after the first `done`, and then what follows.
    fn repetition(
        &mut self,
        repetition: &Repetition,
        done: usize,
        input: &[TokenTree],
        rounds: &[usize],
        then: Continuation,
    ) -> Result<bool, Failure> {
        let captured = self.captures.len();
        let next_round = match &repetition.separator {
            _ if repetition.operator == '?' && done == 1 => None,
            Some(separator) if done > 0 => after_token(separator, input),
            _ => Some(input),
        };
        if let Some(start) = next_round {
            let go_on: Continuation = &|search, rest| {
                let has_advanced = rest.len() < input.len();
                Ok(has_advanced && search.repetition(repetition, done + 1, rest, rounds, then)?)
            };
            if self.sequence(&repetition.parts, start, &[rounds, &[done]].concat(), go_on)? {
                return Ok(true);
            }
            self.captures.truncate(captured);
        }
        if repetition.operator == '+' && done == 0 {
            return Ok(false);
        }
        for name in &repetition.names {
            self.captures.push(((name.clone(), rounds.to_vec()), Capture::Rounds(done)));
        }
        then(self, input)
    }
}

fn after_token<'t>(expected: &Token, input: &'t [TokenTree]) -> Option<&'t [TokenTree]> {
    let first = token::first(input);
    (token::text(first) == expected.text).then(|| &input[first.len()..])
}
