//! The user's own item, which stays as it is but for the attributes that rustc would refuse.
//!
//! It is what runs on the host, and where rustc checks borrows and safety.

use proc_macro2::{Delimiter, Group, TokenStream, TokenTree};
use quote::{ToTokens, quote};
use syn::visit_mut::{self, VisitMut};
use syn::{Attribute, Item, Meta};

use crate::common::tokens::{self, is_punct};
use crate::common::{crate_path, lints, syntax};
use crate::parse::attributes;
use crate::translate::name_check::method;

/// The attributes that only Terrane knows.
const OWN_ATTRIBUTES: &[&str] = &["unroll", "comptime"];

/// Terrane's macros that a body may call, and that name its crate.
const OWN_MACROS: &[&str] = &["printf", "ptx"];

/// An attribute macro's output. `expand` may add to the item, and gives what goes beside it.
///
/// The item is kept after an error too, so that its users raise no errors of their own.
pub fn keep(mut item: Item, expand: impl FnOnce(&mut Item) -> syn::Result<TokenStream>) -> TokenStream {
    let added = expand(&mut item).unwrap_or_else(syn::Error::into_compile_error);
    StripAttributes.visit_item_mut(&mut item);
    // Only the twin of a function may be in use.
    let allow_unused = matches!(item, Item::Fn(_)).then(|| lints::allow(&["dead_code"]));
    let allow_markers = method::allow_markers();
    quote!(#allow_unused #allow_markers #item #added)
}

/// Removes `#[unroll]` and `#[comptime]`, and hands `crate = path` on to Terrane's macros.
pub struct StripAttributes;

impl VisitMut for StripAttributes {
    fn visit_attributes_mut(&mut self, attrs: &mut Vec<Attribute>) {
        attrs.retain_mut(|attr| stays(&mut attr.meta));
    }

    fn visit_stmt_mut(&mut self, statement: &mut syn::Stmt) {
        match statement {
            // Any other nested item has its own macro, as has a definition that is marked.
            syn::Stmt::Item(Item::Macro(definition)) if !attributes::has(&definition.attrs, "device") => {
                self.visit_macro_mut(&mut definition.mac);
            }
            syn::Stmt::Item(_) => {}
            _ => visit_mut::visit_stmt_mut(self, statement),
        }
    }

    fn visit_item_macro_mut(&mut self, _: &mut syn::ItemMacro) {}

    fn visit_macro_mut(&mut self, call: &mut syn::Macro) {
        if let Some(tokens) = for_host(&call.tokens) {
            call.tokens = tokens;
        }
        if let Some(tokens) = with_crate_path(&syntax::last_name(&call.path).to_string(), &call.tokens) {
            call.tokens = tokens;
        }
    }
}

/// Takes Terrane's attributes out of a `cfg_attr`, and says whether anything is left for rustc.
fn stays(meta: &mut Meta) -> bool {
    if meta.path().get_ident().is_some_and(|name| syntax::is_one_of(name, OWN_ATTRIBUTES)) {
        return false;
    }
    if let Some((predicate, mut inner)) = attributes::split_cfg_attr(meta)
        && let Meta::List(list) = meta
        && tokens::mentions(quote!(#(#inner)*), OWN_ATTRIBUTES)
    {
        inner.retain_mut(stays);
        list.tokens = quote!(#predicate, #(#inner),*);
        return !inner.is_empty();
    }
    true
}

/// The same changes to a macro's arguments or rules, or `None` if there are none to make.
pub fn for_host(code: &TokenStream) -> Option<TokenStream> {
    let mut kept = Vec::new();
    let mut has_changed = false;
    for token in code.clone() {
        let TokenTree::Group(group) = &token else {
            kept.push(token);
            continue;
        };
        let follows_pound = kept.last().is_some_and(|last| is_punct(last, '#'));
        let contents = match own_attribute(group).filter(|_| follows_pound) {
            Some(mut meta) => {
                if !stays(&mut meta) {
                    kept.pop();
                    has_changed = true;
                    continue;
                }
                Some(meta.into_token_stream())
            }
            None => {
                let inner = for_host(&group.stream());
                let arguments = inner.clone().unwrap_or_else(|| group.stream());
                tokens::macro_before(&kept).and_then(|name| with_crate_path(&name, &arguments)).or(inner)
            }
        };
        has_changed |= contents.is_some();
        kept.push(contents.map_or_else(|| token.clone(), |contents| tokens::refilled(group, contents)));
    }
    has_changed.then(|| kept.into_iter().collect())
}

/// What is in an attribute's brackets, if it may be one of Terrane's.
fn own_attribute(group: &Group) -> Option<Meta> {
    let may_be_own =
        group.delimiter() == Delimiter::Bracket && tokens::mentions(group.stream(), OWN_ATTRIBUTES);
    may_be_own.then(|| syn::parse2(group.stream()).ok()).flatten()
}

/// The arguments of the macro `name` after the path of Terrane, if the macro needs that.
fn with_crate_path(name: &str, arguments: &TokenStream) -> Option<TokenStream> {
    let prefix = crate_path::prefix().filter(|_| OWN_MACROS.contains(&name))?;
    (!crate_path::has_prefix(arguments)).then(|| quote!(#prefix #arguments))
}
