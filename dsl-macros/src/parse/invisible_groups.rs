//! The invisible parentheses that `macro_rules!` puts around a fragment.
//!
//! rustc ignores those that come back from a proc macro, which would turn `2 * $sum` into `2 * a + b`, in
//! the user's own function too. So before anything is parsed, each fragment is written so that it needs none.

use proc_macro2::{Delimiter, Group, Spacing, TokenStream, TokenTree};
use quote::{ToTokens, quote};
use syn::parse::Parser;
use syn::{Expr, Pat, Stmt};

use crate::common::known_macros::KnownMacro;
use crate::common::names;
use crate::common::tokens::{self, is_group, is_punct, is_word};

pub fn make_visible(tokens: impl Into<TokenStream>) -> TokenStream {
    let tokens = tokens.into();
    rewrite(&tokens, Place::Block).unwrap_or(tokens)
}

/// Where tokens stand.
#[derive(Clone, Copy, PartialEq)]
enum Place {
    /// Directly between braces, where they may be statements.
    Block,
    /// Among the arguments of a macro that may have any syntax, at any depth.
    Arguments,
    Other,
}

/// A group, and the tokens around it.
struct Surroundings<'a> {
    place: Place,
    before: &'a [TokenTree],
    next: Option<&'a TokenTree>,
}

/// The new tokens, if any differ.
fn rewrite(tokens: &TokenStream, place: Place) -> Option<TokenStream> {
    let mut rewritten = Vec::new();
    let mut has_changed = false;
    let mut trees = tokens.clone().into_iter().peekable();
    while let Some(tree) = trees.next() {
        if let TokenTree::Group(group) = &tree
            && let Some(replacement) =
                rewrite_group(group, &Surroundings { place, before: &rewritten, next: trees.peek() })
        {
            rewritten.extend(replacement);
            has_changed = true;
        } else {
            rewritten.push(tree);
        }
    }
    has_changed.then(|| rewritten.into_iter().collect())
}

/// What takes the place of a group, if it changes.
fn rewrite_group(group: &Group, around: &Surroundings) -> Option<TokenStream> {
    let is_arguments = around.place == Place::Arguments
        || tokens::macro_before(around.before)
            .is_some_and(|name| name != "macro_rules" && KnownMacro::named(&name).is_none());
    let place = match group.delimiter() {
        _ if is_arguments => Place::Arguments,
        Delimiter::Brace => Place::Block,
        _ => Place::Other,
    };
    let contents = rewrite(&group.stream(), place);
    if group.delimiter() == Delimiter::None
        && let Some(visible) =
            visible_fragment(group, contents.clone().unwrap_or_else(|| group.stream()), around)
    {
        return Some(visible);
    }
    Some(tokens::refilled(group, contents?).into())
}

/// What takes the place of the invisible `group`, if its bare `contents` would mean something else.
fn visible_fragment(group: &Group, contents: TokenStream, around: &Surroundings) -> Option<TokenStream> {
    // syn does not expect a group before a label's colon.
    if syn::parse2::<syn::Lifetime>(contents.clone()).is_ok() {
        return Some(contents);
    }
    if around.place == Place::Block && is_open_statement(&contents, around) {
        return Some(ended_statement(contents, around.next));
    }
    if around.place != Place::Arguments
        && let Some(block) = with_own_braces(&contents)
    {
        return Some(tokens::refilled(group, block).into());
    }
    if needs_parentheses(&contents, around) {
        // The span is the macro's own, so that no lint calls them needless.
        return Some(tokens::group(Delimiter::Parenthesis, contents, names::generated(group.span())).into());
    }
    if is_value_path(around) { with_turbofish(&contents) } else { None }
}

/// A fragment that is a block, with the macro's own span on its braces, so that no lint calls them needless.
pub fn with_own_braces(fragment: &TokenStream) -> Option<TokenStream> {
    let [TokenTree::Group(block)] = &tokens::trees(fragment.clone())[..] else { return None };
    let braces = tokens::group(Delimiter::Brace, block.stream(), names::generated(block.span()));
    (block.delimiter() == Delimiter::Brace).then(|| braces.into())
}

/// Whether a fragment is a statement that only its invisible group ends.
fn is_open_statement(fragment: &TokenStream, around: &Surroundings) -> bool {
    if is_let(fragment) {
        return true;
    }
    let starts_statement =
        around.before.last().is_none_or(|last| is_punct(last, ';') || is_group(last, Delimiter::Brace));
    let next_starts_statement = around.next.is_some_and(|next| match next {
        TokenTree::Ident(_) => !is_word(next, &["as", "if"]),
        _ => is_group(next, Delimiter::None),
    });
    starts_statement && next_starts_statement && needs_semicolon(fragment)
}

/// A `stmt` fragment that stands before `next`, with a semicolon if it needs one.
pub fn ended_statement(statement: TokenStream, next: Option<&TokenTree>) -> TokenStream {
    let is_open = match next {
        Some(next) => !is_punct(next, ';') && needs_semicolon(&statement),
        None => is_let(&statement) && needs_semicolon(&statement),
    };
    if is_open { quote!(#statement;) } else { statement }
}

fn is_let(fragment: &TokenStream) -> bool {
    let is_attribute = |tree: &TokenTree| is_punct(tree, '#') || is_group(tree, Delimiter::Bracket);
    fragment
        .clone()
        .into_iter()
        .find(|tree| !is_attribute(tree))
        .is_some_and(|first| is_word(&first, &["let"]))
}

fn needs_semicolon(statement: &TokenStream) -> bool {
    syn::parse2::<Stmt>(statement.clone()).is_err() && syn::parse2::<Stmt>(quote!(#statement;)).is_ok()
}

fn needs_parentheses(fragment: &TokenStream, around: &Surroundings) -> bool {
    let next = around.next;
    match syn::parse2(fragment.clone()) {
        Ok(Expr::Binary(_) | Expr::Cast(_) | Expr::Closure(_) | Expr::Range(_)) => true,
        // Only what follows binds more tightly. Elsewhere these may be patterns or types.
        Ok(Expr::Unary(_) | Expr::Reference(_) | Expr::RawAddr(_)) => next.is_some_and(is_postfix_operator),
        // A call of a field would become a method call.
        Ok(Expr::Field(_)) => next.is_some_and(|next| is_group(next, Delimiter::Parenthesis)),
        // At the start of a statement these would end it, and the others would take the operator in.
        Ok(Expr::If(_) | Expr::Match(_) | Expr::Unsafe(_) | Expr::Break(_) | Expr::Return(_)) => {
            next.is_some_and(is_binary_operator)
        }
        // A condition would end at its brace.
        Ok(Expr::Struct(_)) => {
            around.before.last().is_some_and(|last| is_word(last, &["if", "in", "match", "while"]))
                || next.is_some_and(|next| is_group(next, Delimiter::Brace))
        }
        Ok(_) => false,
        Err(_) => {
            let binds_tightly = |last: &TokenTree| {
                ['@', '&', '|'].iter().any(|symbol| is_punct(last, *symbol)) || is_word(last, &["let", "mut"])
            };
            around.before.last().is_some_and(binds_tightly)
                && matches!(Pat::parse_multi_with_leading_vert.parse2(fragment.clone()), Ok(Pat::Or(_)))
        }
    }
}

fn is_postfix_operator(token: &TokenTree) -> bool {
    match token {
        TokenTree::Punct(punct) if punct.as_char() == '.' => punct.spacing() == Spacing::Alone,
        TokenTree::Punct(punct) => punct.as_char() == '?',
        TokenTree::Group(group) => matches!(group.delimiter(), Delimiter::Parenthesis | Delimiter::Bracket),
        TokenTree::Ident(_) | TokenTree::Literal(_) => false,
    }
}

fn is_binary_operator(token: &TokenTree) -> bool {
    is_word(token, &["as"]) || "+-*/%^&|<>=!".chars().any(|symbol| is_punct(token, symbol))
}

/// Whether a path that stands here is that of a function, a constructor or a constant, and no type's.
fn is_value_path(around: &Surroundings) -> bool {
    let may_be_type = |last: &TokenTree| is_punct(last, ':') || is_word(last, &["as", "for", "impl"]);
    match (around.before, around.next) {
        (_, None) => false,
        (_, Some(next)) if is_group(next, Delimiter::Parenthesis) => true,
        ([.., minus, arrow], _) if is_punct(minus, '-') && is_punct(arrow, '>') => false,
        (before, Some(next)) => is_group(next, Delimiter::Brace) && !before.last().is_some_and(may_be_type),
    }
}

/// A path such as `Pair<u8>` as `Pair::<u8>`, which is right in an expression too. `None` for any other fragment.
pub fn with_turbofish(fragment: &TokenStream) -> Option<TokenStream> {
    let mut path: syn::Path = syn::parse2(fragment.clone()).ok()?;
    let mut has_changed = false;
    for segment in &mut path.segments {
        if let syn::PathArguments::AngleBracketed(arguments) = &mut segment.arguments {
            has_changed |= arguments.colon2_token.replace(Default::default()).is_none();
        }
    }
    has_changed.then(|| path.into_token_stream())
}
