//! Whether a body needs preprocessing. Most do not, and get their twin at once.

use proc_macro2::{TokenStream, TokenTree};
use quote::ToTokens;
use syn::visit::{self, Visit};
use syn::{Block, Expr};

use super::cfg;
use crate::common::known_macros::KnownMacro;
use crate::common::syntax;
use crate::common::tokens::{self, is_punct, trees};

pub fn is_needed(body: &Block) -> bool {
    let mut search = Search { found: false };
    search.visit_block(body);
    search.found
}

/// Whether an item has a `cfg` to apply in a signature, or on a member.
pub fn is_needed_outside_bodies(item: &syn::Item) -> bool {
    struct Outside {
        found: bool,
    }

    impl Visit<'_> for Outside {
        fn visit_attribute(&mut self, attr: &syn::Attribute) {
            self.found |= is_conditional(attr, cfg::ON_ITEMS);
        }

        fn visit_block(&mut self, _: &Block) {}
    }

    let mut search = Outside { found: false };
    search.visit_item(item);
    search.found
}

struct Search {
    found: bool,
}

impl Visit<'_> for Search {
    fn visit_attribute(&mut self, attr: &syn::Attribute) {
        self.found |= is_conditional(attr, cfg::IN_BODY);
    }

    fn visit_macro(&mut self, call: &syn::Macro) {
        self.found |= match KnownMacro::named(&syntax::last_name(&call.path).to_string()) {
            None | Some(KnownMacro::CompileError) => true,
            Some(KnownMacro::Constant | KnownMacro::Refused) => false,
            Some(_) => is_needed_in_arguments(call.tokens.clone()),
        };
    }

    fn visit_item(&mut self, item: &syn::Item) {
        self.found |= matches!(item, syn::Item::Macro(_));
    }

    // What follows is the host's code, which rustc preprocesses.
    fn visit_type(&mut self, _: &syn::Type) {}

    fn visit_expr_const(&mut self, _: &syn::ExprConst) {}

    fn visit_expr(&mut self, expr: &Expr) {
        match expr {
            Expr::Repeat(repeat) => self.visit_expr(&repeat.expr),
            _ => visit::visit_expr(self, expr),
        }
    }
}

/// Whether an attribute is a `cfg`, or a `cfg_attr` with one of those that are `heeded`.
fn is_conditional(attr: &syn::Attribute, heeded: &[&str]) -> bool {
    let path = attr.path();
    path.is_ident("cfg")
        || (path.is_ident("cfg_attr") && tokens::mentions(attr.meta.to_token_stream(), heeded))
}

fn is_needed_in_arguments(arguments: TokenStream) -> bool {
    let trees = trees(arguments);
    trees.iter().enumerate().any(|(index, tree)| {
        let TokenTree::Group(group) = tree else { return false };
        let before = &trees[..index];
        let is_attribute = before.last().is_some_and(|last| is_punct(last, '#'));
        (is_attribute
            && tokens::mentions(group.stream(), cfg::IN_BODY)
            && tokens::mentions(group.stream(), &["cfg", "cfg_attr"]))
            || tokens::macro_before(before).is_some_and(|name| KnownMacro::named(&name).is_none())
            || is_needed_in_arguments(group.stream())
    })
}
