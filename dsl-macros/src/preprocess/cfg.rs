//! `#[cfg]` and `#[cfg_attr]`: drops the code and applies the attributes, as rustc says that the predicates hold.

use std::collections::HashMap;

use proc_macro2::TokenStream;
use quote::{ToTokens, quote};
use syn::punctuated::Punctuated;
use syn::visit_mut::{self, VisitMut};
use syn::{Attribute, Expr, Item, Meta};

use super::host_code::without_marks;
use crate::common::tokens;
use crate::parse::attributes;

/// The attributes in a body that change what a kernel does. A `cfg_attr` with none of them is left to rustc.
pub const IN_BODY: &[&str] = &["cfg", "unroll"];

/// The same in a signature, and on a method.
pub const ON_ITEMS: &[&str] = &["cfg", "comptime", "device", "inline", "track_caller"];

pub struct Conditions<'a> {
    known: &'a HashMap<String, bool>,
    /// The attributes that matter in a `cfg_attr`.
    heeded: &'static [&'static str],
    /// The predicates to ask rustc about. Until then, the code under them is dropped.
    pub open: Vec<TokenStream>,
    pub has_changed: bool,
}

/// Configures an item but for the bodies of its functions, and gives the predicates that are still open.
pub fn configure_item(item: &mut Item, known: &HashMap<String, bool>) -> Vec<TokenStream> {
    let mut conditions = Conditions { heeded: ON_ITEMS, ..Conditions::new(known) };
    match item {
        Item::Fn(function) => conditions.visit_signature_mut(&mut function.sig),
        Item::Impl(block) => {
            block.items.retain_mut(|item| conditions.keeps_node(|finder| finder.visit_impl_item_mut(item)));
            conditions.visit_item_impl_mut(block);
        }
        Item::Trait(definition) => {
            definition
                .items
                .retain_mut(|item| conditions.keeps_node(|finder| finder.visit_trait_item_mut(item)));
            conditions.visit_item_trait_mut(definition);
        }
        _ => {}
    }
    conditions.open
}

impl<'a> Conditions<'a> {
    pub fn new(known: &'a HashMap<String, bool>) -> Self {
        Self { known, heeded: IN_BODY, open: Vec::new(), has_changed: false }
    }

    /// Gives `false` for a predicate that is open.
    pub fn holds(&mut self, predicate: TokenStream) -> bool {
        let mut trees = tokens::trees(without_marks(predicate));
        trees.pop_if(|last| tokens::is_punct(last, ','));
        let predicate: TokenStream = trees.into_iter().collect();
        let key = tokens::key(predicate.clone());
        let holds = self.known.get(&key).copied();
        if holds.is_none() && !self.open.iter().any(|open| tokens::key(open.clone()) == key) {
            self.open.push(predicate);
        }
        holds.unwrap_or(false)
    }

    /// Applies the attributes, and says whether the code that has them stays.
    pub fn keeps(&mut self, attrs: &mut Vec<Attribute>) -> bool {
        let mut index = 0;
        while let Some(attr) = attrs.get(index) {
            let meta = syn::parse2(without_marks(attr.meta.to_token_stream()));
            let attr = Attribute { meta: meta.unwrap_or_else(|_| attr.meta.clone()), ..attr.clone() };
            if let Meta::List(list) = &attr.meta
                && list.path.is_ident("cfg")
            {
                self.has_changed = true;
                if !self.holds(list.tokens.clone()) {
                    return false;
                }
                attrs.remove(index);
            } else if let Some(applied) = self.applied(&attr) {
                self.has_changed = true;
                attrs.splice(index..=index, applied);
            } else {
                attrs[index] = attr;
                index += 1;
            }
        }
        true
    }

    /// The attributes in a `cfg_attr` that matters and holds.
    fn applied(&mut self, attr: &Attribute) -> Option<Vec<Attribute>> {
        let (predicate, metas) = attributes::split_cfg_attr(&attr.meta)?;
        let matters = tokens::mentions(quote!(#(#metas)*), self.heeded);
        let applies = matters && self.holds(predicate);
        applies.then(|| metas.into_iter().map(|meta| Attribute { meta, ..attr.clone() }).collect())
    }

    /// The same for the node that `visit` visits. syn has no other way to the attributes of its enums.
    pub fn keeps_node(&mut self, visit: impl FnOnce(&mut OwnAttributes<'_, 'a>)) -> bool {
        let mut finder = OwnAttributes { conditions: self, stays: None };
        visit(&mut finder);
        finder.stays.unwrap_or(true)
    }

    /// Drops those of a list's nodes that do not stay.
    pub fn retain<T, P: Default>(
        &mut self,
        list: &mut Punctuated<T, P>,
        visit: impl Fn(&mut OwnAttributes<'_, 'a>, &mut T),
    ) {
        let stays: Vec<bool> =
            list.iter_mut().map(|node| self.keeps_node(|finder| visit(finder, node))).collect();
        if stays.contains(&false) {
            let nodes = std::mem::take(list).into_iter().zip(stays);
            *list = nodes.filter_map(|(node, stays)| stays.then_some(node)).collect();
        }
    }

    /// Drops the elements, arguments, fields, arms or parameters of an expression that do not stay.
    pub fn configure_lists(&mut self, expr: &mut Expr) {
        match expr {
            Expr::Array(syn::ExprArray { elems: list, .. })
            | Expr::Call(syn::ExprCall { args: list, .. })
            | Expr::MethodCall(syn::ExprMethodCall { args: list, .. })
            | Expr::Tuple(syn::ExprTuple { elems: list, .. }) => {
                self.retain(list, |finder, element| finder.visit_expr_mut(element));
            }
            Expr::Closure(closure) => {
                self.retain(&mut closure.inputs, |finder, input| finder.visit_pat_mut(input))
            }
            Expr::Match(choice) => choice.arms.retain_mut(|arm| self.keeps(&mut arm.attrs)),
            Expr::Struct(record) => {
                self.retain(&mut record.fields, |finder, field| finder.visit_field_value_mut(field));
            }
            _ => {}
        }
    }

    pub fn configure_fields(&mut self, pattern: &mut syn::PatStruct) {
        self.retain(&mut pattern.fields, |finder, field| finder.visit_field_pat_mut(field));
    }
}

/// Configures signatures and generics.
impl VisitMut for Conditions<'_> {
    fn visit_signature_mut(&mut self, signature: &mut syn::Signature) {
        self.retain(&mut signature.inputs, |finder, input| finder.visit_fn_arg_mut(input));
        visit_mut::visit_signature_mut(self, signature);
    }

    fn visit_generics_mut(&mut self, generics: &mut syn::Generics) {
        self.retain(&mut generics.params, |finder, param| finder.visit_generic_param_mut(param));
    }

    fn visit_pat_struct_mut(&mut self, pattern: &mut syn::PatStruct) {
        self.configure_fields(pattern);
        visit_mut::visit_pat_struct_mut(self, pattern);
    }

    fn visit_block_mut(&mut self, _: &mut syn::Block) {}

    fn visit_expr_mut(&mut self, _: &mut Expr) {}
}

/// Applies the first list of attributes that it visits, which is the node's own.
pub struct OwnAttributes<'b, 'a> {
    conditions: &'b mut Conditions<'a>,
    stays: Option<bool>,
}

impl VisitMut for OwnAttributes<'_, '_> {
    fn visit_attributes_mut(&mut self, attrs: &mut Vec<Attribute>) {
        if self.stays.is_none() {
            self.stays = Some(self.conditions.keeps(attrs));
        }
    }

    fn visit_expr_mut(&mut self, expr: &mut Expr) {
        match expr {
            _ if self.stays.is_some() => {}
            // The attributes of a macro's fragment may be within it.
            Expr::Group(group) if group.attrs.is_empty() => self.visit_expr_mut(&mut group.expr),
            _ => visit_mut::visit_expr_mut(self, expr),
        }
    }

    fn visit_block_mut(&mut self, _: &mut syn::Block) {}
}
