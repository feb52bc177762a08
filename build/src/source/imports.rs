//! What the bindings must declare again, so that a signature means there what it does in the module.
//!
//! They lie outside the module, and see only its public items. Its private imports, aliases and constants are copied.
//! Names are compared as text, across all its modules.

use std::collections::BTreeSet;

use proc_macro2::{Ident, TokenStream};
use quote::{ToTokens, quote};
use syn::{Item, UseTree, Visibility};

use super::{Module, Words, cfgs, is_public};

pub struct Imports {
    declarations: Vec<Declaration>,
    /// The types and functions that only the module can name.
    hidden: BTreeSet<String>,
}

pub struct Declaration {
    pub module: usize,
    /// Absent for a glob import.
    name: Option<String>,
    /// The names that it depends on.
    words: BTreeSet<String>,
    pub tokens: TokenStream,
}

impl Imports {
    pub fn of(modules: &[Module]) -> Self {
        let mut imports = Self { declarations: Vec::new(), hidden: BTreeSet::new() };
        let mut exported = BTreeSet::new();
        for (index, module) in modules.iter().enumerate() {
            for item in &module.items {
                match (item, name_of(item)) {
                    (Item::Use(import), _) if is_public(&import.vis) => {
                        let names = exported_names(&import.tree, modules);
                        if module.is_public { exported.extend(names) } else { imports.hidden.extend(names) }
                    }
                    (Item::ExternCrate(it), _) if !is_public(&it.vis) => {
                        let name = it.rename.as_ref().map_or(&it.ident, |(_, rename)| rename).to_string();
                        let tokens = syn::ItemExternCrate { attrs: cfgs(&it.attrs).collect(), ..it.clone() }
                            .to_token_stream();
                        imports.declarations.push(Declaration {
                            module: index,
                            name: Some(name),
                            words: BTreeSet::new(),
                            tokens,
                        });
                    }
                    (Item::Impl(block), _) if block.trait_.is_none() => {
                        imports.hidden.extend(block.items.iter().filter_map(|item| match item {
                            syn::ImplItem::Const(it) if !is_public(&it.vis) => Some(it.ident.to_string()),
                            _ => None,
                        }));
                    }
                    (Item::Use(import), _) => imports.add_import(index, module, import),
                    (_, Some((_, visibility))) if module.is_public && is_public(visibility) => {}
                    (Item::Type(_) | Item::Const(_), Some((name, _))) if module.is_public => {
                        let tokens = item.to_token_stream();
                        let words = Words::of(tokens.clone()).all;
                        imports.declarations.push(Declaration {
                            module: index,
                            name: Some(name.to_string()),
                            words,
                            tokens,
                        });
                    }
                    (_, Some((name, _))) => _ = imports.hidden.insert(name.to_string()),
                    (_, None) => {}
                }
            }
        }
        // A public item of the same name is more likely to be meant.
        let public = modules
            .iter()
            .filter(|module| module.is_public)
            .flat_map(|module| &module.items)
            .filter_map(name_of);
        exported
            .extend(public.filter(|(_, visibility)| is_public(visibility)).map(|(name, _)| name.to_string()));
        imports.hidden.retain(|name| !exported.contains(name));
        imports
    }

    fn add_import(&mut self, index: usize, module: &Module, import: &syn::ItemUse) {
        let is_private = |name: &&Ident| {
            module.items.iter().filter_map(name_of).any(|(it, vis)| it == *name && !is_public(vis))
        };
        let is_function = |name: &&Ident| {
            module.items.iter().any(|item| matches!(item, Item::Fn(it) if it.sig.ident == **name))
        };
        for (path, leaf) in leaves(&import.tree) {
            let name = match leaf {
                UseTree::Name(name) if name.ident == "self" => path.last().copied(),
                UseTree::Name(name) => Some(&name.ident),
                UseTree::Rename(rename) => Some(&rename.rename),
                _ => None,
            };
            let root = path.iter().copied().find(|&segment| segment != "self" && segment != "super");
            // What comes from a private module is hidden, unless a public import shows it.
            if root.as_ref().is_some_and(|root| is_private(root) && !is_function(root)) {
                continue;
            }
            // In the bindings, a function's name is a type too.
            let start =
                root.filter(is_function).map(|_| quote!(::)).or(import.leading_colon.map(|_| quote!(::)));
            let cfgs = cfgs(&import.attrs);
            self.declarations.push(Declaration {
                module: index,
                name: name.map(Ident::to_string),
                words: root.filter(|_| start.is_none()).map(Ident::to_string).into_iter().collect(),
                tokens: quote!(#(#cfgs)* use #start #(#path::)* {#leaf};),
            });
        }
    }

    /// Whether the bindings of a module may have to declare this name.
    pub fn declares(&self, module: usize, name: &Ident) -> bool {
        self.declarations
            .iter()
            .any(|it| it.module == module && it.name.as_ref().is_some_and(|it| name == it))
    }

    /// The declarations that some names need, or `None` if one is hidden.
    pub fn needed_by(&self, words: Words) -> Option<Vec<&Declaration>> {
        let mut names = words.all;
        loop {
            let is_needed = |it: &&Declaration| it.name.as_ref().is_none_or(|name| names.contains(name));
            let needed: Vec<_> = self.declarations.iter().filter(is_needed).collect();
            let before = names.len();
            names
                .extend(needed.iter().filter(|it| it.name.is_some()).flat_map(|it| it.words.iter().cloned()));
            if names.len() == before {
                return names.is_disjoint(&self.hidden).then_some(needed);
            }
        }
    }
}

/// Of an item that a signature can name. A function counts only if a constant can call it.
fn name_of(item: &Item) -> Option<(&Ident, &Visibility)> {
    match item {
        Item::Const(it) => Some((&it.ident, &it.vis)),
        Item::Enum(it) => Some((&it.ident, &it.vis)),
        Item::Fn(it) if it.sig.constness.is_some() => Some((&it.sig.ident, &it.vis)),
        Item::Mod(it) => Some((&it.ident, &it.vis)),
        Item::Struct(it) => Some((&it.ident, &it.vis)),
        Item::Trait(it) => Some((&it.ident, &it.vis)),
        Item::Type(it) => Some((&it.ident, &it.vis)),
        Item::Union(it) => Some((&it.ident, &it.vis)),
        _ => None,
    }
}

/// What a public import makes visible. A glob shows the items of each module with its name.
fn exported_names(tree: &UseTree, modules: &[Module]) -> Vec<String> {
    let mut names = Vec::new();
    for (path, leaf) in leaves(tree) {
        match leaf {
            UseTree::Name(name) => names.push(name.ident.to_string()),
            UseTree::Rename(rename) => names.push(rename.rename.to_string()),
            _ => {
                let opened = modules.iter().filter(|module| module.path.last() == path.last().copied());
                let items = opened.flat_map(|module| &module.items).filter_map(name_of);
                names.extend(
                    items.filter(|(_, visibility)| is_public(visibility)).map(|(name, _)| name.to_string()),
                );
            }
        }
    }
    names
}

/// Each name or glob in an import, with the path before it.
fn leaves(tree: &UseTree) -> Vec<(Vec<&Ident>, &UseTree)> {
    match tree {
        UseTree::Path(path) => leaves(&path.tree)
            .into_iter()
            .map(|(rest, leaf)| ([vec![&path.ident], rest].concat(), leaf))
            .collect(),
        UseTree::Group(group) => group.items.iter().flat_map(leaves).collect(),
        UseTree::Name(_) | UseTree::Rename(_) | UseTree::Glob(_) => vec![(Vec::new(), tree)],
    }
}
