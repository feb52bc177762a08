//! What rustc has said so far. It passes from one run of a macro to the next as tokens.

use std::collections::HashMap;

use proc_macro2::{Delimiter, Group, Ident, Punct, Spacing, TokenStream, TokenTree};
use quote::{ToTokens, quote};
use syn::parse::{Parse, ParseStream};
use syn::{LitBool, LitInt, LitStr, Token};

use crate::common::tokens::{self, is_punct, is_word, trees};
use crate::environment::command_line;

/// Stands for a `$` in a definition, which the macro that hands it over would otherwise take for its own.
const DOLLAR: &str = "__terrane_dollar";

#[derive(Default)]
pub struct Answers {
    /// Whether each predicate holds, by its [`tokens::key`].
    pub predicates: HashMap<String, bool>,
    /// The identity of the macro at each path, by its [`path_key`].
    paths: HashMap<String, String>,
    definitions: Vec<Definition>,
}

/// A macro that is marked `#[device]`.
pub struct Definition {
    pub name: Ident,
    /// A hash of its crate and its rules.
    pub identity: String,
    pub edition: u32,
    /// The crate that exports it and its path there, which starts with `$crate`.
    export: Option<(String, syn::Path)>,
    /// With each `$` escaped.
    rules: TokenStream,
}

impl Answers {
    pub fn definition(&self, path: &syn::Path) -> Option<&Definition> {
        let identity = self.paths.get(&path_key(path))?;
        self.definitions.iter().find(|definition| definition.identity == *identity)
    }

    /// The first copy of a definition is kept. The `$crate` of each is new, and a recursive macro would ask without end.
    pub fn add_definition(&mut self, path: &syn::Path, definition: Definition) {
        self.paths.insert(path_key(path), definition.identity.clone());
        if self.definition(path).is_none() {
            self.definitions.push(definition);
        }
    }
}

/// Which crate a `$crate` means is in its span.
pub fn path_key(path: &syn::Path) -> String {
    let root = &path.segments[0].ident;
    let context = if root == "$crate" { tokens::context(root.span()) } else { None };
    tokens::key(path.to_token_stream()) + &context.unwrap_or_default()
}

impl Definition {
    /// The tokens that become a definition once the macro's hidden rule has written them.
    pub fn template(name: &Ident, identity: &str, is_exported: bool, rules: TokenStream) -> TokenStream {
        let edition = command_line::edition();
        let crate_name = command_line::crate_name();
        let export = is_exported.then(|| quote!(#crate_name $crate::#name));
        let rules = escape(rules);
        quote!(#name #identity #edition #export { #rules })
    }

    /// The macro's own path, if another crate exports it. Its own crate may not use that.
    pub fn foreign_path(&self) -> Option<&syn::Path> {
        let (crate_name, path) = self.export.as_ref()?;
        (crate_name != command_line::crate_name()).then_some(path)
    }

    pub fn rules(&self) -> TokenStream {
        tokens::map_leaves(self.rules.clone(), &|leaf| {
            if is_word(&leaf, &[DOLLAR]) {
                let mut dollar = Punct::new('$', Spacing::Alone);
                dollar.set_span(leaf.span());
                return dollar.into();
            }
            leaf
        })
    }
}

/// `$crate` is left for rustc, which makes it one token that names the macro's crate.
fn escape(rules: TokenStream) -> TokenStream {
    let trees = trees(rules);
    let escape_tree = |(index, tree): (usize, &TokenTree)| match tree {
        TokenTree::Group(group) => tokens::refilled(group, escape(group.stream())),
        _ if is_punct(tree, '$') && !trees.get(index + 1).is_some_and(|next| is_word(next, &["crate"])) => {
            Ident::new(DOLLAR, tree.span()).into()
        }
        _ => tree.clone(),
    };
    trees.iter().enumerate().map(escape_tree).collect()
}

impl ToTokens for Definition {
    fn to_tokens(&self, tokens: &mut TokenStream) {
        let Self { name, identity, edition, export, rules } = self;
        let export = export.as_ref().map(|(crate_name, path)| quote!(#crate_name #path));
        tokens.extend(quote!(#name #identity #edition #export { #rules }));
    }
}

impl Parse for Definition {
    fn parse(input: ParseStream) -> syn::Result<Self> {
        Ok(Self {
            name: input.parse()?,
            identity: input.parse::<LitStr>()?.value(),
            edition: input.parse::<LitInt>()?.base10_parse()?,
            export: match input.parse::<Option<LitStr>>()? {
                Some(crate_name) => Some((crate_name.value(), input.call(syn::Path::parse_mod_style)?)),
                None => None,
            },
            rules: input.parse::<Group>()?.stream(),
        })
    }
}

impl ToTokens for Answers {
    fn to_tokens(&self, tokens: &mut TokenStream) {
        let predicates = self.predicates.iter().map(|(key, holds)| quote!(#key = #holds));
        let paths = self.paths.iter().map(|(key, identity)| quote!(#key = #identity));
        let definitions = &self.definitions;
        Group::new(Delimiter::Brace, quote!(#(#predicates)* #(#paths)* #(#definitions)*)).to_tokens(tokens);
    }
}

impl Parse for Answers {
    fn parse(outer: ParseStream) -> syn::Result<Self> {
        let input;
        syn::braced!(input in outer);
        let mut answers = Self::default();
        while let Some(key) = input.parse::<Option<LitStr>>()? {
            input.parse::<Token![=]>()?;
            if let Some(holds) = input.parse::<Option<LitBool>>()? {
                answers.predicates.insert(key.value(), holds.value);
            } else {
                answers.paths.insert(key.value(), input.parse::<LitStr>()?.value());
            }
        }
        while !input.is_empty() {
            answers.definitions.push(input.parse()?);
        }
        Ok(answers)
    }
}
