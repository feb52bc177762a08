//! Blocks and their statements.

use proc_macro2::TokenStream;
use quote::{ToTokens, quote};
use syn::spanned::Spanned;
use syn::{Block, Expr, Pat, Stmt};

use super::Translator;
use super::block_items::BlockItems;
use super::tree::{self, Id, optional};
use crate::common::{lints, names, syntax};

impl Translator {
    pub(super) fn block(&mut self, block: &mut Block) -> Id {
        self.block_with_tail(block, Self::expr)
    }

    /// A block whose final expression, if it has one, goes to `translate_tail`.
    pub(super) fn block_with_tail(
        &mut self,
        block: &mut Block,
        translate_tail: impl FnOnce(&mut Self, &mut Expr) -> Id,
    ) -> Id {
        block.stmts.iter_mut().for_each(macro_to_expression);
        let has_items = block.stmts.iter().any(|statement| matches!(statement, Stmt::Item(_)));

        // The probes of a pattern that this block follows, as in an `if let`, are its first statements.
        let pattern_probes = std::mem::take(&mut self.after_pattern);
        let outer_start = std::mem::replace(&mut self.block_start, pattern_probes);
        let scope = self.scopes.start();
        self.blocks_with_items += usize::from(has_items);
        self.scopes.enter_block(BlockItems::of(block));

        let (statements, tail) = match &mut block.stmts[..] {
            [statements @ .., Stmt::Expr(tail, None)] => (statements, Some(tail)),
            statements => (statements, None),
        };
        let statements: Vec<Id> =
            statements.iter_mut().filter_map(|statement| self.statement(statement)).collect();
        let tail = tail.map(|tail| translate_tail(self, tail));

        self.blocks_with_items -= usize::from(has_items);
        self.scopes.end(scope);
        self.block_start.extend(self.scopes.leave_block().check());
        let start = std::mem::replace(&mut self.block_start, outer_start);
        block.stmts.insert(0, verbatim(start));

        let span = block.brace_token.span.join();
        if lints::is_strict() {
            // As a probe's argument, the block would seem to need no braces.
            block.brace_token = syn::token::Brace(names::generated(span));
        }

        let statements = tree::list(&statements);
        let tail = optional(tail);
        self.tree.node(span, quote!(Block { statements: #statements, tail: #tail }))
    }

    /// An item has no node.
    fn statement(&mut self, statement: &mut Stmt) -> Option<Id> {
        match statement {
            Stmt::Local(local) => {
                let id = self.let_statement(local);
                let probes = std::mem::take(&mut self.after_pattern);
                *statement = verbatim(quote!(#local #probes));
                Some(id)
            }
            Stmt::Expr(expr, semicolon) => {
                // With its probes, it may no longer end in a block.
                semicolon.get_or_insert_default();
                Some(self.expr(expr))
            }
            // The copy may not need what the original imports.
            Stmt::Item(syn::Item::Use(import)) if lints::is_strict() => {
                *statement = verbatim(names::all_at(import.to_token_stream(), names::generated));
                None
            }
            Stmt::Item(_) | Stmt::Macro(_) => None,
        }
    }

    fn let_statement(&mut self, local: &mut syn::Local) -> Id {
        local.attrs.clear();
        let (pattern, annotation) = match &mut local.pat {
            Pat::Type(typed) => (&mut *typed.pat, Some(&*typed.ty)),
            pattern => (pattern, None),
        };
        let mut ty = None;
        let mut value = None;
        let mut otherwise = None;
        let mut scrutinee = None;
        if let Some(init) = &mut local.init {
            let span = syntax::start_of(&init.expr);
            let has_branches =
                matches!(syntax::peel_expr(&init.expr), Expr::If(_) | Expr::Match(_) | Expr::Loop(_));
            let (node, typed) = self.scrutinee(&mut init.expr, &[pattern]);
            scrutinee = typed;
            // A branch that a constant rules out is not lowered, yet may be the one that gave the type.
            let needs_coercion = has_branches && annotation.is_none();
            value = Some(if needs_coercion { self.coerced(node, &mut init.expr, span) } else { node });
            otherwise = init.diverge.as_mut().map(|(_, otherwise)| self.expr(otherwise));
            ty = annotation.map(|annotation| self.annotated_value(&mut init.expr, annotation));
        } else if let Some(annotation) = annotation
            && let Some((fact, probe)) = self.written_type(annotation)
        {
            ty = Some(fact);
            self.block_start.extend(probe);
        }
        let pattern = match otherwise {
            Some(_) => self.declare(pattern, self.scopes.start(), scrutinee.as_ref()),
            None => self.declare_irrefutable(pattern, scrutinee.as_ref()),
        };
        let ty = optional(ty);
        let value = optional(value);
        let otherwise = optional(otherwise);
        let node = quote!(Let { pattern: #pattern, ty: #ty, value: #value, otherwise: #otherwise });
        self.tree.node(local.let_token.span, node)
    }

    /// The fact of a `let`'s written type. The value passes through the probe, so that rustc fills in any `_`.
    fn annotated_value(&mut self, value: &mut Expr, annotation: &syn::Type) -> Id {
        let rt = names::rt();
        let slot = self.slots.plain(annotation.span());
        *value = Expr::Verbatim(quote!(#rt::Slot::<#annotation>::value(#slot, #value)));
        self.type_fact(&slot)
    }
}

/// syn has a kind of statement for a macro's call, but every macro that kernels know is an expression.
fn macro_to_expression(statement: &mut Stmt) {
    if let Stmt::Macro(syn::StmtMacro { mac, semi_token, .. }) = statement {
        let call = syn::ExprMacro { attrs: Vec::new(), mac: mac.clone() };
        *statement = Stmt::Expr(call.into(), *semi_token);
    }
}

/// Any number of statements, as one of syn's.
fn verbatim(statements: TokenStream) -> Stmt {
    Stmt::Item(syn::Item::Verbatim(statements))
}
