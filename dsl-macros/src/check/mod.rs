//! Finds what no kernel can do, and says what to write instead.
//!
//! This runs before a twin is made, so that the user sees one clear error rather than rustc's errors in generated code.

use syn::visit::{self, Visit};
use syn::{Expr, Type};

use crate::common::errors::Errors;
use crate::resolve;

const NO_ASYNC: &str =
    "kernels cannot be `async`: every thread already runs concurrently, so call the code directly";

pub fn function(signature: &syn::Signature, body: Option<&syn::Block>) -> syn::Result<()> {
    let mut checker = Checker::default();
    checker.visit_signature(signature);
    if let Some(body) = body {
        checker.visit_block(body);
    }
    checker.errors.finish()
}

pub fn block(block: &syn::Block) -> syn::Result<()> {
    let mut checker = Checker::default();
    checker.visit_block(block);
    checker.errors.finish()
}

#[derive(Default)]
struct Checker {
    errors: Errors,
}

impl Checker {
    fn check_heap_type(&mut self, path: &syn::Path) {
        // The type is the first segment of `Vec::new`, and the third of `std::vec::Vec::new`.
        let is_from_std =
            path.segments.first().is_some_and(|root| root.ident == "std" || root.ident == "alloc");
        let index = if is_from_std { 2 } else { 0 };
        let Some(segment) = path.segments.get(index) else { return };
        let remedy = match segment.ident.to_string().as_str() {
            "Vec" => "use an array `[T; N]` for a local, or a slice `&[T]` for a parameter",
            "Box" => "hold the value itself, or a reference to it",
            "String" => "use a `&str` constant, or format with `println!`",
            _ => return,
        };
        // Alone in an expression or pattern, the name may be a variant of the user's.
        let is_type = !segment.arguments.is_none() || path.segments.len() > index + 1;
        if is_type && resolve::is_surely_std(path, index + 1) {
            let name = &segment.ident;
            self.errors.add_at(name, format!("kernels have no heap, so no `{name}`: {remedy}"));
        }
    }
}

impl Visit<'_> for Checker {
    fn visit_signature(&mut self, signature: &syn::Signature) {
        if let Some(token) = &signature.asyncness {
            self.errors.add_at(token, NO_ASYNC);
        }
        if let Some(dots) = &signature.variadic {
            self.errors.add_at(dots, "device functions cannot be variadic: pass a slice");
        }
        visit::visit_signature(self, signature);
    }

    fn visit_path(&mut self, path: &syn::Path) {
        self.check_heap_type(path);
        visit::visit_path(self, path);
    }

    fn visit_type(&mut self, ty: &Type) {
        match ty {
            Type::TraitObject(_) => {
                let message =
                    "kernels have no `dyn`: use a generic parameter, or an enum of the possible types";
                self.errors.add_at(ty, message);
            }
            Type::BareFn(_) => {
                self.errors.add_at(ty, "kernels have no `fn` pointers: take an `impl Fn` parameter")
            }
            _ => visit::visit_type(self, ty),
        }
    }

    fn visit_expr(&mut self, expr: &Expr) {
        match expr {
            Expr::Async(block) => self.errors.add_at(block.async_token, NO_ASYNC),
            Expr::Await(awaited) => self.errors.add_at(awaited.await_token, NO_ASYNC),
            Expr::Closure(syn::ExprClosure { asyncness: Some(token), .. }) => {
                self.errors.add_at(token, NO_ASYNC)
            }
            // The host evaluates it.
            Expr::Const(_) => {}
            _ => visit::visit_expr(self, expr),
        }
    }

    fn visit_attribute(&mut self, attr: &syn::Attribute) {
        if attr.path().is_ident("cfg") {
            let message =
                "`#[cfg]` cannot stand inside device code: use `if cfg!(..)`, or put it on a function";
            self.errors.add_at(attr, message);
        }
    }

    /// A nested item is device code only if it has a macro of its own.
    fn visit_item(&mut self, _: &syn::Item) {}
}
