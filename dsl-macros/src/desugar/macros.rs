//! The macros that are short for other code: `assert_eq!`, `debug_assert!`, `matches!`, `dbg!` and `ptx!`.
//!
//! A proc macro cannot expand another macro. So these are written out here, in terms of the few that the tree has nodes for.

use proc_macro2::{Ident, Span, TokenStream};
use quote::{ToTokens, quote, quote_spanned};
use syn::parse::ParseStream;
use syn::punctuated::Punctuated;
use syn::{Expr, Macro, Token, parse_quote_spanned};

use crate::common::names;
use crate::parse::format_string::Message;

/// What a call of the macro `name` is short for. It is an error if kernels do not know the macro.
pub fn rewrite(name: &str, call: &Macro, span: Span) -> syn::Result<Expr> {
    let span = names::generated(span);
    let tokens = match name {
        "assert_eq" => assert_comparison(call, quote_spanned!(span=> ==), span)?,
        "assert_ne" => assert_comparison(call, quote_spanned!(span=> !=), span)?,
        "debug_assert" => debug_assertion(call, "assert", span),
        "debug_assert_eq" => debug_assertion(call, "assert_eq", span),
        "debug_assert_ne" => debug_assertion(call, "assert_ne", span),
        "matches" => call.parse_body_with(|input: ParseStream| matches(input, span))?,
        "dbg" => dbg(call, span)?,
        "ptx" => super::ptx::plain_calls(&call.parse_body()?, span),
        "vec" => {
            let message = "kernels have no heap, so no `vec!`: use an array `[x; N]`";
            return Err(syn::Error::new_spanned(&call.path, message));
        }
        _ => {
            let message = format!(
                "kernels have no `{name}!`: of std's macros they know the `print!`, `assert!` and `panic!` families, \
                 `dbg!` and `matches!`"
            );
            return Err(syn::Error::new_spanned(&call.path, message));
        }
    };
    syn::parse2(tokens)
}

/// The condition and the message of an `assert!`.
pub fn assert_arguments(call: &Macro, span: Span) -> syn::Result<(Expr, Message)> {
    call.parse_body_with(|input: ParseStream| {
        let condition = parse_argument(input)?;
        let mut message = Message::parse(input, span)?;
        if message.is_absent() {
            message = Message::fixed(&format!("assertion failed: {}", source_text(call, &condition)), span);
        }
        Ok((condition, message))
    })
}

/// Whether a macro is named as `::core::name` or `::std::name`, as the rewrites here name theirs.
pub fn is_absolute_std_path(path: &syn::Path) -> bool {
    let root = &path.segments[0].ident;
    path.leading_colon.is_some() && path.segments.len() == 2 && (root == "core" || root == "std")
}

fn assert_comparison(call: &Macro, operator: TokenStream, span: Span) -> syn::Result<TokenStream> {
    call.parse_body_with(|input: ParseStream| {
        let first = parse_argument(input)?;
        let second = parse_argument(input)?;
        let message = Message::parse(input, span)?
            .after_cause(&format!("assertion `left {operator} right` failed"))
            .followed_by("\n  left: {__left:?}\n right: {__right:?}");
        let left = names::hidden_at("left_value", span);
        let right = names::hidden_at("right_value", span);
        Ok(quote_spanned!(span=> (match (&(#first), &(#second)) {
            (#left, #right) => if *#left #operator *#right {} else {
                ::core::panic!(#message __left = #left, __right = #right)
            },
        })))
    })
}

fn debug_assertion(call: &Macro, assertion: &str, span: Span) -> TokenStream {
    let assertion = Ident::new(assertion, span);
    let inner = Macro { path: parse_quote_spanned!(span=> ::core::#assertion), ..call.clone() };
    quote_spanned!(span=> (if ::core::cfg!(debug_assertions) { #inner }))
}

fn matches(input: ParseStream, span: Span) -> syn::Result<TokenStream> {
    let value = parse_argument(input)?;
    let pattern = syn::Pat::parse_multi_with_leading_vert(input)?;
    let mut guard = TokenStream::new();
    if input.peek(Token![if]) {
        input.parse::<Token![if]>()?;
        let condition: Expr = input.parse()?;
        guard = quote_spanned!(span=> if #condition);
    }
    input.parse::<Option<Token![,]>>()?;
    let arm = quote!(#pattern #guard);
    Ok(quote_spanned!(span=> (match (#value) { #arm => true, _ => false })))
}

fn dbg(call: &Macro, span: Span) -> syn::Result<TokenStream> {
    let start = span.unwrap();
    let location = format!("[{}:{}:{}]", start.file(), start.line(), start.column());
    let values = call.parse_body_with(Punctuated::<Expr, Token![,]>::parse_terminated)?;
    if values.is_empty() {
        let line = Message::fixed(&location, span);
        return Ok(quote_spanned!(span=> ::std::eprintln!(#line)));
    }
    let variable = names::hidden_at("left_value", span);
    let shown = values.iter().map(|value| {
        let text = if values.len() == 1 { source_text(call, value) } else { value.to_token_stream().to_string() };
        let line = Message::fixed(&format!("{location} {text} = "), span).followed_by("{:#?}");
        quote_spanned!(span=> match (#value) { #variable => { ::std::eprintln!(#line #variable); #variable } })
    });
    Ok(quote_spanned!(span=> (#(#shown),*)))
}

/// Parses a macro's argument, and the comma after it.
fn parse_argument(input: ParseStream) -> syn::Result<Expr> {
    let expr = input.parse()?;
    if !input.is_empty() {
        input.parse::<Token![,]>()?;
    }
    Ok(expr)
}

/// The text of a macro's only argument, on one line.
fn source_text(call: &Macro, argument: &Expr) -> String {
    match call.delimiter.span().join().source_text() {
        // With a `$`, it is the text of a `macro_rules!` and not what was passed. In an expansion, it is a macro's name.
        Some(delimited) if delimited.starts_with(['(', '[', '{']) && !delimited.contains('$') => {
            let text = delimited[1..delimited.len() - 1].trim().trim_end_matches(',');
            let lines: Vec<&str> = text.lines().map(str::trim).collect();
            lines.join(" ")
        }
        _ => argument.to_token_stream().to_string(),
    }
}
