//! The path by which generated code names Terrane, where the user gives one as `crate = path`.
//!
//! Every stage writes that path, so it is kept here for the length of a macro's run, and not passed to each.

use std::cell::RefCell;

use proc_macro2::{Span, TokenStream, TokenTree};
use quote::{ToTokens, quote};
use syn::parse::{ParseStream, Parser};
use syn::{Attribute, Path, Token};

use super::names;
use super::tokens::{is_punct, is_word, trees};
use crate::environment::command_line;

thread_local! {
    static PATH: RefCell<Option<Path>> = const { RefCell::new(None) };
}

/// The path's tokens are valid only within one run of a macro, so each run holds one of these.
pub struct ForgetOnDrop;

impl Drop for ForgetOnDrop {
    fn drop(&mut self) {
        set(None);
    }
}

fn set(path: Option<Path>) {
    PATH.set(path);
}

/// The path that the user gave.
pub fn given_at(span: Span) -> Option<TokenStream> {
    let path = PATH.with_borrow(|path| path.as_ref().map(Path::to_token_stream))?;
    Some(names::all_at(path, |_| span))
}

/// The names of a path, with Terrane's own in the place of the path that the user gave, if it starts so.
pub fn without_reexport(path: Vec<String>) -> Vec<String> {
    let is_prefix = |given: &Path| {
        given.segments.len() <= path.len()
            && given.segments.iter().zip(&path).all(|(segment, name)| segment.ident == name)
    };
    match PATH.with_borrow(|given| {
        given.as_ref().filter(|given| is_prefix(given)).map(|given| given.segments.len())
    }) {
        Some(len) => [&[command_line::terrane_name().to_owned()], &path[len..]].concat(),
        None => path,
    }
}

/// `crate = path;` for a call of `printf!` or `ptx!`, or nothing if the user gave no path.
pub fn prefix() -> Option<TokenStream> {
    given_at(Span::call_site()).map(|path| quote!(crate = #path;))
}

/// Sets the path from the `crate = path` among an attribute's options, and gives the others.
pub fn take_from_options(options: TokenStream) -> syn::Result<TokenStream> {
    let mut others = TokenStream::new();
    for option in trees(options).split_inclusive(|tree| is_punct(tree, ',')) {
        let tokens = option.iter().cloned().collect();
        if starts_with_option(option) {
            let parser = |input: ParseStream| {
                set(Some(parse_option(input)?));
                input.parse::<Option<Token![,]>>()
            };
            parser.parse2(tokens)?;
        } else {
            others.extend(tokens);
        }
    }
    Ok(others)
}

/// Sets the path from the `#[terrane(crate = path)]` of a type with a derive.
pub fn set_from_attributes(attrs: &[Attribute]) -> syn::Result<()> {
    for attr in attrs.iter().filter(|attr| attr.path().is_ident("terrane")) {
        set(Some(attr.parse_args_with(parse_option)?));
    }
    Ok(())
}

/// The path of the `crate = path;` that a macro's arguments may start with, and the arguments after it.
pub fn split_prefix(arguments: TokenStream) -> syn::Result<(Option<Path>, TokenStream)> {
    if !has_prefix(&arguments) {
        return Ok((None, arguments));
    }
    let parser = |input: ParseStream| {
        let path = parse_option(input)?;
        input.parse::<Token![;]>()?;
        Ok((Some(path), input.parse()?))
    };
    parser.parse2(arguments)
}

pub fn has_prefix(arguments: &TokenStream) -> bool {
    starts_with_option(&Vec::from_iter(arguments.clone().into_iter().take(2)))
}

/// Sets the path from a macro's `crate = path;`, and gives the arguments after it.
pub fn take_prefix(arguments: TokenStream) -> syn::Result<TokenStream> {
    let (path, rest) = split_prefix(arguments)?;
    set(path);
    Ok(rest)
}

fn starts_with_option(trees: &[TokenTree]) -> bool {
    matches!(trees, [word, equals, ..] if is_word(word, &["crate"]) && is_punct(equals, '='))
}

fn parse_option(input: ParseStream) -> syn::Result<Path> {
    let span = input.span();
    let parse = || {
        input.parse::<Token![crate]>()?;
        input.parse::<Token![=]>()?;
        Path::parse_mod_style(input)
    };
    match parse() {
        Ok(path) if path.segments[0].ident != "self" && path.segments[0].ident != "super" => Ok(path),
        _ => {
            Err(syn::Error::new(span, "write `crate = library::terrane`, with a path that starts at a crate"))
        }
    }
}
