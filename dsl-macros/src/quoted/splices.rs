//! Takes the splices out of a quote's tokens, and leaves a variable in the place of each.

use proc_macro2::{Delimiter, Group, Ident, Span, TokenStream, TokenTree};
use quote::{ToTokens, quote};

use crate::names;

const PREFIX: &str = "__splice";

pub struct Splice {
    /// The host's expression.
    pub value: TokenStream,
    pub kind: Kind,
    pub span: Span,
}

#[derive(Clone, Copy, PartialEq)]
pub enum Kind {
    Value,
    List,
    /// It stands in a pattern.
    Declaration,
}

/// The variable that stands for a splice.
pub fn variable(index: usize, span: Span) -> Ident {
    names::hidden(&format!("{PREFIX}{index}"), span)
}

/// The splice that a variable stands for.
pub fn index_of(variable: &Ident) -> Option<u32> {
    variable.to_string().strip_prefix(PREFIX)?.parse().ok()
}

pub fn extract(tokens: TokenStream, splices: &mut Vec<Splice>) -> syn::Result<TokenStream> {
    let tokens: Vec<TokenTree> = tokens.into_iter().collect();
    let (mut rest, mut kept) = (&tokens[..], TokenStream::new());
    while let [first, after @ ..] = rest {
        rest = after;
        if let TokenTree::Group(group) = first {
            let mut inner = Group::new(group.delimiter(), extract(group.stream(), splices)?);
            inner.set_span(group.span());
            inner.to_tokens(&mut kept);
        } else if is(first, '#') && !starts_attribute(after) {
            let (splice, used) = parse(first, after)?;
            let (variable, end) =
                (variable(splices.len(), splice.span), (splice.kind == Kind::List).then(|| quote!(;)));
            kept.extend(quote!(#variable #end));
            splices.push(splice);
            rest = &after[used..];
        } else {
            first.to_tokens(&mut kept);
        }
    }
    Ok(kept)
}

/// The splice that follows a `#`, and how many tokens it takes.
fn parse(pound: &TokenTree, after: &[TokenTree]) -> syn::Result<(Splice, usize)> {
    let splice =
        |value: &TokenTree, kind| Splice { value: value.to_token_stream(), kind, span: value.span() };
    match after {
        [name @ TokenTree::Ident(_), ..] => Ok((splice(name, Kind::Value), 1)),
        [whole @ TokenTree::Group(group), after @ ..] if group.delimiter() != Delimiter::Brace => {
            let inner: Vec<TokenTree> = group.stream().into_iter().collect();
            let Some((_, inner)) = inner.split_first().filter(|(first, _)| is(first, '#')) else {
                return Ok((splice(whole, Kind::Value), 1));
            };
            let separators = usize::from(after.first().is_some_and(|token| is(token, ';')));
            let repeats = after.get(separators).is_some_and(|token| is(token, '*'));
            match inner {
                [list] if repeats => Ok((splice(list, Kind::List), separators + 2)),
                [list, end] if repeats && is(end, ';') => Ok((splice(list, Kind::List), separators + 2)),
                _ => Err(syn::Error::new(
                    group.span(),
                    "a list of statements is spliced as `#(#statements)*`; build its items, or fold values, on the host",
                )),
            }
        }
        _ => Err(syn::Error::new(pound.span(), "write `#name`, `#(host expression)` or `#(#statements)*`")),
    }
}

fn is(token: &TokenTree, symbol: char) -> bool {
    matches!(token, TokenTree::Punct(punct) if punct.as_char() == symbol)
}

fn starts_attribute(after: &[TokenTree]) -> bool {
    matches!(after.first(), Some(TokenTree::Group(group)) if group.delimiter() == Delimiter::Bracket)
}
