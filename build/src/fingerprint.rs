//! A hash of what a module means, by which a bundle knows that its kernels are still this program's.
//!
//! It covers the source and not the translation, so that a bundle outlives a new rustc, a moved folder or an edited
//! comment. A stored hash must go on matching, so what goes into it never changes.

use proc_macro2::{Delimiter, TokenStream, TokenTree};
use xxhash_rust::xxh3::Xxh3;

use crate::cargo::Compiled;
use crate::environment::Environment;
use crate::error::{Error, Result};
use crate::source::Source;

pub fn of(source: &Source, compiled: &Compiled, environment: &Environment) -> Result<u128> {
    let mut files = Vec::new();
    for file in compiled.inputs.iter().filter(|file| file.is_file() && !file.starts_with(&environment.output))
    {
        let bytes = std::fs::read(file).map_err(Error::cannot("read", file))?;
        let is_rust = file.extension().is_some_and(|extension| extension == "rs");
        let mut hasher = Xxh3::new();
        match str::from_utf8(&bytes).ok().filter(|_| is_rust).and_then(|text| text.parse().ok()) {
            Some(tokens) => add_tokens(&mut hasher, tokens),
            None => hasher.update(&bytes),
        }
        add_text(&mut hasher, &file.file_name().unwrap_or_default().to_string_lossy());
        files.push(hasher.digest128());
    }
    files.sort_unstable();

    let mut hasher = Xxh3::new();
    files.iter().for_each(|file| hasher.update(&file.to_le_bytes()));
    let is_tested = |feature: &&String| {
        source.words.conditions.contains(&("feature".into(), Some(format!("{feature:?}"))))
    };
    let is_portable = |variable: &&String| crate::cargo::is_portable(variable);
    let settings = environment.features.iter().filter(is_tested).chain(&environment.rustflags);
    for text in settings.chain(compiled.variables.iter().filter(is_portable)).chain([&compiled.dependencies])
    {
        add_text(&mut hasher, text);
    }
    hasher.update(&[environment.has_debug_assertions.into()]);
    Ok(hasher.digest128())
}

/// That of one function, from its module's and from its own path.
pub fn of_function(module: u128, path: &[String]) -> u128 {
    let mut hasher = Xxh3::new();
    hasher.update(&module.to_le_bytes());
    path.iter().for_each(|name| add_text(&mut hasher, name));
    hasher.digest128()
}

fn add_text(hasher: &mut Xxh3, text: &str) {
    hasher.update(text.as_bytes());
    hasher.update(&[0xff]);
}

/// Doc comments are left out.
fn add_tokens(hasher: &mut Xxh3, tokens: TokenStream) {
    let tokens: Vec<_> = tokens.into_iter().collect();
    let is_doc = |group: &proc_macro2::Group| matches!(group.stream().into_iter().next(), Some(TokenTree::Ident(it)) if it == "doc");
    let mut rest = &tokens[..];
    while let Some((token, after)) = rest.split_first() {
        rest = after;
        match (token, after) {
            (
                TokenTree::Punct(hash),
                [TokenTree::Group(group), later @ ..]
                | [TokenTree::Punct(_), TokenTree::Group(group), later @ ..],
            ) if hash.as_char() == '#' && is_doc(group) => {
                rest = later;
            }
            (TokenTree::Group(group), _) => {
                let opening = match group.delimiter() {
                    Delimiter::Parenthesis => "(",
                    Delimiter::Brace => "{",
                    Delimiter::Bracket | Delimiter::None => "[",
                };
                add_text(hasher, opening);
                add_tokens(hasher, group.stream());
                add_text(hasher, ")");
            }
            _ => add_text(hasher, &token.to_string()),
        }
    }
}
