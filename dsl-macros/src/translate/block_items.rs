//! The items of a block, which hide the variables of the same names that were declared outside it.
//!
//! A function or a constant surely does. Only rustc knows whether an import does, so there the copy has it check that
//! the name still means a variable.

use std::collections::BTreeMap;

use proc_macro2::{Ident, Span, TokenStream};
use quote::{ToTokens, quote, quote_spanned};
use syn::ext::IdentExt;
use syn::{Block, Item, Stmt, UseTree};

use crate::common::{names, tokens};
use crate::parse::attributes;

#[derive(Default)]
pub struct BlockItems {
    /// The spellings of the functions, constants and statics that have no `cfg`.
    values: Vec<String>,
    /// The imports, and a function in the place of each item that is a value.
    stand_ins: TokenStream,
    has_glob: bool,
    /// The outer variables that the block uses and that it may hide, each with the place of a use.
    doubtful: BTreeMap<String, Span>,
}

impl BlockItems {
    pub fn of(block: &Block) -> Self {
        let mut items = Self::default();
        for statement in &block.stmts {
            match statement {
                Stmt::Item(Item::Fn(item)) => items.add_value(&item.attrs, &item.sig.ident),
                Stmt::Item(Item::Const(item)) if item.ident != "_" => {
                    items.add_value(&item.attrs, &item.ident)
                }
                Stmt::Item(Item::Static(item)) => items.add_value(&item.attrs, &item.ident),
                Stmt::Item(Item::Use(import)) => {
                    items.has_glob |= has_glob(&import.tree);
                    import.to_tokens(&mut items.stand_ins);
                }
                _ => {}
            }
        }
        items
    }

    fn add_value(&mut self, attrs: &[syn::Attribute], name: &Ident) {
        let cfgs = attributes::cfgs(attrs);
        if cfgs.is_empty() {
            self.values.push(name.unraw().to_string());
        }
        self.stand_ins.extend(quote!(#cfgs fn #name() {}));
    }

    pub fn hides(&self, spelling: &str) -> bool {
        self.values.iter().any(|value| value == spelling)
    }

    /// Notes that the block uses a variable from outside it.
    pub fn note_use(&mut self, spelling: &str, span: Span) {
        if self.stand_ins.is_empty() || spelling == "self" {
            return;
        }
        let written = match spelling.split_once(names::RENAMED) {
            Some((written, _)) if !written.is_empty() && written != "_" => written,
            _ => spelling,
        };
        if self.has_glob || tokens::mentions(self.stand_ins.clone(), &[written, &format!("r#{written}")]) {
            self.doubtful.entry(written.to_owned()).or_insert(span);
        }
    }

    /// A statement that does not compile if the items hide a variable that the block was taken to use.
    pub fn check(self) -> TokenStream {
        if self.doubtful.is_empty() {
            return TokenStream::new();
        }
        let marker = quote!(AnItemOfThisBlockHidesTheVariableSoRenameOne);
        let mut declarations = TokenStream::new();
        let mut uses = TokenStream::new();
        for (spelling, span) in self.doubtful {
            let name = Ident::new_raw(&spelling, names::generated(span));
            declarations.extend(quote!(let #name = #marker;));
            uses.extend(quote_spanned!(name.span()=> let _: #marker = #name;));
        }
        let stand_ins = names::all_at(self.stand_ins, names::generated);
        quote!({ struct #marker; #declarations { #stand_ins #uses } };)
    }
}

fn has_glob(tree: &UseTree) -> bool {
    match tree {
        UseTree::Glob(_) => true,
        UseTree::Path(path) => has_glob(&path.tree),
        UseTree::Group(group) => group.items.iter().any(has_glob),
        UseTree::Name(_) | UseTree::Rename(_) => false,
    }
}
