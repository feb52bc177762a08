//! The walk over expressions, which keeps track of scopes and resolves each name.

use proc_macro2::{Ident, Span, TokenTree};
use syn::visit::Visit;
use syn::visit_mut::{self, VisitMut};
use syn::{Expr, Pat};

use super::host_code::without_marks;
use super::ribs::{Meaning, Namespace};
use super::{Preprocessor, Stop};
use crate::common::{names, syntax};
use crate::macro_rules::marks;

impl Preprocessor<'_> {
    /// Gives a use of a variable or a label the name of its declaration.
    pub(super) fn resolve(&mut self, namespace: Namespace, name: &mut Ident) {
        match self.ribs.resolve(namespace, name) {
            Meaning::Local(new_name) => *name = marks::respelt_ident(name, &new_name),
            Meaning::Item => self.visit_ident_mut(name),
            Meaning::HiddenItem => {
                self.visit_ident_mut(name);
                name.set_span(Span::mixed_site().located_at(name.span()));
            }
            Meaning::Unclear => {
                let error =
                    syn::Error::new(name.span(), "macros wrote several variables of this name: rename one");
                self.stop.get_or_insert(Stop::Refused(error));
            }
        }
    }

    pub(super) fn in_scope(&mut self, walk: impl FnOnce(&mut Self)) {
        let scope = self.ribs.start();
        walk(self);
        self.ribs.end(scope);
    }

    fn resolve_label(&mut self, label: &mut Option<syn::Lifetime>) {
        if let Some(label) = label {
            self.resolve(Namespace::Label, &mut label.ident);
        }
    }

    /// Walks an expression that is not a macro's call.
    fn plain_expr(&mut self, expr: &mut Expr) {
        self.conditions.configure_lists(expr);
        match expr {
            Expr::Path(syn::ExprPath { qself: None, path, .. }) if path.get_ident().is_some() => {
                self.resolve(Namespace::Variable, &mut path.segments[0].ident);
            }
            Expr::Break(jump) => {
                self.resolve_label(&mut jump.label);
                jump.expr.iter_mut().for_each(|value| self.visit_expr_mut(value));
            }
            Expr::Continue(jump) => self.resolve_label(&mut jump.label),
            Expr::Let(binding) => {
                self.visit_expr_mut(&mut binding.expr);
                self.declare(&mut binding.pat, true);
            }
            Expr::If(choice) => {
                self.in_scope(|this| {
                    this.visit_expr_mut(&mut choice.cond);
                    this.visit_block_mut(&mut choice.then_branch);
                });
                choice.else_branch.iter_mut().for_each(|(_, otherwise)| self.visit_expr_mut(otherwise));
            }
            Expr::ForLoop(for_loop) => {
                self.visit_expr_mut(&mut for_loop.expr);
                self.in_scope(|this| {
                    for_loop.label.iter_mut().for_each(|label| this.visit_label_mut(label));
                    this.declare(&mut for_loop.pat, false);
                    this.visit_block_mut(&mut for_loop.body);
                });
            }
            Expr::Block(_) | Expr::Closure(_) | Expr::Loop(_) | Expr::While(_) => {
                self.in_scope(|this| visit_mut::visit_expr_mut(this, expr));
            }
            Expr::Const(_) => self.leave_to_rustc(expr, |search, expr| search.visit_expr(expr)),
            Expr::Repeat(repeat) => {
                self.visit_expr_mut(&mut repeat.expr);
                self.leave_to_rustc(&mut *repeat.len, |search, length| search.visit_expr(length));
            }
            _ => visit_mut::visit_expr_mut(self, expr),
        }
    }
}

impl VisitMut for Preprocessor<'_> {
    fn visit_block_mut(&mut self, block: &mut syn::Block) {
        self.block(block);
    }

    fn visit_expr_mut(&mut self, expr: &mut Expr) {
        // rustc refuses a `cfg` that would drop an expression which is in no list.
        self.conditions.keeps_node(|finder| finder.visit_expr_mut(expr));
        match expr {
            Expr::Macro(call) => {
                if let Some(expansion) = self.expression_call(call) {
                    *expr = expansion;
                }
            }
            // A panic in `$a + $b` points at the macro's call, as it would at a parenthesis there.
            Expr::Group(group) => {
                self.visit_expr_mut(&mut group.expr);
                let inner = std::mem::replace(&mut *group.expr, Expr::PLACEHOLDER);
                *expr = parenthesised(inner, group.group_token.span);
            }
            _ => self.plain_expr(expr),
        }
    }

    fn visit_arm_mut(&mut self, arm: &mut syn::Arm) {
        self.in_scope(|this| {
            this.declare(&mut arm.pat, true);
            arm.guard.iter_mut().for_each(|(_, guard)| this.visit_expr_mut(guard));
            this.visit_expr_mut(&mut arm.body);
        });
        // The body may no longer be a block.
        arm.comma.get_or_insert_default();
    }

    fn visit_local_mut(&mut self, local: &mut syn::Local) {
        local.init.iter_mut().for_each(|init| self.visit_local_init_mut(init));
        let may_fail = local.init.as_ref().is_some_and(|init| init.diverge.is_some());
        self.declare(&mut local.pat, may_fail);
    }

    fn visit_field_value_mut(&mut self, field: &mut syn::FieldValue) {
        visit_mut::visit_field_value_mut(self, field);
        let variable = syntax::as_path(&field.expr).and_then(|path| path.path.get_ident());
        if !matches!(&field.member, syn::Member::Named(name) if Some(name) == variable) {
            field.colon_token.get_or_insert_default();
        }
    }

    /// Only a closure's parameters are left to this.
    fn visit_pat_mut(&mut self, pattern: &mut Pat) {
        self.declare(pattern, false);
    }

    fn visit_label_mut(&mut self, label: &mut syn::Label) {
        self.ribs.declare(Namespace::Label, &mut label.name.ident);
    }

    fn visit_type_mut(&mut self, ty: &mut syn::Type) {
        self.leave_to_rustc(ty, |search, ty| search.visit_type(ty));
    }

    fn visit_generic_argument_mut(&mut self, argument: &mut syn::GenericArgument) {
        self.leave_to_rustc(argument, |search, argument| search.visit_generic_argument(argument));
    }

    /// Applying the `cfg`s has removed their marks.
    fn visit_attribute_mut(&mut self, _: &mut syn::Attribute) {}

    fn visit_ident_mut(&mut self, name: &mut Ident) {
        if let Some(TokenTree::Ident(plain)) = marks::remove(&name.clone().into()) {
            *name = plain;
        }
    }

    fn visit_lit_str_mut(&mut self, text: &mut syn::LitStr) {
        if !text.suffix().is_empty()
            && let Ok(plain) = syn::parse2(without_marks(TokenTree::from(text.token()).into()))
        {
            *text = plain;
        }
    }
}

pub(super) fn parenthesised(expr: Expr, span: Span) -> Expr {
    let paren_token = syn::token::Paren(names::generated(span));
    syn::ExprParen { attrs: Vec::new(), paren_token, expr: Box::new(expr) }.into()
}
