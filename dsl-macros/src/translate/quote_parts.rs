//! What `expr!` puts in a body: splices, the declarations of symbols, and the call that gives the quote its type.
//!
//! These look like variables and calls, so that syn can parse them, and are known by their names.

use proc_macro2::{Ident, Span};
use quote::quote;
use syn::Expr;

use super::Translator;
use super::probe::slots::SPLICE_PARAMETER;
use super::scope::Access;
use super::tree::Id;
use crate::common::{names, syntax};
use crate::parse::splices;

/// The parameter of the twin that has a splice's type.
pub fn splice_parameter(index: u32, span: Span) -> Ident {
    names::hidden_at(&format!("{SPLICE_PARAMETER}{index}"), span)
}

/// The splice that an expression stands for.
pub(super) fn splice_index(expr: &Expr) -> Option<u32> {
    splices::index_of(syntax::as_path(expr)?.path.get_ident()?)
}

impl Translator {
    /// Translates `expr` if it is one of those parts.
    pub(super) fn quote_part(&mut self, expr: &mut Expr, span: Span) -> Option<Id> {
        match expr {
            Expr::Path(_) => {
                let index = replace_splice(expr, span)?;
                Some(self.tree.node(span, quote!(Splice(#index))))
            }
            Expr::Call(call) if splice_index(&call.func).is_some() => {
                let callee = self.expr(&mut call.func);
                let args = self.closure_arguments(&mut call.args);
                Some(self.tree.node(span, quote!(CallValue { callee: #callee, args: #args })))
            }
            Expr::Call(call) => {
                match syntax::last_name(&syntax::as_path(&call.func)?.path).to_string().as_str() {
                    "__declare" => self.declare_symbol(call, span),
                    name if name.starts_with("__quoted") => Some(self.expr(call.args.last_mut()?)),
                    _ => None,
                }
            }
            _ => None,
        }
    }

    /// `__declare(slot_of(&variable), slot_of(&symbol))`.
    fn declare_symbol(&mut self, call: &mut syn::ExprCall, span: Span) -> Option<Id> {
        let variable = self.place(operand_of_slot_of(call.args.first_mut()?)?, Access::Read);
        let symbol = replace_splice(operand_of_slot_of(call.args.last_mut()?)?, span)?;
        Some(self.tree.node(span, quote!(Declare { symbol: #symbol, variable: #variable })))
    }

    pub(super) fn refuse_spliced_pattern(&mut self, name: &Ident) {
        if splices::index_of(name).is_some() {
            let message = "only the pattern of a `let`, a `for` or a closure can declare a symbol; to match a \
                           spliced value, compare it in a guard";
            self.errors.add_at(name, message);
        }
    }
}

/// The `x` of `slot_of(&x)`.
fn operand_of_slot_of(expr: &mut Expr) -> Option<&mut Expr> {
    let Expr::Call(call) = expr else { return None };
    let Expr::Reference(reference) = call.args.first_mut()? else { return None };
    Some(&mut reference.expr)
}

/// Puts a splice's parameter in its place, and gives its index.
fn replace_splice(expr: &mut Expr, span: Span) -> Option<u32> {
    let index = splice_index(expr)?;
    let parameter = splice_parameter(index, span);
    *expr = Expr::Verbatim(quote!(#parameter));
    Some(index)
}
