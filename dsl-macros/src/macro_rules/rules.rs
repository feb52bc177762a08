//! The rules of a macro: a matcher and a template for each.

use proc_macro2::{Delimiter, Ident, Span, TokenStream, TokenTree};

use super::fragment::Kind;
use super::{marks, token};
use crate::common::tokens::{self, is_group, is_punct, trees};

pub struct Rule {
    pub matcher: Vec<Part>,
    pub template: Vec<Part>,
}

/// A part of a matcher or of a template.
pub enum Part {
    Token(Token),
    Group {
        delimiter: Delimiter,
        span: Span,
        parts: Vec<Part>,
    },
    /// `$name:kind` in a matcher.
    Fragment {
        name: String,
        kind: Kind,
    },
    /// `$name` in a template. It stays as it is `written` if the matcher has no such name.
    Variable {
        name: String,
        written: [Token; 2],
    },
    Repetition(Repetition),
}

pub struct Token {
    pub trees: Vec<TokenTree>,
    pub text: String,
    /// Whether its last tree gets the expansion's mark.
    pub takes_mark: bool,
}

/// `$(parts) separator operator`.
pub struct Repetition {
    pub parts: Vec<Part>,
    pub separator: Option<Token>,
    /// `*`, `+` or `?`.
    pub operator: char,
    /// The variables in `parts`, at any depth.
    pub names: Vec<String>,
}

#[derive(Clone, Copy)]
enum Side {
    Matcher { edition: u32 },
    Template,
}

pub fn parse(definition: TokenStream, edition: u32) -> Option<Vec<Rule>> {
    let trees = trees(definition);
    let mut rules = Vec::new();
    for rule in trees.split(|tree| is_punct(tree, ';')).filter(|rule| !rule.is_empty()) {
        let [TokenTree::Group(matcher), _, _, TokenTree::Group(template)] = rule else { return None };
        rules.push(Rule {
            matcher: parts(matcher.stream(), Side::Matcher { edition })?,
            template: parts(template.stream(), Side::Template)?,
        });
    }
    Some(rules)
}

fn parts(tokens: TokenStream, side: Side) -> Option<Vec<Part>> {
    let trees = trees(tokens);
    let mut rest = &trees[..];
    let mut parts = Vec::new();
    while !rest.is_empty() {
        parts.push(take_part(&mut rest, side)?);
    }
    Some(parts)
}

fn take_part(input: &mut &[TokenTree], side: Side) -> Option<Part> {
    match *input {
        [TokenTree::Group(group), rest @ ..] => {
            *input = rest;
            let parts = parts(group.stream(), side)?;
            Some(Part::Group { delimiter: group.delimiter(), span: group.span(), parts })
        }
        [dollar, tree @ TokenTree::Group(group), rest @ ..]
            if is_punct(dollar, '$') && is_group(tree, Delimiter::Parenthesis) =>
        {
            *input = rest;
            take_repetition(parts(group.stream(), side)?, input)
        }
        // A macro of another crate comes with its `$crate` as one token, so this one is of the current crate.
        [dollar, TokenTree::Ident(name), rest @ ..] if is_punct(dollar, '$') && name == "crate" => {
            *input = rest;
            Some(Part::Token(take_token(&mut &[name.clone().into()][..])))
        }
        [dollar, TokenTree::Ident(name), rest @ ..] if is_punct(dollar, '$') => {
            let name = variable_name(name);
            let Side::Matcher { edition } = side else {
                return Some(Part::Variable { name, written: [take_token(input), take_token(input)] });
            };
            let [_colon, kind, rest @ ..] = rest else { return None };
            *input = rest;
            Some(Part::Fragment { name, kind: Kind::named(marks::split(&kind.to_string()).0, edition)? })
        }
        _ => Some(Part::Token(take_token(input))),
    }
}

fn take_token(input: &mut &[TokenTree]) -> Token {
    let (trees, rest) = input.split_at(token::first(input).len());
    *input = rest;
    Token {
        trees: token::detached(trees),
        text: token::text(trees),
        takes_mark: trees.last().is_some_and(|last| marks::takes_mark(last, rest.first())),
    }
}

/// Takes the separator and the operator that follow `$(parts)`.
fn take_repetition(parts: Vec<Part>, input: &mut &[TokenTree]) -> Option<Part> {
    let is_operator = |token: &Token| matches!(token.text.as_str(), "*" | "+" | "?");
    let mut separator = None;
    let mut operator = take_token(input);
    if !is_operator(&operator) {
        separator = Some(operator);
        operator = take_token(input);
    }
    let operator = operator.text.chars().next().filter(|_| is_operator(&operator))?;
    let mut names = Vec::new();
    add_names(&parts, &mut names);
    Some(Part::Repetition(Repetition { parts, separator, operator, names }))
}

fn add_names(parts: &[Part], names: &mut Vec<String>) {
    for part in parts {
        match part {
            Part::Token(_) => {}
            Part::Group { parts, .. } => add_names(parts, names),
            Part::Fragment { name, .. } | Part::Variable { name, .. } => names.push(name.clone()),
            Part::Repetition(repetition) => names.extend(repetition.names.iter().cloned()),
        }
    }
}

/// A macro's variables are hygienic too, so the name has its marks and rustc's.
fn variable_name(name: &Ident) -> String {
    format!("{name}{}", tokens::context(name.span()).unwrap_or_default())
}
