//! Writes a rule's template, with the captured fragments in the places of its variables.

use std::collections::HashMap;

use proc_macro2::{Span, TokenStream, TokenTree};

use super::fragment::{self, Kind};
use super::matcher::{Capture, Place};
use super::rules::{Part, Repetition, Token};
use super::{Budget, Call, Failure, marks};
use crate::common::{names, tokens};

pub fn transcribe(
    template: &[Part],
    captures: &HashMap<Place, Capture>,
    call: &Call,
    budget: &mut Budget,
) -> Result<TokenStream, Failure> {
    Transcriber { captures, call, budget, rounds: Vec::new() }.stream(template)
}

struct Transcriber<'a> {
    captures: &'a HashMap<Place, Capture>,
    call: &'a Call,
    budget: &'a mut Budget,
    /// The round of each open repetition, outermost first.
    rounds: Vec<usize>,
}

impl<'a> Transcriber<'a> {
    fn stream(&mut self, parts: &[Part]) -> Result<TokenStream, Failure> {
        let mut output = Vec::new();
        self.parts(parts, &mut output)?;
        self.budget.spend(output.len())?;
        Ok(output.into_iter().collect())
    }

    fn parts(&mut self, parts: &[Part], output: &mut Vec<TokenTree>) -> Result<(), Failure> {
        for part in parts {
            match part {
                Part::Token(token) => self.token(token, output),
                Part::Group { delimiter, span, parts } => {
                    output.push(tokens::group(*delimiter, self.stream(parts)?, self.moved(*span)));
                }
                Part::Variable { name, written } => match self.capture(name) {
                    Some(Capture::Fragment(kind, trees)) => self.fragment(*kind, trees, output),
                    Some(Capture::Rounds(_)) => {
                        return Err(Failure::Invalid("a variable is still repeating"));
                    }
                    None => written.iter().for_each(|token| self.token(token, output)),
                },
                Part::Repetition(repetition) => self.repetition(repetition, output)?,
                Part::Fragment { .. } => unreachable!("only a matcher has these"),
            }
        }
        Ok(())
    }

    fn token(&self, token: &Token, output: &mut Vec<TokenTree>) {
        output.extend(token.trees.iter().map(|tree| self.moved_tree(tree)));
        if token.takes_mark
            && let Some(last) = output.last_mut()
        {
            *last = marks::add(last, self.call.mark);
        }
    }

    fn fragment(&self, kind: Kind, trees: &[TokenTree], output: &mut Vec<TokenTree>) {
        match kind {
            Kind::Tt | Kind::Lifetime => output.extend_from_slice(trees),
            // To the host, `$name[i]` is the macro's code.
            Kind::Ident => output.extend(trees.iter().map(|tree| self.moved_tree(tree))),
            _ => output.push(fragment::tagged(kind, trees, names::generated(self.call.location))),
        }
    }

    fn repetition(&mut self, repetition: &Repetition, output: &mut Vec<TokenTree>) -> Result<(), Failure> {
        let mut counts = repetition.names.iter().filter_map(|name| match self.capture(name) {
            Some(Capture::Rounds(count)) => Some(*count),
            _ => None,
        });
        let Some(count) = counts.next().filter(|first| counts.all(|count| count == *first)) else {
            return Err(Failure::Invalid("the variables of a repetition do not repeat alike"));
        };
        for round in 0..count {
            if let Some(separator) = repetition.separator.as_ref().filter(|_| round > 0) {
                self.token(separator, output);
            }
            self.rounds.push(round);
            self.parts(&repetition.parts, output)?;
            self.rounds.pop();
        }
        Ok(())
    }

    /// What a variable holds in the current rounds. It may have been captured outside the innermost repetitions.
    fn capture(&self, name: &str) -> Option<&'a Capture> {
        let mut found = None;
        for depth in 0..=self.rounds.len() {
            found = self.captures.get(&(name.to_owned(), self.rounds[..depth].to_vec()));
            if !matches!(found, Some(Capture::Rounds(_))) {
                break;
            }
        }
        found
    }

    fn moved(&self, span: Span) -> Span {
        span.located_at(self.call.location)
    }

    fn moved_tree(&self, tree: &TokenTree) -> TokenTree {
        let mut tree = tree.clone();
        tree.set_span(self.moved(tree.span()));
        tree
    }
}
