//! Control flow: branches, loops and the ways to leave them. The copy keeps all of it as it is.

use proc_macro2::{Span, TokenStream};
use quote::quote;
use syn::{Attribute, Expr, Pat};

use super::Translator;
use super::probe::place::TypedPlace;
use super::probe::{prepend, probe_value};
use super::tree::{self, Id, optional};
use crate::common::syntax;
use crate::desugar::guard;
use crate::parse::attributes::{self, Unroll};

impl Translator {
    pub(super) fn control(&mut self, expr: &mut Expr, span: Span) -> Id {
        let node = match expr {
            Expr::Block(syn::ExprBlock { block, label: None, .. })
            | Expr::Unsafe(syn::ExprUnsafe { block, .. }) => {
                return self.block(block);
            }
            Expr::Block(syn::ExprBlock { block, label: Some(label), .. }) => {
                let label = self.scopes.enter_labelled_block(label);
                let body = self.block(block);
                self.scopes.leave_label();
                quote!(Labelled { label: #label, body: #body })
            }
            Expr::If(if_else) => self.if_else(if_else),
            Expr::Match(match_expr) => self.match_expr(match_expr),
            Expr::Loop(plain_loop) => self.plain_loop(plain_loop),
            Expr::While(while_loop) => self.while_loop(while_loop, span),
            Expr::ForLoop(for_loop) => self.for_loop(for_loop),
            Expr::Break(jump) => {
                let value = self.optional_expr(jump.expr.as_deref_mut());
                match self.scopes.resolve_label(jump.label.as_ref()) {
                    Ok(label) => quote!(Break(#label, #value)),
                    Err(message) => return self.refuse(jump.break_token, message),
                }
            }
            Expr::Continue(jump) => match self.scopes.resolve_label(jump.label.as_ref()) {
                Ok(label) => quote!(Continue(#label)),
                Err(message) => return self.refuse(jump.continue_token, message),
            },
            Expr::Return(jump) => {
                let value = self.optional_expr(jump.expr.as_deref_mut());
                quote!(Return(#value))
            }
            _ => return self.refuse(&*expr, "kernels do not support this kind of expression"),
        };
        self.tree.node(span, node)
    }

    fn optional_expr(&mut self, expr: Option<&mut Expr>) -> TokenStream {
        optional(expr.map(|expr| self.expr(expr)))
    }

    fn if_else(&mut self, if_else: &mut syn::ExprIf) -> TokenStream {
        let scope = self.scopes.start();
        let conditions = self.conditions(&mut if_else.cond);
        let then = self.block(&mut if_else.then_branch);
        self.scopes.end(scope);
        let otherwise =
            self.optional_expr(if_else.else_branch.as_mut().map(|(_, otherwise)| &mut **otherwise));
        quote!(If { conditions: #conditions, then: #then, otherwise: #otherwise })
    }

    /// The list of the conditions in an `&&` chain. Its `let`s stay in scope.
    fn conditions(&mut self, chain: &mut Expr) -> TokenStream {
        let mut conditions = Vec::new();
        self.add_conditions(chain, &mut conditions);
        tree::list(&conditions)
    }

    fn add_conditions(&mut self, chain: &mut Expr, conditions: &mut Vec<TokenStream>) {
        match chain {
            Expr::Binary(syn::ExprBinary { op: syn::BinOp::And(_), left, right, .. }) => {
                self.add_conditions(left, conditions);
                self.add_conditions(right, conditions);
            }
            Expr::Let(binding) => {
                let (value, scrutinee) = self.scrutinee(&mut binding.expr, &[&binding.pat]);
                let pattern = self.declare(&mut binding.pat, self.scopes.start(), scrutinee.as_ref());
                conditions.push(quote!(Condition { pattern: Some(#pattern), value: #value }));
            }
            _ => {
                let value = self.expr(chain);
                conditions.push(quote!(Condition { pattern: None, value: #value }));
            }
        }
    }

    fn match_expr(&mut self, match_expr: &mut syn::ExprMatch) -> TokenStream {
        let patterns: Vec<&Pat> = match_expr.arms.iter().map(|arm| &arm.pat).collect();
        let (value, scrutinee) = self.scrutinee(&mut match_expr.expr, &patterns);
        let mut arms = Vec::new();
        for arm in &mut match_expr.arms {
            arms.extend(self.arm(arm, scrutinee.as_ref()));
        }
        let arms = tree::list(&arms);
        quote!(Match { value: #value, arms: #arms })
    }

    /// Gives the tree's `Arm` for each alternative that the guard can tell apart. They share the guard and the body.
    fn arm(&mut self, arm: &mut syn::Arm, scrutinee: Option<&TypedPlace>) -> Vec<TokenStream> {
        arm.attrs.clear();
        // With its probes, the body may no longer end in a block.
        arm.comma.get_or_insert_default();
        let mut alternatives = match &arm.guard {
            Some((_, guard)) => guard::alternatives(&arm.pat, guard),
            None => Vec::new(),
        };
        let scope = self.scopes.start();
        // The copy has the pattern as it is written, so that is translated in any case.
        let whole = self.declare(&mut arm.pat, scope, scrutinee);
        let patterns = if alternatives.len() > 1 {
            alternatives.iter_mut().map(|pattern| self.declare(pattern, scope, scrutinee)).collect()
        } else {
            vec![whole]
        };
        let guard = match &mut arm.guard {
            Some((_, guard)) => self.conditions(guard),
            None => quote!(&[]),
        };
        let probes = std::mem::take(&mut self.after_pattern);
        let body = self.expr(&mut arm.body);
        prepend(probes, &mut arm.body);
        self.scopes.end(scope);
        patterns.iter().map(|pattern| quote!(Arm { pattern: #pattern, guard: #guard, body: #body })).collect()
    }

    fn plain_loop(&mut self, plain_loop: &mut syn::ExprLoop) -> TokenStream {
        let label = self.scopes.enter_loop(plain_loop.label.as_ref());
        let body = self.block(&mut plain_loop.body);
        self.scopes.leave_label();
        let unroll = self.take_unroll(&mut plain_loop.attrs);
        quote!(Loop { label: #label, body: #body, unroll: #unroll })
    }

    /// The tree has no `while`: it becomes a `loop` with a `break`.
    fn while_loop(&mut self, while_loop: &mut syn::ExprWhile, span: Span) -> TokenStream {
        let scope = self.scopes.start();
        let label = self.scopes.enter_loop(while_loop.label.as_ref());
        let conditions = self.conditions(&mut while_loop.cond);
        let binds_variables = self.scopes.start() != scope;
        let block = self.block(&mut while_loop.body);
        self.scopes.leave_label();
        self.scopes.end(scope);
        let unroll = self.take_unroll(&mut while_loop.attrs);

        let body = if binds_variables {
            self.if_else_break(&conditions, block, label, span)
        } else {
            // With the test apart from the body, the passes see a counted loop.
            let nothing = self.tree.unit(span);
            let test = self.if_else_break(&conditions, nothing, label, span);
            self.tree.node(span, quote!(Block { statements: &[#test], tail: Some(#block) }))
        };
        quote!(Loop { label: #label, body: #body, unroll: #unroll })
    }

    /// Adds the nodes of `if conditions { then } else { break label }`.
    fn if_else_break(&mut self, conditions: &TokenStream, then: Id, label: Id, span: Span) -> Id {
        let otherwise = self.tree.node(span, quote!(Break(#label, None)));
        self.tree.node(span, quote!(If { conditions: #conditions, then: #then, otherwise: Some(#otherwise) }))
    }

    fn for_loop(&mut self, for_loop: &mut syn::ExprForLoop) -> TokenStream {
        let slot = self.slots.plain(syntax::start_of(&for_loop.expr));
        let iterable = self.expr(&mut for_loop.expr);
        probe_value(&slot, &mut for_loop.expr);
        let driver = self.fact_from(&slot, "driver");

        let scope = self.scopes.start();
        let label = self.scopes.enter_loop(for_loop.label.as_ref());
        let pattern = self.declare_irrefutable(&mut for_loop.pat, None);
        let body = self.block(&mut for_loop.body);
        self.scopes.leave_label();
        self.scopes.end(scope);
        let unroll = self.take_unroll(&mut for_loop.attrs);
        quote!(For { label: #label, pattern: #pattern, iterable: #iterable, driver: #driver, body: #body, unroll: #unroll })
    }

    /// Removes a loop's attributes from the copy, and gives the tree's `UnrollHint`.
    fn take_unroll(&mut self, attrs: &mut Vec<Attribute>) -> TokenStream {
        let unroll = attributes::unroll(&std::mem::take(attrs));
        match self.errors.record(unroll).unwrap_or(Unroll::None) {
            Unroll::None => quote!(UnrollHint::None),
            Unroll::Full => quote!(UnrollHint::Full),
            Unroll::By(count) => quote!(UnrollHint::By(#count)),
        }
    }
}
