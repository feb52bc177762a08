//! How much of a macro's input a fragment takes.
//!
//! As in rustc, the first token alone decides whether a fragment starts there. If it does and cannot be parsed, the
//! call is wrong, and no later rule is tried.

use proc_macro2::{Delimiter, TokenStream, TokenTree};
use syn::parse::{ParseStream, Parser};
use syn::{Expr, Pat, Token};

use super::{Kind, is_untagged, lower, untag};
use crate::common::tokens::{self, is_keyword, is_punct};
use crate::macro_rules::{Failure, token};

const PATH_STARTS: &[&str] = &["self", "Self", "super", "crate", "$crate", "::", "<", "<<"];

#[rustfmt::skip]
const EXPRESSION_STARTS: &[&str] = &[
    "async", "break", "continue", "false", "for", "if", "loop", "match", "move", "return", "static", "true", "unsafe",
    "while", "!", "-", "*", "|", "||", "&", "&&", "..", "..=", "#",
];

const TYPE_STARTS: &[&str] = &["_", "dyn", "extern", "fn", "for", "impl", "unsafe", "!", "*", "&", "&&", "?"];

const PATTERN_STARTS: &[&str] = &["&", "&&", "-", "..", "..="];

/// How many trees a fragment of this kind takes from `input`, if one starts there.
pub fn length(kind: Kind, input: &[TokenTree]) -> Result<Option<usize>, Failure> {
    let Some(first) = input.first() else { return Ok(None) };
    if is_untagged(first) {
        let is_transparent = matches!(kind, Kind::Ident | Kind::Lifetime);
        return Ok(if is_transparent { None } else { parsed_length(kind, input) });
    }
    let starts = match untag(first) {
        Some((held, contents)) => starts_with_fragment(kind, held, contents),
        None => starts_with_token(kind, token::first(input)),
    };
    if !starts {
        return Ok(None);
    }
    parsed_length(kind, input).map(Some).ok_or(Failure::Invalid("an argument of the macro cannot be parsed"))
}

fn starts_with_fragment(kind: Kind, held: Kind, contents: TokenStream) -> bool {
    let is_value = matches!(held, Kind::Expr | Kind::Expr2021 | Kind::Literal);
    match kind {
        Kind::Item | Kind::Stmt | Kind::Tt | Kind::Vis => true,
        Kind::Ident | Kind::Lifetime => false,
        Kind::Block => is_value || matches!(held, Kind::Block | Kind::Stmt),
        Kind::Expr | Kind::Expr2021 => is_value || matches!(held, Kind::Block | Kind::Path),
        Kind::Literal => is_value && syn::parse2::<syn::Lit>(lower(contents)).is_ok(),
        Kind::Meta | Kind::Path => !matches!(held, Kind::Block | Kind::Item | Kind::Vis),
        Kind::Pat | Kind::PatParam => !matches!(held, Kind::Block | Kind::Item | Kind::Stmt | Kind::Vis),
        Kind::Ty => matches!(held, Kind::Path | Kind::Ty),
    }
}

fn starts_with_token(kind: Kind, first: &[TokenTree]) -> bool {
    let text = token::text(first);
    let text = text.as_str();
    let is_word = matches!(first, [TokenTree::Ident(_)]);
    let is_literal = matches!(first, [TokenTree::Literal(_)]);
    let is_lifetime = is_punct(&first[0], '\'');
    let is_group = matches!(first, [TokenTree::Group(_)]);
    let is_block = tokens::is_group(&first[0], Delimiter::Brace);
    let starts_path = (is_word && !is_keyword(text)) || PATH_STARTS.contains(&text);
    let starts_expression =
        starts_path || is_literal || is_lifetime || is_group || EXPRESSION_STARTS.contains(&text);
    let starts_type = starts_path || is_lifetime || (is_group && !is_block) || TYPE_STARTS.contains(&text);
    let starts_pattern =
        starts_path || is_word || is_literal || (is_group && !is_block) || PATTERN_STARTS.contains(&text);
    match kind {
        Kind::Item | Kind::Stmt | Kind::Tt => true,
        Kind::Block => is_block,
        Kind::Expr => starts_expression || matches!(text, "_" | "const"),
        Kind::Expr2021 => starts_expression,
        Kind::Ident => is_word && text != "_",
        Kind::Lifetime => is_lifetime,
        Kind::Literal => is_literal || matches!(text, "-" | "true" | "false"),
        Kind::Meta | Kind::Path => is_word || text == "::",
        Kind::Pat => starts_pattern || text == "|",
        Kind::PatParam => starts_pattern,
        Kind::Ty => starts_type,
        Kind::Vis => is_word || starts_type || text == ",",
    }
}

fn parsed_length(kind: Kind, input: &[TokenTree]) -> Option<usize> {
    match (kind, untag(&input[0])) {
        (Kind::Ident | Kind::Lifetime | Kind::Tt, _) => return Some(token::first(input).len()),
        (Kind::Stmt, Some((Kind::Item | Kind::Stmt, _))) | (Kind::Vis, Some((Kind::Vis, _))) => {
            return Some(1);
        }
        (Kind::Vis, Some(_)) => return Some(0),
        _ => {}
    }
    // Most fragments end at the next separator. Parsing no further than that keeps a long list from taking quadratic time.
    let mut window = Vec::new();
    for (index, tree) in input.iter().enumerate() {
        window.push(lowered_tree(tree));
        let may_end = index + 1 == input.len() || is_punct(tree, ',') || is_punct(tree, ';');
        if may_end && let Ok(left) = trees_left_by(kind, window.iter().cloned().collect()) {
            return window.len().checked_sub(left);
        }
    }
    None
}

/// One tree for one, so that the trees can be counted.
fn lowered_tree(tree: &TokenTree) -> TokenTree {
    let TokenTree::Group(group) = tree else { return tree.clone() };
    let is_tagged = untag(tree).is_some();
    tokens::refilled(group, lower(if is_tagged { tree.clone().into() } else { group.stream() }))
}

fn trees_left_by(kind: Kind, window: TokenStream) -> syn::Result<usize> {
    let parser = |input: ParseStream| {
        skip(kind, input)?;
        Ok(input.parse::<TokenStream>()?.into_iter().count())
    };
    parser.parse2(window)
}

fn skip(kind: Kind, input: ParseStream) -> syn::Result<()> {
    match kind {
        Kind::Block => input.parse::<syn::Block>().map(drop),
        Kind::Expr | Kind::Expr2021 => input.parse::<Expr>().map(drop),
        Kind::Item => input.parse::<syn::Item>().map(drop),
        Kind::Literal => skip_literal(input),
        Kind::Meta => input.parse::<syn::Meta>().map(drop),
        Kind::Pat => Pat::parse_multi_with_leading_vert(input).map(drop),
        Kind::PatParam => Pat::parse_single(input).map(drop),
        Kind::Path => input.parse::<syn::Path>().map(drop),
        Kind::Stmt => skip_statement(input),
        Kind::Ty => input.parse::<syn::Type>().map(drop),
        Kind::Vis => input.parse::<syn::Visibility>().map(drop),
        Kind::Ident | Kind::Lifetime | Kind::Tt => unreachable!("these are one token"),
    }
}

fn skip_literal(input: ParseStream) -> syn::Result<()> {
    input.parse::<Option<Token![-]>>()?;
    input.parse::<syn::Lit>().map(drop)
}

/// A statement, without the semicolon that would end it. An item's is part of the item.
fn skip_statement(input: ParseStream) -> syn::Result<()> {
    if input.peek(Token![;]) {
        return input.parse::<Token![;]>().map(drop);
    }
    let is_item = match input.fork().parse() {
        Ok(syn::Item::Macro(call)) => call.ident.is_some(),
        parsed => parsed.is_ok(),
    };
    if is_item {
        return skip(Kind::Item, input);
    }
    input.call(syn::Attribute::parse_outer)?;
    if input.parse::<Option<Token![let]>>()?.is_none() {
        return Expr::parse_with_earlier_boundary_rule(input).map(drop);
    }
    skip(Kind::PatParam, input)?;
    if input.parse::<Option<Token![:]>>()?.is_some() {
        skip(Kind::Ty, input)?;
    }
    if input.parse::<Option<Token![=]>>()?.is_some() {
        skip(Kind::Expr, input)?;
    }
    if input.parse::<Option<Token![else]>>()?.is_some() {
        skip(Kind::Block, input)?;
    }
    Ok(())
}
