//! Fragments: what `$name:kind` captures.
//!
//! Most kinds are opaque once captured, so that a macro which is passed one sees its kind and not its tokens. Such a
//! fragment is *tagged*: it is an invisible group that starts with `@` and the kind's number. The tag stays while the
//! fragment is among a macro's arguments. Anywhere else the fragment is *lowered* to tokens that syn can parse.
//!
//! An invisible group with no tag is a fragment of a macro that rustc expanded. Its kind is unknown.

mod extent;

use proc_macro2::{Delimiter, Group, Span, TokenStream, TokenTree};
use quote::{ToTokens, quote};
use syn::parse::Parser;

use crate::common::tokens::{self, is_group, is_punct, trees};
use crate::parse::invisible_groups;
pub use extent::length;

#[derive(Clone, Copy, PartialEq)]
pub enum Kind {
    Block,
    Expr,
    /// An expression that does not start with `_` or `const`.
    Expr2021,
    Ident,
    Item,
    Lifetime,
    Literal,
    Meta,
    Pat,
    /// A pattern with no `|` at its top.
    PatParam,
    Path,
    Stmt,
    Tt,
    Ty,
    Vis,
}

const KINDS: [(&str, Kind); 15] = [
    ("block", Kind::Block),
    ("expr", Kind::Expr),
    ("expr_2021", Kind::Expr2021),
    ("ident", Kind::Ident),
    ("item", Kind::Item),
    ("lifetime", Kind::Lifetime),
    ("literal", Kind::Literal),
    ("meta", Kind::Meta),
    ("pat", Kind::Pat),
    ("pat_param", Kind::PatParam),
    ("path", Kind::Path),
    ("stmt", Kind::Stmt),
    ("tt", Kind::Tt),
    ("ty", Kind::Ty),
    ("vis", Kind::Vis),
];

impl Kind {
    pub fn named(name: &str, edition: u32) -> Option<Self> {
        match name {
            "expr" if edition < 2024 => Some(Self::Expr2021),
            "pat" if edition < 2021 => Some(Self::PatParam),
            _ => KINDS.iter().find(|(known, _)| *known == name).map(|(_, kind)| *kind),
        }
    }
}

pub fn tagged(kind: Kind, trees: &[TokenTree], span: Span) -> TokenTree {
    if let [only] = trees
        && untag(only).is_some_and(|(inner, _)| inner == kind)
    {
        return only.clone();
    }
    let number = proc_macro2::Literal::usize_unsuffixed(kind as usize);
    tokens::group(Delimiter::None, quote!(@ #number #(#trees)*), span)
}

/// The kind and the contents of a tagged fragment.
fn untag(tree: &TokenTree) -> Option<(Kind, TokenStream)> {
    let TokenTree::Group(group) = tree else { return None };
    if group.delimiter() != Delimiter::None {
        return None;
    }
    let mut contents = group.stream().into_iter();
    contents.next().filter(|first| is_punct(first, '@'))?;
    let number: usize = contents.next()?.to_string().parse().ok()?;
    let (_, kind) = KINDS.into_iter().find(|(_, kind)| *kind as usize == number)?;
    Some((kind, contents.collect()))
}

fn is_untagged(tree: &TokenTree) -> bool {
    is_group(tree, Delimiter::None) && untag(tree).is_none()
}

/// Whether these trees could be captured as `kind` only by guessing that an untagged fragment has it.
pub fn is_guess(kind: Kind, trees: &[TokenTree]) -> bool {
    kind != Kind::Tt && trees.first().is_some_and(is_untagged)
}

pub fn flatten_untagged(stream: TokenStream) -> TokenStream {
    let mut output = TokenStream::new();
    for tree in stream {
        match &tree {
            TokenTree::Group(group) if is_untagged(&tree) => output.extend(flatten_untagged(group.stream())),
            TokenTree::Group(group) => {
                output.extend([tokens::refilled(group, flatten_untagged(group.stream()))])
            }
            _ => output.extend([tree]),
        }
    }
    output
}

/// Lowers the fragments that are not among a macro's arguments.
pub fn lower(stream: TokenStream) -> TokenStream {
    Lowering { enters_macros: false }.stream(stream)
}

/// Lowers all fragments, for code that is left to rustc.
pub fn lower_all(stream: TokenStream) -> TokenStream {
    Lowering { enters_macros: true }.stream(stream)
}

#[derive(Clone, Copy)]
struct Lowering {
    enters_macros: bool,
}

impl Lowering {
    fn stream(self, stream: TokenStream) -> TokenStream {
        let input = trees(stream);
        let mut output = Vec::new();
        for (index, tree) in input.iter().enumerate() {
            let TokenTree::Group(group) = tree else {
                output.push(tree.clone());
                continue;
            };
            if let Some((kind, contents)) = untag(tree) {
                output.extend(lowered(kind, self.stream(contents), group, input.get(index + 1)));
            } else if self.enters_macros || tokens::macro_before(&output).is_none() {
                output.push(tokens::refilled(group, self.stream(group.stream())));
            } else {
                output.push(tree.clone());
            }
        }
        output.into_iter().collect()
    }
}

/// What stands for the fragment `group` before `next`. syn heeds an invisible group only in an expression or a type.
fn lowered(kind: Kind, contents: TokenStream, group: &Group, next: Option<&TokenTree>) -> TokenStream {
    let grouped = |delimiter, contents| tokens::group(delimiter, contents, group.span()).into_token_stream();
    match kind {
        Kind::Expr | Kind::Expr2021 | Kind::Literal => grouped(Delimiter::None, contents),
        Kind::Ty => grouped(Delimiter::None, invisible_groups::with_turbofish(&contents).unwrap_or(contents)),
        Kind::Path => invisible_groups::with_turbofish(&contents).unwrap_or(contents),
        Kind::Pat | Kind::PatParam => {
            match syn::Pat::parse_multi_with_leading_vert.parse2(contents.clone()) {
                Ok(syn::Pat::Or(_) | syn::Pat::Range(_)) => grouped(Delimiter::Parenthesis, contents),
                _ => contents,
            }
        }
        Kind::Stmt => invisible_groups::ended_statement(contents, next),
        Kind::Block => invisible_groups::with_own_braces(&contents).unwrap_or(contents),
        Kind::Ident | Kind::Item | Kind::Lifetime | Kind::Meta | Kind::Tt | Kind::Vis => contents,
    }
}
