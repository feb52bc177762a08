//! Finds what no kernel can do, before anything is expanded, and says what to write instead.

use quote::ToTokens;
use syn::visit::{self, Visit};

/// Errors, gathered so that one build shows them all.
#[derive(Default)]
pub struct Errors(Option<syn::Error>);

impl Errors {
    pub fn add(&mut self, error: syn::Error) {
        match &mut self.0 {
            Some(first) => first.combine(error),
            None => self.0 = Some(error),
        }
    }

    pub fn at(&mut self, tokens: impl ToTokens, message: impl std::fmt::Display) {
        self.add(syn::Error::new_spanned(tokens, message));
    }

    pub fn keep<T>(&mut self, result: syn::Result<T>) -> Option<T> {
        result.map_err(|error| self.add(error)).ok()
    }

    pub fn or<T>(self, value: T) -> syn::Result<T> {
        self.0.map_or(Ok(value), Err)
    }
}

pub fn check(signature: &syn::Signature, body: Option<&syn::Block>) -> syn::Result<()> {
    let mut errors = Errors::default();
    errors.visit_signature(signature);
    body.inspect(|body| errors.visit_block(body));
    errors.or(())
}

const NO_ASYNC: &str =
    "kernels cannot be `async`: every thread already runs concurrently, so call the code directly";

impl Visit<'_> for Errors {
    fn visit_signature(&mut self, signature: &syn::Signature) {
        signature.asyncness.inspect(|token| self.at(token, NO_ASYNC));
        signature
            .variadic
            .as_ref()
            .inspect(|dots| self.at(dots, "device functions cannot be variadic: pass a slice"));
        visit::visit_signature(self, signature);
    }

    fn visit_path(&mut self, path: &syn::Path) {
        let from_std = |root: &syn::PathSegment| root.ident == "std" || root.ident == "alloc";
        let skip = if path.segments.first().is_some_and(from_std) { 2 } else { 0 };
        if let Some(segment) = path.segments.iter().nth(skip) {
            let remedy = match segment.ident.to_string().as_str() {
                "Vec" => Some("use an array `[T; N]` for a local, or a slice `&[T]` for a parameter"),
                "Box" => Some("hold the value itself, or a reference to it"),
                "String" => Some("use a `&str` constant, or format with `println!`"),
                _ => None,
            };
            // Alone in an expression or pattern, the name may be a variant of the user's.
            let is_type = !segment.arguments.is_none() || path.segments.len() > skip + 1;
            if let Some(remedy) = remedy.filter(|_| is_type) {
                self.at(&segment.ident, format!("kernels have no heap, so no `{}`: {remedy}", segment.ident));
            }
        }
        visit::visit_path(self, path);
    }

    fn visit_type(&mut self, ty: &syn::Type) {
        match ty {
            syn::Type::TraitObject(_) => {
                self.at(
                    ty,
                    "kernels have no `dyn`: use a generic parameter, or an enum of the possible types",
                );
            }
            syn::Type::BareFn(_) => self.at(ty, "kernels have no `fn` pointers: take an `impl Fn` parameter"),
            _ => visit::visit_type(self, ty),
        }
    }

    fn visit_expr(&mut self, expr: &syn::Expr) {
        match expr {
            syn::Expr::Async(block) => self.at(block.async_token, NO_ASYNC),
            syn::Expr::Await(awaited) => self.at(awaited.await_token, NO_ASYNC),
            syn::Expr::Closure(syn::ExprClosure { asyncness: Some(token), .. }) => self.at(token, NO_ASYNC),
            // The host evaluates it.
            syn::Expr::Const(_) => {}
            _ => visit::visit_expr(self, expr),
        }
    }

    fn visit_attribute(&mut self, attr: &syn::Attribute) {
        if attr.path().is_ident("cfg") {
            self.at(
                attr,
                "`#[cfg]` cannot stand inside device code: use `if cfg!(..)`, or put it on a function",
            );
        }
    }

    fn visit_item(&mut self, _: &syn::Item) {}
}
