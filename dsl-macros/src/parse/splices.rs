//! The splices in a quote: `#name`, `#(host expression)` and `#(#statements)*`.
//!
//! They are not Rust, so each is replaced by a variable before syn parses the quote.

use proc_macro2::{Delimiter, Group, Ident, Span, TokenStream, TokenTree};
use quote::{ToTokens, quote};

use crate::common::names;
use crate::common::tokens::is_punct;

const PREFIX: &str = "__splice";

pub struct Splice {
    /// The host's expression.
    pub value: TokenStream,
    pub kind: SpliceKind,
    pub span: Span,
}

#[derive(Clone, Copy, PartialEq)]
pub enum SpliceKind {
    Value,
    /// A list of statements.
    List,
    /// A symbol in a pattern.
    Declaration,
}

/// The variable that stands for a splice.
pub fn variable(index: usize, span: Span) -> Ident {
    names::hidden_at(&format!("{PREFIX}{index}"), span)
}

/// The splice that a variable stands for.
pub fn index_of(variable: &Ident) -> Option<u32> {
    variable.to_string().strip_prefix(PREFIX)?.parse().ok()
}

/// Moves the splices in `tokens` to `splices`, and gives the tokens with variables in their places.
pub fn extract(tokens: TokenStream, splices: &mut Vec<Splice>) -> syn::Result<TokenStream> {
    let tokens: Vec<TokenTree> = tokens.into_iter().collect();
    let mut output = TokenStream::new();
    let mut rest = &tokens[..];
    while let [first, after @ ..] = rest {
        rest = after;
        if let TokenTree::Group(group) = first {
            let mut inner = Group::new(group.delimiter(), extract(group.stream(), splices)?);
            inner.set_span(group.span());
            inner.to_tokens(&mut output);
        } else if is_punct(first, '#') && !starts_attribute(after) {
            let (splice, after_splice) = parse_splice(first, after)?;
            variable(splices.len(), splice.span).to_tokens(&mut output);
            if splice.kind == SpliceKind::List {
                output.extend(quote!(;));
            }
            splices.push(splice);
            rest = after_splice;
        } else {
            first.to_tokens(&mut output);
        }
    }
    Ok(output)
}

/// The splice in the `tokens` that follow a `#`, and the tokens after it.
fn parse_splice<'a>(pound: &TokenTree, tokens: &'a [TokenTree]) -> syn::Result<(Splice, &'a [TokenTree])> {
    match tokens {
        [name @ TokenTree::Ident(_), rest @ ..] => Ok((Splice::new(name, SpliceKind::Value), rest)),
        [whole @ TokenTree::Group(group), rest @ ..] if group.delimiter() != Delimiter::Brace => {
            let contents: Vec<TokenTree> = group.stream().into_iter().collect();
            match &contents[..] {
                [first, repeated @ ..] if is_punct(first, '#') => parse_list(repeated, rest).ok_or_else(|| {
                    let message = "a list of statements is spliced as `#(#statements)*`; build its items, or fold \
                                   values, on the host";
                    syn::Error::new(group.span(), message)
                }),
                _ => Ok((Splice::new(whole, SpliceKind::Value), rest)),
            }
        }
        _ => Err(syn::Error::new(pound.span(), "write `#name`, `#(host expression)` or `#(#statements)*`")),
    }
}

/// The splice `#(#list)*`, from the tokens inside the parentheses and those after them. Either may have a `;`.
fn parse_list<'a>(inside: &[TokenTree], after: &'a [TokenTree]) -> Option<(Splice, &'a [TokenTree])> {
    let list = match inside {
        [list] => list,
        [list, semicolon] if is_punct(semicolon, ';') => list,
        _ => return None,
    };
    let rest = match after {
        [star, rest @ ..] if is_punct(star, '*') => rest,
        [semicolon, star, rest @ ..] if is_punct(semicolon, ';') && is_punct(star, '*') => rest,
        _ => return None,
    };
    Some((Splice::new(list, SpliceKind::List), rest))
}

impl Splice {
    fn new(value: &TokenTree, kind: SpliceKind) -> Self {
        Self { value: value.to_token_stream(), kind, span: value.span() }
    }
}

fn starts_attribute(after_pound: &[TokenTree]) -> bool {
    matches!(after_pound.first(), Some(TokenTree::Group(group)) if group.delimiter() == Delimiter::Bracket)
}
